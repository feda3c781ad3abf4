"""The Pixel's power rails, which count energy and work while it is plugged in."""

import re

from runtime_bridge.hardware.findings import Findings, add
from runtime_bridge.hardware.nodes import NodeError, Nodes
from runtime_bridge.hardware.parts import PowerSensor
from runtime_bridge.hardware.sampling import NoNewDataError, Samples

PATTERNS = ("/sys/bus/iio/devices/iio:device*/energy_value",)
_GOVERNED_RAILS = "G3D|GPU|CPU|MIF|MEM|INT|TPU"
_MOST_RAILS = 16  # that a plan may sum
_RAIL = re.compile(r"^CH\d+\(T=(\d{1,20})\)\[([\w.+-]+)\],\s*(\d{1,20})\s*$", re.M | re.A)


def find(nodes: Nodes, found: Findings) -> None:
    for path in nodes.matching(PATTERNS[0]):
        with found.trying("Power rails are left out", "Use the battery instead."):
            for name in _rails(nodes, path):
                add(found.power_sensors, PowerSensor(name, "odpm", (path,)))


def whole_phone(names: list[str]) -> list[str]:
    """The rails that the battery feeds directly, the chip's first. The rest hang on those."""
    direct = [name for name in names if re.match(r"S\d+[MS]_|VSYS", name) and "#" not in name]
    return sorted(direct, key=lambda name: not re.search(_GOVERNED_RAILS, name))[:_MOST_RAILS]


def rail_of(sensor: PowerSensor) -> str:
    return sensor.name.partition(" #")[0]


def mean_watts(sensor: PowerSensor, samples: Samples) -> float:
    """Each rail keeps its own time. It is found by name, since its channel varies."""
    (path,), rail = sensor.paths, rail_of(sensor)
    if len(samples) < 2:
        raise NoNewDataError
    first, last = (_rails(nodes, path) for _, nodes in (samples[0], samples[-1]))
    if rail not in first or rail not in last:
        raise NodeError(path, f"it has no rail named {rail}")
    milliseconds, microjoules = (b - a for a, b in zip(first[rail], last[rail], strict=True))
    if milliseconds <= 0 or microjoules < 0:
        raise NoNewDataError
    return microjoules / milliseconds / 1e3


def _rails(nodes: Nodes, path: str) -> dict[str, tuple[int, int]]:
    rails = {name: (int(ms), int(uj)) for ms, name, uj in _RAIL.findall(nodes.text(path))}
    if not rails:
        raise NodeError(path, "it lists no rails")
    return rails
