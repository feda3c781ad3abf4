"""A recent Snapdragon's memory clock, in kHz. It runs at the highest of many votes.

So it has no one ceiling: a floor leads, and the limits of each monitor that votes follow it. The
GPU and the display vote elsewhere, and can still raise the clock.
"""

from functools import partial

from runtime_bridge.hardware.findings import Findings
from runtime_bridge.hardware.ladders import (
    NO_DRIVER,
    add_clock,
    by_limits,
    ladder,
    readable,
    safe_for_memory,
)
from runtime_bridge.hardware.nodes import Nodes, last_part
from runtime_bridge.hardware.parts import Clock, Undo

_NAME = "DDR"
_FOLDER = f"/sys/devices/system/cpu/bus_dcvs/{_NAME}"
_LISTING, _FLOOR, _VOTE = (
    f"{_FOLDER}/{name}" for name in ("available_frequencies", "boost_freq", "cur_freq")
)
PATTERNS = (_LISTING, _FLOOR, _VOTE, f"{_FOLDER}/*/min_freq", f"{_FOLDER}/*/max_freq")


def find(nodes: Nodes, found: Findings) -> None:
    if _LISTING in nodes:
        with found.trying(f"{_NAME} is left out", NO_DRIVER):
            _find_group(nodes, found)


def _find_group(nodes: Nodes, found: Findings) -> None:
    levels = ladder(_LISTING, nodes.integers(_LISTING), 1000)
    member = partial(Clock, kind="memory", group=_NAME, readback_unit_hz=1000)
    leader = member(
        name=_NAME,
        lock=_FOLDER,
        levels=safe_for_memory(found, _NAME, levels),
        up=(_FLOOR,),
        undo=(Undo(_FLOOR),),
        readback=readable(nodes, _VOTE),
    )
    add_clock(found, nodes, leader)
    for voter in nodes.folders(f"{_FOLDER}/*"):
        if f"{voter}/max_freq" in nodes:
            pinning = by_limits(f"{voter}/min_freq", f"{voter}/max_freq", levels, merged=False)
            name = f"{_NAME}/{last_part(voter)}"
            add_clock(found, nodes, member(name=name, lock=voter, levels=levels, **pinning))
