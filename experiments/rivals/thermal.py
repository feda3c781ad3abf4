"""Linux's two thermal governors. Each sets a cap, and the clock sits at that cap."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from experiments.rivals.base import Entrant, Period, SystemGovernor, default_limit_c, in_the_lab
from experiments.scenario import Scenario
from plant_models import Device, FixedClock
from plant_models.device import Celsius
from tmpc.errors import InputError
from tmpc.parameters import Checked, NonNegative, Range, Watts

_PROFILE_TOKENS = 8


@dataclass(frozen=True, kw_only=True)
class StepWiseOptions(Checked):
    limit_c: Celsius | None = None  # the trip point; `prepare` fills it in
    period_s: Period = 0.1


class StepWise(SystemGovernor):
    """One level down while hot and warming, and one level up while cool and cooling."""

    def __init__(self, frequencies_hz: Sequence[float], options: StepWiseOptions) -> None:
        super().__init__(frequencies_hz)
        if options.limit_c is None:
            raise InputError("limit_c: is missing")
        self.period_s, self._limit_c = options.period_s, options.limit_c
        self._last_c = float("-inf")  # at the first reading, being hot is enough

    def sample(
        self, time_s: float, utilisation: float, power_w: float, temperature_c: float
    ) -> float:
        rise_c, self._last_c = temperature_c - self._last_c, temperature_c
        if temperature_c >= self._limit_c:
            return self.move_to(self.level - (rise_c > 0))
        return self.move_to(self.level + (rise_c < 0))


@dataclass(frozen=True, kw_only=True)
class PidOptions(Checked):
    """`prepare` fills in the limit and the sustainable power. Gains default to the kernel's."""

    limit_c: Celsius | None = None
    period_s: Period = 0.1
    band_c: Annotated[float, Range(0.1, 200)] = 10.0  # it switches on this far under the limit
    sustainable_w: Watts | None = None
    kp_w_per_c: NonNegative | None = None  # under the limit; half of it applies over the limit
    ki_w_per_c: NonNegative | None = None  # for each sample
    kd_j_per_c: NonNegative = 0.0
    integral_cutoff_c: float = 0.0  # only errors below this are summed


class Pid(SystemGovernor):
    """`power_allocator`: a PID loop grants power, and `powers_w`, by level, makes that a cap."""

    def __init__(
        self, frequencies_hz: Sequence[float], powers_w: Sequence[float], options: PidOptions
    ) -> None:
        super().__init__(frequencies_hz)
        if options.limit_c is None:
            raise InputError("limit_c: is missing")
        self.period_s, self._limit_c, self._options = options.period_s, options.limit_c, options
        self._powers_w = sorted(powers_w)
        self._sustainable_w = _given(options.sustainable_w, self._powers_w[0])
        self._kp = _given(options.kp_w_per_c, 2 * self._sustainable_w / options.band_c)
        self._ki = _given(options.ki_w_per_c, self._kp / 10)
        self._integral_w = 0.0
        self._last_error_c: float | None = None

    def sample(
        self, time_s: float, utilisation: float, power_w: float, temperature_c: float
    ) -> float:
        error_c = self._limit_c - temperature_c
        if error_c > self._options.band_c:
            self._integral_w, self._last_error_c = 0.0, None
            return self.move_to(self.top)
        return self.move_to(bisect_right(self._powers_w, self._grant_w(error_c)) - 1)

    def _grant_w(self, error_c: float) -> float:
        summed_w = self._integral_w + self._ki * error_c
        if error_c < self._options.integral_cutoff_c and abs(summed_w) < self._powers_w[-1]:
            self._integral_w = summed_w
        slope_c_per_s = (error_c - _given(self._last_error_c, error_c)) / self.period_s
        self._last_error_c = error_c
        proportional_w = self._kp * error_c * (0.5 if error_c < 0 else 1.0)
        derivative_w = self._options.kd_j_per_c * slope_c_per_s
        return self._sustainable_w + proportional_w + self._integral_w + derivative_w


def prepare_step_wise(scenario: Scenario, options: StepWiseOptions) -> Entrant:
    options = replace(options, limit_c=_given(options.limit_c, default_limit_c(scenario)))
    note = f"trips at {options.limit_c:g} C, and knows no budget"
    return Entrant(StepWise(scenario.device.frequencies_hz, options), note)


def prepare_pid(scenario: Scenario, options: PidOptions) -> Entrant:
    """Gives it what a vendor measures for the device tree: power by level, and what can be shed."""
    ladder = scenario.device.frequencies_hz
    device = replace(scenario.device, throttle_c=200.0)
    bench = replace(scenario.excerpt(_PROFILE_TOKENS), device=device)
    runs = [in_the_lab(bench).run(FixedClock(hz)) for hz in ladder]
    powers_w = [run.gpu_energy_j / run.time_s for run in runs]
    limit_c = _given(options.limit_c, default_limit_c(scenario))
    shed_w = min(max(_steady_gpu_w(scenario.device, limit_c), powers_w[0]), powers_w[-1])
    options = replace(options, limit_c=limit_c, sustainable_w=_given(options.sustainable_w, shed_w))
    note = f"aims at {limit_c:g} C with {options.sustainable_w:.3g} W to spend, and knows no budget"
    return Entrant(Pid(ladder, powers_w, options), note)


def _steady_gpu_w(device: Device, limit_c: float) -> float:
    spare_c = limit_c - device.ambient_c - device.body_c_per_w * device.base_power_w
    return spare_c / max(device.die_c_per_w + device.body_c_per_w, 1e-9)


def _given(value: float | None, default: float) -> float:
    return default if value is None else value
