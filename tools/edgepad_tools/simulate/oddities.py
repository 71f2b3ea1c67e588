"""Things that are no known attack and no living eye, so that `live` is not the default answer."""

import cv2
import numpy as np
from numpy.random import Generator

from edgepad_tools.simulate.canvas import Canvas, Plane, above, below, blur, noise


def make_oddity(canvas: Canvas) -> None:
    between = canvas.between
    kind = canvas.rng.integers(5)
    level = canvas.iris_level
    if kind == 0:  # no eye at all
        canvas.image = clutter(canvas.rng, canvas.image.shape)
    elif kind == 1:  # a negative, or a solarized picture
        canvas.image = abs(canvas.image.clip(0, 1) - level * between(0.7, 2.5))
    elif kind == 2:  # a drawing, in a few flat tones
        tones = between(1.2, 2.6) / level
        canvas.image = np.round(blur(canvas.image, between(1, 3) * canvas.unit) * tones) / tones
    else:  # foreign material over the iris, or over everything
        material = clutter(canvas.rng, canvas.image.shape)
        material = material - cv2.blur(material, (round(40 * canvas.unit) + 2,) * 2)
        material = 1 + (material - material.mean()) / (material.std() + 1e-3) * between(0.25, 0.5)
        if kind == 3:
            iris = below(canvas.rho, between(0.85, 1.1)) * canvas.opening
            canvas.paint(material * level, iris * (1 - canvas.in_pupil * canvas.chance(0.7)))
        else:
            canvas.image = (canvas.image + between(0, 0.5) * level) * material


def clutter(rng: Generator, shape: tuple[int, ...]) -> Plane:
    """A scene with no eye in it: overlapping shapes, stripes and noise at some scale."""
    height, width = shape
    cells = float(np.exp(rng.uniform(1, 4.6)))
    scene = 0.5 + rng.uniform(0.02, 0.25) * noise(
        rng, (height, width), cells, cells * np.exp(rng.normal(0, 0.8))
    )
    if rng.random() < 0.3:
        scene = above(scene, 0.5, 0.05) * rng.uniform(0.2, 0.8) + 0.1
    for _ in range(rng.choice((0, 3, 12, 50))):
        x, y, x2, y2 = (rng.random(4) * (width, height, width, height)).astype(int).tolist()
        grey, size = (rng.random(),), int(width * np.exp(rng.uniform(-4.5, -1.2))) + 1
        match rng.integers(4):
            case 0:
                cv2.circle(scene, (x, y), size, grey, -1)
            case 1:
                cv2.rectangle(scene, (x, y), (x + 2 * size, y + size), grey, -1)
            case 2:
                cv2.line(scene, (x, y), (x2, y2), grey, size // 4 + 1)
            case _:
                cv2.circle(scene, (x, y), size, grey, size // 6 + 1)
    return scene
