"""Trains the inspector, on wide views around good guesses, poor ones and wrong ones."""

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
from edgepad.inspector import FIELD_UNITS, REACH
from edgepad.scanner import Scanner
from edgepad_tools.eyes import SHUT, EyeImage
from edgepad_tools.training.locator import background
from edgepad_tools.training.loop import fit, one_cycle
from edgepad_tools.training.networks import INSPECTOR_INPUT, InspectorNetwork
from edgepad_tools.training.scenes import Scene
from edgepad_tools.training.viewpoints import any_grey, relight, view_of

_BATCH = 64
_SIDE = INSPECTOR_INPUT.width
_RADIUS = _SIDE / 2 / REACH
# The most that one look corrects, in radii or logs of radii.
_MAX_STEP = 0.6
_CHANCES = ("presence", "paint", "oddness")
# Of the error in each field, in its own terms: radii, logs of radii, or cross-entropy.
_WEIGHTS = {"presence": 1.5, "x": 3, "y": 3, "log_r": 8, "pupil_x": 1, "pupil_y": 1}
_WEIGHTS |= {"pupil_share": 3, "upper": 1.5, "lower": 1.5, "gaze": 12, "tilt": 0.7}
_WEIGHTS |= {"paint": 0.4, "oddness": 0.25}
_TOO_WIDE_COST = 2.0


def train_inspector(
    network: InspectorNetwork,
    scenes: Sequence[Scene],
    steps: int,
    rate: float,
    seed: int,
    checkpoint: Path,
) -> None:
    fit(
        network,
        lambda step: wide_views(scenes, _BATCH, np.random.default_rng((seed, step))),
        _loss,
        torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True),
        steps,
        schedule=one_cycle,
        checkpoint=checkpoint,
        name="inspector",
    )


def decoys(scanner: Scanner, eyes: Sequence[EyeImage]) -> list[Scene]:
    """What a first look takes for a second eye: the hinge of a pair of glasses, a brow, a mole."""
    return [
        Scene(eye._replace(iris=guess.iris), "empty")
        for eye in eyes
        for guess in scanner.scan(eye.pixels)
        if math.dist(guess.iris[:2], eye.iris[:2]) > eye.iris.r + 0.7 * guess.iris.r
    ]


def mirages(scanner: Scanner, scenes: Sequence[Scene]) -> list[Scene]:
    """What a first look takes for an iris where there is none: a lash line, a ring, a blob."""
    return [
        scene._replace(eye=scene.eye._replace(iris=guess.iris, lids=SHUT))
        for scene in scenes
        if not scene.has_iris
        for guess in scanner.scan(scene.eye.pixels)
    ]


def wide_views(
    scenes: Sequence[Scene], count: int, rng: Generator
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """And for each, the value of every field; NaN where it is unknown."""
    views = np.empty((count, 1, _SIDE, _SIDE), np.uint8)
    targets = np.empty((count, len(FIELD_UNITS)), np.float32)
    for index, chosen in enumerate(rng.integers(len(scenes), size=count).tolist()):
        dice = rng.random()
        if dice < 0.04:
            pixels, known = background(scenes, (_SIDE, _SIDE), rng), {"presence": 0.0}
        else:
            guess = _wrong_guess if dice < 0.105 else _wrong_size if dice < 0.165 else _guess
            pixels, known = guess(scenes[chosen], rng)
        views[index, 0] = relight(pixels, rng) if not known.get("paint") else pixels
        targets[index] = [known.get(field, math.nan) for field in FIELD_UNITS]
    return views, targets


def _guess(scene: Scene, rng: Generator) -> tuple[Grey, dict[str, float]]:
    spread = 0.08 if rng.random() < 0.75 else 0.25
    x, y, log_r = (rng.normal(0, spread, 3).clip(-_MAX_STEP, _MAX_STEP) * (1.2, 1.2, 1)).tolist()
    iris = _placed(x, y, log_r)
    eye, tilt = view_of(scene.eye, (_SIDE, _SIDE), iris, rng)
    pixels = _framed(eye.pixels, iris, rng) if rng.random() < 0.3 else eye.pixels
    upper, lower = np.minimum(eye.lids, 1.1).tolist()
    if scene.kind == "shut":  # If it is taken for an iris all the same, its lids still stop it.
        return pixels, {"presence": 0.0, "upper": upper, "lower": lower}
    if not scene.has_iris:
        return pixels, {"presence": 0.0}
    return pixels, {
        "presence": 1.0,
        "x": x,
        "y": y,
        "log_r": log_r,
        "pupil_x": (eye.pupil.x - (_SIDE - 1) / 2) / _RADIUS,
        "pupil_y": (eye.pupil.y - (_SIDE - 1) / 2) / _RADIUS,
        "pupil_share": eye.pupil.r / iris.r,
        "upper": upper,
        "lower": lower,
        "gaze": eye.gaze,
        # With no lids in sight an eye has no way up.
        "tilt": 0.0 if min(scene.eye.lids) > 1.2 else tilt,
        "paint": float(scene.kind == "painted"),
        "oddness": float(scene.is_odd),
    }


def _wrong_guess(scene: Scene, rng: Generator) -> tuple[Grey, dict[str, float]]:
    """At a corner, a brow, lashes or glare: what a first look takes for an eye."""
    log_r = rng.uniform(-0.4, 1.7)
    away, angle = math.exp(log_r) * rng.uniform(1, 2.8) + 0.7, rng.uniform(0, math.tau)
    iris = _placed(away * math.cos(angle), away * math.sin(angle), log_r)
    return view_of(scene.eye, (_SIDE, _SIDE), iris, rng).eye.pixels, {"presence": 0.0}


def _wrong_size(scene: Scene, rng: Generator) -> tuple[Grey, dict[str, float]]:
    """On the pupil, or around the whole eye. It is taught a full step towards the iris."""
    x, y = rng.normal(0, 0.15, 2).tolist()
    on_pupil = math.log(scene.eye.iris.r / scene.eye.pupil.r) + rng.normal(0, 0.15)
    log_r = on_pupil if rng.random() < 0.7 else rng.uniform(-1, -0.6)
    pixels = view_of(scene.eye, (_SIDE, _SIDE), _placed(x, y, log_r), rng).eye.pixels
    if not scene.has_iris:
        return pixels, {"presence": 0.0}
    step = min(max(log_r, -_MAX_STEP), _MAX_STEP)
    return pixels, {"presence": 1.0, "x": x, "y": y, "log_r": step}


def _placed(x: float, y: float, log_r: float) -> Iris:
    middle = (_SIDE - 1) / 2
    return Iris(middle + x * _RADIUS, middle + y * _RADIUS, _RADIUS * math.exp(log_r))


def _framed(pixels: Grey, iris: Iris, rng: Generator) -> Grey:
    """As if the frame ended near the iris, or had a border there."""
    margins = rng.uniform(1.0, 1.3, 4) if rng.random() < 0.4 else rng.uniform(0.9, 2.5, 4)
    if rng.random() < 0.3:
        margins[rng.integers(4)] = rng.uniform(0.2, 1)
    places = np.array([iris.y, _SIDE - iris.y, iris.x, _SIDE - iris.x])
    top, bottom, left, right = (places - margins * iris.r).clip(0, None).astype(int).tolist()
    border = cv2.BORDER_REPLICATE if rng.random() < 0.6 else cv2.BORDER_CONSTANT
    kept = pixels[top : _SIDE - bottom, left : _SIDE - right]
    framed = cv2.copyMakeBorder(kept, top, bottom, left, right, border, value=(any_grey(rng),))
    return np.asarray(framed, np.uint8)


def _loss(network: InspectorNetwork, views: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    found = network(views.float()).float() * targets.new_tensor(list(FIELD_UNITS.values()))
    wanted = targets.nan_to_num()
    is_chance = targets.new_tensor([field in _CHANCES for field in FIELD_UNITS]).bool()
    surprise = functional.binary_cross_entropy_with_logits(
        found, wanted.clamp(0.002, 0.998), reduction="none"
    )
    # L1, since some labels are wrong. But nearly every gaze is 0, and L1 would settle there.
    is_gaze = targets.new_tensor([field == "gaze" for field in FIELD_UNITS]).bool()
    misses = torch.where(is_gaze, (found - wanted) ** 2, (found - wanted).abs())
    # Lids that are thought too wide let a half-shut eye be judged.
    is_lid = targets.new_tensor([field in ("upper", "lower") for field in FIELD_UNITS]).bool()
    misses = misses * torch.where(is_lid & (found > wanted), _TOO_WIDE_COST, 1)
    errors = torch.where(is_chance, surprise, misses) * targets.isfinite()
    return (errors * targets.new_tensor([_WEIGHTS[field] for field in FIELD_UNITS])).sum(1).mean()
