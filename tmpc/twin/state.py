"""Everything that the "tmpc" law knows."""

import math
from collections import deque

from tmpc.config import Config
from tmpc.twin.actuator import Actuator
from tmpc.twin.audit import Audit, Stage
from tmpc.twin.ledger import Ledger
from tmpc.twin.market import SHELVES, Market
from tmpc.twin.response import Ladder, Learner
from tmpc.twin.table import Table
from tmpc.twin.thermal import Thermal

STARTS = 1024
MIN_TIMER_S = 2e-5  # a shorter latency is not worth a timer
IDLE_S = 0.05


class State:
    def __init__(self, config: Config, thermal: Thermal) -> None:
        self.config, self.thermal = config, thermal
        self.ladder = Ladder(config)
        self.table = Table(config.kernel_capacity)
        self.learner = Learner(self.ladder)
        self.market = Market(self.ladder, config.base_power)
        self.ledger = Ledger(config)
        self.audit = Audit(config.switch_latency_s, self.learner, self.ledger)
        self.actuator = Actuator(self.ladder, self.audit.trial.latency_s)

        # A cycle is the launches between two of the rarest kernel, so it needs no token_end.
        self.cycle = self.longest_recurrence = self.longest_token = 0
        self.launches = self.interval_launch = self.request_launch = self.token_launch = 0
        self.interval_start_s = -math.inf
        self.time_threshold: float = SHELVES
        self.sentinel_launch = 0

        self.slot: int | None = None
        self.block_rung = self.cap_rung = self.ladder.count - 1
        self.block_left = 0
        self.block_weight = 0.0  # the root of its share of a cycle: errors add in quadrature

        self.in_kernel = self.prefill = False
        self.decode_from_s = -math.inf
        self.strangers = 0  # launches in a row of which nothing is known
        self.ticks = True  # until a deadline is ignored
        self.tokens_only = False  # each token counts as one kernel
        self.queued = False  # the kernel calls mark submission, and `observe` has the true times
        self.mismatch = self.mean_gap_s = 0.0
        self.starts_s: deque[float] = deque(maxlen=STARTS)
        self.forget_times()

    def forget_times(self) -> None:
        """What is in progress can no longer be timed."""
        self.kernel_start_s = self.kernel_end_s = self.token_end_s = math.nan
        self.deadline_s = self.frontier_s = math.nan

    @property
    def pulsing(self) -> bool:
        untested = not self.actuator.measured and self.audit.trial.stage is Stage.PULSES
        return untested and not self.thermal.binding
