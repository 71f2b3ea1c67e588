"""Trains the classifier, and turns its last layers into the head of `model.json`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from edgepad.model import Head, Input, Linear
from edgepad_tools.packaging.convert import WEIGHT_LEVELS
from edgepad_tools.packaging.tensors import to_tensor
from edgepad_tools.training.examples import TrainingCrops
from edgepad_tools.training.loop import fit, one_cycle
from edgepad_tools.training.networks import HeadedClassifier

BATCH = 32
# Offsets are a few hundredths of a radius; they are learnt in units that make them about 1.
_VIEW_UNITS = np.array([1, 1, 0.1, 0.1], np.float32)
_SMOOTHING = 0.005
_NOVELTY_QUANTILE = 0.999
_MAX_NOVELTY_ROWS = 64


def train_classifier(
    network: HeadedClassifier,
    spec: Input,
    examples: TrainingCrops,
    steps: int,
    rate: float,
    seed: int,
    checkpoint: Path | None,
) -> None:
    def batch(step: int) -> list[NDArray[Any]]:
        rng = np.random.default_rng((seed, step))
        chosen = rng.integers(len(examples.labels), size=BATCH)
        crops, views = examples.crops[chosen], examples.views[chosen] / _VIEW_UNITS
        crops[::2] = crops[::2, :, ::-1]
        views[::2, 2] *= -1
        return [to_tensor(list(crops), spec), examples.labels[chosen], views]

    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    fit(
        network,
        batch,
        _loss,
        optimizer,
        steps,
        schedule=one_cycle,
        checkpoint=checkpoint,
        name="classifier",
    )
    _round_weights(network.body, (batch(steps + step)[0] for step in range(min(steps, 100))))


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
    logits, estimates = network.classes(features).float(), network.view(features).float()
    attack_logit = logits[:, 1:].logsumexp(1) - logits[:, 0]
    is_attack = (labels > 0).float().clamp(_SMOOTHING, 1 - _SMOOTHING)
    verdict = functional.binary_cross_entropy_with_logits(attack_logit, is_attack)
    kind = functional.cross_entropy(logits, labels, label_smoothing=_SMOOTHING)
    # Only the neighbourhood of each gate matters.
    wanted = torch.cat([views[:, :2].clamp(0.3, 1.8), views[:, 2:]], 1)
    errors = functional.smooth_l1_loss(estimates, wanted.nan_to_num(), reduction="none", beta=0.15)
    weights = wanted.isfinite() * errors.new_tensor([0.8, 0.8, 0.15, 0.15])
    return verdict + 0.3 * kind + (errors * weights).sum(1).mean()


def features_of(body: Any, spec: Input, crops: NDArray[np.uint8]) -> NDArray[np.float32]:
    with torch.inference_mode():
        batches = (crops[start : start + BATCH] for start in range(0, len(crops), BATCH))
        tensors = (torch.from_numpy(to_tensor(list(batch), spec)) for batch in batches)
        return np.concatenate([body(tensor).numpy() for tensor in tensors])


def make_head(network: HeadedClassifier, live_features: NDArray[np.float32]) -> Head:
    classes, view = (
        (layer.weight.detach().numpy(), layer.bias.detach().numpy())
        for layer in (network.classes, network.view)
    )
    head = _linear(*classes)
    view_layer = _linear(view[0] * _VIEW_UNITS[:, None], view[1] * _VIEW_UNITS)
    return Head(head.weights, head.bias, view_layer, _novelty(live_features))


def load_head(network: HeadedClassifier, head: Head) -> None:
    layers = [(network.classes, head, np.ones(1, np.float32))]
    layers += [(network.view, head.view, _VIEW_UNITS)] if head.view else []  # type: ignore[list-item]
    for layer, stored, units in layers:
        if len(stored.bias) == layer.out_features:
            layer.weight.data[:] = torch.tensor(stored.weights / units[:, None])
            layer.bias.data[:] = torch.tensor(stored.bias / units)


def _novelty(features: NDArray[np.float32]) -> Linear:
    """Mahalanobis distance from the living eyes, scaled so that nearly all are within 1."""
    mean = features.mean(0)
    variances, axes = np.linalg.eigh(np.cov(features, rowvar=False))
    variances, axes = variances[-_MAX_NOVELTY_ROWS:], axes[:, -_MAX_NOVELTY_ROWS:]
    # The floor keeps int8 rounding from counting along axes where living eyes hardly vary.
    whitening = axes.T / np.sqrt(variances + 0.05 * variances.mean() + 1e-9)[:, None]
    distances = np.linalg.norm((features - mean) @ whitening.T, axis=1)
    whitening /= np.quantile(distances, _NOVELTY_QUANTILE) + 1e-9
    return _linear(whitening, -whitening @ mean)


def _linear(weights: NDArray[Any], bias: NDArray[Any]) -> Linear:
    def rounded(values: NDArray[Any]) -> tuple[float, ...]:
        return tuple(float(f"{value:.5g}") for value in values)

    return Linear(tuple(map(rounded, weights)), rounded(bias))
