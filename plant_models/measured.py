"""A measured table of time and power against clocks, as a plant that replays it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plant_models.calibration import Columns, read_measurements
from plant_models.device import Clock, Device
from plant_models.workload import Kernel, Workload
from tmpc.errors import InputError
from tmpc.files import StrPath
from tmpc.parameters import unknown


def load_table_plant(
    path: StrPath, workload: str | None = None, *, columns: Columns | None = None, **options: Any
) -> tuple[Device, Workload]:
    """The plant of a table that `tmpc calibrate` could read. `options` go to `table_plant`.

    `workload` chooses among several. Only rows with both a time and a power count.
    """
    measurements = read_measurements(path, columns=columns)
    for doubt in measurements.warnings:
        warnings.warn(doubt, stacklevel=2)
    grid = measurements.grid()
    is_whole = ~np.isnan(grid.time_s + grid.power_w)
    names = list(dict.fromkeys(compress(grid.workloads, is_whole)))
    if not names:
        raise InputError(f"{path}: needs a time and a power at the same clocks, to be replayed")
    if workload is None and len(names) > 1:
        listing = ", ".join(map(repr, names[:10])) + " and more" * (len(names) > 10)
        raise InputError(f"{path}: holds several workloads, so name one: {listing}")
    if workload is not None and workload not in names:
        raise InputError(f"{path}: {unknown('workload', workload, names)}")
    rows = is_whole & (np.array(grid.workloads) == (workload or names[0]))
    hz = grid.hz[rows]
    ladders = {clock: np.unique(hz[:, column]).tolist() for column, clock in enumerate(grid.clocks)}
    options = {"name": Path(path).stem} | options
    return table_plant(ladders, hz, grid.time_s[rows], grid.power_w[rows], **options)


def table_plant(
    ladders: Mapping[str, Sequence[float]],
    hz: ArrayLike,
    time_s: ArrayLike,
    power_w: ArrayLike,
    *,
    switch_latency_s: float = 5e-3,
    base_power_w: float = 0.0,
    tokens: int = 150,
    timing_noise: float = 0.01,
    name: str = "table",
) -> tuple[Device, Workload]:
    """Each step takes a row's time, at that row's power. There is no heat.

    Args:
        ladders: Each clock's levels by its name. The first is the main clock.
        hz: A row for each measurement, with a column for each clock.
        time_s: The time of one step, for each row. A row with a NaN is left out.
        power_w: The whole device's power, for each row.
        base_power_w: The part of that which is also drawn while the device idles.
    """
    (main, levels), *further = ladders.items()
    device = Device(
        name=name,
        clock_name=main,
        frequencies_hz=tuple(levels),
        clocks=tuple(
            Clock(name=clock, frequencies_hz=tuple(ladder), switch_latency_s=switch_latency_s)
            for clock, ladder in further
        ),
        switch_latency_s=switch_latency_s,
        timing_noise=timing_noise,
        base_power_w=base_power_w,
        stall_power_share=0.0,
        leakage_w=0.0,
        die_c_per_w=0.0,
        body_c_per_w=0.0,
    )
    times_s, powers_w = _filled(_grid(device, hz, np.column_stack((time_s, power_w)))).T
    if powers_w.min() < base_power_w:
        raise InputError(f"{name}: base_power_w: is above the least power, {powers_w.min():g} W")
    kernel = Kernel(name, times_s=times_s.tolist(), powers_w=(powers_w - base_power_w).tolist())
    # The table replaces this, but it tells a design what the top draws.
    device = replace(device, dynamic_power_w=max(powers_w[-1] - base_power_w, 1e-6))
    return device, Workload((kernel,), tokens, name=name)


def _grid(device: Device, hz: ArrayLike, measured: NDArray[np.float64]) -> NDArray[np.float64]:
    """An axis for each clock, and one for time and power. Repeated rows are averaged."""
    ladders = device.ladders
    rows = np.asarray(hz, dtype=float)
    if rows.size != len(measured) * len(ladders):
        raise InputError(f"{device.name}: hz: needs a row for each time, a column for each clock")
    is_whole = ~np.isnan(measured).any(axis=1)
    columns = rows.reshape(len(measured), len(ladders))[is_whole].T
    levels = []
    for (clock, ladder), column in zip(ladders.items(), columns, strict=True):
        if not np.isin(column, ladder).all():
            raise InputError(f"{device.name}: hz: has a level of {clock} that its ladder lacks")
        levels.append(np.searchsorted(ladder, column))
    shape = [len(ladder) for ladder in ladders.values()]
    totals, counts = np.zeros((*shape, 2)), np.zeros((*shape, 1))
    np.add.at(totals, tuple(levels), measured[is_whole])
    np.add.at(counts, tuple(levels), 1)
    if not counts.flat[-1]:
        raise InputError(f"{device.name}: needs a time and a power with every clock at its top")
    return totals / np.where(counts, counts, np.nan)


def _filled(grid: NDArray[np.float64]) -> NDArray[np.float64]:
    """A row for each setting. One that was not measured runs as the nearest above it that was."""
    is_missing = np.isnan(grid[..., 0])
    distance = np.zeros(is_missing.shape, dtype=int)
    for hole in map(tuple, np.argwhere(is_missing)[::-1].tolist()):
        raised = (
            (*hole[:axis], level + 1, *hole[axis + 1 :])
            for axis, level in enumerate(hole)
            if level + 1 < grid.shape[axis]
        )
        nearest = min(raised, key=distance.__getitem__)
        grid[hole], distance[hole] = grid[nearest], distance[nearest] + 1
    return grid.reshape(-1, 2)
