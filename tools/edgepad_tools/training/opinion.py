"""The second opinion: the first blocks of DINOv2, pruned to fit, and gently fine-tuned."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch import nn

from edgepad.errors import ModelError
from edgepad.model import Crop, Input
from edgepad_tools.training.batches import BATCH, Stock, scaled, turned
from edgepad_tools.training.classifier import verdict_loss
from edgepad_tools.training.loop import fit, one_cycle
from edgepad_tools.training.networks import HeadedClassifier

OPINION_INPUT = Input(140, 140, (115.0,), (58.0,))
# Wider than the MobileNet's, to take in the lids and whatever holds them.
OPINION_CROP = Crop("iris", 1.6, 0, "linear", level=90.0)

DINOV2 = "vit_small_patch14_dinov2.lvd142m"
# Past the sixth block, features turn from texture to meaning, and lenses stop showing.
_BLOCKS = 6
# Of each block's 1,536. With these, both back ends' files fit the model's 20 MB.
_HIDDEN_UNITS = 992
_FEATURES = 64
_GRID, _RIM = 10, 2
_RIM_TOKENS_IN_TRAINING = 27
_PRUNING_CROPS = 256
# Any faster, and it forgets the living eyes of cameras that it is not shown.
_BODY_RATE, _HEAD_RATE = 1.5e-5, 1e-3


def train_opinion(
    stock: Stock, classes: int, steps: int, seed: int, work: Path
) -> HeadedClassifier:
    torch.manual_seed(seed)
    body = OpinionNetwork()
    body.to(stock.crops.device).prune(scaled(stock.crops[:_PRUNING_CROPS], OPINION_INPUT))
    network = HeadedClassifier(body.cpu(), OPINION_INPUT, classes)
    learnt = [*body.patches.parameters(), *body.blocks.parameters(), body.places, body.register]
    new = [*body.features.parameters(), *network.classes.parameters()]
    groups = [{"params": learnt, "lr": _BODY_RATE}, {"params": new, "lr": _HEAD_RATE}]
    order = np.random.default_rng(seed).permutation(len(stock.labels))
    averaged = deepcopy(network)

    def batch(step: int) -> list[Any]:
        torch.manual_seed(seed + step)  # For the tokens that are dropped.
        chosen = order.take(range(step * BATCH, (step + 1) * BATCH), mode="wrap")
        return [scaled(turned(stock.crops[chosen]), OPINION_INPUT), stock.labels[chosen]]

    fit(
        network,
        batch,
        lambda net, crops, labels: verdict_loss(net.classes(net.body(crops)).float(), labels),
        torch.optim.AdamW(groups, weight_decay=0.01, fused=True),
        steps,
        schedule=one_cycle,
        averaged=averaged,
        checkpoint=work / "opinion.pt",
        name="opinion",
    )
    return averaged.cpu().eval()


class OpinionNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        try:
            whole = timm.create_model(
                DINOV2, pretrained=True, img_size=OPINION_INPUT.width, in_chans=1
            )
        except Exception as error:  # The hub's client raises many types.
            raise ModelError(
                f"cannot download {DINOV2} ({type(error).__name__}); "
                "connect to huggingface.co, or leave out --opinion-steps"
            ) from error
        self.patches, self.blocks = whole.patch_embed, whole.blocks[:_BLOCKS]
        self.places = nn.Parameter(whole.pos_embed[:, 1:].detach().clone())
        self.register = nn.Parameter((whole.cls_token + whole.pos_embed[:, :1]).detach())
        width = whole.embed_dim
        self.features = nn.Sequential(
            nn.BatchNorm1d(3 * width, affine=False), nn.Linear(3 * width, _FEATURES)
        )
        on_iris = torch.zeros(_GRID, _GRID, dtype=torch.bool)
        on_iris[_RIM:-_RIM, _RIM:-_RIM] = True
        self._iris, self._rim = (part.flatten().nonzero()[:, 0] for part in (on_iris, ~on_iris))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        rim = self._rim
        if self.training:  # A third less work, and the iris stays whole.
            rim = rim[torch.randperm(len(rim))[:_RIM_TOKENS_IN_TRAINING]]
        tokens = (self.patches(pixels) + self.places)[:, torch.cat([self._iris, rim])]
        tokens = self.blocks(torch.cat([tokens, self.register.expand(len(pixels), -1, -1)], 1))
        with torch.autocast(pixels.device.type, enabled=False):
            tokens = nn.functional.layer_norm(tokens.float(), (self.places.shape[2],))
            iris, around = tokens[:, : len(self._iris)], tokens[:, len(self._iris) : -1]
            return self.features(torch.cat([iris.mean(1), iris.amax(1), around.mean(1)], 1))

    @torch.no_grad()
    def prune(self, crops: torch.Tensor) -> None:
        """Narrow each block's hidden layer, keeping what it does to these crops."""
        hooks = [block.mlp.register_forward_pre_hook(_narrow) for block in self.blocks]
        self.eval()(crops)
        for hook in hooks:
            hook.remove()


def _narrow(mlp: Any, inputs: tuple[torch.Tensor]) -> None:
    """Drop, a few at a time, the units that the others can best stand in for."""
    first, second = mlp.fc1, mlp.fc2
    units = mlp.act(first(inputs[0].flatten(0, 1)))
    means = units.mean(0)
    covariance = torch.cov(units.T).double()
    covariance.diagonal().add_(1e-4 * covariance.diagonal().median())
    wanted = second.weight.double() @ covariance
    spread = (wanted * second.weight).sum(1, keepdim=True)
    kept = torch.arange(len(means), device=means.device)
    while True:
        inverse = covariance[kept][:, kept].inverse()
        weights = wanted[:, kept] @ inverse
        if len(kept) <= _HIDDEN_UNITS:
            break
        losses = (weights**2 / spread).sum(0) / inverse.diagonal()
        kept = kept[losses.topk(max(len(kept) - 96, _HIDDEN_UNITS)).indices]
    second.bias += second.weight @ means - weights.float() @ means[kept]
    first.weight, first.bias = nn.Parameter(first.weight[kept]), nn.Parameter(first.bias[kept])
    second.weight = nn.Parameter(weights.float().contiguous())
    first.out_features = second.in_features = len(kept)
