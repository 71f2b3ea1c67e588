"""Trains the locator, on thumbnails with no eye, one or two, of any size on any background."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch.nn import functional

from edgepad.decision import Iris
from edgepad.images import Grey
from edgepad.scanner import CELL_FIELDS, LOGIT_UNIT, PADDING, RADIUS_UNIT
from edgepad_tools.eyes import EyeImage
from edgepad_tools.simulate.camera import to_pixels
from edgepad_tools.simulate.oddities import clutter
from edgepad_tools.training.loop import fit, one_cycle
from edgepad_tools.training.networks import LOCATOR_INPUT, LOCATOR_STRIDE, LocatorNetwork
from edgepad_tools.training.scenes import Scene
from edgepad_tools.training.viewpoints import any_grey, relight, view_of

# The smallest iris that it is trusted to find, in thumbnail pixels. It learns smaller ones, but
# trusted at 4.2 it missed three times as many small eyes of `val` in a large frame.
MIN_SCANNED_RADIUS = 5.0
_RADII = 3.15, 52.0
_BATCH = 48
_CLUTTER_SHARE = 0.35
# Of x, y, log r, the same for the pupil, and the two lids. The inspector refines them all.
_WEIGHTS = (1.0, 1.0, 2.0, 0.1, 0.1, 0.1, 0.1, 0.1)


def train_locator(
    network: LocatorNetwork,
    scenes: Sequence[Scene],
    steps: int,
    rate: float,
    seed: int,
    checkpoint: Path,
) -> None:
    fit(
        network,
        lambda step: thumbnails(scenes, _BATCH, np.random.default_rng((seed, step))),
        _loss,
        torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True),
        steps,
        schedule=one_cycle,
        checkpoint=checkpoint,
        name="locator",
    )


def thumbnails(
    scenes: Sequence[Scene], count: int, rng: Generator
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """And for each, the CELL_FIELDS of two eyes, with positions in cells from the corner."""
    pictures = np.full((count, 1, LOCATOR_INPUT.height, LOCATOR_INPUT.width), PADDING, np.uint8)
    targets = np.zeros((count, 2, len(CELL_FIELDS)), np.float32)
    for (picture,), target in zip(pictures, targets, strict=True):
        for slot, part in enumerate(_parts(picture, rng)):
            scene, (top, left, bottom, right) = scenes[int(rng.integers(len(scenes)))], part
            eye = _fill(picture[top:bottom, left:right], scene, scenes, rng)
            if scene.has_iris:
                target[slot] = 1, *_in_cells(eye, left, top), *np.minimum(eye.lids, 1.1)
    return pictures, targets


def _parts(picture: Grey, rng: Generator) -> list[tuple[int, int, int, int]]:
    """A frame of some shape in the top left corner, whole or as two pictures."""
    height, width = picture.shape
    if rng.random() < 0.35:
        aspect = math.exp(rng.uniform(-0.4, 1.1))
        height, width = min(height, round(width / aspect)), min(width, round(height * aspect))
    if rng.random() < 0.75:
        return [(0, 0, height, width)]
    share = rng.uniform(0.35, 0.65)
    if rng.random() < 0.8:
        return [(0, 0, height, int(share * width)), (0, int(share * width), height, width)]
    return [(0, 0, int(share * height), width), (int(share * height), 0, height, width)]


def _fill(part: Grey, scene: Scene, scenes: Sequence[Scene], rng: Generator) -> EyeImage:
    (height, width), eye = part.shape, scene.eye
    own = eye.iris.r * min(height / eye.pixels.shape[0], width / eye.pixels.shape[1])
    if rng.random() < 0.27:
        radius = own * rng.uniform(0.85, 1.25)
    else:  # Small ones are the hardest to find, and so the likeliest.
        radius = _RADII[0] * (_RADII[1] / _RADII[0]) ** rng.random() ** 1.3
    radius = min(max(radius, _RADII[0]), 0.54 * min(height, width))
    x, y = (
        side / 2 + (side / 2 - 0.45 * radius) * rng.triangular(-1, 0, 1) * (1 + (radius < 12))
        for side in (width, height)
    )
    x, y = np.clip((x, y), 0.45 * radius, np.subtract((width, height), 0.45 * radius)).tolist()
    seen = view_of(eye, (height, width), Iris(x, y, radius), rng).eye
    part[:] = relight(seen.pixels, rng)
    if radius < 24 and rng.random() < 0.55:  # A picture of the eye, on some other background.
        left, top, right, bottom = (radius * rng.uniform(1.05, 3.5, 4)).tolist()
        kept = np.s_[max(int(y - top), 0) : int(y + bottom), max(int(x - left), 0) : int(x + right)]
        inset = part[kept].copy()
        part[:] = background(scenes, (height, width), rng)
        part[kept] = inset
    return seen


def background(scenes: Sequence[Scene], shape: tuple[int, int], rng: Generator) -> Grey:
    """Clutter, one grey, or a part of some scene that is clear of its iris: skin, a brow."""
    if rng.random() < _CLUTTER_SHARE:
        return to_pixels(clutter(rng, shape))
    scene = scenes[int(rng.integers(len(scenes)))]
    pixels, (x, y, r) = scene.eye.pixels, scene.eye.iris
    r *= 1.1 * scene.has_iris
    strips = (
        pixels[: max(int(y - r), 0)],
        pixels[max(int(y + r), 0) :],
        pixels[:, : max(int(x - r), 0)],
        pixels[:, max(int(x + r), 0) :],
    )
    strip = strips[rng.integers(4)]
    if min(strip.shape) < 24 or rng.random() < 0.3:
        return np.full(shape, any_grey(rng), np.uint8)
    shrink = math.exp(rng.uniform(0, 2)) * scene.eye.iris.r / 48
    matrix = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360) * (rng.random() < 0.3), 1 / shrink)
    tiled = cv2.warpAffine(strip, matrix, shape[::-1], borderMode=cv2.BORDER_REFLECT)
    return np.asarray(tiled, np.uint8)


def _in_cells(eye: EyeImage, left: int, top: int) -> list[float]:
    return [
        value
        for (x, y, r), unit in ((eye.iris, RADIUS_UNIT), (eye.pupil, RADIUS_UNIT / 2))
        for value in (
            (left + x) / LOCATOR_STRIDE,
            (top + y) / LOCATOR_STRIDE,
            math.log(r / LOCATOR_STRIDE / unit),
        )
    ]


def _loss(network: LocatorNetwork, pictures: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    cells = network(pictures.float()).float()
    rows, columns = (torch.arange(side, device=cells.device) + 0.5 for side in cells.shape[1:3])
    wanted = targets[:, :, None, None, 1:].repeat(1, 1, len(rows), len(columns), 1)
    wanted[..., [0, 3]] -= columns[:, None]
    wanted[..., [1, 4]] -= rows[:, None, None]
    absent = targets[:, :, None, None, 0] == 0
    away, nearest = wanted[..., :2].abs().amax(-1).masked_fill(absent, 9).min(1)
    wanted = torch.where(nearest[..., None] == 0, wanted[:, 0], wanted[:, 1])

    # The nearest cell must fire and far ones must not. Those between may, so they regress too.
    logits = LOGIT_UNIT * cells[..., 0]
    missed = functional.softplus(-logits) * (away <= 0.5)
    imagined = functional.softplus(logits) * (away > 0.8)
    near = away < 1
    errors = cells[..., 1:][near] - wanted[near].nan_to_num()
    # L1, since some labels are wrong. Lids are unknown where a frame has no mask.
    errors = errors.abs() * wanted[near].isfinite() * errors.new_tensor(_WEIGHTS)
    return (missed + 0.5 * imagined).sum() / len(cells) + errors.sum() / near.sum().clamp(min=1)
