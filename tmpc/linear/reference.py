"""The tube QP as the textbook writes it (Mayne, Seron and Rakovic, 2005). Slow; for checking."""

import contextlib
import warnings

import numpy as np

from tmpc.linear.arrays import Array
from tmpc.linear.problem import TubeProblem


class ReferenceSolver:
    """Nothing is rescaled here, so it suits problems whose numbers are of order one."""

    def __init__(self, problem: TubeProblem) -> None:
        try:
            import cvxpy as cp
        except ImportError as missing:
            raise ImportError(
                "the reference solver needs cvxpy: install tmpc with the extra `reference`, "
                "or run `pip install cvxpy`"
            ) from missing

        A, B, N, tube = problem.A, problem.B, problem.horizon, problem.tube
        Q, R, P = map(cp.psd_wrap, (problem.Q, problem.R, problem.P))
        n, m = B.shape
        x, z, v = cp.Parameter(n), cp.Variable((N + 1, n)), cp.Variable((N, m))

        error, constraints = tube.offset, []
        if tube.generators.size:
            t = cp.Variable(tube.generators.shape[1], bounds=[-1, 1])
            error = error + tube.generators @ t
        if tube.polytope is not None:
            for matrix in tube.maps:
                w = cp.Variable(n)
                error = error + matrix @ w
                constraints += [tube.polytope.H @ w <= tube.polytope.h]
        constraints += [x - z[0] == error]

        cost = cp.quad_form(z[N], P)
        memberships = [(z[N], problem.terminal)]
        for k in range(N):
            cost += cp.quad_form(z[k], Q) + cp.quad_form(v[k], R)
            constraints += [z[k + 1] == A @ z[k] + B @ v[k]]
            memberships += [(z[k], problem.states), (v[k], problem.inputs)]
        constraints += [each.H @ point <= each.h for point, each in memberships if len(each.h)]

        self._x, self._z, self._v = x, z, v
        self._program = cp.Problem(cp.Minimize(cost), constraints)

    def solve(self, x: Array) -> tuple[Array, Array] | None:
        """The nominal states and inputs, or None if there is no plan."""
        from cvxpy import SolverError

        self._x.value = x
        for tolerance in (1e-13, 1e-11, 1e-9, 1e-8):  # the tightest is sometimes out of reach
            settings = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tolerance)
            settings["static_regularization_constant"] = min(100 * tolerance, 1e-8)
            with warnings.catch_warnings(), contextlib.suppress(SolverError):
                warnings.filterwarnings("ignore", "Solution may be inaccurate")
                self._program.solve("CLARABEL", warm_start=False, **settings)
                if self._program.status == "optimal":
                    return np.array(self._z.value), np.array(self._v.value)
                if self._program.status.startswith("infeasible"):
                    return None
        raise ArithmeticError(f"cvxpy could not solve the QP at x = {x.tolist()}")
