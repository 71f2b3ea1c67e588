"""Trains a classifier, and turns its last layers into the head of a model folder."""

import io
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from edgepad.files import write_atomically
from edgepad.model import Head, Input, Linear
from edgepad_tools.training.batches import BATCH, Stock, read_all, scaled, shifted, turned
from edgepad_tools.training.loop import fit, one_cycle
from edgepad_tools.training.networks import HeadedClassifier
from edgepad_tools.training.rounding import ready_for_int8

_SMOOTHING = 0.005
# The share of steps after which the examples that it still gets wrong are drawn more often.
_MINING_AT = 0.55
_HARD_ERROR, _EXTRA_DRAWS = 0.25, 2
_SETTLING_STEPS = 150


class Schedule(NamedTuple):
    steps: int
    rate: float
    seed: int


def train_classifier(
    network: HeadedClassifier,
    spec: Input,
    stock: Stock,
    schedule: Schedule,
    work: Path,
    hints: torch.Tensor | None = None,
) -> HeadedClassifier:
    """Returns the network's mean over its late steps, with its weights on the int8 grid.

    A `Student` also needs `hints`: what its teacher made of each example.
    """
    steps, rate, seed = schedule
    columns = [*stock] if hints is None else [*stock, hints]

    def draw(pool: NDArray[np.int64], step: int) -> list[torch.Tensor]:
        rng = np.random.default_rng((seed, step))
        chosen = torch.from_numpy(rng.choice(pool, BATCH)).to(stock.crops.device)
        crops, *wanted = (column[chosen] for column in columns)
        return [scaled(turned(shifted(crops, rng)), spec), *wanted]

    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    averaged, pool = deepcopy(network), np.arange(len(stock.labels))
    run = partial(fit, loss=_loss, optimizer=optimizer, steps=steps, schedule=one_cycle)
    run = partial(run, network, averaged=averaged, checkpoint=work / "classifier.pt")
    mined = work / "classifier-pool.npy"
    if not mined.exists():
        run(partial(draw, pool), stop=int(_MINING_AT * steps))
        content = io.BytesIO()
        np.save(content, pool.repeat(1 + _extra_draws(network, spec, stock)))
        write_atomically(mined, content.getvalue())
    batch = partial(draw, np.load(mined))
    run(batch, name="classifier")
    ready_for_int8(averaged.body, lambda step: batch(steps + step)[0], min(steps, _SETTLING_STEPS))
    return averaged.cpu().eval()


def _extra_draws(network: HeadedClassifier, spec: Input, stock: Stock) -> NDArray[Any]:
    """Frames that the gates would stop are left alone: nothing can be learnt from their errors."""
    network.to(stock.crops.device, memory_format=torch.channels_last)
    logits = read_all(lambda crops: network.classes(network.body(crops)), stock.crops, spec)
    errors = abs(_attack_logit(logits).sigmoid() - (stock.labels > 0).float())
    return (_EXTRA_DRAWS * (errors > _HARD_ERROR) * ~(stock.views > 1).any(1)).cpu().numpy()


def _loss(
    network: HeadedClassifier,
    crops: torch.Tensor,
    labels: torch.Tensor,
    views: torch.Tensor,
    hints: torch.Tensor | None = None,
) -> torch.Tensor:
    features = network.body(crops.contiguous(memory_format=torch.channels_last))
    # Only the neighbourhood of each gate matters.
    wanted = views.clamp(0.3, 1.8)
    errors = functional.smooth_l1_loss(
        network.view(features).float(), wanted.nan_to_num(), reduction="none", beta=0.15
    )
    view_loss = (errors * wanted.isfinite()).sum(1).mean()
    logits = network.classes(features).float()
    loss = verdict_loss(logits, labels) + 0.6 * view_loss
    return loss if hints is None else loss + network.unlikeness(features, logits, hints)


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
