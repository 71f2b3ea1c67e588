"""The bundled model on frames that it never learnt from, by source."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks import real_frames, share
from edgepad import Decision, Detector, Verdict
from edgepad.decision import ATTACK_KINDS, Iris
from edgepad.model import BACKENDS
from edgepad_tools.bench import Figure
from edgepad_tools.examples import validation_examples
from edgepad_tools.eyes import load_eyes
from edgepad_tools.labelled import Sample

Judged = Sequence[tuple[Sample, Decision]]


def source_of(sample: Sample) -> str:
    return str(sample.subject if sample.sensor == "unknown" else sample.sensor)


def is_of_a_new_camera(sample: Sample) -> bool:
    return not any(known in source_of(sample) for known in ("africa", "itmo"))


def measure(quick: bool) -> Iterator[Figure]:
    test = real_frames("test")[:: 60 if quick else 1]
    others = (real_frames("field") + real_frames("wild"))[:: 9 if quick else 1]
    cases = [case for case in validation_examples(list(load_eyes(test))) if case.simulated]
    verdicts = []
    for backend in BACKENDS:
        check = Detector(backend=backend).check
        known, real = ([(s, check(s.path)) for s in samples] for samples in (test, others))
        simulated = [(case, check(case.eye.pixels)) for case in cases]
        verdicts.append([[d.verdict for _, d in group] for group in (real, known, simulated)])
        yield from _real(backend, real)
        yield share(f"{backend}: test, live, not `live`", [not d.is_live for _, d in known])
        for kind in ATTACK_KINDS:
            accepted = [d.is_live for case, d in simulated if case.kind == kind]
            yield share(f"{backend}: test, simulated {kind}, `live`", accepted)
        overlaps = [overlap(s.iris, d) for s, d in known if s.mask and s.iris]
        work = f"{backend}: mean iris IoU, {len(overlaps)} test frames with masks"
        yield Figure(work, float(np.mean(overlaps)), "")
    for name, *pair in zip(("field and wild", "test", "simulated"), *verdicts, strict=True):
        same = [first is second for first, second in zip(*pair, strict=True)]
        yield share(f"same verdict on both back ends, {name}", same)


def _real(backend: str, judged: Judged) -> Iterator[Figure]:
    groups = defaultdict(list)
    for sample, decision in judged:
        if not sample.is_live:
            names = ["attacks", f"{sample.attack}", f"{sample.attack}, {source_of(sample)}"]
        else:
            names = ["live, new cameras"] * is_of_a_new_camera(sample)
            names.append(f"live, {source_of(sample)}")
        for name in names:
            groups[name].append(decision)
    for name, decisions in sorted(groups.items()):
        for verdict in (Verdict.LIVE, Verdict.SPOOF):
            flags = [decision.verdict is verdict for decision in decisions]
            yield share(f"{backend}: real {name}, `{verdict}`", flags)
    rejected = np.mean([not decision.is_live for decision in groups["live, new cameras"]])
    accepted = np.mean([decision.is_live for decision in groups["attacks"]])
    yield Figure(f"{backend}: ACER on new cameras", float(50 * (rejected + accepted)), "%")
    asked = ["opinion" in decision.latency_ms for decision in groups["live, new cameras"]]
    yield share(f"{backend}: second opinion asked, live frames of new cameras", asked)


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
