"""Poses the tube QP for OSQP, with the dynamics eliminated and every unit scaled away."""

import numpy as np
from scipy import sparse

from tmpc.linear.arrays import Array
from tmpc.linear.linear_programs import axis_units, row_norms
from tmpc.linear.problem import TubeProblem
from tmpc.linear.qp import QuadraticProgram


class CondensedSolver:
    """The unknowns are those of `TubeProblem.predictions`, whitened, and then the tube's own."""

    def __init__(self, problem: TubeProblem) -> None:
        states, inputs = problem.predictions()
        self._centre, image, tube_rows, tube_lower, tube_upper = problem.tube.lifted()
        faces = [
            (rows @ step, lower, upper)
            for region, steps in (
                (problem.states, states[:-1]),
                (problem.inputs, inputs),
                (problem.terminal, states[-1:]),
            )
            for rows, lower, upper in [region.two_sided()]
            for step in steps
        ]
        rows, lower, upper = (np.concatenate(part) for part in zip(*faces, strict=True))
        basis, weights = _whiten(problem.hessian(), rows, np.minimum(upper, -lower))
        self._states, self._inputs = states @ basis, inputs @ basis
        self._weights = weights

        # The first rows say z[0] + e = x, with e in the tube. Only their bounds depend on x.
        self._state_units = row_norms(self._states[0])
        image = image / self._state_units[:, None]
        self._tube_size = float(np.abs(image).sum(axis=1).max())
        size = self._tube_size or 1.0
        rows = rows @ basis
        norms = row_norms(rows)
        self._lower = np.concatenate([tube_lower * size, lower / norms])
        self._upper = np.concatenate([tube_upper * size, upper / norms])
        self._qp = QuadraticProgram(
            sparse.diags(np.concatenate([weights, np.zeros(image.shape[1])])),
            sparse.bmat(
                [
                    [sparse.coo_matrix(self._states[0] / self._state_units[:, None]), image / size],
                    [None, tube_rows],
                    [rows / norms[:, None], None],
                ]
            ),
        )

    def solve(self, x: Array) -> tuple[Array, Array] | None:
        """The nominal states and inputs, or None if there is no plan."""
        target = (x - self._centre) / self._state_units
        # The cost has no linear term, so dividing every bound divides the solution.
        scale = max(float(np.abs(target).max()), self._tube_size) or 1.0
        solution = self._qp.solve(
            np.concatenate([target, self._lower]) / scale,
            np.concatenate([target, self._upper]) / scale,
        )
        if solution is None:
            return None
        unknowns = solution[: len(self._weights)] * scale
        return self._states @ unknowns, self._inputs @ unknowns


def _whiten(hessian: Array, rows: Array, limits: Array) -> tuple[Array, Array]:
    """A basis in which the Hessian is diagonal, and that diagonal: ones, or zeros if singular."""
    diagonal = np.diag(hessian)
    weighted = diagonal > 0
    units = 1 / np.sqrt(np.where(weighted, diagonal, 1.0))
    if not weighted.all():  # an unknown that costs nothing takes its unit from the constraints
        reach = axis_units(rows, limits)
        typical = np.median((reach / units)[weighted]) if weighted.any() else 1.0
        units = np.where(weighted, units, reach / typical)
    unitless = hessian * np.outer(units, units)
    # The symmetric root keeps the basis close to the axes, and so keeps the rows sparse.
    values, vectors = np.linalg.eigh(unitless)
    costly = values > 1e-12
    if costly.all():
        root = vectors / np.sqrt(values) @ vectors.T
        root[np.abs(root) < 1e-14] = 0.0
        return units[:, None] * root, np.ones(len(values))
    return units[:, None] * vectors / np.sqrt(np.where(costly, values, 1.0)), costly.astype(float)
