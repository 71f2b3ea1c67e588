"""Trains a classifier, and turns its last layers into the head of a model folder."""

import io
from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from edgepad.files import write_atomically
from edgepad.model import Head, Input, Linear
from edgepad_tools.packaging.convert import WEIGHT_LEVELS
from edgepad_tools.packaging.tensors import to_tensor
from edgepad_tools.training.examples import TrainingCrops
from edgepad_tools.training.loop import fast_precision, fit, one_cycle
from edgepad_tools.training.networks import HeadedClassifier

BATCH = 32
_SMOOTHING = 0.005
_SHIFT = 2  # pixels
# The share of steps after which the examples that it still gets wrong are drawn more often.
_MINING_AT = 0.55
_HARD_ERROR, _EXTRA_DRAWS = 0.25, 2


def train_classifier(
    network: HeadedClassifier,
    spec: Input,
    examples: TrainingCrops,
    steps: int,
    rate: float,
    seed: int,
    work: Path,
) -> HeadedClassifier:
    """Returns the network's mean over its late steps, with its weights on the int8 grid."""
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    averaged, pool = deepcopy(network), np.arange(len(examples.labels))
    run = partial(fit, loss=_loss, optimizer=optimizer, steps=steps, schedule=one_cycle)
    run = partial(run, network, averaged=averaged, checkpoint=work / "classifier.pt")
    mined = work / "classifier-pool.npy"
    if not mined.exists():
        run(partial(draw_batch, examples, pool, spec, seed), stop=int(_MINING_AT * steps))
        content = io.BytesIO()
        np.save(content, pool.repeat(1 + _extra_draws(network, spec, examples)))
        write_atomically(mined, content.getvalue())
    batch = partial(draw_batch, examples, np.load(mined), spec, seed)
    run(batch, name="classifier")
    averaged.cpu()
    _round_weights(averaged.body, (batch(steps + step)[0] for step in range(min(steps, 150))))
    return averaged.eval()


def draw_batch(
    examples: TrainingCrops, pool: NDArray[np.int64], spec: Input, seed: int, step: int
) -> list[NDArray[Any]]:
    """Each sight of a crop is shifted anew, so that the score depends less on the circle."""
    rng = np.random.default_rng((seed, step))
    drawn = examples.at(rng.choice(pool, BATCH))
    padded = np.pad(drawn.crops, ((0, 0), (_SHIFT, _SHIFT), (_SHIFT, _SHIFT)), "edge")
    corners = rng.integers(2 * _SHIFT + 1, size=(BATCH, 2))
    for crop, wider, (top, left) in zip(drawn.crops, padded, corners, strict=True):
        crop[:] = wider[top : top + spec.height, left : left + spec.width]
    return batch_of(drawn, spec)


def batch_of(drawn: TrainingCrops, spec: Input) -> list[NDArray[Any]]:
    """Half are mirrored, and a few are as a camera on its head or its side would see them."""
    crops = drawn.crops  # `at` made them a copy, so they are turned in place.
    crops[::2] = crops[::2, :, ::-1]
    crops[:3] = crops[:3, ::-1]
    if spec.width == spec.height:
        crops[2:4] = crops[2:4].transpose(0, 2, 1)
    return [to_tensor(list(crops), spec), drawn.labels, drawn.views]


def _extra_draws(network: HeadedClassifier, spec: Input, examples: TrainingCrops) -> NDArray[Any]:
    """Frames that the gates would stop are left alone: nothing can be learnt from their errors."""
    with torch.no_grad(), fast_precision("cpu"):
        network.to(memory_format=torch.channels_last)
        starts = range(0, len(examples.crops), BATCH)
        batches = (to_tensor(list(examples.crops[at : at + BATCH]), spec) for at in starts)
        logits = torch.cat([network.classes(network.body(torch.from_numpy(b))) for b in batches])
    errors = abs(_attack_logit(logits.float()).sigmoid().numpy() - (examples.labels > 0))
    return _EXTRA_DRAWS * (errors > _HARD_ERROR) * ~(examples.views > 1).any(1)


@torch.no_grad()
def _round_weights(body: torch.nn.Module, batches: Iterable[NDArray[np.float32]]) -> None:
    """Move the weights on to the int8 grid now, while the batch norms can still absorb the shift.

    Left to the export, rounding biases the log-odds of attack by about a quarter.
    """
    for layer in body.modules():
        if isinstance(layer, torch.nn.Conv2d):
            step = layer.weight.abs().amax((1, 2, 3), keepdim=True).clamp(1e-12) / WEIGHT_LEVELS
            layer.weight.copy_((layer.weight / step).round() * step)
        elif isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 0.03
    body.train()
    for crops in batches:
        body(torch.from_numpy(crops))
    body.eval()


def _loss(
    network: HeadedClassifier, crops: torch.Tensor, labels: torch.Tensor, views: torch.Tensor
) -> torch.Tensor:
    features = network.body(crops.contiguous(memory_format=torch.channels_last))
    # Only the neighbourhood of each gate matters.
    wanted = views.clamp(0.3, 1.8)
    errors = functional.smooth_l1_loss(
        network.view(features).float(), wanted.nan_to_num(), reduction="none", beta=0.15
    )
    view_loss = (errors * wanted.isfinite()).sum(1).mean()
    return verdict_loss(network.classes(features).float(), labels) + 0.6 * view_loss


def verdict_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    is_attack = (labels > 0).float().clamp(_SMOOTHING, 1 - _SMOOTHING)
    verdict = functional.binary_cross_entropy_with_logits(_attack_logit(logits), is_attack)
    return verdict + 0.3 * functional.cross_entropy(logits, labels, label_smoothing=_SMOOTHING)


def _attack_logit(logits: torch.Tensor) -> torch.Tensor:
    return logits[:, 1:].logsumexp(1) - logits[:, 0]


def make_head(network: HeadedClassifier, seen: NDArray[np.int64], with_view: bool) -> Head:
    """Kinds that are not in `seen` must never be named, however the logits drift."""
    unseen = np.setdiff1d(np.arange(network.classes.out_features), seen)
    network.classes.weight.data[unseen], network.classes.bias.data[unseen] = 0, -20
    classes, view = (
        _linear(layer.weight.detach().numpy(), layer.bias.detach().numpy())
        for layer in (network.classes, network.view)
    )
    return Head(classes.weights, classes.bias, view if with_view else None)


def load_head(network: HeadedClassifier, head: Head) -> None:
    for layer, stored in ((network.classes, head), (network.view, head.view)):
        if stored:
            rows = min(layer.out_features, len(stored.bias))
            layer.weight.data[:rows] = torch.tensor(stored.weights[:rows])
            layer.bias.data[:rows] = torch.tensor(stored.bias[:rows])


def _linear(weights: NDArray[Any], bias: NDArray[Any]) -> Linear:
    def rounded(values: NDArray[Any]) -> tuple[float, ...]:
        return tuple(float(f"{value:.5g}") for value in values)

    return Linear(tuple(map(rounded, weights)), rounded(bias))
