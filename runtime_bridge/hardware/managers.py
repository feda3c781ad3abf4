"""Other programs that manage the clocks. They are known by their files, and never called."""

import re
from typing import NamedTuple

from runtime_bridge.hardware import devfreq, emc
from runtime_bridge.hardware.findings import Findings
from runtime_bridge.hardware.nodes import Nodes, last_part, printable


class _Manager(NamedTuple):
    name: str
    files: tuple[str, ...]
    mode: str  # finds its present mode in those files
    advice: str
    sets_cpus: bool = True  # again and again, and not only when the user asks


_KEPT = (
    "tmpc stays under its limits, keeps any that it changes, and leaves the CPUs' governor to it."
)
_MANAGERS = (
    _Manager(
        "nvpmodel",
        ("/var/lib/nvpmodel/status", *emc.POWER_MODES),
        r"pmode:0*(\d+)",
        "tmpc stays under its caps. Probe again after a change of mode, which may stop cores.",
        sets_cpus=False,
    ),
    _Manager(
        "power-profiles-daemon",
        ("/var/lib/power-profiles-daemon/state.ini", "/usr/libexec/power-profiles-daemon"),
        r"(?m)^Profile=([a-z-]+)",
        _KEPT,
    ),
    _Manager("TLP", ("/run/tlp/run.conf", "/run/tlp/last_pwr", "/etc/tlp.conf"), "", _KEPT),
    _Manager("thermald", ("/run/thermald/thermald.pid",), "", _KEPT),
    _Manager(
        "Android's power service",
        ("/system/build.prop", "/vendor/etc/powerhint.json", "/vendor/etc/powerhint.xml"),
        "",
        _KEPT,
    ),
)
PATTERNS = tuple(path for manager in _MANAGERS for path in manager.files)


def find(nodes: Nodes, found: Findings) -> None:
    for manager in _MANAGERS:
        if files := [path for path in manager.files if path in nodes]:
            mode = re.search(manager.mode, nodes[files[0]].text or "") if manager.mode else None
            state = f", in mode {printable(mode[1])}" if mode else ""
            found.managers.append(manager.name)
            found.cpus_are_managed |= manager.sets_cpus
            found.note(f"{manager.name} also manages the clocks{state}", manager.advice)
    if any(_is_pinned_jetson_gpu(nodes, folder) for folder in nodes.folders(devfreq.FOLDERS)):
        found.managers.append("jetson_clocks")
        found.note(
            "jetson_clocks, or a like script, has pinned the GPU",
            "tmpc goes below that pin only while a model works, and then puts it back. "
            "`jetson_clocks --restore` lets the board save power while idle.",
        )


def _is_pinned_jetson_gpu(nodes: Nodes, folder: str) -> bool:
    floor, ceiling = (nodes.optional_integer(f"{folder}/{end}_freq") for end in ("min", "max"))
    return bool(re.match(devfreq.JETSON_GPU, last_part(folder)) and floor and floor == ceiling)
