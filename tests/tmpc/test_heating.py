"""The heating fit on logs from known plants, integrated here in small Euler steps."""

import numpy as np
import pytest

import tmpc
from tmpc.heating import NonlinearHeatingWarning, fit_heating

pytestmark = pytest.mark.filterwarnings("error")


def log(heat=lambda watts: watts, *, noise_c=0.0, resolution_c=0.0, case=False, seed=0):
    """Ten unevenly sampled minutes at 0.05 C/J, cooling in 100 s to 25 C or through a case."""
    rng = np.random.default_rng(seed)
    steps_s, power_w = rng.uniform(0.5, 1.5, 600), np.repeat(rng.uniform(1, 6, 30), 20)
    chip_c, case_c, readings = 30.0, 25.0, []
    for step_s, watts in zip(steps_s, power_w, strict=True):
        readings.append(chip_c)
        for _ in range(20):
            outflow = (chip_c - case_c) / (10 if case else 100)
            chip_c += step_s / 20 * (0.05 * heat(watts) - outflow)
            case_c += step_s / 20 * case * (outflow / 10 - (case_c - 25) / 200)
    temperature_c = readings + noise_c * rng.normal(size=600)
    if resolution_c:
        temperature_c = np.round(temperature_c / resolution_c) * resolution_c
    return np.cumsum(steps_s) - steps_s, power_w, temperature_c


def test_clean_log_gives_the_plant():
    fit = fit_heating(*log())
    assert fit.slope_c_per_j == pytest.approx(0.05, rel=1e-3)
    assert fit.cooling_time_s == pytest.approx(100, rel=1e-3)
    assert fit.ambient_c == pytest.approx(25, abs=0.01)
    assert fit.r_squared > 0.9999


def test_log_with_no_cooling():
    power_w = np.repeat([1.0, 4.0, 2.0, 5.0, 3.0], 20)
    fit = fit_heating(np.arange(100), power_w, 30 + 0.2 * (np.cumsum(power_w) - power_w))
    assert fit.slope_c_per_j == pytest.approx(0.2, rel=1e-3)
    assert fit.cooling_time_s > 1e4


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sensor", [{"noise_c": 0.5}, {"resolution_c": 1.0}])
def test_poor_sensor_lowers_r_squared_but_is_not_curvature(sensor, seed):
    fit = fit_heating(*log(seed=seed, **sensor))
    assert fit.is_linear
    assert fit.slope_c_per_j == pytest.approx(0.05, rel=0.05)
    assert 0.1 < fit.r_squared < 0.9


@pytest.mark.parametrize("sensor", [{}, {"noise_c": 0.2, "resolution_c": 0.5}])
@pytest.mark.parametrize("heat", [lambda watts: watts**2 / 6, lambda watts: min(watts, 3.5)])
def test_curvature_warns(heat, sensor):
    with pytest.warns(NonlinearHeatingWarning, match="departs from a straight line"):
        assert not fit_heating(*log(heat, **sensor)).is_linear


@pytest.mark.parametrize("noise_c", [0.0, 0.1])
def test_temperature_that_ignores_power_warns(noise_c):
    with pytest.warns(NonlinearHeatingWarning):
        assert fit_heating(*log(lambda watts: 3.0, noise_c=noise_c)).r_squared < 0.05


def test_second_heat_store_is_not_curvature():
    with pytest.warns(UserWarning, match="more than one time constant"):
        assert fit_heating(*log(case=True, noise_c=0.05)).is_linear


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((range(20), range(19), range(20)), "equally long"),
        ((range(5), range(5), range(5)), "at least 12 samples"),
        (([0] * 20, range(20), range(20)), "time_s must rise"),
        ((range(20), [2] * 20, range(20)), "power_w must vary"),
        ((range(20), range(20), [np.nan] * 20), "temperature_c must be finite"),
    ],
)
def test_bad_logs_are_refused(arrays, message):
    with pytest.raises(tmpc.InputError, match=message):
        fit_heating(*arrays)
