"""Whole frames for the locator and the inspector: eyes, attacks, shut eyes and no eyes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from tqdm import trange

from edgepad.location import Lids
from edgepad_tools.eyes import EyeImage
from edgepad_tools.simulate import ATTACKS
from edgepad_tools.simulate.camera import photograph, to_pixels
from edgepad_tools.simulate.canvas import Canvas
from edgepad_tools.simulate.eyelids import move_lids, paint_over
from edgepad_tools.simulate.gaze import turn_away
from edgepad_tools.simulate.living import vary
from edgepad_tools.simulate.oddities import clutter
from edgepad_tools.simulate.surroundings import wear_glasses
from edgepad_tools.training.sampling import Balanced

_KINDS = {"live": 0.17, "blink": 0.19, "shut": 0.08, "empty": 0.12, "painted": 0.03, "print": 0.17}
_KINDS |= {"display": 0.03, "textured-lens": 0.06, "artificial-eye": 0.04, "cadaver": 0.11}
_ODD_KINDS = ("print", "display", "artificial-eye", "cadaver")
_REAL_SHARE, _OFF_AXIS_SHARE = 0.35, 0.3
_SCENE_RADIUS = 48
# Well past the gate, since estimates shrink from the end of what was seen.
_MOST_GAZE = 0.68


class Scene(NamedTuple):
    eye: EyeImage
    # "real" for a frame as it is, or one of _KINDS.
    kind: str

    @property
    def has_iris(self) -> bool:
        return self.kind not in ("empty", "shut")

    @property
    def is_odd(self) -> bool:
        return self.kind in _ODD_KINDS


def stage_scenes(
    eyes: Sequence[EyeImage], sensors: Sequence[str | None], count: int, seed: int
) -> list[Scene]:
    rng, balanced = np.random.default_rng(seed), Balanced(sensors)
    drawn = (eyes[balanced.draw(rng)] for _ in trange(count, desc="scenes", disable=None))
    return [Scene(eye, "real") if rng.random() < _REAL_SHARE else _stage(eye, rng) for eye in drawn]


def _stage(eye: EyeImage, rng: Generator) -> Scene:
    kind = str(rng.choice(list(_KINDS), p=list(_KINDS.values())))
    lids_known = math.isfinite(sum(eye.lids))
    if kind in ("blink", "shut") and not lids_known:
        kind = "live"
    canvas = Canvas(eye, _SCENE_RADIUS, None, rng)
    if kind != "empty" and canvas.chance(0.7):
        vary(canvas)
    if kind == "empty":
        canvas.image = clutter(rng, canvas.image.shape)
    elif kind in ("blink", "shut"):
        lower = min(rng.uniform(0.25, 0.9), canvas.lids.lower)
        gap = rng.uniform(0.25, 1.15) if kind == "blink" else rng.uniform(-0.1, 0.12)
        move_lids(canvas, Lids(min(gap - lower, canvas.lids.upper), lower))
    elif kind == "painted":
        paint_over(canvas)
    elif kind != "live":
        ATTACKS[kind](canvas)
    if kind == "painted" or canvas.chance(0.6 if kind == "empty" else 0.15):
        pixels = to_pixels(canvas.image)
    else:
        if canvas.chance(_OFF_AXIS_SHARE):
            turn_away(canvas, _MOST_GAZE)
        if canvas.chance(0.15):
            wear_glasses(canvas)
        pixels = photograph(canvas, harsh=canvas.chance(0.2))[0]
    lids = canvas.lids if lids_known else eye.lids
    return Scene(EyeImage(pixels, canvas.iris, canvas.pupil, lids, gaze=canvas.gaze), kind)
