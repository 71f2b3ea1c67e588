"""How far a counted rate can be trusted."""

import math

_Z95 = 1.959963984540054


def wilson(count: int, total: int) -> tuple[float, float]:
    """The 95% interval of a rate."""
    if not total:
        return 0.0, 1.0
    square = _Z95**2
    centre = (count + square / 2) / (total + square)
    reach = _Z95 * math.sqrt(count * (total - count) / total + square / 4) / (total + square)
    return centre - reach if count else 0.0, centre + reach if count < total else 1.0
