"""The largest set from which z+ = A z keeps its constraints for ever (Gilbert and Tan, 1991)."""

import numpy as np
from numpy.typing import NDArray

from tmpc.errors import DesignError
from tmpc.linear.arrays import Array
from tmpc.linear.linear_programs import axis_units, row_norms
from tmpc.linear.polytope import Polytope
from tmpc.linear.riccati import spectral_radius

MAX_FACES = 2000
FAR = 1e6  # in units of the distance to a bound


def maximal_invariant_set(A: Array, admissible: Polytope) -> Polytope:
    """`admissible` must hold the origin. The result has no redundant face."""
    units = axis_units(admissible.H, admissible.h)
    invariant = newest = admissible
    steps, is_cut_off = 0, False
    while len(newest.h):
        # Once a face is implied, so are all its successors, so only the newest need following.
        rows = newest.H @ A
        rows[np.abs(rows) < 1e-13 * (np.abs(newest.H) @ np.abs(A))] = 0.0
        supports = np.array([invariant.support(row) for row in rows])
        cuts = _exceeds(supports, rows * units, newest.h)
        newest = Polytope(rows[cuts], newest.h[cuts])
        steps += 1
        if steps > 2 * len(A) and np.isinf(supports).any() and not is_cut_off:
            # A one-sided bound can need infinitely many faces. A distant far side ends that.
            newest &= Polytope(-admissible.H, FAR * row_norms(admissible.H * units))
            is_cut_off = True
        invariant &= newest
        if len(invariant.h) > MAX_FACES:
            raise DesignError(
                f"the terminal set needs more than {MAX_FACES} faces. The closed loop has the "
                f"spectral radius {spectral_radius(A):.9g}; use a faster gain, or move the "
                "setpoint away from the bounds"
            )
    return _without_redundant_faces(invariant, units)


def _without_redundant_faces(region: Polytope, units: Array) -> Polytope:
    keep = np.ones(len(region.h), dtype=bool)
    for face, (row, limit) in enumerate(zip(region.H, region.h, strict=True)):
        keep[face] = False
        support = Polytope(region.H[keep], region.h[keep]).support(row)
        keep[face] = _exceeds(np.array([support]), row[None] * units, np.array([limit]))[0]
    return Polytope(region.H[keep], region.h[keep])


def _exceeds(supports: Array, unitless_rows: Array, limits: Array) -> NDArray[np.bool_]:
    return np.asarray(supports > limits + 1e-10 * (limits + np.abs(unitless_rows).max(axis=1)))
