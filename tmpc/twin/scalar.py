"""The twin of core/scalar.c, with the same arithmetic in the same order."""

import math

from tmpc.scalar_law import Piece, ScalarLaw


def scalar_control(law: ScalarLaw, state: float) -> float | None:
    """The input to apply, or None if the state is not finite or no plan exists."""
    z = nominal_state(law, state)
    if z is None:
        return None
    error = min(max(state - law.state_setpoint - z, law.tube_lower), law.tube_upper)
    return law.input_setpoint + (nominal_input(law.pieces, z) - law.gain * error)


def nominal_state(law: ScalarLaw, state: float) -> float | None:
    """The cost is convex in z and least at zero, so the best z is the allowed one nearest zero."""
    if not math.isfinite(state):
        return None
    x = state - law.state_setpoint
    lower = max(x - law.tube_upper, law.nominal_lower)
    upper = min(x - law.tube_lower, law.nominal_upper)
    # A state that rides a constraint must not be refused for a rounding error.
    rounding = 1e-12 * (abs(x) + abs(law.state_setpoint) + (law.tube_upper - law.tube_lower))
    if lower > upper + rounding:
        return None
    z = lower if lower > 0 else min(upper, 0.0)
    return min(max(z, law.nominal_lower), law.nominal_upper)


def nominal_input(pieces: tuple[Piece, ...], z: float) -> float:
    piece = next((piece for piece in reversed(pieces) if z >= piece.start), pieces[0])
    return piece.slope * z + piece.offset
