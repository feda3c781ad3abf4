"""Where nothing reports the clock, test the assumed latency against the kernels' own times.

A governor that is wrong about the latency learns nonsense, so it learns nothing below the top
until an experiment supports its assumption:

- Pulses lower one block at a time. If requests act in time, that block slows and the next does
  not. Comparing neighbours cancels the load.
- If nothing slows, a soak stays at the lowest rung and is charged against the top-level times.
- Then a few dips are skipped at random, which shows a delay of even part of a kernel.

A failure moves to a coarser assumption. The coarsest covers 100 ms, and is not tested.
"""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

from tmpc.twin.common import clip
from tmpc.twin.ledger import Ledger
from tmpc.twin.response import Learner

FINE_LATENCY_S = 1e-5
MIDDLE_LATENCY_S = 1e-4
COARSE_LATENCY_S = 0.012
COARSEST_LATENCY_S = 0.12
LONG_PULSE_S = 0.008
SHALLOW_PULSE_S = 0.04  # a longer one would cost too much at half the clock
MIN_CONTRAST = 0.03
MAX_CARRY = 0.2  # of a pulse's effect, into the next block
PASS_SCORE = 7
FAIL_SCORE = 9
AGREEMENTS = 3
MAX_DOUBTED = 8
FIRST_PATIENCE = 4  # intervals
MAX_DULL = 24
MAX_PULSES = 64
MIN_PAIRS = 16
MAX_PAIRS = 48
SOAK_S = 0.5
SOAK_CYCLES = 16.0


class Stage(Enum):
    PULSES = auto()
    CARRY = auto()
    TRUSTED = auto()


class Arm(Enum):
    CONTROL = auto()
    LOW = auto()
    AFTER = auto()
    SOAK = auto()
    DRAIN = auto()  # at the top, until the soak must have worn off


@dataclass
class Tally:
    count: int = 0
    sum: float = 0.0
    squares: float = 0.0

    def add(self, value: float) -> None:
        self.count += 1
        self.sum += value
        self.squares += value * value

    @property
    def mean(self) -> float:
        return self.sum / self.count

    @property
    def mean_variance(self) -> float:
        return max(0.0, self.squares / self.count - self.mean * self.mean) / self.count


@dataclass
class Trial:
    """The test of one assumed latency."""

    latency_s: float
    stage: Stage
    fine: bool
    arm: Arm = Arm.CONTROL
    pulses: int = 0
    score: int = 0
    dull: int = 0  # pulses in a row that showed nothing
    wait: int = 0
    agreed: int = 0
    doubted: int = 0
    extended: int = 0
    retried: bool = False
    long_pulse: bool = False
    stirred: bool = False  # a control block slowed, as a late pulse would make it
    skipped: bool = False
    paired: bool = False
    until_s: float = -math.inf
    soak_limit_s: float = 0.0
    own: float = 0.0
    carry: float = 0.0
    unpaid_s: float = 0.0  # what the pulses may have cost unseen; charged on failure
    worst_s: float = 0.0
    spent_s: float = 0.0
    expected_s: float = 0.0
    before: Tally = field(default_factory=Tally)
    low: Tally = field(default_factory=Tally)
    current: Tally = field(default_factory=Tally)


class Audit:
    def __init__(self, declared_s: float | None, learner: Learner, ledger: Ledger) -> None:
        self.learner, self.ledger = learner, ledger
        self.random, self.may_soak, self.soak_scale, self.rechecked = 0, True, 1.0, False
        self.patience, self.waited = FIRST_PATIENCE, 0
        # A failure may be bad luck, so a fine latency is tried again once a coarse one has passed.
        self.retries, self.retry_s = (2, FINE_LATENCY_S) if declared_s is None else (1, declared_s)
        self._assume(COARSE_LATENCY_S if declared_s is None else declared_s, Stage.PULSES)

    def next_arm(self, cycle: int, now_s: float) -> float:
        """Moves to the experiment's next block. Returns any time found lost."""
        trial, ledger, lost_s = self.trial, self.ledger, 0.0
        if trial.arm is Arm.CONTROL:
            self._end_control(cycle, now_s)
        elif trial.arm is Arm.LOW and not trial.fine and not trial.low.count and trial.extended < 3:
            trial.extended += 1  # it ran faster than planned, and has not outlasted the latency
        elif trial.arm is Arm.LOW:
            trial.arm, trial.extended = Arm.AFTER, 0
            if trial.long_pulse:  # then the next cannot be mistaken for this one, landing late
                trial.until_s = now_s + COARSEST_LATENCY_S
        elif trial.arm is Arm.AFTER:
            lost_s = self._end_pulse()
        elif trial.arm is Arm.SOAK:
            trial.soak_limit_s = min(
                trial.soak_limit_s, ledger.debt_s + 0.3 * ledger.cycle_s + 1e-3
            )
            self.may_soak = ledger.debt_s < min(trial.soak_limit_s, ledger.limit_s)
            if not self.may_soak or self.learner.jumped or now_s >= trial.until_s:
                trial.arm, trial.until_s = Arm.DRAIN, now_s + COARSEST_LATENCY_S
        elif now_s >= trial.until_s and not self.may_soak and not trial.fine:
            self._fail()  # the lowest rung is slow, yet the pulses to it showed nothing
        elif now_s >= trial.until_s:
            self._assume(trial.latency_s, Stage.PULSES)
            self.trial.retried = trial.retried
            self.trial.wait = cycle if self.may_soak and trial.fine else 0
        self.trial.current = Tally()
        return lost_s

    def rung(self, top: int, span_s: float) -> int:
        """The rung for this block of the experiment."""
        trial, clocks = self.trial, self.learner.ladder.clock
        if trial.arm is not Arm.LOW:
            return 0 if trial.arm is Arm.SOAK else top
        costly = span_s >= LONG_PULSE_S and span_s >= 0.25 * self.ledger.cycle_s
        trial.long_pulse = not trial.fine or costly
        shallow = span_s >= SHALLOW_PULSE_S and trial.dull == 0
        clock = 0.75 if shallow else 0.5 if trial.dull < 2 else 0.0
        rung = max(top - 1, 0)
        while rung > 0 and clocks[rung] > clock:
            rung -= 1
        trial.worst_s += 1.5 * span_s * (1.0 - clocks[rung])
        return rung

    def pulse(self, lowered: bool, duration_s: float, expected_s: float, settled: bool) -> None:
        """Takes a launch from the pulses, with its time at the top."""
        trial = self.trial
        trial.spent_s += duration_s
        trial.expected_s += expected_s
        if settled:
            tally = trial.low if lowered else trial.current
            tally.add(clip(duration_s / expected_s - 1.0, -0.9, 3.0))

    def skips_dip(self) -> bool:
        self.trial.paired = self.trial.stage is Stage.CARRY
        self.trial.skipped = self.trial.paired and self._draw() == 0
        return self.trial.skipped

    def carry(self, duration_s: float, expected_s: float) -> float:
        """Compares kernels after a dip with those after a skipped one. Returns any time lost."""
        trial = self.trial
        skipped, dipped = trial.before, trial.low
        trial.spent_s += duration_s
        if expected_s == 0.0:
            return 0.0
        (skipped if trial.skipped else dipped).add(clip(duration_s / expected_s - 1.0, -0.3, 0.3))
        if skipped.count < MIN_PAIRS or dipped.count < MIN_PAIRS:
            return 0.0
        carry = dipped.mean - skipped.mean
        doubt = math.sqrt(dipped.mean_variance + skipped.mean_variance)
        if carry - 3.0 * doubt > 0.003:
            self.retries = 0
            if trial.latency_s < MIDDLE_LATENCY_S:
                self._assume(MIDDLE_LATENCY_S, Stage.CARRY)
            else:
                self._fail()
            return carry * trial.spent_s
        enough = (8 if carry > 1.5 * doubt else 1) * MAX_PAIRS
        if carry + 2.0 * doubt < 0.015 or skipped.count >= enough:
            trial.stage = Stage.TRUSTED
        return 0.0

    def reopen(self) -> None:
        """The coarsest assumption saves little, so the one below is retried, ever more rarely."""
        finer_s = max(self.retry_s, COARSE_LATENCY_S)
        if self.trial.latency_s > finer_s:
            self.waited += 1
            if self.waited >= self.patience:
                self.waited = 0
                self.patience *= 4 if self.patience < 2**20 else 1
                self._assume(finer_s, Stage.PULSES)

    def recheck(self) -> None:
        """Curves that all look flat are what a wrong latency teaches, so test it once more."""
        if not (self.rechecked or self.trial.fine or self.trial.stage is Stage.PULSES):
            self.rechecked = True
            self._assume(self.trial.latency_s, Stage.PULSES)
            self.trial.unpaid_s = 2.0 * self.ledger.cycle_s

    def _draw(self) -> int:
        self.random = (self.random * 1664525 + 1013904223) % 2**32
        return self.random >> 30

    def _assume(self, latency_s: float, stage: Stage) -> None:
        stage = stage if latency_s < COARSEST_LATENCY_S else Stage.TRUSTED
        self.trial = Trial(latency_s, stage, fine=latency_s <= 2.0 * MIDDLE_LATENCY_S)

    def _retry(self) -> None:
        self.retries -= 1
        self._assume(self.retry_s, Stage.PULSES)
        self.trial.retried = True

    def _fail(self) -> None:
        if self.trial.retried and self.retries > 0:
            self._retry()
        elif self.trial.retried:
            self._assume(COARSE_LATENCY_S, Stage.TRUSTED)
        elif self.trial.latency_s < COARSE_LATENCY_S:
            self._assume(COARSE_LATENCY_S, Stage.PULSES)
        else:
            self._assume(COARSEST_LATENCY_S, Stage.TRUSTED)

    def _succeed(self) -> None:
        latency_s = self.trial.latency_s
        if latency_s == COARSE_LATENCY_S and self.retries > 0 and self.retry_s < latency_s:
            self._retry()
        else:
            self._assume(latency_s, Stage.CARRY if self.trial.fine else Stage.TRUSTED)

    def _contrast(self, one: Tally, other: Tally) -> float:
        """The least difference between two means that noise does not explain."""
        variance = self.learner.noise * (2.0 / one.count + 2.0 / other.count)
        return MIN_CONTRAST + 2.5 * math.sqrt(variance)

    def _end_control(self, cycle: int, now_s: float) -> None:
        trial, ledger = self.trial, self.ledger
        if trial.current.count == 0:
            return
        if not trial.long_pulse and trial.before.count > 0 and trial.pulses > 0:
            rise = trial.current.mean - trial.before.mean
            trial.stirred |= rise > 1.5 * self._contrast(trial.before, trial.current)
        trial.before = trial.current
        if trial.pulses == 0 and trial.agreed < AGREEMENTS:
            # The top-level times may be a prefill's. They are relearned until they fit.
            agrees = abs(trial.current.mean) < 2.0 * self._contrast(trial.current, trial.current)
            trial.doubted += not agrees
            if agrees or trial.doubted > MAX_DOUBTED + cycle:
                trial.agreed += 1 if trial.fine else AGREEMENTS
            else:
                trial.agreed = 0
            if trial.agreed < AGREEMENTS:
                return
        if trial.wait > 0:
            trial.wait -= 1
            return
        if now_s < trial.until_s or ledger.debt_s >= ledger.limit_s or ledger.budget <= 0.0:
            return
        trial.arm = Arm.LOW
        patience = 3 if trial.long_pulse else min(cycle + 1, 6)
        if self.may_soak and trial.dull >= patience and trial.score <= 0:
            trial.arm = Arm.SOAK
            # It ends in time to renew the top-level times, which a change of load outdates.
            trial.until_s = now_s + self.soak_scale * max(SOAK_S, SOAK_CYCLES * ledger.cycle_s)
            self.soak_scale = min(1.5 * self.soak_scale, 3.0)
            trial.soak_limit_s = ledger.debt_s + 0.3 * ledger.cycle_s

    def _judge(self) -> float:
        """Scores the pulse just ended, and returns the time that it lost."""
        trial = self.trial
        before, low, after = trial.before, trial.low, trial.current
        trial.pulses += 1
        if low.count == 0 or after.count == 0:
            return trial.worst_s
        own, carry = low.mean - before.mean, after.mean - before.mean
        noise = self._contrast(before, low)
        lingers = abs(carry) > max(self._contrast(before, after), MAX_CARRY * own)
        miss = trial.stirred or own < -noise or lingers
        hit = not miss and own > noise
        trial.score += (4 if hit else -4 if miss else -1) if trial.long_pulse else hit - 2 * miss
        trial.dull = 0 if hit or miss else trial.dull + 1
        trial.own += own
        trial.carry += carry
        least = min(before.mean, low.mean, after.mean)
        return clip(trial.spent_s - (1.0 + least) * trial.expected_s, 0.0, trial.worst_s)

    def _end_pulse(self) -> float:
        trial, lost_s = self.trial, self._judge()
        trial.unpaid_s += trial.worst_s - lost_s
        trial.arm, trial.stirred = Arm.CONTROL, False
        # Random spacing keeps one pulse from landing on the next, time after time.
        trial.wait = 0 if trial.long_pulse else self._draw()
        trial.before, trial.low = Tally(), Tally()
        trial.worst_s = trial.spent_s = trial.expected_s = 0.0
        needed = PASS_SCORE + (4 if trial.retried else 0)
        if trial.score >= needed and trial.carry < MAX_CARRY * trial.own:
            self._succeed()
        elif trial.score <= -FAIL_SCORE or trial.dull >= MAX_DULL or trial.pulses >= MAX_PULSES:
            lost_s += trial.unpaid_s
            self._fail()
        return lost_s
