"""The gain and the terminal cost. Solvers return poor gains silently, so each one is checked."""

import numpy as np

from tmpc.errors import DesignError
from tmpc.linear import refusals
from tmpc.linear.arrays import Array
from tmpc.linear.linear_programs import row_norms


def spectral_radius(matrix: Array) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())


def solve_dare(A: Array, B: Array, Q: Array, R: Array) -> tuple[Array, Array]:
    """The stabilising solution P of the discrete Riccati equation, and its gain K (u = -K x)."""
    import control

    # In mixed units the solver can return a wrong P, so it is given a unitless problem.
    states = _state_units(A, Q)
    A, B, Q = A * states / states[:, None], B / states[:, None], Q * np.outer(states, states)
    inputs = 1 / row_norms(np.c_[B.T, np.sqrt(np.diag(R))])
    B, R = B * inputs, R * np.outer(inputs, inputs)
    try:
        P, _, K = control.dare(A, B, Q, R, method="scipy")
        radius = spectral_radius(A - B @ K)
        failure = f"its closed loop has the spectral radius {radius:.12g}"
    except ValueError as error:  # LinAlgError is one
        radius, failure = np.inf, str(error)
    # Rounding can move a stuck pole well inside the circle, so a slow loop needs the rank test.
    if radius > 0.999:
        for eigenvalue in _hidden_modes(A, B):
            if abs(eigenvalue) >= 1 - refusals.STABILITY_MARGIN:
                raise refusals.unreachable(eigenvalue)
        for eigenvalue in _hidden_modes(A.T, Q):
            if abs(abs(eigenvalue) - 1) < 1e-7:
                raise refusals.unweighted("Q", eigenvalue)
    if radius >= 1 - refusals.STABILITY_MARGIN:
        raise DesignError(f"the DARE of A, B, Q and R has no stabilising solution: {failure}")
    return (P + P.T) / 2 / np.outer(states, states), K * inputs[:, None] / states


def cost_of_gain(A: Array, B: Array, Q: Array, R: Array, K: Array) -> Array:
    """P such that x' P x is the whole cost of u = -K x from x. Refuses a K that is not stable."""
    from scipy.linalg import solve_discrete_lyapunov

    radius = spectral_radius(A - B @ K)
    if radius >= 1 - refusals.STABILITY_MARGIN:
        raise DesignError(
            f"K does not stabilise the plant: A - B K has the spectral radius {radius:.6g} "
            "(the sign convention is u = -K x)"
        )
    loop, weight = A - B @ K, Q + K.T @ R @ K
    units = _state_units(loop, weight)
    P = solve_discrete_lyapunov((loop * units / units[:, None]).T, weight * np.outer(units, units))
    return np.asarray((P + P.T) / 2 / np.outer(units, units))


def _state_units(A: Array, Q: Array) -> Array:
    """How much of each state costs one, at the first step at which it costs anything."""
    costs = np.diag(Q)
    for _ in A:
        costs = np.where(costs > 0, costs, costs @ A**2)
    return np.asarray(1 / np.sqrt(np.where(costs > 0, costs, 1.0)))


def _hidden_modes(A: Array, B: Array) -> list[complex]:
    """The eigenvalues at which [A - eigenvalue I, B] loses rank (the Hautus test)."""
    identity = np.eye(len(A))
    sizes = np.hstack([np.abs(A) + identity, np.abs(B)])
    scale = np.ones_like(sizes)
    for _ in range(200):  # balancing keeps the rank, and takes the units out of the threshold
        scale /= np.maximum((sizes * scale).sum(axis=0), 1e-300)
        scale[sizes == 0] = 1.0
        scale /= (sizes * scale).sum(axis=1, keepdims=True)
    return [
        complex(eigenvalue) if eigenvalue.imag else float(eigenvalue.real)
        for eigenvalue in sorted(np.linalg.eigvals(A), key=abs, reverse=True)
        if np.linalg.svd(np.hstack([A - eigenvalue * identity, B]) * scale)[1][-1] < 1e-7
    ]
