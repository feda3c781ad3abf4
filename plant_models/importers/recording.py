"""A recording: launches on one queue, cut into steps, requests and phases."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from plant_models.importers.launches import (
    Flags,
    Floats,
    Identity,
    Integers,
    Launches,
    Reading,
)
from plant_models.timeline import Latency, Step, Timeline
from plant_models.workload import Phase
from tmpc import trace
from tmpc.protocol import kernel_id


@dataclass(frozen=True, repr=False, eq=False)
class Recording:
    """Step i ran `launches[cuts[i]:cuts[i + 1]]`, in `step_times_s[i]`. Print it for a summary."""

    name: str
    format: str
    identities: tuple[Identity, ...]
    launches: Launches
    cuts: Integers
    step_starts_s: Floats
    step_times_s: Floats
    starts_request: Flags
    is_prefill: Flags
    patterns: Integers  # equal for steps that launch the same names in the same order
    frequencies_hz: tuple[float, ...] = ()
    has_kernels: bool = True  # if not, each step stands as one launch
    notes: tuple[str, ...] = ()
    readings: tuple[Reading, ...] = ()  # of the main clock, and the temperature
    _: KW_ONLY
    ladders: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # the main clock first
    step_clocks_hz: Mapping[str, Floats] = field(default_factory=dict)  # further ones; NaN: unread

    @property
    def steps(self) -> int:
        return len(self.step_times_s)

    @property
    def kernels(self) -> int:
        return len(self.launches) if self.has_kernels else 0

    @property
    def busy_s(self) -> float:
        return float(np.sum(self.launches["end_s"] - self.launches["start_s"]))

    @property
    def time_s(self) -> float:
        """Without the time between requests."""
        return float(self.step_times_s.sum())

    @property
    def clocks_hz(self) -> list[float]:
        """The clocks at which launches were seen, where the file says."""
        return list(map(float, np.unique(self.launches["hz"][self.launches["hz"] > 0])))

    @property
    def requests(self) -> Integers:
        """The number of each step's request."""
        return np.cumsum(self.starts_request) - 1

    @property
    def is_warm_up(self) -> Flags:
        """The steps of requests that never decode."""
        return ~np.isin(self.requests, self.requests[~self.is_prefill])

    def latency(self, phase: Phase) -> Latency | None:
        """As it was recorded, without warm-up."""
        wanted = (self.is_prefill == (phase == "prefill")) & ~self.is_warm_up
        return Latency.of(self.step_times_s[wanted])

    def timeline(self) -> Timeline:
        """What was recorded, in the form that a simulated run has. It holds no power."""
        ladder = self.frequencies_hz or tuple(self.clocks_hz)
        levels = {hz: level for level, hz in enumerate(ladder)}
        ids = [kernel_id(name) if known is None else known for name, known in self.identities]
        records: list[trace.Record] = [
            trace.KernelRun(ids[int(k)], self.identities[int(k)].name, start, end, levels.get(hz))
            for k, start, end, _, hz in self.launches[: self.kernels].tolist()
        ]
        spans_s = self.step_starts_s, self.step_starts_s + self.step_times_s
        steps = list(map(Step, *(column.tolist() for column in (*spans_s, self.is_prefill))))
        opens = [*self.starts_request.tolist(), True]
        for step, is_first, is_last in zip(steps, opens, opens[1:], strict=False):
            records += [trace.RequestStart(step.start_s)] * is_first
            records += [trace.TokenEnd(step.end_s), *[trace.RequestEnd(step.end_s)] * is_last]
        return Timeline(ladder, f"recorded: {self.name}", [], [*records, *self.readings], steps)

    def __repr__(self) -> str:
        work = f"{self.kernels:,} kernels, busy for {self.busy_s / self.time_s:.0%} of the time"
        lines = [
            f"Recorded: {self.name} ({self.format}), {self.steps:,} steps, "
            + (work if self.has_kernels else "no kernels")
        ]
        phases: tuple[Phase, ...] = ("prefill", "decode")
        lines += [
            f"{phase}: {each.steps:,} x {1e3 * each.mean_s:.4g} ms, P95 {1e3 * each.p95_s:.4g} ms"
            for phase in phases
            if (each := self.latency(phase))
        ]
        if warm_up := np.count_nonzero(self.is_warm_up):
            lines.append(f"warm-up: {warm_up:,}, in requests that never decode; left out")
        return "\n  ".join([*lines, *self.notes])

    def to_json(self) -> dict[str, Any]:
        facts = ("name", "format", "steps", "kernels", "time_s", "busy_s", "clocks_hz", "notes")
        prefill, decode = self.latency("prefill"), self.latency("decode")
        return {fact: getattr(self, fact) for fact in facts} | {
            "prefill": prefill and prefill._asdict(),
            "decode": decode and decode._asdict(),
        }
