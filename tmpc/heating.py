"""Identifies dT/dt = slope * P - (T - T_ambient) / cooling_time from a log of power and heat."""

import itertools
import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tmpc.errors import DesignError, InputError
from tmpc.linear.arrays import Array, as_array

MIN_SAMPLES = 12
CURVATURE_LIMIT = 0.05  # a smaller bend is not worth a warning, however clearly it shows
MISFIT_LIMIT = 0.03  # likewise for a second time constant, as a share of the temperature's spread
_SIGNIFICANT = 20.0  # gain in fit over the noise variance, about 4.5 standard deviations


class NonlinearHeatingWarning(UserWarning):
    """The data do not support a straight line of dT/dt against power."""


@dataclass(frozen=True)
class HeatingFit:
    slope_c_per_j: float  # one over the heat capacity
    cooling_time_s: float  # far above the log's length if the log shows no cooling
    ambient_c: float  # where zero power would settle; unreliable if the log shows no cooling
    r_squared: float  # of dT/dt, with cooling added back, against power; noise lowers it too
    curvature: float  # the best cubic's largest departure from a line, as a share of its range
    is_linear: bool


class _Fit(NamedTuple):
    cooling_time_s: float
    coefficients: Array  # the first temperature, then one for each source of heat
    residuals: Array

    @property
    def squares(self) -> float:
        return float(self.residuals @ self.residuals)


def fit_heating(time_s: ArrayLike, power_w: ArrayLike, temperature_c: ArrayLike) -> HeatingFit:
    """Each power holds until the next sample, and samples need not be evenly spaced.

    Warns with `NonlinearHeatingWarning` if the response bends, or does not rise with power,
    and with `UserWarning` if it is linear but has a second time constant.
    """
    time, power, temperature = _checked(time_s, power_w, temperature_c)
    held = power[:-1]
    middle_w, half_range_w = (held.max() + held.min()) / 2, np.ptp(held) / 2
    powers = np.vander((held - middle_w) / half_range_w, 4, increasing=True)
    flat, line, cubic = (_fit(time, temperature, powers[:, :terms]) for terms in (1, 2, 4))

    slope = line.coefficients[2] / half_range_w
    idle_rate = line.coefficients[1] - slope * middle_w
    rates = powers @ cubic.coefficients[1:]
    straight = powers[:, :2] @ np.linalg.lstsq(powers[:, :2], rates, rcond=None)[0]
    curvature = float(np.abs(rates - straight).max() / (np.ptp(rates) or 1.0))
    r_squared = _r_squared(time, held, temperature, slope, line.cooling_time_s)

    # Noise and a coarse sensor lower R^2 but favour no shape. A bend is a shape that fits better.
    bends = curvature > CURVATURE_LIMIT and _fits_better(cubic, line)
    # A second heat store misfits too, and can pass for a bend.
    two_stores = _fit(time, temperature, powers[:, :2], modes=2)
    misfit = np.sqrt(max(line.squares - two_stores.squares, 0.0) / len(time)) / temperature.std()
    has_second_store = _fits_better(two_stores, line)
    if has_second_store and curvature > CURVATURE_LIMIT:
        bends = _fits_better(_fit(time, temperature, powers, modes=2), two_stores)

    # The first test keeps rounding from passing for a slope in data with no noise at all.
    rises = flat.squares > 1e-9 * temperature.var() and slope > 0
    rises = rises and _fits_better(two_stores if has_second_store else line, flat)
    if bends or not rises:
        fault = (
            f"it departs from a straight line by {curvature:.0%} of its range"
            if bends
            else "it does not measurably rise with power"
        )
        message = f"dT/dt is not linear in power_w: {fault} (R^2 = {r_squared:.3f})"
        warnings.warn(message, NonlinearHeatingWarning, stacklevel=2)
    elif has_second_store and misfit > MISFIT_LIMIT:
        message = "temperature_c has more than one time constant, so the slope is a compromise"
        warnings.warn(f"{message} (R^2 = {r_squared:.3f})", stacklevel=2)
    ambient_c = line.coefficients[0] + idle_rate * line.cooling_time_s
    return HeatingFit(
        float(slope),
        line.cooling_time_s,
        float(ambient_c),
        r_squared,
        curvature,
        bool(rises and not bends),
    )


def _checked(time_s: ArrayLike, power_w: ArrayLike, temperature_c: ArrayLike) -> list[Array]:
    given = {"time_s": time_s, "power_w": power_w, "temperature_c": temperature_c}
    try:
        time, power, temperature = (as_array(name, value) for name, value in given.items())
    except DesignError as error:
        raise InputError(*error.args) from None
    if not time.shape == power.shape == temperature.shape or time.ndim != 1:
        raise InputError(
            "time_s, power_w and temperature_c must be flat and equally long, "
            f"not of shapes {time.shape}, {power.shape} and {temperature.shape}"
        )
    if len(time) < MIN_SAMPLES:
        raise InputError(f"time_s must have at least {MIN_SAMPLES} samples, not {len(time)}")
    if (np.diff(time) <= 0).any():
        raise InputError(f"time_s must rise, but stops after index {np.argmax(np.diff(time) <= 0)}")
    for name, values in (("power_w", power[:-1]), ("temperature_c", temperature)):
        if np.ptp(values) == 0:
            raise InputError(f"{name} must vary for a slope to show, but is always {values[0]:g}")
    return [time, power, temperature]


def _fit(time: Array, temperature: Array, sources: Array, modes: int = 1) -> _Fit:
    """Fits the temperature itself, since differencing would magnify the sensor's noise."""
    from scipy.linalg import solve_banded
    from scipy.optimize import least_squares

    steps = np.diff(time)

    def rises(cooling_time_s: float) -> Array:
        """Solves rise[k] - (1 - settling[k]) rise[k - 1] = what each source adds in step k."""
        settling = -np.expm1(-steps / cooling_time_s)
        bands = [np.ones_like(steps), np.append(settling[1:] - 1, 0.0)]
        added = sources * (settling * cooling_time_s)[:, None]
        return np.asarray(solve_banded((1, 0), bands, added))

    def fit_at(log_times: ArrayLike) -> _Fit:
        times_s = np.exp(log_times)
        basis = np.pad(np.hstack([rises(each) for each in times_s]), ((1, 0), (1, 0)))
        basis[:, 0] = 1.0
        coefficients = np.linalg.lstsq(basis, temperature, rcond=1e-10)[0].astype(float)
        return _Fit(float(times_s[0]), coefficients, temperature - basis @ coefficients)

    limits = np.log([np.median(steps) / 2, 1e4 * steps.sum()])
    grid = np.linspace(limits[0], limits[1], 16)[1:-1]
    start = min(itertools.combinations(grid, modes), key=lambda each: fit_at(each).squares)
    return fit_at(least_squares(lambda each: fit_at(each).residuals, start, bounds=limits).x)


def _fits_better(richer: _Fit, plainer: _Fit) -> bool:
    """An F test that counts a run of like residuals, as a coarse sensor makes, only once."""
    correlation = _autocorrelation(richer.residuals)
    run = 2 * correlation[: np.argmax(correlation <= 0)].sum() - 1
    freedom = len(richer.residuals) / max(run, 1.0) - len(richer.coefficients) - 1
    return bool(
        (plainer.squares - richer.squares) * max(freedom, 1) > _SIGNIFICANT * richer.squares
    )


def _r_squared(
    time: Array, held: Array, temperature: Array, slope: float, cooling_time_s: float
) -> float:
    """Rates are taken over windows about as long as the power stays alike."""
    window = max(int(np.argmax(_autocorrelation(held) < 0.5)), 1)
    steps = np.diff(time)
    cooled = (temperature[1:] + temperature[:-1]) / 2 * steps / cooling_time_s
    duration, heat, energy = (
        total[window:] - total[:-window]
        for each in (steps, np.diff(temperature) + cooled, held * steps)
        for total in [np.append(0.0, np.cumsum(each))]
    )
    return float(1 - np.var((heat - slope * energy) / duration) / np.var(heat / duration))


def _autocorrelation(values: Array) -> Array:
    spectrum = np.abs(np.fft.rfft(values - values.mean(), 2 * len(values))) ** 2
    sums = np.fft.irfft(spectrum)[: len(values)]
    return np.asarray(sums / (sums[0] or 1.0))
