"""The battery: the whole device's power, but only while it is unplugged."""

from dataclasses import replace

from runtime_bridge.hardware.findings import Findings, add
from runtime_bridge.hardware.nodes import Nodes, last_part
from runtime_bridge.hardware.parts import PowerSensor
from runtime_bridge.hardware.sampling import NoReadingError, Samples, mean_of

_SUPPLIES = "/sys/class/power_supply/*"
_NODES = ("type", "scope", "status", "current_now", "voltage_now", "power_now")
PATTERNS = tuple(f"{_SUPPLIES}/{name}" for name in _NODES)

_UNPLUG = (
    "Unplug it. To keep adb, run `adb tcpip 5555` and `adb connect ADDRESS` first, "
    "or use wireless debugging."
)
MOST_MILLIAMPS = 10_000  # no phone draws 10 A, and none that is awake draws under 10 mA
_MOST_MILLIVOLTS = 100_000


def find(nodes: Nodes, found: Findings) -> None:
    batteries = [folder for folder in nodes.folders(_SUPPLIES) if _is_battery(nodes, folder)]
    # Android shows one battery through several gauges and chargers.
    packs = [one for one in batteries if last_part(one) == "battery"] or batteries
    for folder in packs:
        name, status = last_part(folder), f"{folder}/status"
        if f"{folder}/current_now" not in nodes and f"{folder}/power_now" in nodes:
            sensor = PowerSensor(name, "battery", (status, f"{folder}/power_now"))
        else:
            paths = (status, f"{folder}/current_now", f"{folder}/voltage_now")
            sensor = PowerSensor(name, "battery", paths, current_unit="auto", cells=1)
        others = tuple(f"{other}/status" for other in packs if other != folder)
        add(found.power_sensors, replace(sensor, other_packs=others))


def mean_watts(sensor: PowerSensor, samples: Samples) -> float:
    """The status gives the direction, since gauges differ on the sign of the current."""
    require_status(sensor, samples, ("discharging", "not charging"))
    scale = watts_per_unit(with_unit(sensor, samples))

    def watts(nodes: Nodes) -> float:
        if _is_standing_by(sensor, nodes):
            return 0.0
        if len(sensor.paths) == 2:
            return abs(nodes.integer(sensor.paths[1])) * scale
        current, shown = (abs(nodes.integer(path)) for path in sensor.paths[1:])
        return current * shown * (1e3 if shown < _MOST_MILLIVOLTS else 1) * scale

    return mean_of(samples, watts)


def watts_per_unit(sensor: PowerSensor) -> float:
    """Of its power, or of its current times its voltage in microvolts."""
    if len(sensor.paths) == 2:
        return 1e-6
    return (1e-9 if sensor.current_unit == "mA" else 1e-12) * (sensor.cells or 1)


def require_status(
    sensor: PowerSensor, samples: Samples, allowed: tuple[str, ...] = ("discharging",)
) -> None:
    """By default, that the battery alone powered the device throughout."""

    def check(nodes: Nodes) -> float:
        nodes.text(sensor.paths[0])
        status = nodes.label(sensor.paths[0])
        if status.lower() not in allowed and not _is_standing_by(sensor, nodes):
            raise NoReadingError(
                f"its status is {status!r}, so it does not show what the device draws", _UNPLUG
            )
        return 0.0

    mean_of(samples, check)


def with_unit(sensor: PowerSensor, samples: Samples) -> PowerSensor:
    """Settles the current's unit. Its size tells only while the battery is discharging."""
    if sensor.current_unit != "auto":
        return sensor
    currents = [
        abs(nodes.optional_integer(sensor.paths[1]) or 0)
        for _, nodes in samples
        if nodes.label(sensor.paths[0]).lower() == "discharging"
    ]
    if not any(currents):
        return sensor
    return replace(sensor, current_unit="mA" if max(currents) < MOST_MILLIAMPS else "uA")


def _is_standing_by(sensor: PowerSensor, nodes: Nodes) -> bool:
    """A laptop drains its packs one after the other."""
    statuses = (sensor.paths[0], *sensor.other_packs)
    own, *others = (nodes.label(path).lower() == "discharging" for path in statuses)
    return any(others) and not own


def _is_battery(nodes: Nodes, folder: str) -> bool:
    by_name = "battery" if last_part(folder).lower().startswith("bat") else ""
    is_accessory = nodes.label(f"{folder}/scope").lower() == "device"
    return nodes.label(f"{folder}/type", by_name).lower() == "battery" and not is_accessory
