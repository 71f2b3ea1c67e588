"""The stages that train the classifier and the second opinion. Each can run beside the other."""

from pathlib import Path

import cv2
import numpy as np
import torch

from edgepad.backends import Runtime
from edgepad.classifier import Classifier
from edgepad.model import Crop, Head, Input
from edgepad.network import open_network
from edgepad.workers import usable_cores
from edgepad_tools.packaging.quantize import CALIBRATION_FRAMES
from edgepad_tools.refit import refit
from edgepad_tools.training.batches import BATCH, Stock
from edgepad_tools.training.classifier import Schedule, load_head, make_head, train_classifier
from edgepad_tools.training.examples import CLASSES, ExampleMaker, TrainingCrops
from edgepad_tools.training.footage import Footage
from edgepad_tools.training.networks import (
    HeadedClassifier,
    Trained,
    create_network,
    load_classifier,
)
from edgepad_tools.training.opinion import OPINION_CROP, OPINION_INPUT, train_opinion
from edgepad_tools.training.recipe import TrainingRecipe
from edgepad_tools.training.student import Student, hints_of

_LEARNING_RATE = 2e-3
_FINE_TUNING_RATE = 3e-4
# Examples are kept in memory. The classifier sees each about this often, and the opinion once.
SIGHTS = 5
_MAX_EXAMPLE_BYTES = 3 << 30
_REFIT_EXAMPLES, _REFIT_STIFFNESS = 1500, 1e-4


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
    (spec, crop), count = recipe.view, recipe.steps * BATCH // SIGHTS
    examples = _examples(footage, recipe, spec, crop, count, 2 if recipe.prune else 0)
    network, stock, hints = starting_network(recipe), Stock.of(examples), None
    if recipe.prune:
        network, hints = Student(network, spec), hints_of(network, stock.crops, spec)
    is_tuned = isinstance(recipe.start, Path) and not recipe.prune
    rate = recipe.rate or (_FINE_TUNING_RATE if is_tuned else _LEARNING_RATE)
    schedule = Schedule(recipe.steps, rate, recipe.seed)
    network = train_classifier(network, spec, stock, schedule, work, hints)
    head = make_head(network, examples.labels, with_view=True)
    return Trained(network.body, list(examples.crops[:CALIBRATION_FRAMES].copy()), head)


def fit_opinion(footage: Footage, recipe: TrainingRecipe, work: Path) -> Trained:
    steps = recipe.opinion_steps
    examples = _examples(footage, recipe, OPINION_INPUT, OPINION_CROP, steps * BATCH, 1)
    network = train_opinion(Stock.of(examples), len(recipe.classes), steps, recipe.seed, work)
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
    workers = min(usable_cores(), torch.get_num_threads(), count // 2000)
    maker = ExampleMaker(footage.read()[0], recipe.simulated, spec, crop, recipe.classes)
    return maker.make(count, 2 * recipe.seed + stream, workers if workers > 1 else 0)
