"""ISO 30107-3 figures. High scores mean attack; NaN or None is a non-response.

As in LivDet, a score at the threshold is an attack verdict, and so is a non-response.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edgepad.errors import EdgepadError
from edgepad.intervals import wilson as wilson
from edgepad.text import natural_key

Floats = NDArray[np.float64]
Names = Sequence[str | None]

UNSPECIFIED = "unspecified"
FALSE_DETECTION_RATES = (0.001, 0.002, 0.01, 0.05)
FIXED_APCERS = (0.01, 0.05, 0.1)
MAX_GROUPS = 1000


class Rate(Struct, frozen=True):
    """`count` of `total`, with its 95% Wilson interval. `value` is None for a total of 0."""

    count: int
    total: int
    value: float | None
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int) -> Rate:
        return cls(count, total, count / total if total else None, *wilson(count, total))

    @classmethod
    def among(cls, flags: NDArray[np.bool_]) -> Rate:
        return cls.of(int(flags.sum()), len(flags))

    @property
    def details(self) -> list[str]:
        shown = [f"{self.count:,}/{self.total:,}", f"{self.low:.2%}-{self.high:.2%}"]
        return shown if self.total else []

    def __str__(self) -> str:
        return "-" if self.value is None else f"{self.value:.2%} ({'; '.join(self.details)})"


class OperatingPoint(Struct, frozen=True):
    """The best `rate` at any threshold that keeps the other error at or under `at`.

    `supported` is false if that error is counted on fewer than `needs` frames: by the rule of
    three, even no errors among fewer would not show a rate so low. `threshold` gives the
    rate; it is None where too many live frames have the top score, or no response.
    """

    at: float
    rate: Rate
    needs: int
    supported: bool
    threshold: float | None


class Errors(Struct, frozen=True):
    apcer: Rate
    bpcer: Rate
    non_response: Rate
    auroc: float | None


class Worst(Struct, frozen=True):
    """The highest rate of any attack kind, and the kinds that have it: none, if it is 0."""

    value: float
    kinds: list[str]

    @classmethod
    def of(cls, rates: Mapping[str, Rate]) -> Worst | None:
        value = max((rate.value for rate in rates.values() if rate.value is not None), default=None)
        if value is None:
            return None
        return cls(value, [kind for kind, rate in rates.items() if value and rate.value == value])


class Iso(Struct, frozen=True):
    """No kinds are pooled, and non-responses are no verdicts: they have rates of their own."""

    apcer: Worst | None
    apnrr: Worst | None
    bpcer: Rate
    bpnrr: Rate
    apcer_by_kind: dict[str, Rate]
    apnrr_by_kind: dict[str, Rate]


class Figures(Struct, frozen=True):
    """Rates are fractions, or None where the set lacks the class that they need."""

    threshold: float
    apcer: float | None
    bpcer: float | None
    acer: float | None
    auroc: float | None
    eer: float | None
    # Where APCER and BPCER come closest.
    eer_threshold: float | None
    d_prime: float | None
    non_response_rate: float | None
    worst_kind: str | None
    worst_apcer: float | None
    counts: Errors
    answered: Errors
    live_non_response: Rate
    attack_non_response: Rate
    iso: Iso
    # Each kind of attack against all the live frames.
    by_kind: dict[str, Errors]
    by_sensor: dict[str, Errors]
    by_column: dict[str, dict[str, Errors]]
    tdr_at_fdr: list[OperatingPoint]
    bpcer_at_apcer: list[OperatingPoint]
    bpcer_at_worst_apcer: list[OperatingPoint]


def measure(
    is_attack: Sequence[bool] | NDArray[Any],
    scores: Sequence[float | None] | NDArray[Any],
    kinds: Names | None = None,
    sensors: Names | None = None,
    threshold: float = 0.5,
    false_detection_rates: Sequence[float] = FALSE_DETECTION_RATES,
    fixed_apcers: Sequence[float] = FIXED_APCERS,
    columns: Mapping[str, Names] | None = None,
) -> Figures:
    """Every figure, from one entry a frame in the first four arguments and in `columns`."""
    attack = np.asarray(is_attack, bool)
    raw = np.asarray(scores, np.float64)
    silent = np.isnan(raw)
    filled = fill_non_responses(raw, threshold)
    live, attacks = np.sort(filled[~attack]), np.sort(filled[attack])

    def errors(rows: NDArray[Any]) -> Errors:
        own, is_own_attack = filled[rows], attack[rows]
        classes = np.sort(own[~is_own_attack]), np.sort(own[is_own_attack])
        return _errors(*classes, silent[rows], threshold)

    def by_group(names: Names | None, what: str) -> dict[str, Errors]:
        return {name: errors(own) for name, own in groups(names, np.arange(len(raw)), what).items()}

    kind_rows = groups(kinds, np.flatnonzero(attack), "attack kinds")
    kind_scores = {kind: np.sort(filled[rows]) for kind, rows in kind_rows.items()}
    by_kind = {
        kind: _errors(live, kind_scores[kind], silent[rows], threshold)
        for kind, rows in kind_rows.items()
    }
    worst = Worst.of({kind: found.apcer for kind, found in by_kind.items()})
    counts = _errors(live, attacks, silent, threshold)
    answered = errors(~silent) if silent.any() else counts
    live_non_response = Rate.among(silent[~attack])
    ladder = _Ladder(live, attacks)
    apcer, bpcer = counts.apcer.value, counts.bpcer.value
    if not (both := bool(len(live) and len(attacks))):
        false_detection_rates = fixed_apcers = ()
    eer, eer_threshold = _eer(ladder) if both else (None, None)
    return Figures(
        threshold=threshold,
        apcer=apcer,
        bpcer=bpcer,
        acer=None if apcer is None or bpcer is None else (apcer + bpcer) / 2,
        auroc=counts.auroc,
        eer=eer,
        eer_threshold=eer_threshold,
        d_prime=_d_prime(live, attacks) if both else None,
        non_response_rate=counts.non_response.value,
        worst_kind=worst.kinds[0] if worst and worst.kinds else None,
        worst_apcer=worst.value if worst else None,
        counts=counts,
        answered=answered,
        live_non_response=live_non_response,
        attack_non_response=Rate.among(silent[attack]),
        iso=_iso(by_kind, answered.bpcer, live_non_response),
        by_kind=by_kind,
        by_sensor=by_group(sensors, "sensors") if any(sensors or ()) else {},
        by_column={
            name: by_group(cells, f"values of {name!r}") for name, cells in (columns or {}).items()
        },
        tdr_at_fdr=[_tdr_at(ladder, at) for at in false_detection_rates],
        bpcer_at_apcer=[_bpcer_at(ladder, [attacks], at) for at in fixed_apcers],
        bpcer_at_worst_apcer=[
            _bpcer_at(ladder, [*kind_scores.values()], at) for at in fixed_apcers
        ],
    )


def fill_non_responses(scores: Floats, threshold: float) -> Floats:
    """A non-response scores 1, or more where the scale runs past 1."""
    silent = np.isnan(scores)
    return np.where(silent, scores[~silent].max(initial=max(1.0, threshold)), scores)


def error_curve(live: Floats, attacks: Floats) -> tuple[Floats, Floats]:
    """BPCER and APCER at every threshold, from the lowest up, given sorted scores."""
    thresholds = np.append(np.union1d(live, attacks), np.inf)
    rejected = len(live) - np.searchsorted(live, thresholds)
    return rejected / len(live), np.searchsorted(attacks, thresholds) / len(attacks)


def groups(names: Names | None, rows: NDArray[Any], what: str) -> dict[str, NDArray[Any]]:
    """Those of `rows` that bear each name."""
    found = defaultdict(list)
    for row in rows.tolist():
        found[(names and names[row]) or UNSPECIFIED].append(row)
    if len(found) > MAX_GROUPS:
        raise EdgepadError(
            f"there are {len(found):,} {what}, and the limit is {MAX_GROUPS:,}; "
            "group them, or check that the columns are in the right order"
        )
    return {name: np.array(found[name]) for name in sorted(found, key=natural_key)}


def _errors(live: Floats, attacks: Floats, silent: NDArray[np.bool_], threshold: float) -> Errors:
    pairs = len(live) * len(attacks)
    # Ranks from both sides of a tie, so that ties count half.
    twice_won = np.searchsorted(live, attacks).sum() + np.searchsorted(live, attacks, "right").sum()
    return Errors(
        Rate.of(_below(attacks, threshold), len(attacks)),
        Rate.of(len(live) - _below(live, threshold), len(live)),
        Rate.among(silent),
        int(twice_won) / (2 * pairs) if pairs else None,
    )


def _below(ordered: Floats, threshold: float) -> int:
    return int(np.searchsorted(ordered, threshold))


def _iso(by_kind: Mapping[str, Errors], bpcer: Rate, bpnrr: Rate) -> Iso:
    apnrr = {kind: found.non_response for kind, found in by_kind.items()}
    apcer = {
        kind: Rate.of(found.apcer.count, found.apcer.total - found.non_response.count)
        for kind, found in by_kind.items()
    }
    return Iso(Worst.of(apcer), Worst.of(apnrr), bpcer, bpnrr, apcer, apnrr)


class _Ladder:
    """The distinct scores. Every threshold between two of them gives the same verdicts."""

    def __init__(self, live: Floats, attacks: Floats) -> None:
        self.live, self.attacks, self.rungs = live, attacks, np.union1d(live, attacks)

    def accepting(self, rungs: int) -> float | None:
        """A short number that accepts the lowest `rungs` scores and no others."""
        high = float(self.rungs[rungs]) if rungs < len(self.rungs) else 1.0
        low = float(self.rungs[rungs - 1]) if rungs else 0.0
        if low >= high:
            return None if rungs else high
        middles = (round((low + high) / 2, digits) for digits in range(1, 18))
        return next((middle for middle in middles if low < middle < high), high)


def _eer(ladder: _Ladder) -> tuple[float, float | None]:
    bpcer, apcer = error_curve(ladder.live, ladder.attacks)
    closest = int(abs(apcer - bpcer).argmin())
    return float(np.interp(0, apcer - bpcer, apcer)), ladder.accepting(closest)


def _d_prime(live: Floats, attacks: Floats) -> float | None:
    if live[0] == live[-1] and attacks[0] == attacks[-1]:
        return None
    spread = math.sqrt((live.var() + attacks.var()) / 2)
    return float(attacks.mean() - live.mean()) / spread if spread else None


def _tdr_at(ladder: _Ladder, at: float) -> OperatingPoint:
    live, attacks = ladder.live, ladder.attacks
    highest_accepted = live[-1 - _allowed_errors(at, len(live))]
    detected = len(attacks) - int(np.searchsorted(attacks, highest_accepted, "right"))
    threshold = ladder.accepting(_below(ladder.rungs, highest_accepted) + 1)
    return _point(at, Rate.of(detected, len(attacks)), len(live), threshold)


def _bpcer_at(ladder: _Ladder, kinds: Sequence[Floats], at: float) -> OperatingPoint:
    lowest_caught = min(attacks[_allowed_errors(at, len(attacks))] for attacks in kinds)
    rejected = Rate.among(ladder.live >= lowest_caught)
    threshold = ladder.accepting(_below(ladder.rungs, lowest_caught))
    return _point(at, rejected, min(map(len, kinds)), threshold)


def _allowed_errors(rate: float, total: int) -> int:
    # Rounded first: 0.29 * 100 falls just short of 29.
    return min(math.floor(round(rate * total, 6)), total - 1)


def _point(at: float, rate: Rate, frames: int, threshold: float | None) -> OperatingPoint:
    needs = math.ceil(round(3 / at, 6))
    return OperatingPoint(at, rate, needs, frames >= needs, threshold)
