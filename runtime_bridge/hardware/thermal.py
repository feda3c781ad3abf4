"""Thermal zones, which are chosen by their type, since their numbers move."""

import re

from runtime_bridge.hardware import kgsl
from runtime_bridge.hardware.findings import Findings, add
from runtime_bridge.hardware.nodes import NodeError, Nodes, last_part
from runtime_bridge.hardware.parts import Clock, Thermometer

_ZONES = "/sys/class/thermal/thermal_zone*"
_HOTTEST_ADRENO_ZONE = f"{kgsl.FOLDER}/temp"
PATTERNS = (f"{_ZONES}/type", f"{_ZONES}/temp", _HOTTEST_ADRENO_ZONE)

# Qualcomm shows the battery's charge, current and voltage as zones.
_NOT_A_TEMPERATURE = r"^socd?$|(^|[-_])(ibat|vbat|vph|bcl)"
_NEAR = {
    "gpu": ("gpu|g3d|mali",),
    "npu": ("npu|nsp",),
    "cpu": ("cpu|x86_pkg|big",),
    "memory": (),
    "other": (),
}


def find(nodes: Nodes, found: Findings) -> None:
    for zone in nodes.folders(_ZONES):
        name = nodes.label(f"{zone}/type", last_part(zone))
        if not re.search(_NOT_A_TEMPERATURE, name.lower()):
            remedy = "It is skipped, as the zone of a part that is absent or asleep should be."
            with found.trying(f"{name} gives no temperature", remedy):
                add(found.thermometers, thermometer(nodes, name, f"{zone}/temp"))
    if nodes.optional_integer(_HOTTEST_ADRENO_ZONE):
        with found.trying(f"{kgsl.NAME} gives no temperature", "A GPU zone serves as well."):
            add(found.thermometers, thermometer(nodes, kgsl.NAME, _HOTTEST_ADRENO_ZONE))


def celsius(sensor: Thermometer, nodes: Nodes) -> float:
    return round(nodes.integer(sensor.path) * sensor.celsius_per_unit, 3)


def nearest(clock: Clock, thermometers: list[Thermometer], nodes: Nodes) -> Thermometer | None:
    """The hottest thermometer on the clock's part of the chip, or else on the chip."""
    own = f"^{re.escape(clock.name.lower())}$"
    others = () if clock.driver == "nvml" else (*_NEAR[clock.kind], "^(soc|tj|package|x86_pkg)")
    for pattern in (own, *others):
        if near := [one for one in thermometers if re.search(pattern, one.name.lower())]:
            return max(near, key=lambda one: celsius(one, nodes))
    return None


def thermometer(nodes: Nodes, name: str, path: str) -> Thermometer:
    """Fixes the unit once. It should be millidegrees, but some kernels use degrees or tenths."""
    shown = nodes.integer(path)
    scale = 0.001 if not -300 < shown < 1500 else 0.1 if shown > 150 else 1.0
    # Zones that are off show 0, -40, -256 or -273 degrees, which must not pass for headroom.
    if shown == 0 or not -40 < shown * scale <= 150:
        raise NodeError(path, f"{shown} is not a temperature")
    return Thermometer(name, path, scale)
