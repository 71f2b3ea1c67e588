"""Cameras and attacks never seen: short trainings, each without some sensors and one kind.

Choices are made on these figures, so they come from `val` alone. The models share the bundled
locator and inspector, which saw every sensor.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import real_frames, share
from edgepad import Detector, Verdict
from edgepad.model import BUNDLED
from edgepad_tools.bench import Figure
from edgepad_tools.eyes import load_eyes
from edgepad_tools.simulate import simulate
from edgepad_tools.training.build import build_model
from edgepad_tools.training.networks import IRIS_MOBILENET
from edgepad_tools.training.recipe import TrainingRecipe

# Each kind of attack, with the sensors that are left out beside it.
ROUNDS = {
    "display": ("casia-interval", "mmu2"),
    "artificial-eye": ("casia-africa", "iitd"),
    "cadaver": ("casia-lamp", "itmo", "mmu1"),
}


def measure(quick: bool) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        yield from hold_out(Path(folder), quick)


def hold_out(models: Path, quick: bool) -> Iterator[Figure]:
    """Leaves a model folder for each round in `models`, named for the sensors that it lacks."""
    start, steps, opinion_steps, stride = (
        (BUNDLED, 2, 0, 40) if quick else ("imagenet", 6000, 400, 1)
    )
    training, validation = real_frames("train")[::stride], real_frames("val")[::stride]
    targets = [eye for _, eye in load_eyes(validation[::2])]
    for kind, sensors in list(ROUNDS.items())[: 1 if quick else None]:
        recipe = TrainingRecipe(
            *(kind, start, IRIS_MOBILENET, "simulated", steps, 0, 0, ("onnx",)),
            leave_out_sensors=sensors,
            leave_out_kinds=(kind,),
            opinion_steps=opinion_steps,
        )
        model = models / "+".join(sensors)
        known = [sample for sample in validation if sample.sensor not in sensors]
        with tempfile.TemporaryDirectory() as work:
            build_model(training, known, recipe, model, Path(work))
        check, rng = Detector(model).check, np.random.default_rng(0)
        for sensor in sensors:
            found = [check(sample.path) for sample in validation if sample.sensor == sensor]
            yield share(f"without {sensor}: its frames, not `live`", [not d.is_live for d in found])
            accused = [decision.verdict is Verdict.SPOOF for decision in found]
            yield share(f"without {sensor}: its frames, `spoof`", accused)
        attacks = [simulate(eye, kind, rng, whole_frame=True).pixels for eye in targets]
        yield share(f"without {kind}: simulated, caught", [not check(a).is_live for a in attacks])
