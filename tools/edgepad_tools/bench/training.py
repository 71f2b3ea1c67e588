"""Simulation at the usual size and ten times that, beside the training that it feeds."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import process_time

import cv2
import numpy as np
import torch

from edgepad_tools.bench import Figure
from edgepad_tools.labelled import Sample
from edgepad_tools.simulate.drawn import draw_eye
from edgepad_tools.training.batches import BATCH, Stock
from edgepad_tools.training.classifier import Schedule, train_classifier
from edgepad_tools.training.examples import CLASSES, ExampleMaker
from edgepad_tools.training.networks import (
    CLASSIFIER_CROP,
    CLASSIFIER_INPUT,
    HeadedClassifier,
    IrisMobileNet,
)
from edgepad_tools.training.stages import SIGHTS


def measure(quick: bool) -> Iterator[Figure]:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    eyes = [(Sample(Path("drawn"), is_live=True), draw_eye(rng)) for _ in range(8)]
    maker = ExampleMaker(eyes, CLASSES[1:], CLASSIFIER_INPUT, CLASSIFIER_CROP)
    for steps in (2,) if quick else (60, 600):
        network = HeadedClassifier(IrisMobileNet(False), CLASSIFIER_INPUT, len(CLASSES))
        start = process_time()
        examples = maker.make(steps * BATCH // SIGHTS, seed=0)
        simulated = process_time()
        with tempfile.TemporaryDirectory() as work:
            stock, schedule = Stock.of(examples), Schedule(steps, 1e-3, 0)
            train_classifier(network, CLASSIFIER_INPUT, stock, schedule, Path(work))
        simulating, training = simulated - start, process_time() - simulated
        count = len(examples.labels)
        yield Figure(f"simulating {count:,} examples, each", 1e3 * simulating / count, "ms", "flat")
        yield Figure(f"training {steps} steps, each crop", 1e3 * training / steps / BATCH, "ms")
    yield Figure(
        "simulation's share of a training run", 100 * simulating / (simulating + training), "%"
    )
