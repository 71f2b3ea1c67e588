"""Runs a recipe from labelled frames to a finished model folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgepad.errors import EdgepadError
from edgepad.files import new_folder
from edgepad.images import Grey
from edgepad.model import FORMAT_VERSION, Backend, Gates, ModelSpec, NetworkSpec, Provenance, Score
from edgepad_tools.examples import Example, validation_examples
from edgepad_tools.labelled import Sample
from edgepad_tools.packaging.folder import Graph, write_model
from edgepad_tools.packaging.graphs import float_graph, float_weights
from edgepad_tools.packaging.quantize import (
    CALIBRATION_FRAMES,
    Calibration,
    quantize,
    quantize_classifier,
)
from edgepad_tools.packaging.tensors import crop_of, input_shape
from edgepad_tools.training.card import CARD_FILE, make_card
from edgepad_tools.training.classifier import features_of, make_head
from edgepad_tools.training.examples import CLASSES, TrainingCrops
from edgepad_tools.training.locator import stage_scenes
from edgepad_tools.training.networks import LOCATOR_INPUT, HeadedClassifier
from edgepad_tools.training.recipe import (
    Eyes,
    TrainingRecipe,
    eyes_of,
    fit_classifier,
    fit_locator,
    make_examples,
    starting_network,
)
from edgepad_tools.training.scenes import batch_of

# docs/models.md gives the reason for each.
GATES = Gates(
    min_presence=0.5,
    min_radius=35,
    min_in_frame=0.5,
    min_brightness=15,
    max_brightness=235,
    min_usable_area=0.4,
    max_blur=1.0,
    max_noise=1.0,
    min_sharpness=0.1,
)
_NOVELTY_EXAMPLES = 10_000


def build_model(
    training: Sequence[Sample],
    validation: Sequence[Sample],
    recipe: TrainingRecipe,
    out: Path,
    work: Path,
) -> str:
    """Checkpoints go in `work`, and are resumed from. Returns the card."""
    training = recipe.select(training)
    starting_network(recipe)  # A wrong name or no network connection should fail now, not later.
    locator = fit_locator(training, recipe, work) if recipe.locator_steps else recipe.base
    eyes, cases = eyes_of(training, locator), validation_examples(eyes_of(validation, locator))
    if not cases or not any(sample.is_live for sample, _ in eyes):
        raise EdgepadError("no iris was found in the frames; give near-infrared pictures of eyes")
    examples = make_examples(eyes, recipe)
    network = fit_classifier(examples, recipe, work / "classifier.pt")

    spec, backends = describe(recipe, network, examples), recipe.backends
    ranges = list(examples.crops[:CALIBRATION_FRAMES])
    graphs, changed = int8_classifier(spec, network.body, ranges, cases, backends)
    new_locator = _int8_locator(locator, eyes, backends) if recipe.locator_steps else []
    weights = float_weights(network.body)
    with new_folder(out) as draft:
        write_model(
            draft, spec, recipe.base, locator=new_locator, classifier=graphs, weights=weights
        )
        card = make_card(draft, recipe, training, cases, changed)
        (draft / CARD_FILE).write_text(card, "utf-8")
    return card


def int8_classifier(
    spec: ModelSpec,
    body: Any,
    ranges: Sequence[Grey],
    validation: Sequence[Example],
    backends: Sequence[Backend],
) -> tuple[list[Graph], dict[Backend, int]]:
    network_input = spec.classifier.input
    held_out = [crop_of(case.eye, spec.crop, input_shape(network_input)) for case in validation]
    floats = (float_graph(body, network_input, backend) for backend in backends)
    return quantize_classifier(spec, floats, Calibration(ranges, held_out))


def _int8_locator(network: Any, eyes: Eyes, backends: Sequence[Backend]) -> list[Graph]:
    scenes = stage_scenes([eye for _, eye in eyes], [None] * len(eyes), CALIBRATION_FRAMES, seed=0)
    thumbnails = list(batch_of(scenes, CALIBRATION_FRAMES, np.random.default_rng(0))[0][:, 0])
    floats = (float_graph(network, LOCATOR_INPUT, backend) for backend in backends)
    return [quantize(graph, LOCATOR_INPUT, thumbnails) for graph in floats]


def describe(
    recipe: TrainingRecipe, network: HeadedClassifier, examples: TrainingCrops
) -> ModelSpec:
    """The model's spec, but for its files."""
    network_input, crop = recipe.view
    usable = (examples.labels == 0) & ~(examples.views[:, :2] > 1).any(1)
    live = examples.crops[np.flatnonzero(usable)[:_NOVELTY_EXAMPLES]]
    inherited = recipe.base.spec.provenance if isinstance(recipe.start, Path) else None
    architecture = inherited.architecture if inherited else recipe.architecture
    return ModelSpec(
        format=FORMAT_VERSION,
        name=recipe.name,
        threshold=0.5,
        classes=CLASSES,
        crop=crop,
        score=Score("softmax"),
        gates=GATES,
        locator=NetworkSpec(LOCATOR_INPUT, {}),
        classifier=NetworkSpec(network_input, {}),
        head=make_head(network, features_of(network.body, network_input, live)),
        provenance=Provenance(architecture),
    )
