"""The oracle against a linear programme, and the other searches against exhaustive ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

import tmpc
from experiments import RunSpec, Scenario, find_best_fixed, find_oracle, tune_sweet_spot
from plant_models import Device, FixedClock, Kernel, Workload


def random_plant(seed):
    """A scenario, and tables of time and GPU power computed without the simulator."""
    rng = np.random.default_rng(seed)
    speeds = np.append(np.sort(rng.uniform(0.3, 0.95, rng.integers(2, 8))), 1.0)
    volts = 0.5 + 0.5 * speeds
    device = Device(
        frequencies_hz=1e9 * speeds,
        voltages_v=volts,
        dynamic_power_w=3.0,
        base_power_w=rng.uniform(0, 2),
        stall_power_share=rng.uniform(),
        dram_holdback=0.2,
        overlap_exponent=3.0,
        leakage_w=0.0,
        timing_noise=0.0,
        throttle_c=200.0,
    )
    compute, memory, gaps = rng.uniform(0.05e-3, 1e-3, (3, 12))
    kernels = [
        Kernel.from_seconds(
            device, f"k{i}", compute_s=compute[i], memory_s=memory[i], gap_s=gaps[i]
        )
        for i in range(12)
    ]
    times = np.cbrt(
        (compute[:, None] / speeds) ** 3 + (memory[:, None] / (0.8 + 0.2 * speeds)) ** 3
    )
    return Scenario(device, Workload(kernels, tokens=100)), times, gaps, 3 * speeds * volts**2


@pytest.mark.parametrize("objective", ["device", "gpu"])
@pytest.mark.parametrize("budget", [0.0, 0.02, 0.05, 0.15, 5.0])
@pytest.mark.parametrize("seed", range(5))
def test_the_oracle_reaches_the_linear_programmes_optimum(seed, budget, objective):
    scenario, times, gaps, busy_w = random_plant(seed)
    scenario = replace(scenario, max_slowdown=budget, objective=objective)
    rest_w = scenario.device.base_power_w * (objective == "device")
    # One variable for the share of each kernel's launches, or stalls, at each level.
    seconds = np.vstack([times, np.outer(gaps, np.ones_like(busy_w))])
    watts = np.repeat([busy_w, scenario.device.stall_power_share * busy_w], 12, axis=0) + rest_w
    optimum = linprog(
        (100 * seconds * watts).ravel(),
        A_ub=[seconds.ravel() / seconds[:, -1].sum()],
        b_ub=[1 + budget],
        A_eq=np.kron(np.eye(24), np.ones(len(busy_w))),
        b_eq=np.ones(24),
    ).fun

    _, result = find_oracle(scenario)
    assert result.time_s <= 100 * seconds[:, -1].sum() * (1 + budget + 1e-9)
    # The programme may split a launch between levels, and one launch is about 0.1% of the run.
    assert optimum * (1 - 1e-7) <= result.objective_j(objective) <= optimum * 1.001


@pytest.mark.parametrize("seed", range(5))
def test_the_best_fixed_clock_is_the_tables_best(seed):
    scenario, times, gaps, busy_w = random_plant(seed)
    device = scenario.device
    total_s = times.sum(axis=0) + gaps.sum()
    energy = busy_w * (times.sum(axis=0) + device.stall_power_share * gaps.sum())
    energy = np.where(total_s <= 1.15 * total_s[-1], energy + device.base_power_w * total_s, np.inf)
    clock, _ = find_best_fixed(replace(scenario, max_slowdown=0.15))
    assert clock == FixedClock(device.frequencies_hz[energy.argmin()])


def test_the_top_clock_is_best_when_the_rest_of_the_device_dominates():
    scenario = RunSpec(max_slowdown=1).updated({"tokens": 3, "device.base_power_w": 30}).scenario()
    assert find_best_fixed(scenario)[0].hz == 587e6
    assert find_best_fixed(replace(scenario, objective="gpu"))[0].hz == 305e6


@pytest.mark.parametrize(
    "settings",
    [
        {"background": "short-video"},
        {"throttle_c": 38},
        {"clamp_max_hz": 500e6, "clamp_share": 0.3},
        {"requests": 3},
    ],
)
def test_the_oracle_keeps_the_budget_and_bounds_the_others(settings):
    scenario = RunSpec().updated({"tokens": 20} | settings).scenario()
    _, oracle = find_oracle(scenario)
    assert oracle.time_s <= 1.05 * scenario.top.time_s * (1 + 1e-9)
    assert oracle.energy_j < tune_sweet_spot(scenario)[1].energy_j < scenario.top.energy_j


def test_the_tuner_does_as_well_as_a_dense_scan():
    scenario = RunSpec(max_slowdown=0.1).updated({"tokens": 10}).scenario()
    ladder = scenario.device.frequencies_hz
    scan = [
        scenario.run(tmpc.design(ladder, law="turboinfer", sweet_spot=spot).controller())
        for spot in np.geomspace(100, 800, 200)
    ]
    design, tuned = tune_sweet_spot(scenario)
    assert scenario.run(design.controller()) == tuned
    assert scenario.keeps_budget(tuned)
    assert tuned.energy_j <= 1.002 * min(run.energy_j for run in scan if scenario.keeps_budget(run))


def test_with_no_sweet_spot_in_budget_the_tuner_comes_as_close_as_it_can():
    scenario = RunSpec().updated({"tokens": 10, "device.switch_latency_s": 5e-3}).scenario()
    eager = tmpc.design(scenario.device.frequencies_hz, law="turboinfer", sweet_spot=1)
    _, tuned = tune_sweet_spot(scenario)
    assert not scenario.keeps_budget(tuned)
    assert scenario.slowdown(tuned) <= scenario.slowdown(scenario.run(eager.controller())) + 1e-3
