"""Examples as tensors beside the network, and the changes that each sight of one gets."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.random import Generator

from edgepad.model import Input
from edgepad.network import scaled_greys
from edgepad_tools.training.examples import TrainingCrops
from edgepad_tools.training.loop import fast_precision, training_device

BATCH = 32
_SHIFT = 2  # pixels
_CROPS_READ_AT_ONCE = {"cpu": 32, "cuda": 1024}


class Stock(NamedTuple):
    """`TrainingCrops` on the training device: one core could not feed a GPU batch by batch."""

    crops: torch.Tensor
    labels: torch.Tensor
    views: torch.Tensor

    @classmethod
    def of(cls, examples: TrainingCrops) -> Self:
        return cls(*(torch.from_numpy(array).to(training_device()) for array in examples))


def scaled(crops: torch.Tensor, spec: Input) -> torch.Tensor:
    tables = torch.from_numpy(scaled_greys(spec)).to(crops.device)
    return tables.T[crops.int()].permute(0, 3, 1, 2)


def shifted(crops: torch.Tensor, rng: Generator) -> torch.Tensor:
    """So that the score depends less on the circle."""
    shifts = rng.integers(2 * _SHIFT + 1, size=(len(crops), 2)) - _SHIFT
    for axis, shift in enumerate(shifts.T, 1):
        side = crops.shape[axis]
        places = torch.from_numpy((np.arange(side) + shift[:, None]).clip(0, side - 1))
        crops = crops.gather(axis, places.to(crops.device).unsqueeze(3 - axis).expand_as(crops))
    return crops


def turned(crops: torch.Tensor) -> torch.Tensor:
    """Half are mirrored, and a few are as a camera on its head or its side would see them."""
    crops = crops.clone()
    crops[::2] = crops[::2].flip(2)
    crops[:3] = crops[:3].flip(1)
    if crops.shape[1] == crops.shape[2]:
        crops[2:4] = crops[2:4].transpose(1, 2).clone()
    return crops


@torch.no_grad()
def read_all(
    read: Callable[[torch.Tensor], torch.Tensor], crops: torch.Tensor, spec: Input
) -> torch.Tensor:
    chunks = crops.split(_CROPS_READ_AT_ONCE[crops.device.type])
    with fast_precision(crops.device.type):
        return torch.cat([read(scaled(chunk, spec)).float() for chunk in chunks])
