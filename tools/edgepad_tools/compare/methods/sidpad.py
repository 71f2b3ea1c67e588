"""SID: scale-invariant descriptors of iris and sclera, as bags of features for a linear SVM."""

import cv2
import numpy as np
from scipy.fft import rfft2
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from edgepad.images import Grey
from edgepad_tools.compare.classical import Vector, histogram, iris_box, margin_score, stored_size
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.eyes import EyeImage

_SIDE, _RADII = 240, 1.5
_WORDS, _CODEBOOK_FRAMES = 200, 100
_RINGS = np.geomspace(1.5, 12, 7)
_RAYS = np.exp(2j * np.pi * np.arange(12) / 12)


def _points(radii: Vector, degrees: Vector) -> Vector:
    """Places in the box as complex numbers, from iris radii and angles."""
    return (
        _SIDE / 2 * (1 + 1j + np.outer(radii, np.exp(1j * np.radians(degrees))) / _RADII)
    ).ravel()


_BESIDE = np.linspace(-20, 20, 9)
_IRIS = _points(np.linspace(0.55, 0.95, 6), np.linspace(0, 360, 40, endpoint=False))
_SCLERA = _points(np.linspace(1.05, 1.4, 5), np.r_[_BESIDE, _BESIDE + 180])


def train(training: Training) -> Trained:
    frames, _ = training.share(0.1, _CODEBOOK_FRAMES).describe(_regions)
    codebooks = [
        MiniBatchKMeans(_WORDS, random_state=training.seed).fit(np.vstack(region)).cluster_centers_
        for region in zip(*frames, strict=True)
    ]

    def bag(eye: EyeImage) -> Vector:
        words = map(pairwise_distances_argmin, _regions(eye), codebooks, strict=True)
        return np.sqrt(np.concatenate([histogram(region, _WORDS) for region in words]))

    svm = LinearSVC(random_state=training.seed).fit(*training.share(0.9).describe(bag))
    return Trained(lambda eye: margin_score(svm, bag(eye)), stored_size(codebooks, svm))


def _regions(eye: EyeImage) -> list[Vector]:
    found = descriptors(iris_box(eye, _RADII, _SIDE), np.r_[_IRIS, _SCLERA])
    return np.split(found, [len(_IRIS)])


def descriptors(pixels: Grey, points: Vector) -> Vector:
    """Turning or scaling shifts a log-polar grid, which leaves its Fourier magnitude alone."""
    image = pixels.astype(np.float32)
    rings = []
    for radius in _RINGS:
        smooth = cv2.GaussianBlur(image, (0, 0), radius / 4)
        places = (points[:, None] + radius * _RAYS).astype(np.complex64)
        grid = places.view(np.float32).reshape(*places.shape, 2)
        dx, dy = (
            cv2.remap(gradient, grid, None, cv2.INTER_LINEAR)
            for gradient in (cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))
        )
        # Derivatives along and across each ray, split by sign.
        turned = radius * (dx + 1j * dy) / _RAYS
        rings.append([turned.real, -turned.real, turned.imag, -turned.imag])
    samples = np.maximum(np.array(rings, np.float32), 0).transpose(2, 1, 0, 3)
    return normalize(np.sqrt(abs(rfft2(samples))).reshape(len(points), -1))
