"""The simulator's equations for one kernel and the host's work after it, on arrays of settings."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from plant_models.calibration.estimation import Floats
from plant_models.equations import HOST_EXPONENT, active_share, bandwidth_share, level_powers_w

LEAST_VOLTAGE = 0.1  # of the top level's

Values = Mapping[str, Floats | float]  # a further clock's are named as in `cpu.dynamic_power_w`
Ladders = Mapping[str, tuple[float, ...]]  # of the further clocks


class ClockShares(NamedTuple):
    """Each clock's frequency as a share of its top level's."""

    main: Floats
    further: Mapping[str, Floats]
    ladders: Ladders


class Times(NamedTuple):
    compute_s: Floats
    memory_s: Floats
    kernel_s: Floats
    host_s: Floats
    total_s: Floats


def speed_name(clock: str, hz: float) -> str:
    """Of the parameter that is a memory level's bandwidth over what its frequency suggests."""
    return f"{clock}.efficiency_{hz / 1e6:.8g}"


def level_speeds(values: Values, clock: str, ladder: tuple[float, ...]) -> Floats:
    """Each level's speed as a share of the top's. None is faster than a higher one."""
    ratios = np.hstack([values.get(speed_name(clock, hz), 1.0) for hz in ladder])
    return np.minimum.accumulate((np.array(ladder) / ladder[-1] * ratios)[::-1])[::-1]


def voltages(values: Values, speed: Floats, prefix: str = "") -> Floats:
    """Over the top level's. They fall in a line down to the knee, and are flat below it."""
    given_up = 1 - np.maximum(speed, values[f"{prefix}voltage_knee"])
    return np.asarray(np.maximum(1 - values[f"{prefix}voltage_slope"] * given_up, LEAST_VOLTAGE))


def times(values: Values, at: ClockShares) -> Times:
    speeds = {"cpu": np.ones(len(at.main)), "memory": np.ones(len(at.main))}
    for clock, ladder in at.ladders.items():
        levels = np.array(ladder) / ladder[-1], level_speeds(values, clock, ladder)
        kind = "cpu" if clock.startswith("cpu") else "memory"
        speeds[kind] = np.minimum(speeds[kind], np.interp(at.further[clock], *levels))
    compute_s = values["compute_s"] / at.main
    bandwidth = bandwidth_share(values["dram_holdback"], at.main) * speeds["memory"]
    memory_s = values["memory_s"] / bandwidth
    kernel_s = smooth_max(compute_s, memory_s, values["overlap_exponent"])
    host_s = values["gap_s"] / speeds["cpu"]
    overlap = values.get("host_overlap", 0.0)
    together_s = smooth_max(host_s, kernel_s, HOST_EXPONENT)
    total_s = (1 - overlap) * (kernel_s + host_s) + overlap * together_s
    return Times(compute_s, memory_s, kernel_s, host_s, total_s)


def power_w(values: Values, at: ClockShares, spent: Times) -> Floats:
    """The whole device's mean. A workload whose times are NaN counts as always busy."""
    compute, memory, kernel, host = (np.nan_to_num(s / spent.total_s, nan=1.0) for s in spent[:4])
    top = values["dynamic_power_w"], values["stall_power_share"], values["leakage_w"]
    busy_w, stall_w, leakage_w = level_powers_w(*top, at.main, voltages(values, at.main))
    active = values["activity"] * active_share(compute / kernel, values.get("memory_wait_share", 1))
    total_w = kernel * active * busy_w + (1 - kernel) * stall_w + leakage_w
    for clock, speed in at.further.items():
        top_w, idle = values[f"{clock}.dynamic_power_w"], values[f"{clock}.idle_power_share"]
        clock_w = level_powers_w(top_w, 0, 0, speed, voltages(values, speed, f"{clock}."))[0]
        total_w = total_w + clock_w * active_share(
            host if clock.startswith("cpu") else memory, idle
        )
    return np.asarray(total_w + values["base_power_w"] * values.get("base_ratio", 1.0))


def smooth_max(first: Floats, second: Floats, exponent: Floats | float) -> Floats:
    """`equations.overlapped_s`, which is compiled for single numbers."""
    longer = np.maximum(first, second)
    return np.asarray(
        longer * (1 + (np.minimum(first, second) / longer) ** exponent) ** (1 / exponent)
    )
