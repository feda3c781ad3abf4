"""The trace format: an append-only stream of binary records. docs/formats.md has the layout."""

import itertools
import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import BinaryIO, Self

from tmpc.errors import InputError
from tmpc.files import StrPath

__all__ = [
    "KernelRun",
    "LevelApplied",
    "LevelRequested",
    "Power",
    "RequestEnd",
    "RequestStart",
    "Step",
    "Temperature",
    "TokenEnd",
    "TraceReader",
    "TraceWriter",
]

MAGIC = b"TMPCTRAC"
VERSION = 1
MAX_RECORD_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class KernelRun:
    """One launch. `level` is the first clock's when the kernel ended, as an index."""

    kernel_id: int
    name: str
    start_s: float
    end_s: float
    level: int | None = None
    instructions: float | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """One pass over the model. It takes in `tokens` and attends to `context`; None is unknown."""

    start_s: float
    end_s: float
    phase: str = "decode"
    tokens: int | None = 1
    context: int | None = 0
    model: int = 0


@dataclass(frozen=True, slots=True)
class TokenEnd:
    time_s: float


@dataclass(frozen=True, slots=True)
class RequestStart:
    time_s: float


@dataclass(frozen=True, slots=True)
class RequestEnd:
    time_s: float


@dataclass(frozen=True, slots=True)
class LevelRequested:
    time_s: float
    level: int
    clock: int = 0  # an index into the trace's clocks


@dataclass(frozen=True, slots=True)
class LevelApplied:
    time_s: float
    level: int
    clock: int = 0  # an index into the trace's clocks


@dataclass(frozen=True, slots=True)
class Temperature:
    time_s: float
    celsius: float


@dataclass(frozen=True, slots=True)
class Power:
    time_s: float
    watts: float


_Event = TokenEnd | RequestStart | RequestEnd | LevelRequested | LevelApplied | Temperature | Power
Record = KernelRun | Step | _Event

_PREFIX = struct.Struct("<II")  # kind, bytes of payload
_COUNT = struct.Struct("<Q")
_RUN = struct.Struct("<Qddqd")
_PASS = struct.Struct("<ddqddQ")
_PHASES = ("decode", "prefill")
_UNWRITTEN, _HEADER, _NAME, _KERNEL = range(4)
_CLOCK, _STEP = 10, 11
_EVENTS: dict[int, tuple[type[_Event], struct.Struct]] = {
    4: (TokenEnd, struct.Struct("<d")),
    5: (RequestStart, struct.Struct("<d")),
    6: (RequestEnd, struct.Struct("<d")),
    7: (LevelRequested, struct.Struct("<dq")),
    8: (LevelApplied, struct.Struct("<dq")),
    9: (Temperature, struct.Struct("<dd")),
    12: (Power, struct.Struct("<dd")),
    # Further clocks have kinds of their own, which a reader that knows only one clock skips.
    13: (LevelRequested, struct.Struct("<dqq")),
    14: (LevelApplied, struct.Struct("<dqq")),
}
_KINDS = {(event, layout.size // 8): kind for kind, (event, layout) in _EVENTS.items()}


class _TraceFile:
    def __init__(self, path: StrPath, *, write: bool) -> None:
        self.path = path
        try:
            self._file: BinaryIO = open(path, "wb") if write else open(path, "rb")  # noqa: SIM115
        except OSError as error:
            verb = "written" if write else "read"
            raise InputError(f"{path}: cannot be {verb}: {error.strerror}") from None

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class TraceWriter(_TraceFile):
    """Starts a new trace.

    `clocks` maps each clock's name to its ladder, slowest first. For a single one, `frequencies_hz`
    will do. With neither, the levels are unknown.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        frequencies_hz: Sequence[float] = (),
        source: str,
        clocks: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        super().__init__(path, write=True)
        self._names: dict[int, str] = {}
        clocks = clocks or {}
        self._file.write(MAGIC + _COUNT.pack(VERSION))
        self._append_ladder(_HEADER, next(iter(clocks.values()), frequencies_hz), source)
        for name, ladder_hz in clocks.items():
            self._append_ladder(_CLOCK, ladder_hz, name)

    def write(self, record: Record) -> None:
        if isinstance(record, KernelRun):
            self._write_kernel(record)
        elif isinstance(record, Step):
            times, phase = (record.start_s, record.end_s), _PHASES.index(record.phase)
            sizes = (math.nan if size is None else size for size in (record.tokens, record.context))
            self._append(_STEP, _PASS.pack(*times, phase, *sizes, record.model))
        else:
            values = [getattr(record, field) for field in record.__match_args__]
            if getattr(record, "clock", None) == 0:
                values.pop()
            kind = _KINDS[type(record), len(values)]
            self._append(kind, _EVENTS[kind][1].pack(*values))

    def _write_kernel(self, record: KernelRun) -> None:
        if self._names.get(record.kernel_id, "") != record.name:
            self._append(
                _NAME, _COUNT.pack(record.kernel_id) + record.name.encode(errors="replace")
            )
            self._names[record.kernel_id] = record.name
        level = -1 if record.level is None else record.level
        count = math.nan if record.instructions is None else record.instructions
        self._append(
            _KERNEL, _RUN.pack(record.kernel_id, record.start_s, record.end_s, level, count)
        )

    def flush(self) -> None:
        self._file.flush()

    def _append_ladder(self, kind: int, ladder_hz: Sequence[float], text: str) -> None:
        ladder = struct.pack(f"<Q{len(ladder_hz)}d", len(ladder_hz), *ladder_hz)
        self._append(kind, ladder + text.encode(errors="replace"))

    def _append(self, kind: int, payload: bytes) -> None:
        if len(payload) > MAX_RECORD_BYTES:
            raise InputError(f"{self.path}: a name or header is over {MAX_RECORD_BYTES} bytes")
        self._file.write(_PREFIX.pack(kind, len(payload)) + payload)


class TraceReader(_TraceFile):
    """Iterates once over a trace's records. After that, `truncated` says if it was cut off.

    `clocks` maps each clock's name to its ladder, and `frequencies_hz` is the first's.
    """

    def __init__(self, path: StrPath) -> None:
        super().__init__(path, write=False)
        self.truncated = False
        self._payloads = self._read_payloads()
        try:
            self.frequencies_hz, self.source = self._read_header()
            self.clocks = self._read_clocks()
        except InputError:
            self.close()
            raise
        self._ladders = [*self.clocks.values()]

    def __iter__(self) -> Iterator[Record]:
        names: dict[int, str] = {}
        for kind, payload in self._payloads:
            try:
                if kind == _KERNEL:
                    identity, start_s, end_s, level, count = _RUN.unpack_from(payload)
                    level = None if level == -1 else self._on_ladder(level)
                    count = None if math.isnan(count) else count
                    yield KernelRun(identity, names.get(identity, ""), start_s, end_s, level, count)
                elif kind == _NAME:
                    name = payload[_COUNT.size :].decode(errors="replace")
                    names[_COUNT.unpack_from(payload)[0]] = name
                elif kind == _STEP:
                    start_s, end_s, phase, *sizes, model = _PASS.unpack_from(payload)
                    tokens, context = (int(n) if math.isfinite(n) else None for n in sizes)
                    yield Step(start_s, end_s, _PHASES[phase == 1], tokens, context, model)
                elif kind in _EVENTS:
                    event, layout = _EVENTS[kind]
                    record = event(*layout.unpack_from(payload))
                    if isinstance(record, LevelRequested | LevelApplied):
                        self._on_ladder(record.level, record.clock)
                    yield record
            except struct.error:
                raise self._damaged(f"a record of kind {kind} is too short") from None

    def _read_header(self) -> tuple[tuple[float, ...], str]:
        start = self._file.read(len(MAGIC) + _COUNT.size)
        if len(start) < len(MAGIC) + _COUNT.size or not start.startswith(MAGIC):
            raise InputError(f"{self.path}: not a tmpc trace")
        (version,) = _COUNT.unpack_from(start, len(MAGIC))
        if version != VERSION:
            raise InputError(f"{self.path}: trace version {version}; this tmpc reads {VERSION}")
        kind, payload = next(self._payloads, (_UNWRITTEN, b""))
        return self._ladder_in(payload if kind == _HEADER else b"")

    def _read_clocks(self) -> dict[str, tuple[float, ...]]:
        clocks: dict[str, tuple[float, ...]] = {}
        for kind, payload in self._payloads:
            if kind != _CLOCK:
                self._payloads = itertools.chain([(kind, payload)], self._payloads)
                break
            ladder_hz, name = self._ladder_in(payload)
            if (name := name or f"clock{len(clocks)}") in clocks:
                raise self._damaged(f"two clocks are named {name!r}")
            clocks[name] = ladder_hz
        return clocks or ({"gpu": self.frequencies_hz} if self.frequencies_hz else {})

    def _ladder_in(self, payload: bytes) -> tuple[tuple[float, ...], str]:
        levels = int.from_bytes(payload[: _COUNT.size], "little")
        text_at = _COUNT.size + 8 * levels
        if len(payload) < text_at:
            raise self._damaged("the header is missing or cut off")
        ladder_hz = struct.unpack_from(f"<{levels}d", payload, _COUNT.size)
        return ladder_hz, payload[text_at:].decode(errors="replace")

    def _read_payloads(self) -> Iterator[tuple[int, bytes]]:
        while prefix := self._file.read(_PREFIX.size):
            kind, size = _PREFIX.unpack(prefix) if len(prefix) == _PREFIX.size else (_UNWRITTEN, 0)
            if size > MAX_RECORD_BYTES:
                raise self._damaged(f"a record claims {size} bytes")
            payload = self._file.read(size)
            # After a power cut, a file can end in zeros.
            if kind == _UNWRITTEN or len(payload) < size:
                self.truncated = True
                return
            yield kind, payload

    def _on_ladder(self, level: int, clock: int = 0) -> int:
        if not (0 <= clock < len(self._ladders) and 0 <= level < len(self._ladders[clock])):
            raise self._damaged(f"level {level} is not on the header's ladder")
        return level

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path}: before byte {self._file.tell()}: {cause}")
