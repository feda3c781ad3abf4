"""The reasons to refuse a design that the scalar and the general controller share."""

from tmpc.errors import DesignError

# A pole closer than this to the unit circle cannot be told from one on it.
STABILITY_MARGIN = 1e-10


def unreachable(eigenvalue: complex) -> DesignError:
    return DesignError(
        f"the plant is not stabilisable: no input reaches its eigenvalue {eigenvalue:.6g}"
    )


def unweighted(name: str, eigenvalue: complex) -> DesignError:
    return DesignError(
        f"the DARE has no stabilising solution: {name} gives too little weight to the mode at the "
        f"eigenvalue {eigenvalue:.6g}, on the unit circle"
    )


def room_left(name: str, room: float, needed: float, limit: float) -> float:
    """What the tube leaves of the `room` between the set point and a bound at `limit`."""
    if room - needed >= -1e-12 * (abs(needed) + abs(limit)):
        return max(room - needed, 0.0)
    if room < 0:
        raise DesignError(f"{name} exclude the setpoint's steady state, by {-room:.6g}")
    raise DesignError(
        f"the disturbance is too large for {name}: the tube takes {needed:.6g}, "
        f"and only {room:.6g} lies between the setpoint and the bound"
    )
