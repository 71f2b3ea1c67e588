"""Kinds of spoof that a site answers by asking for a second factor, and not with an alarm."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from edgepad.decision import ATTACK_KINDS, Decision, Judgement, Reason, Verdict
from edgepad.errors import EdgepadError


def check_kinds(kinds: Iterable[str]) -> None:
    for kind in kinds:
        if kind not in ATTACK_KINDS:
            raise EdgepadError(
                f"second_factor has {kind!r}; give a list of kinds from {', '.join(ATTACK_KINDS)}"
            )


def is_excused(decisions: Iterable[Decision], kinds: Collection[str]) -> bool:
    """Only if every spoof is of these kinds: a lens in one eye excuses no print beside it."""
    eyes: list[Decision | Judgement] = []
    for decision in decisions:
        eyes += decision.eyes or [decision]
    shown = {eye.attack for eye in eyes if eye.verdict is Verdict.SPOOF}
    return bool(shown) and shown.issubset(kinds)


def excuse(decision: Decision) -> Decision:
    """For answers only. A fuser must get the spoof itself, as an undecided frame has no vote."""
    if decision.verdict is not Verdict.SPOOF:
        return decision
    verdict, reason = Verdict.UNDECIDED, Reason.SECOND_FACTOR
    eyes = tuple(
        eye._replace(verdict=verdict, score=None, reason=reason)
        if eye.verdict is Verdict.SPOOF
        else eye
        for eye in decision.eyes
    )
    return replace(decision, verdict=verdict, score=None, reason=reason, eyes=eyes)
