"""Reads the plant, and finds the input that holds it at a set point."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tmpc.errors import DesignError
from tmpc.linear.arrays import Array, as_array, as_matrix, as_vector
from tmpc.linear.linear_programs import row_norms


def read_plant(A: Any, B: Any, Q: Any, R: Any) -> tuple[Array, Array, Any, Any]:
    """Takes (A, B, Q, R), or (system, Q, R) as `control.dlqr` does."""
    if hasattr(A, "isdtime"):
        if not hasattr(A, "A"):
            raise DesignError(f"the system must be a control.StateSpace, not {type(A).__name__}")
        if not A.isdtime():
            raise DesignError("the system is in continuous time; pass system.sample(period_s)")
        weights = [each for each in (B, Q, R) if each is not None]
        if len(weights) != 2:
            raise DesignError("a system must be followed by Q and R, and nothing else")
        A, B, (Q, R) = A.A, A.B, weights
    for name, value in zip("BQR", (B, Q, R), strict=True):
        if value is None:
            raise DesignError(f"{name} is missing: give A, B, Q, R, or a system, Q, R")
    A, B = np.atleast_2d(as_array("A", A)), as_array("B", B)
    n = len(A)
    if A.size == 0 or A.shape != (n, n):
        raise DesignError(f"A must be square, not of shape {A.shape}")
    m = B.shape[1] if B.ndim == 2 else B.size if n == 1 else 1
    return A, as_matrix("B", B, n, max(m, 1)), Q, R


def steady_input(A: Array, B: Array, setpoint: Array, given: ArrayLike | None) -> Array:
    """The `given` input once checked, or else a least-squares choice."""
    drift = setpoint - A @ setpoint
    if given is None:
        rows, columns = row_norms(B)[:, None], row_norms((B / row_norms(B)[:, None]).T)
        steady = np.linalg.lstsq(B / rows / columns, drift / rows[:, 0], rcond=None)[0] / columns
    else:
        steady = as_vector("input_setpoint", given, B.shape[1])
    residual = B @ steady - drift
    sizes = np.abs(setpoint) + np.abs(A) @ np.abs(setpoint) + np.abs(B) @ np.abs(steady)
    if (np.abs(residual) > 1e-9 * sizes + 1e-14 * sizes.max()).any():
        tried = "the best input" if given is None else "input_setpoint"
        raise DesignError(
            f"setpoint {setpoint} is not a steady state: under {tried}, "
            f"{steady}, it moves by {residual} in one step"
        )
    return np.asarray(steady + 0.0)
