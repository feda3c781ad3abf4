"""Hardware that a user supplies from Python, such as a QNN power callback."""

from collections.abc import Callable
from typing import Protocol

from tmpc.errors import InputError

# A counter gives a running total of instructions, a thermometer °C, and a power sensor W.
# None skips a reading.
Sensor = Callable[[], float | None]


class Clock(Protocol):
    """Called on a thread of its own. It may also have `get()`, the Hz in force or None."""

    def set(self, hz: float, /) -> object:
        """Asks for one of the design's clocks. It may take its time."""

    def restore(self) -> object:
        """Gives the clock back. A later `set` takes it again."""


OwnClock = Clock | Callable[[float], object]


class LevelClock:
    """A user's clock in the C side's terms. A bare function is restored to the top level."""

    def __init__(self, clock: OwnClock, ladder_hz: tuple[float, ...]):
        self._ladder_hz = ladder_hz
        self._get: Sensor | None = getattr(clock, "get", None)
        self.is_readable = self._get is not None
        if hasattr(clock, "set") and hasattr(clock, "restore"):
            self._set, self.restore = clock.set, clock.restore
        elif callable(clock):
            self._set, self.restore = clock, lambda: clock(ladder_hz[-1])
        else:
            raise InputError("clock: must be a function of Hz, or have set(hz) and restore()")

    def set_level(self, level: int) -> None:
        self._set(self._ladder_hz[level])

    def level(self) -> int:
        hz = self._get() if self._get else None
        if hz is None or not hz > 0:
            return -1
        return min(range(len(self._ladder_hz)), key=lambda level: abs(self._ladder_hz[level] - hz))
