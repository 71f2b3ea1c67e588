"""From labelled frames to a model folder: the one recipe behind `edgepad train`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from edgepad.decision import ATTACK_KINDS
from edgepad.errors import EdgepadError
from edgepad.locator import Locator
from edgepad.model import Backend, Crop, Input, ModelFolder
from edgepad_tools.eyes import EyeImage, label_eye, load_eyes, read_named
from edgepad_tools.labelled import Sample
from edgepad_tools.packaging.graphs import float_graph
from edgepad_tools.training.classifier import load_head, train_classifier
from edgepad_tools.training.examples import CLASSES, ExampleMaker, TrainingCrops
from edgepad_tools.training.locator import stage_scenes, train_locator
from edgepad_tools.training.networks import (
    CLASSIFIER_CROP,
    CLASSIFIER_INPUT,
    IMAGENET_INPUT,
    IRIS_MOBILENET,
    LOCATOR_INPUT,
    HeadedClassifier,
    LocatorNetwork,
    create_network,
    load_classifier,
)

Eyes = list[tuple[Sample, EyeImage]]

_LEARNING_RATE = 2e-3
_FINE_TUNING_RATE = 3e-4
# Examples are kept in memory, and each is seen about this many times.
_STEPS_AN_EXAMPLE = 0.14
_MAX_EXAMPLE_BYTES = 3 << 30


@dataclass(frozen=True)
class TrainingRecipe:
    """`start` is "imagenet", "scratch" or a model folder. No `locator_steps` keeps its locator."""

    name: str
    start: str | Path
    architecture: str
    attacks: str
    steps: int
    locator_steps: int
    seed: int
    backends: tuple[Backend, ...]
    leave_out_sensors: tuple[str, ...] = ()
    leave_out_kinds: tuple[str, ...] = ()

    @property
    def base(self) -> ModelFolder:
        return ModelFolder.open(self.start if isinstance(self.start, Path) else None)

    @property
    def view(self) -> tuple[Input, Crop]:
        if isinstance(self.start, Path):
            return self.base.spec.classifier.input, self.base.spec.crop
        return (
            CLASSIFIER_INPUT if self.architecture == IRIS_MOBILENET else IMAGENET_INPUT,
            CLASSIFIER_CROP,
        )

    @property
    def simulated(self) -> list[str]:
        kinds = () if self.attacks == "real" else CLASSES[1:]
        return [kind for kind in kinds if kind not in self.leave_out_kinds]

    def select(self, samples: Sequence[Sample]) -> list[Sample]:
        for sensor in set(self.leave_out_sensors) - {sample.sensor for sample in samples}:
            raise EdgepadError(f"the training frames have no sensor {sensor!r}; check its spelling")
        kept = [
            sample
            for sample in samples
            if sample.sensor not in self.leave_out_sensors
            and sample.attack not in self.leave_out_kinds
            and (sample.is_live or self.attacks != "simulated")
        ]
        if not any(sample.is_live for sample in kept):
            raise EdgepadError("no live frames are left to train on; add some under live/")
        if not self.simulated and all(sample.is_live for sample in kept):
            raise EdgepadError(
                f"there are no real attacks to train on; add some under spoof/{ATTACK_KINDS[0]}/ "
                "and the like, or use --attacks simulated"
            )
        return kept


def fit_locator(samples: Sequence[Sample], recipe: TrainingRecipe, work: Path) -> LocatorNetwork:
    """Learn from the frames that have circles, model-label the rest, then learn from all."""
    torch.manual_seed(recipe.seed)
    network = LocatorNetwork()
    eyes = eyes_of([sample for sample in samples if sample.iris and sample.pupil], None)
    if not eyes:
        raise EdgepadError(
            "no training frame has iris and pupil circles; list them in a manifest, "
            "or leave out --locator-steps to keep the bundled locator"
        )
    first = max(recipe.locator_steps * 2 // 7, 1)
    for stage, steps in enumerate((first, recipe.locator_steps - first)):
        eyes = eyes_of(samples, network) if stage else eyes
        sensors, seed = [sample.sensor for sample, _ in eyes], recipe.seed + stage
        scenes = stage_scenes([eye for _, eye in eyes], sensors, 2 * steps + 64, seed)
        train_locator(network, scenes, steps, seed, work / f"locator-{stage}.pt")
    return network


def eyes_of(samples: Sequence[Sample], locator: LocatorNetwork | ModelFolder | None) -> Eyes:
    if isinstance(locator, ModelFolder):
        return list(load_eyes(samples, locator.path))
    finder = Locator(float_graph(locator, LOCATOR_INPUT).open(LOCATOR_INPUT)) if locator else None
    eyes = []
    for sample in samples:
        pixels = read_named(sample.path)
        if eye := label_eye(sample, pixels, finder.locate(pixels) if finder else None):
            eyes.append((sample, eye))
    return eyes


def make_examples(eyes: Eyes, recipe: TrainingRecipe) -> TrainingCrops:
    spec, crop = recipe.view
    count = round(recipe.steps / _STEPS_AN_EXAMPLE)
    count = min(max(count, 256), _MAX_EXAMPLE_BYTES // (spec.width * spec.height))
    cv2.setNumThreads(1)  # OpenCV's thread pool does not survive a fork.
    workers = min(os.cpu_count() or 1, torch.get_num_threads(), count // 2000)
    maker = ExampleMaker(eyes, recipe.simulated, spec, crop)
    return maker.make(count, recipe.seed, workers if workers > 1 else 0)


def starting_network(recipe: TrainingRecipe) -> HeadedClassifier:
    torch.manual_seed(recipe.seed)
    spec = recipe.view[0]
    if not isinstance(recipe.start, Path):
        body = create_network(recipe.architecture, spec, 0, pretrained=recipe.start == "imagenet")
        return HeadedClassifier(body, spec, len(CLASSES))
    base = recipe.base
    body = load_classifier(base)
    if base.spec.head is None:
        body.reset_classifier(0)
    network = HeadedClassifier(body, spec, len(CLASSES))
    if base.spec.head and base.spec.classes == CLASSES:
        load_head(network, base.spec.head)
    return network


def fit_classifier(
    examples: TrainingCrops, recipe: TrainingRecipe, checkpoint: Path | None
) -> HeadedClassifier:
    network, spec = starting_network(recipe), recipe.view[0]
    rate = _FINE_TUNING_RATE if isinstance(recipe.start, Path) else _LEARNING_RATE
    train_classifier(network, spec, examples, recipe.steps, rate, recipe.seed, checkpoint)
    # Kinds that it never saw must not be named, however the logits drift.
    unseen = np.setdiff1d(np.arange(len(CLASSES)), examples.labels)
    network.classes.weight.data[unseen], network.classes.bias.data[unseen] = 0, -20
    return network
