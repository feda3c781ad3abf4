"""Chooses the few settings of several clocks from which a device's model can be fitted."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import combinations, product

Setting = tuple[int, ...]  # a level of each clock, in Hz
Ladders = Sequence[Sequence[int]]

_ALONE_SHARES = (0.8, 0.0)  # of a clock's top: near where budgets are met, and the slowest
_SHUFFLES = 100


def informative_settings(ladders_hz: Ladders, count: int) -> list[Setting]:
    """At most `count`, ascending, and so with every clock at its top last.

    Each clock is first lowered alone, which tells its effect from the others'. The rest lower
    them together, and bring in every level that there is room for.
    """
    if math.prod(map(len, ladders_hz)) <= count:
        return list(product(*ladders_hz))
    top = tuple(ladder[-1] for ladder in ladders_hz)
    chosen = list(dict.fromkeys([top, *_each_alone(ladders_hz, top)]))[:count]
    chance, room = random.Random(0), count - len(chosen)
    columns = [
        _levels_to_add(ladder, [setting[clock] for setting in chosen], room)
        for clock, ladder in enumerate(ladders_hz)
    ]
    shuffles = (
        [*chosen, *zip(*(chance.sample(column, room) for column in columns), strict=True)]
        for _ in range(_SHUFFLES)
    )
    return sorted(set(min(shuffles, key=lambda settings: _crowding(settings, top))))


def _each_alone(ladders_hz: Ladders, top: Setting) -> Iterator[Setting]:
    for share, (clock, ladder) in product(_ALONE_SHARES, enumerate(ladders_hz)):
        hz = min(ladder[:-1] or ladder, key=lambda hz: abs(hz / ladder[-1] - share))
        yield (*top[:clock], hz, *top[clock + 1 :])


def _levels_to_add(ladder: Sequence[int], seen: list[int], count: int) -> list[int]:
    """Those not yet seen come first."""
    unseen = [hz for hz in ladder if hz not in seen]
    first = _evenly(unseen, min(count, len(unseen)))
    return first + _evenly(ladder, count - len(first))


def _evenly(levels: Sequence[int], count: int) -> list[int]:
    return [levels[(2 * step + 1) * len(levels) // (2 * count)] for step in range(count)]


def _crowding(settings: Sequence[Setting], top: Setting) -> float:
    shares = [[hz / most for hz, most in zip(each, top, strict=True)] for each in settings]
    return sum((math.dist(*pair) + 1e-6) ** -2 for pair in combinations(shares, 2))
