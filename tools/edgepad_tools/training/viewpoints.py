"""A scene as cameras of other fields of view and mountings would sample it."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from edgepad.decision import Iris
from edgepad.images import Grey
from edgepad.location import Lids
from edgepad_tools.eyes import EyeImage
from edgepad_tools.simulate.camera import to_pixels
from edgepad_tools.simulate.canvas import Plane, noise

_GREYS = np.linspace(0, 1, 256, dtype=np.float32)


class Viewpoint(NamedTuple):
    # With circles in the view's own pixels.
    eye: EyeImage
    # How far the lids are from level, in quarter turns.
    tilt: float


def view_of(eye: EyeImage, shape: tuple[int, int], iris: Iris, rng: Generator) -> Viewpoint:
    """The eye turned and mirrored at random, with its iris at `iris` in a view of `shape`."""
    turn = rng.normal(0, 9) if rng.random() < 0.85 else rng.uniform(-180, 180)
    turn += 90 * int(rng.integers(1, 4)) * (rng.random() < 0.08)
    matrix = cv2.getRotationMatrix2D(eye.iris[:2], turn, iris.r / eye.iris.r)
    stretch = math.exp(rng.normal(0, 0.025))
    matrix[0] *= stretch if rng.random() < 0.5 else -stretch
    matrix[1] /= stretch
    matrix[:, 2] = iris[:2] - matrix[:, :2] @ eye.iris[:2]
    border = cv2.BORDER_REPLICATE if rng.random() < 0.7 else cv2.BORDER_CONSTANT
    pixels = cv2.warpAffine(
        eye.pixels, matrix, shape[::-1], borderMode=border, borderValue=(any_grey(rng),)
    )
    x, y = (matrix @ (*eye.pupil[:2], 1)).tolist()
    pupil = Iris(x, y, eye.pupil.r * iris.r / eye.iris.r)
    tilt = abs((turn + 90) % 180 - 90) / 90
    lids = eye.lids if math.cos(math.radians(turn)) > 0 else Lids(*eye.lids[::-1])
    lids = lids if tilt < 0.7 else Lids(math.nan, math.nan)
    return Viewpoint(
        EyeImage(np.asarray(pixels, np.uint8), iris, pupil, lids, None, eye.gaze), tilt
    )


def any_grey(rng: Generator) -> int:
    """Black, mid-grey and white are the usual borders."""
    return (0, 128, 255)[rng.integers(3)] if rng.random() < 0.5 else int(rng.integers(256))


def relight(pixels: Grey, rng: Generator) -> Grey:
    height, width = pixels.shape
    curve = _GREYS ** math.exp(rng.normal(0, 0.25)) * math.exp(rng.normal(-0.05, 0.33))
    if rng.random() < 0.15:
        curve += (rng.uniform(0.3, 0.9) - curve) * rng.uniform(0, 0.6)
    if rng.random() < 0.5:
        return np.asarray(cv2.LUT(pixels, to_pixels(curve[None])), np.uint8)
    image: Plane = cv2.LUT(pixels, curve)
    image *= 1 + rng.uniform(0, 0.15) * noise(rng, (height, width), height / 32, width / 32)
    image += 0.03 * rng.random() ** 2 * noise(rng, (height, width), height, width)
    return to_pixels(image)
