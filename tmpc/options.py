"""What a user may ask of a design, and the checks on it."""

import difflib
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from itertools import pairwise
from numbers import Real
from typing import Any, Self

from tmpc.errors import DesignError

LAWS = ("tmpc", "turboinfer")
MAX_LEVELS = 256
MAX_KERNELS = 1 << 20

# name: (least, greatest, whether the least itself is allowed)
_RANGES = {
    "max_slowdown": (0.0, 1e3, True),
    "min_tokens_per_s": (0.0, 1e6, False),
    "switch_latency_s": (0.0, 10.0, True),
    "hook_cost_s": (0.0, 1.0, True),
    "temperature_limit_c": (0.0, 150.0, False),
    "heating_c_per_j": (0.0, 1e3, False),
    "base_power_w": (0.0, 1e6, True),
    "gpu_power_w": (0.0, 1e6, False),
    "stall_power_ratio": (0.0, 1.0, True),
    "sweet_spot": (0.0, 1e15, False),
    "jump_limit": (0.0, 100.0, False),
    "state_weight": (0.0, 1e12, False),
    "input_weight": (0.0, 1e12, False),
    "disturbance": (0.0, 100.0, True),
    "horizon": (1, 1000, True),
    "kernel_capacity": (1, MAX_KERNELS, True),
}
_WHOLE_NUMBERS = ("horizon", "kernel_capacity")


@dataclass(frozen=True, kw_only=True)
class DesignOptions:
    """The keywords of `tmpc.design`. docs/governor.md explains each."""

    frequencies_hz: Sequence[float]
    voltages_v: Sequence[float] | None = None
    law: str = "tmpc"
    max_slowdown: float = 0.05
    min_tokens_per_s: float | None = None
    switch_latency_s: float | None = None
    hook_cost_s: float = 0.0
    temperature_limit_c: float | None = None
    heating_c_per_j: float | None = None
    base_power_w: float | None = None
    gpu_power_w: float | None = None
    stall_power_ratio: float = 0.5
    kernel_capacity: int = 8192
    sweet_spot: float | None = None
    jump_limit: float | None = None
    # The tube MPC's own; None takes the law's default.
    state_weight: float | None = None
    input_weight: float | None = None
    disturbance: float | None = None
    horizon: int = 10

    def __post_init__(self) -> None:
        if self.law not in LAWS:
            raise DesignError(f"law: expected 'tmpc' or 'turboinfer', not {self.law!r}")
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in _RANGES and not (value is None and field.default is None):
                object.__setattr__(self, field.name, _in_range(field.name, value))
        frequencies_hz, voltages_v = _ladder(self.frequencies_hz, self.voltages_v)
        object.__setattr__(self, "frequencies_hz", frequencies_hz)
        object.__setattr__(self, "voltages_v", voltages_v)
        for name, law in (
            ("sweet_spot", "turboinfer"),
            ("jump_limit", "turboinfer"),
            ("min_tokens_per_s", "tmpc"),
        ):
            if getattr(self, name) is not None and self.law != law:
                raise DesignError(f"{name}: only law={law!r} takes it")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """As the constructor, but a misspelt keyword is answered with the nearest one."""
        names = [field.name for field in fields(cls)]
        for name in keywords:
            if name not in names:
                nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.0)[0]
                raise DesignError(f"{name}: no such option; did you mean {nearest}?")
        if "frequencies_hz" not in keywords:
            raise DesignError("frequencies_hz: missing")
        return cls(**keywords)


def _number(name: str, value: object) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            if math.isfinite(value):
                return float(value)
    raise DesignError(f"{name}: expected a finite number, not {value!r}")


def _in_range(name: str, value: object) -> float:
    least, greatest, closed = _RANGES[name]
    number = _number(name, value)
    if not least <= number <= greatest or (number == least and not closed):
        span = f"from {least:g} to" if closed else f"above {least:g} and at most"
        raise DesignError(f"{name}: expected a number {span} {greatest:g}, not {value!r}")
    if name not in _WHOLE_NUMBERS:
        return number
    if not number.is_integer():
        raise DesignError(f"{name}: expected a whole number, not {value!r}")
    return int(number)


def _positive_numbers(name: str, values: object) -> list[float]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise DesignError(f"{name}: expected a list of numbers, not {values!r}")
    numbers = [_number(name, value) for value in values]
    if min(numbers, default=0.0) <= 0.0:
        raise DesignError(f"{name}: expected one or more numbers, all above zero, not {numbers}")
    return numbers


def _ladder(
    frequencies: object, voltages: object
) -> tuple[tuple[float, ...], tuple[float, ...] | None]:
    """Ascending and without repeats, as drivers list clocks in either order."""
    listed_hz = _positive_numbers("frequencies_hz", frequencies)
    ladder_hz = tuple(sorted(set(listed_hz)))
    if len(ladder_hz) > MAX_LEVELS:
        raise DesignError(f"frequencies_hz: at most {MAX_LEVELS} levels, not {len(ladder_hz)}")
    if ladder_hz[-1] > 1e6 * ladder_hz[0]:
        raise DesignError("frequencies_hz: the levels are over a million times apart; mixed units?")
    if voltages is None:
        return ladder_hz, None
    listed_v = _positive_numbers("voltages_v", voltages)
    if len(listed_v) != len(listed_hz):
        raise DesignError(
            f"voltages_v: expected {len(listed_hz)}, one for each frequency, not {len(listed_v)}"
        )
    voltage_at = dict(zip(listed_hz, listed_v, strict=True))
    ladder_v = tuple(voltage_at[hz] for hz in ladder_hz)
    if any(higher < lower for lower, higher in pairwise(ladder_v)):
        raise DesignError("voltages_v: they fall as the clock rises; list them in the same order")
    return ladder_hz, ladder_v
