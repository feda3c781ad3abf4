"""The reduced law against the three-state QP, and that QP against cvxpy in physical units."""

import math

import cvxpy as cp
import numpy as np
import pytest

import tmpc
from tmpc.reduction import ClockProblem, ReducedMPC, ThreeStateMPC, reduction_error

SLOW = ClockProblem(step_s=1.0)  # long steps, so that a few hundred reach the limit
WIDTH = math.log(587 / 305)


def next_temperature_c(temperature_c, f):
    settled_c = 25 + 0.05 * 100 * (2 + 4 * f / WIDTH)
    return settled_c + (temperature_c - settled_c) * math.exp(-1 / 100)


def textbook_step(f, s, temperature_c):
    gain = (math.sqrt(5) - 1) / 2
    target = np.clip(f + s, 0, WIDTH)
    z, v = cp.Variable(11), cp.Variable(10)
    error = target - f - z[0]
    clocks = [f + v[0] + gain * error, *(target - z[k] for k in range(2, 11))]
    constraints = [z[1:] == z[:-1] - v, cp.abs(error) <= 0.1 / gain, cp.abs(v) <= 0.25]
    for clock in clocks:
        temperature_c = next_temperature_c(temperature_c, clock)
        constraints += [clock >= 0, clock <= WIDTH, temperature_c <= 43]
    cost = cp.sum_squares(z[:-1]) + cp.sum_squares(v) + (1 + gain) * z[-1] ** 2
    cp.Problem(cp.Minimize(cost), constraints).solve(
        "CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12
    )
    return clocks[0].value


def test_three_state_qp_matches_cvxpy():
    mpc = ThreeStateMPC(SLOW)
    for state in np.random.default_rng(0).uniform([0, -0.5, 41.5], [0.6, 0.7, 43], (20, 3)):
        assert mpc.step(*state) == pytest.approx(textbook_step(*state), abs=1e-6)


@pytest.mark.parametrize(
    "problem", [ClockProblem(), SLOW, ClockProblem(q=5, jump=0.15, horizon=3, highest_hz=900e6)]
)
def test_reduction_is_exact_while_the_limit_is_slack(problem):
    slack, binding = reduction_error(problem, samples=300)
    assert min(slack.compared, binding.compared) > 50
    assert slack.infeasible == 0
    assert max(-slack.lowest, slack.highest) < 1e-7
    assert binding.lowest < -0.01


def test_binding_error_is_as_documented():
    binding = reduction_error().binding
    assert binding.median_abs < 0.01
    assert -0.13 < binding.lowest < 0 < binding.highest < 0.02


@pytest.mark.parametrize("MPC", [ReducedMPC, ThreeStateMPC])
def test_closed_loop_settles_at_the_limit_without_passing_it(MPC):
    mpc, rng, f, temperature_c = MPC(SLOW), np.random.default_rng(0), 0.0, 40.0
    clocks = []
    for _ in range(200):
        f = mpc.step(f, 0.6 + rng.choice([-0.05, 0.05]) - f, temperature_c)
        temperature_c = next_temperature_c(temperature_c, f)
        assert temperature_c <= 43 + 1e-9
        clocks.append(f)
    assert np.mean(clocks[100:]) == pytest.approx(0.4 * WIDTH, abs=0.01)  # 3.6 W holds 43 C


def test_too_hot_gives_the_lowest_level_or_no_plan():
    assert ReducedMPC(SLOW).control(587e6, 1.0, 50.0) == 305e6
    with pytest.raises(tmpc.InfeasibleError, match="temperature_c = 50"):
        ThreeStateMPC(SLOW).control(587e6, 1.0, 50.0)


@pytest.mark.parametrize("MPC", [ReducedMPC, ThreeStateMPC])
def test_control_in_hertz(MPC):
    mpc = MPC(ClockProblem())
    assert mpc.control(400e6, 1.2, 30.0) == pytest.approx(400e6 * 1.2**0.618034)
    assert mpc.control(305e6, 50.0, 30.0) == pytest.approx(305e6 * math.exp(0.35))
    with pytest.raises(ValueError, match="sensitivity_ratio must be positive"):
        mpc.control(400e6, 0.0, 30.0)
    with pytest.raises(ValueError, match="must be finite"):
        mpc.control(400e6, 1.0, math.nan)


def test_bad_problem_is_refused():
    with pytest.raises(tmpc.DesignError, match="step_s must be positive"):
        ClockProblem(step_s=0)
    with pytest.raises(tmpc.DesignError, match="highest_hz must be above lowest_hz"):
        ClockProblem(highest_hz=1e6)
