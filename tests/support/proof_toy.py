"""A device whose true saving is known by construction, with an estimator that watches it."""

import math
import random
from dataclasses import dataclass, field

from runtime_bridge._proof import Proof

PERIOD_S, IDLE_W, BUSY_W = 0.25, 4.0, 10.0


@dataclass
class Toy:
    """Governed work takes `slowdown` more time than stock work, and `saving` less energy."""

    seed: int = 0
    saving: float = 0.15
    slowdown: float = 0.05
    noise: float = 0.05  # of each request's time
    lag_s: float = 1.0
    has_sensor: bool = True
    load: float = 1.0  # multiplies the time of both arms
    arms: list[bool] = field(default_factory=list)  # whether each request began under stock

    def __post_init__(self):
        self.proof, self.rng = Proof(self.seed), random.Random(self.seed)
        self.now_s, self.due_s, self.shown_w = 0.0, PERIOD_S, IDLE_W

    def spend(self, span_s, watts):
        end_s = self.now_s + span_s
        while self.now_s < end_s:
            until_s = min(end_s, self.due_s)
            self.shown_w += (self.shown_w - watts) * math.expm1((self.now_s - until_s) / self.lag_s)
            self.now_s = until_s
            if until_s == self.due_s:
                self.due_s += PERIOD_S
                self.proof.tick(until_s)
                if self.has_sensor and self.proof.wants_power:
                    self.proof.power(until_s, self.shown_w)

    def step(self, stock_s, *step):
        if self.proof.is_stock:
            self.spend(stock_s, BUSY_W)
        else:
            stretch = 1 + self.slowdown
            self.spend(stock_s * stretch, BUSY_W * (1 - self.saving) / stretch)
        self.proof.step(self.now_s, *step)

    def request(self, model=0):
        """Model n is n + 1 times as slow as model 0."""
        prompt, reply = (math.ceil(self.rng.lognormvariate(mean, 0.9)) for mean in (5, 2))
        pace_s = 0.2 * (1 + model) * self.load * self.rng.lognormvariate(0, self.noise)
        self.proof.request_start(self.now_s)
        self.arms.append(self.proof.is_stock)
        self.step(pace_s * (1 + prompt / 50), "prefill", prompt, 0, model)
        for context in range(prompt, prompt + reply):
            self.step(pace_s * (1 + context / 3000), "decode", 1, context, model)
        self.proof.request_end(self.now_s)

    def serve(self, requests, *, pause_s=6.5, models=1):
        for _ in range(requests):
            self.request(self.rng.randrange(models))
            self.spend(pause_s, IDLE_W)
        return self.proof.report()
