"""Runs a recipe from labelled frames to a finished model folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgepad.errors import EdgepadError
from edgepad.files import new_folder
from edgepad.model import FORMAT_VERSION, Backend, Gates, ModelSpec, NetworkSpec, Provenance, Score
from edgepad_tools.eyes import EyeImage
from edgepad_tools.labelled import Sample
from edgepad_tools.packaging.folder import copy_network, write_network
from edgepad_tools.packaging.graphs import int8_graphs
from edgepad_tools.packaging.model import CALIBRATION_FRAMES, write_classifier
from edgepad_tools.training.card import CARD_FILE, make_card
from edgepad_tools.training.classifier import features_of, make_head
from edgepad_tools.training.examples import CLASSES, TrainingCrops
from edgepad_tools.training.locator import stage_scenes
from edgepad_tools.training.networks import LOCATOR_INPUT, HeadedClassifier
from edgepad_tools.training.recipe import (
    TrainingRecipe,
    eyes_of,
    fit_classifier,
    fit_locator,
    make_examples,
    starting_network,
)
from edgepad_tools.training.scenes import batch_of
from edgepad_tools.training.validation import validation_cases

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
    eyes, cases = eyes_of(training, locator), validation_cases(eyes_of(validation, locator))
    if not cases or not any(sample.is_live for sample, _ in eyes):
        raise EdgepadError("no iris was found in the frames; give near-infrared pictures of eyes")
    examples = make_examples(eyes, recipe)
    network = fit_classifier(examples, recipe, work / "classifier.pt")

    with new_folder(out) as draft:
        if recipe.locator_steps:
            found = write_locator(draft, locator, [eye for _, eye in eyes], recipe.backends)
        else:
            found = copy_network(draft, recipe.base, recipe.base.spec.locator)
        changed = write_classifier(
            draft,
            describe(recipe, network, examples, found),
            network.body,
            list(examples.crops[:CALIBRATION_FRAMES]),
            [case.eye for case in cases],
            recipe.backends,
        )
        card = make_card(draft, recipe, training, cases, changed)
        (draft / CARD_FILE).write_text(card, "utf-8")
    return card


def write_locator(
    folder: Path, network: Any, eyes: Sequence[EyeImage], backends: Sequence[Backend]
) -> NetworkSpec:
    scenes = stage_scenes(eyes, [None] * len(eyes), CALIBRATION_FRAMES, seed=0)
    thumbnails = batch_of(scenes, CALIBRATION_FRAMES, np.random.default_rng(0))[0][:, 0]
    graphs = int8_graphs(network, LOCATOR_INPUT, list(thumbnails), backends)
    return write_network(folder, "locator", LOCATOR_INPUT, graphs)


def describe(
    recipe: TrainingRecipe, network: HeadedClassifier, examples: TrainingCrops, locator: NetworkSpec
) -> ModelSpec:
    """The model's spec, but for the classifier's files."""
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
        locator=locator,
        classifier=NetworkSpec(network_input, {}),
        head=make_head(network, features_of(network.body, network_input, live)),
        provenance=Provenance(architecture, "classifier.safetensors"),
    )
