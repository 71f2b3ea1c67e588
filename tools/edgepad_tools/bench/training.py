"""Simulation at the usual size and ten times that, beside the training that it feeds."""

from collections.abc import Iterator
from pathlib import Path
from time import process_time

import cv2
import numpy as np
import torch

from edgepad_tools.bench import Figure
from edgepad_tools.labelled import Sample
from edgepad_tools.simulate.drawn import draw_eye
from edgepad_tools.training.classifier import BATCH
from edgepad_tools.training.networks import IRIS_MOBILENET
from edgepad_tools.training.recipe import TrainingRecipe, fit_classifier, make_examples


def measure(quick: bool) -> Iterator[Figure]:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    eyes = [(Sample(Path("drawn"), is_live=True), draw_eye(rng)) for _ in range(8)]
    for steps in (2,) if quick else (60, 600):
        recipe = TrainingRecipe(
            "bench", "scratch", IRIS_MOBILENET, "simulated", steps, 0, 0, ("onnx",)
        )
        start = process_time()
        examples = make_examples(eyes, recipe)
        simulated = process_time()
        fit_classifier(examples, recipe, None)
        simulating, training = simulated - start, process_time() - simulated
        count = len(examples.labels)
        yield Figure(f"simulating {count:,} examples, each", 1e3 * simulating / count, "ms", "flat")
        yield Figure(f"training {steps} steps, each crop", 1e3 * training / steps / BATCH, "ms")
    yield Figure(
        "simulation's share of a training run", 100 * simulating / (simulating + training), "%"
    )
