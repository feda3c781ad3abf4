"""What a design assumes of the device's power, until a sensor says better."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from tmpc.options import DesignOptions, kind_of

DEFAULT_GPU_POWER_W = 4.0  # a phone's
LEAKAGE_SHARE = 0.15  # of a busy clock's power at its top level
# How far a phone GPU's voltage falls, as a share of the top's, on the way to a clock of zero.
PHONE_VOLTAGE_SLOPE = 0.45
# Slowing down certainly costs base power, while a guessed voltage curve only may win it back. So
# with base power and no voltages, voltage is taken as flat and this share of power as static.
CAUTIOUS_LEAKAGE_SHARE = 0.3

# Named clocks are weighed against the whole device. For each kind: its power against the main
# processor's, and its voltage's slope, which ends at half of the top clock.
KIND_PRIORS = {"gpu": (1.0, 0.4), "npu": (1.0, 0.4), "cpu": (0.45, 0.4), "memory": (0.35, 0.15)}
VOLTAGE_KNEE = 0.5
LEAST_FURTHER_SHARE = 0.02  # of the first clock's power; a fit may give none
BASE_SHARE = 0.38  # of the main processor's power


@dataclass(frozen=True, kw_only=True)
class ClockConfig:
    """Mirrors `tmpc_further_clock`, with the clock's name."""

    name: str
    frequencies_hz: tuple[float, ...]
    powers: tuple[float, ...]
    switch_latency_s: float | None


def power_prior(options: DesignOptions) -> tuple[tuple[ClockConfig, ...], float, float]:
    """The clocks, the base power, and the watts that a power of 1 stands for."""
    main_w = options.gpu_power_w or DEFAULT_GPU_POWER_W
    if options.clocks is None:
        return (_lone_clock(options),), (options.base_power_w or 0.0) / main_w, main_w

    kinds = {name: kind_of(name) or "" for name in options.clocks}
    # Clocks of one kind, such as a CPU's clusters, share that kind's power.
    shares = {
        name: KIND_PRIORS[kind][0] / [*kinds.values()].count(kind) for name, kind in kinds.items()
    }
    first = next(iter(shares.values()))
    unit_w = main_w * first / max(shares.values())
    for name, watts in (options.further_powers_w or {}).items():
        shares[name] = first * max(watts / unit_w, LEAST_FURTHER_SHARE)
    voltages = options.voltages_v if isinstance(options.voltages_v, Mapping) else {}
    clocks = []
    for name, ladder_hz in options.clocks.items():
        slope, latency_s = KIND_PRIORS[kinds[name]][1], options.switch_latency_s
        assumed = [1.0 - slope * (1.0 - max(hz / ladder_hz[-1], VOLTAGE_KNEE)) for hz in ladder_hz]
        curve = _curve(ladder_hz, voltages.get(name, assumed))
        clocks.append(
            ClockConfig(
                name=name,
                frequencies_hz=tuple(ladder_hz),
                powers=tuple(shares[name] / first * power for power in curve),
                switch_latency_s=latency_s.get(name)
                if isinstance(latency_s, Mapping)
                else latency_s,
            )
        )
    base_w = BASE_SHARE * main_w if options.base_power_w is None else options.base_power_w
    return tuple(clocks), base_w / unit_w, unit_w


def _lone_clock(options: DesignOptions) -> ClockConfig:
    ladder_hz = cast(Sequence[float], options.frequencies_hz)  # as `DesignOptions` has checked
    voltages = cast(Sequence[float] | None, options.voltages_v)
    latency_s = cast(float | None, options.switch_latency_s)
    speeds = [hz / ladder_hz[-1] for hz in ladder_hz]
    if voltages is None and options.base_power_w:
        powers = tuple(1.0 - (1.0 - CAUTIOUS_LEAKAGE_SHARE) * (1.0 - speed) for speed in speeds)
    else:
        assumed = [1.0 - PHONE_VOLTAGE_SLOPE * (1.0 - speed) for speed in speeds]
        powers = _curve(ladder_hz, voltages or assumed)
    return ClockConfig(
        name="gpu", frequencies_hz=tuple(ladder_hz), powers=powers, switch_latency_s=latency_s
    )


def _curve(ladder_hz: Sequence[float], voltages: Sequence[float]) -> tuple[float, ...]:
    """Busy power over the top level's: switching goes as f v squared, and leakage as v."""
    relative = (
        (hz / ladder_hz[-1], volts / voltages[-1])
        for hz, volts in zip(ladder_hz, voltages, strict=True)
    )
    return tuple((1.0 - LEAKAGE_SHARE) * x * v**2 + LEAKAGE_SHARE * v for x, v in relative)
