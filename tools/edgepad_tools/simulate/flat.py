"""Pictures of an eye held to the camera: paper and screens."""

import math

import cv2
import numpy as np

from edgepad.decision import Iris
from edgepad_tools.simulate import glints
from edgepad_tools.simulate.canvas import Canvas, above, below, blur, gamma, without_faint_detail
from edgepad_tools.simulate.lens import halftone_screen, wear_lens

_PROCESSES = {"laser": 0.21, "inkjet": 0.29, "photo": 0.41, "copier": 0.09}
# In coarser pixels a dark print is just like a living eye before a dim, soft camera.
_COARSEST_FOR_DARK, _DARK_SHARE = 1.25, 0.25


def print_on_paper(canvas: Canvas) -> None:
    between, unit = canvas.between, canvas.unit
    if canvas.pixel_size < _COARSEST_FOR_DARK and canvas.chance(_DARK_SHARE):
        _print_dark(canvas)
        return
    process = canvas.rng.choice(list(_PROCESSES), p=list(_PROCESSES.values()))
    _prepare_picture(canvas)
    if process != "copier" and canvas.chance(0.3):
        _lose_shadows(canvas)
    picture = canvas.image
    if process == "laser":
        period = between(2.5, 8) * unit
        dots = above(picture, halftone_screen(canvas, period), 0.25)
        picture = picture + (blur(dots, between(0.12, 0.35) * period) - picture) * between(0.25, 1)
    elif process == "inkjet":
        dots = above(picture, 0.5 + 0.28 * canvas.grain(max(between(1, 2.5) * unit, 1)), 0.3)
        picture = picture + (blur(dots, between(0.6, 1.4) * unit) - picture) * between(0.15, 0.6)
    elif process == "copier":
        # Toner has few greys: each patch is black or white, with a ragged edge.
        ragged = picture + between(0.02, 0.1) * canvas.grain(max(between(1.5, 4) * unit, 1))
        edge = float(np.median(picture[canvas.rho < 1])) * between(0.8, 1.4)
        picture = above(ragged, min(edge, 0.85), between(0.02, 0.35))
    # Ink is never as black as a pupil, which is a hole; many inks are nearly clear in infrared.
    black = between(0.3, 0.75) if process == "photo" or canvas.chance(0.25) else between(0.02, 0.3)
    canvas.image = black + (1 - black) * picture
    _paper(canvas)
    canvas.image *= between(0.55, 0.95)
    if canvas.chance(0.3):
        _cut_out_pupil(canvas)
    if canvas.chance(0.05) and canvas.iris_level < 0.55:
        wear_lens(canvas)
    if canvas.chance(0.15):  # a clear lens or dome on the paper, or the eye behind the hole
        glints.add_glints(canvas)


def _print_dark(canvas: Canvas) -> None:
    """A frame printed as it was taken. Only its glints are bare paper, so they are still white."""
    between, unit = canvas.between, canvas.unit
    canvas.image = (canvas.image * (between(0.15, 0.35) / canvas.iris_level)).clip(0, 1)
    _lose_shadows(canvas)
    picture = blur(canvas.image, between(0.3, 1.2) * unit)
    # Grain comes of the ink, so the pupil has as much as the iris, and the glints have none.
    grain = between(0.004, 0.022) * canvas.grain(max(between(1, 2.6) * unit, 1))
    canvas.image = picture + grain * (1 - picture)


def _lose_shadows(canvas: Canvas) -> None:
    """Dots of ink spread and merge: the iris goes flat, and the pupil nearly as grey."""
    between, level = canvas.between, canvas.iris_level
    image = without_faint_detail(
        canvas.image, between(2, 5) * canvas.unit, between(0.08, 0.25) * level
    )
    knee = level * between(1.0, 1.35)
    canvas.image = np.maximum(image, knee - (knee - image) * between(0.2, 0.55))


def show_on_display(canvas: Canvas) -> None:
    between = canvas.between
    _prepare_picture(canvas)
    height, width = canvas.image.shape
    pitch = max(between(1.8, 5.5) * canvas.unit, 1.2)
    coarse = cv2.resize(canvas.image, (max(round(width / pitch), 2), max(round(height / pitch), 2)))
    if canvas.chance(0.7):  # electronic ink has few greys
        greys = int(canvas.rng.integers(5, 17))
        dither = canvas.rng.random(coarse.shape, np.float32) if canvas.chance(0.4) else 0.5
        coarse = np.floor(coarse * (greys - 1) + dither) / (greys - 1)
    picture = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_NEAREST)
    gaps = halftone_screen(canvas, pitch * between(1, 2.5))  # the pixel grid, or its moire
    black = between(0.12, 0.5)
    canvas.image = (black + (1 - black) * picture) * (1 + between(0.03, 0.35) * (gaps - 0.5))
    canvas.image *= between(0.55, 0.95) * (1 + between(0, 0.04) * canvas.grain(1.5))
    _sheen(canvas, between(0, 0.2))


def _prepare_picture(canvas: Canvas) -> None:
    """The photograph that is shown: its glints are now no brighter than white paper."""
    white = canvas.between(0.7, 1.5) * float(np.quantile(canvas.image[::6, ::6], 0.9)) + 0.02
    picture = gamma((canvas.image / white).clip(0, 1), canvas.between(0.5, 1.5))
    canvas.image = blur(picture, canvas.between(0, 1.5) * canvas.unit)


def _paper(canvas: Canvas) -> None:
    between, unit = canvas.between, canvas.unit
    texture = (0.004 + 0.05 * between(0, 1) ** 2) * canvas.grain(max(between(1, 3.5) * unit, 1))
    texture += between(0, 0.025) * canvas.grain(between(6, 25) * unit)
    for _ in range(canvas.rng.integers(3)):  # bands from the print head or the drum
        size = between(1.5, 14) * unit
        bands = canvas.grain(size, 200) if canvas.chance(0.5) else canvas.grain(200 * size, 0.005)
        texture += between(0.005, 0.025) * bands
    canvas.image *= 1 + texture
    if canvas.chance(0.35):
        _sheen(canvas, between(0.05, 0.35))


def _sheen(canvas: Canvas, strength: float) -> None:
    """A flat surface mirrors the lamp as one wide patch."""
    canvas.image += strength * above(canvas.grain(130 * canvas.unit), 0.5, 2.5)


def _cut_out_pupil(canvas: Canvas) -> None:
    between = canvas.between
    x, y = canvas.pupil[:2] + canvas.rng.normal(0, 0.03, 2) * canvas.iris.r
    hole = Iris(float(x), float(y), canvas.pupil.r * between(0.6, 1.15))
    distance = canvas.distance(hole) + between(0, 0.05) * canvas.grain(12 * canvas.unit)
    angle, away = between(0, math.tau), between(0, 0.7) * hole.r
    pupil = Iris(
        hole.x + away * math.cos(angle), hole.y + away * math.sin(angle), hole.r * between(0.7, 1.5)
    )
    behind = between(0.02, 0.15) + between(0.05, 0.5) * above(canvas.distance(pupil), 1, 0.15)
    canvas.paint(behind, below(distance, 1, 0.05))
    fibres = below(abs(distance - 1), 0.035, 0.05) * above(canvas.grain(14 * canvas.unit), -0.3, 2)
    canvas.image += between(0.1, 0.7) * fibres
