"""Follows each eye of a look by its position, so that no two pool their votes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from edgepad.locator import MAX_EYES
from edgepad.presentations.evidence import Evidence
from edgepad.presentations.sightings import Channel, Sighting
from edgepad.presentations.steadiness import Steadiness, shift

# In iris radii. Two irises never overlap, and two of one face are ten radii apart.
_SAME_EYE = 1.0
MAX_TRACKS = 4 * MAX_EYES


@dataclass(eq=False)
class Track:
    number: int
    latest: Sighting
    # On the look's own clock, on which no two captures share a moment.
    arrived: float
    seen: float
    # On the monotonic clock.
    seen_at: float
    evidence: Evidence = field(default_factory=Evidence)
    steadiness: Steadiness = field(default_factory=Steadiness)

    @property
    def channel(self) -> Channel:
        return self.latest.channel


class Tracks:
    def __init__(self) -> None:
        self.all: list[Track] = []
        self._numbers = count()

    def follow(self, sightings: Sequence[Sighting], now: float, at: float) -> list[Track]:
        """The track of each sighting, which is new if no known eye was near."""
        pairs = sorted(
            (distance, index, -track.seen, place)
            for index, sighting in enumerate(sightings)
            for place, track in enumerate(self.all)
            if track.channel == sighting.channel
            and (distance := shift(track.latest.eye, sighting.eye)) <= _SAME_EYE
        )
        found: dict[int, Track] = {}
        for _, index, _, place in pairs:
            if index not in found and (track := self.all[place]) not in found.values():
                found[index] = track
                track.latest, track.seen, track.seen_at = sightings[index], now, at
        for index, sighting in enumerate(sightings):
            if index not in found:
                found[index] = Track(next(self._numbers), sighting, now, now, at)
                self.all.append(found[index])
        return [found[index] for index in range(len(sightings))]

    def forget(self, before: float) -> None:
        """Drop the eyes that have left, and the stalest of too many."""
        present = (track for track in self.all if track.seen_at >= before)
        self.all = sorted(present, key=lambda track: track.seen)[-MAX_TRACKS:]

    def in_view(self) -> list[Track]:
        """Not an eye that was last seen before another arrived in its picture: it has moved."""
        newest: dict[Channel, float] = {}
        for track in self.all:
            newest[track.channel] = max(track.arrived, newest.get(track.channel, track.arrived))
        return [track for track in self.all if track.seen >= newest[track.channel]]
