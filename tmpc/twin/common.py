"""What the twins share."""


def clip(value: float, lower: float, upper: float) -> float:
    return min(max(value, lower), upper)
