"""DACNN: a compact network whose loss makes early filters high-pass and later ones low-pass."""

from itertools import pairwise

import torch
from torch import nn

from edgepad_tools.compare.neural import cropped, train_classifier
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.packaging.foreign import ForeignClassifier

_WIDTHS = (1, 16, 32, 48, 64, 64)
_HIGH_PASS_LAYERS = 2
_PENALTY = 0.5
_SPECTRUM = 8


def train(training: Training) -> Trained:
    convolutions = [nn.Conv2d(i, o, 3, 2, 1, bias=False) for i, o in pairwise(_WIDTHS)]
    network = nn.Sequential(
        *(nn.Sequential(c, nn.BatchNorm2d(c.out_channels), nn.ReLU()) for c in convolutions),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(_WIDTHS[-1], 2),
    )

    def penalty() -> torch.Tensor:
        low = torch.stack([low_pass_share(layer.weight) for layer in convolutions])
        return _PENALTY * (low[:_HIGH_PASS_LAYERS].mean() + 1 - low[_HIGH_PASS_LAYERS:].mean())

    classifier = ForeignClassifier(network, cropped(extra_pixels=16), (1, 192, 192))
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-3)
    return train_classifier(training, classifier, optimizer, 32, penalty=penalty)


def low_pass_share(filters: torch.Tensor) -> torch.Tensor:
    """The share of the filters' energy that lies under half the Nyquist frequency."""
    response = torch.fft.fft2(filters.float(), s=(_SPECTRUM, _SPECTRUM))
    energy = torch.view_as_real(response).square().sum((0, 1, -1))
    frequency = torch.fft.fftfreq(_SPECTRUM, device=filters.device)
    return energy[torch.hypot(frequency[:, None], frequency) < 0.25].sum() / energy.sum()
