"""How much the score of one eye is worth, by how near its picture is to failing a gate."""

from edgepad.model import Gates
from edgepad.quality import Quality

# Clarity falls from 1, at this share of a gate's limit, to the least, at the limit and past it.
_AMPLE = 0.7
_LEAST = 0.25
_TINY = 1e-9


def clarity(quality: Quality, gates: Gates) -> float:
    nearest = max(
        gates.min_radius / (quality.radius + _TINY),
        gates.min_usable_area / (abs(quality.usable_area) + _TINY),
        quality.blur / (gates.max_blur or _TINY),
        quality.noise / (gates.max_noise or _TINY),
        quality.gaze / (gates.max_gaze or _TINY),
        quality.haze / (gates.max_haze or _TINY),
        quality.clipped / (gates.max_clipped or _TINY),
    )
    if nearest <= _AMPLE:
        return 1.0
    return max(_LEAST, 1 - (1 - _LEAST) * (nearest - _AMPLE) / (1 - _AMPLE))
