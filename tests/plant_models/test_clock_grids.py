"""Calibration over several clocks."""

import itertools
from dataclasses import replace

import pytest

from plant_models import (
    Clock,
    Device,
    FixedClock,
    Kernel,
    Workload,
    load_device,
    load_table_plant,
    simulate,
)
from plant_models import calibration as cal
from plant_models.calibration import read_measurements
from tmpc.errors import InputError

CPU = Clock(name="cpu", frequencies_hz=(4e8, 8e8, 12e8, 20e8), dynamic_power_w=2.0)
MEMORY = Clock(
    name="memory", frequencies_hz=(8e8, 16e8, 32e8), speeds=(0.3, 0.7, 1.0), dynamic_power_w=1.5
)
BOARD = Device(
    frequencies_hz=(3e8, 5e8, 7e8, 9e8, 11e8),
    clocks=(CPU, MEMORY),
    **{"dynamic_power_w": 9.0, "base_power_w": 4.0, "leakage_w": 0.0, "dram_holdback": 0.0},
    **{"host_overlap": 0.7, "memory_wait_share": 0.3, "timing_noise": 0.0},
    **{"die_c_per_w": 0.0, "body_c_per_w": 0.0},
)


def measure(device, workload, hz):
    run = simulate(device, workload, FixedClock(dict(zip(device.ladders, hz, strict=True))))
    return run.time_s / run.tokens, run.power_w


def read(folder, *texts, **columns):
    for number, text in enumerate(texts):
        (folder / f"{number}.csv").write_text(text)
    paths = (folder / f"{number}.csv" for number in range(len(texts)))
    return cal.read_measurements(*paths, columns=cal.Columns(**columns))


def test_half_of_a_simulated_grid_gives_a_device_that_runs_like_it(tmp_path):
    kernel = Kernel.from_seconds(BOARD, "k", compute_s=0.01, memory_s=0.012, gap_s=0.006)
    truth = {hz: measure(BOARD, Workload((kernel,), 3), hz) for hz in BOARD.settings()}
    rows = "".join(
        f"{cpu / 1e3},{gpu / 1e6},{memory / 1e6},{time_s * 1e3},{power_w}\n"
        for n, ((gpu, cpu, memory), (time_s, power_w)) in enumerate(truth.items())
        if n % 2 == n // 12 % 2
    )
    fit = cal.calibrate(read(tmp_path, "cpu_khz,gpu_mhz,emc_mhz,time_ms,power_w\n" + rows))
    assert max(fit.held_out_error("time"), fit.held_out_error("power")) < 0.01
    cal.save_device(cal.fitted_device(fit), fit, tmp_path / "d.toml")
    device = replace(load_device(tmp_path / "d.toml"), timing_noise=0)
    assert device.ladders == BOARD.ladders
    assert device.host_overlap == pytest.approx(0.7, abs=0.02)
    assert device.clocks[1].speeds == pytest.approx(MEMORY.speeds, rel=0.02)
    assert device.origins["clocks.cpu.dynamic_power_w"].origin == "fitted"
    workload = cal.load_fitted_workloads(tmp_path / "d.toml", tokens=3)["workload"]
    for hz, measured in truth.items():
        further_hz = {"cpu": hz[1], "memory": hz[2]}
        fitted = [
            fit.fitted("workload", hz[0], q, further_hz=further_hz) for q in ("time", "power")
        ]
        assert measure(device, workload, hz) == pytest.approx(fitted, rel=1e-3)
        assert fitted == pytest.approx(measured, rel=0.02)
    allowed_s = 1.2 * truth[BOARD.settings()[-1]][0]
    energies_j = {hz: s * watts for hz, (s, watts) in truth.items() if s <= allowed_s}
    chosen = tuple(fit.best_setting("workload", 0.2).hz.values())
    assert energies_j[chosen] == pytest.approx(min(energies_j.values()), rel=0.01)


GRID = "".join(
    f"{a},{b},{9e4 / a + 9e4 / b}\n" for a, b in itertools.product((300, 600), (665, 2133))
)


@pytest.mark.parametrize(
    ("header", "clock"),
    [
        ("emc_mhz", "memory"),
        ("DDR clock (MHz)", "memory"),
        ("memF", "memory"),
        ("clocks.current.memory [MHz]", "memory"),
        ("cpu_mhz", "cpu"),
        ("cpu4_freq", "cpu"),
    ],
)
def test_a_further_clock_is_known_by_its_header(tmp_path, header, clock):
    found = read(tmp_path, f"gpu_mhz,{header},time_ms\n{GRID}").grid()
    assert found.clocks == {"gpu": (300e6, 600e6), clock: (665e6, 2133e6)}
    assert found.hz[1].tolist() == [300e6, 2133e6]
    assert found.time_s[1] == pytest.approx(0.3 + 90 / 2133)


def test_scattered_settings_that_never_repeat_a_pair_still_show_every_clock(tmp_path):
    rows = "".join(
        f"{300 + n % 3 * 300},{500 + n % 4 * 500},{800 + n % 5 * 400},9\n" for n in range(12)
    )
    found = read(tmp_path, "gpu_mhz,cpu_mhz,emc_mhz,time_ms\n" + rows)
    assert list(map(len, found.ladders.values())) == [3, 4, 5]


def test_a_further_clock_may_tell_workloads_apart_instead(tmp_path):
    found = read(tmp_path, f"gpu_mhz,emc_mhz,time_ms\n{GRID}", one_clock=True)
    assert not found.further_hz
    assert {point.workload for point in found.points} == {"memory 665", "memory 2133"}


def test_a_logs_power_joins_the_grid_at_every_clock(tmp_path):
    log = "".join(
        f"RAM 1/2MB CPU [5%@{cpu},off] EMC_FREQ 9%@{memory} GR3D_FREQ 99%@{gpu} "
        f"VDD_IN {gpu + memory}/1\n"
        for gpu, memory, cpu in itertools.product((300, 600), (665, 2133), (115, 1420))
    )
    grid = read(
        tmp_path, f"gpu_mhz,emc_mhz,time_ms\n{GRID.replace(',665,', ',665.6,')}", log
    ).grid()
    assert grid.clocks["memory"] == (665.6e6, 2133e6)
    assert grid.power_w == pytest.approx([0.965, 2.433, 1.265, 2.733])


def test_only_the_memory_is_swept_and_the_gpus_clock_is_read_back_unevenly(tmp_path):
    found = read(tmp_path, "emc_mhz,gpu_mhz,time_ms\n204,1008,180\n665,1005,57\n2133,1007,28\n")
    assert found.ladders == {"gpu": (1007e6,), "memory": (204e6, 665e6, 2133e6)}


def test_a_grid_over_the_limit_is_refused(tmp_path):
    settings = itertools.product(range(300, 400), range(1000, 1064), range(1000, 1004))
    rows = "".join("{},{},{},5\n".format(*setting) for setting in settings)
    with pytest.raises(InputError, match="has 25600 pairs of workload and setting, over the limit"):
        read(tmp_path, "gpu_mhz,cpu_mhz,emc_mhz,time_ms\n" + rows)


def two_clock_table(folder, header):
    rows = [f"{g},{x},{4e4 / g + 2e4 / x},{g / 100}" for g in (400, 800) for x in (1000, 2000)]
    path = folder / "board.csv"
    path.write_text("\n".join([f"Core clock (MHz),{header},latency_ms,power_w", *rows]))
    return path


@pytest.mark.parametrize("header", ["VRAM clock (MHz)", "LPDDR MHz", "gddr_mhz"])
def test_the_memory_is_known_by_its_kinds(tmp_path, header):
    device, _ = load_table_plant(two_clock_table(tmp_path, header))
    assert device.ladders == {"gpu": (4e8, 8e8), "memory": (1e9, 2e9)}


def test_a_swept_clock_of_no_known_kind_is_not_merged_in_silence(tmp_path):
    with pytest.warns(UserWarning, match="'Big cluster MHz' varies but is not read as a clock"):
        load_table_plant(two_clock_table(tmp_path, "Big cluster MHz"))


@pytest.mark.parametrize("header", ["CoreMarks/MHz", "actual_mhz"])
def test_a_score_or_a_reading_is_not_taken_for_a_swept_clock(tmp_path, header):
    assert not read_measurements(two_clock_table(tmp_path, header)).warnings
