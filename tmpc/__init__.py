"""Inference-aware DVFS by tube-based model predictive control."""

from tmpc._version import __version__
from tmpc.errors import DesignError, InfeasibleError, InputError

__all__ = ["DesignError", "InfeasibleError", "InputError", "__version__"]
