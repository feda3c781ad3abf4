"""Fits the simulator's equations to measurements. docs/calibrate.md is the manual."""

from plant_models.calibration.device_file import (
    fitted_device,
    load_fitted_device,
    load_fitted_workloads,
    save_device,
)
from plant_models.calibration.heat import HeatFit, fit_heat
from plant_models.calibration.logs import TemperatureLog, read_temperature_log
from plant_models.calibration.measurements import read_measurements
from plant_models.calibration.points import Measurements, Point
from plant_models.calibration.quantities import Columns
from plant_models.calibration.result import Calibration, calibrate

__all__ = [
    "Calibration",
    "Columns",
    "HeatFit",
    "Measurements",
    "Point",
    "TemperatureLog",
    "calibrate",
    "fit_heat",
    "fitted_device",
    "load_fitted_device",
    "load_fitted_workloads",
    "read_measurements",
    "read_temperature_log",
    "save_device",
]
