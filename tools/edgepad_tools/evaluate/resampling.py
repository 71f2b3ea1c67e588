"""Intervals and paired tests whose unit is the person, since one person's frames err together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edgepad_tools.metrics import Floats, Names, groups

Flags = NDArray[np.bool_]
People = NDArray[np.intp]

DRAWS = 20_000


class Estimate(Struct, frozen=True):
    """A rate, with its 95% interval."""

    value: float
    low: float
    high: float
    people: int


class Difference(Estimate, frozen=True):
    """One system's rate less another's. `p` is the chance of so wide a gap between equals."""

    p: float


class ByPerson(Struct, frozen=True):
    rates: dict[str, Estimate]
    apcer_by_kind: dict[str, Estimate]


def number_people(subjects: Names | None, frames: int) -> People:
    """A frame that names nobody is a person of its own."""
    if subjects is None:
        return np.arange(frames)
    seen: dict[str | int, int] = {}
    return np.array([seen.setdefault(name or at, len(seen)) for at, name in enumerate(subjects)])


def by_person(wrong: Flags, is_attack: Flags, kinds: Names | None, people: People) -> ByPerson:
    def estimate(classes: Sequence[NDArray[Any]]) -> Estimate:
        return _estimate(_tally(wrong, classes, people), least=0)

    kind_rows = groups(kinds, np.flatnonzero(is_attack), "attack kinds")
    return ByPerson(
        {rate: estimate(classes) for rate, classes in _classes(is_attack).items()},
        {kind: estimate([rows]) for kind, rows in kind_rows.items()},
    )


def differences(
    wrong: Flags, other_wrong: Flags, is_attack: Flags, people: People
) -> dict[str, Difference]:
    gaps, found = wrong.astype(int) - other_wrong, {}
    for rate, classes in _classes(is_attack).items():
        tally = _tally(gaps, classes, people)
        gap = _estimate(tally, least=-1)
        found[rate] = Difference(gap.value, gap.low, gap.high, gap.people, _p_value(tally))
    return found


class _Tally(Struct):
    """A row for each sort of person, and a column for each class.

    People with the same counts are drawn as one, so that a million cost little more than ten.
    """

    errors: Floats
    frames: Floats
    alike: NDArray[np.intp]


def _classes(is_attack: Flags) -> dict[str, list[NDArray[np.intp]]]:
    """Each rate is the mean, over its classes, of the share of frames that are wrong."""
    attacks, live = np.flatnonzero(is_attack), np.flatnonzero(~is_attack)
    rates = {"apcer": [attacks], "bpcer": [live], "acer": [attacks, live]}
    return {rate: classes for rate, classes in rates.items() if all(map(len, classes))}


def _tally(errors: NDArray[Any], classes: Sequence[NDArray[Any]], people: People) -> _Tally:
    present = np.unique(people[np.concatenate(classes)])
    owners = [np.searchsorted(present, people[rows]) for rows in classes]
    columns = [
        *(np.bincount(o, errors[r], len(present)) for o, r in zip(owners, classes, strict=True)),
        *(np.bincount(own, minlength=len(present)) for own in owners),
    ]
    # As np.unique(axis=0), which takes many times as long.
    counts = np.column_stack(columns)[np.lexsort(columns)]
    starts = np.flatnonzero(np.r_[True, np.diff(counts, axis=0).any(axis=1)])
    wrong, frames = np.hsplit(counts[starts], 2)
    return _Tally(wrong, frames, np.diff(starts, append=len(counts)))


def _estimate(tally: _Tally, least: int) -> Estimate:
    """Rubin's Bayesian bootstrap, which weighs people at random, with Jeffreys' prior.

    The prior is half a person whose frames all count 1, and half a one whose frames count `least`.
    Without it, a set with no errors would claim that there can be none.
    """
    rng = np.random.default_rng(0)
    total = tally.alike @ tally.frames
    usual = total / (tally.alike @ (tally.frames > 0))
    worst, best = rng.standard_gamma(0.5, (2, DRAWS, len(total))) * usual
    errors, frames = worst + least * best, worst + best
    for own_errors, own_frames, alike in zip(tally.errors, tally.frames, tally.alike, strict=True):
        weights = rng.standard_gamma(alike, (DRAWS, 1))
        errors += weights * own_errors
        frames += weights * own_frames
    value = float(np.mean(tally.alike @ tally.errors / total))
    low, high = np.quantile((errors / frames).mean(axis=1), (0.025, 0.975)).tolist()
    return Estimate(value, min(low, value), max(high, value), int(tally.alike.sum()))


def _p_value(tally: _Tally) -> float:
    """Two-sided, by swapping the systems for people at random: McNemar's test, for clusters."""
    rng = np.random.default_rng(0)
    shares = (tally.errors / (tally.alike @ tally.frames)).sum(axis=1)
    swapped = np.zeros(DRAWS)
    for share, alike in zip(shares, tally.alike, strict=True):
        swapped += share * (2 * rng.binomial(alike, 0.5, DRAWS) - alike)
    as_wide = abs(swapped) >= abs(shares @ tally.alike) - 1e-12
    return (int(as_wide.sum()) + 1) / (DRAWS + 1)
