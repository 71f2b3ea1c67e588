"""Finds the blocks of any torch classifier by watching one run, and records what they give."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch

from edgepad.images import Grey
from edgepad.model import Input
from edgepad_tools.packaging.tensors import to_tensor

_IMAGE_CHANNELS = 4


class Layers:
    """`last_map` is None for a network without convolutional stages, such as a ViT."""

    def __init__(self, network: torch.nn.Module, spec: Input) -> None:
        self._network, self._input = network.eval().requires_grad_(False), spec
        modules = dict(self._network.named_modules())
        blank = np.zeros((self._input.height, self._input.width), np.uint8)
        _, seen = self.run(blank, filter(None, modules))
        # Only a convolution's own output tells a map (N, C, H, W) from any other 4-D tensor.
        sizes = {
            output.shape[2:]
            for name, output in seen.items()
            if isinstance(modules[name], torch.nn.Conv2d) and min(output.shape[2:]) > 1
        }
        maps = [
            name
            for name, output in seen.items()
            if output.shape[2:] in sizes and output.shape[1] > _IMAGE_CHANNELS
        ]
        self.last_map = maps[-1] if len(sizes) > 1 else None
        if self.last_map:
            # A block ends where the resolution drops: the outermost, latest module at each size.
            inner_first = sorted(maps, key=lambda name: -name.count("."))
            ends = {seen[name].shape[2:]: name for name in inner_first}
            self.blocks = [name for name in maps if name in ends.values()]
        else:
            stacks = (
                [f"{name}.{child}".lstrip(".") for child, _ in module.named_children()]
                for name, module in modules.items()
                if isinstance(module, torch.nn.Sequential | torch.nn.ModuleList)
            )
            self.blocks = [name for name in max(stacks, key=len, default=[]) if name in seen]

    def run(
        self, crop: Grey, names: Iterable[str], gradients: bool = False
    ) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        """The network's output, and those of the named modules in the order that they finish."""
        seen: dict[str, torch.Tensor] = {}

        def record(name: str, _module: object, _inputs: object, output: object) -> object:
            if not isinstance(output, torch.Tensor):
                return None
            # The graph starts here, and later layers get a copy, which they may change in place.
            seen[name] = output.detach().requires_grad_(gradients)
            return seen[name].clone()

        hooks = [
            self._network.get_submodule(name).register_forward_hook(partial(record, name))
            for name in names
        ]
        try:
            return self._network(torch.from_numpy(to_tensor([crop], self._input))).ravel(), seen
        finally:
            for hook in hooks:
                hook.remove()

    def pooled_blocks(self, crop: Grey) -> dict[str, np.ndarray]:
        """Each block's channels, averaged over positions or tokens."""
        _, seen = self.run(crop, self.blocks)
        channels = 1 if self.last_map else -1
        return {
            name: output.movedim(channels, 0).flatten(1).mean(1).numpy()
            for name, output in seen.items()
        }
