"""The Pixel's Mali, which has nodes of its own, in kHz."""

from runtime_bridge.hardware.findings import Findings
from runtime_bridge.hardware.ladders import NO_DRIVER, add_clock, by_limits, ladder, readable
from runtime_bridge.hardware.nodes import Nodes, last_part
from runtime_bridge.hardware.parts import Clock

_FOLDERS = "/sys/devices/platform/*.mali"
_NODES = (
    "available_frequencies",
    "cur_freq",
    "scaling_min_freq",
    "scaling_max_freq",
    "hint_min_freq",
    "hint_max_freq",
)
PATTERNS = tuple(f"{_FOLDERS}/{name}" for name in _NODES)


def find(nodes: Nodes, found: Findings) -> None:
    for folder in nodes.folders(_FOLDERS):
        with found.trying(f"{last_part(folder)} is left out", NO_DRIVER):
            add_clock(found, nodes, _clock(nodes, folder))


def _clock(nodes: Nodes, folder: str) -> Clock:
    listing = f"{folder}/available_frequencies"
    levels = ladder(listing, nodes.integers(listing), 1000)
    # Android's power service rewrites the hint pair, so that is the second choice.
    only_hints = f"{folder}/scaling_min_freq" not in nodes and f"{folder}/hint_min_freq" in nodes
    pair = f"{folder}/{'hint' if only_hints else 'scaling'}"
    return Clock(
        name=last_part(folder),
        kind="gpu",
        lock=folder,
        levels=levels,
        readback=readable(nodes, f"{folder}/cur_freq"),
        readback_unit_hz=1000,
        **by_limits(f"{pair}_min_freq", f"{pair}_max_freq", levels, merged=False),
    )
