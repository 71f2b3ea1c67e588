"""OpenSourceIrisPAD: BSIF histograms of a fixed box, and a vote among their classifiers."""

import warnings
from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np
from sklearn.decomposition import FastICA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from edgepad.images import Grey
from edgepad_tools.compare.classical import Vector, histogram, stored_size
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.eyes import EyeImage

# Even sizes are the filters of half that size, on the image after one pyrDown.
_SIZES = (3, 5, 7, 6, 10, 18)
_BITS = (6, 8)
_ICA_FRAMES, _ICA_PATCHES = 32, 200


class Bank(NamedTuple):
    filters: Vector
    halved: bool

    def describe(self, box: Grey) -> Vector:
        pixels = cv2.pyrDown(box) if self.halved else box
        reach = self.filters.shape[1] // 2
        wrapped = np.pad(pixels, reach, "wrap").astype(np.float32)
        codes = np.zeros(pixels.shape, np.uint16)
        for kernel in self.filters:
            codes <<= 1
            codes |= cv2.filter2D(wrapped, -1, kernel)[reach:-reach, reach:-reach] > 1e-3
        counts = histogram(codes, 1 << len(self.filters))
        return (counts - counts.mean()) / counts.std()


def train(training: Training) -> Trained:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        boxes, _ = training.share(0.05, _ICA_FRAMES).describe(_box)
        banks = [_learn(boxes, size, bits, training.seed) for size, bits in product(_SIZES, _BITS)]

        def describe(eye: EyeImage) -> list[Vector]:
            box = _box(eye)
            return [bank.describe(box) for bank in banks]

        rows, is_attack = training.share(0.4).describe(describe)
        voters = [
            (index, model.fit(np.array(features), is_attack))
            for index, features in enumerate(zip(*rows, strict=True))
            for model in _models(len(features[0]), training.seed)
        ]
    rows, is_attack = training.share(0.1).held_out().describe(describe)
    votes = np.array([model.predict([row[index] for row in rows]) for index, model in voters])
    chosen = [voters[at] for at in best_committee(votes, is_attack)]

    def score(eye: EyeImage) -> float:
        box = _box(eye)
        features = {index: banks[index].describe(box) for index in dict(chosen)}
        return float(np.mean([model.predict([features[index]]) for index, model in chosen]))

    return Trained(score, stored_size(chosen, [banks[index] for index in dict(chosen)]))


def best_committee(votes: Any, is_attack: Any) -> Any:
    """Add voters best first, and keep the count at which their majority is right most often."""
    ranked = np.argsort((votes != is_attack).sum(1), kind="stable")
    shares = votes[ranked].cumsum(0) / np.c_[1 : len(votes) + 1]
    return ranked[: 1 + ((shares >= 0.5) != is_attack).sum(1).argmin()]


def _box(eye: EyeImage) -> Grey:
    return np.asarray(cv2.resize(eye.pixels, (640, 480))[125:375, 195:445].copy(), np.uint8)


def _learn(boxes: list[Grey], size: int, bits: int, seed: int) -> Bank:
    halved = size % 2 == 0
    side = size // 2 if halved else size
    images = map(cv2.pyrDown, boxes) if halved else boxes
    options = {"max_patches": _ICA_PATCHES, "random_state": seed}
    patches = np.concatenate([extract_patches_2d(i, (side, side), **options) for i in images])
    rows = patches.reshape(len(patches), -1).astype(np.float64)
    ica = FastICA(bits, random_state=seed).fit(rows - rows.mean(1, keepdims=True))
    return Bank(ica.components_.reshape(bits, side, side).astype(np.float32), halved)


def _models(features: int, seed: int) -> list[Any]:
    return [
        SVC(C=10),
        RandomForestClassifier(40, max_depth=25, random_state=seed),
        MLPClassifier((features,), max_iter=60, random_state=seed),
    ]
