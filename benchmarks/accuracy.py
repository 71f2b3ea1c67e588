"""The bundled model on frames that it never learnt from, and on damaged copies of them."""

import math
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from benchmarks import real_frames, share
from edgepad import Decision, Detector, Verdict
from edgepad.decision import ATTACK_KINDS, Iris
from edgepad.images import Grey
from edgepad.model import BACKENDS
from edgepad_tools.bench import Figure
from edgepad_tools.examples import validation_examples
from edgepad_tools.eyes import load_eyes, read_named
from edgepad_tools.simulate.camera import compress, low_pass, round_greys
from edgepad_tools.simulate.canvas import blur

Harm = Callable[[Grey, float, np.random.Generator], Grey]


def _shrink(frame: Grey, factor: float, _: object) -> Grey:
    small = cv2.resize(frame, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)


# Each harm with its strengths. The first is the mild one.
HARMS: dict[str, tuple[Harm, Sequence[float]]] = {
    "blur": (lambda frame, sigma, _: blur(frame, sigma), (1, 2, 3, 5, 8)),
    "darkness": (lambda frame, gain, _: round_greys(frame * gain), (0.6, 0.3, 0.15, 0.08)),
    "noise": (lambda frame, sigma, rng: round_greys(rng.normal(frame, sigma)), (3, 8, 15, 30)),
    "JPEG": (lambda frame, quality, _: compress(frame, int(quality)), (70, 30, 15, 5)),
    "downscaling": (_shrink, (1.33, 2, 3, 4)),
    "low-pass": (
        lambda frame, cycles, _: round_greys(low_pass(frame, cycles)),
        (0.25, 0.15, 0.09, 0.05),
    ),
}


def measure(quick: bool) -> Iterator[Figure]:
    test, field = (
        real_frames("test")[:: 60 if quick else 1],
        real_frames("field")[:: 9 if quick else 1],
    )
    frames = [read_named(sample.path) for sample in test]
    cases = [case for case in validation_examples(list(load_eyes(test))) if case.simulated]
    verdicts = []
    for backend in BACKENDS:
        check = Detector(backend=backend).check
        live = [check(frame) for frame in frames]
        real = [(sample, check(sample.path)) for sample in field]
        simulated = [(case, check(case.eye.pixels)) for case in cases]
        verdicts.append([d.verdict for d in (*live, *(d for _, d in (*real, *simulated)))])
        yield share(f"{backend}: test, live, not `live`", [not d.is_live for d in live], "0.5")
        on_axis = [d for s, d in real if s.is_live and s.subject != "offangle"]
        off_axis = [d for s, d in real if s.subject == "offangle"]
        yield share(f"{backend}: field, live, not `live`", [not d.is_live for d in on_axis], "10")
        yield share(f"{backend}: field, off-angle, not `live`", [not d.is_live for d in off_axis])
        for kind in ATTACK_KINDS:
            if found := [d for sample, d in real if sample.attack == kind]:
                yield share(f"{backend}: field, real {kind}, `live`", [d.is_live for d in found])
        attacks = [d.verdict is Verdict.SPOOF for sample, d in real if not sample.is_live]
        yield share(f"{backend}: field, real attacks, `spoof`", attacks)
        for kind in ATTACK_KINDS:
            accepted = [d.is_live for case, d in simulated if case.kind == kind]
            yield share(f"{backend}: test, simulated {kind}, `live`", accepted)
        overlaps = [
            overlap(s.iris, d) for s, d in zip(test, live, strict=True) if s.mask and s.iris
        ]
        work = f"{backend}: mean iris IoU, {len(overlaps)} test frames with masks"
        yield Figure(work, float(np.mean(overlaps)), "", "0.93")
    yield share(
        "same verdict on both back ends", [a is b for a, b in zip(*verdicts, strict=True)], "99"
    )

    real_attacks = [read_named(sample.path) for sample in field if not sample.is_live]
    yield from _harmed("real attacks", real_attacks, Verdict.SPOOF)
    yield from _harmed("simulated attacks", [case.eye.pixels for case in cases[::7]], Verdict.SPOOF)
    yield from _harmed("live frames", frames[::3], Verdict.LIVE)


def _harmed(name: str, frames: Sequence[Grey], right: Verdict) -> Iterator[Figure]:
    """Attacks get every strength of each harm, and live frames the mild one."""
    check, rng = Detector().check, np.random.default_rng(0)
    wrong = Verdict.LIVE if right is Verdict.SPOOF else Verdict.SPOOF
    frames = [frame for frame in frames if check(frame).verdict is right]
    everything = []
    for harm_name, (harm, strengths) in HARMS.items():
        used = strengths[:1] if right is Verdict.LIVE else strengths
        turned = [check(harm(f, level, rng)).verdict is wrong for f in frames for level in used]
        everything += turned
        yield share(f"{name} turned `{wrong}` by {harm_name}", turned)
    yield share(f"{name} turned `{wrong}`, in all", everything, "1")


def overlap(truth: Iris, decision: Decision) -> float:
    """Intersection over union of two discs."""
    if decision.iris is None:
        return 0.0
    small, large = sorted((truth.r, decision.iris.r))
    apart = min(max(math.dist(truth[:2], decision.iris[:2]), large - small + 1e-6), small + large)
    shared = 0.0
    for own, other in ((small, large), (large, small)):
        angle = 2 * math.acos(min(max((apart**2 + own**2 - other**2) / (2 * apart * own), -1), 1))
        shared += own**2 * (angle - math.sin(angle)) / 2
    return shared / (math.pi * (small**2 + large**2) - shared)
