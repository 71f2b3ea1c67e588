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
    """Where a smooth, wet cornea would mirror the camera's lamps."""
    if canvas.chance(0.3):
        return _panels(canvas)
    count = int(canvas.rng.choice((1, 1, 1, 2, 2, 2, 3, 4, 6, 6, 8, 12)))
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


def _panels(canvas: Canvas) -> Plane:
    """One or two banks of diodes. Their glints may merge, but keep a regular pattern."""
    between, rng = canvas.between, canvas.rng
    rows, columns = int(rng.integers(1, 5)), int(rng.integers(1, 4))
    pitch, bow = between(0.03, 0.09), between(-0.5, 0.5) * canvas.chance(0.5)
    down, across = np.indices((rows, columns)).reshape(2, -1) - np.c_[[rows - 1, columns - 1]] / 2
    bank = np.c_[across + bow * down**2, down] * pitch
    if canvas.chance(0.6):
        bank += (pitch * columns / 2 + between(0.02, 0.16), 0)
        bank = np.r_[bank, bank * (-1, 1)]
    turn = rng.normal(0, 0.15) + math.pi / 2 * canvas.chance(0.3)
    bank = bank @ np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])
    places = canvas.pupil[:2] + (bank + rng.normal(0, 0.12, 2)) * canvas.iris.r
    spots, diameter = np.zeros(canvas.image.shape, np.uint8), pitch * canvas.iris.r
    diameter *= between(0.55, 1.3)
    for centre in places.tolist():
        size = diameter * between(0.85, 1.1)
        cv2.ellipse(spots, (centre, (size, size), 0), (255,), -1, cv2.LINE_AA)
    return spots * np.float32(1 / 255)


def add_glints(canvas: Canvas, spots: Plane | None = None) -> None:
    spots = lamps(canvas) if spots is None else spots
    glow = blur(spots, canvas.between(0.5, 1.8) * canvas.unit) * canvas.between(1.2, 3.5)
    if canvas.chance(0.25):  # Light scattered in the lens makes a halo.
        glow += blur(spots, canvas.between(3, 9) * canvas.unit) * canvas.between(0.3, 1.5)
    canvas.image = canvas.image + glow * (canvas.between(0.2, 0.6) if canvas.chance(0.07) else 1)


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
