"""The step law on measured tables, which serve chat with 5 ms switches."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from experiments.calibration.data_sets import GTX, ORIN_NX, TX2, DataSet
from experiments.scenario import Scenario
from experiments.study.board_trials import StepScore, step_design, step_score
from plant_models import Device, Hooks, Workload, load_requests, table_plant
from plant_models.tables import read_table

BUDGETS = (0.05, 0.10)
SHORT_STEP_S = 7e-3
_USUAL_STEP_S = 0.05  # for tables that time a lone kernel, or give only relative speeds
_IDLE_SHARE = 0.5  # of a table's least power; assumed, and only the sensor sees it

Array = npt.NDArray[np.float64]


class Curve(NamedTuple):
    """One workload's measurements. `hz` has a column for each clock."""

    clocks: Sequence[str]
    hz: Array
    time_s: Array
    power_w: Array

    def with_step(self, step_s: float) -> "Curve":
        """With every time scaled, so that the top takes this long."""
        top_s = self.time_s[(self.hz == self.hz.max(axis=0)).all(axis=1)].mean()
        return self._replace(time_s=self.time_s * step_s / top_s)


def _curves(workloads: Iterable[Hashable], hz: Array, time_s: Array, power_w: Array) -> list[Curve]:
    rows = defaultdict(list)
    for row, workload in enumerate(workloads):
        if not np.isnan(time_s[row] + power_w[row]):
            rows[workload].append(row)
    return [
        Curve(["gpu"], hz[own].reshape(-1, 1), time_s[own], power_w[own]) for own in rows.values()
    ]


def _data_set(data: Path, source: DataSet) -> list[Curve]:
    grid = source.read(data / source.folder).grid()
    return _curves(grid.workloads, grid.hz, grid.time_s, grid.power_w)


def _agx_orin(data: Path) -> list[Curve]:
    column = read_table(data / "agx_orin_llama/grid.csv").numbers
    step_s = column("decode_s") / 100
    by_batch = _curves(column("batch"), 1e6 * column("decode_mhz"), step_s, column("decode_w"))
    return [by_batch[batch - 1] for batch in (1, 2, 4, 8, 16, 32)]


def _v100(data: Path) -> list[Curve]:
    table = read_table(data / "v100_33apps/sweep.csv")
    hz, speed, power_w = map(table.numbers, ("gpu_mhz", "rel_perf", "power_w"))
    return _curves(table.text("app"), 1e6 * hz, _USUAL_STEP_S / speed, power_w)


def _a100(data: Path) -> list[Curve]:
    table = read_table(data / "a100_prefill/prefill.csv")
    cases = zip(*map(table.text, ("model", "precision", "batch", "seq")), strict=True)
    time_s = table.numbers("time_ms") / 1e3
    return _curves(
        cases, 1e6 * table.numbers("set_mhz"), time_s, table.numbers("energy_j") / time_s
    )


def _xavier(data: Path) -> Iterator[Curve]:
    for model in ("lstm", "resnet50", "vit"):
        column = read_table(data / f"xavier_3clock/{model}.csv").numbers
        hz = np.column_stack((column("gpu_hz"), 1e3 * column("cpu_khz"), column("emc_hz")))
        time_s = column("time_s")
        yield Curve(["gpu", "cpu", "memory"], hz, time_s, column("energy_j") / time_s)


def measured_curves(data: Path) -> dict[str, list[Curve]]:
    """By device. Power is the whole board's or card's."""
    return {
        "Jetson TX2": _data_set(data, TX2),
        "Jetson AGX Orin": _agx_orin(data),
        "V100": _v100(data),
        "A100": _a100(data),
        "GTX 1080 Ti": [curve.with_step(_USUAL_STEP_S) for curve in _data_set(data, GTX)],
        "Jetson Orin NX": _data_set(data, ORIN_NX),
        "Jetson AGX Xavier, three clocks": list(_xavier(data)),
    }


def _plant(curve: Curve) -> tuple[Device, Workload]:
    ladders = {name: np.unique(curve.hz[:, i]).tolist() for i, name in enumerate(curve.clocks)}
    idle_w = _IDLE_SHARE * float(curve.power_w.min())
    return table_plant(ladders, curve.hz, curve.time_s, curve.power_w, base_power_w=idle_w)


def _relative_costs(device: Device, workload: Workload) -> tuple[Array, Array]:
    """Each setting's time and energy, over the top's."""
    (kernel,) = workload.kernels
    times_s = np.array(kernel.times_s)
    energies_j = times_s * (np.array(kernel.powers_w) + device.base_power_w)
    return times_s / times_s[-1], energies_j / energies_j[-1]


def _best_saving(scenario: Scenario) -> float:
    """That of the best mixture of the table's rows, by a linear programme."""
    from scipy.optimize import linprog

    times, energies = _relative_costs(scenario.device, scenario.workload)
    best = linprog(
        energies,
        A_ub=[times],
        b_ub=[1 + scenario.max_slowdown],
        A_eq=[np.ones_like(times)],
        b_eq=[1],
    )
    return float(1 - best.fun)


def best_fixed_saving(curve: Curve, budget: float) -> float:
    """That of the best single row that keeps the budget."""
    times, energies = _relative_costs(*_plant(curve))
    return float(1 - energies[times <= 1 + budget].min())


def replay_score(curve: Curve, budget: float, seed: int) -> StepScore:
    """120 chat requests, each of whose steps is one row of the table."""
    device, workload = _plant(curve)
    workload = replace(workload, arrivals=load_requests("chat", seed=seed, count=120))
    scenario = Scenario(
        device, workload, hooks=Hooks(kernels=False), seed=seed, max_slowdown=budget
    )
    result = scenario.run(step_design(scenario).controller())
    return step_score(scenario, result, _best_saving(scenario))
