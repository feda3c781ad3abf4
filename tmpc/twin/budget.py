"""The "tmpc" law's answer to each event."""

import math
from bisect import bisect_left

from tmpc.options import MAX_KERNELS
from tmpc.twin import accounts, planner
from tmpc.twin.state import IDLE_S, MIN_TIMER_S, STARTS, State

TOKEN_ID = 0xFFFFFFFFFFFFFFFF
PREFILL_SALT = 0xA5A5A5A5A5A5A5A5


def kernel_start(state: State, kernel_id: int, now_s: float) -> None:
    if state.tokens_only:
        state.kernel_start_s, state.tokens_only = math.nan, False
    _start(state, kernel_id, now_s)


def kernel_end(state: State, now_s: float) -> None:
    if not state.in_kernel or state.tokens_only:
        return
    kernel, actuator = state.table.at(state.slot), state.actuator
    if not state.queued:
        accounts.charge_kernel(state, kernel, state.kernel_start_s, now_s)
    state.in_kernel, state.kernel_end_s = False, now_s
    if not planner.dips(state, kernel):
        return
    state.block_left = 0
    if not actuator.measured and not state.thermal.binding and state.audit.skips_dip():
        actuator.request(now_s, actuator.ceiling)
        return
    actuator.request(now_s, 0)
    if kernel and actuator.latency_s >= MIN_TIMER_S:
        wait_s = kernel.gap_s - 2.0 * kernel.gap_spread_s - actuator.latency_s
        if wait_s > 0.0:
            state.deadline_s = now_s + wait_s


def tick(state: State, now_s: float) -> None:
    """Asks ahead for the next kernel's rung, so that it is in force when the gap ends."""
    kernel = state.table.at(state.slot)
    if kernel and now_s >= state.deadline_s - 1e-6:
        state.deadline_s, state.ticks = math.nan, True
        planner.plan(state, kernel.next, now_s, ahead=True)
        state.actuator.request(now_s, state.block_rung)


def token_end(state: State, now_s: float) -> None:
    state.tokens_only |= state.launches == 0
    state.prefill, state.decode = False, True
    if state.tokens_only:
        _start(state, TOKEN_ID, now_s)
    token_s = now_s - state.token_end_s
    slowest_s = 2.0 * state.ledger.token_top_s / state.ladder.clock[0] + IDLE_S
    idled = not state.queued and token_s > slowest_s
    state.ledger.token(math.nan if idled else token_s, state.thermal.binding)
    state.token_end_s = now_s
    if state.longest_token < (launches := state.launches - state.token_launch) <= MAX_KERNELS:
        state.longest_token = launches
    state.token_launch = state.launches


def request_end(state: State, now_s: float) -> None:
    kernel_end(state, now_s)
    state.forget_times()
    state.in_kernel = state.decode = False
    state.prefill = state.longest_token > 0
    state.slot, state.block_left, state.request_launch = None, 0, state.launches
    # With no kernel hook nothing marks the next prefill, which would then run at the lowest rung.
    ledger = state.ledger
    can_wake = ledger.budget > 0.0 and ledger.debt_s + state.actuator.latency_s <= ledger.limit_s
    state.actuator.request(now_s, 0 if can_wake and not state.tokens_only else state.cap_rung)


def observe(state: State, kernel_id: int, start_s: float, end_s: float) -> None:
    """Reports that agree with the hooks add nothing. If most do not, they replace them for good."""
    if state.tokens_only or state.launches == 0:
        return
    kernel = state.table.find(_key(state, kernel_id))
    if not state.queued:
        duration_s = end_s - start_s
        alike = kernel is None or kernel.samples == 0 or duration_s < 4.0 * kernel.times_s[0]
        agrees = alike and _hooked_at(state, start_s, 0.1 * duration_s + 2e-5)
        state.mismatch += 0.1 * ((not agrees) - state.mismatch)
        if state.mismatch < 0.5:
            return
        state.queued, state.deadline_s = True, math.nan
        state.ledger.debt_s, state.ledger.elapsed_s = max(state.ledger.debt_s, 0.0), 0.0
        accounts.unlearn(state)
    accounts.charge_kernel(state, kernel, start_s, end_s)
    accounts.charge_frontier(state, start_s, end_s)


def _start(state: State, kernel_id: int, now_s: float) -> None:
    previous, actuator = state.table.at(state.slot), state.actuator
    if not state.queued and state.in_kernel:
        accounts.charge_kernel(state, previous, state.kernel_start_s, now_s)
    elif not state.queued:
        accounts.charge_gap(state, previous, now_s - state.kernel_end_s)
    if now_s > state.deadline_s + 0.5 * actuator.latency_s:
        state.ticks = False
    state.deadline_s, state.kernel_start_s = math.nan, now_s
    state.starts_s.append(now_s)
    state.slot, state.in_kernel = _launch(state, kernel_id), True
    if previous:
        previous.next = state.slot

    kernel, top = state.table.at(state.slot), actuator.ceiling
    unknown = kernel is None or kernel.samples == 0
    if unknown or (state.learner.jumped and state.block_rung < top) or state.block_left == 0:
        planner.plan(state, state.slot, now_s, ahead=False)
    state.block_left -= 1
    if _overdrawn(state):
        state.block_rung = top
    actuator.request(now_s, state.block_rung)
    if kernel:
        kernel.chosen_rung = state.block_rung
        kernel.since_probe = kernel.since_probe + 1.0 if state.block_rung < top else 0.0


def _key(state: State, kernel_id: int) -> int:
    """A kernel that serves both phases does other work in each, so it gets a slot for each."""
    kernel = state.table.find(kernel_id) if state.prefill else None
    return kernel_id ^ PREFILL_SALT if kernel and kernel.decodes else kernel_id


def _launch(state: State, kernel_id: int) -> int | None:
    table, key = state.table, _key(state, kernel_id)
    slot = table.slots[key] if key in table.slots else table.add(key, state.launches)
    state.launches += 1
    if kernel := table.at(slot):
        recurrence = state.launches - kernel.last_launch
        longest = state.longest_token or 2 * table.capacity
        if kernel.last_launch > state.request_launch and recurrence <= longest:
            state.longest_recurrence = max(state.longest_recurrence, recurrence)
            state.cycle = max(state.cycle, recurrence)
            kernel.share = recurrence / state.cycle
        kernel.last_launch = state.launches
        kernel.launches += 1
        kernel.decodes |= state.decode
        kernel.salted = key != kernel_id
    return slot


def _overdrawn(state: State) -> bool:
    """The last line of defence, which counts what a slow request to the top would still lose."""
    in_flight_s = state.actuator.latency_s * (1.0 - state.ladder.clock[state.block_rung])
    over = state.ledger.debt_s + in_flight_s > state.ledger.limit_s
    return over and not state.thermal.binding and not state.pulsing


def _hooked_at(state: State, start_s: float, tolerance_s: float) -> bool:
    """Whether a hook was called at about this time; true too if that is no longer known."""
    starts_s = state.starts_s
    if state.launches > STARTS and start_s < starts_s[0]:
        return True
    nearest = bisect_left(starts_s, start_s - tolerance_s, hi=len(starts_s) - 1)
    return abs(starts_s[nearest] - start_s) <= tolerance_s
