"""Draws sets of any dimension by their shadows on two axes."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from tmpc.linear.arrays import Array
from tmpc.linear.controller import TubeMPC
from tmpc.linear.polytope import Polytope
from tmpc.linear.tube import Tube

_ALONG_AXES = np.array([[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]])


def shadow(region: Polytope | Tube, axes: tuple[int, int] = (0, 1)) -> Array:
    """The corners of a bounded set's projection, anticlockwise, to a millionth of its size."""
    plane = _plane(region.dimension, axes)
    corners = region.extreme_points(_ALONG_AXES @ plane) @ plane.T
    size = np.ptp(corners, axis=0)
    size[size == 0] = 1.0

    def between(start: Array, end: Array) -> list[Array]:
        """The corners after `start`, up to and including `end`."""
        along = (end - start) / size
        if np.abs(along).max() <= 1e-6:
            return []
        outward = np.array([along[1], -along[0]]) / np.hypot(*along) / size
        furthest = plane @ region.extreme_points(outward[None] @ plane)[0]
        if outward @ (furthest - start) <= 1e-6:
            return [end]
        return between(start, furthest) + between(furthest, end)

    found = [point for i in range(4) for point in between(corners[i - 1], corners[i])]
    if not found:
        return np.asarray(corners[:1])
    outline = np.array(found)
    # A direction square to an edge may have picked a point in the middle of it.
    edges = (outline - np.roll(outline, 1, axis=0)) / size @ [1, 1j]
    return np.asarray(outline[np.abs(np.angle(np.roll(edges, -1) * edges.conj())) > 1e-9])


def draw_set(
    region: Polytope | Tube,
    ax: Axes | None,
    axes: tuple[int, int],
    style: dict[str, Any],
    around: ArrayLike | None = None,
) -> Axes:
    outline = shadow(region, axes)
    ax = ax or plt.subplots(layout="constrained")[1]
    centres = np.zeros(region.dimension) if around is None else np.asarray(around, dtype=float)
    style = {"alpha": 0.4, **style}
    for centre in centres.reshape(-1, region.dimension):
        (patch,) = ax.fill(*(outline + centre[list(axes)]).T, **style)
        if not {"color", "edgecolor"} & style.keys():
            patch.set_edgecolor(patch.get_facecolor())  # so that a flat set still shows
        style.pop("label", None)
        if "color" not in style:
            style.setdefault("facecolor", patch.get_facecolor())
    ax.set(xlabel=f"x[{axes[0]}]", ylabel=f"x[{axes[1]}]")
    return ax


def draw_polytope(
    region: Polytope, ax: Axes | None, axes: tuple[int, int], style: dict[str, Any]
) -> Axes:
    directions = _ALONG_AXES @ _plane(region.dimension, axes)
    if all(np.isfinite(region.support(direction)) for direction in directions):
        return draw_set(region, ax, axes, style)
    if ax is None:
        ax = plt.subplots(layout="constrained")[1]
        reach = 2 * np.max(np.abs(region.h) / np.abs(region.H).max(axis=1), initial=0.0) or 1.0
        ax.set(xlim=(-reach, reach), ylim=(-reach, reach))
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    ax.set(xlim=(left, right), ylim=(bottom, top))
    return draw_set(region & Polytope(directions, [right, top, -left, -bottom]), ax, axes, style)


def draw_design(mpc: TubeMPC, x: ArrayLike | None, ax: Axes | None, axes: tuple[int, int]) -> Axes:
    plane = _plane(len(mpc.A), axes)
    path = mpc.setpoint[None] if x is None else mpc.solve(x).nominal_states
    ax = ax or plt.subplots(layout="constrained")[1]

    # Frame the plan and, where they are bounded, the bounds or else the terminal set.
    seen = (path @ plane.T)[:, None] + shadow(mpc.tube, axes)
    limits = (seen.reshape(-1, 2) @ _ALONG_AXES.T).max(axis=0)
    for i, direction in enumerate(_ALONG_AXES @ plane):
        reaches = (each.support(direction) for each in (mpc.state_bounds, mpc.terminal_set))
        limits[i] = max(limits[i], next(filter(np.isfinite, reaches), limits[i]))
    spans = limits[:2] + limits[2:]
    right, top, left, bottom = limits + np.tile(np.where(spans > 0, 0.1 * spans, 1.0), 2)
    ax.set(xlim=(-left, right), ylim=(-bottom, top))

    for label, region, colour in (
        ("state bounds", mpc.state_bounds, "0.85"),
        ("tightened states", mpc.tightened_states, "lightskyblue"),
        ("terminal set", mpc.terminal_set, "tab:green"),
    ):
        region.plot(ax, axes=axes, label=label, facecolor=colour, edgecolor="0.3")
    mpc.tube.plot(ax, axes=axes, around=path, label="tube", color="tab:orange", alpha=0.7)
    if x is not None:
        ax.plot(*plane @ path.T, ".-", color="black", label="nominal plan")
        ax.plot(*plane @ np.ravel(x), "x", color="tab:red", label="state")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def _plane(dimension: int, axes: tuple[int, int]) -> Array:
    if len(axes) != 2 or len(set(axes) & set(range(dimension))) != 2:
        raise ValueError(f"axes must be two different indices below {dimension}, not {axes}")
    return np.eye(dimension)[list(axes)]
