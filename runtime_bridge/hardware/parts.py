"""The parts of a profile. Paths are as the device sees them; docs/hardware.md has each field."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal

from runtime_bridge.plan import PlanRow
from tmpc.errors import InputError
from tmpc.options import KINDS, MAX_LEVELS
from tmpc.parameters import Checked, Delay, Range

Locate = Callable[[str], str]
Positive = Annotated[float, Range(1e-12)]
Whole = Annotated[int, Range(0, 2**53)]
LEAST_HZ, MOST_HZ = 1e6, 1e11


@dataclass(frozen=True)
class Level(Checked):
    hz: Annotated[int, Range(LEAST_HZ, MOST_HZ)]
    value: Whole  # what the clock's nodes take, and what its caps show


@dataclass(frozen=True)
class Write(Checked):
    path: str
    text: str


@dataclass(frozen=True)
class Undo(Checked):
    path: str
    mode: Literal["saved", "optional", "fixed", "limit"] = "saved"
    text: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.text is None and self.mode in ("fixed", "limit"):
            raise InputError(f"text: is missing, and mode {self.mode!r} needs it")


@dataclass(frozen=True, kw_only=True)
class Clock(Checked):
    name: str
    kind: Literal["gpu", "npu", "cpu", "memory", "other"]
    group: str | None = None  # clocks that share one are set as one
    driver: Literal["files", "module", "nvml"] = "files"
    lock: str
    device: str | None = None
    levels: tuple[Level, ...]
    take: tuple[Write, ...] = ()
    up: tuple[str, ...] = ()
    down: tuple[str, ...] = ()
    commands: tuple[Write, ...] = ()  # after those, with {} for the level's value
    undo: tuple[Undo, ...] = ()
    readback: str | None = None
    readback_unit_hz: Positive = 1
    cap: str | None = None
    ceiling: str | None = None
    mode_cap: str | None = None  # a power mode's cap, which taking the clock overrides and hides
    settle_s: Delay = 0.0
    switch_latency_s: Delay | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= len(self.levels) <= MAX_LEVELS:
            raise InputError(f"levels: expected 1 to {MAX_LEVELS}, not {len(self.levels)}")
        if any(low >= high for low, high in pairwise(self.frequencies_hz)):
            raise InputError("levels: must be ascending, with no repeats")
        if self.driver == "files" and not (self.up or self.commands):
            raise InputError("up: is missing; list the nodes that take a level's value")
        if self.driver != "files" and self.device is None:
            raise InputError(f"device: is missing, and driver {self.driver!r} needs it")
        restored = {undo.path for undo in self.undo}
        for path in (*self.up, *self.down, *(write.path for write in self.take + self.commands)):
            if path not in restored:
                raise InputError(f"undo: has no entry for {path}, which would stay changed")

    @property
    def frequencies_hz(self) -> tuple[int, ...]:
        return tuple(level.hz for level in self.levels)

    @property
    def rank(self) -> int:
        """Kinds in the order in which they are likely to run a model."""
        return (*KINDS, "other").index(self.kind)

    @property
    def limits(self) -> tuple[str, ...]:
        """The nodes that show a cap."""
        return tuple(filter(None, (self.cap, self.ceiling, self.mode_cap)))

    @property
    def floor(self) -> str | None:
        """The lower limit, which taking the clock opens."""
        limits = {*self.up, *(undo.path for undo in self.undo if undo.mode == "limit")}
        return next((write.path for write in self.take if write.path in limits), None)

    def hz_under(self, shown: int | None) -> int:
        """The fastest level under what one of `limits` shows, which may be off the table."""
        exact = [level.hz for level in self.levels if level.value == shown]
        under = [level.hz for level in self.levels if shown and level.value <= shown]
        return (exact or under or [self.levels[-1].hz])[-1]

    def rows(self, locate: Locate) -> Iterator[PlanRow]:
        if self.driver == "nvml":
            locate = str
        yield "clock", self.driver
        yield "clock.id", locate(self.lock)
        yield "clock.name", self.name
        yield "clock.kind", self.kind
        yield "clock.settle_s", self.settle_s
        yield "clock.is_fast", self.driver == "module"
        for level in self.levels:
            yield "clock.level", level.hz, level.hz / self.readback_unit_hz, level.value
        for undo in self.undo:
            yield "clock.undo", locate(undo.path), undo.mode, *filter(None, [undo.text])
        for write in self.take:
            yield "clock.take", locate(write.path), write.text
        for key, paths in (("clock.up", self.up), ("clock.down", self.down)):
            writes = [(path, "{}") for path in paths]
            if paths or key == "clock.up":
                writes += [(command.path, command.text) for command in self.commands]
            located = [(locate(path), text) for path, text in writes]
            for index, level in enumerate(self.levels):
                for path, text in located:
                    yield key, index, path, text.replace("{}", str(level.value))
        for key in ("device", "readback", "cap", "floor", "ceiling", "mode_cap"):
            if (path := getattr(self, key)) is not None:
                yield f"clock.{key}", locate(path)


@dataclass(frozen=True)
class Thermometer(Checked):
    name: str
    path: str
    celsius_per_unit: Positive = 0.001


@dataclass(frozen=True)
class PowerSensor(Checked):
    name: str
    family: Literal["battery", "ina3221", "odpm", "rapl", "nvml", "amdgpu"]
    paths: tuple[str, ...]
    current_unit: Literal["auto", "uA", "mA"] | None = None
    cells: Annotated[int, Range(1, 16)] | None = None
    other_packs: tuple[str, ...] = ()  # the status nodes of a laptop's other batteries

    def __post_init__(self) -> None:
        super().__post_init__()
        counts = {"battery": (2, 3), "ina3221": (1, 2), "rapl": (2,)}.get(self.family, (1,))
        if len(self.paths) not in counts:
            wanted = " or ".join(map(str, counts))
            raise InputError(f"paths: {self.family} takes {wanted}, not {len(self.paths)}")

    @property
    def nodes(self) -> tuple[str, ...]:
        """All that a reading needs."""
        return self.paths + self.other_packs


@dataclass(frozen=True)
class Event(Checked):
    group: Whole  # for perf, the type
    countable: Whole  # for perf, the config
    weight: Positive = 1.0


@dataclass(frozen=True)
class Counter(Checked):
    name: Literal["kgsl", "perf"]
    events: tuple[Event, ...]
    device: str | None = None
    gate: str | None = None

    def rows(self, locate: Locate) -> Iterator[PlanRow]:
        yield "counter", self.name
        for event in self.events:
            yield "counter.event", event.group, event.countable, event.weight
        for key in ("device", "gate"):
            if (path := getattr(self, key)) is not None:
                yield f"counter.{key}", locate(path)
