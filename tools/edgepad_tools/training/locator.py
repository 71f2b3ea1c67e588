"""Trains the locator."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional
from tqdm import trange

from edgepad.locator import LOGIT_UNIT
from edgepad_tools.eyes import EyeImage
from edgepad_tools.training.loop import fit, one_cycle
from edgepad_tools.training.networks import LocatorNetwork
from edgepad_tools.training.sampling import Balanced
from edgepad_tools.training.scenes import Scene, batch_of, stage_scene

_BATCH = 48
# Of x, y, log r, the same for the pupil, and the two lids.
_WEIGHTS = (1.0, 1.0, 3.0, 0.4, 0.4, 0.7, 0.7, 0.7)


def stage_scenes(
    eyes: Sequence[EyeImage], sensors: Sequence[str | None], count: int, seed: int
) -> list[Scene]:
    """Two fifths are real frames as they are; the rest are simulated on them."""
    rng, balanced = np.random.default_rng(seed), Balanced(sensors)
    drawn = (eyes[balanced.draw(rng)] for _ in trange(count, desc="scenes", disable=None))
    return [Scene(eye, True) if rng.random() < 0.4 else stage_scene(eye, rng) for eye in drawn]


def train_locator(
    network: LocatorNetwork, scenes: Sequence[Scene], steps: int, seed: int, checkpoint: Path
) -> None:
    fit(
        network,
        lambda step: batch_of(scenes, _BATCH, np.random.default_rng((seed, step))),
        _loss,
        torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.05, fused=True),
        steps,
        schedule=one_cycle,
        checkpoint=checkpoint,
        name="locator",
    )


def _loss(network: LocatorNetwork, thumbnails: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    cells = network(thumbnails.float()).float()
    rows, columns = (torch.arange(side, device=cells.device) + 0.5 for side in cells.shape[1:3])
    wanted = targets[:, None, None, 1:].repeat(1, len(rows), len(columns), 1)
    wanted[..., [0, 3]] -= columns[:, None]
    wanted[..., [1, 4]] -= rows[:, None, None]
    away = wanted[..., :2].abs().amax(-1).masked_fill(targets[:, None, None, 0] == 0, 9)

    # The nearest cell must fire and far ones must not. Those between may, so they regress too.
    logits = LOGIT_UNIT * cells[..., 0]
    presence = functional.softplus(-logits) * (away <= 0.5) + functional.softplus(logits) * (
        away > 0.7
    )
    near = away < 0.9
    errors = cells[..., 1:][near] - wanted[near].nan_to_num()
    # L1, since some labels are wrong. Lids are unknown where a frame has no mask.
    errors = errors.abs() * wanted[near].isfinite() * errors.new_tensor(_WEIGHTS)
    return 0.5 * presence.sum() / len(cells) + errors.sum() / near.sum().clamp(min=1)
