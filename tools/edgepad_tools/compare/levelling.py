"""Tells when a network has stopped improving on people that it does not learn from."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch

from edgepad_tools.training.loop import Batches, fast_precision

# The loss is level once this many checks in a row have not cut it by this share.
_PATIENCE, _GAIN = 4, 0.02


class Levelling:
    """Keeps the weights that had the least loss on `batches` of crops and labels."""

    def __init__(self, network: torch.nn.Module, batches: Batches, count: int) -> None:
        self._network, self._batches, self._count = network, batches, count
        self._best: dict[str, Any] | None = None
        self.losses: list[float] = []

    @torch.no_grad()
    def check(self) -> None:
        network, total = self._network.eval(), 0.0
        device = next(network.parameters()).device
        for index in range(self._count):
            crops, labels = (torch.from_numpy(array).to(device) for array in self._batches(index))
            with fast_precision(device.type):
                total += torch.nn.functional.cross_entropy(network(crops).float(), labels).item()
        if total / self._count < min(self.losses, default=math.inf):
            self._best = deepcopy(network.state_dict())
        self.losses.append(total / self._count)
        network.train()

    def restore_best(self) -> None:
        if self._best:
            self._network.load_state_dict(self._best)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self._best, "losses": self.losses}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._best, self.losses = state["best"], state["losses"]


def is_level(losses: Sequence[float]) -> bool:
    earlier, latest = losses[:-_PATIENCE], losses[-_PATIENCE:]
    return bool(earlier) and min(latest) > (1 - _GAIN) * min(earlier)
