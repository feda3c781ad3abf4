"""Each kernel's time at each rung, by a Kalman filter.

The state is the whole curve. It drifts in scale, which leaves the slowdown as it is, and in shape,
which does not. A launch at one rung shows the scale; only a change of rung shows the shape.
"""

import math

from tmpc.config import Config
from tmpc.twin.common import clip
from tmpc.twin.table import Kernel

MAX_RUNGS = 16
LIGHT = 0.35  # a block of lower weight has enough neighbours to tell its own errors from load

# The prior's slope of time against 1/clock: 0 is memory-bound and 1 is compute-bound.
PRIOR_SLOPE = 0.35
PRIOR_SPREAD = 0.25
# Variances relative to a kernel's time; drifts are per cycle.
FIRST_NOISE = 1e-3
MIN_NOISE = 4e-6
NOISE_SHARE = 0.55  # of the scatter of errors, which also holds the filters' own
DRIFT_WEIGHT = 0.12
UNREST_WEIGHT = 0.002
DRIFT_FLOOR = 0.2  # in noises
SCALE_DRIFT = 2e-5
# Shape drifts are in priors.
FIRST_SHAPE_DRIFT = 0.0025
MIN_SHAPE_DRIFT = 1e-4
MAX_SHAPE_DRIFT = 0.03
SHAPE_PER_SCALE = 0.3
SHAPE_BLAME = 0.5
ADAPTATION = 0.25
USUAL_SURPRISE = 1.5
BIAS_WEIGHT = 0.18
ALARM = 0.06
ALARM_SIGMAS = 1.0
# How much of the time since the last probe a change of shape is taken to have lasted.
BACKDATED_FALL = 0.55
BACKDATED_RISE = 0.1
CARRY_MEMORY = 0.99
MARGIN_SIGMAS = 0.25
ALONE_GOOD_NEWS = 1.0
ALONE_BAD_NEWS = 0.3
ALONE_SIGMAS = 0.7
QUIET = 5.0  # squared errors, in variances
SURPRISE = 9.0
JUMP = 2.5  # a ratio of times beyond which this is other work under the same id
MAX_SPEED = 1.05  # above 1, or noise on a flat curve would only ever count against it

Matrix = list[list[float]]


def variance_given(covariance: Matrix, times: list[float], i: int, j: int) -> float:
    """The variance of time i once the scale is fixed by time j."""
    ratio = times[i] / times[j]
    return max(0.0, covariance[i][i] + ratio * (ratio * covariance[j][j] - 2.0 * covariance[i][j]))


def doubt_s(kernel: Kernel, rung: int, given: int) -> float:
    return math.sqrt(variance_given(kernel.covariance, kernel.times_s, rung, given))


class Ladder:
    """The levels that the law chooses among, and its prior over a kernel's times at them."""

    def __init__(self, config: Config) -> None:
        top = len(config.frequencies_hz) - 1
        self.count = n = min(top + 1, MAX_RUNGS)
        spare = top + 1 - n
        # A long ladder is thinned most at the bottom, which a budget seldom reaches.
        self.level = [
            top - down - (spare * down * down // (n - 1) ** 2 if spare else 0)
            for down in reversed(range(n))
        ]
        self.clock = [config.frequencies_hz[i] / config.frequencies_hz[top] for i in self.level]
        self.power = [config.powers[i] for i in self.level]
        self.stretch = [1.0 / clock - 1.0 for clock in self.clock]
        self.prior = [1.0 + PRIOR_SLOPE * stretch for stretch in self.stretch]
        # Times are sums of the steps from the top, and nearby steps have like slopes.
        self.prior_covariance = total = [[0.0] * n for _ in range(n)]
        steps = [PRIOR_SPREAD * (self.stretch[i] - self.stretch[i + 1]) for i in range(n - 1)]
        for i in reversed(range(n - 1)):
            for j in reversed(range(n - 1)):
                near = min(self.clock[i], self.clock[j]) / max(self.clock[i], self.clock[j])
                sides = total[i][j + 1] + total[i + 1][j]
                total[i][j] = steps[i] * steps[j] * near + sides - total[i + 1][j + 1]

    def speed(self, kernel: Kernel | None, rung: int, top: int, sigmas: float = 0.0) -> float:
        """Time at `top` over time at `rung`, less some doubt. Physics bounds it with no probe."""
        if rung >= top:
            return 1.0
        least = self.clock[rung] / self.clock[top]
        if kernel is None or kernel.samples == 0:
            return least
        top_s = kernel.times_s[top] - sigmas * doubt_s(kernel, top, rung)
        return clip(top_s / kernel.times_s[rung], least, MAX_SPEED)


class Learner:
    """Runs every kernel's filter, and learns the conditions that they share."""

    def __init__(self, ladder: Ladder) -> None:
        self.ladder = ladder
        self.noise = FIRST_NOISE
        self.shape_drift = FIRST_SHAPE_DRIFT
        self.drift = self.last_error = self.bias = 0.0
        self.unrest = 0.0  # the long-run mean of the drift
        self.samples = self.alarms = 0
        self.jumped = False
        self.alone = False  # a cycle is one kernel, or a block is many cycles

    def learn(self, kernel: Kernel, rung: int, top: int, duration_s: float, weight: float) -> float:
        """Takes a launch that ran wholly at `rung`, and returns the top-level time to credit.

        That includes the correction which this launch brings to the credit for earlier ones.
        """
        ladder, last = self.ladder, kernel.last_rung
        if kernel.samples == 0:
            self._begin(kernel, rung, duration_s)
            return duration_s * ladder.speed(None, rung, top)
        expected_s = kernel.times_s[rung]
        error = (duration_s - expected_s) / expected_s
        square, own = error * error, kernel.covariance[rung][rung] / (expected_s * expected_s)
        far = duration_s > JUMP * expected_s or expected_s > JUMP * duration_s
        if far and (rung == last or square > SURPRISE * own or kernel.jumped):
            # One such launch may be a preemption; two are a new phase.
            if kernel.jumped or self.jumped:
                self._begin(kernel, rung, duration_s)
            else:
                kernel.jumped = True
            self.jumped = True
            return duration_s * ladder.speed(None, rung, top)
        kernel.jumped = self.jumped = False

        if rung == last:
            self._track_conditions(error)
            if square > QUIET * self.noise or self.drift > self.noise or self.alarmed(kernel):
                kernel.lease = 0
            if kernel.lease > 0:
                kernel.skipped += 1
                return duration_s * kernel.speed
        if kernel.skipped > 0 and last < top:
            _add_carry(kernel, kernel.covariance, last, top, kernel.skipped)
            kernel.unprobed += kernel.skipped

        cycles = kernel.share * (1 + kernel.skipped)
        drift = max(0.0, self.drift - DRIFT_FLOOR * self.noise)
        scale = SCALE_DRIFT * cycles + drift
        shape = self.shape_drift * cycles + SHAPE_PER_SCALE * drift
        surprise, blame = square / (own + scale + self.noise), SHAPE_PER_SCALE * square
        if surprise > SURPRISE:
            if rung != last:  # then the shape is as likely to be wrong as the scale
                spread = variance_given(ladder.prior_covariance, ladder.prior, rung, last)
                blame = SHAPE_BLAME * square / (spread + SHAPE_BLAME * square)
            scale += square
            shape += blame
        if self.alone:
            # No other kernel shows the load, so any error may be load: above all a welcome one.
            scale += (ALONE_GOOD_NEWS if (rung - last) * error > 0.0 else ALONE_BAD_NEWS) * square
        shape_s2 = shape * kernel.times_s[-1] * kernel.times_s[-1]
        if last < top <= rung:
            self._track_probes(kernel, error, surprise, weight)
            backdated = (BACKDATED_FALL if error < 0.0 else BACKDATED_RISE) * kernel.unprobed
            _add_carry(kernel, ladder.prior_covariance, last, top, backdated * shape_s2)

        revision_s = self._update(kernel, rung, duration_s, scale, shape_s2)
        kernel.samples += 1
        kernel.skipped = 0
        kernel.last_rung = rung
        sigmas = ALONE_SIGMAS if self.alone else MARGIN_SIGMAS * weight
        kernel.speed = ladder.speed(kernel, rung, top, sigmas)
        if rung < top:
            kernel.unprobed += 1.0
            _add_carry(kernel, kernel.covariance, rung, top, 1.0)
        else:
            kernel.unprobed, kernel.alarms = 0.0, self.alarms
        return duration_s * kernel.speed + revision_s

    def alarmed(self, kernel: Kernel) -> bool:
        """Whether other kernels' probes have cast doubt on this one's top-level time."""
        return kernel.alarms != self.alarms

    def _begin(self, kernel: Kernel, rung: int, duration_s: float) -> None:
        ladder = self.ladder
        at_top, top_s = rung == ladder.count - 1, duration_s / ladder.prior[rung]
        scale = self.noise + (0.0 if at_top else 0.25)
        kernel.times_s = times_s = [top_s * prior for prior in ladder.prior]
        kernel.carry = [0.0] * ladder.count
        kernel.covariance = [
            [scale * a_s * b_s + top_s * top_s * p for b_s, p in zip(times_s, row, strict=True)]
            for a_s, row in zip(times_s, ladder.prior_covariance, strict=True)
        ]
        kernel.samples, kernel.alarms, kernel.jumped = 1, self.alarms, False
        kernel.lease = kernel.skipped = 0
        kernel.unprobed, kernel.since_probe = 0.0, 0.0 if at_top else 1e3
        kernel.speed, kernel.last_rung = ladder.clock[rung], rung

    def _track_conditions(self, error: float) -> None:
        """What successive kernels' errors share is load; the rest is noise."""
        step = error - self.last_error
        self.samples = min(self.samples + 1, 200)
        scatter = min(NOISE_SHARE * 0.5 * step * step, 6.0 * self.noise)
        self.noise = max(self.noise + (scatter - self.noise) / (self.samples + 2), MIN_NOISE)
        self.drift += DRIFT_WEIGHT * (error * self.last_error - self.drift)
        self.unrest += UNREST_WEIGHT * (self.drift - self.unrest)
        self.last_error = error

    def _track_probes(self, kernel: Kernel, error: float, surprise: float, weight: float) -> None:
        """Surprising probes bring on more of them.

        When a burst of memory traffic ends, a kernel held at its knee takes as long as before,
        though the top level has sped up. Only probes show that, and it strikes all kernels at once.
        """
        drift = self.shape_drift * (1.0 + ADAPTATION * (min(surprise, 12.0) - USUAL_SURPRISE))
        self.shape_drift = clip(drift, MIN_SHAPE_DRIFT, MAX_SHAPE_DRIFT)
        if weight < LIGHT and not self.alarmed(kernel):
            self.bias += BIAS_WEIGHT * (clip(error, -0.25, 0.25) - self.bias)
        if self.bias < -ALARM - ALARM_SIGMAS * math.sqrt(self.noise):
            self.alarms += 1
            self.bias = 0.0

    def _update(
        self, kernel: Kernel, rung: int, duration_s: float, scale: float, shape_s2: float
    ) -> float:
        """Adds the drift and takes the measurement. Returns the correction to earlier credit."""
        prior, covariance, old_s = (
            self.ladder.prior_covariance,
            kernel.covariance,
            kernel.times_s[:],
        )
        rungs, expected_s, carried = range(self.ladder.count), old_s[rung], kernel.carry[rung]
        innovation_s = duration_s - expected_s
        column = [
            covariance[rung][i] + scale * old_s[i] * expected_s + shape_s2 * prior[rung][i]
            for i in rungs
        ]
        weight = 1.0 / (max(column[rung], 0.0) + self.noise * expected_s * expected_s)
        for i in rungs:
            gain, scaled_s = column[i] * weight, scale * old_s[i]
            for j in rungs:
                covariance[i][j] += scaled_s * old_s[j] + shape_s2 * prior[i][j] - gain * column[j]
            kernel.times_s[i] = max(old_s[i] + gain * innovation_s, 0.25 * old_s[i])
            kernel.carry[i] = CARRY_MEMORY * (kernel.carry[i] - carried * gain)
        return carried * weight * innovation_s


def _add_carry(kernel: Kernel, covariance: Matrix, rung: int, top: int, launches: float) -> None:
    """Notes that launches were credited with a ratio which later ones may correct."""
    speed = kernel.times_s[top] / kernel.times_s[rung]
    for i in range(len(kernel.carry)):
        kernel.carry[i] += launches * (covariance[top][i] - speed * covariance[rung][i])
