"""What the "tmpc" law has learned, and why it chooses as it does."""

from collections.abc import Mapping
from dataclasses import dataclass

# In the order of tmpc_limit.
LIMITS = ("learning", "budget", "energy", "temperature", "clamp")
_REASONS = {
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
class Explanation:
    """A snapshot from `Controller.explain`. Print it for a table."""

    limit: str  # one of LIMITS
    debt_s: float  # time spent beyond the budget; negative is credit
    allowance: float  # the slowdown that the MPC allows in this interval
    switch_latency_s: float
    latency_measured: bool  # by `level_applied`; otherwise declared or inferred
    power_cap: float | None  # as a fraction of the busy GPU's power at the top level
    levels_hz: tuple[float, ...]
    kernels: tuple[KernelExplanation, ...]

    def table(self, *, names: Mapping[int, str] | None = None, rows: int = 20) -> str:
        """A summary, then the kernels that take most time, with their learned times in ms."""
        source = "measured" if self.latency_measured else "assumed"
        lines = [
            f"Limit: {_REASONS[self.limit]}. Debt: {self.debt_s * 1e3:+.2f} ms. "
            f"Allowed now: {self.allowance:.1%} slower. "
            f"Switch: {self.switch_latency_s * 1e3:.3g} ms ({source}).",
            f"{'kernel':<24}{'launches':>9}{'MHz':>7}  ms at"
            + "".join(f"{hz / 1e6:>8.0f}" for hz in self.levels_hz),
        ]
        timed = [kernel for kernel in self.kernels if kernel.times_s[-1] > 0.0]
        timed.sort(key=lambda kernel: -kernel.launches * kernel.times_s[-1])
        for kernel in timed[:rows]:
            name = (names or {}).get(kernel.kernel_id, str(kernel.kernel_id))
            lines.append(
                f"{name:<24}{kernel.launches:>9}{kernel.level_hz / 1e6:>7.0f}       "
                + "".join(f"{time_s * 1e3:>8.3f}" for time_s in kernel.times_s)
            )
        if len(self.kernels) > len(timed[:rows]):
            lines.append(f"and {len(self.kernels) - len(timed[:rows])} more kernels")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.table()
