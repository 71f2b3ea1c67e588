"""USACH/TOC: one MobileNetV2 looks at the iris for lenses, one at the whole frame for prints."""

from dataclasses import replace

import torch

from edgepad_tools.compare.neural import (
    IRIS_CONVENTION,
    cropped,
    from_imagenet,
    train_classifier,
    two_classes,
)
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.packaging.convention import Convention
from edgepad_tools.packaging.foreign import ForeignClassifier

# Attacks that fill the frame, and those that lie in the eye. Any other kind trains both.
_FLAT = ("print", "display")
_IN_THE_EYE = ("textured-lens", "artificial-eye", "cadaver")


def train(training: Training) -> Trained:
    on_iris = two_classes("mobilenetv2_100")
    on_frame = from_imagenet(training, "mobilenetv2_100.ra_in1k", global_pool="catavgmax")
    parts = (
        _train_part(training, on_iris, IRIS_CONVENTION, 1e-3, _FLAT),
        _train_part(training, on_frame, cropped(region="frame"), 1e-4, _IN_THE_EYE),
    )
    return Trained(
        lambda eye: max(part.score(eye) for part in parts), sum(part.size_bytes for part in parts)
    )


def _train_part(
    training: Training,
    network: torch.nn.Module,
    convention: Convention,
    rate: float,
    left_out: tuple[str, ...],
) -> Trained:
    half = replace(
        training.share(0.5),
        examples=training.examples.without(left_out),
        validation=training.validation.without(left_out),
    )
    optimizer = torch.optim.Adam(network.parameters(), lr=rate)
    return train_classifier(
        half, ForeignClassifier(network, convention, (3, 224, 224)), optimizer, 16
    )
