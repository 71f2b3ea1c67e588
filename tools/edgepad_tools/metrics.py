"""ISO 30107-3 figures. High scores mean attack; NaN or None is a non-response.

As in LivDet, a score at the threshold is an attack verdict, and so is a non-response.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edgepad.errors import EdgepadError
from edgepad.text import natural_key

Floats = NDArray[np.float64]
Names = Sequence[str | None]

UNSPECIFIED = "unspecified"
FALSE_DETECTION_RATES = (0.001, 0.002, 0.01, 0.05)
FIXED_APCERS = (0.01, 0.05, 0.1)
MAX_GROUPS = 1000
_Z95 = 1.959963984540054


class Rate(Struct, frozen=True):
    """`count` of `total`, with its 95% Wilson interval. `value` is None for a total of 0."""

    count: int
    total: int
    value: float | None
    low: float
    high: float

    @classmethod
    def of(cls, count: int, total: int) -> "Rate":
        return cls(count, total, count / total if total else None, *wilson(count, total))

    @classmethod
    def among(cls, flags: NDArray[np.bool_]) -> "Rate":
        return cls.of(int(flags.sum()), len(flags))

    def __str__(self) -> str:
        if self.value is None:
            return "-"
        return f"{self.value:.2%} ({self.count:,}/{self.total:,}; {self.low:.2%}-{self.high:.2%})"


class OperatingPoint(Struct, frozen=True):
    """The best `rate` at any threshold that keeps the other error at or under `at`.

    `supported` is false if that error is counted on fewer than `needs` frames: by the rule of
    three, even no errors among fewer would not show a rate so low.
    """

    at: float
    rate: Rate
    needs: int
    supported: bool


class Errors(Struct, frozen=True):
    apcer: Rate
    bpcer: Rate
    non_response: Rate
    auroc: float | None


class Figures(Struct, frozen=True):
    """Rates are fractions, or None where the set lacks the class that they need."""

    threshold: float
    apcer: float | None
    bpcer: float | None
    acer: float | None
    auroc: float | None
    eer: float | None
    d_prime: float | None
    non_response_rate: float | None
    worst_kind: str | None
    worst_apcer: float | None
    counts: Errors
    answered: Errors
    live_non_response: Rate
    attack_non_response: Rate
    # Each kind of attack against all the live frames.
    by_kind: dict[str, Errors]
    by_sensor: dict[str, Errors]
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
) -> Figures:
    """Every figure, from one entry a frame in each of the first four arguments."""
    attack = np.asarray(is_attack, bool)
    raw = np.asarray(scores, np.float64)
    silent = np.isnan(raw)
    filled = fill_non_responses(raw, threshold)
    live, attacks = np.sort(filled[~attack]), np.sort(filled[attack])

    def errors(rows: NDArray[Any]) -> Errors:
        own, is_own_attack = filled[rows], attack[rows]
        classes = np.sort(own[~is_own_attack]), np.sort(own[is_own_attack])
        return _errors(*classes, silent[rows], threshold)

    kind_rows = groups(kinds, np.flatnonzero(attack), "attack kinds")
    kind_scores = {kind: np.sort(filled[rows]) for kind, rows in kind_rows.items()}
    by_kind = {
        kind: _errors(live, kind_scores[kind], silent[rows], threshold)
        for kind, rows in kind_rows.items()
    }
    sensor_rows = groups(sensors, np.arange(len(raw)), "sensors") if any(sensors or ()) else {}
    worst = max(by_kind, key=lambda kind: by_kind[kind].apcer.value or 0, default=None)
    counts = _errors(live, attacks, silent, threshold)
    apcer, bpcer = counts.apcer.value, counts.bpcer.value
    if not (both := bool(len(live) and len(attacks))):
        false_detection_rates = fixed_apcers = ()
    return Figures(
        threshold=threshold,
        apcer=apcer,
        bpcer=bpcer,
        acer=None if apcer is None or bpcer is None else (apcer + bpcer) / 2,
        auroc=counts.auroc,
        eer=_eer(live, attacks) if both else None,
        d_prime=_d_prime(live, attacks) if both else None,
        non_response_rate=counts.non_response.value,
        worst_kind=worst,
        worst_apcer=None if worst is None else by_kind[worst].apcer.value,
        counts=counts,
        answered=errors(~silent) if silent.any() else counts,
        live_non_response=Rate.among(silent[~attack]),
        attack_non_response=Rate.among(silent[attack]),
        by_kind=by_kind,
        by_sensor={sensor: errors(rows) for sensor, rows in sensor_rows.items()},
        tdr_at_fdr=[_tdr_at(live, attacks, at) for at in false_detection_rates],
        bpcer_at_apcer=[_bpcer_at(live, [attacks], at) for at in fixed_apcers],
        bpcer_at_worst_apcer=[_bpcer_at(live, [*kind_scores.values()], at) for at in fixed_apcers],
    )


def wilson(count: int, total: int) -> tuple[float, float]:
    """The 95% interval of a rate."""
    if not total:
        return 0.0, 1.0
    square = _Z95**2
    centre = (count + square / 2) / (total + square)
    reach = _Z95 * math.sqrt(count * (total - count) / total + square / 4) / (total + square)
    return centre - reach if count else 0.0, centre + reach if count < total else 1.0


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
            "check that the columns are in the right order"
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


def _eer(live: Floats, attacks: Floats) -> float:
    bpcer, apcer = error_curve(live, attacks)
    return float(np.interp(0, apcer - bpcer, apcer))


def _d_prime(live: Floats, attacks: Floats) -> float | None:
    if live[0] == live[-1] and attacks[0] == attacks[-1]:
        return None
    spread = math.sqrt((live.var() + attacks.var()) / 2)
    return float(attacks.mean() - live.mean()) / spread if spread else None


def _tdr_at(live: Floats, attacks: Floats, at: float) -> OperatingPoint:
    highest_accepted = live[-1 - _allowed_errors(at, len(live))]
    detected = len(attacks) - int(np.searchsorted(attacks, highest_accepted, "right"))
    return _point(at, Rate.of(detected, len(attacks)), len(live))


def _bpcer_at(live: Floats, kinds: Sequence[Floats], at: float) -> OperatingPoint:
    threshold = min(attacks[_allowed_errors(at, len(attacks))] for attacks in kinds)
    rejected = len(live) - _below(live, threshold)
    return _point(at, Rate.of(rejected, len(live)), min(map(len, kinds)))


def _allowed_errors(rate: float, total: int) -> int:
    # Rounded first: 0.29 * 100 falls just short of 29.
    return min(math.floor(round(rate * total, 6)), total - 1)


def _point(at: float, rate: Rate, frames: int) -> OperatingPoint:
    needs = math.ceil(round(3 / at, 6))
    return OperatingPoint(at, rate, needs, frames >= needs)
