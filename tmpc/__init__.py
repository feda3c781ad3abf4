"""Inference-aware DVFS by tube-based model predictive control."""

from tmpc._version import __version__
from tmpc.errors import DesignError, InfeasibleError, InputError
from tmpc.linear.plan import Plan
from tmpc.linear.polytope import Polytope
from tmpc.scalar import ScalarTubeMPC

__all__ = [
    "DesignError",
    "InfeasibleError",
    "InputError",
    "Plan",
    "Polytope",
    "ScalarTubeMPC",
    "__version__",
]
