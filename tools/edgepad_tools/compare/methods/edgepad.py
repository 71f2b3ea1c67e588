"""edgepad's own network and crop, with no more frames or time than the others get."""

import torch

from edgepad_tools.compare.neural import starting, train_classifier
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.packaging.convention import Convention
from edgepad_tools.packaging.foreign import ForeignClassifier
from edgepad_tools.packaging.tensors import input_shape
from edgepad_tools.training import networks
from edgepad_tools.training.loop import one_cycle


def train(training: Training) -> Trained:
    spec, crop = networks.CLASSIFIER_INPUT, networks.CLASSIFIER_CROP
    body = starting(training, networks.IRIS_MOBILENET, networks.IrisMobileNet)
    network = torch.nn.Sequential(body, networks.HeadedClassifier(body, spec, 2).classes)
    convention = Convention(("live", "spoof"), "softmax", spec.mean, spec.std, crop)
    classifier = ForeignClassifier(network, convention, input_shape(spec)[1:])
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-3)
    return train_classifier(training, classifier, optimizer, 32, schedule=one_cycle)
