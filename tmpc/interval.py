"""The convex sets of one dimension."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike

from tmpc.linear.arrays import as_point


class Interval(NamedTuple):
    """A closed interval. Its ends may be infinite, and it is empty if they are crossed."""

    lower: float
    upper: float

    def support(self, direction: ArrayLike) -> float:
        """The largest `direction * x` over the interval."""
        return self.image(float(as_point("direction", direction, 1)[0])).upper

    def contains(self, x: float) -> bool:
        return self.lower <= x <= self.upper

    def image(self, slope: float, offset: float = 0.0) -> "Interval":
        """Every `slope * x + offset` with x in the interval."""
        if slope == 0:
            return Interval(offset, offset)
        return Interval(*sorted((slope * self.lower + offset, slope * self.upper + offset)))

    def preimage(self, slope: float, offset: float = 0.0) -> "Interval":
        """Every x with `slope * x + offset` in the interval."""
        if self.lower > self.upper or (slope == 0 and not self.contains(offset)):
            return Interval(math.inf, -math.inf)
        if slope == 0:
            return Interval(-math.inf, math.inf)
        return Interval(*sorted(((self.lower - offset) / slope, (self.upper - offset) / slope)))

    def __and__(self, other: "Interval") -> "Interval":
        return Interval(max(self.lower, other.lower), min(self.upper, other.upper))
