"""A model's classifier, opened so that its crop and its outputs can be looked at."""

import random
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edgepad.backends import Runtime
from edgepad.classifier import Classifier, Reading, score_outputs
from edgepad.decision import Iris
from edgepad.detector import Detector
from edgepad.errors import EdgepadError
from edgepad.images import Grey, read_picture
from edgepad.model import ModelFolder
from edgepad.network import open_network
from edgepad_tools.explain.layers import Layers
from edgepad_tools.labelled import Sample
from edgepad_tools.metrics import Floats
from edgepad_tools.training.networks import load_classifier

_STEP = 1e-4


class Probe:
    """For one thread at a time."""

    def __init__(self, folder: ModelFolder) -> None:
        self.folder, self.spec = folder, folder.spec
        backend = next(iter(self.spec.classifier.files))
        self.detector = Detector(folder.path, backend=backend)
        network = open_network(folder, self.spec.classifier, Runtime(backend))
        self._classifier = Classifier(network, self.spec)
        head = self.spec.head
        self._head, self._novelty = (
            layer and (np.array(layer.weights), np.array(layer.bias))
            for layer in (head, head and head.novelty)
        )

    @cached_property
    def layers(self) -> Layers | None:
        """The float network's insides; None for a bare ONNX or TFLite network."""
        if not (self.spec.provenance and self.spec.provenance.weights):
            return None
        return Layers(load_classifier(self.folder), self.spec.classifier.input)

    def crop(self, pixels: Grey, iris: Iris) -> Grey:
        self._classifier.crop(pixels, iris)
        return self._classifier.pixels.copy()

    def read(self, crop: Grey) -> Reading:
        self._classifier.pixels[:] = crop
        return self._classifier.read()

    def evidence(self, features: NDArray[np.floating]) -> tuple[float, Floats]:
        """The score before it is squashed, so that it never saturates; and its gradient."""
        weights, bias = self._head or (np.eye(len(features)), 0)
        whitening, centre = self._novelty or (np.zeros((1, len(features))), 0)
        whitened = whitening @ features + centre
        point = np.append(weights @ features + bias, whitened @ whitened)

        def at(values: Floats) -> float:
            *outputs, novelty = values.tolist()
            return score_outputs(self.spec.score, self.spec.classes, outputs, novelty).evidence

        # By differences, so that the rule is written once. The layers before it are chained.
        steps = _STEP * np.eye(len(point))
        slopes = np.array([at(point + step) - at(point - step) for step in steps]) / (2 * _STEP)
        return at(point), slopes @ np.vstack([weights, 2 * whitened @ whitening])


class View(NamedTuple):
    sample: Sample
    pixels: Grey
    # As each probe found it.
    irises: list[Iris]


def class_of(sample: Sample) -> str:
    return "live" if sample.is_live else sample.attack or "spoof"


def views(samples: Sequence[Sample], probes: Sequence[Probe], limit: int) -> Iterator[View]:
    """A seeded draw of up to `limit` frames a class, less those that a model leaves undecided."""
    classes = defaultdict(list)
    for sample in samples:
        classes[class_of(sample)].append(sample)
    rng = random.Random(0)
    drawn = [s for own in classes.values() for s in rng.sample(own, min(limit, len(own)))]
    undecided = 0
    for sample in tqdm(drawn, unit=" frames", disable=None, delay=1, leave=False):
        decisions = [probe.detector.check(sample.path) for probe in probes]
        irises = [d.iris for d in decisions if d.iris and d.score is not None]
        if len(irises) == len(probes):
            yield View(sample, read_picture(sample.path).pixels, irises)
        else:
            undecided += 1
    if undecided == len(drawn):
        raise EdgepadError("every frame is undecided; `edgepad evaluate` gives the reasons")
    if undecided:
        print(f"Left out {undecided:,} undecided frames of {len(drawn):,}.", file=sys.stderr)
