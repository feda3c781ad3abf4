"""A second plant that shares no code or equations with plant_models, to keep the law honest.

Its knees may be sharp, its noise is log-normal, its load changes from token to token, and by
default it makes only the calls that every caller must make.
"""

from collections import deque
from itertools import product

import numpy as np


class ToyPlant:
    def __init__(self, seed, tokens=150, kernels=None):
        rng = np.random.default_rng(seed)
        count = kernels or int(rng.integers(20, 90))
        self.clocks = np.linspace(rng.uniform(0.2, 0.55), 1, rng.integers(4, 13))
        self.frequencies_hz = [float(clock * 8e8) for clock in self.clocks]
        volts = 1 - rng.uniform(0.25, 0.55) * (1 - self.clocks)
        self.powers = 0.9 * self.clocks * volts**2 + 0.1 * volts
        self.stall_ratio = rng.uniform(0.1, 1.0)

        memory = np.exp(rng.uniform(np.log(1e-4), np.log(1.5e-3), count))
        compute = memory * np.exp(rng.normal(rng.uniform(-1.2, 0.0), 0.7, count))
        load = np.ones((tokens, 1))
        kind, strength = rng.integers(4), rng.uniform(0.1, 0.5)
        if kind:
            bursting = np.cumsum(rng.random(tokens) < rng.uniform(0.03, 0.2)) + rng.integers(2)
            load[:, 0] += strength * (bursting % 2 if kind < 3 else 0.5 + np.sin(bursting) / 2)
        noise = rng.uniform(0.005, 0.06)
        p = rng.choice([1.0, 2.0, 3.0, 6.0, 40.0])
        work = (compute * (load if kind == 2 else 1 + 0 * load))[..., None] / self.clocks
        traffic = (memory * load)[..., None]
        self.times = 1e-3 * ((work / 1e-3) ** p + (traffic / 1e-3) ** p) ** (1 / p)
        self.times *= rng.lognormal(0, noise, (tokens, count, 1))

        stall_share = rng.uniform(0.1, 0.8)
        gaps = rng.uniform(0.3, 1.7, count)
        gaps[-1] += rng.uniform(0, 0.5) * count
        gaps *= self.times[0, :, -1].sum() * stall_share / (1 - stall_share) / gaps.sum()
        self.gaps = gaps * rng.lognormal(0, 3 * noise, (tokens, count))
        self.top_s, self.top_j = self.fixed(-1)

    def fixed(self, level):
        busy_s, stall_s = self.times[..., level].sum(), self.gaps.sum()
        return busy_s + stall_s, self.powers[level] * (busy_s + self.stall_ratio * stall_s)

    def oracle_j(self, budget):
        """The Lagrangian dual, which no schedule within the budget can beat."""
        allowed_s = (1 + budget) * self.top_s - self.gaps.sum()
        low, high = 0.0, 1e3
        for _ in range(30):
            price = (low + high) / 2
            costs = self.times * (self.powers + price)
            spent_s = np.take_along_axis(self.times, costs.argmin(-1)[..., None], -1).sum()
            low, high = (price, high) if spent_s > allowed_s else (low, price)
        stalls_j = self.stall_ratio * self.powers[0] * self.gaps.sum()
        return costs.min(-1).sum() - price * allowed_s + stalls_j

    def run(self, governor, latency_s=2.5e-6, *, reports=False, ticks=False, tokens=True):
        """The slowdown, and the energy. Requests pass through a delay line."""
        index_of = {hz: level for level, hz in enumerate(self.frequencies_hz)}
        powers, times, gaps = self.powers.tolist(), self.times.tolist(), self.gaps.tolist()
        level = asked = len(powers) - 1
        now_s = energy = 0.0
        pending = deque()

        def ask(hz):
            nonlocal asked
            if index_of[hz] != asked:
                asked = index_of[hz]
                pending.append((now_s + latency_s, asked))

        def spend(durations_s, duty):
            nonlocal now_s, energy, level
            left = 1.0
            while True:
                deadline_s = governor.next_deadline_s if ticks else None
                tick_s = np.inf if deadline_s is None else max(deadline_s, now_s)
                switch_s = pending[0][0] if pending else np.inf
                end_s = now_s + left * durations_s[level]
                until_s = min(end_s, switch_s, tick_s)
                left -= (until_s - now_s) / durations_s[level]
                energy += (until_s - now_s) * duty * powers[level]
                now_s = until_s
                if until_s == end_s:
                    return
                if until_s == switch_s:
                    level = pending.popleft()[1]
                    if reports:
                        governor.level_applied(now_s, self.frequencies_hz[level])
                else:
                    ask(governor.tick(now_s))

        for token, kernel in product(range(len(times)), range(len(times[0]))):
            ask(governor.kernel_start(1000 + kernel, now_s))
            spend(times[token][kernel], 1.0)
            ask(governor.kernel_end(now_s, None, None))
            spend([gaps[token][kernel]] * len(powers), self.stall_ratio)
            if tokens and kernel == len(times[0]) - 1:
                ask(governor.token_end(now_s))
        return now_s / self.top_s - 1, energy
