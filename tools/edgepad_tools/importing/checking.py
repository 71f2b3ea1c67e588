"""Tries an imported model on labelled frames, since a wrong class order raises no error."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgepad.backends import Runtime
from edgepad.decision import ATTACK_KINDS
from edgepad.errors import EdgepadError
from edgepad.model import Backend, ModelFolder
from edgepad.pipeline import Pipeline
from edgepad_tools.examples import Example, as_taken
from edgepad_tools.eyes import EyeImage, load_eyes
from edgepad_tools.labelled import Sample, read_labelled
from edgepad_tools.metrics import Figures, measure
from edgepad_tools.packaging.convention import Convention
from edgepad_tools.simulate import simulate
from edgepad_tools.simulate.drawn import draw_eye

FRAMES_A_CLASS = 30
# Chance gives 0.5, with a deviation of 0.075 on that many frames.
_INVERTED_AUROC, _CHANCE_AUROC = 0.35, 0.65
_NEARLY_ALL = 0.9


def check_frames(data: Path | None) -> list[Example]:
    """From a labelled set, or drawn. Where there are no real attacks, they are simulated."""
    rng = np.random.default_rng(0)
    if data is None:
        live, attacks = [Example(draw_eye(rng), "live") for _ in range(FRAMES_A_CLASS)], []
    else:
        samples = read_labelled(data)
        live, attacks = (_some([s for s in samples if s.is_live is v], rng) for v in (True, False))
        if not live:
            raise EdgepadError(f"found no live iris in {data}; give infrared frames of an eye")
    return live + (attacks or [_attack_on(live, at, rng) for at in range(FRAMES_A_CLASS)])


def try_model(folder: Path, backend: Backend, examples: Sequence[Example]) -> Figures:
    """The classifier alone: a quality gate would hide what it says."""
    model = ModelFolder.open(folder)
    classifier = Pipeline(model, Runtime(backend)).classifier

    def score(eye: EyeImage) -> float:
        classifier.crop(eye.pixels, eye.iris)
        return classifier.read().score

    is_attack = [example.kind != "live" for example in examples]
    return measure(is_attack, [score(e.eye) for e in examples], threshold=model.spec.threshold)


def describe(figures: Figures, data: Path | None) -> str:
    attacks, live = figures.counts.apcer, figures.counts.bpcer
    return (
        f"On {data or 'drawn eyes'} it accepts {attacks.count} of {attacks.total} attacks and "
        f"rejects {live.count} of {live.total} live frames (AUROC {figures.auroc:.2f})."
    )


def refuse_unsafe(figures: Figures, convention: Convention, data: Path | None) -> None:
    if (figures.auroc or 0) < _INVERTED_AUROC:
        fault = "is inverted: it scores attacks lower than live frames"
        fix = "Put --classes in the order of its outputs"
        if len(convention.classes) == 2:
            fix = f"Give --classes {' '.join(convention.classes[::-1])}"
    elif (figures.apcer or 0) >= _NEARLY_ALL:
        fault = "passes nearly every attack"
        fix = "Check --classes, --mean, --std and --threshold"
    else:
        return
    if convention.score == "linear" and tuple(convention.score_range) != (0, 1):
        low, high = convention.score_range
        fix += f". Unless its outputs run from {low:g} to {high:g}, give --score softmax"
    advice = "" if data else "--check SET tries it on your own frames, and "
    raise EdgepadError(
        f"the model {fault}. {describe(figures, data)} {fix}. "
        f"{advice}--no-check imports it as it is."
    )


def doubt(figures: Figures, data: Path | None) -> str | None:
    """What is amiss with a model that is not refused."""
    if data is None:
        return "Drawn eyes show only gross faults; --check SET tries it on your own frames."
    if (figures.bpcer or 0) >= _NEARLY_ALL:
        return "It rejects nearly every live frame; check --score, --threshold and the crop."
    if (figures.auroc or 0) < _CHANCE_AUROC:
        return "It does little better than chance; check --mean, --std and the crop."
    return None


def _some(samples: Sequence[Sample], rng: np.random.Generator) -> list[Example]:
    drawn = [samples[at] for at in rng.permutation(len(samples))[:FRAMES_A_CLASS].tolist()]
    return [as_taken(sample, eye) for sample, eye in load_eyes(drawn)]


def _attack_on(live: Sequence[Example], at: int, rng: np.random.Generator) -> Example:
    kind = ATTACK_KINDS[at % len(ATTACK_KINDS)]
    eye = simulate(live[at % len(live)].eye, kind, rng, whole_frame=True, camera=False)
    return Example(eye, kind, simulated=True)
