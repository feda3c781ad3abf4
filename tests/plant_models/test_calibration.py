import math
from dataclasses import replace

import numpy as np
import pytest

from plant_models import (
    Device,
    FixedClock,
    Generation,
    Kernel,
    Workload,
    llm_workload,
    load_device,
    load_model,
    simulate,
)
from plant_models.calibration import (
    Measurements,
    Point,
    TemperatureLog,
    calibrate,
    fit_heat,
    fitted_device,
    load_fitted_device,
    load_fitted_workloads,
    read_temperature_log,
    save_device,
)
from tmpc.errors import InputError

LADDER = tuple(np.linspace(300e6, 1000e6, 8))


def measured(device, *workloads):
    runs = [(w, hz, simulate(device, w, FixedClock(hz))) for w in workloads for hz in LADDER]
    return Measurements([Point(w.name, hz, r.time_s / r.tokens, r.power_w) for w, hz, r in runs])


def closed_form(time_s, power_w, ladder=LADDER):
    return Measurements([Point("w", hz, time_s(hz / 1e9), power_w(hz / 1e9)) for hz in ladder])


def test_a_table_may_be_given_by_its_path(tmp_path):
    rows = "".join(f"{mhz},{10 + 8000 / mhz},{2 + mhz / 200}\n" for mhz in range(400, 1001, 100))
    (tmp_path / "m.csv").write_text("gpu_mhz,time_ms,power_w\n" + rows)
    assert calibrate(tmp_path / "m.csv").held_out_error("time") < 0.01


def test_the_saved_file_gives_the_fit_back_in_the_simulator(tmp_path):
    plant = Device(frequencies_hz=LADDER, dynamic_power_w=40, base_power_w=20, dram_holdback=0.2)
    plant = replace(plant, die_c_per_w=0, body_c_per_w=0, leakage_w=5, timing_noise=0)
    name = 'a "quoted"\n[name] \\ \u00e9'
    kernels = [
        Kernel.from_seconds(plant, "gemm", compute_s=0.02, memory_s=0.004, gap_s=0.01),
        Kernel.from_seconds(plant, name, compute_s=0.001, memory_s=0.003, activity=0.6),
    ]
    data = measured(plant, *(Workload((kernel,), 3, name=kernel.name) for kernel in kernels))
    fit = calibrate(data)
    assert max(fit.held_out_error("time"), fit.held_out_error("power")) < 0.01
    save_device(fitted_device(fit), fit, tmp_path / "d.toml")
    device = load_device(tmp_path / "d.toml")
    assert device.origins["base_power_w"].origin == "fitted"
    assert device.origins["throttle_c"].origin == "assumed"
    workloads = load_fitted_workloads(tmp_path / "d.toml", tokens=3).values()
    again = measured(replace(device, timing_noise=0), *workloads)
    assert len(again.points) == 16
    for point in again.points:
        fitted = np.ravel(fit.curves.predict(point.workload, [point.hz]))
        assert point[2:] == pytest.approx(fitted, rel=1e-4)


def test_naming_the_model_recovers_the_devices_speeds():
    plant = Device(frequencies_hz=LADDER, kernel_setup_cycles=0, dispatch_s=0, sampling_s=0)
    plant = replace(plant, ops_per_cycle=900, memory_bytes_per_s=45e9, dram_holdback=0)
    qwen = load_model("qwen2.5-1.5b")
    decode = llm_workload(qwen, plant, Generation()).phase("decode")
    fit = calibrate(measured(plant, Workload(tuple(decode), 4, prompt_tokens=140)))
    device = fitted_device(fit, model=qwen)
    assert (device.ops_per_cycle, device.memory_bytes_per_s) == pytest.approx((900, 45e9), rel=0.02)
    assert fitted_device(fit).origins["ops_per_cycle"].origin == "assumed"


@pytest.mark.parametrize(
    ("time_s", "power_w"),
    [
        (lambda x: 0.01 / x + 0.02, lambda x: 1 + 5 * x**3),
        (lambda x: max(0.01 / x, 0.018), lambda x: 10 + 8 * x),
        (lambda x: 3 / x, lambda x: 0.05 + 9 * x * max(0.7, 0.3 + 0.7 * x) ** 2),
        (lambda x: 1e-5, lambda x: 200),
    ],
)
def test_other_peoples_laws_are_followed(time_s, power_w):
    fit = calibrate(closed_form(time_s, power_w))
    assert max(fit.held_out_error("time"), fit.held_out_error("power")) < 0.02
    assert fitted_device(fit).frequencies_hz == LADDER


def test_a_roofline_with_a_fixed_overhead_is_found():
    ladder = np.linspace(250e6, 1e9, 8)
    fit = calibrate(closed_form(lambda x: max(0.02 / x, 0.035) + 0.02, lambda x: 5, ladder))
    assert fit.curves.of("w")["gap_s"] == pytest.approx(0.02, rel=0.1)
    assert fit.held_out_error("time") < 0.01


@pytest.mark.parametrize("power_w", [lambda x: 0.1 + 6 * x**3, lambda x: 2 + 5 * x])
def test_a_plain_law_of_power_holds_even_at_the_ends(power_w):
    fit = calibrate(closed_form(lambda x: math.nan, power_w, np.linspace(250e6, 1e9, 8)))
    assert max(fit.errors("power")) < 0.01


def test_workloads_may_differ_in_base_power(tmp_path):
    laws = {"light": lambda x: 2 + 5 * x**3, "heavy": lambda x: 3.5 + 4 * x**3}
    data = [Point(w, hz, 1e7 / hz, law(hz / 1e9)) for w, law in laws.items() for hz in LADDER[::2]]
    fit, path = calibrate(Measurements(data)), tmp_path / "d.toml"
    assert fit.held_out_error("power") < 0.02
    save_device(fitted_device(fit), fit, path)
    for name, workload in load_fitted_workloads(path).items():
        run = simulate(load_fitted_device(path, name), workload, FixedClock(LADDER[0]))
        assert run.power_w == pytest.approx(laws[name](0.3), rel=0.01)


def test_a_left_out_clock_cannot_move_its_own_prediction():
    data = closed_form(lambda x: 0.01 / x + 0.02, lambda x: 2 + 5 * x**2, LADDER[3:])
    spoilt = Measurements([*data.points[:-1], data.points[-1]._replace(time_s=1, power_w=70)])
    clean, wrong = (calibrate(each).held_out[-2:] for each in (data, spoilt))
    assert [row.predicted for row in clean] == [row.predicted for row in wrong]
    assert min(row.error for row in wrong) > 0.8


def test_what_is_undetermined_follows_from_the_data():
    def undetermined(ladder):
        data = closed_form(lambda x: math.hypot(0.01 / x, 0.02), lambda x: 2 + 5 * x, ladder)
        return {each.name for each in calibrate(data).parameters if not each.is_determined}

    wide, narrow = undetermined(np.linspace(1e8, 1e9, 10)), undetermined([980e6, 990e6, 1e9])
    assert {"compute_s", "memory_s", "overlap_exponent", "base_power_w"} <= narrow - wide
    assert "stall_power_share" in wide  # the workload never stalls


def two_node_log():
    """From the closed form of each node's step response, at uneven times."""
    time_s = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 900))
    power_w = np.array([3.0, 9, 4, 12, 6, 10])[np.arange(900) // 50 % 6]
    since_s = np.maximum(time_s[:, None] - time_s, 0)
    die = 0.8 * -np.expm1(-since_s / 5) @ np.diff(power_w - 2, prepend=0)
    body = 3.0 * -np.expm1(-since_s / 200) @ np.diff(power_w, prepend=0)
    return TemperatureLog("log", time_s, power_w, np.round(2 * (22 + die + body)) / 2)


def test_heat_recovers_both_nodes_through_a_coarse_sensor():
    heat = fit_heat(two_node_log(), base_power_w=2.0)
    truth = {"die_c_per_w": 0.8, "die_time_s": 5, "body_c_per_w": 3, "body_time_s": 200}
    assert heat.values == pytest.approx(truth | {"ambient_c": 22, "start_c": 22}, rel=0.04)
    assert heat.held_out_error_c < 0.2
    assert not heat.undetermined


def test_thinning_a_log_keeps_its_energy():
    log = two_node_log()
    thin = log.thinned(70)
    assert len(thin.time_s) <= 70
    span = log.time_s <= thin.time_s[-1]
    energy_j = np.diff(log.time_s[span]) @ log.power_w[span][:-1]
    assert np.diff(thin.time_s) @ thin.power_w[:-1] == pytest.approx(energy_j)


def test_an_orins_idle_samples_count_though_its_gpu_sensor_is_off(tmp_path):
    busy, idle = "gpu@50C tj@51C VDD_IN 9000mW/1mW", "gpu@-256C tj@45C VDD_IN 4000mW/1mW"
    (tmp_path / "log").write_text(f"RAM 1/2MB {busy}\nRAM 1/2MB {idle}\n" * 20)
    assert list(read_temperature_log(tmp_path / "log").power_w) == [9, 4] * 20


def test_later_samples_are_unseen_and_a_short_log_determines_little():
    log = two_node_log()
    jumped = replace(log, temperature_c=log.temperature_c + 5 * (np.arange(900) >= 540))
    assert fit_heat(jumped, 2.0).held_out_error_c == pytest.approx(5, abs=0.2)
    assert "body_time_s" in fit_heat(log.between(0, 30), 2.0).undetermined


@pytest.mark.parametrize(
    ("fields", "watts"),
    [
        ("GR3D_FREQ 99%@1300 PMIC@100C GPU@{c}C VDD_SYS_GPU 900/800 VDD_IN 5200/4000", 5.2),
        ("GR3D_FREQ 9%@76 CPU@20C GPU@{c}C POM_5V_IN 1500/1022 POM_5V_GPU 40/40", 1.5),
        ("AO@9C GPU@{c}C GPU 600/1 CPU 300/1 SOC 900/1 CV 0/0 VDDRQ 200/1 SYS5V 1500/1", 3.5),
        ("GR3D_FREQ 63%@[621] gpu@{c}C tj@90C VDD_IN 7615mW/7000mW VDD_SOC 20mW/20mW", 7.615),
        ("GPU@-256C tj@{c}C/1C VDD_GPU_SOC 2000mW/1mW VDD_CPU_CV 400mW VIN_SYS_5V0 600mW", 3.0),
    ],
)
@pytest.mark.parametrize("stamp", ["", "06-18-2025 11:25:{second:02} "])
def test_tegrastats_of_each_generation(tmp_path, fields, watts, stamp):
    line = stamp + "RAM 3452/7620MB (lfb 25x4MB) CPU [1%@1420,off] EMC_FREQ 4%@1600 " + fields
    lines = [line.format(second=i // 2, c=40 + i / 4) for i in range(30)]
    cut_short = lines[-1][: lines[-1].index("CPU")]
    (tmp_path / "log").write_text("\n".join(["$ sudo tegrastats", *lines, cut_short]), "utf-16")
    log = read_temperature_log(tmp_path / "log")
    assert list(log.temperature_c) == [40 + i / 4 for i in range(30)]
    assert log.power_w == pytest.approx(watts)
    assert log.time_s == pytest.approx(np.arange(30) * (0.5 if stamp else 1), abs=0.2)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time_s,power_w,temp_c", "{twice},5,{c}"),
        ("Zeit (ms);Power (mW);Temperature (\u00b0C)", "{twice}000;5000,0;{c},0"),
        ("Time,power_w,temp_c", "1/2/2025 12:04:{twice:02} PM,5,{c}"),
        ("timestamp,power_w,temp_c", "17000000{twice:02}000,5,{c}"),
        ("t,power_uw,temp", "{twice},5000000,{c}000"),
        (
            "timestamp, power.draw [W], temperature.gpu",
            "2025/01/02 03:04:{twice:02}.000, 5.0 W, {c}",
        ),
        ("timestamp,board_c,gpu_c,power_w", "2025-01-02T03:04:{twice:02}Z,20,{c},5"),
    ],
)
def test_logs_as_tables(tmp_path, header, row):
    rows = [row.format(twice=2 * i + 4, c=40 + i) for i in range(25)]
    (tmp_path / "log").write_text("\n".join([header, *rows]), "utf-8")
    log = read_temperature_log(tmp_path / "log")
    assert [log.time_s[-1], log.power_w[-1], log.temperature_c[-1]] == pytest.approx([48, 5, 64])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_s,temp_c\n0,40\n", "found no power"),
        ("time_s,power_w,temp_f\n0,1,100\n", "found no temperature in Celsius"),
        ("time_s,power_w,temp_c\n0,1,40\n1,1,41\n", "needs 20 samples, but has 2"),
        ("time_s,power_w,temp_c\n5,1,40\n1,1,41\n", "line 3: time_s: the time goes backward"),
        ("time_s,power_w,temp_c\n0,1,313\n", "line 2: temp_c: must be from -50 to 200 C"),
        ("time,power_w,temp_c\n45670.1,1,40\n45670.10001,1,41\n", "too slowly for seconds"),
        ("power_w,a_c,b_c\n1,40,41\n", "'a_c' or 'b_c'; choose with --temperature"),
    ],
)
def test_a_bad_log_is_explained(tmp_path, text, message):
    (tmp_path / "log").write_text(text)
    with pytest.raises(InputError, match=message):
        read_temperature_log(tmp_path / "log")


def test_a_log_runs_through_midnight(tmp_path):
    stamps = [f"31.12.24 23:59:{s}" for s in range(50, 60)] + [
        f"1.1.25 0:00:{s:02}" for s in range(10)
    ]
    (tmp_path / "log").write_text("time,power_w,temp_c\n" + ",5,40\n".join([*stamps, ""]))
    assert list(read_temperature_log(tmp_path / "log").time_s) == list(range(20))
