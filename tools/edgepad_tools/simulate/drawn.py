"""An eye drawn from nothing, for samples and benchmarks that may hold no real person."""

import math
import sys
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from edgepad.decision import ATTACK_KINDS, Iris
from edgepad.files import write_atomically
from edgepad.location import Lids
from edgepad_tools.eyes import LID_CURVATURE, EyeImage
from edgepad_tools.simulate import glints, simulate
from edgepad_tools.simulate.camera import to_pixels
from edgepad_tools.simulate.canvas import POLAR_RADIUS, Canvas, above, below, blur


def draw_eye(rng: Generator, any_shape: bool = False) -> EyeImage:
    """A 640x480 frame. `any_shape` varies the lids, the pupil and the tones as people do."""
    x, y, r = rng.uniform((300, 225, 102), (340, 255, 118)).tolist()
    iris, pupil = Iris(x, y, r), Iris(x + 2, y - 1, r * rng.uniform(0.33, 0.43))
    lids, iris_grey, skin_grey = Lids(0.74, 0.93), 0.37, 0.6
    if any_shape:
        iris = iris._replace(r=(r := r * rng.uniform(0.7, 1.1)))
        shift = rng.normal(0, 0.04 * r, 2).tolist()
        pupil = Iris(x + shift[0], y + shift[1], r * rng.uniform(0.22, 0.62))
        lids = Lids(*rng.uniform((0.3, 0.65), (1.05, 1.1)).tolist())
        iris_grey, skin_grey = rng.uniform((0.22, 0.35), (0.5, 0.85)).tolist()
    eye = EyeImage(np.zeros((480, 640), np.uint8), iris, pupil, lids)
    canvas = Canvas(eye, r, None, rng)
    upper, lower = canvas.lid_heights()

    inner = below(POLAR_RADIUS, 0.62 + 0.04 * canvas.streaks(25, 1), 0.2)
    crypts = above(canvas.streaks(70, 14), 1.3, 0.8) * below(POLAR_RADIUS, 0.72, 0.15)
    stroma = 1 + (0.02 + 0.08 * inner) * canvas.streaks(120, 12) - 0.2 * crypts
    (texture,) = canvas.roll_up(iris, stroma - 0.12 * above(POLAR_RADIUS, 0.9, 0.25))
    canvas.image = 0.52 * (1 - 0.035 * canvas.rho**2) * (1 + 0.015 * canvas.grain(40))
    canvas.paint(iris_grey * texture, below(canvas.rho, 1, 0.22))
    canvas.paint(0.06, canvas.in_pupil)
    canvas.image *= 1 - 0.25 * above(upper, eye.lids.upper - 0.1, 0.4)

    skin = skin_grey + 0.02 * canvas.grain(90) + 0.014 * canvas.grain(3, 2)
    skin *= 1 - 0.2 * below(abs(upper - eye.lids.upper - 0.5), 0.03, 0.12)
    canvas.paint(skin, 1 - canvas.opening)
    canvas.image *= 1 - 0.45 * below(abs(upper - eye.lids.upper - 0.03), 0.05, 0.1) * (lower < 1)
    canvas.image *= 1 - blur(_lashes(canvas), 0.9)
    spot = below(canvas.distance(Iris(pupil.x - 9, pupil.y + 7, 6.5)), 1, 0.2)
    canvas.paint(1.3, spot)
    return eye._replace(pixels=to_pixels(blur(canvas.image, 0.8) + 0.005 * canvas.grain()))


def _lashes(canvas: Canvas) -> np.ndarray:
    lashes, along = np.zeros_like(canvas.image), np.linspace(0, 1, 6)
    for side, lid, count, length in (
        (-1, canvas.lids.upper, 130, 0.42),
        (1, canvas.lids.lower + 0.1, 35, 0.25),
    ):
        for _ in range(count):
            x, reach = canvas.between(-2, 2), length * canvas.between(0.3, 1)
            lean = 0.35 * x + canvas.between(-0.35, 0.35)
            height = (
                lid
                - LID_CURVATURE * x * x
                + canvas.between(-0.04, 0.08)
                + reach * along * math.cos(lean)
            )
            path = np.c_[x + reach * math.sin(lean) * along**2, side * height]
            glints.stroke(canvas, lashes, path, 1.2, canvas.between(0.5, 1))
    return lashes


def write_samples(folder: Path) -> None:
    """Lay out a small labelled set, with a few unusable frames beside it."""
    rng = np.random.default_rng(1)
    eyes = [draw_eye(rng) for _ in ATTACK_KINDS]
    frames = {f"live/drawn-{number}.png": eye.pixels for number, eye in enumerate(eyes[:3], 1)}
    for kind, eye in zip(ATTACK_KINDS, eyes, strict=True):
        attack = simulate(eye, kind, rng, whole_frame=True, camera=False)
        frames[f"spoof/{kind}/drawn.png"] = attack.pixels
    frames["unusable/blurred.png"] = blur(eyes[0].pixels, 6)
    frames["unusable/dark.png"] = eyes[1].pixels // 8
    frames["unusable/empty.png"] = np.full_like(eyes[0].pixels, 90)
    for name, pixels in frames.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, cv2.imencode(".png", pixels)[1].tobytes())


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
