"""What the methods on hand-made features share."""

import pickle
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from skimage.feature import local_binary_pattern

from edgepad.crop import box_into
from edgepad.images import Grey
from edgepad_tools.eyes import EyeImage

Vector = NDArray[np.floating[Any]]


def iris_box(eye: EyeImage, radii: float, side: int) -> Grey:
    box = np.empty((side, side), np.uint8)
    box_into(box, eye.pixels, eye.iris.x, eye.iris.y, radii * eye.iris.r)
    return box


def histogram(codes: NDArray[Any], bins: int) -> Vector:
    return np.bincount(codes.ravel(), minlength=bins).astype(np.float32) / codes.size


def uniform_lbp(pixels: Grey, radius: int) -> tuple[NDArray[np.uint8], int]:
    """Rotation-invariant uniform codes from 8 neighbours for each pixel of radius; their count."""
    codes = local_binary_pattern(pixels, 8 * radius, radius, "uniform")
    return codes.astype(np.uint8), 8 * radius + 2


def margin_score(svm: Any, features: Vector) -> float:
    """The margin squashed to 0..1, so that 0.5 is the SVM's own boundary."""
    return float(expit(svm.decision_function(features[None])[0]))


def stored_size(*parts: object) -> int:
    return len(pickle.dumps(parts))
