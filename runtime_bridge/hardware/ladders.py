"""What the families of clocks share: lists of levels, and the two ways to pin one."""

from collections.abc import Iterable
from typing import Any

from runtime_bridge.hardware.findings import GET_ROOT, Findings, add
from runtime_bridge.hardware.nodes import DENIED, MISSING, READ_ONLY, NodeError, Nodes
from runtime_bridge.hardware.parts import LEAST_HZ, MOST_HZ, Clock, Level, Undo, Write
from tmpc.options import MAX_LEVELS

MODULE_PREFIX = "/dev/tmpc-"
NO_DRIVER = "Check that its driver has loaded, then probe again."
_SPREAD_STEPS = 11


def ladder(path: str, values: Iterable[int], unit_hz: int) -> tuple[Level, ...]:
    """Ascending, whichever way the driver lists them. A zero ends some drivers' tables."""
    listed = sorted(set(values) - {0})
    if not listed or not LEAST_HZ <= listed[0] * unit_hz <= listed[-1] * unit_hz <= MOST_HZ:
        raise NodeError(path, "it does not list frequencies from 1 MHz to 100 GHz")
    if len(listed) > MAX_LEVELS:
        last = len(listed) - 1
        listed = [listed[step * last // (MAX_LEVELS - 1)] for step in range(MAX_LEVELS)]
    return tuple(Level(value * unit_hz, value) for value in listed)


def spread(path: str, least: int, most: int, *, step: int, unit_hz: int) -> tuple[Level, ...]:
    """For a driver that lists no levels, and takes any multiple of `step` between two limits."""
    evenly = (least + (most - least) * index / _SPREAD_STEPS for index in range(_SPREAD_STEPS))
    rounded = (round(value / step) * step for value in evenly)
    return ladder(path, [least, *(each for each in rounded if least < each < most), most], unit_hz)


def safe_for_memory(
    found: Findings, name: str, levels: tuple[Level, ...], display_hz: int = 0
) -> tuple[Level, ...]:
    """Slow memory can starve a display or stall a board. Half of the top is assumed to be safe."""
    least_hz = min(max(levels[-1].hz / 2, display_hz), levels[-1].hz)
    kept = tuple(level for level in levels if level.hz >= least_hz)
    if kept != levels:
        problem = f"{name}'s levels under {kept[0].hz / 1e6:g} MHz are left out"
        if display_hz == least_hz:
            remedy = "If the board was busy, probe again while it is idle."
            found.note(f"{problem}: it runs at that now, and feeds a display", remedy)
        else:
            remedy = "Half of the top is assumed to be safe. If the picture breaks up, delete more."
            found.note(f"{problem}: slow memory can starve a display or stall the device", remedy)
    return kept


def by_limits(
    floor: str, ceiling: str, levels: tuple[Level, ...], *, merged: bool = True
) -> dict[str, Any]:
    """Pins by closing both limits on the level. The one that leads moves first: none cross.

    Limits that are `merged` show the kernel's own requests too, and not only what was written.
    """
    lowest, highest = str(levels[0].value), str(levels[-1].value)
    back = [Undo(ceiling, "limit", highest), Undo(floor, "limit", lowest)]
    return {
        "take": (Write(floor, lowest),),
        "up": (ceiling, floor),
        "down": (floor, ceiling),
        "undo": (Undo(floor, "fixed", lowest), *(u if merged else Undo(u.path) for u in back)),
        "ceiling": ceiling,
    }


def by_userspace(
    nodes: Nodes, governor: str, speed: str, limits: tuple[str, str], levels: tuple[Level, ...]
) -> dict[str, Any]:
    """Pins with one write to the `userspace` governor, under a ceiling that is left alone."""
    (floor, ceiling), lowest = limits, str(levels[0].value)
    # Under another governor cpufreq's node stays, and refuses the "<unsupported>" that it shows.
    stays = speed in nodes and nodes.label(governor) != "userspace"
    take = [Write(governor, "userspace")]
    undo = [Undo(governor), Undo(speed, "saved" if stays else "optional")]
    if floor in nodes:
        take.append(Write(floor, lowest))
        undo.append(Undo(floor, "limit", lowest))
    return {"take": take, "up": (speed,), "undo": undo, "cap": readable(nodes, ceiling)}


def readable(nodes: Nodes, path: str) -> str | None:
    return None if nodes.optional_integer(path) is None else path


def add_clock(found: Findings, nodes: Nodes, clock: Clock) -> None:
    """Lists the clock even if it cannot be set as things are, and says what is in the way."""
    add(found.clocks, clock)
    needed = [undo.path for undo in clock.undo if undo.mode != "optional"]
    if clock.driver == "module" and clock.device is not None:
        needed = [clock.device]
    if obstacle := _obstacle(nodes, clock, needed):
        is_denied = obstacle.fault in (DENIED, READ_ONLY)
        found.obstacles[clock.name] = DENIED if is_denied else str(obstacle)
        found.note(f"{clock.name} cannot be set: {obstacle}", GET_ROOT if is_denied else NO_DRIVER)
    for path in clock.limits:
        shown = nodes.optional_integer(path)
        if clock.kind == "memory" and shown and shown < clock.levels[0].value:
            found.obstacles[clock.name] = problem = f"{path} caps it under its safe floor"
            found.note(f"{clock.name} cannot be set: {problem}", "tmpc does not lift a cap.")
        elif (cap_hz := clock.hz_under(shown)) < clock.levels[-1].hz:
            found.note(
                f"{clock.name} is capped at {cap_hz / 1e6:g} MHz by {path}",
                "tmpc stays under a cap. To lift it, let the device cool, choose a higher power "
                "mode, or run `tmpc restore` if a killed run left it.",
            )


def _obstacle(nodes: Nodes, clock: Clock, needed: list[str]) -> NodeError | None:
    for path in needed:
        if path not in nodes:
            return NodeError(path, MISSING)
        try:
            if clock.driver == "files":
                nodes.text(path)  # what cannot be read cannot be put back
        except NodeError as error:
            return error
        if not nodes[path].writable:
            return NodeError(path, READ_ONLY)
    return None
