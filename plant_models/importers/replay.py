"""Turns a recording into a workload. This is where assumptions stand in for what was not seen."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Any, NamedTuple

import numpy as np

from plant_models.device import Device
from plant_models.equations import bandwidth_share
from plant_models.importers.launches import Floats, Identity, Integers
from plant_models.importers.recording import Recording
from plant_models.importers.several_clocks import Split, Steps
from plant_models.importers.steps import MAX_STEP_KERNELS
from plant_models.workload import PHASES, Kernel, Phase, Request, Workload
from tmpc.errors import InputError
from tmpc.parameters import Checked, Hertz, Range, Share
from tmpc.protocol import kernel_id

MAX_LAUNCHES = 400_000  # a longer recording is replayed in part, as searches repeat it 80 times
LEARNING_TOKENS = 100  # a shorter one is repeated, as a governor needs time to learn

_MOST_REQUESTS = 20  # of alike ones
_MOST_ARRIVALS = 200
_SAME_PREFILL = 0.1  # the range of their times, over the mean
_MOST_TIME_S = 300.0
_SHORTEST_S = 1e-9
_LONGEST_IDLE_S = 60.0
_SAME_CLOCK = 0.005
_NOISE = 0.05  # by which a kernel may seem quicker at a lower clock


@dataclass(frozen=True, kw_only=True)
class Replay(Checked):
    """What a recording does not say."""

    memory_bound: Share = 0.6  # 0: time follows the clock; 1: it follows the memory alone
    host_share: Annotated[float, Range(0, 0.99)] = 0.2  # of a step whose kernels are unseen
    recorded_hz: Hertz | None = None  # where the recording names no clock; by default the top
    step_name: str | None = None  # the annotation of each step, or the kernel that starts it


class _Slot(NamedTuple):
    """One place in a typical step."""

    identity: Identity
    seen_s: dict[float, float]  # the mean time at each clock; a clock of 0 is unknown
    gap_s: float


def replay_workload(recording: Recording, device: Device, replay: Replay | None = None) -> Workload:
    """The recording's requests, made of its typical steps. If they are alike, one is repeated."""
    replay = replay or Replay()
    if replay.recorded_hz is not None and replay.recorded_hz > device.top_hz:
        raise InputError(f"replay.recorded_hz: is above the device's top, {device.top_hz:g}")
    decodes = np.bincount(recording.requests, ~recording.is_prefill)
    count = int(np.count_nonzero(decodes))
    launches = recording.launches.copy()
    if not is_on_ladder(recording, device):
        launches["hz"] *= device.top_hz / max([*recording.frequencies_hz, *recording.clocks_hz])
    recording = replace(recording, launches=launches)
    if device.clocks or recording.step_clocks_hz:
        phases, replays = _phases_at_top(recording, device, replay, count)
    else:
        phases, replays = _phases(recording, count), dict.fromkeys(PHASES, replay)
    kernels = []
    for phase, slots in phases.items():
        launched: Counter[str] = Counter()
        for (name, identity), seen_s, gap_s in slots:
            # A name such as aten::linear covers many sizes, so its place in the step tells which.
            launched[name] += 1
            identity = (
                kernel_id(f"{phase} {name} {launched[name]}") if identity is None else identity
            )
            unknown_hz = replays[phase].recorded_hz or device.top_hz
            seen_s = {hz or unknown_hz: max(s, _SHORTEST_S) for hz, s in seen_s.items()}
            kernels.append(_kernel(device, replays[phase], seen_s, name, gap_s, phase, identity))

    affordable = int(_MOST_TIME_S * recording.steps / max(recording.time_s, _SHORTEST_S))
    most_tokens = max(min(MAX_LAUNCHES // len(phases["decode"]), affordable), LEARNING_TOKENS)
    tokens = min(round(decodes.sum() / count) + bool(phases["prefill"]), most_tokens)
    starts_s, times_s = recording.step_starts_s, recording.step_times_s
    idles_s = (np.diff(starts_s) - times_s[:-1])[recording.starts_request[1:]]
    return Workload(
        tuple(kernels),
        tokens=tokens,
        requests=min(count, most_tokens // tokens, _MOST_REQUESTS),
        idle_s=float(np.clip(np.median(idles_s), 0, _LONGEST_IDLE_S)) if len(idles_s) else 0.0,
        name=recording.name,
        arrivals=_arrivals(recording, bool(phases["prefill"]), most_tokens),
    )


def has_unseen_host(recording: Recording, device: Device) -> bool:
    """Whether a CPU's clock paces a part of each step that the recording does not show."""
    names = [*recording.step_clocks_hz, *(clock.name for clock in device.clocks)]
    return not recording.has_kernels and any(name.startswith("cpu") for name in names)


def _phases(recording: Recording, count: int) -> dict[Phase, list[_Slot]]:
    prefills = np.flatnonzero(recording.is_prefill & ~recording.is_warm_up)
    return {
        "prefill": _prefill(recording, prefills, recording.requests[prefills], count),
        "decode": _typical(recording, np.flatnonzero(~recording.is_prefill)),
    }


def _phases_at_top(
    recording: Recording, device: Device, replay: Replay, count: int
) -> tuple[dict[Phase, list[_Slot]], dict[Phase, Replay]]:
    """For several clocks. Times by the main one's level alone would make the others free."""
    launches = recording.launches.copy()
    main_hz = np.nan_to_num(launches["hz"], nan=replay.recorded_hz or device.top_hz)
    steps = Steps(recording, device, main_hz / device.top_hz)
    launches["hz"] = device.top_hz
    phases = _phases(replace(recording, launches=launches), count)
    assumed = Split(replay.memory_bound, replay.host_share * has_unseen_host(recording, device))
    replays = {}
    for phase in filter(phases.__getitem__, PHASES):
        own = (recording.is_prefill == (phase == "prefill")) & ~recording.is_warm_up
        # Prompts differ in length, which would pass for an effect of the clocks.
        split = steps.fitted(own, assumed) if phase == "decode" else assumed
        kernel, host, gap = steps.at_top(own, split)
        replays[phase] = Replay(memory_bound=split.memory_bound)
        phases[phase] = [
            _Slot(identity, {hz: kernel * time_s}, gap * gap_s + host * time_s)
            for identity, seen_s, gap_s in phases[phase]
            for hz, time_s in seen_s.items()
        ]
    return phases, replays


def _arrivals(recording: Recording, has_prefill: bool, most_tokens: int) -> tuple[Request, ...]:
    """Each request that decodes, at its own time and length. None if all are alike."""
    requests, is_prefill, times_s = recording.requests, recording.is_prefill, recording.step_times_s
    decodes = np.bincount(requests, ~is_prefill)
    kept = np.flatnonzero(decodes)
    prefills_s = np.bincount(requests, times_s * is_prefill)[kept] + _SHORTEST_S
    scales = prefills_s / prefills_s.mean()
    if np.ptp(decodes[kept]) == 0 and np.ptp(scales) < _SAME_PREFILL:
        return ()
    kept = kept[:_MOST_ARRIVALS]
    starts_s = recording.step_starts_s[recording.starts_request][kept]
    longest_s = np.bincount(requests, times_s)[kept] + _LONGEST_IDLE_S
    waits_s = np.clip(np.diff(starts_s), 0, longest_s[:-1])
    arrivals, left = [], most_tokens
    for arrival_s, count, scale in zip([0, *waits_s.cumsum()], decodes[kept], scales, strict=False):
        if tokens := min(int(count) + has_prefill, left):
            arrivals.append(Request(float(arrival_s), 0, tokens, float(scale)))
            left -= tokens
    return tuple(arrivals)


def lengthened(workload: Workload) -> Workload:
    """Long enough to learn on, with the same share of prefill and so the same speed."""
    step = len(workload.phase("decode")) + len(workload.phase("prefill")) / workload.tokens
    wanted = min(LEARNING_TOKENS, MAX_LAUNCHES / step)
    repeats = max(math.ceil(wanted / workload.generated_tokens), 1)
    if arrivals := workload.arrivals:
        period_s = arrivals[-1].arrival_s * len(arrivals) / max(len(arrivals) - 1, 1)
        rounds = product(range(repeats), arrivals)
        later = (each._replace(arrival_s=each.arrival_s + n * period_s) for n, each in rounds)
        return replace(workload, arrivals=tuple(later))
    if workload.phase("prefill"):
        return replace(workload, requests=repeats * workload.requests)
    return replace(workload, tokens=repeats * workload.tokens)


def is_on_ladder(recording: Recording, device: Device) -> bool:
    """Whether every clock that the recording names is one of the device's."""
    clocks_hz = recording.frequencies_hz or recording.clocks_hz
    ladder = np.array(device.frequencies_hz)
    return all(np.abs(ladder / hz - 1).min() < _SAME_CLOCK for hz in clocks_hz)


def _prefill(recording: Recording, steps: Integers, requests: Integers, count: int) -> list[_Slot]:
    """The steps before the median request's first token, at the mean time of all requests."""
    if not len(steps):
        return []
    totals_s = np.bincount(requests, recording.step_times_s[steps])
    candidates = np.unique(requests)
    median = candidates[np.argsort(totals_s[candidates])[len(candidates) // 2]]
    slots: list[_Slot] = []
    for step in steps[requests == median]:
        if len(slots) < MAX_STEP_KERNELS:
            slots += _typical(recording, np.array([step]))
        else:
            totals_s[median] -= recording.step_times_s[step]
    return _scaled(slots, recording.step_times_s[steps].sum() / count / totals_s[median])


def _typical(recording: Recording, steps: Integers) -> list[_Slot]:
    """The mean of the steps with the commonest pattern, at the mean time of them all."""
    _, kinds, counts = np.unique(recording.patterns[steps], return_inverse=True, return_counts=True)
    alike = steps[kinds == kinds[np.argmax(counts[kinds])]]
    size = recording.cuts[alike[0] + 1] - recording.cuts[alike[0]]
    runs = recording.launches[recording.cuts[alike, None] + np.arange(size)]
    times_s = recording.step_times_s[alike]
    # The wait before a step's first kernel joins the one after its last.
    next_s = np.column_stack((runs["start_s"][:, 1:], runs["start_s"][:, 0] + times_s))
    gaps_s = np.maximum(next_s - runs["end_s"], 0).mean(axis=0)
    seen = map(_times_by_clock, np.nan_to_num(runs["hz"]).T, (runs["end_s"] - runs["start_s"]).T)
    identities = [recording.identities[int(kernel)] for kernel in runs["kernel"][len(alike) // 2]]
    slots = list(map(_Slot, identities, seen, gaps_s.tolist()))
    return _scaled(slots, recording.step_times_s[steps].mean() / max(times_s.mean(), _SHORTEST_S))


def _times_by_clock(clocks_hz: Floats, lengths_s: Floats) -> dict[float, float]:
    """A kernel's mean time at each clock, which is never shorter than at a faster one."""
    known = (clocks_hz > 0) | (not clocks_hz.any())
    clocks, which, counts = np.unique(clocks_hz[known], return_inverse=True, return_counts=True)
    means_s = np.bincount(which, lengths_s[known]) / counts
    least_s = np.maximum.accumulate(means_s[::-1])[::-1]
    if np.any(means_s < (1 - _NOISE) * least_s):
        # The clock followed the work, as a stock governor's does, so the times say nothing of it.
        return {float(clocks[counts.argmax()]): float(lengths_s.mean())}
    return dict(zip(clocks.tolist(), least_s.tolist(), strict=True))


def _scaled(slots: list[_Slot], factor: float) -> list[_Slot]:
    return [
        _Slot(identity, {hz: factor * s for hz, s in seen_s.items()}, factor * gap_s)
        for identity, seen_s, gap_s in slots
    ]


def _kernel(
    device: Device,
    replay: Replay,
    seen_s: dict[float, float],
    name: str,
    gap_s: float,
    phase: Phase,
    identity: int,
) -> Kernel:
    fields: dict[str, Any] = {"gap_s": gap_s, "phase": phase, "id": identity}
    hz, power = max(seen_s), device.overlap_exponent
    compute, memory = (1 - replay.memory_bound) ** (1 / power), replay.memory_bound ** (1 / power)
    # The simulator's duration, solved for the time at the top level.
    speed = hz / device.top_hz
    bandwidth = bandwidth_share(device.dram_holdback, speed)
    longer, shorter = sorted((compute / speed, memory / bandwidth), reverse=True)
    top_s = seen_s[hz] / (longer * (1 + (shorter / longer) ** power) ** (1 / power))
    if len(seen_s) > 1:
        fields["times_s"] = tuple(_interpolated(seen_s, device.frequencies_hz).tolist())
    return Kernel.from_seconds(
        device, name, compute_s=compute * top_s, memory_s=memory * top_s, **fields
    )


def _interpolated(seen_s: dict[float, float], ladder_hz: tuple[float, ...]) -> Floats:
    """Linear in the clock's period, and beyond what was seen, never steeper than the clock."""
    periods, times_s = np.array(sorted((1 / hz, s) for hz, s in seen_s.items())).T
    cycles = np.clip((times_s[-1] - times_s[0]) / np.ptp(periods), 0, (times_s / periods).min())
    wanted = 1 / np.array(ladder_hz)
    beyond = wanted - np.clip(wanted, periods[0], periods[-1])
    return np.asarray(
        np.maximum(np.interp(wanted, periods, times_s) + cycles * beyond, _SHORTEST_S)
    )
