"""Textured contact lenses: a ring of printed ink that floats over the iris."""

import math

import numpy as np

from edgepad.decision import Iris
from edgepad_tools.simulate.canvas import POLAR_RADIUS, Canvas, Plane, above, below, blur
from edgepad_tools.simulate.living import clear_lens


def wear_lens(canvas: Canvas) -> None:
    between = canvas.between
    x, y = canvas.iris[:2] + canvas.rng.normal(0, 0.035, 2) * canvas.iris.r
    lens = Iris(float(x), float(y), canvas.iris.r * between(0.97, 1.1))
    # The clear centre does not follow the pupil, so ink may overlap a wide one.
    inner = between(0.38, 0.62) + between(0.01, 0.06) * canvas.streaks(between(25, 110), 1)
    outer = 1 + between(0, 0.012) * canvas.streaks(between(60, 200), 1)
    ring = above(POLAR_RADIUS, inner, between(0.03, 0.2)) * below(
        POLAR_RADIUS, outer, between(0.015, 0.05)
    )
    rim_from = between(0.8, 0.95) + between(0, 0.05) * canvas.streaks(between(50, 170), 1)
    rim = above(POLAR_RADIUS, rim_from, between(0.04, 0.22)) * ring
    design = canvas.streaks(between(60, 260), between(4, 26))
    if canvas.chance(0.4):
        design = 0.7 * design + 0.7 * canvas.streaks(between(25, 90), between(4, 14))
    cover = (between(0.35, 0.7) + between(0.12, 0.45) * design).clip(0, 1)
    cover, ring, rim = canvas.roll_up(lens, cover, ring, rim)

    resolved = canvas.chance(0.72)
    screen = _dot_screen(canvas) if resolved else 0.5 + between(0, 0.1) * canvas.grain(1.5)
    level = canvas.iris_level
    # Ink is lit like the iris under it, and lashes and glints lie in front of it.
    in_front = below(canvas.image, min(level + 0.35, 0.97), 0.12) * canvas.opening
    lighting = 1 + between(0, 0.06) * canvas.grain(70 * canvas.unit)
    # Dots finer than the camera resolves blend into a continuous tone.
    softness = between(0.15, 0.5) if resolved else between(0.5, 1)
    inked = above(cover * ring, screen, softness) * above(ring, 0.1, 0.2)
    if canvas.chance(0.5):
        veil = level * between(0.7, 1.2) * lighting
        canvas.paint(veil, ring * in_front * (1 - canvas.in_pupil) * between(0.3, 0.8))
    ink = level * (between(0.35, 0.75) if canvas.chance(0.55) else between(1.25, 1.8))
    canvas.paint(ink * lighting, inked * in_front * between(0.55, 1))
    if canvas.chance(0.8):
        dotted = above(rim * between(0.7, 1.3), screen, 0.5) * above(rim, 0.1, 0.2)
        canvas.paint(level * between(0.3, 0.75), dotted * in_front * between(0.6, 1))
    if canvas.chance(0.3):
        clear_lens(canvas)


def _dot_screen(canvas: Canvas) -> Plane:
    """The cover, 0 to 1, past which each pixel takes ink."""
    period = canvas.between(3, 8) * canvas.unit
    if canvas.chance(0.35):
        return (0.5 + 0.3 * blur(canvas.grain(max(period / 2, 1)), 0.4)).clip(0.05, 1)
    return halftone_screen(canvas, period)


def halftone_screen(canvas: Canvas, period: float) -> Plane:
    height, width = canvas.image.shape
    angle, pitch = canvas.between(0, math.pi), math.tau / max(period, 2.2)
    cos, sin = pitch * math.cos(angle), pitch * math.sin(angle)
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    return 0.5 + 0.23 * (np.cos(x * cos + y * sin) + np.cos(y * cos - x * sin))
