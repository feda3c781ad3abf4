"""A session governs clocks, or only records, while an inference loop calls it."""

import atexit
import json
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from runtime_bridge._session import NativeSession
from runtime_bridge.hardware.profile import Profile, load_profile
from runtime_bridge.interfaces import LevelClock, OwnClock, Sensor
from runtime_bridge.plan import HookStyle, default_hooks, plan_bytes, session_rows
from tmpc import Design
from tmpc.errors import InputError
from tmpc.files import StrPath
from tmpc.parameters import unknown


class SessionWarning(RuntimeWarning):
    """A session failed. Its clocks are restored, and inference goes on. Or its power sensor did."""


@dataclass(frozen=True)
class SessionStats:
    kernels: int
    tokens: int
    switches: int
    hook_s: float  # governing time that was charged to the budget
    failure: str | None
    level_hz: float | None  # the first clock's latest known to be in force
    steps: int = 0
    levels_hz: Mapping[str, float | None] = field(default_factory=dict, hash=False)  # each clock's
    findings: Mapping[str, Any] | None = field(default=None, hash=False)  # if it compares


class Session(NativeSession):
    """Use it in a `with` block. Its calls may come from any thread, and never raise.

    With no profile, clock or service, it is in shadow mode: it records and changes nothing.

    Args:
        design: The governor. By default it is made from `profile` and `options`.
        profile: The device, from `tmpc probe`.
        clock: Your own clock, in place of the profile's: a `Clock`, or a function of Hz.
        clocks: Several of those, by the design's names. A profile supplies any others.
        counter: Your own running total of instructions, read at each kernel boundary.
        thermometer: Your own temperature in °C, read ten times a second.
        power_sensor: Your own power of the whole device in W, read as often.
        service: The socket of `tmpc serve`, which then governs in the session's place.
        model: The name under which the service keeps what it learns.
        compare: Give some requests to the stock governors, to measure the saving.
        trace: A file to record to.
        shadow: Leave the clocks alone, though there are some.
        hooks: What adapters hook: "tokens", "kernels" or "synchronous". The default is
            "kernels" in shadow mode or with one fast clock, and otherwise "tokens".
        idle_s: This long a silence after a token ends the request; 0 means never.
        source: A label for the trace.
        options: Keywords of `tmpc.design`, such as `max_slowdown`.
    """

    def __init__(
        self,
        design: Design | None = None,
        *,
        profile: Profile | StrPath | None = None,
        clock: OwnClock | None = None,
        clocks: Mapping[str, OwnClock] | None = None,
        counter: Sensor | None = None,
        thermometer: Sensor | None = None,
        power_sensor: Sensor | None = None,
        service: StrPath | None = None,
        model: str | None = None,
        compare: bool = False,
        trace: StrPath | None = None,
        shadow: bool = False,
        hooks: HookStyle | None = None,
        idle_s: float = 10.0,
        source: str = "Python",
        **options: Any,
    ) -> None:
        if profile is not None and not isinstance(profile, Profile):
            profile = load_profile(profile)
        if profile is not None and clock is not None and design is None and profile.clock:
            profile = profile.main_only()
        has_own_clock = clock is not None or clocks is not None
        if service is not None and (design or profile or has_own_clock or shadow):
            raise InputError("service: it governs, so give no design, profile, clock or shadow")
        self.shadow = shadow or (profile is None and service is None and not has_own_clock)
        lacks_clock = profile is not None and profile.clock is None and (shadow or has_own_clock)
        self.design = design = _design_for(design, None if lacks_clock else profile, options)
        self.hooks = hooks or default_hooks(None if self.shadow else design, service)
        own = _own_clocks(design, clock, clocks, others_exist=bool(profile) and not lacks_clock)
        if design and profile and not lacks_clock and not self.shadow:
            _check_further_clocks(design, profile, own)
        sensors = {"counter": counter, "thermometer": thermometer, "power_sensor": power_sensor}
        for name, sensor in sensors.items():
            if sensor is not None and not callable(sensor):
                raise InputError(f"{name}: must be a function that takes no argument")
        rows = [
            *session_rows(
                design,
                shadow=self.shadow,
                hooks=self.hooks,
                trace=trace,
                idle_s=idle_s,
                service=service,
                model=None if model is None else str(model),
                compare=compare,
            )
        ]
        if profile is not None:
            rows += profile.plan_rows(
                clock=None in own.values() and not lacks_clock,
                counter=counter is None and self.hooks == "synchronous",
            )
        self._open(plan_bytes(rows), source, own, counter, thermometer, power_sensor, warn)
        atexit.register(self.close)

    @property
    def stats(self) -> SessionStats:
        kernels, tokens, switches, hook_s, failure, steps, levels, text = self._stats()
        ladders = self.design.clocks if self.design else {}
        levels_hz = {
            name: ladder_hz[level] if level >= 0 else None
            for (name, ladder_hz), level in zip(ladders.items(), levels, strict=False)
        }
        first_hz = next(iter(levels_hz.values()), None)
        counts, findings = (kernels, tokens, switches), json.loads(text) if text else None
        return SessionStats(*counts, hook_s, failure, first_hz, steps, levels_hz, findings)

    def close(self) -> None:
        """Restores the clocks and ends the trace. Later calls do nothing."""
        self._stop()
        atexit.unregister(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _design_for(
    design: Design | None, profile: Profile | None, options: dict[str, Any]
) -> Design | None:
    if design is None and profile is not None:
        return profile.design(**options)
    if options:
        raise InputError(f"{next(iter(options))}: a design's options need a profile and no design")
    if design is not None and not isinstance(design, Design):
        raise InputError("design: must come from `tmpc.design`; name a file as trace= or profile=")
    if design and profile and design.frequencies_hz != tuple(profile.frequencies_hz):
        raise InputError("design: its clocks are not the profile's; make it by `profile.design()`")
    return design


def _check_further_clocks(design: Design, profile: Profile, own: Mapping[str, object]) -> None:
    """A design's clocks meet the profile's by their place, whatever their names."""
    offered = list(profile.ladders_hz.values())
    for place, (name, ladder_hz) in enumerate(design.clocks.items()):
        if own[name] is None and [ladder_hz] != offered[place : place + 1]:
            raise InputError(
                f"design: {name} is not the profile's clock number {place + 1}; "
                "make it by `profile.design()`"
            )


def _own_clocks(
    design: Design | None,
    clock: OwnClock | None,
    clocks: Mapping[str, OwnClock] | None,
    *,
    others_exist: bool,
) -> dict[str, LevelClock | None]:
    """Each of the design's clocks, or None where the user gave none."""
    ladders = design.clocks if design else {}
    option = "clock" if clocks is None else "clocks"
    if clock is None and clocks is None:
        return dict.fromkeys(ladders)
    if clock is not None and clocks is not None:
        raise InputError("clocks: give it or clock, not both")
    if not ladders:
        raise InputError(f"{option}: needs a design, from `tmpc.design`, or a profile")
    given = clocks if clock is None else {next(iter(ladders)): clock}
    if not isinstance(given, Mapping):
        raise InputError("clocks: must map the design's names to clocks")
    for name in given:
        if name not in ladders:
            raise InputError(f"clocks: {unknown('clock', str(name), ladders)}")
    if (missing := [name for name in ladders if name not in given]) and not others_exist:
        raise InputError(f"clocks: the design also needs {', '.join(missing)}")
    return {
        name: LevelClock(given[name], ladder_hz) if name in given else None
        for name, ladder_hz in ladders.items()
    }


def warn(message: str) -> None:
    try:
        warnings.warn(message, SessionWarning, stacklevel=1)
    except SessionWarning:  # the host has made warnings into errors
        print(f"tmpc: {message}", file=sys.stderr)
