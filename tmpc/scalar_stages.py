"""Solves the one-state QP for every state at once, by dynamic programming.

If the next stage's cost is convex and piecewise quadratic, the best input is free within a piece,
saturated, or puts the next state on a piece's edge. Each case is affine in the state and holds on
an interval, so this stage's cost is again convex and piecewise quadratic.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tmpc.interval import Interval
from tmpc.scalar_law import Piece

ROUNDING = 1e-11  # relative: a narrower region, or a smaller change of law, is rounding error


class _Region(NamedTuple):
    """Nominal states z that share one affine input and one quadratic cost to go."""

    states: Interval
    slope: float  # v = slope * z + offset
    offset: float
    curvature: float  # half the cost's derivative is curvature * z + tilt
    tilt: float


@dataclass(frozen=True)
class NominalProblem:
    """Minimise the sum of q z^2 + r v^2, plus P z^2 at the end, along z+ = a z + b v."""

    a: float
    b: float
    q: float
    r: float
    P: float
    states: Interval  # each of the three sets holds zero
    inputs: Interval
    terminal: Interval


def solve_stages(problem: NominalProblem, horizon: int) -> tuple[list[tuple[Piece, ...]], Interval]:
    """The best input at each step, first step first, and the states from which a path exists."""
    feasible = problem.terminal
    regions = [_Region(feasible, 0.0, 0.0, problem.P, 0.0)]
    push = problem.inputs.image(problem.b)
    stages = []
    for _ in range(horizon):
        within_reach = Interval(feasible.lower - push.upper, feasible.upper - push.lower)
        feasible = problem.states & within_reach.preimage(problem.a)
        regions = _tile(list(_candidates(problem, regions)), feasible)
        stages.append(_merge(regions))
    return stages[::-1], feasible


def _candidates(problem: NominalProblem, later: list[_Region]) -> Iterator[_Region]:
    """Each way to meet the optimality conditions, with the states at which it does."""
    a, b, q, r, inputs = problem.a, problem.b, problem.q, problem.r, problem.inputs
    if a == 0 or b == 0:  # the best next state is free of z or of v, so zero input is best
        yield _Region(problem.states, 0.0, 0.0, q, 0.0)
        return

    # The next state lands inside a region, with the input free or at one of its bounds.
    for landing in later:
        stiffness = r + b * b * landing.curvature
        free = (-a * b * landing.curvature / stiffness, -b * landing.tilt / stiffness)
        for wanted, (slope, offset), pole in (
            (inputs, free, a * r / stiffness),
            (Interval(-math.inf, inputs.lower), (0.0, inputs.lower), a),
            (Interval(inputs.upper, math.inf), (0.0, inputs.upper), a),
        ):
            if math.isfinite(offset):
                valid = wanted.preimage(*free) & landing.states.preimage(pole, b * offset)
                curvature = q + r * slope**2 + landing.curvature * pole**2
                tilt = r * slope * offset + pole * (landing.curvature * b * offset + landing.tilt)
                yield _Region(valid, slope, offset, curvature, tilt)

    # The next state is held at an edge, where the cost's derivative jumps across -r v / b.
    edges = [later[0].states.lower, *(landing.states.upper for landing in later)]
    for edge, left, right in zip(edges, [None, *later], [*later, None], strict=True):
        if math.isfinite(edge):
            jump = Interval(
                left.curvature * edge + left.tilt if left else -math.inf,
                right.curvature * edge + right.tilt if right else math.inf,
            )
            slope, offset = -a / b, edge / b
            valid = inputs.preimage(slope, offset)
            valid &= jump.preimage(-r * slope / b, -r * offset / b)
            yield _Region(valid, slope, offset, q + r * slope**2, r * slope * offset)


def _tile(candidates: list[_Region], feasible: Interval) -> list[_Region]:
    """Orders the candidates that have any width, and closes the gaps that rounding leaves."""
    clipped = [each._replace(states=each.states & feasible) for each in candidates]
    wide = [
        each
        for each in clipped
        if each.states.lower < each.states.upper
        and not math.isclose(*each.states, rel_tol=ROUNDING)
    ]
    if not wide:  # only zero is feasible
        return [_Region(feasible, 0.0, 0.0, candidates[0].curvature, 0.0)]
    wide.sort(key=lambda each: (each.states.lower + each.states.upper, each.states))
    edges = [feasible.lower, *(each.states.lower for each in wide[1:]), feasible.upper]
    return [each._replace(states=Interval(*edges[i : i + 2])) for i, each in enumerate(wide)]


def _merge(regions: list[_Region]) -> tuple[Piece, ...]:
    """Neighbours often differ in cost alone; the online step needs only the inputs."""
    pieces: list[Piece] = []
    for each in regions:
        if not pieces or not _serves(pieces[-1], each):
            pieces.append(Piece(each.states.lower, each.slope + 0.0, each.offset + 0.0))
    return tuple(pieces)


def _serves(piece: Piece, region: _Region) -> bool:
    if math.isinf(region.states.upper):
        return math.isclose(piece.slope, region.slope, rel_tol=ROUNDING)  # the law is continuous
    return all(
        abs((piece.slope - region.slope) * z + piece.offset - region.offset)
        <= ROUNDING * (abs(region.slope * z) + abs(region.offset))
        for z in region.states
    )
