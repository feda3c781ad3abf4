"""A Jetson Orin's memory clock, which belongs to its firmware and is reached through debugfs."""

from runtime_bridge.hardware.findings import Findings
from runtime_bridge.hardware.ladders import NO_DRIVER, add_clock, ladder, readable, safe_for_memory
from runtime_bridge.hardware.nodes import Nodes
from runtime_bridge.hardware.parts import Clock, Undo, Write

_FOLDER = "/sys/kernel/debug/bpmp/debug"
_RATE, _MOST, _LOCK = (f"{_FOLDER}/clk/emc/{n}" for n in ("rate", "max_rate", "mrq_rate_locked"))
_HALT, _LISTING = f"{_FOLDER}/bwmgr/bwmgr_halt", f"{_FOLDER}/emc/possible_rates"
POWER_MODES = ("/sys/kernel/nvpmodel_clk_cap/emc", "/sys/kernel/nvpmodel_emc_cap/emc_iso_cap")
PATTERNS = (_RATE, _MOST, _LOCK, _HALT, _LISTING, *POWER_MODES)
_SETTLE_S = 8e-3  # quoted for the Orin Nano


def find(nodes: Nodes, found: Findings) -> None:
    if any(clock.kind == "memory" for clock in found.clocks):
        return  # Thor's, which devfreq sets through the kernel's own requests
    if _RATE in nodes:
        with found.trying("emc is left out", NO_DRIVER):
            add_clock(found, nodes, _clock(nodes, found))
    elif any(path in nodes for path in POWER_MODES):
        found.note(f"The memory's clock is hidden: {_RATE} cannot be seen", "Probe as root.")


def _clock(nodes: Nodes, found: Findings) -> Clock:
    listed_hz = [1000 * int(khz) for khz in nodes.words(_LISTING) if khz.isdecimal()]
    # A lock would override the power mode, and hides its cap while it lasts.
    mode_cap = next(filter(None, (readable(nodes, path) for path in POWER_MODES)), None)
    most_hz = (mode_cap and nodes.optional_integer(mode_cap)) or max(listed_hz, default=0)
    levels = ladder(_LISTING, (hz for hz in listed_hz if hz <= most_hz), 1)
    # Unless it is halted too, the firmware's own scaling silently overrides the lock.
    flags = [path for path in (_LOCK, _HALT) if path in nodes or path == _LOCK]
    return Clock(
        name="emc",
        kind="memory",
        lock=f"{_FOLDER}/clk/emc",
        levels=safe_for_memory(found, "emc", levels),
        take=tuple(Write(flag, "1") for flag in flags),
        up=(_RATE,),
        undo=tuple(map(Undo, (_RATE, *flags))),
        readback=_RATE,
        cap=readable(nodes, _MOST),
        mode_cap=mode_cap,
        settle_s=_SETTLE_S,
    )
