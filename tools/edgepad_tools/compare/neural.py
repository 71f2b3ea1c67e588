"""What the methods that are networks share: their start, their training and their scoring."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import timm
import torch
from msgspec import structs

from edgepad.classifier import score_outputs
from edgepad.images import Grey
from edgepad.model import Input
from edgepad_tools.compare.levelling import Levelling, is_level
from edgepad_tools.compare.training import HELD_OUT_FRAMES, Trained, Training
from edgepad_tools.examples import Examples
from edgepad_tools.packaging.convention import PRESETS, Convention
from edgepad_tools.packaging.foreign import ForeignClassifier
from edgepad_tools.packaging.tensors import crop_of, to_tensor
from edgepad_tools.training.loop import fit

# D-NetPAD's crop and scaling, read as a probability: its own score rule fits its weights alone.
IRIS_CONVENTION = replace(PRESETS["dnetpad"], score="softmax")
_FRAMES_BETWEEN_CHECKS = 3000


def cropped(**changes: Any) -> Convention:
    """`IRIS_CONVENTION` with another crop."""
    return replace(IRIS_CONVENTION, crop=structs.replace(IRIS_CONVENTION.crop, **changes))


Augment = Callable[[Grey, np.random.Generator], Grey]
# The crop with that number, and whether it is of an attack.
Draw = Callable[[int], tuple[Grey, bool]]


def starting(
    training: Training, name: str, create: Callable[[bool], Any], source: str = "ImageNet"
) -> torch.nn.Module:
    """`create` with its published weights, or else a failure: from scratch it is another method."""
    if training.imagenet:
        try:
            network = create(True)
        except (OSError, RuntimeError) as error:
            cause = str(error).partition("\n")[0][:200] or type(error).__name__
            training.failures.append(f"cannot get the {source} weights of {name} ({cause})")
        else:
            training.starts.append(source)
            return network
    return create(False)


def two_classes(name: str, pretrained: bool = False, **options: Any) -> torch.nn.Module:
    network: Any = timm.create_model(name, pretrained, num_classes=2, **options)
    # timm scales a MobileNet's last layer by the count of classes. For two, that starts it sure
    # and wrong, and a network from scratch hardly recovers.
    network.get_classifier().reset_parameters()
    return network


def from_imagenet(training: Training, name: str, **options: Any) -> torch.nn.Module:
    return starting(training, name, partial(two_classes, name, **options))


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

    def crop_at(examples: Examples, index: int) -> tuple[Grey, bool]:
        eye, kind, _ = examples[index]
        return crop_of(eye, convention.crop, shape), kind != "live"

    read = lru_cache(None if training.epochs > 1 else 0)(partial(crop_at, training.examples))

    def draw(turn: int) -> tuple[Grey, bool]:
        rng, count = np.random.default_rng((training.seed, turn)), training.max_frames
        crop, is_attack = read(turn if turn < count else int(rng.integers(count)))
        return augment(crop, rng), is_attack

    draws = draw, cache(partial(crop_at, training.validation))
    options["checkpoint"] = next(training.checkpoints, None)
    training.tally["frames"] += train_network(
        training, network, classifier.input, *draws, optimizer, batch_size, **options
    )
    score, size = compile_network(classifier)
    return Trained(lambda eye: score(crop_of(eye, convention.crop, shape)), size, classifier)


def train_network(
    training: Training,
    network: torch.nn.Module,
    spec: Input,
    draw: Draw,
    draw_held_out: Draw,
    optimizer: torch.optim.Optimizer,
    batch_size: int,
    penalty: Callable[[], torch.Tensor | float] = lambda: 0.0,
    crops_a_frame: int = 1,
    **options: Any,
) -> int:
    """Train on the crops that `draw` gives for 0, 1, 2 and so on; return how many were used.

    Epochs and checks are counted in frames, so a network of patches is not stopped sooner.
    """
    if training.failures:
        network.eval()
        return 0
    size = min(batch_size, training.max_frames)

    def batch(draw: Draw, step: int) -> tuple[Any, Any]:
        crops, is_attack = zip(*map(draw, range(step * size, (step + 1) * size)), strict=True)
        return to_tensor(crops, spec), np.array(is_attack, np.int64)

    def loss(network: torch.nn.Module, crops: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(network(crops), labels) + penalty()

    held_out_batches = crops_a_frame * HELD_OUT_FRAMES // size
    levelling = Levelling(network, partial(batch, draw_held_out), held_out_batches)
    between_checks = crops_a_frame * _FRAMES_BETWEEN_CHECKS // size

    def is_finished(done: int) -> bool:
        if done // between_checks > len(levelling.losses):
            levelling.check()
        # A rate that is yet to fall would leave the loss level too soon.
        return is_level(levelling.losses) and "schedule" not in options

    steps = crops_a_frame * training.epochs * training.max_frames // size
    options |= {"cpu_seconds": training.cpu_seconds, "is_finished": is_finished}
    done = fit(
        network, partial(batch, draw), loss, optimizer, steps, also_saved=levelling, **options
    )
    if done >= between_checks and done > len(levelling.losses) * between_checks:
        levelling.check()
    levelling.restore_best()
    network.eval()
    training.tally["level" if is_level(levelling.losses) else "cut short"] += 1
    return size * done


def compile_network(classifier: ForeignClassifier) -> tuple[Callable[[Grey], float], int]:
    """A crop's attack probability by onnxruntime, which is faster than torch; and the size."""
    graph = classifier.graph("onnx")
    network = graph.open(classifier.input)
    rule, classes = classifier.convention.rule, classifier.convention.model_classes

    def score(crop: Grey) -> float:
        network.pixels[:] = crop
        return score_outputs(rule, classes, network.run()[0].ravel().tolist()).score

    return score, len(graph.content)
