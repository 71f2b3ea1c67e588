"""The stages that train the locator and the inspector."""

import math
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from edgepad.location import Lids
from edgepad.locator import Locator
from edgepad.scanner import Scanner
from edgepad_tools.eyes import EyeImage
from edgepad_tools.packaging.folder import Graph
from edgepad_tools.packaging.graphs import float_graph
from edgepad_tools.packaging.quantize import CALIBRATION_FRAMES
from edgepad_tools.training.footage import Eyes, Footage, drawn_eyes
from edgepad_tools.training.gates import LOOSEST
from edgepad_tools.training.inspector import decoys, mirages, train_inspector, wide_views
from edgepad_tools.training.locator import thumbnails, train_locator
from edgepad_tools.training.networks import (
    INSPECTOR_INPUT,
    LOCATOR_INPUT,
    InspectorNetwork,
    LocatorNetwork,
    Trained,
)
from edgepad_tools.training.recipe import TrainingRecipe
from edgepad_tools.training.scenes import Scene, stage_scenes

# Of the locator's steps, for a first one that model-labels the frames with no circles.
_LABELLING_SHARE = 0.2
_SHUT_SHARE, _DECOY_SHARE = 0.02, 0.08
_INSPECTOR_STEPS_EACH = 3
# Finer, and more credulous, than at run time.
_DECOY_SCAN = 3.0, 0.08
# Of the locator's steps again, and far more gently, for the inspector's last lesson in lids.
_MENDING_SHARE, _MENDING_RATE = 0.1, 5e-4
_RATE = 4e-3
# The full rate wrecks what was learnt before, and a shorter training would end in that state.
_STEPS_TO_RECOVER = 100


class Finders(NamedTuple):
    locator: Trained
    inspector: Trained

    def opener(self) -> partial[Locator]:
        return partial(
            _open_locator,
            float_graph(self.locator.network, LOCATOR_INPUT),
            float_graph(self.inspector.network, INSPECTOR_INPUT),
        )


def _open_locator(locator: Graph, inspector: Graph) -> Locator:
    return Locator(locator.open(LOCATOR_INPUT), inspector.open(INSPECTOR_INPUT), LOOSEST)


def fit_labeller(footage: Footage, recipe: TrainingRecipe, work: Path) -> Finders:
    """From the frames that come with circles or a mask; or else from drawn eyes."""
    labelled = [s for s in footage.samples if s.mask or (s.iris and s.pupil)]
    torch.manual_seed(recipe.seed)
    start = Finders(Trained(LocatorNetwork(), []), Trained(InspectorNetwork(), []))
    steps = max(round(_LABELLING_SHARE * recipe.locator_steps), 1)
    eyes = Footage(labelled, (), None).read()[0] if labelled else drawn_eyes(steps // 4 + 8)
    return _fit_finders(eyes, [], start, steps, recipe.seed, work / "first")


def fit_finders(footage: Footage, recipe: TrainingRecipe, work: Path, start: Finders) -> Finders:
    eyes, shut = footage.read()
    steps = round((1 - _LABELLING_SHARE) * recipe.locator_steps)
    finders = _fit_finders(eyes, shut, start, steps, recipe.seed + 1, work / "final")
    if any(eye.mask is not None for _, eye in eyes):
        _mend_lids(finders, eyes, shut, recipe, work / "mended.inspector.pt")
    return finders


def _fit_finders(
    eyes: Eyes, shut: list[EyeImage], start: Finders, steps: int, seed: int, stem: Path
) -> Finders:
    rng = np.random.default_rng(seed)
    scenes = _scenes(eyes, shut, steps, seed, rng)
    locator, inspector = start.locator.network, start.inspector.network
    rate = _RATE * min(steps / _STEPS_TO_RECOVER, 1)
    train_locator(locator, scenes, steps, rate, seed, stem.with_suffix(".locator.pt"))
    shown = scenes + _mistakes(locator, eyes, scenes, rng)
    checkpoint = stem.with_suffix(".inspector.pt")
    train_inspector(inspector, shown, _INSPECTOR_STEPS_EACH * steps, rate, seed, checkpoint)
    return Finders(
        Trained(locator, list(thumbnails(scenes, CALIBRATION_FRAMES, rng)[0][:, 0])),
        Trained(inspector, list(wide_views(scenes, CALIBRATION_FRAMES, rng)[0][:, 0])),
    )


def _mend_lids(
    finders: Finders, eyes: Eyes, shut: list[EyeImage], recipe: TrainingRecipe, checkpoint: Path
) -> None:
    """Go on with the lids of masks alone: on a camera with none, the labeller's are too narrow."""
    unknown = Lids(math.nan, math.nan)
    eyes = [(s, eye._replace(lids=unknown) if eye.mask is None else eye) for s, eye in eyes]
    steps, seed = math.ceil(_MENDING_SHARE * recipe.locator_steps), recipe.seed + 2
    rng = np.random.default_rng(seed)
    scenes = _scenes(eyes, shut, steps, seed, rng)
    scenes += _mistakes(finders.locator.network, eyes, scenes, rng)
    train_inspector(finders.inspector.network, scenes, 2 * steps, _MENDING_RATE, seed, checkpoint)


def _scenes(eyes: Eyes, shut: list[EyeImage], steps: int, seed: int, rng: Generator) -> list[Scene]:
    sensors = [sample.sensor for sample, _ in eyes]
    scenes = stage_scenes([eye for _, eye in eyes], sensors, 3 * steps + 64, seed)
    return scenes + _some([Scene(eye, "shut") for eye in shut], _SHUT_SHARE * len(scenes), rng)


def _mistakes(
    locator: LocatorNetwork, eyes: Eyes, scenes: list[Scene], rng: Generator
) -> list[Scene]:
    """What the locator takes for an eye, and the inspector must refuse."""
    scanner = Scanner(float_graph(locator, LOCATOR_INPUT).open(LOCATOR_INPUT), *_DECOY_SCAN)
    mined = decoys(scanner, [eye for _, eye in eyes]), mirages(scanner, scenes)
    return [scene for some in mined for scene in _some(some, _DECOY_SHARE * len(scenes), rng)]


def _some(scenes: list[Scene], count: float, rng: Generator) -> list[Scene]:
    return [scenes[at] for at in rng.integers(len(scenes), size=round(count))] if scenes else []
