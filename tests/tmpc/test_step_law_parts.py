"""The step law's filter, allocation and time model in C, against their textbook forms."""

import ctypes
import itertools

import numpy as np
import pytest
from c_programs import ROOT, build_c
from scipy.optimize import linprog

RUNGS = 8
SPEEDS = np.arange(2, RUNGS + 2) / (RUNGS + 1)
ROOM = 256  # for more states than any filter has


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """Calls a function of tests/support/law_parts.c with integers, floats and arrays."""
    names = "allocation", "kalman", "time_equations", "tuning"
    parts = [ROOT / f"tmpc/core/{name}.c" for name in names]
    sources = [ROOT / "tests/support/law_parts.c", *parts]
    path = build_c(tmp_path_factory.mktemp("parts") / "parts.so", sources, "-shared", "-fPIC")
    library = ctypes.CDLL(str(path))

    def argument(value):
        if isinstance(value, np.ndarray):
            return np.ctypeslib.as_ctypes(value)
        return ctypes.c_double(value) if isinstance(value, float) else value

    return lambda name, *values: getattr(library, name)(*map(argument, values))


def start_filter(call, rng, count):
    root = rng.normal(size=(count, count))
    mean, covariance = rng.normal(size=count), root @ root.T / count
    call("filter_set", count, mean, covariance)
    return mean, covariance


def filter_state(call, count):
    mean, covariance = np.empty(count), np.empty((count, count))
    call("filter_get", mean, covariance)
    return mean, covariance


@pytest.mark.parametrize("count", [1, 7, 60])
def test_the_filter_reaches_the_batch_posterior(call, count):
    rng = np.random.default_rng(count)
    mean, covariance = start_filter(call, rng, count)
    rows = rng.normal(size=(200, count)) * (rng.random((200, count)) < 0.4)
    measured, variances = rng.normal(size=200), rng.uniform(0.01, 1, 200)
    for row, value, variance in zip(rows, measured, variances, strict=True):
        call("filter_measure", row, value - row @ filter_state(call, count)[0], variance)
    gain = covariance @ rows.T @ np.linalg.inv(rows @ covariance @ rows.T + np.diag(variances))
    found_mean, found_covariance = filter_state(call, count)
    assert found_mean == pytest.approx(mean + gain @ (measured - rows @ mean), abs=1e-8)
    assert found_covariance == pytest.approx(covariance - gain @ rows @ covariance, abs=1e-8)
    assert (found_covariance == found_covariance.T).all()


def test_fading_is_the_filters_prediction_step(call):
    mean, covariance = start_filter(call, np.random.default_rng(0), 4)
    call("filter_fade", 2, 0.6, 0.3)
    A, Q = np.diag([1, 1, 0.6, 1]), np.diag([0, 0, 0.3, 0])
    found_mean, found_covariance = filter_state(call, 4)
    assert found_mean == pytest.approx(A @ mean)
    assert found_covariance == pytest.approx(A @ covariance @ A.T + Q)


def test_draws_have_the_filters_covariance(call):
    mean, covariance = start_filter(call, np.random.default_rng(0), 7)
    draws = np.empty((50_000, 7))
    call("filter_draw", 2, 0.5, len(draws), draws)
    assert (draws[:, :2] == mean[:2]).all()
    assert draws.mean(axis=0) == pytest.approx(mean, abs=0.02)
    assert np.cov(draws[:, 2:].T) / 0.5**2 == pytest.approx(covariance[2:, 2:], abs=0.04)


class Allocation:
    """Random curves of the law's own form, and every setting's time and energy."""

    def __init__(self, call, seed):
        rng = np.random.default_rng(seed)
        compute, memory, host = rng.uniform([0.1, 0.1, 0.03], [1, 1, 0.5])
        p = rng.uniform(1.5, 10)
        overlap = np.add.outer((compute / SPEEDS) ** p, (memory / SPEEDS) ** p) ** (1 / p)
        own = np.outer([0, host, 0], 1 / SPEEDS) + rng.uniform(0, 0.004, (3, RUNGS))
        squared_volts = (1 - np.outer(rng.uniform(0, 0.5, 3), 1 - SPEEDS)) ** 2
        power = rng.uniform(0.05, 0.4, (3, 1)) * SPEEDS * squared_volts
        work = rng.uniform(0, 0.3, (3, 1)) * squared_volts
        base = rng.uniform(0.05, 0.6)
        self.call, self.curves = call, (overlap, own, power, work, base)

        def total(by_clock):
            return sum(np.ix_(*by_clock))

        self.times = overlap[:, None, :] + total(own)
        self.energies = (base + total(power)) * self.times + total(work)

    def found(self, by_power, bound):
        """The mean time and energy of the law's mixture."""
        out = np.empty(7)
        self.call("allocate", RUNGS, *self.curves, by_power, bound, out)
        ends = tuple(out[:6].astype(int).reshape(2, 3).T)
        times, energies = zip(
            *sorted(zip(self.times[ends], self.energies[ends], strict=True)), strict=True
        )
        assert times[0] - 1e-12 <= out[6] <= times[1] + 1e-12
        return out[6], np.interp(out[6], times, energies)

    def least(self, costs, limited, limit):
        ones = np.ones((1, costs.size))
        return linprog(costs.ravel(), [limited.ravel()], [limit], ones, [1]).fun


def test_the_allocation_of_time_matches_a_linear_programme(call):
    gaps = []
    for seed, budget in itertools.product(range(30), (0.02, 0.05, 0.3)):
        a = Allocation(call, seed)
        allowed = (1 + budget) * a.times.flat[-1]
        time, energy = a.found(False, allowed)
        assert time <= allowed + 1e-9
        gaps.append(energy / a.least(a.energies, a.times, allowed) - 1)
    # It searches a clock or two at a time, so it may miss the best setting, but narrowly.
    assert np.median(gaps) == pytest.approx(0, abs=1e-7)
    assert -1e-7 < min(gaps) <= max(gaps) < 0.005


def test_the_allocation_of_power_matches_a_linear_programme(call):
    gaps = []
    for seed, share in itertools.product(range(30), (0.2, 0.5, 0.9)):
        a = Allocation(call, seed)
        powers = a.energies / a.times
        cap = powers.flat[0] + share * (powers.flat[-1] - powers.flat[0])
        time, energy = a.found(True, cap)
        assert energy / time <= cap + 1e-9
        gaps.append(time / a.least(a.times, a.energies - cap * a.times, 0) - 1)
    assert np.median(gaps) == pytest.approx(0, abs=1e-7)
    assert -1e-7 < min(gaps) <= max(gaps) < 0.02


def predict(call, step, offsets):
    gradient, out = np.zeros(ROOM), np.empty(3)
    count = call("predict", RUNGS, *step, offsets, gradient, out)
    return *out, gradient[:count]


def random_step(rng):
    return rng.integers(0, RUNGS, 3).astype(float), rng.uniform(1, 32), rng.uniform(0, 8000)


@pytest.mark.parametrize("seed", range(10))
def test_the_time_models_gradient_matches_finite_differences(call, seed):
    rng = np.random.default_rng(seed)
    step, offsets = random_step(rng), rng.normal(0, 0.3, ROOM)
    *_, gradient = predict(call, step, offsets)
    differences = [
        (predict(call, step, offsets + nudge)[0] - predict(call, step, offsets - nudge)[0]) / 2e-6
        for nudge in 1e-6 * np.eye(len(gradient), ROOM)
    ]
    assert gradient == pytest.approx(differences, abs=1e-6)


def test_the_allocations_curves_are_the_time_model_that_learns(call):
    rng = np.random.default_rng(0)
    for _ in range(50):
        _, stretch, from_curves, _ = predict(call, random_step(rng), rng.normal(0, 0.3, ROOM))
        assert from_curves == pytest.approx(stretch)


def test_a_surprise_at_a_level_as_fast_as_the_top_leaves_the_model_usable(call):
    top_s = np.empty(1)
    call("surprise_at_a_repeated_top", 2.0, top_s)
    assert 0.99 < top_s[0] < 2.0
