"""The paper's law: the tube MPC holds instructions per cycle at one sweet spot."""

import math

from tmpc.config import Config
from tmpc.twin.common import clip
from tmpc.twin.scalar import scalar_control
from tmpc.twin.thermal import Thermal


class TurboInfer:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.log_hz = [math.log(hz) for hz in config.frequencies_hz]
        self.top = self.kernel_level = self.cap_level = self.ran_level = len(self.log_hz) - 1
        self.applied_level: int | None = None
        self.counted = self.tracking = False

    def cap(self, thermal: Thermal) -> None:
        """Turns the cap on power into a cap on the clock."""
        level = self.top
        while level > 0 and self.config.powers[level] > thermal.cap:
            level -= 1
        self.cap_level = level
        thermal.binding = level <= self.ran_level and level < self.top
        if self.kernel_level > level or not self.tracking:
            self.kernel_level = level

    def track(self, instructions: float, duration_s: float) -> None:
        """One MPC step, restarted from the level at which the kernel really ran."""
        sweet_spot, jump = self.config.sweet_spot, self.config.jump_limit
        if not duration_s > 1e-9 or sweet_spot is None or jump is None:
            return
        self.tracking = True
        log_hz = self.log_hz[self.ran_level]
        sensitivity = instructions / (duration_s * self.config.frequencies_hz[self.ran_level])
        # Projecting the target into reach keeps the error bounded where the gain is zero.
        error = math.log(max(sensitivity / sweet_spot, 1e-300))
        error = clip(error, self.log_hz[0] - log_hz, self.log_hz[self.cap_level] - log_hz)
        move = scalar_control(self.config.mpc, error)
        if move is None:
            move = clip(error, -jump, jump)

        best = self.ran_level
        for level, level_log_hz in enumerate(self.log_hz):
            step = level_log_hz - log_hz
            if abs(step) <= jump and abs(step - move) < abs(self.log_hz[best] - log_hz - move):
                best = level
        self.kernel_level = min(best, self.cap_level)
