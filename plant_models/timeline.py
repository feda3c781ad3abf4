"""What happened during a simulated run, moment by moment."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from plant_models.perfetto import Span, write_perfetto
from plant_models.workload import Phase
from tmpc import trace
from tmpc.files import StrPath, replacing
from tmpc.trace import Record, TraceWriter

_LAYER_NUMBER = re.compile(r"\d+")


class Segment(NamedTuple):
    """A span of constant power. A clock switch at its start spent `switch_j` on top of that."""

    start_s: float
    end_s: float
    hz: float
    gpu_w: float
    device_w: float
    switch_j: float
    temperature_c: float  # the die's true one
    kernel: str | None  # None in a stall
    idle: bool  # between requests


class Step(NamedTuple):
    """One pass over the kernels, which yields a token."""

    start_s: float
    end_s: float
    is_prefill: bool
    # A recording has none of these.
    energy_j: float = math.nan
    gpu_energy_j: float = math.nan
    temperature_c: float = math.nan  # the die's true one, at the end
    throttled: bool = False
    tokens: int = 1  # that it took in: the prompt, or the batch
    clocks_hz: tuple[float, ...] = ()  # at the end, with the main clock first


class Reply(NamedTuple):
    """One request, as it was served. Times count from the start of the run."""

    arrival_s: float
    start_s: float
    first_token_s: float
    end_s: float
    tokens: int
    decode_s: float  # spent in its own steps after the first


class Latency(NamedTuple):
    """The time that a step of one phase takes, or that a request waits for a token."""

    steps: int
    mean_s: float
    p95_s: float

    @classmethod
    def of(cls, times_s: ArrayLike) -> Self | None:
        times_s = np.asarray(times_s)
        if not times_s.size:
            return None
        return cls(times_s.size, float(times_s.mean()), float(np.percentile(times_s, 95)))


class OperatorUse(NamedTuple):
    """An operator's totals, over all its layers."""

    time_s: float
    gpu_j: float
    mean_hz: float


@dataclass(frozen=True)
class Timeline:
    """`segments` and `records` cover the tokens that were asked for, and `steps` the whole run."""

    frequencies_hz: tuple[float, ...]
    source: str
    segments: list[Segment] = field(default_factory=list, repr=False)
    records: list[Record] = field(default_factory=list, repr=False)
    steps: list[Step] = field(default_factory=list, repr=False)
    clock_names: tuple[str, ...] = field(default=(), kw_only=True)  # for `Step.clocks_hz`

    def latency(self, phase: Phase) -> Latency | None:
        """None if the run had no step of this phase."""
        wanted = (step for step in self.steps if step.is_prefill == (phase == "prefill"))
        return Latency.of([step.end_s - step.start_s for step in wanted])

    def recorded_steps(self) -> list[Step]:
        """The steps that `segments` cover, or all of them if there are no segments."""
        if not self.segments:
            return self.steps
        start_s, end_s = self.segments[0].start_s, self.segments[-1].end_s
        return [step for step in self.steps if start_s < (step.start_s + step.end_s) / 2 < end_s]

    def operators(self) -> dict[str | None, OperatorUse]:
        """Where the recorded time went, longest first. The key None is the stalls.

        Names that differ only in their first number are one operator, such as `layer*.qkv`.
        """
        names = {segment.kernel for segment in self.segments if segment.kernel is not None}
        general = {name: _LAYER_NUMBER.sub("*", name, count=1) for name in names}
        layers = Counter(general.values())
        operator: dict[str | None, str] = {n: g if layers[g] > 1 else n for n, g in general.items()}
        totals: dict[str | None, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
        for segment in self.segments:
            if not segment.idle and (span_s := segment.end_s - segment.start_s) > 0:
                total = totals[operator.get(segment.kernel)]
                total[0] += span_s
                total[1] += span_s * segment.gpu_w + segment.switch_j
                total[2] += span_s * segment.hz
        ranked = sorted(totals.items(), key=lambda item: -item[1][0])
        return {name: OperatorUse(s, joules, cycles / s) for name, (s, joules, cycles) in ranked}

    def save_perfetto(self, path: StrPath) -> None:
        """Writes the kernels and steps, with counters of clock, power and temperature."""
        write_perfetto(path, self.source, self.frequencies_hz, self._spans(), self._readings())

    def save(self, path: StrPath) -> None:
        """Writes the records as a trace."""
        with (
            replacing(path) as scratch,
            TraceWriter(scratch, frequencies_hz=self.frequencies_hz, source=self.source) as writer,
        ):
            for record in self.records:
                writer.write(record)

    def _spans(self) -> Iterator[Span]:
        for step in self.recorded_steps():
            yield Span("step", "prefill" if step.is_prefill else "decode", step.start_s, step.end_s)
        request_s = None
        for record in self.records:
            if isinstance(record, trace.RequestStart):
                request_s = record.time_s
            elif isinstance(record, trace.RequestEnd) and request_s is not None:
                yield Span("request", "request", request_s, record.time_s)
                request_s = None
            elif isinstance(record, trace.KernelRun):
                # As text, since an id is too long for a double.
                facts: dict[str, Any] = {"tmpc_id": f"{record.kernel_id:x}"}
                if record.level is not None:
                    facts["hz"] = self.frequencies_hz[record.level]
                yield Span("kernel", record.name, record.start_s, record.end_s, facts)

    def _readings(self) -> Iterator[tuple[str, float, float]]:
        for record in self.records:
            if isinstance(record, trace.LevelApplied | trace.LevelRequested):
                name = "clock" if isinstance(record, trace.LevelApplied) else "requested clock"
                yield f"{name} (MHz)", record.time_s, self.frequencies_hz[record.level] / 1e6
            elif isinstance(record, trace.Temperature):
                yield "sensor temperature (C)", record.time_s, round(record.celsius, 2)
        for step in self.recorded_steps():
            for name, hz in zip(self.clock_names[1:], step.clocks_hz[1:], strict=True):
                yield f"{name} by step (MHz)", step.start_s, hz / 1e6
        for segment in self.segments:
            yield "GPU power (W)", segment.start_s, round(segment.gpu_w, 3)
            yield "device power (W)", segment.start_s, round(segment.device_w, 3)
            yield "die temperature (C)", segment.start_s, round(segment.temperature_c, 2)
