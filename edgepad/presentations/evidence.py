"""The sequential test on one eye: sums of weighted log-odds, with a bound on each side.

A vote's weight is in independent pictures: a steady, clear eye gives one each `PICTURE_S`,
whatever the frame rate, since neighbouring frames are nearly the same picture.
"""

import math
from collections import defaultdict, deque
from typing import NamedTuple

PICTURE_S = 0.1
# Votes fade to 1/e over this many pictures, so a weak score never adds up to a verdict.
_MEMORY = 10.0
_TO_PASS = 2.0
# Far higher, since an alarm is about a person, and the door stays shut without one.
_TO_ACCUSE = 12.0
# The mean weighted log-odds from which an eye that leaves early is accused all the same.
_PLAIN_ATTACK = 2.0
# A back-off asks for more frames, but for no longer than this: a slow camera must still pass.
_LONGEST_WATCH_S = 1.0
# More than any policy asks for.
_MOST_VOTES = 1000


class Vote(NamedTuple):
    at: float
    score: float


class Evidence:
    def __init__(self) -> None:
        # The live votes since the look's last spoof frame or fault.
        self.run: deque[Vote] = deque(maxlen=_MOST_VOTES)
        self._trust = 0.0
        self._live_weight = self._attack_weight = 0.0
        self._attacks: defaultdict[str | None, float] = defaultdict(float)
        self._was_live = False
        self._spoof_frames = 0
        self._spoof_worth = 0.0

    def age(self, pictures: float, weight: float) -> None:
        """Trust fades with time; suspicion only as new votes displace it, so poor ones add up."""
        self._trust *= math.exp(-pictures / _MEMORY)
        kept = math.exp(-weight / _MEMORY)
        self._live_weight *= kept
        self._attack_weight *= kept
        for kind in self._attacks:
            self._attacks[kind] *= kept

    def defend(self, weight: float) -> None:
        """Any live frame speaks against an alarm, even one that may not vote for the door."""
        self._live_weight += weight
        self._was_live = True

    def trust(self, vote: Vote, evidence: float, oldest: float) -> None:
        self.run.append(vote)
        self._trust += evidence
        while self.run[0].at < oldest:
            self.run.popleft()

    def suspect(self, kind: str | None, margin: float, weight: float, worth: float) -> None:
        """`worth` is the frame's weight before any allowance for its neighbours."""
        self._attacks[kind] += weight * margin
        self._attack_weight += weight
        self._spoof_frames += 1
        self._spoof_worth += worth * margin

    def restart(self) -> None:
        self.run.clear()
        self._trust = 0.0

    def has_frames(self, frames: int, factor: int, oldest: float) -> bool:
        run = self.run
        if len(run) < frames or run[-frames].at < oldest:
            return False
        return len(run) >= frames * factor or run[-1].at - run[0].at >= _LONGEST_WATCH_S

    def outweighs(self, doubt: float) -> bool:
        return self._trust >= _TO_PASS + doubt

    @property
    def is_mostly_attack(self) -> bool:
        return self._attack_weight > self._live_weight

    @property
    def is_attack(self) -> bool:
        return self.is_mostly_attack and sum(self._attacks.values()) >= _TO_ACCUSE

    def was_plain_attack(self, frames: int) -> bool:
        """For an eye that has left: it showed nothing but an attack, and showed it well."""
        count = self._spoof_frames
        return not self._was_live and count >= frames and self._spoof_worth >= _PLAIN_ATTACK * count

    @property
    def kind(self) -> str | None:
        """The attack with the most evidence."""
        return max(self._attacks, key=self._attacks.__getitem__, default=None)
