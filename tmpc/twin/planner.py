"""Chooses the rung for the next block of kernels, and whether to dip in a gap.

A block lasts several latencies, so it is one kernel where switching is fast, and a group or many
tokens where it is slow.
"""

import math

from tmpc.twin import accounts
from tmpc.twin.market import SHELVES, Block
from tmpc.twin.response import LIGHT, doubt_s
from tmpc.twin.state import MIN_TIMER_S, State
from tmpc.twin.table import Kernel

GRAIN = 5.0  # latencies in a block
MAX_BLOCK = 2048
MIN_INTERVAL_S = 0.02
MAX_INTERVAL_S = 2.0
DIP_WITH_TIMER = 2.0  # latencies in the shortest gap that is worth a dip
DIP_WITHOUT_TIMER = 12.0
OPTIMISM = 0.2  # in standard deviations
MIN_SLOPE = 0.015
PROBE_SPACING = 7.0  # launches
PROBE_FLOOR = 0.01
PROBE_DUE = 0.3
BLOCK_PATIENCE = 2.0  # a longer probe costs more
ALONE_LATENCY_S = 0.04  # blocks then last as long as bursts of load do
EXPLORE_SPACING = 40  # samples
SENTINEL_SPACING = 64  # launches
# A well-known short kernel keeps its rung for a few launches, which more than halves their cost.
LEASE_AFTER = 16
LEASE_S = 6e-3
MAX_LEASE = 8.0


def dips(state: State, kernel: Kernel | None) -> bool:
    """Whether the gap after this kernel is spent at the lowest rung."""
    ledger, latency_s = state.ledger, state.actuator.latency_s
    in_debt = not state.thermal.binding and (ledger.repaying or ledger.debt_s > ledger.limit_s)
    if state.queued or (in_debt and ledger.overhead_share > 0.5 * ledger.budget):
        return False
    if kernel is None or (kernel.launches == 1 and kernel.gap_s == 0.0):
        # An unseen gap. The very first dip gives the hardware a request to report on.
        trusted = state.actuator.measured or state.launches == 1
        return trusted and latency_s < MIN_TIMER_S and ledger.budget > 0.0
    if kernel.gap_s == 0.0 or state.pulsing:
        return False
    if state.ticks and latency_s >= MIN_TIMER_S:
        return kernel.shortest_gap_s >= DIP_WITH_TIMER * latency_s
    return kernel.gap_s >= DIP_WITHOUT_TIMER * latency_s


def set_price(state: State) -> None:
    """The temperature limit beats the budget."""
    thermal, market = state.thermal, state.market
    state.cap_rung = state.ladder.count - 1
    while state.cap_rung > 0 and state.ladder.power[state.cap_rung] > thermal.cap:
        state.cap_rung -= 1
    threshold = market.power_threshold(thermal.cap) if thermal.cap < 1.0 else SHELVES
    unpriced = market.settled.time_s == 0.0 and thermal.cap < 1.0
    thermal.binding = threshold < state.time_threshold or unpriced
    market.threshold = min(state.time_threshold, threshold)


def plan(state: State, slot: int | None, now_s: float, *, ahead: bool) -> None:
    """Plans the block that begins at `slot`; `ahead` if that is still one latency away."""
    _close_interval_if_due(state, now_s)
    first = state.table.at(slot)
    steady = not (
        state.ledger.repaying or state.learner.jumped or state.thermal.cap < 1.0 or state.pulsing
    )
    if first and first.lease > 0 and steady:
        first.lease -= 1
        first.leased += 1
        state.block_rung, state.block_left = first.chosen_rung, 1
        return

    if state.pulsing:
        accounts.audited(state, state.audit.next_arm(state.cycle, now_s))
    pulse, top = state.pulsing, state.actuator.ceiling
    latency_s, cycle_s = state.actuator.latency_s, state.ledger.cycle_s
    grain_s = 2.0 * latency_s + 4e-3 if pulse and not state.audit.trial.fine else GRAIN * latency_s
    block = _gather(state, first, 0.0 if ahead or pulse else latency_s, grain_s)
    if first:
        block.weight = 1 + first.leased
        first.lease = first.leased = 0
    state.block_weight = math.sqrt(block.span_s / cycle_s) if block.span_s < cycle_s else 1.0
    state.block_left = max(block.launches, 1)

    explore = first is not None and first.samples % EXPLORE_SPACING == 0
    if block.times_s[top] == 0.0:
        state.block_rung = min(state.cap_rung, top)
    elif pulse:
        state.block_rung = state.audit.rung(top, block.span_s)
    else:
        state.block_rung = _choose(state, block, explore)
    if first and block.kernels == 1 and steady and first.samples > LEASE_AFTER and not explore:
        probing = state.block_rung == top and first.last_rung < top
        longest = 0.0 if probing else min(MAX_LEASE, LEASE_S / block.span_s)
        first.lease = int(state.market.dither * longest)


def _close_interval_if_due(state: State, now_s: float) -> None:
    """An interval of the MPC is a whole cycle, so that it forecasts the next."""
    launches, age_s = state.launches - state.interval_launch, now_s - state.interval_start_s
    ledger = state.ledger
    if launches < state.cycle:
        if age_s < MAX_INTERVAL_S:
            return
    elif launches < 32 and age_s < MIN_INTERVAL_S and ledger.interval_s > 0.0:
        return
    elif state.longest_recurrence > 0:
        state.cycle = state.longest_recurrence
    state.longest_recurrence = 0
    state.learner.alone = state.cycle == 1 or state.actuator.latency_s >= ALONE_LATENCY_S
    state.interval_launch, state.interval_start_s = state.launches, now_s
    state.market.settle()
    cycles = max(1.0, launches / state.cycle) if state.cycle > 0 else 1.0
    ledger.close(cycles, state.learner.unrest)
    state.time_threshold = state.market.time_threshold(ledger.allowance - ledger.overhead_share)
    if not state.actuator.measured:
        if state.market.costless(ledger.budget):
            state.audit.recheck()
        if launches >= state.cycle and age_s >= 0.5:
            state.audit.reopen()
        accounts.audited(state, 0.0)
    set_price(state)


def _gather(state: State, kernel: Kernel | None, delay_s: float, grain_s: float) -> Block:
    """Sums the kernels that followed this one last time, from when a request would act."""
    ladder, top = state.ladder, state.actuator.ceiling
    block = Block([0.0] * ladder.count, [0.0] * ladder.count)
    block.alarmed = kernel is not None and state.learner.alarmed(kernel)
    while kernel and kernel.samples > 0:
        dipped = dips(state, kernel)
        gap_s = max(state.mean_gap_s, 0.0) if state.queued else kernel.gap_s
        block.kernels += 1
        if block.span_s < grain_s or dipped or state.queued:
            block.launches = block.kernels
        block.span_s += kernel.times_s[kernel.last_rung] + gap_s
        if block.span_s > delay_s or dipped or block.kernels > MAX_BLOCK // 2:
            _add_kernel(block, kernel, top)
            if dipped:
                block.dipped_s += gap_s
            else:
                block.stall_s += gap_s
        # Submission runs ahead of the device by an unknown part of a cycle.
        whole = not state.queued or block.kernels >= state.cycle
        if dipped or (block.span_s >= grain_s + delay_s and whole) or block.kernels == MAX_BLOCK:
            break
        kernel = state.table.at(kernel.next)

    hoped_s = block.hoped_s
    hoped_s[top] = max(hoped_s[top], 0.5 * block.times_s[top])
    for i in reversed(range(top)):
        step_s = MIN_SLOPE * block.times_s[top] * (ladder.stretch[i] - ladder.stretch[i + 1])
        hoped_s[i] = max(hoped_s[i], hoped_s[i + 1] * (1.0 + 1e-9) + step_s)
    return block


def _add_kernel(block: Block, kernel: Kernel, top: int) -> None:
    time_s = kernel.times_s[top]
    for rung in reversed(range(top + 1)):
        doubt = doubt_s(kernel, rung, kernel.last_rung)
        time_s = max(time_s, kernel.times_s[rung])
        block.times_s[rung] += time_s
        block.hoped_s[rung] += kernel.times_s[rung] - OPTIMISM * doubt
        if rung == top:
            block.urgency_s += kernel.since_probe * (doubt + PROBE_FLOOR * time_s)
    block.since_probe_s += kernel.since_probe * kernel.times_s[top]


def _choose(state: State, block: Block, explore: bool) -> int:
    market, top = state.market, state.actuator.ceiling
    rung = market.choose(block, top, state.config.stall_power_ratio)
    probe = _probe_is_due(state, block, rung)
    if probe:
        spacing = (0.5 + market.dither) * max(state.cycle, SENTINEL_SPACING)
        state.sentinel_launch = state.launches + int(spacing)
    if explore and block.kernels == 1 and rung > 0 and state.ledger.allowance > 0.0:
        rung -= 1  # or one bad reading could keep a kernel too high for good
    if not state.thermal.binding:
        return top if probe or state.learner.jumped else rung
    if market.settled.time_s == 0.0:
        return min(state.cap_rung, top)
    # Under the cap, only lone, short probes are cool enough.
    cool = not block.alarmed and market.threshold > 0.0 and block.span_s < MIN_INTERVAL_S
    return top if probe and cool else rung


def _probe_is_due(state: State, block: Block, rung: int) -> bool:
    """A block is timed at the top again when the doubt that it has put in the debt is large."""
    top, weight = state.actuator.ceiling, state.block_weight
    top_s = block.times_s[top]
    # Some kernel is probed in every cycle, to catch an error that all of them share.
    sentinel = block.kernels == 1 and rung < top and weight < LIGHT
    if block.alarmed or (sentinel and state.launches >= state.sentinel_launch):
        return block.since_probe_s >= 2.0 * top_s
    due = PROBE_DUE * (1.0 + 0.5 * state.market.dither)
    if block.kernels > 1 and not state.learner.alone:
        due *= BLOCK_PATIENCE
    return block.since_probe_s >= PROBE_SPACING * top_s and block.urgency_s * weight >= due * top_s
