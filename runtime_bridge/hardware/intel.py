"""Intel's GPUs under i915 and xe. Both take MHz, and list no levels."""

from typing import NamedTuple

from runtime_bridge.hardware.findings import Findings
from runtime_bridge.hardware.ladders import NO_DRIVER, add_clock, by_limits, readable, spread
from runtime_bridge.hardware.nodes import Nodes, last_part
from runtime_bridge.hardware.parts import Clock, Undo


class _Paths(NamedTuple):
    least: str
    most: str
    floor: str
    ceiling: str
    actual: str
    boost: str  # only i915 has it


_CARDS = "/sys/class/drm/card*"
_I915 = _Paths("RPn", "RP0", "min", "max", "act", "boost")
_LAYOUTS = (
    ("i915", [f"gt/gt0/rps_{name}_freq_mhz" for name in _I915]),
    ("i915", [f"gt_{name}_freq_mhz" for name in _I915]),  # older kernels have only these
    ("xe", [f"device/tile0/gt0/freq0/{name.lower()}_freq" for name in _I915]),
)
PATTERNS = tuple(f"{_CARDS}/{name}" for _, names in _LAYOUTS for name in names)

_STEP_MHZ = 50


def find(nodes: Nodes, found: Findings) -> None:
    for card in nodes.folders(_CARDS):
        for driver, names in _LAYOUTS:
            if (paths := _Paths(*(f"{card}/{name}" for name in names))).most in nodes:
                with found.trying(f"{last_part(card)} is left out", NO_DRIVER):
                    add_clock(found, nodes, _clock(nodes, card, driver, paths))
                break


def _clock(nodes: Nodes, card: str, driver: str, paths: _Paths) -> Clock:
    least, most = nodes.integer(paths.least), nodes.integer(paths.most)
    levels = spread(paths.most, least, most, step=_STEP_MHZ, unit_hz=10**6)
    pinning = by_limits(paths.floor, paths.ceiling, levels, merged=False)
    if paths.boost in nodes:  # where i915 goes, past its ceiling, whenever a program waits for it
        for key, last in (("up", paths.boost), ("down", paths.boost), ("undo", Undo(paths.boost))):
            pinning[key] += (last,)
    return Clock(
        name=f"{driver}-{last_part(card)}",
        kind="gpu",
        lock=card,
        levels=levels,
        readback=readable(nodes, paths.actual),
        readback_unit_hz=1e6,
        **pinning,
    )
