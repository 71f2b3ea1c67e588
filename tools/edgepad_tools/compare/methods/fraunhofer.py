"""Fraunhofer IGD: patches are clustered by texture, and each cluster has its own network."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from skimage.util import view_as_windows
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

from edgepad.images import Grey
from edgepad.location import sigmoid
from edgepad_tools.compare.classical import Vector, histogram, iris_box, stored_size, uniform_lbp
from edgepad_tools.compare.neural import (
    IRIS_CONVENTION,
    compile_network,
    train_network,
    two_classes,
)
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.eyes import EyeImage
from edgepad_tools.packaging.foreign import ForeignClassifier

_CLUSTERS = 3
_PATCH, _STEP, _BOX = 64, 48, 160
_PATCHES_A_FRAME = ((_BOX - _PATCH) // _STEP + 1) ** 2
# Patches wait in memory, 37 KB a frame.
_MAX_FRAMES = 20_000


class _Patches(NamedTuple):
    pixels: Grey
    textures: Vector


class _Labelled(NamedTuple):
    pixels: Grey
    is_attack: NDArray[np.bool_]

    def where(self, keep: NDArray[np.bool_]) -> _Labelled:
        return _Labelled(self.pixels[keep], self.is_attack[keep])

    def draw(self, seed: int, turn: int) -> tuple[Grey, bool]:
        at = np.random.default_rng((seed, turn)).integers(len(self.pixels))
        return self.pixels[at], self.is_attack[at]


def train(training: Training) -> Trained:
    patches, textures = _read(training, 0.15)
    held_out, held_textures = _read(training.held_out(), 0.05)
    clusters = KMeans(_CLUSTERS, random_state=training.seed).fit(textures)
    share, held_clusters = training.share(0.75 / _CLUSTERS), clusters.predict(held_textures)
    experts, sizes = zip(
        *(
            _expert(
                share,
                patches.where(clusters.labels_ == cluster),
                held_out,
                held_clusters == cluster,
            )
            for cluster in range(_CLUSTERS)
        ),
        strict=True,
    )

    def score(eye: EyeImage) -> float:
        pixels, textures = _patches(eye)
        found = zip(clusters.predict(textures), pixels, strict=True)
        return float(np.mean([experts[cluster](patch) for cluster, patch in found]))

    return Trained(score, sum(sizes) + stored_size(clusters.cluster_centers_))


def _read(training: Training, share: float) -> tuple[_Labelled, Vector]:
    frames, is_attack = training.share(share, _MAX_FRAMES).describe(_patches)
    pixels, textures = map(np.concatenate, zip(*frames, strict=True))
    return _Labelled(pixels, is_attack.repeat(len(frames[0].pixels))), textures


def _patches(eye: EyeImage) -> _Patches:
    box = iris_box(eye, 1.0, _BOX)
    codes, bins = uniform_lbp(box, 1)
    pixels, coded = (
        view_as_windows(image, _PATCH, _STEP).reshape(-1, _PATCH, _PATCH) for image in (box, codes)
    )
    return _Patches(pixels, np.array([histogram(patch, bins) for patch in coded]))


def _expert(
    training: Training, patches: _Labelled, held_out: _Labelled, is_own: NDArray[np.bool_]
) -> tuple[Callable[[Grey], float], int]:
    """A cluster's network, and the regression that says how far it may be believed."""
    if (own := held_out.where(is_own)).is_attack.any() and not own.is_attack.all():
        held_out = own
    network = two_classes("mobilenetv3_small_100", in_chans=1)
    classifier = ForeignClassifier(network, IRIS_CONVENTION, (1, _PATCH, _PATCH))
    draws = partial(patches.draw, training.seed), partial(held_out.draw, training.seed)
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-3)
    each = _PATCHES_A_FRAME // _CLUSTERS
    train_network(training, network, classifier.input, *draws, optimizer, 32, crops_a_frame=each)
    chance, size = compile_network(classifier)
    chances = [[chance(patch)] for patch in held_out.pixels]
    regression = LogisticRegression(class_weight="balanced").fit(chances, held_out.is_attack)
    slope, offset = regression.coef_.item(), regression.intercept_.item()
    return lambda patch: sigmoid(slope * chance(patch) + offset), size
