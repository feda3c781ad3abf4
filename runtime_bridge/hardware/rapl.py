"""Intel's and AMD's energy counters."""

import math

from runtime_bridge.hardware.findings import Findings, add
from runtime_bridge.hardware.nodes import Nodes, last_part
from runtime_bridge.hardware.parts import PowerSensor
from runtime_bridge.hardware.sampling import Samples, rate_of

_ZONES = "/sys/class/powercap/intel-rapl:*"
PATTERNS = tuple(f"{_ZONES}/{name}" for name in ("name", "energy_uj", "max_energy_range_uj"))
_SAME_COUNT_UJ = 20e6  # what a socket can use between two reads


def find(nodes: Nodes, found: Findings) -> None:
    first_dies_uj: dict[str, int] = {}
    for zone in nodes.folders(_ZONES):
        paths = f"{zone}/energy_uj", f"{zone}/max_energy_range_uj"
        name = nodes.label(f"{zone}/name", last_part(zone))
        # AMD shows its one counter for a socket under each die. Intel's dies have their own.
        package, is_die, _ = name.partition("-die-")
        if is_die:  # without root they cannot be told apart, and AMD's are far more common
            count_uj = nodes.optional_integer(paths[0]) or 0
            if abs(count_uj - first_dies_uj.get(package, -math.inf)) < _SAME_COUNT_UJ:
                continue
            first_dies_uj.setdefault(package, count_uj)
        add(found.power_sensors, PowerSensor(name, "rapl", paths))


def mean_watts(sensor: PowerSensor, samples: Samples) -> float:
    energy, span = sensor.paths
    wraps_at = samples[0][1].optional_integer(span) if samples else None
    return rate_of(samples, lambda nodes: nodes.integer(energy), wraps_at) / 1e6


def packages_and_memory(names: list[str]) -> list[str]:
    """A package holds its cores and its GPU, but not its DRAM. `psys` holds them all."""
    return [name for name in names if name.startswith(("package", "dram"))]
