"""Convex sets given by linear inequalities."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from tmpc.errors import DesignError
from tmpc.linear.arrays import Array, as_array, as_vector


class Polytope:
    """The points with `H @ x <= h`. It may be unbounded; rows with infinite `h` are dropped."""

    def __init__(self, H: ArrayLike, h: ArrayLike) -> None:
        normals = np.atleast_2d(as_array("H", H))
        if normals.ndim != 2:
            raise DesignError(f"H must have one row for each face, not shape {normals.shape}")
        limits = as_vector("h", h, len(normals), finite=False)
        blank = ~normals.any(axis=1)
        if (limits == -np.inf).any() or (limits[blank] < 0).any():
            raise DesignError(f"no point has H x <= h with h = {limits.tolist()}")
        keep = (limits < np.inf) & ~blank
        self.H: Array = normals[keep] + 0.0  # adding zero keeps -0.0 out of printouts
        self.h: Array = limits[keep] + 0.0

    @classmethod
    def box(cls, lower: ArrayLike, upper: ArrayLike) -> Polytope:
        """The points with `lower <= x <= upper`. Entries may be infinite."""
        size = max(np.size(lower), np.size(upper))
        low = as_vector("lower", lower, size, finite=False)
        high = as_vector("upper", upper, size, finite=False)
        return cls(np.vstack([np.eye(size), -np.eye(size)]), np.concatenate([high, -low]))

    @property
    def dimension(self) -> int:
        return int(self.H.shape[1])

    @property
    def is_box(self) -> bool:
        return bool((np.count_nonzero(self.H, axis=1) == 1).all())

    def axis_limits(self) -> tuple[Array, Array]:
        """Where the axes through the origin meet the faces: a box's lower and upper corners."""
        reach = self.h[:, None] / np.where(self.H == 0, 1.0, self.H)
        return (
            np.max(reach, axis=0, where=self.H < 0, initial=-np.inf) + 0.0,
            np.min(reach, axis=0, where=self.H > 0, initial=np.inf),
        )

    def shifted(self, offset: Array) -> Polytope:
        return Polytope(self.H, self.h + self.H @ offset)

    def __repr__(self) -> str:
        return f"Polytope(H={self.H.tolist()}, h={self.h.tolist()})"
