"""What happened during a simulated run, moment by moment."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tmpc.files import StrPath, replacing
from tmpc.trace import Record, TraceWriter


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


@dataclass(frozen=True)
class Timeline:
    frequencies_hz: tuple[float, ...]
    source: str
    segments: list[Segment] = field(default_factory=list, repr=False)
    records: list[Record] = field(default_factory=list, repr=False)

    def save(self, path: StrPath) -> None:
        """Writes the records as a trace."""
        with (
            replacing(path) as scratch,
            TraceWriter(scratch, frequencies_hz=self.frequencies_hz, source=self.source) as writer,
        ):
            for record in self.records:
                writer.write(record)
