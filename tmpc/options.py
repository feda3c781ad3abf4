"""What a user may ask of a design, and the checks on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, get_args

from tmpc.errors import DesignError, InputError
from tmpc.parameters import Checked, Delay, Range, Share, Watts, build, convert, unknown

Law = Literal["tmpc", "turboinfer", "turboinfer-per-kernel"]
LAWS = get_args(Law)  # in the order of `tmpc_law`
KINDS = ("gpu", "npu", "cpu", "memory")  # in the order of `tmpc_clock_kind`
MAX_CLOCKS = 6
MAX_LEVELS = 256
MAX_KERNELS = 1 << 20


def _positive(most: float) -> Range:
    return Range(0, most, excludes_least=True)


@dataclass(frozen=True, kw_only=True)
class DesignOptions(Checked):
    """The keywords of `tmpc.design`. docs/governor.md explains each."""

    frequencies_hz: Sequence[float] | None = None
    clocks: Mapping[str, Sequence[float]] | None = None
    voltages_v: Sequence[float] | Mapping[str, Sequence[float]] | None = None
    law: Law = "tmpc"
    max_slowdown: Annotated[float, Range(0, 1e3)] = 0.05
    max_prefill_slowdown: Annotated[float, Range(0, 1e3)] | None = None
    min_tokens_per_s: Annotated[float, _positive(1e6)] | None = None
    switch_latency_s: float | Mapping[str, float | None] | None = None
    hook_cost_s: Annotated[float, Range(0, 1)] = 0.0
    temperature_limit_c: Annotated[float, _positive(150)] | None = None
    heating_c_per_j: Annotated[float, _positive(1e3)] | None = None
    base_power_w: Annotated[float, Range(0, 1e6)] | None = None
    gpu_power_w: Annotated[float, _positive(1e6)] | None = None
    further_powers_w: Mapping[str, float] | None = None
    stall_power_ratio: Share = 0.5
    kernel_capacity: Annotated[int, Range(1, MAX_KERNELS)] = 8192
    sweet_spot: Annotated[float, _positive(1e15)] | None = None
    jump_limit: Annotated[float, _positive(100)] | None = None
    # The tube MPC's own; None takes the law's default.
    state_weight: Annotated[float, _positive(1e12)] | None = None
    input_weight: Annotated[float, _positive(1e12)] | None = None
    disturbance: Annotated[float, Range(0, 100)] | None = None
    horizon: Annotated[int, Range(1, 1000)] = 10

    def __post_init__(self) -> None:
        try:
            super().__post_init__()
            checked = _one_clock(self) if self.clocks is None else _named_clocks(self)
        except InputError as error:
            raise DesignError(str(error)) from None
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        for name, law in (
            ("sweet_spot", "turboinfer"),
            ("jump_limit", "turboinfer"),
            ("min_tokens_per_s", "tmpc"),
            ("max_prefill_slowdown", "tmpc"),
        ):
            if getattr(self, name) is not None and not self.law.startswith(law):
                raise DesignError(f"{name}: only law={law!r} takes it")
        if self.law != "tmpc" and len(self.clocks or ()) > 1:
            raise DesignError(f"clocks: law={self.law!r} governs one clock")

    def __hash__(self) -> int:
        return hash((self.frequencies_hz, frozenset(self.clocks or ()), self.max_slowdown))

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """As the constructor, but a misspelt keyword is answered with the nearest one."""
        try:
            return build(cls, keywords, "")
        except InputError as error:
            raise DesignError(str(error)) from None


def kind_of(clock: str) -> str | None:
    """The one of `KINDS` that a clock's name starts with."""
    return next((kind for kind in KINDS if clock.startswith(kind)), None)


def _one_clock(options: DesignOptions) -> dict[str, Any]:
    if options.frequencies_hz is None:
        raise InputError("frequencies_hz: is missing; give it, or clocks")
    if options.further_powers_w is not None:
        raise InputError("further_powers_w: needs clocks")
    ladder = _ladder("frequencies_hz", options.frequencies_hz, "voltages_v", options.voltages_v)
    latency_s = convert(options.switch_latency_s, Delay | None, "switch_latency_s")
    return {"frequencies_hz": ladder[0], "voltages_v": ladder[1], "switch_latency_s": latency_s}


def _named_clocks(options: DesignOptions) -> dict[str, Any]:
    clocks = options.clocks
    if options.frequencies_hz is not None:
        raise InputError("clocks: give it or frequencies_hz, not both")
    if not isinstance(clocks, Mapping) or not 1 <= len(clocks) <= MAX_CLOCKS:
        raise InputError(f"clocks: must map from 1 to {MAX_CLOCKS} names to their levels in Hz")
    for name in clocks:
        if not isinstance(name, str) or kind_of(name) is None:
            raise InputError(f"clocks: {name!r} must start with its kind: {', '.join(KINDS)}")
    voltages = _by_clock(
        "voltages_v", {} if options.voltages_v is None else options.voltages_v, clocks
    )
    ladders = {
        name: _ladder(f"clocks.{name}", levels, f"voltages_v.{name}", voltages.get(name))
        for name, levels in clocks.items()
    }
    latency_s: Any = options.switch_latency_s
    if isinstance(latency_s, Mapping):
        latency_s = {
            name: convert(seconds, Delay | None, f"switch_latency_s.{name}")
            for name, seconds in _by_clock("switch_latency_s", latency_s, clocks).items()
        }
    else:
        latency_s = convert(latency_s, Delay | None, "switch_latency_s")
    further = dict(list(clocks.items())[1:])
    powers_w = _by_clock("further_powers_w", options.further_powers_w or {}, further)
    return {
        "further_powers_w": {
            name: convert(watts, Watts, f"further_powers_w.{name}")
            for name, watts in powers_w.items()
        }
        or None,
        "clocks": {name: ladder_hz for name, (ladder_hz, _) in ladders.items()},
        "voltages_v": {name: volts for name, (_, volts) in ladders.items() if volts} or None,
        "switch_latency_s": latency_s,
    }


def _by_clock(option: str, values: object, clocks: Mapping[str, Any]) -> Mapping[str, Any]:
    if not isinstance(values, Mapping):
        raise InputError(f"{option}: with clocks, must be a mapping by the clock's name")
    for name in values:
        if name not in clocks:
            raise InputError(f"{option}: {unknown('clock', name, clocks)}")
    return values


def _positive_numbers(name: str, values: object) -> tuple[float, ...]:
    numbers: tuple[float, ...] = convert(values, tuple[float, ...], name)
    if min(numbers, default=0.0) <= 0.0:
        raise InputError(f"{name}: must be one or more numbers, all above zero, not {numbers}")
    return numbers


def _ladder(
    name: str, frequencies: object, voltages_name: str, voltages: object
) -> tuple[tuple[float, ...], tuple[float, ...] | None]:
    """Ascending and without repeats, as drivers list clocks in either order."""
    listed_hz = _positive_numbers(name, frequencies)
    ladder_hz = tuple(sorted(set(listed_hz)))
    if len(ladder_hz) > MAX_LEVELS:
        raise InputError(f"{name}: at most {MAX_LEVELS} levels, not {len(ladder_hz)}")
    if ladder_hz[-1] > 1e6 * ladder_hz[0]:
        raise InputError(f"{name}: the levels are over a million times apart; mixed units?")
    if voltages is None:
        return ladder_hz, None
    listed_v = _positive_numbers(voltages_name, voltages)
    if len(listed_v) != len(listed_hz):
        raise InputError(
            f"{voltages_name}: expected {len(listed_hz)}, one for each frequency, "
            f"not {len(listed_v)}"
        )
    voltage_at = dict(zip(listed_hz, listed_v, strict=True))
    ladder_v = tuple(voltage_at[hz] for hz in ladder_hz)
    if any(higher < lower for lower, higher in pairwise(ladder_v)):
        raise InputError(
            f"{voltages_name}: they fall as the clock rises; list them in the same order"
        )
    return ladder_hz, ladder_v
