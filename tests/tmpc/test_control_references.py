"""Published and independently computed values. The file writes u = K x; tmpc writes u = -K x."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tmpc
from tmpc.linear.minimal_tube import box_series
from tmpc.linear.plots import shadow
from tmpc.linear.tube import Tube

PATH = Path(__file__).resolve().parents[3] / "shared" / "control_references.json"


@pytest.fixture(scope="module")
def references():
    if not PATH.exists():
        pytest.skip("../shared/control_references.json is not beside the repository")
    return json.loads(PATH.read_text())


def mayne(references, **options):
    given = references["mayne_2005"]["inputs"]
    return tmpc.TubeMPC(
        *(given[name] for name in "ABQR"),
        state_bounds=tmpc.Polytope(**given["state_constraint"]),
        input_bounds=(given["u_min"], given["u_max"]),
        disturbance=given["w_max"],
        horizon=given["horizon"],
        **options,
    )


def test_mayne_gain_and_cost(references):
    mpc = mayne(references)
    published, computed = (references["mayne_2005"][part] for part in ("published", "computed"))
    assert_allclose(-mpc.K, published["K"], rtol=0, atol=published["tolerance"])
    assert_allclose(-mpc.K, computed["K"], rtol=1e-10)
    assert_allclose(mpc.P, computed["P"], rtol=1e-10)
    radius = np.abs(np.linalg.eigvals(mpc.A - mpc.B @ mpc.K)).max()
    assert radius == pytest.approx(computed["closed_loop_spectral_radius"])


@pytest.mark.parametrize("tolerance", [1e-3, 1e-9])
def test_mayne_tube_and_tightening(references, tolerance):
    mpc = mayne(references, tube_tolerance=tolerance)
    computed = references["mayne_2005"]["computed"]
    for case in computed["minimal_rpi_support"]["values"]:
        for sign in (1, -1):
            excess = mpc.tube.support(sign * np.array(case["direction"])) - case["support"]
            assert -1e-13 <= excess <= tolerance
    tightened = computed["tightened"]
    assert_allclose(mpc.tightened_states.h, [tightened["z2_max"]], rtol=0, atol=tolerance)
    assert_allclose(mpc.tightened_inputs.h, [tightened["v_max"]] * 2, rtol=0, atol=tolerance)


def test_mayne_series_lengths(references):
    mpc = mayne(references)
    for case in references["mayne_2005"]["computed"]["outer_approximation"]:
        # Below a size of one, tmpc's tolerance is relative, and the paper's is absolute.
        series = box_series(mpc.A - mpc.B @ mpc.K, np.full(2, 0.1), case["epsilon"] / case["M"])
        assert series.terms == case["s"]
        assert series.contraction == pytest.approx(case["alpha"], rel=1e-8)
        assert np.abs(series.generators).sum(axis=1).max() == pytest.approx(case["M"], rel=1e-10)


def test_mayne_terminal_set(references):
    ours = mayne(references, tube_tolerance=1e-9).terminal_set
    theirs = references["mayne_2005"]["computed"]["terminal_set"]
    faces = [np.c_[H, h] for H, h in ((ours.H, ours.h), (theirs["H"], theirs["h"]))]
    assert_allclose(*(each[np.argsort(each[:, 0])] for each in faces), atol=1e-8)


@pytest.mark.parametrize("method", ["solve", "solve_reference"])
def test_mayne_first_steps(references, method):
    solve = getattr(mayne(references, tube_tolerance=1e-9), method)
    for case in references["mayne_2005"]["computed"]["first_step"]["cases"]:
        if not case["feasible"]:
            with pytest.raises(tmpc.InfeasibleError):
                solve(case["x"])
            continue
        plan = solve(case["x"])
        assert_allclose(plan.input, [case["u"]], atol=1e-5)
        assert_allclose(plan.nominal_states[0], case["z0"], atol=1e-5)
        assert_allclose(plan.nominal_inputs[0], [case["v0"]], atol=1e-5)
        assert plan.cost == pytest.approx(case["cost"], abs=1e-4)


def test_rakovic_tube(references):
    given, published, computed = (
        references["rakovic_2005"][part] for part in ("inputs", "published", "computed")
    )
    A, B, K = (np.array(given[name]) for name in "ABK")
    mpc = tmpc.TubeMPC(
        A, B, 1, 1, K=-K, disturbance=given["w_max"], tube_tolerance=given["epsilon"]
    )
    for case in computed["supports"]:
        support = mpc.tube.support(case["direction"])
        assert support == pytest.approx(case["outer_approximation"], rel=1e-12)
        assert support > case["minimal_rpi"]

    series = box_series(A + B @ K, np.ones(2), given["epsilon"])
    assert series.terms == published["s"]
    assert series.contraction == pytest.approx(published["alpha_in_polyhedra_jl"], rel=1e-6)
    assert np.abs(series.generators).sum(axis=1).max() == pytest.approx(computed["M"])
    assert box_series(A + B @ K, np.ones(2), published["alpha"]).terms == 11
    four_terms = Tube(np.zeros(2), series.generators[:, :8])
    assert len(shadow(four_terms)) == published["vertices_of_four_term_sum_in_polyhedra_jl"]

    # Each contraction below one is where the series stops for a tolerance that just allows it.
    for terms, alpha in enumerate(computed["alpha_for_s_1_to_10"][1:], start=2):
        extent = np.abs(series.generators[:, : 2 * terms]).sum(axis=1).max()
        stopped = box_series(A + B @ K, np.ones(2), 1.001 * extent * alpha / (1 - alpha))
        assert (stopped.terms, stopped.contraction) == (terms, pytest.approx(alpha))


def bemporad(references, P):
    """A zero gain makes the terminal set the whole plane, as that paper has none."""
    given = references["bemporad_2002"]["inputs"]
    return tmpc.TubeMPC(
        *(given[name] for name in "ABQR"),
        input_bounds=(given["u_min"], given["u_max"]),
        horizon=given["horizon"],
        K=[0, 0],
        P=P,
    )


@pytest.mark.parametrize("variant", ["transposed_lyapunov", "textbook_lyapunov", "dare"])
def test_bemporad_variants(references, variant):
    expected = references["bemporad_2002"]["computed"][variant]
    given = references["bemporad_2002"]["inputs"]
    P = {
        "transposed_lyapunov": expected["P"],
        "textbook_lyapunov": None,
        "dare": tmpc.TubeMPC(*(given[name] for name in "ABQR")).P,
    }[variant]
    mpc = bemporad(references, P)
    assert_allclose(mpc.P, expected["P"], rtol=1e-9)
    assert_allclose(mpc.problem.hessian()[2:, 2:], expected["H"], rtol=1e-9)
    assert_allclose(mpc.problem.hessian()[:2, 2:], expected["F"], rtol=1e-9)
    gain = [mpc.control(x)[0] / 0.01 for x in 0.01 * np.eye(2)]
    assert_allclose(gain, expected["unconstrained_gain"], rtol=1e-7)
    for case in expected["first_input"]:
        assert mpc.control(case["x"])[0] == pytest.approx(case["u"], abs=1e-7)

    # Where the second input is saturated and the first is zero, the law is the listed affine one.
    law = expected["second_input_saturated"]
    x = np.linalg.solve(
        [law["gain"], np.array(expected["F"])[:, 1]], [-law["offset_magnitude"], 1.0]
    )
    plan = mpc.solve(x)
    assert_allclose(plan.nominal_inputs[:, 0], [0, -2], atol=1e-6)


def test_bemporad_published_qp(references):
    published, computed = (references["bemporad_2002"][part] for part in ("published", "computed"))
    mpc = bemporad(references, computed["transposed_lyapunov"]["P"])
    assert_allclose(76.73 * mpc.problem.hessian()[2:, 2:], published["qp"]["H"], rtol=1.2e-3)
    assert_allclose(76.73 * mpc.problem.hessian()[:2, 2:], published["qp"]["F"], rtol=1.2e-3)
    gain = [mpc.control(x)[0] / 0.01 for x in 0.01 * np.eye(2)]
    assert_allclose(gain, published["law"]["unconstrained_gain"], atol=1e-2)
    for case in computed["from_published_qp"]["first_input"]:
        assert mpc.control(case["x"])[0] == pytest.approx(case["u"], abs=1e-2)


def test_darex(references):
    for case in references["darex"]["cases"]:
        mpc = tmpc.TubeMPC(*(case[name] for name in "ABQR"))
        error = np.linalg.norm(mpc.P - case["P_exact"]) / np.linalg.norm(case["P_exact"])
        assert error <= max(100 * case["scipy_relative_error"], 1e-12), case["name"]
        radius = np.abs(np.linalg.eigvals(mpc.A - mpc.B @ mpc.K)).max()
        expected = case["closed_loop_spectral_radius"]
        # Poles at zero are repeated, so rounding moves them a long way.
        assert radius == pytest.approx(expected, abs=1e-8 if expected > 0.1 else 1e-2), case["name"]
        x = np.ones(len(mpc.A))
        assert_allclose(mpc.control(x), -mpc.K @ x, rtol=1e-6, atol=1e-6, err_msg=case["name"])
