"""Regional features: LBP histograms over a spatial pyramid, and how its regions differ."""

import numpy as np
from scipy.spatial.distance import pdist
from skimage.util import view_as_blocks
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from edgepad_tools.compare.classical import (
    Vector,
    histogram,
    iris_box,
    margin_score,
    stored_size,
    uniform_lbp,
)
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.eyes import EyeImage

_SIDE = 192
_LBP_RADII = (1, 2, 3)
_PYRAMID = (1, 2, 4)


def train(training: Training) -> Trained:
    features, is_attack = training.share(0.9).describe(_describe)
    svm = make_pipeline(StandardScaler(), SVC(C=10)).fit(features, is_attack)
    return Trained(lambda eye: margin_score(svm, _describe(eye)), stored_size(svm))


def _describe(eye: EyeImage) -> Vector:
    box = iris_box(eye, 1.2, _SIDE)
    parts = []
    for radius in _LBP_RADII:
        codes, bins = uniform_lbp(box, radius)
        for cells in _PYRAMID:
            regions = view_as_blocks(codes, (_SIDE // cells,) * 2).reshape(cells**2, -1)
            roots = np.sqrt([histogram(region, bins) for region in regions])
            # The relations: Hellinger distances between the regions of a level.
            parts += [roots.ravel(), pdist(roots)]
    return np.concatenate(parts, dtype=np.float32)
