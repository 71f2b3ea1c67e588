"""D-NetPAD, and the networks that its paper measures it against."""

from functools import partial

import torch

from edgepad_tools.compare.neural import IRIS_CONVENTION, from_imagenet, train_classifier
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.packaging.foreign import ForeignClassifier


def _train(architecture: str, training: Training) -> Trained:
    network = from_imagenet(training, f"{architecture}.tv_in1k")
    classifier = ForeignClassifier(network, IRIS_CONVENTION, (3, 224, 224), architecture)
    optimizer = torch.optim.SGD(network.parameters(), lr=0.005, momentum=0.9)
    return train_classifier(training, classifier, optimizer, batch_size=20)


densenet121 = partial(_train, "densenet121")
densenet161 = partial(_train, "densenet161")
vgg19 = partial(_train, "vgg19")
resnet101 = partial(_train, "resnet101")
