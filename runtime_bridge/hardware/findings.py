"""What the families find on a device, and what they have to say about it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from runtime_bridge.hardware.nodes import DENIED, NodeError
from runtime_bridge.hardware.parts import Clock, Counter, PowerSensor, Thermometer

Named = TypeVar("Named", Clock, Thermometer, PowerSensor)

GET_ROOT = (
    "Run as root (sudo; on a phone, `adb root` or allow su for the shell), "
    "or have root give you access to that node."
)


class Note(NamedTuple):
    problem: str
    remedy: str


@dataclass
class Findings:
    clocks: list[Clock] = field(default_factory=list)
    thermometers: list[Thermometer] = field(default_factory=list)
    power_sensors: list[PowerSensor] = field(default_factory=list)
    counters: list[Counter] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    obstacles: dict[str, str] = field(default_factory=dict)  # why a clock cannot be set now
    managers: list[str] = field(default_factory=list)
    cpus_are_managed: bool = False
    cards: set[str] = field(default_factory=set)  # GPUs with power and memory of their own

    def note(self, problem: str, remedy: str) -> None:
        self.notes.append(Note(problem, remedy))

    @contextmanager
    def trying(self, what: str, remedy: str) -> Iterator[None]:
        """Turns an unusable node into a note, so that it costs only the part that needs it."""
        try:
            yield
        except NodeError as error:
            self.note(f"{what}: {error}", GET_ROOT if error.fault == DENIED else remedy)


def add(parts: list[Named], part: Named) -> None:
    """Appends the part, numbered if its name is taken."""
    taken: set[str] = {other.name for other in parts}
    names = (part.name, *(f"{part.name} #{number}" for number in range(2, len(taken) + 2)))
    parts.append(replace(part, name=next(name for name in names if name not in taken)))
