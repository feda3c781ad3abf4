"""What the "tmpc" law has learned, and why it chooses as it does."""

from collections.abc import Mapping
from dataclasses import dataclass

# In the order of tmpc_limit.
LIMITS = ("learning", "budget", "energy", "temperature", "clamp")
REASONS = {
    "learning": "it is still timing the top level",
    "budget": "the slowdown budget binds",
    "energy": "running slower would cost more energy",
    "temperature": "the temperature limit binds",
    "clamp": "the hardware refuses the top level",
}


@dataclass(frozen=True, kw_only=True)
class KernelExplanation:
    """One kernel. Times are at `Explanation.levels_hz`, and NaN until it has been timed."""

    kernel_id: int
    launches: int
    level_hz: float  # of its latest launch, which may have been a probe of the top level
    times_s: tuple[float, ...]
    doubts_s: tuple[float, ...]  # standard deviations, given its latest time
    gap_s: float  # the usual stall after it


@dataclass(frozen=True, kw_only=True)
class PhaseExplanation:
    """One phase of one model, governed by steps. Its figures are the governor's own estimates."""

    model: int  # its id; for text, `tmpc.kernel_id` of it
    phase: str
    steps: int
    limit: str  # one of LIMITS
    budget: float
    allowance: float
    debt_s: float
    faster_hz: Mapping[str, float]  # the two settings that it mixes
    slower_hz: Mapping[str, float]
    slower_share: float  # of the steps between probes
    probe_share: float  # of the steps, at the top
    slowdown: float  # of the mixture
    slowdown_doubt: float  # a standard deviation
    saving: float  # of the mixture, against the top

    def __str__(self) -> str:
        def setting(levels_hz: Mapping[str, float]) -> str:
            return ", ".join(f"{name} {hz / 1e6:.0f}" for name, hz in levels_hz.items()) + " MHz"

        mixture = setting(self.faster_hz)
        if self.slower_hz != self.faster_hz:
            mixture += f"; {self.slower_share:.0%} of steps at {setting(self.slower_hz)}"
        return (
            f"{self.phase.capitalize()} of model {self.model}, after {self.steps} steps: "
            f"{REASONS[self.limit]}.\n  Runs at {mixture}; {self.probe_share:.0%} at the top.\n"
            f"  Estimated {self.slowdown:z.1%} slower (budget {self.budget:.1%}), "
            f"for {self.saving:z.1%} less energy."
        )


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """A snapshot from `Controller.explain`. Print it for a table."""

    limit: str  # one of LIMITS
    debt_s: float  # decoding's time beyond its budget; negative is credit
    allowance: float  # the slowdown that the MPC allows in this interval
    switch_latency_s: float  # the slowest clock's
    latency_measured: bool  # by `level_applied`; otherwise declared or inferred
    power_cap: float | None  # as a fraction of the clocks' power at the top
    levels_hz: tuple[float, ...]
    kernels: tuple[KernelExplanation, ...]
    phases: tuple[PhaseExplanation, ...] = ()
    sensor_lag_s: float | None = None  # None until it learns from a power sensor

    def table(self, *, names: Mapping[int, str] | None = None, rows: int = 20) -> str:
        """A summary, the phases, and the kernels that take most time, with their times in ms."""
        source = "measured" if self.latency_measured else "assumed"
        lag_s = self.sensor_lag_s
        power = "assumed" if lag_s is None else f"learned, from a sensor that lags {lag_s:.2g} s"
        lines = [
            f"Limit: {REASONS[self.limit]}. Debt: {self.debt_s * 1e3:+.2f} ms. "
            f"Allowed now: {self.allowance:.1%} slower. "
            f"Switch: {self.switch_latency_s * 1e3:.3g} ms ({source}). Power: {power}.",
            *map(str, self.phases),
        ]
        timed = [kernel for kernel in self.kernels if kernel.times_s[-1] > 0.0]
        timed.sort(key=lambda kernel: -kernel.launches * kernel.times_s[-1])
        if timed:
            levels = "".join(f"{hz / 1e6:>8.0f}" for hz in self.levels_hz)
            lines.append(f"{'kernel':<24}{'launches':>9}{'MHz':>7}  ms at{levels}")
        for kernel in timed[:rows]:
            name = (names or {}).get(kernel.kernel_id, str(kernel.kernel_id))
            lines.append(
                f"{name:<24}{kernel.launches:>9}{kernel.level_hz / 1e6:>7.0f}       "
                + "".join(f"{time_s * 1e3:>8.3f}" for time_s in kernel.times_s)
            )
        if timed and len(self.kernels) > len(timed[:rows]):
            lines.append(f"and {len(self.kernels) - len(timed[:rows])} more kernels")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.table()
