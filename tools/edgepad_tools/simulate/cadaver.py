"""What death does to an eye: the cornea dries, clouds and sags, and the lids are held open."""

import math

import cv2
import numpy as np

from edgepad.location import Lids
from edgepad_tools.simulate import glints
from edgepad_tools.simulate.canvas import Canvas, above, below, blur
from edgepad_tools.simulate.eyelids import move_lids
from edgepad_tools.simulate.surroundings import fit_speculum, press_fingers


def make_cadaver(canvas: Canvas) -> None:
    """The signs come at different hours, so no eye has them all.

    Each has one in the cornea or the pupil that the living never show, and one more of any kind.
    """
    held_open = canvas.chance(0.88)
    if held_open:
        move_lids(canvas, Lids(canvas.between(0.85, 1.5), canvas.between(1.0, 1.5)))
    glints.remove_glints(canvas)
    signs = canvas.rng.random(5) < (0.5, 0.55, 0.42, 0.55, 0.5)
    while signs.sum() < 3 - held_open or not signs[[0, 2, 3] if held_open else [2]].any():
        signs[canvas.rng.integers(5)] = True
    slack, cloudy, wrinkled, dry, pooled = signs
    if slack:
        _slacken(canvas)
    if cloudy:
        _cloud(canvas)
    if wrinkled:
        _wrinkle(canvas)
    if dry:
        _break_glints(canvas)
    else:
        glints.add_glints(canvas)
    if pooled:
        _stray_glints(canvas)
    if held_open and canvas.chance(0.45):
        (fit_speculum if canvas.chance(0.5) else press_fingers)(canvas)


def _slacken(canvas: Canvas) -> None:
    """With no pressure or muscle tone, pupil and limbus lose their round outline."""
    between = canvas.between
    across, down = canvas.offsets(canvas.pupil)
    near_pupil = below(abs(cv2.magnitude(across, down) - 1), 0.4, 0.5)
    maps = []
    for offset, centre in ((across, canvas.pupil.x), (down, canvas.pupil.y)):
        sag = between(0.5, 2.5) * canvas.grain(between(60, 110) * canvas.unit)
        sag += between(1.3, 2.8) * canvas.grain(between(7, 24) * canvas.unit) * near_pupil
        maps.append(offset * canvas.pupil.r + centre + sag * canvas.unit)
    canvas.image = cv2.remap(
        canvas.image, maps[0], maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )


def _cloud(canvas: Canvas) -> None:
    between, unit = canvas.between, canvas.unit
    cornea = below(canvas.rho, between(1.0, 1.12), 0.2) * canvas.opening
    level = canvas.iris_level
    canvas.paint(blur(canvas.image, between(0.6, 3) * unit), cornea * between(0.5, 1))
    mottle = 0.07 * canvas.grain(between(12, 35) * unit) + 0.04 * canvas.grain(between(3, 8) * unit)
    patches = (1 + 0.5 * canvas.grain(between(25, 70) * unit)).clip(0, 2)
    haze = ((0.04 + 0.55 * between(0, 1) ** 2) * patches).clip(0, 0.92)
    canvas.paint(level * between(0.9, 1.35) * (1 + 2 * mottle), cornea * haze)
    canvas.image *= 1 + mottle * cornea * between(0, 0.7)
    smudges = above(canvas.grain(between(8, 30) * unit), 0.3, 2.5)
    canvas.image += canvas.in_pupil * smudges * level * between(0, 0.45)
    if canvas.chance(0.4):  # the cornea sinks inside its rim
        ring = below(abs(canvas.rho - between(0.82, 0.98)), 0.04, 0.08)
        canvas.image *= 1 + between(-0.25, 0.3) * ring * above(canvas.grain(90 * unit), -0.3, 1.5)


def _wrinkle(canvas: Canvas) -> None:
    between, rng = canvas.between, canvas.rng
    folds = np.zeros_like(canvas.image)
    heading = rng.normal(0, 0.7)
    for _ in range(rng.integers(2, 10)):
        turns = heading + rng.normal(0, 0.4) + np.cumsum(rng.normal(0, 0.2, 10))
        path = np.cumsum(np.c_[np.cos(turns), np.sin(turns)], axis=0) * between(0.03, 0.16)
        path += rng.normal(0, 0.4, 2) - path[5]
        glints.stroke(canvas, folds, path, between(1, 7), between(0.4, 1))
    folds = blur(folds, between(0.7, 2) * canvas.unit) * (1 + 0.4 * canvas.grain(4 * canvas.unit))
    if canvas.chance(0.5):  # the strip that the half-shut lids left bare dries first, and roughens
        across, down = canvas.offsets(canvas.iris)
        line = (
            down
            - between(-0.3, 0.3) * across
            - between(-0.1, 0.6)
            + 0.05 * canvas.grain(40 * canvas.unit)
        )
        strip = below(abs(line), between(0.05, 0.25), 0.2)
        rough = canvas.grain(max(between(2.5, 6) * canvas.unit, 1), between(1, 4))
        folds += strip * (between(0.2, 0.5) * rough + between(0, 0.6))
    relief = folds - between(0.3, 1.2) * np.roll(folds, max(round(3 * canvas.unit), 1), axis=0)
    relief *= canvas.opening * below(canvas.rho, 1.05, 0.1)
    canvas.image = canvas.image + relief * canvas.iris_level * between(0.15, 0.65)


def _break_glints(canvas: Canvas) -> None:
    """A dry cornea is a rough mirror: each lamp shatters into specks."""
    between, unit = canvas.between, canvas.unit
    lamps = glints.lamps(canvas)
    if canvas.chance(0.5):  # One smeared blot, with a ragged edge.
        lamps = np.zeros_like(lamps)
        centre = (np.subtract(canvas.pupil[:2], canvas.iris[:2])) / canvas.iris.r
        path = centre + canvas.rng.normal(0, 0.15, 2) + canvas.rng.normal(0, 0.045, (3, 2))
        glints.stroke(canvas, lamps, path, between(5, 16))
    spread = blur(lamps, between(2, 7) * unit)
    spread /= spread.max() + 1e-6
    specks = canvas.grain(max(between(1.8, 5) * unit, 1), between(0.7, 2.2))
    spots = above(specks + between(1.5, 4) * spread, between(1.7, 2.3), 0.8) * above(
        spread, 0.06, 0.12
    )
    canvas.image = canvas.image + spots * between(0.4, 1.5) + spread * between(0, 0.3)


def _stray_glints(canvas: Canvas) -> None:
    """Dents in the cornea, and fluid pooled in them, mirror the lamp far from the pupil."""
    between = canvas.between
    spots = np.zeros_like(canvas.image)
    for _ in range(canvas.rng.integers(1, 5)):
        curve = glints.arc(between(0.45, 1.0), between(0, math.tau), between(0.05, 0.6))
        curve += np.cumsum(canvas.rng.normal(0, 0.015, curve.shape), axis=0)
        glints.stroke(canvas, spots, curve, between(1.5, 7), between(0.3, 1))
    spots *= above(canvas.grain(max(between(3, 9) * canvas.unit, 1)), -0.3, 2) * canvas.opening
    glow = blur(spots, between(0.6, 2) * canvas.unit) + 0.6 * blur(spots, 4 * canvas.unit)
    canvas.image = canvas.image + glow * between(0.4, 1.3)
