"""Time and memory to load a trace, at two sizes ten times apart."""

import json
import subprocess
import sys

import pytest
from sample_traces import launches, request, span, write_trace

MEASURE = """
import re, sys, time
from plant_models import load_device, load_trace, replay_workload
def peak(): return int(re.search(r"VmHWM:(.*)kB", open("/proc/self/status").read())[1]) / 1024
before, start = peak(), time.process_time()
recording = load_trace(sys.argv[1])
replay_workload(recording, load_device("oneplus-8"))
print(recording.kernels, time.process_time() - start, peak() - before)
"""
STEP = [(f"op{index}", 50) for index in range(100)]


def write_chrome(path, steps):
    with path.open("w") as file:
        file.write("[")
        for _, name, start, length in launches(steps, STEP):
            file.write(json.dumps(span(name, start, length, "cpu_op", args={"id": start})) + ",\n")


def write_table(path, steps):
    with path.open("w") as file:
        file.write("step,name,start_us,duration_us\n")
        file.writelines(",".join(map(str, row)) + "\n" for row in launches(steps, STEP))


def write_native(path, steps):
    write_trace(path, (r for n in range(steps // 10) for r in request(2 * n, [[5e-5] * 100] * 10)))


@pytest.mark.parametrize("write", [write_chrome, write_table, write_native])
def test_a_million_events(benchmark, capsys, tmp_path, write):
    def measure(steps):
        write(tmp_path / "trace", steps)
        printed = subprocess.check_output([sys.executable, "-c", MEASURE, tmp_path / "trace"])
        return [float(word) for word in printed.split()]

    small, large = measure(1_000), benchmark.pedantic(measure, [10_000])
    benchmark.extra_info["cpu_s"] = large[1]
    with capsys.disabled():
        print(
            f"\n{write.__name__}: 100,000 events in {small[1]:.2f} s and {small[2]:.0f} MiB; "
            f"a million in {large[1]:.2f} s and {large[2]:.0f} MiB"
        )
    assert (small[0], large[0]) == (100_000, 1_000_000)
