"""The eyes of one capture, each with its own judgement."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edgepad.decision import Decision, Eye, Judgement, Verdict
from edgepad.images import Grey

# No frame is surer than these log-odds, so that one cannot outweigh many.
MAX_MARGIN = 4.0
_LEAST_CHANCE = 1e-12


class Channel(NamedTuple):
    """Positions can be compared only within the pictures of one sensor."""

    eye: Eye | None
    # Among the capture's frames with that name, or with none.
    place: int


class Sighting(NamedTuple):
    channel: Channel
    decision: Decision
    eye: Judgement
    pixels: Grey | None = None

    @property
    def is_spoof(self) -> bool:
        return self.eye.verdict is Verdict.SPOOF

    @property
    def is_live(self) -> bool:
        """Only if its whole frame is, since a matcher is given the whole frame."""
        return self.eye.verdict is self.decision.verdict is Verdict.LIVE

    @property
    def margin(self) -> float:
        """How far its score is from the threshold, in log-odds, on the side of its verdict."""
        if self.eye.score is None:
            return MAX_MARGIN  # Built by hand, and taken at its word.
        above = _log_odds(self.eye.score) - _log_odds(self.eye.threshold)
        margin = above if self.is_spoof else -above
        return min(margin, MAX_MARGIN) if margin > 0 else 0.0


def channels(decisions: Sequence[Decision]) -> Iterator[tuple[Channel, Decision]]:
    places: Counter[Eye | None] = Counter()
    for decision in decisions:
        yield Channel(decision.eye, places[decision.eye]), decision
        places[decision.eye] += 1


def sightings_in(channel: Channel, decision: Decision) -> list[Sighting]:
    pixels = iter(decision.pixels)
    found = [Sighting(channel, decision, eye, next(pixels, None)) for eye in decision.eyes]
    if found and (decision.verdict is not Verdict.SPOOF or any(s.is_spoof for s in found)):
        return found
    if decision.iris is None and decision.verdict is Verdict.UNDECIDED:
        return []
    whole = Judgement(
        decision.verdict, decision.score, decision.attack, decision.reason, decision.iris
    )
    return [Sighting(channel, decision, whole)]


def _log_odds(chance: float) -> float:
    chance = min(max(chance, _LEAST_CHANCE), 1 - _LEAST_CHANCE)
    return math.log(chance / (1 - chance))
