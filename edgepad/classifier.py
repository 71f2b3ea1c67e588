"""Scores an iris crop by the rule that its model folder states."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edgepad.crop import crop_into
from edgepad.decision import Iris
from edgepad.errors import ModelError
from edgepad.images import Grey
from edgepad.location import sigmoid
from edgepad.model import Head, ModelSpec, Score
from edgepad.network import Network

# Log-odds of attack gained for each unit of squared distance past the edge of the living eyes.
NOVELTY_SLOPE = 10.0
_SUREST = 0.9999
# Shifts in radii, a factor on the radius, and whether to mirror.
_OTHER_CROPS = (
    (0.0, 0.0, 1.0, True),
    (0.02, 0.02, 0.96, False),
    (-0.02, -0.02, 1.04, False),
    (0.02, -0.02, 1.04, True),
    (-0.02, 0.02, 0.96, True),
)


class View(NamedTuple):
    """How much detail the crop has lost. 1 is about where a textured lens stops showing."""

    blur: float
    noise: float


class Reading(NamedTuple):
    score: float
    attack: str | None
    # The network's output, valid until the next reading: what the head reads, if there is one.
    features: NDArray[np.float32]
    # None if the model does not estimate it.
    view: View | None
    # The score from the classes alone. A poor frame is novel too, but not thereby an attack.
    known_score: float


class Scored(NamedTuple):
    score: float
    attack: str | None
    known_score: float
    # The score before it is squashed into 0..1, which never saturates.
    evidence: float


def score_outputs(
    rule: Score, classes: Sequence[str], outputs: Sequence[float], novelty: float = 0.0
) -> Scored:
    """`novelty` is the squared distance from the living eyes; 0 if the model has none."""
    if rule.rule != "softmax":
        value = rule.scale * outputs[rule.index] + rule.offset
        score = sigmoid(value) if rule.rule == "sigmoid" else min(max(value, 0.0), 1.0)
        return Scored(score, None, score, value)
    attacks, live = list(outputs), classes.index("live")
    attacks[live] = -math.inf
    peak = max(attacks)
    known = peak + math.log(sum([math.exp(logit - peak) for logit in attacks])) - outputs[live]
    unknown = NOVELTY_SLOPE * (novelty - 1) if novelty else -math.inf
    either = max(known, unknown) + math.log1p(math.exp(-abs(known - unknown)))
    attack = classes[attacks.index(peak)] if known >= min(unknown, 0) else None
    return Scored(sigmoid(either), attack, sigmoid(known), either)


def joined(*scores: float) -> float:
    """Scores as one, by the mean of their log-odds. None may be wholly sure."""
    bounded = [min(max(score, 1 - _SUREST), _SUREST) for score in scores]
    return sigmoid(sum([math.log(score / (1 - score)) for score in bounded]) / len(scores))


class Scorer:
    """From a network's `features` outputs to a reading. For one thread at a time."""

    def __init__(self, spec: ModelSpec, features: int) -> None:
        self._rule, self._classes = spec.score, spec.classes
        self._head = spec.head and _JoinedHead(spec.head, features)
        outputs = len(spec.head.bias) if spec.head else features
        if spec.score.rule == "softmax" and outputs != len(spec.classes):
            raise ModelError(
                f"expected an output for each of {len(spec.classes)} classes, found {outputs}; "
                "mend `classes` in model.json"
            )
        if spec.score.index >= outputs:
            raise ModelError(f"score.index is {spec.score.index}, but there are {outputs} outputs")

    def read(self, features: NDArray[np.float32]) -> Reading:
        outputs, view, novelty = self._head(features) if self._head else (features.tolist(), [], 0)
        if not math.isfinite(sum(outputs) + sum(view) + novelty):
            raise ModelError("the classifier gave a value that is not finite")
        score, attack, known_score, _ = score_outputs(self._rule, self._classes, outputs, novelty)
        return Reading(score, attack, features, View(*view[:2]) if view else None, known_score)


class Classifier:
    """Call `crop` (or write into `pixels`), then `read`. For one thread at a time."""

    def __init__(self, network: Network, spec: ModelSpec) -> None:
        self._network, self._crop = network, spec.crop
        self._scorer = Scorer(spec, network.run()[0].size)
        self.pixels = network.pixels

    def crop(self, pixels: Grey, iris: Iris) -> float:
        """Returns the mean grey of the iris and pupil, as the camera saw them."""
        return crop_into(self.pixels, pixels, iris, self._crop)

    def read(self) -> Reading:
        return self._scorer.read(self._network.run()[0].ravel())

    def other_scores(self, pixels: Grey, iris: Iris) -> list[float]:
        """From slightly different crops, whose mean depends less on where the circle fell."""
        (x, y, r), scores = iris, []
        for across, down, size, is_mirrored in _OTHER_CROPS:
            self.crop(pixels, Iris(x + across * r, y + down * r, size * r))
            scores.append(self.mirrored_score() if is_mirrored else self.read().score)
        return scores

    def mirrored_score(self) -> float:
        cv2.flip(self.pixels, 1, self.pixels)
        return self.read().score


class _JoinedHead:
    """All of a head's layers as one product."""

    def __init__(self, head: Head, features: int) -> None:
        layers = [layer for layer in (head, head.view, head.novelty) if layer]
        if any(len(layer.weights[0]) != features for layer in layers):
            raise ModelError(f"the head does not fit {features} features; export it again")
        if head.view and len(head.view.bias) < len(View._fields):
            raise ModelError(f"the head's view must have {len(View._fields)} rows")
        self._weights = np.concatenate([layer.weights for layer in layers], dtype=np.float32)
        self._bias = np.concatenate([layer.bias for layer in layers], dtype=np.float32)
        self._classes = len(head.bias)
        self._values = np.empty_like(self._bias)
        split = self._classes + (len(head.view.bias) if head.view else 0)
        self._named, self._whitened = self._values[:split], self._values[split:]

    def __call__(self, features: NDArray[np.float32]) -> tuple[list[float], list[float], float]:
        np.add(self._weights.dot(features), self._bias, self._values)
        named = self._named.tolist()
        novelty = float(self._whitened.dot(self._whitened)) if self._whitened.size else 0.0
        return named[: self._classes], named[self._classes :], novelty
