"""AMD's GPUs and their sensors. An APU takes limits in MHz, and a card the index of a level."""

import re
from typing import Any

from runtime_bridge.hardware import thermal
from runtime_bridge.hardware.findings import Findings, add
from runtime_bridge.hardware.ladders import NO_DRIVER, add_clock, ladder, spread
from runtime_bridge.hardware.nodes import Nodes, last_part
from runtime_bridge.hardware.parts import Clock, Level, PowerSensor, Undo, Write
from runtime_bridge.hardware.sampling import Samples, mean_of

_CARDS = "/sys/class/drm/card*"
_MODE, _RANGE, _TABLE = (
    f"device/{name}"
    for name in ("power_dpm_force_performance_level", "pp_od_clk_voltage", "pp_dpm_sclk")
)
_CLOCK, _HEAT, _NORTHBRIDGE, *_POWERS = (
    f"device/hwmon/hwmon*/{name}"
    for name in ("freq1_input", "temp1_input", "in1_input", "power1_input", "power1_average")
)
_NODES = (_MODE, _RANGE, _TABLE, _CLOCK, _HEAT, _NORTHBRIDGE, *_POWERS)
PATTERNS = tuple(f"{_CARDS}/{name}" for name in _NODES)

_STEP_MHZ = 50
_FINE_GRAINED_ROWS = 3


def find(nodes: Nodes, found: Findings) -> None:
    cards = [card for card in nodes.folders(_CARDS) if f"{card}/{_MODE}" in nodes]
    for card in sorted(cards, key=lambda card: _is_apu(nodes, card)):
        name = f"amdgpu-{last_part(card)}"
        if not _is_apu(nodes, card):
            found.cards.add(name)
        with found.trying(f"{name} is left out", NO_DRIVER):
            _find_clock(nodes, found, card, name)
        for path in nodes.matching(f"{card}/{_HEAT}"):
            with found.trying(f"{name} gives no temperature", "Probe again while it is awake."):
                add(found.thermometers, thermal.thermometer(nodes, name, path))
        # A chip answers through one of the two, though both may be there.
        gauges = [path for power in _POWERS for path in nodes.matching(f"{card}/{power}")]
        for path in sorted(gauges, key=lambda path: not nodes.optional_integer(path))[:1]:
            add(found.power_sensors, PowerSensor(name, "amdgpu", (path,)))


def mean_watts(sensor: PowerSensor, samples: Samples) -> float:
    return mean_of(samples, lambda nodes: nodes.integer(sensor.paths[0])) / 1e6


def _is_apu(nodes: Nodes, card: str) -> bool:
    return bool(_apu_range(nodes, card) or nodes.matching(f"{card}/{_NORTHBRIDGE}"))


def _apu_range(nodes: Nodes, card: str) -> re.Match[str] | None:
    """On a card with memory and voltages of its own, that range is for overclocking."""
    text = " ".join(nodes.words(f"{card}/{_RANGE}")).upper()
    span = re.search(r"OD_RANGE: SCLK: (\d{1,5})MHZ (\d{1,5})MHZ", text)
    return None if re.search("MCLK|UCLK|VDD", text) else span


def _find_clock(nodes: Nodes, found: Findings, card: str, name: str) -> None:
    mode = f"{card}/{_MODE}"
    if (shown := nodes.label(mode)) in ("low", "profile_min_sclk"):
        remedy = "tmpc does not lift a cap. Choose a higher power profile, and probe again."
        found.note(f"{name} is left out: {mode} is {shown}", remedy)
        return
    if shown == "manual":
        remedy = "A run resets its limits to the driver's defaults. Set them again afterwards."
        found.note(f"{name} has been set by hand: {mode} is manual", remedy)
    if span := _apu_range(nodes, card):
        pinning = _by_commands(f"{card}/{_RANGE}", int(span[1]), int(span[2]))
    else:
        pinning = _by_index(nodes, found, f"{card}/{_TABLE}", name)
    # The driver takes both kinds of write only in manual mode, and so too their undoing.
    pinning["undo"] = (Undo(mode, "fixed", "manual"), *pinning["undo"], Undo(mode))
    readback = next(iter(nodes.matching(f"{card}/{_CLOCK}")), None)
    take = (Write(mode, "manual"),)
    clock = Clock(name=name, kind="gpu", lock=card, take=take, readback=readback, **pinning)
    add_clock(found, nodes, clock)


def _by_commands(node: str, least_mhz: int, most_mhz: int) -> dict[str, Any]:
    return {
        "levels": spread(node, least_mhz, most_mhz, step=_STEP_MHZ, unit_hz=10**6),
        "commands": tuple(Write(node, command) for command in ("s 0 {}", "s 1 {}", "c")),
        "undo": (Undo(node, "fixed", "r"), Undo(node, "fixed", "c")),
    }


def _by_index(nodes: Nodes, found: Findings, table: str, name: str) -> dict[str, Any]:
    rows = re.findall(r"^(\d\d?): *(\d{1,5})mhz", nodes.text(table).lower(), re.MULTILINE)
    # A fine-grained table has only its ends, and between them shows the clock of the moment.
    if len(rows) <= _FINE_GRAINED_ROWS:
        rows = rows[:1] + rows[-1:]
        remedy = "Expect a small saving. tmpc does not use overdrive, which holds your own tuning."
        found.note(f"{name} offers only its slowest and fastest levels in {table}", remedy)
    index_at = {int(mhz): int(index) for index, mhz in rows}
    levels = tuple(Level(mhz.hz, index_at[mhz.value]) for mhz in ladder(table, index_at, 10**6))
    everything = " ".join(map(str, range(levels[-1].value + 1)))
    return {"levels": levels, "up": (table,), "undo": (Undo(table, "fixed", everything),)}
