"""Cutting a file's launches into steps, requests and phases."""

import numpy as np

from plant_models.importers.launches import (
    LAUNCH,
    MAX_STEP_S,
    Flags,
    Floats,
    Integers,
    Launches,
    Log,
    Mark,
    one_at_a_time,
)
from plant_models.importers.period import cuts_at, find_cuts
from plant_models.importers.recording import Recording
from tmpc import trace
from tmpc.errors import InputError
from tmpc.parameters import Hertz, convert

MAX_STEP_KERNELS = 50_000

_PIECE_KERNELS = 5_000
_IDLE_S = 0.25  # a silence is idleness if it is longer than this and than _IDLE_STEPS steps
_IDLE_STEPS = 3
_SLOW = 1.5  # times the median step
_SLOW_LATER = 4  # a further batch of the prompt, and not a token with cold caches


def recording_of(name: str, log: Log, step_name: str | None) -> Recording:
    notes, has_kernels = list(log.notes), len(log.launches) > 0
    marks = log.marks
    if has_kernels:
        launches = one_at_a_time(log.launches)
        if nested := len(log.launches) - len(launches):
            notes.append(f"{nested:,} events lie within others, and are not counted again.")
    else:
        marks = [mark for mark in marks if mark.start_s < mark.end_s]
        launches = _steps_as_launches(log, marks)
        notes.append("Each step is replayed as one kernel, so stalls within it are unseen.")
    seen_hz = np.unique(launches["hz"][~np.isnan(launches["hz"])]).tolist()
    for hz in {*log.frequencies_hz, *seen_hz}.union(*log.ladders.values()):
        convert(hz, Hertz, "a clock in Hz")
    if not np.any(launches["end_s"] > launches["start_s"]):
        raise InputError("has no kernel or step that took any time; record a few tokens or more")
    spellings, names = np.unique(
        np.array([identity.name for identity in log.identities], object), return_inverse=True
    )
    kernels = launches["kernel"].astype(np.int64)

    if marks:
        cuts, how = _marked_cuts(launches, marks), f"Steps are marked by {log.marked_by}."
    else:
        cuts, how = _found_cuts(names[kernels], list(spellings), step_name)
        marks = [Mark(np.nan, -np.inf)] * (len(cuts) - 1)
    # A request that starts at a step with no work starts at the next one.
    used = np.flatnonzero(np.diff(cuts))
    if not len(used):
        raise InputError(f"no kernel ran within the steps that {log.marked_by} marks")
    requests = np.cumsum([mark.starts_request for mark in marks])[used]
    marks = [marks[index] for index in used]
    if outside := len(launches) - (cuts[-1] - cuts[0]):
        notes.append(f"{outside:,} kernels before the first step or after the last are left out.")
    launches, kernels = launches[cuts[0] : cuts[-1]], kernels[cuts[0] : cuts[-1]]
    cuts = np.unique(cuts) - cuts[0]
    if np.diff(cuts).max() > MAX_STEP_KERNELS:
        raise InputError(f"a step has over {MAX_STEP_KERNELS:,} kernels; set replay.step_name")

    starts_s, times_s, opens = _spans(launches, cuts, marks, np.diff(requests, prepend=-1) > 0)
    if not times_s.max() <= MAX_STEP_S:
        raise InputError(f"a step takes over {MAX_STEP_S:g} s; check the unit of its times")
    is_prefill = np.array([mark.phase == "prefill" for mark in marks])
    if not any(mark.phase for mark in marks):
        is_prefill = _unusual(launches, cuts, times_s, opens)
    is_prefill &= not is_prefill.all()
    opens[1:] |= is_prefill[1:] & ~is_prefill[:-1]
    return Recording(
        name,
        log.format,
        tuple(log.identities),
        launches,
        cuts,
        starts_s,
        times_s,
        opens,
        is_prefill,
        _patterns(names[kernels], cuts),
        log.frequencies_hz,
        has_kernels,
        (how, *notes),
        tuple(reading for reading in log.readings if getattr(reading, "clock", 0) == 0),
        ladders=log.ladders,
        step_clocks_hz={
            name: _hz_at(log, clock, starts_s + times_s / 2)
            for clock, name in enumerate(log.ladders)
            if clock
        },
    )


def _steps_as_launches(log: Log, marks: list[Mark]) -> Launches:
    launches = np.zeros(len(marks), LAUNCH)
    launches["kernel"] = log.kernel("token")
    launches["start_s"] = launches["issued_s"] = [mark.start_s for mark in marks]
    launches["end_s"] = [mark.end_s for mark in marks]
    launches["hz"] = _hz_at(log, 0, (launches["start_s"] + launches["end_s"]) / 2)
    return launches


def _hz_at(log: Log, clock: int, times_s: Floats) -> Floats:
    """NaN before the clock was first read."""
    ladder = list(log.ladders.values())[clock] if clock else log.frequencies_hz
    switches = [r for r in log.readings if isinstance(r, trace.LevelApplied) and r.clock == clock]
    clocks_hz = np.array([np.nan, *(ladder[switch.level] for switch in switches)])
    return np.asarray(clocks_hz[np.searchsorted([switch.time_s for switch in switches], times_s)])


def _marked_cuts(launches: Launches, marks: list[Mark]) -> Integers:
    """A step has what was issued from its start to the next one's. The rest is set-up."""
    ends_s = np.array([mark.end_s for mark in marks])
    starts_s = np.array([mark.start_s for mark in marks])
    starts_s = np.where(np.isnan(starts_s), np.append(-np.inf, ends_s[:-1]), starts_s)
    edges_s = np.maximum.accumulate(np.append(starts_s, ends_s[-1]))
    return np.searchsorted(np.maximum.accumulate(launches["issued_s"]), edges_s)


def _found_cuts(
    names: Integers, spellings: list[str], step_name: str | None
) -> tuple[Integers, str]:
    if step_name is not None:
        places = np.flatnonzero(names == (spellings + [step_name]).index(step_name))  # noqa: RUF005
        if not len(places):
            raise InputError(f"replay.step_name: no annotation or kernel is named {step_name!r}")
        return cuts_at(places, len(names)), f"Each step starts at the kernel {step_name}."
    if (cuts := find_cuts(names)) is not None:
        return cuts, "Steps are not marked, and were found from how the kernels repeat."
    if len(names) <= MAX_STEP_KERNELS:
        return np.array([0, len(names)]), "Steps are not marked, so the whole file is one."
    cuts = np.append(np.arange(0, len(names), _PIECE_KERNELS), len(names))
    return cuts, f"Nothing repeats, so each {_PIECE_KERNELS:,} kernels count as a step."


def _spans(
    launches: Launches, cuts: Integers, marks: list[Mark], opens: Flags
) -> tuple[Floats, Floats, Flags]:
    """Each step's start and length, and whether a request starts with it."""
    first_s, last_s = launches["start_s"][cuts[:-1]], launches["end_s"][cuts[1:] - 1]
    before_s = np.append(-np.inf, last_s[:-1])
    idle_s = max(_IDLE_S, _IDLE_STEPS * float(np.median(last_s - first_s)))
    silences_s = first_s - before_s
    # Where most steps wait as long, it is the host's own work.
    if len(marks) > 1:
        idle_s = max(idle_s, _IDLE_STEPS * float(np.percentile(silences_s[1:], 50, method="lower")))
    declared, opens = opens & ~np.isnan([m.start_s for m in marks]), opens | (silences_s > idle_s)
    starts_s = np.maximum(np.fmin([mark.start_s for mark in marks], first_s), before_s)
    starts_s = np.where(~declared & (first_s - starts_s > idle_s), first_s, starts_s)
    ends_s = np.maximum([mark.end_s for mark in marks], last_s)
    next_s = np.append(starts_s[1:], np.inf)
    closes = np.append(opens[1:], True)
    return starts_s, np.where(closes, np.minimum(ends_s, next_s), next_s) - starts_s, opens


def _unusual(launches: Launches, cuts: Integers, times_s: Floats, opens: Flags) -> Flags:
    """Prefill and warm-up: slow or with other kernels as a request opens, and later if both."""
    kernels = launches["kernel"].astype(np.int64)
    # A step that a low clock explains is not slow.
    cycles = times_s * np.add.reduceat(launches["hz"], cuts[:-1]) / np.diff(cuts)
    factors = np.where(opens, _SLOW, _SLOW_LATER)
    slow = times_s > factors * np.percentile(times_s, 50, method="lower")
    slow &= ~(cycles <= _SLOW * np.median(cycles))
    # A late, quick step is surely decoding.
    quick = np.flatnonzero(~slow)
    typical = quick[len(quick) * 3 // 4]
    known = np.isin(kernels, kernels[cuts[typical] : cuts[typical + 1]])
    foreign = np.add.reduceat(known, cuts[:-1], dtype=int) < np.diff(cuts) / 2
    if 2 * foreign[quick].sum() > len(quick):
        foreign[:] = False  # kernels change with every step
    usual_so_far = np.cumsum(~(slow | foreign))
    at_opening = np.maximum.accumulate(np.where(opens, usual_so_far - ~(slow | foreign), 0))
    return np.asarray((usual_so_far == at_opening) | (slow & foreign))


def _patterns(names: Integers, cuts: Integers) -> Integers:
    """A hash of each step's names in their order."""
    places = np.arange(len(names)) - np.repeat(cuts[:-1], np.diff(cuts))
    random = np.random.default_rng(0)
    by_name, by_place = (random.integers(1 << 62, size=x.max() + 1) for x in (names, places))
    return np.add.reduceat(by_name[names] * by_place[places], cuts[:-1])
