"""Refits the head, measures it on frames that it has not seen, and says whether it may be used."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from edgepad.model import ModelFolder, ModelSpec
from edgepad_tools.adapt.evidence import LIVE, VARIED, Evidence, gather
from edgepad_tools.adapt.site import assign_folds
from edgepad_tools.labelled import Sample
from edgepad_tools.metrics import Rate
from edgepad_tools.packaging.folder import descended, write_model
from edgepad_tools.refit import refit

_STIFFNESS = 1e-4
# How much the attacks weigh in the fit, where the live frames and their variants weigh 1 each.
_STRICTNESSES = (2, 3, 4, 6, 8, 12, 16, 32)


class Change(NamedTuple):
    """Errors: live frames rejected, or attacks let through."""

    before: Rate
    after: Rate


class Adaptation(NamedTuple):
    # Fitted on every frame.
    spec: ModelSpec
    # By kind of frame, each scored by a head that was fitted without it.
    held_out: dict[str, Change]
    # The kinds of attack that get through more often than they did.
    laxer: list[str]

    @property
    def acer(self) -> tuple[float, float]:
        """Before and after, with the attacks pooled."""
        attacks = [change for kind, change in self.held_out.items() if kind != LIVE]
        before, after = (
            (live.count / live.total + sum(r.count for r in rates) / sum(r.total for r in rates))
            / 2
            for live, *rates in zip(self.held_out[LIVE], *attacks, strict=True)
        )
        return before, after

    @property
    def objection(self) -> str | None:
        if self.laxer:
            return (
                f"the refitted model lets more attacks through ({', '.join(self.laxer)}); "
                "check that every live frame shows a bare, living eye"
            )
        before, after = self.acer
        return None if after < before else "refitting gains nothing here; keep the present model"

    def write(self, folder: Path, name: str, source: ModelFolder) -> None:
        """The networks stay as they are, so every back end gains."""
        spec = descended(self.spec, source, "adapted to the frames of a site")
        write_model(folder, replace(spec, name=name), source)


def adapt(
    model: ModelFolder, samples: Sequence[Sample], backend: str, seed: int, jobs: int | None = None
) -> Adaptation:
    # The matrices are small: more threads would only spin.
    with threadpool_limits(1):
        evidence = gather(samples, model, backend, seed, jobs)
        return best_fit(model.spec, evidence, assign_folds(samples))


def best_fit(spec: ModelSpec, evidence: Evidence, folds: NDArray[np.int64]) -> Adaptation:
    """The gentlest fit that meets no objection, or else the one that came nearest.

    Not the lowest ACER: 50 frames hide how many other people a stricter fit would turn away.
    """
    before, row_folds = evidence.accepted(spec), folds[evidence.sources]
    candidates = []
    for strictness in _STRICTNESSES:
        after = np.empty_like(before)
        for fold in np.unique(row_folds):
            unseen = row_folds == fold
            trial = _fitted(spec, evidence.where(~unseen), strictness)
            after[unseen] = evidence.where(unseen).accepted(trial)
        final = _fitted(spec, evidence, strictness)
        held_out = changes(evidence, before, after)
        # The head that gets written must pass too, on the frames that it learnt from.
        checks = *held_out.items(), *changes(evidence, before, evidence.accepted(final)).items()
        laxer = {kind for kind, (old, new) in checks if kind != LIVE and new.count > old.count}
        candidates.append(Adaptation(final, held_out, sorted(laxer)))
        if candidates[-1].objection is None:
            return candidates[-1]
    return min(candidates, key=lambda candidate: (bool(candidate.laxer), candidate.acer))


def changes(
    evidence: Evidence, before: NDArray[np.bool_], after: NDArray[np.bool_]
) -> dict[str, Change]:
    """By kind, from which rows were accepted."""
    errors = [accepted == evidence.is_attack for accepted in (before, after)]
    return {
        kind: Change(*(Rate.among(wrong[evidence.kinds == kind]) for wrong in errors))
        for kind in sorted(set(evidence.kinds.tolist()) - {VARIED})
    }


def _fitted(spec: ModelSpec, evidence: Evidence, strictness: float) -> ModelSpec:
    # Real attacks are few, so they share their weight among themselves, as simulated ones do.
    origins = [kind.split()[0] for kind in evidence.kinds.tolist()]
    sizes = Counter(origins)
    weights = np.where(evidence.is_attack, strictness, 1) / [sizes[origin] for origin in origins]
    allowed = evidence.is_attack[:, None] != (np.array(spec.classes) == "live")
    head, *second = (
        refit(stage.head, features, allowed, weights, _STIFFNESS)
        for stage, features in zip(spec.stages, evidence.by_stage(spec), strict=True)
        if stage.head
    )
    return replace(spec, head=head, opinion=spec.opinion and replace(spec.opinion, head=second[0]))
