"""Distillation: a pruned classifier learns from the whole one, as well as from the labels."""

from copy import deepcopy

import torch
from torch import nn
from torch.nn import functional

from edgepad.model import Input
from edgepad_tools.training.batches import read_all
from edgepad_tools.training.networks import HeadedClassifier, pruned

_TEMPERATURE = 2.0
_VERDICT_WEIGHT = 2.0
# Keeps a feature that hardly varies from being scaled up into noise.
_LEAST_SPREAD = 0.02


class Student(HeadedClassifier):
    def __init__(self, teacher: HeadedClassifier, spec: Input) -> None:
        super().__init__(pruned(teacher.body), spec, teacher.classes.out_features)
        self.classes, self.view = deepcopy(teacher.classes), deepcopy(teacher.view)
        self.mimic = nn.Linear(self.classes.in_features, self.classes.in_features)

    def unlikeness(
        self, features: torch.Tensor, logits: torch.Tensor, hints: torch.Tensor
    ) -> torch.Tensor:
        wanted, chances = hints.split([self.mimic.out_features, logits.shape[1]], 1)
        guesses = functional.log_softmax(logits / _TEMPERATURE, 1)
        verdicts = functional.kl_div(guesses, chances, reduction="batchmean")
        mimicry = functional.mse_loss(self.mimic(features).float(), wanted)
        return mimicry + _VERDICT_WEIGHT * verdicts


@torch.no_grad()
def hints_of(teacher: HeadedClassifier, crops: torch.Tensor, spec: Input) -> torch.Tensor:
    """For each crop, the teacher's standardized features and its softened chance of each class."""
    teacher.to(crops.device, memory_format=torch.channels_last).eval()
    features = read_all(teacher.body, crops, spec)
    chances = (teacher.classes(features) / _TEMPERATURE).softmax(1)
    features = (features - features.mean(0)) / features.std(0).clamp(min=_LEAST_SPREAD)
    return torch.cat([features, chances], 1)
