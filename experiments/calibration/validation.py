"""The plant against public measurements, as plain rows.

`python -m experiments.calibration.validation DIR` prints the held-out errors.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from experiments.calibration.data_sets import DATA_SETS, ORIN_NX, TX2
from experiments.calibration.grids import XAVIER_GRIDS, GridCheck, check_grid
from plant_models import FixedClock, llm_workload, load_model, simulate
from plant_models.calibration import (
    Calibration,
    TemperatureLog,
    calibrate,
    fit_heat,
    fitted_device,
    read_measurements,
    read_temperature_log,
)
from plant_models.calibration.result import HeldOut
from plant_models.tables import FREQUENCY, read_table
from tmpc.files import StrPath
from tmpc.heating import fit_heating

Finding = dict[str, Any]

# The TX2's cooling grows stronger near 3,450 s, probably as its fan starts.
TX2_SPANS_S = {"weak cooling": (0, 3400), "strong cooling": (3900, 6300), "whole log": (0, 6400)}
_DRAWS = 20
_RATE_SAMPLES = 5  # the sensor's step is 0.5 C, too coarse for a rate between neighbours


@dataclass(frozen=True)
class Validation:
    """`error` is a fraction, and `measured` and `predicted` are in s, W or C."""

    absent: list[Finding] = field(default_factory=list)  # data_set, folder, source
    # data_set, workload, hz, quantity ("time" or "power"), measured, predicted, error
    held_out: list[Finding] = field(default_factory=list)
    simulated: list[Finding] = field(default_factory=list)  # the same keys
    # span, time_s, measured, predicted, is_held_out
    temperature: list[Finding] = field(default_factory=list)
    # span, slope_c_per_j, cooling_time_s, r_squared, curvature, is_linear, warning
    heating_law: list[Finding] = field(default_factory=list)
    peak_rates: list[Finding] = field(default_factory=list)  # hz, power_w, peak_c_per_s

    def summary(self) -> list[Finding]:
        """Rows of check, quantity, count, median and worst. A temperature's error is in C."""
        errors = defaultdict(list)
        for row in self.held_out + self.simulated:
            errors[row["data_set"], row["quantity"]].append(row["error"])
        for row in self.temperature:
            if row["is_held_out"]:
                error_c = abs(row["predicted"] - row["measured"])
                errors[f"Jetson TX2, {row['span']}", "temperature"].append(error_c)
        return [
            {"check": check, "quantity": quantity, "count": len(each)}
            | {"median": float(np.median(each)), "worst": max(each)}
            for (check, quantity), each in errors.items()
        ]

    def peak_rate_r_squared(self, against: str) -> float:
        """Of a straight line through the peak rates, against `power_w` or `hz`."""
        x, y = ([row[key] for row in self.peak_rates] for key in (against, "peak_c_per_s"))
        return float(np.corrcoef(x, y)[0, 1] ** 2)


def validate(data: StrPath) -> Validation:
    """Every check that the sets under `data` allow. The others are listed as absent."""
    found = Validation()
    for each in DATA_SETS:
        if each.missing_from(Path(data)):
            row = {"data_set": each.name, "folder": each.folder, "source": each.source}
            found.absent.append(row)
            continue
        folder = Path(data, each.folder)
        calibration = calibrate(each.read(folder))
        found.held_out.extend(_row(each.name, row) for row in calibration.held_out)
        if each is ORIN_NX:
            name = "Jetson Orin NX, the whole simulator"
            found.simulated.extend(_row(name, row) for row in _simulate_unseen(calibration))
        if each is TX2:
            log = read_temperature_log(folder / "trace.csv")
            for span, limits in TX2_SPANS_S.items():
                found.temperature.extend(_temperatures(span, log.between(*limits), calibration))
                found.heating_law.append(_heating_law(span, log.between(*limits)))
            found.peak_rates.extend(_peak_rates(log, calibration))
    return found


def _row(data_set: str, held_out: HeldOut) -> Finding:
    return {"data_set": data_set, **held_out._asdict(), "error": held_out.error}


def _simulate_unseen(calibration: Calibration) -> Iterator[HeldOut]:
    """Qwen's kernels, with noise and heat, on a device that was fitted without each clock."""
    qwen = load_model("qwen2.5-1.5b")
    points = calibration.measurements.points
    workload = next(point.workload for point in points if point.power_w > 0)
    for point in (point for point in points if point.workload == workload):
        device = fitted_device(calibration.without(point.hz), model=qwen)
        run = simulate(device, llm_workload(qwen, device), FixedClock(point.hz), timeline=range(0))
        decode = run.timeline.steps[1:] if run.timeline else []
        time_s = decode[-1].end_s - decode[0].start_s
        yield HeldOut(workload, point.hz, "time", point.time_s, time_s / len(decode))
        if point.power_w > 0:
            power_w = sum(token.energy_j for token in decode) / time_s
            yield HeldOut(workload, point.hz, "power", point.power_w, power_w)


def _temperatures(span: str, log: TemperatureLog, calibration: Calibration) -> Iterator[Finding]:
    heat = fit_heat(log, calibration.curves.values["base_power_w", None])
    series = np.transpose([log.time_s, log.temperature_c, heat.tested_c]).tolist()
    for index, (time_s, measured, predicted) in enumerate(series):
        row = {"span": span, "time_s": time_s, "measured": measured, "predicted": predicted}
        yield row | {"is_held_out": index >= heat.split}


def _heating_law(span: str, log: TemperatureLog) -> Finding:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = fit_heating(log.time_s, log.power_w, log.temperature_c)
    keys = ("slope_c_per_j", "cooling_time_s", "r_squared", "curvature", "is_linear")
    warning = "; ".join(str(each.message) for each in caught)
    return {"span": span} | {key: getattr(fit, key) for key in keys} | {"warning": warning}


def _peak_rates(log: TemperatureLog, calibration: Calibration) -> Iterator[Finding]:
    """The paper's own form: the fastest warming at each clock, with that clock's busy power."""
    logged_hz = read_table(log.path).numbers("gpu_mhz", FREQUENCY)[log.time_s.astype(int)]
    rises_c = log.temperature_c[_RATE_SAMPLES:] - log.temperature_c[:-_RATE_SAMPLES]
    rates = rises_c / (log.time_s[_RATE_SAMPLES:] - log.time_s[:-_RATE_SAMPLES])
    for point in calibration.measurements.points:
        peak = rates[np.abs(logged_hz[_RATE_SAMPLES:] - point.hz) < 1e6].max()
        yield {"hz": point.hz, "power_w": point.power_w, "peak_c_per_s": float(peak)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of measured data sets")
    data = parser.parse_args().data
    found = validate(data)
    for row in found.absent:
        print("absent: {data_set}, in {folder}, from {source}".format(**row))
    for row in found.summary():
        form = "{:.2f} C" if row["quantity"] == "temperature" else "{:.2%}"
        errors = f"median {form}, worst {form}".format(row["median"], row["worst"])
        print(f"{row['check']}: {row['quantity']}: {errors}")
    for row in found.heating_law:
        fit = "R^2 {r_squared:.2f}, bend {curvature:.0%}, linear: {is_linear}. {warning}"
        print(f"dT/dt, {row['span']}: {fit.format(**row)}")
    for against in ("power_w", "hz") if found.peak_rates else ():
        print(f"peak dT/dt against {against}: R^2 {found.peak_rate_r_squared(against):.2f}")
    for path in filter(Path.is_file, (data / name for name in XAVIER_GRIDS)):
        grid = read_measurements(path)
        checks = np.array([check_grid(grid, seed) for seed in range(_DRAWS)])
        ranges = zip(GridCheck._fields, checks.min(axis=0), checks.max(axis=0), strict=True)
        print(
            f"{path.name}, {_DRAWS} tenths:",
            ", ".join("{} {:.2%} to {:.2%}".format(*each) for each in ranges),
        )


if __name__ == "__main__":
    main()
