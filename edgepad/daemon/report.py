"""Passes or fails a camera on its trial, and says what to change."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from edgepad.daemon.condition import remedy
from edgepad.daemon.trial import Look, Trial, tally
from edgepad.decision import Reason, Verdict
from edgepad.intervals import wilson

MOST_TURNED_AWAY = 0.10
MOST_ACCUSED = 0.05
_REASONS = {reason.value: reason for reason in Reason}
_ADAPT = (
    "The model is unsure of this camera's living eyes. Collect frames of ten or so people with "
    "'edgepad capture --save site-frames', run 'edgepad adapt site-frames --out site-model', set "
    'model = "site-model" for this camera, and commission it again.'
)


def report_on(camera: str, trial: Trial) -> dict[str, Any]:
    honest, attacks = tally(trial.honest), tally(trial.attacks)
    looks = honest["looks"]
    rates = {
        "turned_away": _rate(looks - honest["live"], looks),
        "accused": _rate(honest["spoof"], looks),
        "attacks_passed": _rate(attacks["live"], attacks["looks"]),
    }
    highest = max(_scores(trial.honest), default=None)
    lowest = min(_scores(trial.attacks), default=None)
    margin = {
        "honest": None if highest is None else trial.threshold - highest,
        "attacks": None if lowest is None else lowest - trial.threshold,
    }
    enough = f"Honest looks: {looks}; at least {trial.needed} are needed"
    findings = [
        {"passed": looks >= trial.needed, "text": enough},
        _within("Honest looks turned away", rates["turned_away"], MOST_TURNED_AWAY),
        _within("Honest looks called spoof", rates["accused"], MOST_ACCUSED),
        _within("Attacks that passed", rates["attacks_passed"], 0),
        *_margin("Highest honest score", highest, trial.threshold),
        *_margin("Lowest attack score", lowest, trial.threshold),
    ]
    adapt = bool(honest["spoof"]) or (highest or 0) > trial.threshold / 2
    return {
        "camera": camera,
        "time": round(time.time(), 3),
        "model": trial.model,
        "threshold": trial.threshold,
        "passed": all(finding["passed"] is not False for finding in findings),
        "replayed": trial.replayed,
        "honest": honest,
        "attacks": attacks,
        "rates": rates,
        "margin": margin,
        "findings": findings,
        "adapt": adapt,
        "advice": list(_advice(trial, highest, adapt)),
    }


def _scores(looks: list[Look]) -> list[float]:
    return [look.score for look in looks if look.score is not None]


def _rate(count: int, total: int) -> dict[str, Any]:
    return {"count": count, "of": total, "interval": wilson(count, total)}


def _within(what: str, rate: dict[str, Any], most: float) -> dict[str, Any]:
    count, total, (low, high) = rate["count"], rate["of"], rate["interval"]
    if not total:
        return {"passed": None, "text": f"{what}: not tried"}
    limit = f"at most {most:.0%} may" if most else "none may"
    text = f"{what}: {count} of {total} (95% interval {low:.0%} to {high:.0%}); {limit}"
    return {"passed": count / total <= most, "text": text}


def _margin(what: str, score: float | None, threshold: float) -> Iterator[dict[str, Any]]:
    if score is not None:
        gap = f"{abs(score - threshold):.3f} {'under' if score < threshold else 'over'}"
        yield {"passed": None, "text": f"{what}: {score:.3f}, {gap} the threshold of {threshold:g}"}


def _advice(trial: Trial, highest: float | None, adapt: bool) -> Iterator[str]:
    if len(trial.honest) < trial.needed:
        yield f"Take at least {trial.needed} honest looks, and look away between them."
    for cause, count in Counter(look.reason for look in trial.honest if look.reason).most_common():
        advice = remedy(_REASONS[cause]) if cause in _REASONS else f"{cause}: look for longer"
        yield f"{count} of the honest looks ended as {advice}."
    if adapt:
        yield _ADAPT
    passed = _scores([look for look in trial.attacks if look.verdict is Verdict.LIVE])
    if passed and highest is not None and min(passed) > highest:
        yield (
            f"A threshold over {highest:.3g} and under {min(passed):.3g} would have stopped these "
            "attacks and no honest look. Set it for this camera, and commission it again."
        )
    elif passed:
        yield (
            "No threshold parts these attacks from the honest looks. Ask for a second factor at "
            "this door, or refit the model with 'edgepad adapt --attacks'."
        )
    if not trial.attacks:
        yield "No attack was tried, so this says nothing of how well the door stops one."
    elif unjudged := tally(trial.attacks)["undecided"]:
        yield f"{unjudged} of the attacks got no verdict. Show them again, in focus."
    if trial.replayed:
        yield "These were recordings. Commission the real camera, with people."
