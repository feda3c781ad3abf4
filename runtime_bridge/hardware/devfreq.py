"""devfreq: Jetson, Rockchip, and Adreno under a mainline kernel, in Hz; Tensor, in kHz."""

import re
from typing import Any, Literal

from runtime_bridge.hardware import kgsl
from runtime_bridge.hardware.findings import Findings
from runtime_bridge.hardware.ladders import (
    MODULE_PREFIX,
    NO_DRIVER,
    add_clock,
    by_limits,
    by_userspace,
    ladder,
    readable,
    safe_for_memory,
)
from runtime_bridge.hardware.nodes import Nodes, last_part
from runtime_bridge.hardware.parts import Clock, Level, Undo

FOLDERS = "/sys/class/devfreq/*"
_NODES = (
    "available_frequencies",
    "available_governors",
    "governor",
    "cur_freq",
    "min_freq",
    "max_freq",
    "userspace/set_freq",
    "exynos_data/debug_scaling_devfreq_min",
    "exynos_data/debug_scaling_devfreq_max",
    "exynos_data/soft_max_freq",
)
_CONNECTORS = "/sys/class/drm/card*-*/status"
PATTERNS = (*(f"{FOLDERS}/{name}" for name in _NODES), f"{MODULE_PREFIX}*", _CONNECTORS)

JETSON_GPU = r"^(57000000\.gpu|17000000\.(gpu|gp10b|gv11b|ga10b)|gpu-gpc-\d+)$"
_MOST_KHZ = 10**7
_JETSON_SETTLE_S = 5e-3  # quoted for the Orin Nano: the new clock acts well after the write


def find(nodes: Nodes, found: Findings) -> None:
    has_kgsl = any(clock.name == kgsl.NAME for clock in found.clocks)
    for folder in nodes.folders(FOLDERS):
        if not (has_kgsl and folder.endswith(kgsl.NAME)):
            with found.trying(f"{last_part(folder)} is left out", NO_DRIVER):
                add_clock(found, nodes, _clock(nodes, found, folder))


def _clock(nodes: Nodes, found: Findings, folder: str) -> Clock:
    name, listing = last_part(folder), f"{folder}/available_frequencies"
    listed, kind = nodes.integers(listing), _kind(name.lower())
    unit_hz = 1000 if ".devfreq_" in name and max(listed) < _MOST_KHZ else 1
    levels = ladder(listing, listed, unit_hz)
    pinning = _pinning(nodes, folder, levels)
    if kind == "memory":
        levels = safe_for_memory(found, name, levels, _display_need_hz(nodes, folder))
    return Clock(
        name=name,
        kind=kind,
        lock=folder,
        levels=levels,
        readback_unit_hz=unit_hz,
        settle_s=_JETSON_SETTLE_S if re.match(JETSON_GPU, name) else 0.0,
        **pinning,
    )


def _display_need_hz(nodes: Nodes, folder: str) -> int:
    """A cap overrides what Rockchip's governor keeps for a display, which an idle board shows."""
    has_display = any(nodes.label(path) == "connected" for path in nodes.matching(_CONNECTORS))
    knows_need = has_display and nodes.label(f"{folder}/governor") == "dmc_ondemand"
    return (nodes.optional_integer(f"{folder}/cur_freq") or 0) if knows_need else 0


def _pinning(nodes: Nodes, folder: str, levels: tuple[Level, ...]) -> dict[str, Any]:
    """The module if it is loaded; else the limits, which work under every governor."""
    if (module := MODULE_PREFIX + last_part(folder)) in nodes:
        return {"driver": "module", "device": module}
    governor, speed = f"{folder}/governor", f"{folder}/userspace/set_freq"
    limits = f"{folder}/min_freq", f"{folder}/max_freq"
    readback = {"readback": readable(nodes, f"{folder}/cur_freq")}
    # Tensor's driver gives root a vote apart from the one that Android's power service writes.
    floor, ceiling = (f"{folder}/exynos_data/debug_scaling_devfreq_{end}" for end in ("min", "max"))
    if readable(nodes, floor) and readable(nodes, ceiling):
        soft_cap = {"mode_cap": readable(nodes, f"{folder}/exynos_data/soft_max_freq")}
        return by_limits(floor, ceiling, levels, merged=False) | readback | soft_cap
    is_userspace = nodes.label(governor) == "userspace"
    offers_userspace = is_userspace or "userspace" in nodes.words(f"{folder}/available_governors")
    has_limits = all(path in nodes for path in limits)
    if (is_userspace and readable(nodes, speed)) or (offers_userspace and not has_limits):
        return by_userspace(nodes, governor, speed, limits, levels) | readback
    pinning = by_limits(*limits, levels)
    if is_userspace and (now := nodes.optional_integer(f"{folder}/cur_freq")):
        # With no speed ever set, that governor keeps whichever level it had last.
        (floor, ceiling), (open_floor, *rest) = limits, pinning["undo"]
        back = Undo(ceiling, "fixed", str(now)), Undo(floor, "fixed", str(now))
        pinning["undo"] = (open_floor, *back, open_floor, *rest)
    return pinning | readback


def _kind(name: str) -> Literal["gpu", "npu", "memory", "other"]:
    if re.search(r"^(dmc|bwmgr)$|devfreq_mif$", name):
        return "memory"
    # Thor's video decoder is gpu-nvd-0, and Qualcomm's bus votes carry their client's name.
    if re.search(r"nvd|bw|busmon|llcc|ddr|lat", name):
        return "other"
    if re.search(r"gpu|gp10b|gv11b|ga10b|mali|g3d|kgsl-3d", name):
        return "gpu"
    return "npu" if "npu" in name else "other"
