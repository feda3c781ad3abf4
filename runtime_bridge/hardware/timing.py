"""Times a switch or a counter read. It is the only part of probing that writes to a device."""

from dataclasses import replace
from statistics import median

from runtime_bridge.hardware.findings import Note
from runtime_bridge.hardware.profile import Profile
from runtime_bridge.hardware.survey import Survey
from runtime_bridge.hardware.targets import Target, ask_launcher
from tmpc.errors import InputError

_TAIL = 0.9  # a design that expects a faster switch than it gets breaks its budget


def time_switch(target: Target, found: Survey) -> Survey:
    """Adds each governed clock's switch time, or a note on why there is none."""
    if found.profile.clock is None:
        return _noted(found, "The switch was not timed", "There is no clock to govern.")
    for leader, *followers in found.profile.governed.values():
        profile = found.profile
        names = tuple(clock.name for clock in followers)
        alone = replace(profile, clock=leader.name, further_clocks=names)
        try:
            latency_s = _switch_latency_s(target, alone)
        except InputError as error:
            whose = "" if alone.clock == profile.clock else f" of {alone.clock}"
            problem = f"The switch{whose} was not timed: {error}"
            found = _noted(found, problem, "The clock is as it was.")
            continue
        if alone.clock == profile.clock:
            profile = replace(profile, switch_latency_s=latency_s)
        else:
            timed = replace(alone.chosen_clock, switch_latency_s=latency_s)
            clocks = tuple(timed if clock == leader else clock for clock in profile.clocks)
            profile = replace(profile, clocks=clocks)
        found = replace(found, profile=profile)
    return found


def _switch_latency_s(target: Target, profile: Profile) -> float:
    """The 90th percentile, from a request to its effect."""
    clock = profile.chosen_clock
    answer = ask_launcher(target, ["time-switch"], profile.plan_rows())
    seen_s = [seconds for seconds in answer["effect_s"] if seconds is not None]
    can_tell = clock.readback is not None or clock.driver != "files"
    if can_tell and 2 * len(seen_s) < len(answer["effect_s"]):
        raise InputError("the writes succeeded, but the clock did not follow them")
    # A driver may show the new level before it acts, which `settle_s` allows for.
    return _rounded(max(_tail(answer["write_s"]) + clock.settle_s, _tail(seen_s or [0.0])))


def time_counter(target: Target, found: Survey) -> Survey:
    """Adds the median time of a read, or a note on why there is none."""
    try:
        if found.profile.counter is None:
            raise InputError("the chosen clock has no counter")
        rows = found.profile.plan_rows(clock=False, counter=True)
        read_s = median(ask_launcher(target, ["time-counter"], rows)["read_s"])
    except InputError as error:
        remedy = "Without counters, tmpc works from timing alone."
        return _noted(found, f"The counter was not timed: {error}", remedy)
    return replace(found, profile=replace(found.profile, counter_read_s=_rounded(read_s)))


def _tail(seconds: list[float]) -> float:
    return sorted(seconds)[int(_TAIL * len(seconds))]


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.3g}")


def _noted(found: Survey, problem: str, remedy: str) -> Survey:
    return replace(found, notes=(Note(problem.rstrip("."), remedy), *found.notes))
