"""Measured tables of time and power against the clock, as scenarios for the simulator."""

import csv
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import tmpc
from experiments.scenario import Scenario
from experiments.search import find_oracle
from plant_models import Device, Kernel, Workload
from tmpc.errors import InputError
from tmpc.files import read_text

Table = Mapping[float, tuple[float, float]]  # hz: (seconds, watts)

_TX2_BUSY_PERCENT = 97


class Replay(NamedTuple):
    oracle_saving: float
    saving: float
    slowdown: float


def run(scenario: Scenario) -> Replay:
    """The default law, told the clocks and the latency, and the two powers if there is a base."""
    device = scenario.device
    options: dict[str, Any] = {"switch_latency_s": device.switch_latency_s}
    if device.base_power_w:
        options["base_power_w"] = device.base_power_w
        options["gpu_power_w"] = scenario.top.gpu_energy_j / scenario.top.busy_s
    result = scenario.run(tmpc.design(device.frequencies_hz, **options).controller())
    oracle_saving = scenario.saving(find_oracle(scenario)[1])
    return Replay(oracle_saving, scenario.saving(result), scenario.slowdown(result))


def table_scenario(
    name: str, tables: Mapping[str, Table], *, base_power_w: float = 0.0, tokens: int = 150
) -> Scenario:
    """Each token runs each table's kernel once, with no stall, 1% timing noise and no heat."""
    ladder_hz = sorted(set.intersection(*(set(table) for table in tables.values())))
    kernels = tuple(
        Kernel(
            kernel,
            times_s=tuple(table[hz][0] for hz in ladder_hz),
            powers_w=tuple(table[hz][1] for hz in ladder_hz),
        )
        for kernel, table in tables.items()
    )
    device = Device(
        name=name,
        frequencies_hz=tuple(ladder_hz),
        base_power_w=base_power_w,
        timing_noise=0.01,
        die_c_per_w=0.0,
        body_c_per_w=0.0,
    )
    return Scenario(device, Workload(kernels, tokens, name=name))


def _rows(path: Path, *columns: str) -> list[tuple[str, ...]]:
    """Columns of a published data set, as it was published."""
    reader = csv.DictReader(read_text(path).splitlines())
    for column in columns:
        if column not in (reader.fieldnames or ()):
            raise InputError(f"{path}: has no column {column!r}")
    return [tuple(row[column] for column in columns) for row in reader]


def tx2_scenario(folder: Path) -> Scenario:
    """VGG-19 on a Jetson TX2: the GPU rail's median over the longest busy stretch at each clock."""
    log = _rows(folder / "trace.csv", "gpu_mhz", "gpu_util_pct", "gpu_mw")
    longest: dict[int, list[float]] = defaultdict(list)
    for (mhz, busy), rows in groupby(log, lambda row: (row[0], int(row[1]) >= _TX2_BUSY_PERCENT)):
        watts = [float(row[2]) / 1e3 for row in rows]
        if busy and len(watts) > len(longest[int(mhz)]):
            longest[int(mhz)] = watts
    table = {}
    for hz, ms in _rows(folder / "latency.csv", "gpu_hz", "latency_ms"):
        logged_mhz = min(longest, key=lambda mhz: abs(mhz - float(hz) / 1e6))
        table[float(hz)] = float(ms) / 1e3, median(longest[logged_mhz])
    return table_scenario("Jetson TX2", {"vgg19": table})


def gtx_tables(folder: Path) -> dict[str, dict[str, Table]]:
    """The GTX 1080 Ti's 30 kernels, with the whole card's power, by memory clock in MHz."""
    tables: dict[str, dict[str, dict[float, tuple[float, float]]]] = {}
    path = folder / "gtx1080ti-dvfs-real-Performance-Power.csv"
    for memory, app, mhz, ms, watts in _rows(
        path, "memF", "appName", "coreF", "time/ms", "power/W"
    ):
        table = tables.setdefault(memory, {}).setdefault(app, {})
        table[float(mhz) * 1e6] = float(ms) / 1e3, float(watts)
    return {memory: dict(kernels) for memory, kernels in tables.items()}


def orin_scenario(folder: Path) -> Scenario:
    """Qwen2.5-1.5B on a Jetson Orin NX. Base power is the module's less the CPU and GPU rail's."""
    powers = _rows(folder / "power.csv", "emc_mhz", "gpu_mhz", "vdd_in_mw", "cpugpu_mw")
    base_w = median(float(module) - float(rail) for _, _, module, rail in powers) / 1e3
    table = {}
    for emc, mhz, us in _rows(folder / "latency.csv", "emc_mhz", "gpu_mhz", "decode_p50_us"):
        if module_w := [float(row[2]) / 1e3 for row in powers if row[:2] == (emc, mhz)]:
            table[float(mhz) * 1e6] = float(us) / 1e6, median(module_w) - base_w
    return table_scenario("Jetson Orin NX", {"decode": table}, base_power_w=base_w)
