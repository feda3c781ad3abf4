"""Whole `tmpc sweep` commands, from start-up to tables. Needs Linux and two quiet cores."""

import json
import subprocess
import sys
import time
from itertools import product

from sweep_points import TINY_TOML, environment

from experiments import RunSpec
from experiments.sweeps.simulation import simulate_point
from plant_models import FixedClock

# The peak in /proc, unlike that of getrusage, is not inherited from the parent.
DRIVER = """
import json, sys, time
from tmpc.__main__ import main
main(sys.argv[1:])
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps({"driver_cpu_s": time.process_time(), "driver_mb": int(peak.split()[1]) / 1024}))
"""
ORDINARY = "[fixed]\ntokens = 50\n[grid]\ngovernor = ['top', 'tmpc']\n"
SMALL = f"{TINY_TOML}[grid]\ngovernor = 'msm-adreno-tz'\nlaziness = {list(range(1, 21))}\n"


def timed(folder, tables, seeds, workers):
    file = folder / f"{seeds}-{workers}.toml"
    file.write_text(f"plot = []\n{tables}seed = {{ linear = [1, {seeds}], step = 1 }}")
    flags = ["sweep", file, "--out", file.with_suffix(""), "--workers", str(workers), "--json"]
    start_s = time.perf_counter()
    printed = subprocess.check_output(
        [sys.executable, "-c", DRIVER, *flags], env=environment(), stderr=subprocess.DEVNULL
    )
    wall_s = time.perf_counter() - start_s
    report, driver = map(json.loads, printed.splitlines())
    points = report["points"]
    assert report["computed"] == points
    print(
        f"\n{points} points, {workers} workers: {wall_s:.1f} s, {points / wall_s:.1f} points/s; "
        f"driver {driver['driver_cpu_s']:.1f} s of CPU, {driver['driver_mb']:.0f} MB",
        end="",
    )
    return {"wall_s": wall_s, **driver}


def test_a_typical_point(benchmark, capsys):
    """The manual's first sweep, as one worker runs it: 300 tokens, with its oracle and tuning."""
    plant = RunSpec(settings={"tokens": 300}).plant
    simulate_point({"workload.tokens": 3}, 0, 0.05, "turboinfer", {})  # the imports

    def sweep():
        points_s = plain_s = 0.0
        grid = list(product((0.02, 0.05, 0.1), range(3), ("tmpc", "turboinfer")))
        for budget, seed, governor in grid:
            start_s = time.process_time()
            simulate_point({"workload.tokens": 300}, seed, budget, governor, {})
            between_s = time.process_time()
            plant.run(FixedClock(plant.device.top_hz))
            points_s += between_s - start_s
            plain_s += time.process_time() - between_s
        return points_s / len(grid), points_s / plain_s

    point_s, runs = benchmark.pedantic(sweep)
    benchmark.extra_info["cpu_s"] = point_s
    with capsys.disabled():
        print(f"\na point: {point_s:.2f} s of CPU, or {runs:.0f} runs at a fixed clock")


def test_two_workers_against_one(benchmark, tmp_path, capsys):
    with capsys.disabled():
        one = timed(tmp_path, ORDINARY, 200, 1)
        two = benchmark.pedantic(timed, (tmp_path, ORDINARY, 200, 2))
        print(f"\nthroughput on two workers: {one['wall_s'] / two['wall_s']:.2f} x")


def test_ten_times_the_points(benchmark, tmp_path, capsys):
    with capsys.disabled():
        few = timed(tmp_path, SMALL, 500, 2)
        many = benchmark.pedantic(timed, (tmp_path, SMALL, 5000, 2))
        each = {name: (many[name] - few[name]) / 90_000 for name in few}
        print(
            f"\n{many['wall_s'] / few['wall_s']:.1f} x the time and "
            f"{many['driver_mb'] / few['driver_mb']:.2f} x the driver's memory; a further point "
            f"costs the driver {1e6 * each['driver_cpu_s']:.0f} us; "
            f"a million would take {(few['wall_s'] + 990_000 * each['wall_s']) / 60:.0f} min"
        )
