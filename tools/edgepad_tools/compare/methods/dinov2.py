"""A logistic regression on the features of a frozen DINOv2."""

from functools import partial
from typing import Any

import timm
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edgepad.model import Crop, Input
from edgepad_tools.compare.classical import Vector, stored_size
from edgepad_tools.compare.neural import starting
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.eyes import EyeImage
from edgepad_tools.packaging.graphs import float_graph
from edgepad_tools.packaging.tensors import crop_of
from edgepad_tools.training.opinion import DINOV2

_INPUT = Input(224, 224, (115.0,), (58.0,))
_CROP = Crop("iris", 1.35, 0, "linear")
_BLOCKS_READ = (4, 8, 12)


class _Features(torch.nn.Module):
    """The class token and the mean patch token, after each of some blocks."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.transformer = transformer

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        stages = self.transformer.forward_intermediates(
            pixels,
            [block - 1 for block in _BLOCKS_READ],
            return_prefix_tokens=True,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        return torch.cat([part.mean(1) for stage in stages for part in stage], 1)


def train(training: Training) -> Trained:
    create = partial(timm.create_model, DINOV2, img_size=_INPUT.width, in_chans=1)
    graph = float_graph(_Features(starting(training, DINOV2, create, "DINOv2")), _INPUT)
    network = graph.open(_INPUT)

    def describe(eye: EyeImage) -> Vector:
        network.pixels[:] = crop_of(eye, _CROP, network.pixels.shape)
        return network.run()[0].ravel().copy()

    features, is_attack = training.share(0 if training.failures else 1).describe(describe)
    probe = make_pipeline(StandardScaler(), LogisticRegression(alpha=200, max_iter=1000))
    probe.fit(features, is_attack)
    return Trained(
        lambda eye: float(probe.predict_proba(describe(eye)[None])[0, 1]),
        len(graph.content) + stored_size(probe),
    )
