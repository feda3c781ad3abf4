"""cpufreq, in kHz, and the CPU's instruction counter."""

from collections.abc import Iterator
from dataclasses import replace

from runtime_bridge.hardware.findings import Findings
from runtime_bridge.hardware.ladders import (
    NO_DRIVER,
    add_clock,
    by_limits,
    by_userspace,
    ladder,
    readable,
    spread,
)
from runtime_bridge.hardware.nodes import Nodes, last_part
from runtime_bridge.hardware.parts import Clock, Counter, Event, Level

_FOLDERS = "/sys/devices/system/cpu/cpufreq/policy*"
_NODES = (
    "scaling_available_frequencies",
    "scaling_boost_frequencies",
    "scaling_available_governors",
    "scaling_driver",
    "scaling_governor",
    "scaling_setspeed",
    "scaling_cur_freq",
    "scaling_min_freq",
    "scaling_max_freq",
    "cpuinfo_min_freq",
    "cpuinfo_max_freq",
    "amd_pstate_lowest_nonlinear_freq",
)
_PARANOIA = "/proc/sys/kernel/perf_event_paranoid"
_PMUS = ("/sys/bus/event_source/devices/cpu*/type", "/sys/bus/event_source/devices/armv*/type")
PATTERNS = (*(f"{_FOLDERS}/{name}" for name in _NODES), _PARANOIA, *_PMUS)

_P_STATE_KHZ = 100_000
# These show a core's measured average, which says little of an idle core's level.
_AVERAGING_DRIVERS = ("intel_pstate", "amd-pstate-epp")
_PEER_RATIO = 0.85  # of two policies' tops; a chip's little cores are mostly further off


def find(nodes: Nodes, found: Findings) -> None:
    policies = []
    for folder in nodes.folders(_FOLDERS):
        with found.trying(f"{last_part(folder)} is left out", NO_DRIVER):
            policies.append(_clock(nodes, folder, found.cpus_are_managed))
    for clock in _grouped(policies):
        add_clock(found, nodes, clock)
    if any(nodes.matching(pattern) for pattern in _PMUS):
        found.counters.append(Counter("perf", (Event(0, 1),)))
        if (paranoia := nodes.optional_integer(_PARANOIA) or 0) > 2:
            found.note(
                f"Only root may read the CPU's counters: {_PARANOIA} is {paranoia}",
                "Run `sysctl kernel.perf_event_paranoid=2`; on Android, "
                "`setprop security.perf_harden 0`. Without counters, tmpc works from timing alone.",
            )


def _grouped(policies: list[Clock]) -> Iterator[Clock]:
    """Fastest first. A model's threads spread over a class of core, so each class is a group."""
    leader = None
    for clock in sorted(policies, key=lambda clock: -clock.levels[-1].hz):
        if leader is None or clock.levels[-1].hz < _PEER_RATIO * leader.levels[-1].hz:
            leader = clock
        yield replace(clock, group=leader.name)


def _clock(nodes: Nodes, folder: str, is_managed: bool) -> Clock:
    levels = _levels(nodes, folder)
    limits = f"{folder}/scaling_min_freq", f"{folder}/scaling_max_freq"
    speed = f"{folder}/scaling_setspeed"
    offers_userspace = "userspace" in nodes.words(f"{folder}/scaling_available_governors")
    # Limits are applied by deferred work, so the synchronous route comes first. But a power
    # manager would put its own governor back, or lose that governor's tuning.
    if speed in nodes and offers_userspace and not is_managed:
        pinning = by_userspace(nodes, f"{folder}/scaling_governor", speed, limits, levels)
    else:
        pinning = by_limits(*limits, levels)
    is_averaged = nodes.label(f"{folder}/scaling_driver") in _AVERAGING_DRIVERS
    return Clock(
        name=last_part(folder),
        kind="cpu",
        lock=folder,
        levels=levels,
        readback=None if is_averaged else readable(nodes, f"{folder}/scaling_cur_freq"),
        readback_unit_hz=1000,
        **pinning,
    )


def _levels(nodes: Nodes, folder: str) -> tuple[Level, ...]:
    if nodes.words(listing := f"{folder}/scaling_available_frequencies"):
        # The fastest levels may be listed apart. They count while boost is on.
        boosts, most = f"{folder}/scaling_boost_frequencies", f"{folder}/cpuinfo_max_freq"
        listed = nodes.integers(boosts) if nodes.words(boosts) else []
        usable = [khz for khz in listed if khz <= (nodes.optional_integer(most) or 0)]
        return ladder(listing, [*nodes.integers(listing), *usable], 1000)
    # intel_pstate and amd-pstate list no levels.
    least, top = (nodes.integer(f"{folder}/cpuinfo_{end}_freq") for end in ("min", "max"))
    # Under the kernel's governors, amd-pstate lifts any lower floor to this.
    if nodes.label(f"{folder}/scaling_driver") == "amd-pstate":
        least = nodes.optional_integer(f"{folder}/amd_pstate_lowest_nonlinear_freq") or least
    return spread(f"{folder}/cpuinfo_max_freq", least, top, step=_P_STATE_KHZ, unit_hz=1000)
