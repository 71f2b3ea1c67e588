"""Cameras and attacks never seen: five short trainings, each without one sensor and one kind."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from benchmarks import real_frames, share
from edgepad import Detector
from edgepad.decision import ATTACK_KINDS
from edgepad.model import ModelFolder
from edgepad_tools.bench import Figure
from edgepad_tools.eyes import load_eyes
from edgepad_tools.packaging.folder import write_model
from edgepad_tools.packaging.graphs import float_graph
from edgepad_tools.packaging.quantize import CALIBRATION_FRAMES, quantize
from edgepad_tools.simulate import simulate
from edgepad_tools.training.build import describe
from edgepad_tools.training.examples import CLASSES, TrainingCrops
from edgepad_tools.training.networks import IRIS_MOBILENET
from edgepad_tools.training.recipe import TrainingRecipe, fit_classifier, make_examples


def measure(quick: bool) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield from hold_out(Path(folder), quick)


def hold_out(models: Path, quick: bool) -> Iterator[Figure]:
    """Leaves a model folder for each sensor in `models`. All share the bundled locator."""
    start, steps, stride = ("scratch", 2, 40) if quick else ("imagenet", 5000, 1)
    recipe = TrainingRecipe("holdout", start, IRIS_MOBILENET, "simulated", steps, 0, 0, ("onnx",))
    eyes, test = list(load_eyes(real_frames("train")[::stride])), real_frames("test")[::stride]
    targets = [eye for _, eye in load_eyes(test[::5])]
    examples = make_examples(eyes, replace(recipe, steps=2 * steps))
    drawn_from = np.array([str(sample.sensor) for sample, _ in eyes])[examples.sources]
    measurable = set(drawn_from.tolist()) & {sample.sensor for sample in test}
    sensors = sorted(measurable)[: 1 if quick else None]
    caught, caught_by_classes = [], []
    for sensor, kind in zip(sensors, ATTACK_KINDS, strict=False):
        kept = examples.where((drawn_from != sensor) & (examples.labels != CLASSES.index(kind)))
        folder = _train(kept, replace(recipe, name=f"without-{sensor}"), models / sensor)
        check = Detector(folder.path).check
        rejected = [not check(sample.path).is_live for sample in test if sample.sensor == sensor]
        yield share(f"without {sensor}: its live test frames, not `live`", rejected, "2")

        rng = np.random.default_rng(0)
        attacks = [simulate(eye, kind, rng, whole_frame=True).pixels for eye in targets]
        figure = share(
            f"without {kind}: simulated, caught", [not check(a).is_live for a in attacks]
        )
        yield figure
        caught.append(figure.value)
        with tempfile.TemporaryDirectory() as name:
            plain = Detector(_without_novelty(folder, Path(name)))
        caught_by_classes.append(100 * np.mean([not plain.check(a).is_live for a in attacks]))
    yield Figure("a kind left out: caught, on average", float(np.mean(caught)), "%", "80")
    yield Figure("the same with no open-set score", float(np.mean(caught_by_classes)), "%")


def _train(examples: TrainingCrops, recipe: TrainingRecipe, path: Path) -> ModelFolder:
    network = fit_classifier(examples, recipe, None)
    spec, crops = describe(recipe, network, examples), list(examples.crops[:CALIBRATION_FRAMES])
    graph = quantize(float_graph(network.body, spec.classifier.input), spec.classifier.input, crops)
    path.mkdir()
    write_model(path, spec, recipe.base, classifier=[graph])
    return ModelFolder.open(path)


def _without_novelty(folder: ModelFolder, path: Path) -> Path:
    head = folder.spec.head and msgspec.structs.replace(folder.spec.head, novelty=None)
    write_model(path, msgspec.structs.replace(folder.spec, head=head), folder)
    return path
