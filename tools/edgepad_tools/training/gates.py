"""Fits the quality gates on validation eyes, damaged in every way and to every degree."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from tqdm import tqdm

from edgepad.backends import Runtime
from edgepad.decision import ATTACK_KINDS, Reason
from edgepad.images import Grey
from edgepad.location import Lids
from edgepad.model import Gates, ModelFolder
from edgepad.pipeline import Pipeline
from edgepad.quality import LEAST_ACCUSING_SCORE, Quality, faults_of
from edgepad_tools.simulate import simulate
from edgepad_tools.simulate.harms import HARMS, with_lids
from edgepad_tools.training.footage import Eyes
from edgepad_tools.training.locator import MIN_SCANNED_RADIUS

# No fit goes past these: an iris beyond them is of no use to a matcher, or was never learnt.
LOOSEST = Gates(
    min_presence=0.5,
    min_radius=35,
    min_in_frame=0.5,
    min_brightness=10,
    max_brightness=235,
    min_usable_area=0.4,
    max_blur=1.25,
    max_noise=1.25,
    min_sharpness=0.1,
    max_clipped=0.3,
    max_haze=0.65,
    max_live_haze=0.65,
    max_gaze=0.4,
    max_tilt=0.6,
    max_paint=0.5,
    min_scanned_radius=MIN_SCANNED_RADIUS,
    accuse_from={},
)
_FITTED = (
    *("min_brightness", "max_brightness", "max_clipped", "max_haze", "max_blur", "max_noise"),
    *("max_gaze", "max_tilt", "min_usable_area"),
)
# Faults that an attack brings with it, and that the harms reproduce.
_SURMOUNTABLE = (Reason.TOO_BRIGHT, Reason.HAZY, Reason.BLURRED, Reason.NOISY, Reason.TORN)
# A gate closes where this share of the verdicts, live or attack, goes wrong.
_ERRORS_AT_A_GATE, _GROUP = 0.1, 30
# But it lets this share of undamaged living eyes through, with this much to spare.
_LIVING_PASSED, _SPARE = 0.997, 1.1
# Lids are only estimated, so their gate rises until it stops this share of eyes 31% visible.
_TOO_NARROW, _NARROW_STOPPED, _MOST_AREA_NEEDED = Lids(0, 0.5), 0.985, 0.5
_MAX_EYES = 700
MIN_TRIALS = 100
_MOST_ACCUSING_SCORE = 0.99
_NEVER_ACCUSED = 0.99


class Trial(NamedTuple):
    quality: Quality
    score: float
    is_live: bool
    is_harmed: bool


def fit_gates(model: ModelFolder, runtime: Runtime, eyes: Eyes) -> Gates:
    pipeline, gates = Pipeline(model, runtime), model.spec.gates
    narrowed = (pipeline.locator.locate(with_lids(eye, _TOO_NARROW)) for _, eye in eyes[:_MAX_EYES])
    areas = [eye.lids.usable_area for eye in narrowed if eye]
    if len(areas) >= MIN_TRIALS:
        needed = min(round(float(np.quantile(areas, _NARROW_STOPPED)), 3), _MOST_AREA_NEEDED)
        gates = replace(gates, min_usable_area=max(needed, gates.min_usable_area))
    trials = list(_trials(pipeline, eyes, model.spec.threshold))
    return gates_from(trials, gates, model.spec.threshold)


def gates_from(trials: Sequence[Trial], loosest: Gates, threshold: float) -> Gates:
    usable = [trial for trial in trials if not faults_of(trial.quality, loosest)]
    if len(usable) < MIN_TRIALS:
        return loosest
    limits = {gate: _limit(gate, usable, loosest, threshold) for gate in _FITTED}
    living = [trial.quality.haze for trial in usable if trial.is_live and not trial.is_harmed]
    limits["max_live_haze"] = min(round(living_limit(np.array(living)), 3), limits["max_haze"])
    gates = replace(loosest, **limits)
    return replace(gates, accuse_from=_accusing_scores(trials, gates))


def _limit(gate: str, trials: Sequence[Trial], loosest: Gates, threshold: float) -> float:
    side, _, measure = gate.partition("_")
    sign = 1 if side == "max" else -1
    badness = np.array([sign * getattr(trial.quality, measure) for trial in trials])
    is_live = np.array([trial.is_live for trial in trials])
    is_wrong = is_live == np.array([trial.score >= threshold for trial in trials])
    limit = outermost = sign * getattr(loosest, gate)
    for rows in (is_live, ~is_live):
        order = np.flatnonzero(rows)[badness[rows].argsort(kind="stable")]
        # In groups, so that no gate hangs on a frame or two at the far end.
        groups = np.array_split(order, max(len(order) // _GROUP, 1)) if len(order) else []
        middles = np.array([np.median(badness[group]) for group in groups])
        errors = isotonic_regression([is_wrong[group].mean() for group in groups]).x
        limit = middles[errors > _ERRORS_AT_A_GATE].min(initial=limit)
    living = badness[is_live & ~np.array([trial.is_harmed for trial in trials])]
    return float(f"{sign * min(max(limit, living_limit(living, sign)), outermost):.3g}")


def living_limit(badness: NDArray[np.float64], sign: int = 1) -> float:
    """What nearly all undamaged living eyes stay under. `sign` is -1 for a negated measure."""
    return float(np.quantile(badness, _LIVING_PASSED) * _SPARE**sign) if len(badness) else np.inf


def _accusing_scores(trials: Sequence[Trial], gates: Gates) -> dict[Reason, float]:
    """For each fault, a score that hardly any living eye with that fault reached."""
    scores: dict[Reason, list[float]] = {reason: [] for reason in _SURMOUNTABLE}
    for trial in trials:
        faults = faults_of(trial.quality, gates)
        if trial.is_live and set(faults) <= scores.keys():
            for fault in set(faults):
                scores[fault].append(trial.score)
    reached = {
        fault: float(np.quantile(seen, _NEVER_ACCUSED, method="higher"))
        for fault, seen in scores.items()
        if len(seen) >= MIN_TRIALS
    }
    return {
        fault: max(round(score + 0.001, 3), LEAST_ACCUSING_SCORE)
        for fault, score in reached.items()
        if score < _MOST_ACCUSING_SCORE
    }


def _trials(pipeline: Pipeline, eyes: Eyes, threshold: float) -> Iterator[Trial]:
    """Only frames that are right as they are get harmed, so that every error is the harm's."""

    def trial(pixels: Grey, is_live: bool, is_harmed: bool) -> Trial | None:
        if not (eye := pipeline.locator.locate(pixels)):
            return None
        reading, quality = pipeline.examine(pixels, eye, {})
        return Trial(
            quality, pipeline.reconsider(pixels, eye, reading, {}).score, is_live, is_harmed
        )

    rng, stride = np.random.default_rng(0), -(-len(eyes) // _MAX_EYES)
    for index, (sample, eye) in enumerate(tqdm(eyes, "fitting gates", disable=None)):
        frames = [(eye, sample.is_live)]
        if sample.is_live and index % stride == 0:
            kind = ATTACK_KINDS[index // stride % len(ATTACK_KINDS)]
            frames.append((simulate(eye, kind, rng, whole_frame=True, camera=False), False))
        for frame, is_live in frames:
            if not (clean := trial(frame.pixels, is_live, False)):
                continue
            yield clean
            if index % stride or (clean.score < threshold) != is_live:
                continue
            # At every strength: with one drawn for each eye, the fitted scores vary twice as much.
            for apply, strengths in HARMS.values():
                harmed = (apply(frame.pixels, frame.iris, amount, rng) for amount in strengths)
                yield from filter(None, (trial(pixels, is_live, True) for pixels in harmed))
