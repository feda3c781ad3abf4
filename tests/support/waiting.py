"""Waits for what another thread or process brings about."""

import time

PATIENCE_S = 30.0


def eventually(condition, patience_s=PATIENCE_S, period_s=0.005):
    """The first true value of `condition()`."""
    limit_s = time.monotonic() + patience_s
    while not (found := condition()):
        assert time.monotonic() < limit_s, "the condition never held"
        time.sleep(period_s)
    return found
