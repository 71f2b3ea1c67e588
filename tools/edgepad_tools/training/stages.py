"""The stages of a recipe. After the first, each can run beside the others."""

import os
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from edgepad.backends import Runtime
from edgepad.classifier import Classifier
from edgepad.images import Grey
from edgepad.locator import Locator
from edgepad.model import Crop, Head, Input
from edgepad.network import open_network
from edgepad.scanner import Scanner
from edgepad_tools.eyes import EyeImage
from edgepad_tools.packaging.folder import Graph
from edgepad_tools.packaging.graphs import float_graph
from edgepad_tools.packaging.quantize import CALIBRATION_FRAMES
from edgepad_tools.refit import refit
from edgepad_tools.training.classifier import BATCH, load_head, make_head, train_classifier
from edgepad_tools.training.examples import CLASSES, ExampleMaker, TrainingCrops
from edgepad_tools.training.footage import Eyes, Footage, drawn_eyes
from edgepad_tools.training.gates import LOOSEST
from edgepad_tools.training.inspector import decoys, mirages, train_inspector, wide_views
from edgepad_tools.training.locator import thumbnails, train_locator
from edgepad_tools.training.networks import (
    INSPECTOR_INPUT,
    LOCATOR_INPUT,
    HeadedClassifier,
    InspectorNetwork,
    LocatorNetwork,
    create_network,
    load_classifier,
)
from edgepad_tools.training.opinion import OPINION_CROP, OPINION_INPUT, train_opinion
from edgepad_tools.training.recipe import TrainingRecipe
from edgepad_tools.training.scenes import Scene, stage_scenes

_LEARNING_RATE = 2e-3
_FINE_TUNING_RATE = 3e-4
# Examples are kept in memory. The classifier sees each about this often, and the opinion once.
SIGHTS = 5
_MAX_EXAMPLE_BYTES = 3 << 30
# Of the locator's steps, for a first one that model-labels the frames with no circles.
_LABELLING_SHARE = 0.2
_SHUT_SHARE, _DECOY_SHARE = 0.02, 0.08
_INSPECTOR_STEPS_EACH = 3
# Finer, and more credulous, than at run time.
_DECOY_SCAN = 3.0, 0.08
_REFIT_EXAMPLES, _REFIT_STIFFNESS = 1500, 1e-4


class Trained(NamedTuple):
    network: Any
    # Inputs that it learnt from, to set its int8 ranges.
    ranges: list[Grey]
    head: Head | None = None


class Finders(NamedTuple):
    locator: Trained
    inspector: Trained

    def opener(self) -> "partial[Locator]":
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
    steps = round((1 - _LABELLING_SHARE) * recipe.locator_steps)
    return _fit_finders(*footage.read(), start, steps, recipe.seed + 1, work / "final")


def _fit_finders(
    eyes: Eyes, shut: list[EyeImage], start: Finders, steps: int, seed: int, stem: Path
) -> Finders:
    sensors, rng = [sample.sensor for sample, _ in eyes], np.random.default_rng(seed)
    scenes = stage_scenes([eye for _, eye in eyes], sensors, 3 * steps + 64, seed)
    scenes += _some([Scene(eye, "shut") for eye in shut], _SHUT_SHARE * len(scenes), rng)
    locator, inspector = start.locator.network, start.inspector.network
    train_locator(locator, scenes, steps, seed, stem.with_suffix(".locator.pt"))
    scanner = Scanner(float_graph(locator, LOCATOR_INPUT).open(LOCATOR_INPUT), *_DECOY_SCAN)
    mined = decoys(scanner, [eye for _, eye in eyes]), mirages(scanner, scenes)
    wrong = [scene for some in mined for scene in _some(some, _DECOY_SHARE * len(scenes), rng)]
    checkpoint = stem.with_suffix(".inspector.pt")
    train_inspector(inspector, scenes + wrong, _INSPECTOR_STEPS_EACH * steps, seed, checkpoint)
    return Finders(
        Trained(locator, list(thumbnails(scenes, CALIBRATION_FRAMES, rng)[0][:, 0])),
        Trained(inspector, list(wide_views(scenes, CALIBRATION_FRAMES, rng)[0][:, 0])),
    )


def _some(scenes: list[Scene], count: float, rng: np.random.Generator) -> list[Scene]:
    return [scenes[at] for at in rng.integers(len(scenes), size=round(count))] if scenes else []


def starting_network(recipe: TrainingRecipe) -> HeadedClassifier:
    torch.manual_seed(recipe.seed)
    spec = recipe.view[0]
    if not isinstance(recipe.start, Path):
        body = create_network(recipe.architecture, spec, 0, pretrained=recipe.start == "imagenet")
        return HeadedClassifier(body, spec, len(recipe.classes))
    base = recipe.base
    body = load_classifier(base)
    if base.spec.head is None:
        body.reset_classifier(0)
    network = HeadedClassifier(body, spec, len(recipe.classes))
    if base.spec.head and base.spec.classes[: len(CLASSES)] == CLASSES:
        load_head(network, base.spec.head)
    return network


def fit_classifier(footage: Footage, recipe: TrainingRecipe, work: Path) -> Trained:
    spec, crop = recipe.view
    examples = _examples(footage, recipe, spec, crop, recipe.steps * BATCH // SIGHTS, 0)
    rate = _FINE_TUNING_RATE if isinstance(recipe.start, Path) else _LEARNING_RATE
    network = train_classifier(
        starting_network(recipe),
        spec,
        examples,
        recipe.steps,
        recipe.rate or rate,
        recipe.seed,
        work,
    )
    head = make_head(network, examples.labels, with_view=True)
    return Trained(network.body, list(examples.crops[:CALIBRATION_FRAMES].copy()), head)


def fit_opinion(footage: Footage, recipe: TrainingRecipe, work: Path) -> Trained:
    steps = recipe.opinion_steps
    examples = _examples(footage, recipe, OPINION_INPUT, OPINION_CROP, steps * BATCH, 1)
    network = train_opinion(examples, len(recipe.classes), steps, recipe.seed, work)
    return Trained(network.body, [], make_head(network, examples.labels, with_view=False))


def refit_opinion(footage: Footage, recipe: TrainingRecipe) -> Head:
    """The head of the starting model's opinion, so that it does not outvote what was learnt."""
    stage, count = recipe.base.spec.stages[1], min(recipe.steps * BATCH, _REFIT_EXAMPLES)
    assert stage.head
    examples = _examples(footage, recipe, stage.classifier.input, stage.crop, count, 1)
    runtime = Runtime(next(iter(stage.classifier.files)))
    classifier = Classifier(open_network(recipe.base, stage.classifier, runtime), stage)
    features = []
    for crop in examples.crops:
        classifier.pixels[:] = crop
        features.append(classifier.read().features.copy())
    # A new kind starts as a copy of `unknown`.
    rows = [stage.classes.index(k if k in stage.classes else "unknown") for k in recipe.classes]
    weights = tuple(stage.head.weights[row] for row in rows)
    bias = tuple(stage.head.bias[row] for row in rows)
    allowed = examples.labels[:, None] == np.arange(len(recipe.classes))
    return refit(
        Head(weights, bias), np.array(features), allowed, np.ones(len(allowed)), _REFIT_STIFFNESS
    )


def _examples(
    footage: Footage, recipe: TrainingRecipe, spec: Input, crop: Crop, count: int, stream: int
) -> TrainingCrops:
    """Each `stream` draws other examples, so that two networks err on different frames."""
    count = min(max(count, 256), _MAX_EXAMPLE_BYTES // (spec.width * spec.height))
    cv2.setNumThreads(1)  # OpenCV's thread pool does not survive a fork.
    workers = min(os.cpu_count() or 1, torch.get_num_threads(), count // 2000)
    maker = ExampleMaker(footage.read()[0], recipe.simulated, spec, crop, recipe.classes)
    return maker.make(count, 2 * recipe.seed + stream, workers if workers > 1 else 0)
