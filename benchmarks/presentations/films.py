"""The decisions on videos: real ones, attacks drawn over them, and stills moved as by a hand."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from edgepad import Decision, Detector
from edgepad.cameras.recordings import open_video
from edgepad.decision import Iris
from edgepad.errors import EdgepadError
from edgepad.images import Grey, to_grey
from edgepad.location import Lids
from edgepad_tools.eyes import EyeImage
from edgepad_tools.simulate import simulate
from edgepad_tools.simulate.camera import round_greys

HAND_FPS = 15
_WALK_S = 2.0
# The iris's radius in pixels where a walk begins, which is under the size gate.
_AFAR = 25
_LONGEST_SIDE = 640


class Film(NamedTuple):
    decisions: Sequence[Decision]
    fps: float


def read_video(path: Path, most: int | None) -> tuple[list[Grey], float]:
    """Its first frames, and how many it has a second."""
    video = open_video(str(path))
    frames: list[Grey] = []
    while len(frames) != most and (frame := video.read()[1]) is not None:
        frames.append(to_grey(frame).pixels)
    if not frames:
        raise EdgepadError(f"cannot read {path}; put the measuring videos in EDGEPAD_DATA/video")
    return frames, video.get(cv2.CAP_PROP_FPS)


def check(detector: Detector, frames: Iterable[Grey], fps: float) -> Film:
    return Film(list(map(detector.stream(keep_pixels=False).check, frames)), fps)


def drawn_over(
    frames: Sequence[Grey], seen: Sequence[Decision], kind: str, seed: int
) -> Iterator[Grey]:
    """One attack that follows the eye through the frames, with its blinks and glances."""
    # The simulator's random draws depend on the radius, so another radius is another attack.
    radius = float(np.median([decision.iris.r for decision in seen if decision.iris]))
    for pixels, decision in zip(frames, seen, strict=True):
        for found in decision.eyes:
            if found.iris and found.pupil and found.lids:
                iris = found.iris._replace(r=radius)
                eye = EyeImage(pixels, iris, found.pupil, Lids(*found.lids))
                rng = np.random.default_rng(seed)
                pixels = simulate(eye, kind, rng, whole_frame=True, camera=False).pixels
        yield pixels


def by_hand(pixels: Grey, iris: Iris, seconds: float, rng: Generator) -> Iterator[Grey]:
    """A picture that is walked up from afar, then swept through distance, tilt, focus and light."""
    fit = min(1.0, _LONGEST_SIDE / max(pixels.shape))
    height, width = (round(side * fit) for side in pixels.shape)
    count = round(seconds * HAND_FPS)
    noise = rng.normal(0, 1.5, (height + count, width)).astype(np.float32)
    hertz, phases = rng.uniform(0.15, 0.6, 7), rng.uniform(0, math.tau, 7)
    for number in range(count):
        at = number / HAND_FPS
        x, y, away, roll, tilt, focus, light = np.sin(math.tau * hertz * at + phases)
        left_to_walk = max(0.0, 1 - at / _WALK_S)
        distance = 1 + left_to_walk * max(fit * iris.r / _AFAR - 1, 0)
        scale = fit / distance / math.exp(0.2 * (away + 0.5))
        matrix = np.array(cv2.getRotationMatrix2D(iris[:2], 8 * roll, scale))
        matrix[0] *= math.cos(0.4 * tilt)
        shift = iris.r * (0.3 * np.array([x, y]) + rng.normal(0, 0.015, 2))
        matrix[:, 2] = fit * (iris[:2] + shift) - matrix[:, :2] @ iris[:2]
        # A lens blurs before a sensor samples, so a far picture loses its texture.
        source = cv2.GaussianBlur(pixels, (0, 0), 0.4 / scale) if scale < 0.7 else pixels
        moved = cv2.warpAffine(source, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
        soft = cv2.GaussianBlur(moved, (0, 0), 0.01 + 0.03 * scale * iris.r * max(focus, 0))
        yield round_greys(soft * np.float32(math.exp(0.5 * light)) + noise[number:][:height])
