"""Scores an iris crop by the rule that its model folder states."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepad.crop import crop_into
from edgepad.decision import Iris
from edgepad.errors import ModelError
from edgepad.images import Grey
from edgepad.locator import sigmoid
from edgepad.model import ModelSpec
from edgepad.network import Network


class Reading(NamedTuple):
    score: float
    attack: str | None
    # The network's output: what the head reads, where the model has one.
    features: NDArray[np.float32]


class Classifier:
    """Call `crop` (or write into `pixels`), then `read`. For one thread at a time."""

    def __init__(self, network: Network, spec: ModelSpec) -> None:
        self._network, self._spec = network, spec
        self.pixels = network.pixels
        self._live = spec.classes.index("live")
        self._head = spec.head and (
            np.array(spec.head.weights, np.float32),
            np.array(spec.head.bias, np.float32),
        )

    def crop(self, pixels: Grey, iris: Iris) -> None:
        crop_into(self.pixels, pixels, iris, self._spec.crop)

    def read(self) -> Reading:
        features = self._network.run()[0].ravel()
        outputs = (self._head[0] @ features + self._head[1] if self._head else features).tolist()
        if not math.isfinite(sum(outputs)):
            raise ModelError("the classifier gave a value that is not finite")
        rule = self._spec.score
        if rule.rule != "softmax":
            value = rule.scale * outputs[rule.index] + rule.offset
            score = sigmoid(value) if rule.rule == "sigmoid" else min(max(value, 0.0), 1.0)
            return Reading(score, None, features)
        peak = max(outputs)
        odds = [math.exp(output - peak) for output in outputs]
        live, odds[self._live] = odds[self._live], 0.0
        attack = sum(odds)
        return Reading(
            attack / (attack + live), self._spec.classes[odds.index(max(odds))], features
        )
