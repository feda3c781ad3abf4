"""Which rung was in force when, and how long a request takes."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from tmpc.twin.response import Ladder

CHANGES = 1024
MAX_PENDING = 256
MAX_PENDING_S = 0.5
OUTLIER = 8.0  # two measurements this many times shorter replace the latency
RELEASE = 0.2  # the latency rises to a measurement at once, and falls by this share of the way


@dataclass
class Change:
    time_s: float
    level: int  # asked for
    rung: int  # expected, or reported


class Exposure(NamedTuple):
    rung: int  # at the end of a span
    slowest: int  # at any time in it
    unsettled_s: float  # how much of it may have run at another rung


class Actuator:
    def __init__(self, ladder: Ladder, latency_s: float) -> None:
        self.ladder = ladder
        self.latency_s = latency_s
        self.last_latency_s = 0.0
        self.measured = False
        self.floor, self.ceiling = 0, ladder.count - 1  # clamps that reports have shown
        self.level = ladder.level[-1]
        self.reported_level: int | None = None
        self.changes = deque([Change(-math.inf, self.level, self.ceiling)], maxlen=CHANGES)
        self.pending = 0  # the latest changes, which no report has answered

    def request(self, now_s: float, rung: int) -> None:
        # Asking past a ceiling is the only way to learn that it has lifted.
        level = self.ladder.level[-1 if rung >= self.ceiling else rung]
        if level != self.level:
            self.level = level
            self._record(now_s, self.ceiling if rung > self.ceiling else max(rung, self.floor))

    def _record(self, time_s: float, rung: int) -> None:
        self.changes.append(Change(max(time_s, self.changes[-1].time_s), self.level, rung))
        self.pending += 1

    def _measure(self, sample_s: float) -> None:
        latency_s, recent_s = sample_s, max(sample_s, self.last_latency_s)
        if self.measured and recent_s < self.latency_s / OUTLIER:
            latency_s = recent_s
        elif self.measured and sample_s < self.latency_s:
            latency_s = self.latency_s + RELEASE * (sample_s - self.latency_s)
        self.latency_s, self.last_latency_s, self.measured = latency_s, sample_s, True

    def report(self, time_s: float, level: int, timed: bool) -> None:
        """Takes what the hardware did: an answer to a request, which times it, or a clamp."""
        if level == self.reported_level:  # a caller that polls repeats itself
            return
        first, self.reported_level = self.reported_level is None, level
        rung = max(i for i, known in enumerate(self.ladder.level) if known <= level)
        timed &= self.floor <= rung <= self.ceiling  # a clamp that lifts answers a request late
        if rung > self.ceiling:
            self.ceiling = self.ladder.count - 1
        if rung < self.floor:
            self.floor = 0

        changes, count = self.changes, len(self.changes)
        oldest = count - min(self.pending, MAX_PENDING)
        forgotten_s = time_s - MAX_PENDING_S - 2.0 * self.latency_s
        while oldest < count and changes[oldest].time_s < forgotten_s:
            oldest += 1
        self.pending, end = count - oldest, oldest
        while end < count and changes[end].time_s <= time_s:
            end += 1
        due = range(oldest, end)

        # The oldest match, since a newer one would hide a long queue of requests.
        match = next((i for i in due if changes[i].level == level), None)
        if match is not None:
            if timed:
                self._measure(time_s - changes[match].time_s)
        elif first and level == changes[oldest - 1].level:
            return
        else:
            match = next((i for i in due if changes[i].level > level), oldest if due else None)
            asked = changes[end - 1 if match is None else match].level
            if level < asked:
                self.ceiling = rung
            if level > asked:
                self.floor = rung

        if match is not None:
            changes[match].rung, self.pending = rung, count - match - 1
        elif end == count:
            self._record(time_s, rung)
            self.pending = 0
        else:
            changes[end - 1].rung = rung

    def exposure(self, start_s: float, end_s: float) -> Exposure:
        """A request takes effect at some time within the latency; the worst case is assumed."""
        changes, index = self.changes, len(self.changes) - 1
        while index > 0 and changes[index].time_s >= end_s:
            index -= 1
        rung = slowest = changes[index].rung
        unsettled_s = 0.0
        while (settled_s := changes[index].time_s + self.latency_s) > start_s:
            if index == 0:
                return Exposure(rung, 0, end_s - start_s)
            index -= 1
            if changes[index].rung != rung:
                unsettled_s = max(unsettled_s, min(settled_s, end_s) - start_s)
                slowest = min(slowest, changes[index].rung)
        return Exposure(rung, slowest, unsettled_s)
