"""Readies a trained classifier for int8, so that the export changes its scores little."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import nn

from edgepad_tools.packaging.convert import WEIGHT_LEVELS
from edgepad_tools.training.networks import IrisMobileNet

# A channel that hardly fired on these crops may yet fire on a new camera's.
_MAX_GAIN = 16
_CORRELATED_BATCHES = 8
_DAMPING = 1e-3


@torch.no_grad()
def ready_for_int8(body: nn.Module, batch: Callable[[int], torch.Tensor], count: int) -> None:
    """The weights move on to the int8 grid now, while the batch norms can absorb the shift."""
    body.eval()
    if isinstance(body, IrisMobileNet):
        equalize(body, map(batch, range(count)))
    round_weights(body, map(batch, range(min(count, _CORRELATED_BATCHES))))
    for norm in _layers(body, nn.BatchNorm2d):
        norm.momentum = 0.03
    body.train()
    for index in range(count):
        body(batch(index))
    body.eval()


@torch.no_grad()
def equalize(body: IrisMobileNet, batches: Iterable[torch.Tensor]) -> None:
    """Give a layer's channels one peak, since they share one int8 scale. The output is the same."""
    norms, layers = _layers(body, nn.BatchNorm2d), _layers(body, nn.Conv2d)
    peaks = _gather(body, norms, batches, lambda _, __, maps: maps.abs().amax((0, 2, 3)), torch.max)
    # A skip connection carries these past the next layer.
    summed = [block.pw_proj.bn for block in body.blocks if hasattr(block, "pw_proj")]
    for norm, reader in zip(norms[:-1], layers[1:], strict=True):
        if norm in summed or not peaks[norm].any():
            continue
        peak = peaks[norm].clamp(peaks[norm].max() / _MAX_GAIN)
        gain = peak.median() / peak
        norm.weight *= gain
        norm.bias *= gain
        reader.weight /= gain.view(reader.groups, -1, 1, 1)


@torch.no_grad()
def round_weights(body: nn.Module, batches: Iterable[torch.Tensor]) -> None:
    """The weights that are yet to be rounded make up for each error, as in GPTQ."""
    for layer, products in _gather(body, _layers(body, nn.Conv2d), batches, _products).items():
        diagonal = products.diagonal(0, 1, 2)
        diagonal += _DAMPING * diagonal.mean(1, keepdim=True) + 1e-12
        spread = torch.linalg.cholesky(products.inverse(), upper=True)
        weights = layer.weight.double().flatten(1).unflatten(0, (layer.groups, -1))
        peak, at = weights.abs().max(2)
        step, extreme = peak.clamp(1e-12) / WEIGHT_LEVELS, weights.gather(2, at[..., None])[..., 0]
        for index in range(weights.shape[2]):
            column, shares = weights[..., index], spread[:, None, index, index:]
            rounded = (column / step).round().clamp(-WEIGHT_LEVELS, WEIGHT_LEVELS) * step
            # The largest weight stays, since the export takes its grid from that.
            error = column - torch.where(at == index, extreme, rounded)
            weights[..., index:] -= error[..., None] * shares / shares[..., :1]
        layer.weight.copy_(weights.reshape(layer.weight.shape))


def _products(layer: Any, maps: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
    """For each group of a convolution, the summed product of each pair of its inputs."""
    windows = nn.functional.unfold(
        maps, layer.kernel_size, layer.dilation, layer.padding, layer.stride
    )
    inputs = windows.unflatten(1, (layer.groups, -1)).permute(1, 2, 0, 3).flatten(2).double()
    return inputs @ inputs.mT


def _gather(
    body: nn.Module,
    layers: Sequence[Any],
    batches: Iterable[torch.Tensor],
    measure: Callable[[Any, torch.Tensor, torch.Tensor], torch.Tensor],
    combine: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] = torch.add,
) -> dict[Any, torch.Tensor]:
    """`measure` of each layer, its input and its output, combined over the batches."""
    found: dict[Any, torch.Tensor] = {}

    def note(layer: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
        value = measure(layer, inputs[0], output)
        found[layer] = combine(found[layer], value) if layer in found else value

    hooks = [layer.register_forward_hook(note) for layer in layers]
    for crops in batches:
        body(crops)
    for hook in hooks:
        hook.remove()
    return found


def _layers(body: nn.Module, kind: type) -> list[Any]:
    return [layer for layer in body.modules() if isinstance(layer, kind)]
