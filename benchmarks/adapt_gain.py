"""What `edgepad adapt` gains on each sensor, for a model that was trained without it.

EDGEPAD_WITHOUT may name a folder that holds such models, each under its sensors' names joined by
`+`. Otherwise they are trained first, as in the `holdout` benchmark.
"""

import os
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks import real_frames, share
from edgepad import Detector
from edgepad.decision import ATTACK_KINDS
from edgepad.images import ImageLike
from edgepad.model import SPEC_FILE, ModelFolder
from edgepad_tools.adapt.adaptation import adapt
from edgepad_tools.adapt.evidence import usable
from edgepad_tools.bench import Figure
from edgepad_tools.eyes import load_eyes
from edgepad_tools.labelled import Sample
from edgepad_tools.simulate import simulate

_PEOPLE, _FRAMES_A_PERSON, _ATTACKED_EYES = 13, 4, 100


def measure(quick: bool) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        models = Path(os.environ.get("EDGEPAD_WITHOUT") or name)
        if models == Path(name):
            from benchmarks.holdout import hold_out

            deque(hold_out(models, quick), maxlen=0)
        for spec_file in sorted(models.glob(f"*/{SPEC_FILE}")):
            for sensor in spec_file.parent.name.split("+"):
                yield from _gain(ModelFolder.open(spec_file.parent), sensor, 10 if quick else 1)


def _gain(model: ModelFolder, sensor: str, stride: int) -> Iterator[Figure]:
    """Adapt on people of the `train` split; measure on those of `val`, and on real attacks."""
    site, _ = usable(_site(sensor)[::stride], model, "onnx")
    if len(site) < 2:
        yield Figure(f"{sensor}: usable frames, too few to adapt on", len(site), "frames")
        return
    adaptation = adapt(model, site, "onnx", seed=0)
    own = [sample for sample in real_frames("val") if sample.sensor == sensor][::stride]
    live = [sample for sample in own if sample.is_live]
    rng, eyes = np.random.default_rng(0), load_eyes(_spread(live, _ATTACKED_EYES))
    trials: dict[str, Sequence[ImageLike]] = {
        "live frames not `live`": [sample.path for sample in live],
        "simulated attacks `live`": [
            simulate(eye, kind, rng, whole_frame=True, camera=False).pixels
            for _, eye in eyes
            for kind in ATTACK_KINDS
        ],
        "real attacks `live`": [s.path for s in real_frames("field") if not s.is_live],
    }
    with tempfile.TemporaryDirectory() as name:
        adaptation.write(Path(name), "adapted", model)
        after = "after (refused)" if adaptation.objection else "after"
        detectors = {"before": Detector(model.path), after: Detector(name)}
    for what, frames in trials.items():
        for when, detector in detectors.items():
            wrong = [detector.check(frame).is_live != what.startswith("live") for frame in frames]
            yield share(f"{sensor}, {what}, {when}", wrong)


def _site(sensor: str) -> list[Sample]:
    people = defaultdict(list)
    for sample in real_frames("train"):
        if sample.sensor == sensor and sample.is_live:
            people[sample.subject].append(sample)
    chosen = _spread([*people.values()], _PEOPLE)
    return [sample for frames in chosen for sample in _spread(frames, _FRAMES_A_PERSON)]


def _spread[Item](items: list[Item], count: int) -> list[Item]:
    return items[:: max(len(items) // count, 1)][:count]
