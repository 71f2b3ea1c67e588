"""What the network makes of a site's frames, and of attacks simulated on them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edgepad.backends import Runtime
from edgepad.classifier import Classifier, Scorer, joined
from edgepad.decision import Iris
from edgepad.detector import Detector
from edgepad.images import Grey
from edgepad.locator import Locator
from edgepad.model import ModelFolder, ModelSpec
from edgepad.network import open_network
from edgepad.workers import can_fork, map_batches, process_pool, usable_cores
from edgepad_tools.examples import as_taken, simulated_on
from edgepad_tools.eyes import EyeImage, label_eyes, open_locator
from edgepad_tools.labelled import Sample
from edgepad_tools.simulate import ATTACKS, PATCH_REACH

LIVE = "live"
# A live frame through the steps that simulated attacks go through, so that those tell nothing.
VARIED = "varied live"
_ATTACKS_A_KIND, _VARIANTS = 8, 16
# Each holds its own copy of the networks.
_MAX_JOBS = 16


class Evidence(NamedTuple):
    """A row for each crop."""

    # The classifier's, then those of any second opinion.
    features: NDArray[np.float32]
    # LIVE, VARIED, "simulated KIND" or "real KIND".
    kinds: NDArray[np.str_]
    # The index of the sample that it came from.
    sources: NDArray[np.int64]

    @property
    def is_attack(self) -> NDArray[np.bool_]:
        return (self.kinds != LIVE) & (self.kinds != VARIED)

    def where(self, rows: NDArray[np.bool_]) -> Evidence:
        return Evidence(self.features[rows], self.kinds[rows], self.sources[rows])

    def by_stage(self, spec: ModelSpec) -> list[NDArray[np.float32]]:
        widths = [len(stage.head.weights[0]) for stage in spec.stages if stage.head]
        return np.split(self.features, widths[:-1], axis=1)

    def accepted(self, spec: ModelSpec) -> NDArray[np.bool_]:
        """Which rows score as live, by the runtime's own rule."""
        stages = zip(spec.stages, self.by_stage(spec), strict=True)
        scores, *second = (
            [reading.score for reading in map(Scorer(stage, rows.shape[1]).read, rows)]
            for stage, rows in stages
        )
        if rule := spec.opinion:
            pairs = zip(scores, second[0], strict=True)
            scores = [joined(a, b) if rule.is_asked(a, 0) else a for a, b in pairs]
        return np.array(scores) < spec.threshold


def usable(
    samples: Sequence[Sample], model: ModelFolder, backend: str
) -> tuple[list[Sample], Counter[str]]:
    """The samples that get a verdict, and how many got none for each reason."""
    detector = Detector(model.path, backend=backend)
    reasons = [detector.check(sample.path).reason for sample in samples]
    kept = [sample for sample, reason in zip(samples, reasons, strict=True) if reason is None]
    return kept, Counter(reason.value for reason in reasons if reason)


def gather(
    samples: Sequence[Sample], model: ModelFolder, backend: str, seed: int, jobs: int | None = None
) -> Evidence:
    """The same for any number of `jobs`, since each sample has a seed of its own."""
    jobs = min(jobs or usable_cores(), len(samples), _MAX_JOBS)
    work = partial(_evidence_of, model.path, backend, seed)
    with process_pool(jobs, can_fork(())) as pool:
        done = map_batches(work, enumerate(samples), pool, 1, 2 * jobs)
        parts = [part for (part,) in tqdm(done, "simulating", len(samples), disable=None) if part]
    return Evidence(*map(np.concatenate, zip(*parts, strict=True)))


@cache
def _opened(path: Path, backend: str) -> tuple[ModelSpec, Locator, list[Classifier]]:
    """Once in each worker."""
    model, runtime = ModelFolder.open(path), Runtime(backend)
    stages = model.spec.stages
    classifiers = [Classifier(open_network(model, s.classifier, runtime), s) for s in stages]
    return model.spec, open_locator(path), classifiers


def _evidence_of(path: Path, backend: str, seed: int, item: tuple[int, Sample]) -> Evidence | None:
    (index, sample), (spec, locator, classifiers) = item, _opened(path, backend)
    whole_frame = any(s.crop.region == "frame" or s.crop.radii > PATCH_REACH for s in spec.stages)
    rng, features, kinds = np.random.default_rng((seed, index)), [], []
    for _, eye in label_eyes([sample], locator):
        for kind, pixels, iris in _views(sample, eye, rng, whole_frame):
            for classifier in classifiers:
                classifier.crop(pixels, iris)
            features.append(np.concatenate([each.read().features for each in classifiers]))
            kinds.append(kind)
    if not kinds:
        return None
    return Evidence(np.array(features), np.array(kinds), np.full(len(kinds), index))


def _views(
    sample: Sample, eye: EyeImage, rng: np.random.Generator, whole_frame: bool
) -> Iterator[tuple[str, Grey, Iris]]:
    yield LIVE if sample.is_live else f"real {as_taken(sample, eye).kind}", eye.pixels, eye.iris
    if not sample.is_live:
        return
    for kind, count in ({LIVE: _VARIANTS} | dict.fromkeys(ATTACKS, _ATTACKS_A_KIND)).items():
        for turn in range(count):
            # Half keep this camera's tone and focus; half get a random camera's.
            seen = simulated_on(sample, eye, kind, rng, whole_frame, camera=turn % 2 == 1).eye
            (x, y, r), (dx, dy, dr) = seen.iris, rng.normal(0, 0.03, 3).tolist()
            circle = Iris(x + dx * r, y + dy * r, r * math.exp(dr))
            yield VARIED if kind == LIVE else f"simulated {kind}", seen.pixels, circle
