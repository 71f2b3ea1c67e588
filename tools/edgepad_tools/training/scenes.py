"""Whole frames for the locator to learn from: eyes anywhere, attacks, shut eyes and no eyes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edgepad.images import Grey
from edgepad.locator import RADIUS_UNIT, Lids, thumbnail_into
from edgepad_tools.eyes import EyeImage
from edgepad_tools.simulate import ATTACKS, OFF_AXIS_SHARE
from edgepad_tools.simulate.camera import photograph, to_pixels
from edgepad_tools.simulate.canvas import Canvas, Plane, noise
from edgepad_tools.simulate.eyelids import move_lids
from edgepad_tools.simulate.gaze import turn_away
from edgepad_tools.simulate.living import vary
from edgepad_tools.simulate.oddities import clutter
from edgepad_tools.training.networks import LOCATOR_INPUT, LOCATOR_STRIDE

_KINDS = {"live": 0.2, "blink": 0.14, "shut": 0.08, "empty": 0.12, "print": 0.2}
_KINDS |= {"display": 0.03, "textured-lens": 0.07, "artificial-eye": 0.06, "cadaver": 0.1}
_SCENE_RADIUS = 56
_THUMBNAIL_RADII = 7.0, 48.0


class Scene(NamedTuple):
    eye: EyeImage
    has_iris: bool


def stage_scene(eye: EyeImage, rng: Generator) -> Scene:
    kind = rng.choice(list(_KINDS), p=list(_KINDS.values()))
    lids_known = math.isfinite(sum(eye.lids))
    if kind in ("blink", "shut") and not lids_known:
        kind = "live"
    canvas = Canvas(eye, _SCENE_RADIUS, None, rng)
    vary(canvas)
    if kind == "empty":
        canvas.image = clutter(rng, canvas.image.shape)
    elif kind in ("blink", "shut"):
        lower = min(rng.uniform(0.25, 0.9), canvas.lids.lower)
        gap = rng.uniform(0.25, 1.15) if kind == "blink" else rng.uniform(-0.1, 0.15)
        move_lids(canvas, Lids(min(gap - lower, canvas.lids.upper), lower))
    elif kind != "live":
        ATTACKS[kind](canvas)
    if canvas.chance(OFF_AXIS_SHARE):
        turn_away(canvas)
    pixels = photograph(canvas, harsh=canvas.chance(0.15))[0]
    staged = EyeImage(pixels, canvas.iris, canvas.pupil, canvas.lids if lids_known else eye.lids)
    return Scene(staged, kind not in ("empty", "shut"))


def frame_scene(scene: Scene, rng: Generator) -> tuple[Grey, NDArray[np.float32]]:
    """A thumbnail of the scene from a random viewpoint, and its values of CELL_FIELDS.

    Positions are in cells from the top left corner.
    """
    eye, height, width = scene.eye, LOCATOR_INPUT.height, LOCATOR_INPUT.width
    window, matrix = _viewpoint(eye, rng)
    thumbnail = np.empty((height, width), np.uint8)
    scale = thumbnail_into(thumbnail, _retouch(window, rng))
    cell = scale * LOCATOR_STRIDE
    zoom = math.sqrt(abs(np.linalg.det(matrix[:, :2])))
    target = [float(scene.has_iris)]
    for circle, unit in ((eye.iris, RADIUS_UNIT), (eye.pupil, RADIUS_UNIT / 2)):
        target += [
            *(matrix @ (circle.x, circle.y, 1) / cell),
            math.log(circle.r * zoom / cell / unit),
        ]
    return thumbnail, np.array([*target, *np.minimum(eye.lids, 1.1)], np.float32)


def _viewpoint(eye: EyeImage, rng: Generator) -> tuple[Grey, NDArray[np.float64]]:
    """Sample the frame as a camera of another field of view would, one pixel for each needed."""
    height, width = LOCATOR_INPUT.height, LOCATOR_INPUT.width
    if rng.random() < 0.3:
        aspect = math.exp(rng.uniform(-0.15, 0.6))
        height, width = min(height, round(width / aspect)), min(width, round(height * aspect))
    source_height, source_width = eye.pixels.shape
    own = eye.iris.r * min(height / source_height, width / source_width)
    radius = (
        own * rng.uniform(0.85, 1.25) if rng.random() < 0.4 else math.exp(rng.normal(3.1, 0.45))
    )
    radius = min(max(radius, _THUMBNAIL_RADII[0]), _THUMBNAIL_RADII[1], 0.5 * min(height, width))
    matrix = cv2.getRotationMatrix2D(eye.iris[:2], rng.normal(0, 9), radius / eye.iris.r)
    matrix[0] *= rng.choice((-1, 1)) * math.exp(rng.normal(0, 0.04))
    size = np.array([width, height])
    centre = size / 2 + (size / 2 - 0.55 * radius) * rng.triangular(-1, 0, 1, 2)
    matrix[:, 2] = centre - matrix[:, :2] @ eye.iris[:2]
    border = cv2.BORDER_REPLICATE if rng.random() < 0.6 else cv2.BORDER_CONSTANT
    fill = (int(rng.choice((0, 128, 255, int(rng.integers(256))))),)
    window = cv2.warpAffine(
        eye.pixels, matrix, (width, height), borderMode=border, borderValue=fill
    )
    return np.asarray(window, np.uint8), np.asarray(matrix, np.float64)


def _retouch(window: Grey, rng: Generator) -> Grey:
    height, width = window.shape
    curve = np.linspace(0, 1, 256, dtype=np.float32) ** math.exp(rng.normal(0, 0.25))
    image: Plane = cv2.LUT(window, curve * math.exp(rng.normal(-0.05, 0.3)))
    image *= 1 + rng.uniform(0, 0.15) * noise(rng, (height, width), 3, 3)
    image += 0.03 * rng.random() ** 2 * noise(rng, (height, width), height, width)
    return to_pixels(image)


def batch_of(
    scenes: Sequence[Scene], size: int, rng: Generator
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    framed = [frame_scene(scenes[index], rng) for index in rng.integers(len(scenes), size=size)]
    thumbnails, targets = zip(*framed, strict=True)
    return np.stack(thumbnails)[:, None], np.stack(targets)
