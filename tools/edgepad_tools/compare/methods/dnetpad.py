"""D-NetPAD, its modes on a new camera, and the networks that its paper measures it against."""

from functools import partial

import torch

from edgepad_tools.compare.neural import IRIS_CONVENTION, from_imagenet, train_classifier
from edgepad_tools.compare.training import Trained, Training
from edgepad_tools.packaging.foreign import ForeignClassifier


def _train(architecture: str, *stages: Training) -> Trained:
    network = from_imagenet(stages[0], f"{architecture}.tv_in1k")
    classifier = ForeignClassifier(network, IRIS_CONVENTION, (3, 224, 224), architecture)
    for training in stages:
        optimizer = torch.optim.SGD(network.parameters(), lr=0.005, momentum=0.9)
        trained = train_classifier(training, classifier, optimizer, batch_size=20)
    return trained


densenet121 = partial(_train, "densenet121")
densenet161 = partial(_train, "densenet161")
vgg19 = partial(_train, "vgg19")
resnet101 = partial(_train, "resnet101")


def scratch(training: Training) -> Trained:
    return densenet121(training.on_new_camera())


def tuned(training: Training) -> Trained:
    return densenet121(training, training.on_new_camera())
