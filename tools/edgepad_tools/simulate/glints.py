"""Reflections of the camera's lamps."""

import math

import cv2
import numpy as np

from edgepad_tools.simulate.canvas import Canvas, Plane, below, blur


def remove_glints(canvas: Canvas) -> None:
    """Clear the pupil of the training camera's lamps."""
    dark = canvas.pupil_level
    inside = below(canvas.distance(canvas.pupil), 0.92, 0.1) * canvas.opening
    canvas.paint(np.minimum(canvas.image, dark + 0.01), inside)


def lamps(canvas: Canvas) -> Plane:
    """Where a smooth, wet cornea would mirror 1 to 8 lamps."""
    count = int(canvas.rng.choice((1, 1, 1, 2, 2, 2, 4, 6, 8, 8)))
    spread = canvas.between(0.06, 0.24) * canvas.iris.r * (count > 1)
    if count > 2 and canvas.chance(0.3):  # one lamp made of several diodes
        spread = canvas.between(0.03, 0.07) * canvas.iris.r
    wander = 0.07 if spread > 0.1 * canvas.iris.r else 0.13 if canvas.chance(0.6) else 0.28
    x, y = canvas.pupil[:2] + canvas.rng.normal(0, wander, 2) * canvas.iris.r
    size = canvas.between(3, 10) if count < 3 else canvas.between(2, 5.5)
    turn, squash = canvas.between(0, math.tau), canvas.between(0.6, 1)
    spots = np.zeros(canvas.image.shape, np.uint8)
    for lamp in range(count):
        angle = turn + math.tau * lamp / count
        centre = x + spread * math.cos(angle), y + squash * spread * math.sin(angle)
        if count == 2 and lamp and canvas.chance(0.5):
            size *= canvas.between(0.2, 0.7)
        diameter = 2 * size * canvas.unit
        axes = diameter, diameter * canvas.between(0.7, 1)
        cv2.ellipse(spots, (centre, axes, canvas.between(0, 180)), (255,), -1, cv2.LINE_AA)
    return spots * np.float32(1 / 255)


def add_glints(canvas: Canvas, spots: Plane | None = None) -> None:
    spots = lamps(canvas) if spots is None else spots
    glow = blur(spots, canvas.between(0.5, 1.8) * canvas.unit) * canvas.between(1.2, 3.5)
    canvas.image = canvas.image + glow


def add_ghosts(canvas: Canvas, spots: Plane) -> None:
    """Faint, shifted copies of the lamps, mirrored by the eye's lens and the camera's window."""
    for _ in range(canvas.rng.integers(1, 4)):
        matrix: Plane = cv2.getRotationMatrix2D(
            canvas.pupil[:2], 180 * canvas.chance(0.5), canvas.between(0.5, 1.2)
        )
        matrix[:, 2] += canvas.rng.normal(0, 0.13, 2) * canvas.iris.r
        ghost = blur(
            cv2.warpAffine(spots, matrix, spots.shape[::-1]), canvas.between(0.8, 2) * canvas.unit
        )
        canvas.image = canvas.image + ghost * canvas.in_pupil * canvas.between(0.08, 0.6)


def stroke(canvas: Canvas, plane: Plane, points: Plane, width: float, value: float = 1.0) -> None:
    """Draw a line through points given in iris radii from its centre; `width` is in units."""
    path = (points * canvas.iris.r + canvas.iris[:2]).round().astype(np.int32)
    cv2.polylines(plane, [path], False, (value,), max(round(width * canvas.unit), 1))


def arc(radius: float, middle: float, span: float) -> Plane:
    angles = middle + np.linspace(-span / 2, span / 2, 4 + round(8 * span))
    return radius * np.c_[np.cos(angles), np.sin(angles)]
