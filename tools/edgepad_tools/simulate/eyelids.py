"""Closes and opens the eyelids."""

import math

import cv2
import numpy as np

from edgepad.location import Lids
from edgepad_tools.simulate.canvas import Canvas, Plane, above, below, blur


def move_lids(canvas: Canvas, lids: Lids) -> None:
    """Slide the real lids, lashes and all, to new heights over a completed eyeball."""
    source, was = canvas.image, canvas.lids
    if lids.upper > was.upper or lids.lower > was.lower:
        canvas.image = _whole_eyeball(canvas)
    upper, lower = canvas.lid_heights()
    for height, side, old, new in (
        (lower, 1, was.lower, lids.lower),
        (upper, -1, was.upper, lids.upper),
    ):
        shift = np.array([[1, 0, 0], [0, 1, round(side * (new - old) * canvas.iris.r)]], float)
        moved = cv2.warpAffine(source, shift, source.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        canvas.paint(moved, above(height, new + 0.02, 0.05))
    canvas.move_lids(lids)


def _whole_eyeball(canvas: Canvas) -> Plane:
    """Fill what the lids hide from the sides of the eye, which they leave bare."""
    iris, lids = canvas.iris, canvas.lids
    quarter_turn = cv2.getRotationMatrix2D(iris[:2], math.copysign(90, canvas.between(-1, 1)), 1)

    def turned(plane: Plane) -> Plane:
        return cv2.warpAffine(
            plane, quarter_turn, plane.shape[::-1], borderMode=cv2.BORDER_REPLICATE
        )

    upper, lower = canvas.lid_heights()
    bare = below(upper, lids.upper - 0.2, 0.2) * below(lower, lids.lower - 0.1, 0.15)
    iris_level = canvas.iris_level
    sclera = max(canvas.level(1.1, 1.4), 1.15 * iris_level)
    ball = iris_level + (sclera - iris_level) * above(canvas.rho, 1.0, 0.12)
    ball *= 1 + 0.03 * blur(canvas.grain(6 * canvas.unit), 1)
    ball += (turned(canvas.image) - ball) * turned(bare * below(canvas.rho, 1.15, 0.25))
    keep = np.maximum(bare, below(canvas.distance(canvas.pupil), 1.15, 0.2) * canvas.opening)
    return ball + (canvas.image - ball) * keep


def paint_over(canvas: Canvas) -> None:
    """Mask the lids and the sclera, in the greys that ISO/IEC 19794-6 gives them."""
    upper, lower = canvas.lid_heights()
    softness = canvas.between(0.02, 0.1)
    canvas.paint(200 / 255, above(canvas.rho, canvas.between(0.98, 1.2), softness))
    for height, lid in zip((upper, lower), canvas.lids, strict=True):
        canvas.paint(128 / 255, above(height, lid + canvas.between(-0.1, 0.15), softness))
