"""What is in front of an eye or around it: glasses, fingers, a speculum."""

import math

import numpy as np

from edgepad_tools.simulate import glints
from edgepad_tools.simulate.canvas import Canvas, Plane, above, blur


def wear_glasses(canvas: Canvas) -> None:
    """A veil of scattered light, and some of dust, scratches, glare and a rim."""
    between, unit, level = canvas.between, canvas.unit, canvas.iris_level
    veil = (1 + between(0, 0.4) * canvas.grain(between(70, 200) * unit)).clip(0.2, 2)
    veil += between(0, 0.12) * canvas.grain(between(8, 25) * unit, between(0.3, 3))
    image = blur(canvas.image, between(0, 1.2) * unit) * between(0.75, 1)
    canvas.image = image + veil * level * between(0.05, 0.75)
    if canvas.chance(0.5):
        _soil(canvas)
    if canvas.chance(0.65):
        _glare(canvas)
    if canvas.chance(0.25):
        height, slope = between(1.0, 1.8) * canvas.rng.choice((-1, 1)), between(-0.2, 0.2)
        across = np.linspace(-4, 4, 9)
        rim = np.c_[across, height * (1 - 0.03 * across**2) + slope * across]
        cover = _shape(canvas, rim, between(8, 40), between(1.5, 6))
        canvas.paint(level * between(0.2, 2.5), cover)


def _soil(canvas: Canvas) -> None:
    """Dust and scratches catch the lamp. They are nearer than the eye, so out of focus."""
    marks = np.zeros_like(canvas.image)
    for _ in range(canvas.rng.integers(2, 14)):
        start, long = canvas.rng.uniform(-1.5, 1.5, 2), canvas.chance(0.2)
        path = np.array([start, start + canvas.rng.normal(0, 0.4 if long else 0.01, 2)])
        glints.stroke(canvas, marks, path, canvas.between(2, 8), canvas.between(0.2, 1))
    marks = blur(marks, canvas.between(1.5, 4.5) * canvas.unit)
    canvas.image = canvas.image + marks * canvas.iris_level * canvas.between(0.2, 1)


def _glare(canvas: Canvas) -> None:
    """Each face of the glass mirrors the lamps, many times larger than the cornea does."""
    between, spots = canvas.between, np.zeros_like(canvas.image)
    angle = between(0, math.tau)
    centre = between(0.6, 1.9) * np.array([math.cos(angle), math.sin(angle)])
    for _ in range(canvas.rng.integers(1, 4)):
        size, strength = between(6, 45), between(0.1, 1)
        step = canvas.rng.normal(0, size / 120, 2)
        for lamp in range(canvas.rng.choice((1, 1, 2, 3, 6))):
            place = centre + step * (lamp % 3) + step[::-1] * (1, -1) * (lamp // 3)
            glints.stroke(canvas, spots, np.array([place, place]), size, strength)
        centre = centre + canvas.rng.normal(0, 0.45, 2)
    glow = blur(spots, between(1, 5) * canvas.unit) * between(0.4, 2.5)
    canvas.image = canvas.image + glow + blur(spots, between(12, 30) * canvas.unit) * between(0, 1)


def press_fingers(canvas: Canvas) -> None:
    """Fingertips, bare or gloved, that hold the lids apart."""
    between = canvas.between
    tone = canvas.iris_level * (between(1.3, 3) if canvas.chance(0.8) else between(0.3, 1))
    for side, lid in zip((-1, 1), canvas.lids, strict=True):
        if canvas.chance(0.25):
            continue
        width = between(1.3, 2.4)
        tip = np.array([between(-0.8, 0.8), side * (lid + width / 2 + between(0.05, 0.5))])
        path = np.array([tip, np.add(tip, (between(-3, 3), side * between(0.5, 3)))])
        finger = _shape(canvas, path, 100 * width, between(1, 5))
        rounded = blur(finger, 22 * canvas.unit)
        canvas.image = canvas.image * (1 - between(0.4, 1.2) * rounded).clip(0.15, 1)
        skin = 1 + between(0, 0.05) * canvas.grain(between(3, 12) * canvas.unit, between(1, 5))
        canvas.paint(tone * (0.3 + 0.7 * rounded) * skin, finger)


def fit_speculum(canvas: Canvas) -> None:
    """Steel blades or wires hooked over both lids. Steel is black but where it mirrors a lamp."""
    between = canvas.between
    width, half, middle = between(8, 45), between(0.6, 1.5), between(-0.4, 0.4)
    steel = canvas.iris_level * between(0.1, 0.9)
    for side, lid in zip((-1, 1), canvas.lids, strict=True):
        across = np.linspace(-half, half, 7)
        down = lid + width / 200 - between(0, 0.15) * across**2 + between(-0.15, 0.15) * across
        path = np.c_[across + middle, side * down]
        path = np.r_[[path[0] + (0, side)], path, [path[-1] + (0, side)]]
        canvas.paint(steel, _shape(canvas, path, width, between(1, 3)))
        shine = _shape(canvas, path, width * between(0.15, 0.4), between(1, 2.5))
        canvas.image += shine * above(canvas.grain(between(15, 60) * canvas.unit), 0, 1.5)


def _shape(canvas: Canvas, path: Plane, width: float, softness: float) -> Plane:
    shape = np.zeros_like(canvas.image)
    glints.stroke(canvas, shape, path, width)
    return blur(shape, softness * canvas.unit)
