"""One price on time shares an allowance among the kernels.

Each block offers its steps down the ladder, each at a price: the energy saved per second added.
Offers are summed on shelves by price, and those at or above a threshold are taken.
"""

import math
from dataclasses import dataclass, field

from tmpc.twin.response import Ladder

SHELVES = 64
FLOOR_SHELF = 24  # below it, a step costs more energy than it saves
GOLDEN = 0.6180339887498949
OPENING_PRICE = 5.0  # until there are offers to go by
MEMORY = 0.7
COSTLESS = 0.05


@dataclass
class Block:
    """Kernels that will run at one rung."""

    times_s: list[float]  # expected at each rung
    hoped_s: list[float]  # a little optimistic, so that doubtful rungs get tried
    weight: float = 1.0  # how many launches this offer stands for
    stall_s: float = 0.0  # gaps spent at the block's rung
    dipped_s: float = 0.0  # gaps spent at the lowest
    span_s: float = 0.0
    urgency_s: float = 0.0
    since_probe_s: float = 0.0
    kernels: int = 0
    launches: int = 0  # until the next decision
    alarmed: bool = False


@dataclass
class Offers:
    time_s: float = 0.0  # with every block at the top
    energy: float = 0.0
    extra_s: list[float] = field(default_factory=lambda: [0.0] * SHELVES)
    extra_energy: list[float] = field(default_factory=lambda: [0.0] * SHELVES)


class Market:
    def __init__(self, ladder: Ladder, base_power: float) -> None:
        self.ladder = ladder
        # Prices are raised by the lowest rung's power, which keeps them all positive.
        self.floor = ladder.power[0] + base_power
        self.filling, self.settled = Offers(), Offers()
        self.threshold: float = SHELVES
        self.dither = 0.0

    def shelf(self, price: float) -> int:
        """Four shelves to an octave."""
        fraction, exponent = math.frexp(max(price / self.floor, 1e-9))
        return min(max(4 * exponent + int(8.0 * fraction) - 8 + FLOOR_SHELF, 0), SHELVES - 1)

    def choose(self, block: Block, top: int, stall_ratio: float) -> int:
        """Records the block's offers, and returns the rung that the threshold gives it."""
        power, offers, times_s = self.ladder.power, self.filling, block.times_s
        stall_s = stall_ratio * block.stall_s
        energy = power[top] * (times_s[top] + stall_s)
        offers.time_s += block.weight * (times_s[top] + block.stall_s + block.dipped_s)
        offers.energy += block.weight * (energy + power[0] * stall_ratio * block.dipped_s)
        # The dither takes just the needed share of the marginal shelf, and so mixes levels.
        self.dither += GOLDEN if self.dither < 1.0 - GOLDEN else GOLDEN - 1.0
        chosen = above = top
        for rung, price in self._hull(block, top, stall_s):
            index, lower_energy = self.shelf(price), power[rung] * (times_s[rung] + stall_s)
            offers.extra_s[index] += block.weight * (times_s[rung] - times_s[above])
            offers.extra_energy[index] += block.weight * (lower_energy - energy)
            above, energy = rung, lower_energy
            if index + self.dither >= self.threshold:
                chosen = rung
        return chosen

    def _hull(self, block: Block, top: int, stall_s: float) -> list[tuple[int, float]]:
        """The rungs below the top on the lower convex hull of energy and time, with prices."""
        power, hoped_s = self.ladder.power, block.hoped_s
        cost = [(power[rung] - power[0]) * (hoped_s[rung] + stall_s) for rung in range(top + 1)]
        hull = [(top, math.inf)]
        for rung in reversed(range(top)):
            if cost[rung] >= cost[hull[-1][0]]:
                continue
            while True:
                above, above_price = hull[-1]
                price = (cost[above] - cost[rung]) / (hoped_s[rung] - hoped_s[above])
                if len(hull) == 1 or price < above_price:
                    break
                hull.pop()
            hull.append((rung, price))
        return hull[1:]

    def settle(self) -> None:
        """Blends the last interval's offers into those that forecast the next."""
        old, fresh = self.settled, self.filling
        if fresh.time_s == 0.0:
            return
        old.time_s = MEMORY * old.time_s + fresh.time_s
        old.energy = MEMORY * old.energy + fresh.energy
        for i in range(SHELVES):
            old.extra_s[i] = MEMORY * old.extra_s[i] + fresh.extra_s[i]
            old.extra_energy[i] = MEMORY * old.extra_energy[i] + fresh.extra_energy[i]
        self.filling = Offers()

    def costless(self, share: float) -> bool:
        """Whether even the lowest rung seems to cost little more than this share of time."""
        extra_s = 0.0
        for shelf_s in self.settled.extra_s:
            extra_s += shelf_s
        return extra_s < (share + COSTLESS) * self.settled.time_s

    def time_threshold(self, extra_share: float) -> float:
        """The threshold that adds this share of time, or the floor if that adds less."""
        offers = self.settled
        if extra_share <= 0.0:
            return SHELVES
        if offers.time_s == 0.0:
            return self.shelf(self.floor + OPENING_PRICE)
        left_s = extra_share * offers.time_s
        for i in reversed(range(FLOOR_SHELF, SHELVES)):
            if offers.extra_s[i] > left_s:
                return i + 1.0 - left_s / offers.extra_s[i]
            left_s -= offers.extra_s[i]
        return FLOOR_SHELF

    def power_threshold(self, power_cap: float) -> float:
        """The highest threshold, and so the fastest mix, whose mean power keeps the cap."""
        offers = self.settled
        excess = offers.energy - power_cap * offers.time_s
        if excess <= 0.0:
            return SHELVES
        for i in reversed(range(SHELVES)):
            relief = power_cap * offers.extra_s[i] - offers.extra_energy[i]
            if relief > excess:
                return i + 1.0 - excess / relief
            excess -= relief
        return 0.0
