"""The "tmpc" law's answer to each event."""

import math
from bisect import bisect_left

from tmpc.options import MAX_KERNELS
from tmpc.twin import accounts, planner
from tmpc.twin.state import IDLE_S, MIN_TIMER_S, STARTS, State

TOKEN_ID = 0xFFFFFFFFFFFFFFFF
STALE_TOKENS = 8
MAX_STRANGERS = 2
RIDE_LATENCY_S = 5e-4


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
        wait_s = kernel.shortest_gap_s - actuator.latency_s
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
    if state.prefill:
        state.prefill, state.decode_from_s = False, now_s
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
    state.in_kernel, state.slot = False, None
    _begin_request(state)
    # With no kernel hook nothing marks the next prefill, which would then run at the lowest rung.
    ledger = state.ledger
    can_wake = ledger.budget > 0.0 and ledger.debt_s + state.actuator.latency_s <= ledger.limit_s
    state.actuator.request(now_s, 0 if can_wake and not state.tokens_only else state.cap_rung)


def observe(state: State, kernel_id: int, start_s: float, end_s: float) -> None:
    """Reports that agree with the hooks add nothing. If most do not, they replace them for good."""
    if state.tokens_only or state.launches == 0:
        return
    kernel = None if start_s < state.decode_from_s else state.table.find(kernel_id)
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
    elif not state.queued and accounts.charge_gap(state, previous, now_s - state.kernel_end_s):
        _begin_request(state)
    if now_s > state.deadline_s + 0.5 * actuator.latency_s:
        state.ticks = False
    state.deadline_s, state.kernel_start_s = math.nan, now_s
    state.starts_s.append(now_s)
    state.slot, state.in_kernel = _launch(state, kernel_id), True
    if previous and state.slot is not None:
        previous.next = state.slot

    kernel, top = state.table.at(state.slot), actuator.ceiling
    known = kernel is not None and kernel.samples > 0
    state.strangers = 0 if known else min(state.strangers, MAX_STRANGERS) + 1
    slow = actuator.latency_s >= RIDE_LATENCY_S and not state.tokens_only
    if slow and 0 < state.strangers <= MAX_STRANGERS:
        # A slow switch would miss a lone new kernel, and spoil the block around it.
        state.block_left = state.block_left or 1
    elif not known or (state.learner.jumped and state.block_rung < top) or state.block_left == 0:
        planner.plan(state, state.slot, now_s, ahead=False)
    state.block_left -= 1
    if _overdrawn(state):
        state.block_rung = top
    actuator.request(now_s, state.block_rung)
    if kernel:
        kernel.chosen_rung = state.block_rung
        kernel.since_probe = kernel.since_probe + 1.0 if state.block_rung < top else 0.0


def _begin_request(state: State) -> None:
    state.prefill = state.longest_token > 0
    if state.prefill:
        state.decode_from_s = math.inf
    state.request_launch, state.token_end_s = state.launches, math.nan
    state.strangers, state.block_left = MAX_STRANGERS, 0


def _launch(state: State, kernel_id: int) -> int | None:
    """The kernel's slot, or None for a launch that is neither to be predicted nor learned from.

    Prefill is such: its work changes with each prompt, which would pass for the clock's effect.
    Where no token_end marks it, it is whatever has not run lately.
    """
    table, slot = state.table, None
    if not state.prefill:
        known = kernel_id in table.slots
        slot = table.slots[kernel_id] if known else table.add(kernel_id, state.launches)
    state.launches += 1
    if (kernel := table.at(slot)) is None:
        return None
    recurrence = state.launches - kernel.last_launch
    longest = state.longest_token or 2 * table.capacity
    recurs = kernel.last_launch > state.request_launch
    if recurs and recurrence <= longest:
        state.longest_recurrence = max(state.longest_recurrence, recurrence)
        state.cycle = max(state.cycle, recurrence)
        kernel.share = recurrence / state.cycle
    kernel.last_launch = state.launches
    kernel.launches += 1
    stale = recurrence > STALE_TOKENS * longest if state.longest_token else not recurs
    return None if stale and kernel.launches > 1 else slot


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
