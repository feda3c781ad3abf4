"""Turns finished kernels and gaps into learning and debt."""

from tmpc.twin.actuator import Exposure
from tmpc.twin.audit import Arm
from tmpc.twin.market import Offers
from tmpc.twin.state import IDLE_S, State
from tmpc.twin.table import Kernel

SETTLED_SHARE = 0.15  # a launch that ran for longer than this at another rung teaches nothing
MAX_FIRST_GAP_S = 0.25
CLOCK_JUMP_S = 5.0
LOST_SIGMAS = 0.8
UNSETTLED_SIGMAS = 0.4


def unlearn(state: State) -> None:
    for kernel in state.table.kernels:
        kernel.samples = kernel.lease = 0
    state.market.filling, state.market.settled = Offers(), Offers()
    state.block_left = 0


def audited(state: State, lost_s: float) -> None:
    """Takes the audit's findings. What was learned under a latency that failed is suspect."""
    if not state.ledger.by_token:
        state.ledger.debt_s += lost_s
    if state.audit.trial.latency_s > state.actuator.latency_s:
        unlearn(state)
    state.actuator.latency_s = state.audit.trial.latency_s


def charge_kernel(state: State, kernel: Kernel | None, start_s: float, end_s: float) -> None:
    ladder, duration_s = state.ladder, end_s - start_s
    known = kernel if kernel and kernel.samples > 0 else None
    paired = state.audit.trial.paired and not state.actuator.measured
    state.audit.trial.paired = False
    if not duration_s > 1e-9 or (known and _was_no_kernel(state, known, duration_s)):
        return

    exposure = state.actuator.exposure(start_s, end_s)
    rung, slowest, unsettled_s = exposure
    settled, top_s, lost_s = unsettled_s <= SETTLED_SHARE * duration_s, None, 0.0
    if known and state.pulsing:
        top_s = _audited_top_s(state, known, exposure, duration_s, settled)
    if top_s is None:
        if slowest < rung:
            basis = None if unsettled_s < 0.002 * duration_s else kernel  # not worth a root
            lost_s = unsettled_s * (1.0 - ladder.speed(basis, slowest, rung, LOST_SIGMAS))
        if kernel and settled:
            top_s = _learn(state, kernel, rung, duration_s - lost_s, paired)
        else:
            speed = ladder.speed(kernel, rung, state.actuator.ceiling, UNSETTLED_SIGMAS)
            top_s = (duration_s - lost_s) * speed
    hook_s = min(state.config.hook_cost_s, duration_s)
    state.ledger.overhead_s += lost_s + hook_s
    capped = state.thermal.binding or (not known and state.cap_rung < state.actuator.ceiling)
    state.ledger.charge(duration_s, top_s - hook_s, capped)


def charge_gap(state: State, kernel: Kernel | None, gap_s: float) -> bool:
    """A gap takes as long at any level, so it earns its budget. True if it was idle time."""
    if not gap_s >= 0.0:
        return False
    usual_s = kernel.gap_s if kernel else 0.0
    limit_s = max(4.0 * usual_s, IDLE_S)
    credited_s = usual_s if gap_s > limit_s else gap_s
    state.ledger.charge(credited_s, credited_s, state.thermal.binding)
    if kernel is None:
        return False
    idle = gap_s > limit_s and usual_s > 0.0
    gap_s = min(gap_s, limit_s if usual_s > 0.0 else MAX_FIRST_GAP_S)
    if kernel.gap_s == 0.0:
        kernel.gap_s, kernel.gap_spread_s = gap_s, 0.1 * gap_s
    kernel.gap_spread_s += 0.2 * (abs(gap_s - kernel.gap_s) - kernel.gap_spread_s)
    kernel.gap_s += 0.3 * (gap_s - kernel.gap_s)
    return idle


def charge_frontier(state: State, start_s: float, end_s: float) -> None:
    """Gaps from reports in any order: the advance of the latest end, less the kernels in it."""
    if end_s - start_s > CLOCK_JUMP_S:
        return
    if not state.frontier_s < end_s + CLOCK_JUMP_S:  # unknown, or set by a wrong time
        state.frontier_s = start_s
    gap_s = max(0.0, end_s - state.frontier_s) - (end_s - start_s)
    state.frontier_s = max(state.frontier_s, end_s)
    if gap_s > max(IDLE_S, 2.0 * state.ledger.interval_s):
        gap_s = 0.0
    state.ledger.charge(gap_s, gap_s, state.thermal.binding)
    state.mean_gap_s += (gap_s - state.mean_gap_s) / (4.0 * state.cycle + 64.0)


def _was_no_kernel(state: State, kernel: Kernel, duration_s: float) -> bool:
    """A jump of the caller's clock, or idle time that no request_end announced."""
    usual_s = kernel.times_s[kernel.last_rung]
    if not state.tokens_only:
        return duration_s > CLOCK_JUMP_S and duration_s > 100.0 * usual_s
    if kernel.jumped or duration_s <= 8.0 * usual_s:
        return False
    kernel.jumped = state.learner.jumped = True
    return True


def _audited_top_s(
    state: State, kernel: Kernel, exposure: Exposure, duration_s: float, settled: bool
) -> float | None:
    """The top-level time to credit, or None if the launch is to be learned from as usual."""
    trial, top = state.audit.trial, state.actuator.ceiling
    expected_s = kernel.times_s[top]
    if duration_s > 3.0 * kernel.times_s[0] or duration_s < 0.4 * expected_s:
        return None
    if trial.arm is Arm.SOAK:
        return min(expected_s, 1.03 * duration_s)
    if trial.arm is Arm.DRAIN:
        return min(expected_s, duration_s)
    state.audit.pulse(exposure.rung < top, duration_s, expected_s, settled)
    resting = trial.arm is Arm.CONTROL and (trial.pulses == 0 or not trial.fine)
    # The audit charges for its own pulses.
    return None if resting and exposure.rung == top else duration_s


def _learn(state: State, kernel: Kernel, rung: int, duration_s: float, paired: bool) -> float:
    expected_s = kernel.times_s[rung] if kernel.samples > 0 and rung == kernel.last_rung else 0.0
    top = state.actuator.ceiling
    top_s = state.learner.learn(kernel, rung, top, duration_s, state.block_weight)
    if paired:
        audited(state, state.audit.carry(duration_s, expected_s))
    return top_s
