"""TL-PAD: MobileNetV2 from ImageNet, with squeeze-and-excitation on its last convolution."""

import cv2
import numpy as np
import torch
from timm.layers import SqueezeExcite

from edgepad.images import Grey
from edgepad_tools.compare.neural import cropped, from_imagenet, train_classifier
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.packaging.foreign import ForeignClassifier

SIDE = 224


def train(training: Training) -> Trained:
    network = from_imagenet(training, "mobilenetv2_100.ra_in1k")
    network.bn2 = torch.nn.Sequential(network.bn2, SqueezeExcite(network.num_features))
    classifier = ForeignClassifier(network, cropped(extra_pixels=0), (3, SIDE, SIDE))
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-4)
    return train_classifier(training, classifier, optimizer, 16, _rotate_shift_flip)


def _rotate_shift_flip(crop: Grey, rng: np.random.Generator) -> Grey:
    move = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.uniform(-15, 15), 1)
    move[:, 2] = move[:, 2] + SIDE * rng.uniform(-0.05, 0.05, 2)
    moved = cv2.warpAffine(crop, move, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(moved[:, :: rng.choice((1, -1))], np.uint8)
