"""The debt, and the tube MPC that sets each interval's allowance."""

from tmpc.config import Config
from tmpc.twin.common import clip
from tmpc.twin.scalar import scalar_control

CREDIT_INTERVALS = 32.0  # credit is capped at the budget of this many intervals or seconds
CREDIT_S = 4.0
OVERDRAFT_BUDGETS = 2.0  # the MPC's bound on debt, in budgets of one cycle
LIMIT_CYCLES = 0.4  # beyond that bound by this much, the top level takes over in mid-interval
RESERVE_PER_UNREST = 30.0
MAX_RESERVE = 0.15  # of the budget
FULL_RESERVE_BUDGET = 0.1
SMOOTHING = 0.4


class Ledger:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.budget = config.max_slowdown
        self.debt_s = self.allowance = self.reserve = self.limit_s = 0.0
        self.interval_s = self.cycle_s = self.overhead_share = 0.0
        self.elapsed_s = self.overhead_s = self.token_top_s = self.mean_token_top_s = 0.0
        self.by_token = False  # the promise is a floor on tokens per second
        self.repaying = True

    def charge(self, spent_s: float, top_s: float, capped: bool) -> None:
        self.elapsed_s += spent_s
        self.token_top_s += top_s
        if not self.by_token and not capped:
            self.debt_s += spent_s - (1.0 + (self.budget - self.reserve)) * top_s

    def token(self, token_s: float, capped: bool) -> None:
        """Under a floor on speed the debt is exact, and the budget is what the floor leaves."""
        top_s, self.token_top_s = self.token_top_s, 0.0
        max_token_s = self.config.max_token_s
        if max_token_s is None or not token_s > 0.0:
            return
        # A mean, since reports in batches give some tokens nothing and others too much.
        self.mean_token_top_s += (0.2 if self.by_token else 1.0) * (top_s - self.mean_token_top_s)
        if not self.mean_token_top_s > 0.0:
            return
        if not self.by_token:
            self.by_token, self.debt_s = True, 0.0
        self.budget = clip(max_token_s / self.mean_token_top_s - 1.0, -0.5, 10.0)
        if not capped:
            self.debt_s += token_s - max_token_s
        if self.repaying:  # a floor that is out of reach must not pile up debt for ever
            self.debt_s = min(self.debt_s, CREDIT_S)

    def close(self, cycles: float, unrest: float) -> None:
        """Ends an interval, and sets the slowdown that the next may have."""
        if self.elapsed_s > 0.0:
            weight = SMOOTHING if self.interval_s > 0.0 else 1.0
            overhead_share = self.overhead_s / self.elapsed_s
            self.interval_s += weight * (self.elapsed_s - self.interval_s)
            self.overhead_share += weight * (overhead_share - self.overhead_share)
            self.cycle_s = self.elapsed_s / cycles
        self.elapsed_s = self.overhead_s = self.limit_s = 0.0

        # Load that changes with every token makes the estimates err together, and the more so at
        # the deep levels of a large budget. Part of the budget is then left unspent.
        doubt = 0.0 if self.by_token else clip(RESERVE_PER_UNREST * unrest, 0.0, MAX_RESERVE)
        self.reserve = doubt * self.budget * min(self.budget / FULL_RESERVE_BUDGET, 1.0)

        unit_s, move = self.budget * self.interval_s, None
        if unit_s > 0.0:
            overdraft_s = 0.0 if self.by_token else OVERDRAFT_BUDGETS * self.budget * self.cycle_s
            credit_s = self.budget * max(CREDIT_INTERVALS * self.interval_s, CREDIT_S)
            richest = self.config.mpc.state_setpoint + self.config.mpc.nominal_lower
            self.limit_s = overdraft_s + LIMIT_CYCLES * self.cycle_s
            self.debt_s = max(self.debt_s, -credit_s)
            move = scalar_control(
                self.config.mpc, max((self.debt_s - overdraft_s) / unit_s, richest)
            )
        self.repaying = move is None
        self.allowance = 0.0 if move is None else (self.budget - self.reserve) * (1.0 + move)
