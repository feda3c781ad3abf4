"""What the twins share."""

from tmpc.config import Config
from tmpc.twin.scalar import scalar_control


def clip(value: float, lower: float, upper: float) -> float:
    return min(max(value, lower), upper)


def control(config: Config, state: float) -> float | None:
    """The design's tube MPC: the input to apply, or None where the QP is infeasible."""
    return scalar_control(config.mpc, state)
