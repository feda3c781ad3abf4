"""A fit, and its errors at settings that it did not see."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plant_models.calibration.curves import Curves, fit_curves
from plant_models.calibration.heat import HeatFit, fit_heat
from plant_models.calibration.logs import TemperatureLog
from plant_models.calibration.measurements import read_measurements
from plant_models.calibration.points import Measurements
from plant_models.device import Device
from plant_models.progress import progress
from tmpc.files import StrPath

FOLDS = 5

Measured = Literal["time", "power"]
QUANTITIES: tuple[Measured, ...] = ("time", "power")


class HeldOut(NamedTuple):
    """A measurement, and what a fit that did not see it predicted, in seconds or watts."""

    workload: str
    hz: float
    quantity: Measured
    measured: float
    predicted: float
    further_hz: Mapping[str, float] = {}

    @property
    def error(self) -> float:
        return abs(self.predicted / self.measured - 1)


class Choice(NamedTuple):
    """A setting, and what the model predicts for it against every clock at its top."""

    hz: dict[str, float]
    slowdown: float
    saving: float


class Parameter(NamedTuple):
    name: str
    workload: str | None  # None for the device's own
    value: float
    standard_error: float
    is_determined: bool


@dataclass(frozen=True)
class Calibration:
    measurements: Measurements
    curves: Curves
    held_out: Sequence[HeldOut]
    heat: HeatFit | None = None

    def errors(self, quantity: Measured) -> list[float]:
        return [row.error for row in self.held_out if row.quantity == quantity]

    def held_out_error(self, quantity: Measured) -> float | None:
        """The median, as a fraction, or None if nothing of the kind could be predicted."""
        errors = self.errors(quantity)
        return float(np.median(errors)) if errors else None

    def fitted(
        self,
        workload: str,
        hz: float,
        quantity: Measured,
        *,
        further_hz: Mapping[str, float] | None = None,
    ) -> float:
        """Seconds or watts, or NaN where nothing of the kind was measured.

        A further clock that is not given is at its top.
        """
        time_s, power_w = self.curves.predict(workload, [hz], further_hz)
        return float((time_s if quantity == "time" else power_w)[0])

    def best_setting(self, workload: str, max_slowdown: float = 0.05) -> Choice | None:
        """The fixed setting that the model finds cheapest, if it knows both time and power."""
        ladders = self.measurements.ladders
        hz, *further = (axis.ravel() for axis in np.meshgrid(*ladders.values(), indexing="ij"))
        further_hz = dict(zip(self.curves.ladders, further, strict=True))
        time_s, power_w = self.curves.predict(workload, hz.tolist(), further_hz)
        slowdowns, savings = time_s / time_s[-1] - 1, 1 - time_s * power_w / (time_s * power_w)[-1]
        if np.isnan(savings).any():
            return None
        best = np.where(slowdowns <= max_slowdown, savings, -np.inf).argmax()
        setting = {name: float(x[best]) for name, x in zip(ladders, [hz, *further], strict=True)}
        return Choice(setting, float(slowdowns[best]), float(savings[best]))

    def without(self, hz: float) -> "Calibration":
        """Fitted afresh, with every workload's rows at this clock left out. The ladder stays."""
        points = self.measurements.points
        return self._fitted_to([row for row, point in enumerate(points) if point.hz != hz])

    def _fitted_to(self, rows: Sequence[int]) -> "Calibration":
        curves = fit_curves(self.measurements.select(rows), self.measurements.ladders)
        return Calibration(self.measurements, curves, ())

    def compared(self, measurements: Measurements) -> list[HeldOut]:
        """Each of these measurements, beside the model's figure for it."""
        rows = []
        for workload in dict.fromkeys(point.workload for point in measurements.points):
            own = [row for row, p in enumerate(measurements.points) if p.workload == workload]
            points, further = (each := measurements.select(own)).points, each.further_hz
            predicted = self.curves.predict(workload, [point.hz for point in points], further)
            for row, (_, hz, *measured) in enumerate(points):
                at = {clock: levels[row] for clock, levels in further.items()}
                for quantity, value, values in zip(QUANTITIES, measured, predicted, strict=True):
                    rows.append(HeldOut(workload, hz, quantity, value, float(values[row]), at))
        return [row for row in rows if not math.isnan(row.error)]

    @property
    def parameters(self) -> list[Parameter]:
        curves, heat = self.curves, self.heat
        found = [
            Parameter(*key, value, curves.errors[key], key not in curves.undetermined)
            for key, value in curves.values.items()
        ]
        if heat:
            found += [
                Parameter(name, None, value, heat.errors[name], name not in heat.undetermined)
                for name, value in heat.values.items()
            ]
        return found


def calibrate(
    measurements: Measurements | StrPath, log: TemperatureLog | None = None
) -> Calibration:
    """Fits everything, and then again without each part of the measurements in turn.

    A path is read by `read_measurements`.
    """
    if not isinstance(measurements, Measurements):
        measurements = read_measurements(measurements)
    curves = fit_curves(measurements, measurements.ladders)
    heat = None
    if log is not None:
        heat = fit_heat(log, curves.of(None).get("base_power_w", Device.base_power_w))
    whole, parts = Calibration(measurements, curves, (), heat), _parts(measurements)
    held_out = []
    for part in progress(np.unique(parts), "held-out fits", parts.max() + 1, " fits"):
        blind = whole._fitted_to(np.flatnonzero(parts != part).tolist())
        held_out += blind.compared(measurements.select(np.flatnonzero(parts == part).tolist()))
    return replace(whole, held_out=held_out)


def _parts(measurements: Measurements) -> NDArray[np.intp]:
    """Each point's part: its level on one clock, or else a random share of the settings."""
    settings = np.unique(measurements.grid().hz, axis=0, return_inverse=True)[1].ravel()
    if not measurements.further_hz:
        return settings
    return np.asarray(np.random.default_rng(0).permutation(settings.max() + 1)[settings] % FOLDS)
