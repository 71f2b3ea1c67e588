"""An eye, or a picture of one, that does not face the camera."""

import math

import cv2
import numpy as np

from edgepad.decision import Iris
from edgepad_tools.simulate.canvas import Canvas


def turn_away(canvas: Canvas, most: float = 0.5) -> None:
    """Foreshorten the scene; the cornea's refraction also shifts the pupil within the iris."""
    angle = canvas.rng.normal(0, 0.8) + math.pi * canvas.chance(0.5)
    cos, sin = math.cos(angle), math.sin(angle)
    squash = 1 - most * canvas.between(0, 1) ** 1.5
    shift = canvas.between(0, 0.28)
    x, y, r = canvas.iris
    across, down = canvas.offsets(canvas.iris)
    stretch = (across * cos + down * sin) * (1 / squash - 1)
    across, down = across + stretch * cos, down + stretch * sin
    bulge = shift * (1 - across**2 - down**2).clip(0, None)
    maps = x + r * (across - bulge * cos), y + r * (down - bulge * sin)
    image = np.asarray(canvas.image, np.float32)
    canvas.image = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    moved, mean_scale = 0.85 * shift * squash * r, (1 + squash) / 2
    pupil = canvas.pupil
    canvas.pupil = Iris(pupil.x + moved * cos, pupil.y + moved * sin, pupil.r * mean_scale)
    canvas.iris = Iris(x, y, r * (1 + mean_scale) / 2)
    # Two turns may add up or cancel.
    canvas.gaze = 1 - squash if canvas.gaze < 0.1 else math.nan
