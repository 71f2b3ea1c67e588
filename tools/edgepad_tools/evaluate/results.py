"""Measures systems, ranks them, and tests each against the best."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepad_tools.evaluate import resampling
from edgepad_tools.evaluate.resampling import ByPerson, Difference
from edgepad_tools.evaluate.scores import Scores
from edgepad_tools.metrics import Figures


class Result(NamedTuple):
    scores: Scores
    figures: Figures
    # None where the frames name no people.
    by_person: ByPerson | None = None
    # None for the best itself, and for a system that scored other frames.
    against_best: dict[str, Difference] | None = None


def ranked(
    systems: Iterable[Scores], by: str, fdrs: Sequence[float], apcers: Sequence[float]
) -> list[Result]:
    def key(result: Result) -> tuple[float, float]:
        figures = result.figures
        errors = (figures.apcer or 0) + (figures.bpcer or 0)
        return (errors, -(figures.auroc or 0)) if by == "acer" else (-(figures.auroc or 0), errors)

    measured = (Result(s, s.measure(fdrs, apcers), _by_person(s)) for s in systems)
    best, *others = sorted(measured, key=key)
    return [best, *(r._replace(against_best=_against(r.scores, best.scores)) for r in others)]


def _by_person(scores: Scores) -> ByPerson | None:
    if not scores.names_people:
        return None
    people = resampling.number_people(scores.subjects, len(scores.values))
    return resampling.by_person(scores.wrong, scores.is_attack, scores.kinds, people)


def _against(scores: Scores, best: Scores) -> dict[str, Difference] | None:
    rows = _same_frames(scores, best)
    if rows is None or (scores.is_attack != best.is_attack[rows]).any():
        return None
    if best.names_people:
        people = resampling.number_people(best.subjects, len(rows))[rows]
    else:
        people = resampling.number_people(scores.subjects, len(rows))
    return resampling.differences(scores.wrong, best.wrong[rows], scores.is_attack, people)


def _same_frames(scores: Scores, other: Scores) -> NDArray[np.intp] | None:
    """The row of `other` for each frame: by name, or by place where a file has no names."""
    if len(scores.values) != len(other.values):
        return None
    if scores.names and other.names and scores.names != other.names:
        places = {name: row for row, name in enumerate(other.names)}
        if len(places) < len(other.names) or places.keys() != set(scores.names):
            return None
        return np.array([places[name] for name in scores.names])
    if not (scores.names and other.names) and scores.kinds and other.kinds:
        attacks = np.flatnonzero(scores.is_attack).tolist()
        if any(scores.kinds[row] != other.kinds[row] for row in attacks):
            return None
    return np.arange(len(scores.values))
