"""Fraunhofer IGD: patches are clustered by texture, and each cluster has its own network."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from skimage.util import view_as_windows
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

from edgepad.images import Grey
from edgepad_tools.compare.classical import Vector, histogram, iris_box, stored_size, uniform_lbp
from edgepad_tools.compare.neural import IRIS_CONVENTION, compile_network, train_network
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.eyes import EyeImage
from edgepad_tools.packaging.foreign import ForeignClassifier

_CLUSTERS = 3
_PATCH, _STEP, _BOX = 64, 48, 160
# Patches wait in memory, 37 KB a frame.
_MAX_FRAMES = 20_000


class _Patches(NamedTuple):
    pixels: Grey
    textures: Vector


def train(training: Training) -> Trained:
    reading = training.share(min(0.15, _MAX_FRAMES / training.max_frames))
    frames, is_attack = reading.describe(_patches)
    pixels, textures = map(np.concatenate, zip(*frames, strict=True))
    labels = is_attack.repeat(len(frames[0].pixels))
    clusters = KMeans(_CLUSTERS, random_state=training.seed).fit(textures)
    share = training.share(0.75 / _CLUSTERS)
    members = (clusters.labels_ == cluster for cluster in range(_CLUSTERS))
    networks, sizes = zip(*(_expert(share, pixels[m], labels[m]) for m in members), strict=True)

    def read(eye: EyeImage) -> tuple[NDArray[np.int32], Vector]:
        patches = _patches(eye)
        found = clusters.predict(patches.textures)
        return found, np.array([networks[c](p) for c, p in zip(found, patches.pixels, strict=True)])

    readings, is_attack = training.share(0.1).held_out().describe(read)
    found, chances = map(np.concatenate, zip(*readings, strict=True))
    labels = is_attack.repeat(len(frames[0].pixels))
    # A cluster's reliability is its held-out accuracy, drawn towards chance where it has few.
    right = np.bincount(found, (chances >= 0.5) == labels, _CLUSTERS)
    reliability = (right + 1) / (np.bincount(found, minlength=_CLUSTERS) + 2)

    def evidence(found: NDArray[np.int32], chances: Vector) -> Vector:
        return np.c_[chances, reliability[found], (chances - 0.5) * reliability[found]]

    fusion = LogisticRegression(class_weight="balanced").fit(evidence(found, chances), labels)
    return Trained(
        lambda eye: float(fusion.predict_proba(evidence(*read(eye)))[:, 1].mean()),
        sum(sizes) + stored_size(clusters.cluster_centers_, reliability, fusion),
    )


def _patches(eye: EyeImage) -> _Patches:
    box = iris_box(eye, 1.0, _BOX)
    codes, bins = uniform_lbp(box, 1)
    pixels, coded = (
        view_as_windows(image, _PATCH, _STEP).reshape(-1, _PATCH, _PATCH) for image in (box, codes)
    )
    return _Patches(pixels, np.array([histogram(patch, bins) for patch in coded]))


def _expert(
    training: Training, patches: Grey, labels: NDArray[np.bool_]
) -> tuple[Callable[[Grey], float], int]:
    network = timm.create_model("mobilenetv3_small_100", in_chans=1, num_classes=2)
    classifier = ForeignClassifier(network, IRIS_CONVENTION, (1, _PATCH, _PATCH))
    rng = np.random.default_rng(training.seed)

    def draw(_: int) -> tuple[Grey, bool]:
        at = rng.integers(len(patches))
        return patches[at], labels[at]

    optimizer = torch.optim.Adam(network.parameters(), lr=1e-3)
    train_network(training, network, classifier.input, draw, optimizer, 32)
    return compile_network(classifier)
