"""Reads any power sensor, and chooses those whose sum is nearest to the whole device."""

from collections.abc import Iterator, Sequence

from runtime_bridge.hardware import amdgpu, battery, ina3221, nvml, odpm, rapl
from runtime_bridge.hardware.findings import Findings
from runtime_bridge.hardware.parts import Clock, Locate, PowerSensor
from runtime_bridge.hardware.sampling import Samples
from runtime_bridge.plan import PlanRow

_READERS = {
    "amdgpu": amdgpu.mean_watts,
    "battery": battery.mean_watts,
    "ina3221": ina3221.mean_watts,
    "nvml": nvml.mean_watts,
    "odpm": odpm.mean_watts,
    "rapl": rapl.mean_watts,
}


def mean_watts(sensor: PowerSensor, samples: Samples) -> float:
    """Raises `NodeError` or `NoReadingError`, and never passes off a failure as 0 W."""
    return _READERS[sensor.family](sensor, samples)


def plan_rows(sensors: Sequence[PowerSensor], locate: Locate) -> Iterator[PlanRow]:
    """How the C side reads the same sum."""
    if any(sensor.current_unit == "auto" for sensor in sensors):
        yield "power.milliamps_under", battery.MOST_MILLIAMPS
    for sensor in sensors:
        paths = [locate(path) for path in sensor.paths]
        match sensor.family:
            case "battery":
                yield "power", "battery", battery.watts_per_unit(sensor), *paths
            case "ina3221":
                yield "power", "gauge", 1e-3 ** len(paths), *paths
            case "amdgpu":
                yield "power", "gauge", 1e-6, *paths
            case "rapl":
                yield "power", "energy", 1e-6, *paths
            case "odpm":
                yield "power", "rail", *paths, odpm.rail_of(sensor)
            case "nvml":
                yield "power", "nvml", sensor.paths[0].split("/")[2]


def choose(found: Findings, clock: Clock | None, usable: set[str]) -> tuple[str, ...]:
    """No choice holds two sensors that overlap.

    Sensors that work now come first, but a charging battery may be unplugged later.
    """

    def names(family: str) -> list[str]:
        return [sensor.name for sensor in found.power_sensors if sensor.family == family]

    own = [name for name in names("nvml") + names("amdgpu") if clock and name == clock.name]
    card = [name for name in own if name in found.cards]
    host = rapl.packages_and_memory(names("rapl"))
    choices = [
        ina3221.whole_board(names("ina3221")),
        names("battery"),
        card + host * (len(found.cards) == 1 or not card),  # several cards' runs share a host
        card,
        own or [name for name in names("amdgpu") if name not in found.cards],  # holds the CPU's
        odpm.whole_phone(names("odpm")),
    ]
    working = [choice for choice in choices if usable.issuperset(choice)]
    return tuple(next(filter(None, working + choices), ()))
