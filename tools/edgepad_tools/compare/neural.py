"""What the methods that are networks share: their start, their training and their scoring."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import timm
import torch
from msgspec import structs

from edgepad.classifier import score_outputs
from edgepad.images import Grey
from edgepad.model import Input
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.packaging.convention import PRESETS, Convention
from edgepad_tools.packaging.foreign import ForeignClassifier
from edgepad_tools.packaging.tensors import crop_of, to_tensor
from edgepad_tools.training.loop import fit

# D-NetPAD's crop and scaling, read as a probability: its own score rule fits its weights alone.
IRIS_CONVENTION = replace(PRESETS["dnetpad"], score="softmax")


def cropped(**changes: Any) -> Convention:
    """`IRIS_CONVENTION` with another crop."""
    return replace(IRIS_CONVENTION, crop=structs.replace(IRIS_CONVENTION.crop, **changes))


Augment = Callable[[Grey, np.random.Generator], Grey]


def starting(training: Training, name: str, create: Callable[[bool], Any]) -> torch.nn.Module:
    """`create` with ImageNet weights, or else a failure: from scratch it is another method."""
    if training.imagenet:
        try:
            network = create(True)
        except (OSError, RuntimeError) as error:
            cause = str(error).partition("\n")[0][:200] or type(error).__name__
            training.failures.append(f"cannot get the ImageNet weights of {name} ({cause})")
        else:
            training.tally["imagenet"] += 1
            return network
    return create(False)


def from_imagenet(training: Training, name: str, **options: Any) -> torch.nn.Module:
    return starting(training, name, partial(timm.create_model, name, num_classes=2, **options))


def train_classifier(
    training: Training,
    classifier: ForeignClassifier,
    optimizer: torch.optim.Optimizer,
    batch_size: int,
    augment: Augment = lambda crop, _: crop,
    **options: Any,
) -> Trained:
    """Train a live-or-attack network on the convention's crop. `options` go to `train_network`."""
    network, convention, shape, _ = classifier

    def draw(index: int) -> tuple[Grey, bool]:
        eye, kind, _ = training.examples[index]
        rng = np.random.default_rng((training.seed, index))
        return augment(crop_of(eye, convention.crop, shape), rng), kind != "live"

    training.tally["frames"] += train_network(
        training, network, classifier.input, draw, optimizer, batch_size, **options
    )
    score, size = compile_network(classifier)
    return Trained(lambda eye: score(crop_of(eye, convention.crop, shape)), size, classifier)


def train_network(
    training: Training,
    network: torch.nn.Module,
    spec: Input,
    draw: Callable[[int], tuple[Grey, bool]],
    optimizer: torch.optim.Optimizer,
    batch_size: int,
    penalty: Callable[[], torch.Tensor | float] = lambda: 0.0,
    **options: Any,
) -> int:
    """Train on the crops that `draw` gives for 0, 1, 2 and so on; return how many were used."""
    if training.failures:
        network.eval()
        return 0
    size = min(batch_size, training.max_frames)

    def batch(step: int) -> tuple[Any, Any]:
        crops, is_attack = zip(*map(draw, range(step * size, (step + 1) * size)), strict=True)
        return to_tensor(crops, spec), np.array(is_attack, np.int64)

    def loss(network: torch.nn.Module, crops: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(network(crops), labels) + penalty()

    steps = training.max_frames // size
    options["cpu_seconds"] = training.cpu_seconds
    return size * fit(network, batch, loss, optimizer, steps, **options)


def compile_network(classifier: ForeignClassifier) -> tuple[Callable[[Grey], float], int]:
    """A crop's attack probability by onnxruntime, which is faster than torch; and the size."""
    graph = classifier.graph("onnx")
    network = graph.open(classifier.input)
    rule, classes = classifier.convention.rule, classifier.convention.model_classes

    def score(crop: Grey) -> float:
        network.pixels[:] = crop
        return score_outputs(rule, classes, network.run()[0].ravel().tolist()).score

    return score, len(graph.content)
