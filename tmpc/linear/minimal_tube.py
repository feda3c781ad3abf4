"""An invariant outer approximation of the least set that holds e+ = A e + w for all time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tmpc.errors import DesignError
from tmpc.linear.arrays import Array
from tmpc.linear.polytope import Polytope
from tmpc.linear.riccati import spectral_radius
from tmpc.linear.tube import Tube

MAX_TERMS = 5000


class BoxSeries(NamedTuple):
    """The sum of A^i W over the first `terms` powers, with A^terms W inside `contraction` W."""

    terms: int
    contraction: float
    generators: Array

    def invariant_generators(self) -> Array:
        return self.generators / (1 - self.contraction)


def minimal_tube(A: Array, disturbance: Polytope, tolerance: float) -> Tube:
    """Within `tolerance` on every axis, or that fraction of its size if the tube is below one."""
    size = len(A)
    axes = np.vstack([-np.eye(size), np.eye(size)])
    if disturbance.is_box:
        lower, upper = disturbance.axis_limits()
        centre = (lower + upper) / 2
    else:
        try:
            extremes = disturbance.extreme_points(axes)
        except ValueError as error:
            raise DesignError(f"disturbance must be bounded and not empty, but {error}") from None
        lower, upper, centre = extremes.min(axis=0), extremes.max(axis=0), extremes.mean(axis=0)
    radii = np.maximum(upper - centre, centre - lower)
    offset = np.linalg.solve(np.eye(size) - A, centre).astype(float)

    if not radii.any():
        return Tube(offset, np.zeros((size, 0)))
    if size == 1:
        return Tube(offset, radii / (1 - np.abs(A)))
    if disturbance.is_box and radii.all():
        return Tube(offset, _merged(box_series(A, radii, tolerance).invariant_generators()))

    # A flat or slanted W may never contain a multiple of A^s W. So keep s terms exactly, and cover
    # the rest with the invariant set of a box around A^s W. The sum of the two is invariant.
    maps, tail = _head_and_tail(A, radii, tolerance)
    if disturbance.is_box:
        return Tube(offset, _merged(np.hstack([*(matrix * radii for matrix in maps), tail])))
    return Tube(offset - np.sum(maps, axis=0) @ centre, _merged(tail), maps, disturbance)


def box_series(A: Array, radii: Array, tolerance: float) -> BoxSeries:
    """The method of Rakovic, Kerrigan, Kouramas and Mayne (2005) for the box |w| <= radii.

    A radius may be zero only on an axis that A never feeds from the others.
    """
    terms, extent, live = [], np.zeros(len(A)), radii > 0
    for power in _powers(A):
        reach = np.abs(power) @ radii
        contraction = float((reach[live] / radii[live]).max())
        # Not rearranged to divide by 1 - contraction, which starts out zero or negative.
        if contraction * max(extent.max(), 1.0) <= _resolvable(tolerance, extent) * (
            1 - contraction
        ):
            break
        terms.append(power * radii)
        extent += reach
    return BoxSeries(len(terms), contraction, np.hstack(terms))


def _head_and_tail(A: Array, radii: Array, tolerance: float) -> tuple[tuple[Array, ...], Array]:
    shape = radii
    for _ in A:  # give a width to every axis that the disturbance reaches
        shape = np.where(shape > 0, shape, np.abs(A) @ shape)
    live = shape > 0
    cover = box_series(A, shape, max(1.0, shape.max())).invariant_generators()
    cover_extent = np.abs(cover).sum(axis=1)
    maps: list[Array] = []
    extent = 1e-6 * shape  # a floor, for axes on which the terms cancel
    for power in _powers(A):
        reach = np.abs(power) @ radii
        scale = float((reach[live] / shape[live]).max())
        if (
            maps
            and (scale * cover_extent <= _resolvable(tolerance, extent) * extent.clip(max=1)).all()
        ):
            break
        maps.append(power)
        extent += reach
    return tuple(maps), scale * cover


def _resolvable(tolerance: float, extent: Array) -> float:
    """An absolute tolerance means nothing once it is below the rounding of a huge tube."""
    return max(tolerance, 1e-14 * float(extent.max()))


def _powers(A: Array) -> Iterator[Array]:
    power = np.eye(len(A))
    for _ in range(MAX_TERMS):
        yield power
        power = A @ power
    raise DesignError(
        f"the tube needs more than {MAX_TERMS} terms, as the closed loop has the spectral radius "
        f"{spectral_radius(A):.9g}. Use a faster gain, a longer sample period or a larger "
        "tube_tolerance"
    )


def _merged(generators: Array) -> Array:
    """Adds up parallel generators. The late terms of a slow loop all lie along one eigenvector."""
    generators = generators[:, generators.any(axis=0)]
    if generators.size == 0:
        return generators
    extent = np.abs(generators).sum(axis=1, keepdims=True)
    unitless = generators / np.where(extent > 0, extent, 1.0)
    leading = unitless[np.abs(unitless).argmax(axis=0), np.arange(unitless.shape[1])]
    _, group = np.unique(np.round(unitless / leading, 12) + 0.0, axis=1, return_inverse=True)
    merged = np.zeros((group.max() + 1, len(generators)))
    np.add.at(merged, group.ravel(), (generators * np.sign(leading)).T)
    return merged.T
