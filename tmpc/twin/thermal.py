"""A temperature limit as a cap on mean power.

dT/dt is linear in power: heating x (power - the power that would hold the temperature). The cap is
the power that would just use up the headroom within the look-ahead.
"""

import math
from collections import deque

from tmpc.config import Config
from tmpc.twin.common import clip

WINDOW_S = 0.1  # readings are averaged over about one sensor period
LOOKAHEAD_S = 0.8  # well over a sensor's lag, so that the loop stays stable
SUSTAIN_S = 3.0
MARGIN_C = 0.25
# The margin grows with the recent rise, which the sensor lags and a steady climb would carry on.
TRAIL_S = 1.5
RISE_MARGIN = 0.6
SLOWEST_HEATING_C_PER_S = 3.5  # a lower one would turn sensor noise into a restless cap
FASTEST_HEATING_C_PER_S = 25.0  # a higher one is a glitch


class Thermal:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.cap = math.inf
        self.binding = False  # set by the law
        self.heating_c_per_s = max(SLOWEST_HEATING_C_PER_S, config.heating_c_per_s or 0.0)
        self.sustained_power = self.window_s = self.window_energy = self.window_sum_c = 0.0
        self.trailing_c = 0.0
        self.window_readings = 0
        self.past: deque[tuple[float, float]] = deque(maxlen=3)

    def read(self, now_s: float, temperature_c: float) -> bool:
        """Takes a reading, and says whether the cap moved."""
        limit_c = self.config.temperature_limit_c
        if limit_c is None or not -40.0 < temperature_c < 150.0:
            return False
        self.window_sum_c += temperature_c
        self.window_readings += 1
        if self.window_s < WINDOW_S and self.past:
            return False

        mean_c = self.window_sum_c / self.window_readings
        power = self.window_energy / self.window_s if self.window_s > 0.0 else 0.0
        if self.config.heating_c_per_s is None and len(self.past) == self.past.maxlen:
            # With no model, the steepest rise so far stands for the heating.
            past_s, past_c = self.past[0]
            rate = (mean_c - past_c) / (now_s - past_s)
            heating = min(rate / max(power, 0.5), FASTEST_HEATING_C_PER_S)
            self.heating_c_per_s = max(self.heating_c_per_s, heating)
        if not self.past:
            self.trailing_c = mean_c
        self.past.append((now_s, mean_c))

        # Following the cap itself while it binds integrates away any error in the power model.
        if self.binding and self.window_s < SUSTAIN_S:
            power = clip(self.cap, 0.0, 1.0)
        change = (power - self.sustained_power) * self.window_s
        self.sustained_power += change / (self.window_s + SUSTAIN_S)
        self.trailing_c += (mean_c - self.trailing_c) * self.window_s / (self.window_s + TRAIL_S)
        margin_c = MARGIN_C + RISE_MARGIN * max(mean_c - self.trailing_c, 0.0)
        headroom_c = limit_c - margin_c - mean_c
        self.cap = self.sustained_power + headroom_c / (self.heating_c_per_s * LOOKAHEAD_S)
        self.window_s = self.window_energy = self.window_sum_c = 0.0
        self.window_readings = 0
        return True
