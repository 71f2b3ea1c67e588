"""Damage to a whole frame, in steps from mild to ruinous, to fit gates on and measure with."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from edgepad.decision import Iris
from edgepad.images import Grey
from edgepad.location import Lids
from edgepad_tools.eyes import EyeImage
from edgepad_tools.simulate.camera import compress, low_pass, round_greys, to_pixels
from edgepad_tools.simulate.canvas import Canvas, blur
from edgepad_tools.simulate.eyelids import move_lids


class Harm(NamedTuple):
    apply: Callable[[Grey, Iris, float, Generator], Grey]
    strengths: Sequence[float]


def shrink(frame: Grey, factor: float) -> Grey:
    small = cv2.resize(frame, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)


def with_lids(eye: EyeImage, lids: Lids) -> Grey:
    canvas = Canvas(eye, eye.iris.r, None, np.random.default_rng(0))
    move_lids(canvas, lids)
    return to_pixels(canvas.image)


def _noise(frame: Grey, _: Iris, deviation: float, rng: Generator) -> Grey:
    return round_greys(frame + deviation * rng.standard_normal(frame.shape, np.float32))


def _veil(frame: Grey, _: Iris, share: float, rng: Generator) -> Grey:
    return round_greys(frame * np.float32(1 - share) + share * rng.uniform(120, 255))


def _tear(frame: Grey, iris: Iris, height: float, rng: Generator) -> Grey:
    """One grey from `height` radii under the iris's centre downwards."""
    torn = frame.copy()
    torn[max(round(iris.y + height * iris.r), 0) :] = rng.choice((0, 128, 255))
    return torn


def _turn(frame: Grey, iris: Iris, degrees: float, rng: Generator) -> Grey:
    matrix = cv2.getRotationMatrix2D(iris[:2], degrees * int(rng.choice((-1, 1))), 1)
    turned = cv2.warpAffine(frame, matrix, frame.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(turned, np.uint8)


HARMS = {
    "blur": Harm(lambda frame, _, sigma, __: blur(frame, sigma), (1, 2, 3, 5, 8)),
    "darkness": Harm(lambda frame, _, gain, __: round_greys(frame * gain), (0.6, 0.3, 0.15, 0.08)),
    "gain": Harm(lambda frame, _, gain, __: round_greys(frame * float(gain)), (1.3, 1.6, 2, 3)),
    "haze": Harm(_veil, (0.15, 0.3, 0.45, 0.6)),
    "noise": Harm(_noise, (3, 8, 15, 30)),
    "JPEG": Harm(lambda frame, _, quality, __: compress(frame, int(quality)), (70, 30, 15, 5)),
    "downscaling": Harm(lambda frame, _, factor, __: shrink(frame, factor), (1.33, 2, 3, 4)),
    "low-pass": Harm(
        lambda frame, _, cycles, __: round_greys(low_pass(frame, cycles)), (0.25, 0.15, 0.09, 0.05)
    ),
    "tearing": Harm(_tear, (1.3, 1.0, 0.7, 0.4, 0.1, -0.3)),
    "turning": Harm(_turn, (20, 40, 65, 90, 180)),
}
