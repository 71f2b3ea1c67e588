"""The few numbers by which one usable frame is compared with a camera's baseline."""

from typing import NamedTuple

from edgepad.decision import Decision
from edgepad.frame import Frame
from edgepad.images import read_pictures
from edgepad.pipeline import deciding
from edgepad.quality import sharpness

# Scores nearer to 0 or 1 than this differ only by rounding.
_SUREST = 1e-4


class Figures(NamedTuple):
    """None is negative, so a change is a ratio. Of no use for telling who was there."""

    radius: float
    brightness: float
    sharpness: float
    odds: float


def measure(frame: Frame, decision: Decision) -> Figures | None:
    if not decision.eyes:
        return None
    eye = deciding(decision.eyes)
    if eye.iris is None or eye.score is None or eye.brightness is None:
        return None
    pixels = next(read_pictures(frame.image, frame.bit_depth)).pixels
    score = min(max(eye.score, _SUREST), 1 - _SUREST)
    return Figures(eye.iris.r, eye.brightness, sharpness(pixels, eye.iris), score / (1 - score))
