"""What every reader produces: a file's kernel launches and step marks, as they were written."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plant_models.tables.table import FEW
from plant_models.workload import Phase
from tmpc.trace import LevelApplied, LevelRequested, Temperature

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Launches = NDArray[np.void]
Reading = LevelApplied | LevelRequested | Temperature

# `kernel` indexes a list of identities. `issued_s` is when the host asked; `hz` may be NaN.
_COLUMNS = ("kernel", "start_s", "end_s", "issued_s", "hz")
LAUNCH = np.dtype([(name, float) for name in _COLUMNS])

MAX_STEP_S = 600.0

_DAY_S = 86400.0
_CLOCK_ERROR_S = 2e-9
_ROUNDING_S = 1.001e-6  # profilers round to whole microseconds


class Identity(NamedTuple):
    name: str
    id: int | None  # None if the file gives only names


class Mark(NamedTuple):
    """A step that the file declares. A start of NaN is unknown."""

    start_s: float
    end_s: float
    phase: Phase | None = None
    starts_request: bool = False


@dataclass
class Log:
    """A file's content. Launches take 40 bytes each."""

    format: str
    identities: dict[Identity, int] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)
    marked_by: str = ""
    frequencies_hz: tuple[float, ...] = ()
    notes: list[str] = field(default_factory=list)
    launches: Launches = field(default_factory=lambda: np.empty(0, LAUNCH))
    readings: list[Reading] = field(default_factory=list)  # in order of time
    ladders: dict[str, tuple[float, ...]] = field(default_factory=dict)  # the main clock first

    def kernel(self, name: str, identity: int | None = None) -> int:
        """The index under which launches refer to this kernel."""
        return self.identities.setdefault(Identity(name, identity), len(self.identities))


class LaunchList:
    """Collects launches compactly."""

    def __init__(self) -> None:
        self._values = array("d")

    def __len__(self) -> int:
        return len(self._values) // len(_COLUMNS)

    def add(
        self, kernel: int, start_s: float, end_s: float, issued_s: float, hz: float = nan
    ) -> None:
        self._values.extend((kernel, start_s, end_s, issued_s, hz))

    def as_array(self) -> Launches:
        return np.frombuffer(self._values, LAUNCH)


def in_order(launches: Launches) -> Launches:
    """By start, with an event before those that it holds."""
    return launches[np.lexsort((launches["kernel"], -launches["end_s"], launches["start_s"]))]


def is_stray(starts_s: Floats, lengths_s: Floats) -> Flags:
    """Which events a profiler failed to time: it leaves a stamp at 0, or a number wraps round."""
    others_s = starts_s[starts_s != 0]
    if not len(others_s):
        return np.zeros(len(starts_s), bool)
    early_s, middle_s, late_s = np.percentile(others_s, (25, 50, 75), method="lower")
    is_unset = (starts_s == 0) & ((lengths_s == 0) | (others_s.min() > 10 * np.ptp(others_s) > 0))
    is_far = (np.abs(starts_s - middle_s) > max(_DAY_S, 100 * (late_s - early_s))) & (starts_s != 0)
    return np.asarray(is_unset | is_far | is_endless(lengths_s))


def is_endless(lengths_s: Floats) -> Flags:
    """If many are, their unit is wrong, and they stay for that to be reported."""
    found = lengths_s > MAX_STEP_S
    return np.asarray(found & (found.sum() <= FEW * len(found)))


def trim_overruns(launches: Launches, queues: Integers, rounding: float = _ROUNDING_S) -> list[str]:
    """A queue runs one kernel at a time, so one that covers the next ends there. Gives a note."""
    order = np.lexsort((launches["end_s"], launches["start_s"], queues))
    earlier, later = order[:-1], order[1:]
    overruns = (queues[earlier] == queues[later]) & (
        launches["end_s"][earlier] > launches["end_s"][later] + rounding
    )
    launches["end_s"][earlier[overruns]] = launches["start_s"][later[overruns]]
    note = f"Kernels that overran the next on their queue end where it starts ({overruns.sum():,})."
    return [note] if overruns.any() else []


def on_busiest(
    devices: Integers, lengths_s: Floats, names: Sequence[str]
) -> tuple[Flags, list[str]]:
    """Which launches ran on the device that worked longest, and a note if any did not."""
    busiest = int(np.bincount(devices, lengths_s).argmax())
    kept = np.asarray(devices == busiest)
    note = (
        f"Of {len(np.unique(devices))} devices, only the busiest is read ({names[busiest]}). "
        f"Kernels on the rest are left out ({np.count_nonzero(~kept):,})."
    )
    return kept, [] if kept.all() else [note]


def covered_until(launches: Launches) -> Floats:
    """For each of the ordered launches, the latest end of those before it."""
    return np.concatenate(([-np.inf], np.maximum.accumulate(launches["end_s"])))[:-1]


def is_nested(launches: Launches) -> Flags:
    """Which of the ordered launches lie within earlier ones."""
    starts_s, ends_s, covered_s = launches["start_s"], launches["end_s"], covered_until(launches)
    overhang_s = np.minimum((ends_s - starts_s) / 2, _ROUNDING_S)
    return np.asarray((starts_s < covered_s - _CLOCK_ERROR_S) & (ends_s <= covered_s + overhang_s))


def one_at_a_time(launches: Launches) -> Launches:
    """The launches on one queue. No moment is counted twice, whatever nested or overlapped."""
    launches = in_order(launches)
    launches = launches[~is_nested(launches)]
    launches["start_s"] = np.maximum(launches["start_s"], covered_until(launches))
    launches["end_s"] = np.maximum(launches["end_s"], launches["start_s"])
    return launches
