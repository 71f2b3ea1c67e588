"""Counts the votes of one look at a video camera, and says what they add up to."""

from collections.abc import Sequence

from edgepad.decision import Decision, Reason, Verdict
from edgepad.judged import Candidate, Shortlist
from edgepad.presentations.back_off import Caution
from edgepad.presentations.evidence import PICTURE_S, Vote
from edgepad.presentations.policy import Policy
from edgepad.presentations.presentation import Withheld
from edgepad.presentations.sightings import Sighting, channels, sightings_in
from edgepad.presentations.steadiness import SETTLE_S, UNSTEADY_WEIGHT
from edgepad.presentations.tracks import Track, Tracks

_FAULTS = (Reason.CAMERA_FAULT, Reason.MODEL_FAULT)
# Frames that are posted or read in a burst have lost their times, so each lasts at least this.
_LEAST_STEP_S = 0.01
# Doubt never fades, and from this much on the look cannot pass: waiting must gain nothing.
_MAX_DOUBT = 4.0
# Even an attack that scores just over the threshold runs out of time.
_LEAST_DOUBT = 1.0


class Look:
    def __init__(self, first: Decision, at: float) -> None:
        self.latest, self.began, self.seen_at = first, at, at
        self.tracks, self.shortlist = Tracks(), Shortlist()
        self.obstacle: Reason | Withheld = Withheld.TOO_BRIEF
        self.replayed = False
        self.captures = self.live_frames = self.spoof_frames = 0
        self.worst_score = 0.0
        # The eyes that have earned `live` with the latest capture: all that are in view, or none.
        self.passed: list[Track] = []
        self._is_for_door = True
        self._doubt = 0.0
        self._clock, self._captured_at = 0.0, at

    @property
    def is_barred(self) -> bool:
        return self._doubt >= _MAX_DOUBT

    @property
    def is_suspect(self) -> bool:
        return self.is_barred or self.spoof_frames > self.live_frames

    def watch_on(self, at: float) -> None:
        """After a verdict. What comes now is a presentation of its own, and can only be spoof."""
        self._is_for_door = False
        self.began, self.live_frames, self.spoof_frames, self.worst_score = at, 0, 0, 0.0
        self._restart()

    def add(
        self, decisions: Sequence[Decision], at: float, policy: Policy, caution: Caution
    ) -> None:
        self.captures += 1
        self._clock += max(at - self._captured_at, _LEAST_STEP_S)
        self._captured_at = at
        self.replayed |= any(decision.replayed for decision in decisions)
        self.tracks.forget(at - policy.leave_after)
        sightings = self._sight(decisions)
        last_seen = {track: track.seen for track in self.tracks.all}
        tracks = self.tracks.follow(sightings, self._clock, at)
        votes = [(track, self._weigh(track, last_seen.get(track))) for track in tracks]
        fault = next((d.reason for d in decisions if d.reason in _FAULTS), None)
        voters = []
        if fault or any(sighting.is_spoof for sighting in sightings):
            self._restart()
        elif self._is_for_door and not self.is_barred:
            voters = [track for track, weight in votes if _trust(track, weight, policy, caution)]
            self.shortlist.add([c for t in voters for c in candidates(t.number, at, t.latest)])
        self._conclude(sightings, voters, at, policy, caution)
        if fault:
            self.obstacle = fault

    def _sight(self, decisions: Sequence[Decision]) -> list[Sighting]:
        sightings = []
        for channel, decision in channels(decisions):
            sightings += sightings_in(channel, decision)
            # A blink. The dark frames between a lamp's flashes have another reason.
            if decision.reason is Reason.NO_IRIS and decision.iris is None:
                for track in self.tracks.all:
                    if track.channel == channel:
                        track.steadiness.disturb(self._clock)
        return sightings

    def _weigh(self, track: Track, last_seen: float | None) -> float:
        """Count the track's latest sighting for or against an alarm, and return its weight."""
        sighting, evidence, now = track.latest, track.evidence, self._clock
        self.latest, self.seen_at = sighting.decision, track.seen_at
        pictures = 1.0 if last_seen is None else min((now - last_seen) / PICTURE_S, 1.0)
        steadiness, clarity = track.steadiness.weigh(sighting.eye, now), sighting.eye.clarity
        worth = steadiness * clarity
        # An eye that has just come may be opening, with no earlier frame to show it.
        if sighting.is_spoof and now - track.arrived < SETTLE_S:
            steadiness = UNSTEADY_WEIGHT
        weight = pictures * steadiness * clarity
        evidence.age(pictures, weight)
        if sighting.is_spoof:
            evidence.suspect(sighting.eye.attack, sighting.margin, weight, worth)
            # The look's, and whatever the clarity: no jump or poor picture may wash it off.
            self._doubt += pictures * steadiness * max(sighting.margin, _LEAST_DOUBT)
            self.spoof_frames += 1
            self.worst_score = max(self.worst_score, sighting.eye.score or 0.0)
        elif sighting.eye.verdict is Verdict.LIVE:
            evidence.defend(weight)
            self.live_frames += 1
        return weight

    def _restart(self) -> None:
        self.shortlist.clear()
        for track in self.tracks.all:
            track.evidence.restart()

    def _conclude(
        self,
        sightings: Sequence[Sighting],
        voters: Sequence[Track],
        at: float,
        policy: Policy,
        caution: Caution,
    ) -> None:
        self.passed = []
        # Dark frames between flashes, and the empty ones after a look, explain nothing.
        if not sightings:
            return
        eyes, oldest = self.tracks.in_view(), _oldest(at, policy, caution)
        factor = caution.frames_factor
        has_frames = all(t.evidence.has_frames(policy.frames, factor, oldest) for t in eyes)
        if voters and has_frames and all(t.evidence.outweighs(self._doubt) for t in eyes):
            self.passed = eyes
        reason = next((s.decision.reason for s in sightings if s.decision.reason), None)
        if self.is_barred:
            self.obstacle = Withheld.LOOK_AWAY
        elif reason:
            self.obstacle = reason
        elif any(s.is_live and s.margin < caution.least_margin for s in sightings):
            self.obstacle = Withheld.BACKING_OFF
        else:
            self.obstacle = Withheld.INCONCLUSIVE if has_frames else Withheld.TOO_BRIEF


def candidates(track: int, at: float, sighting: Sighting) -> list[Candidate]:
    """The sighting as an entry of a shortlist, if its pixels were kept."""
    eye, pixels = sighting.eye, sighting.pixels
    if pixels is None or eye.iris is None:
        return []
    return [Candidate(track, at, pixels, sighting.channel.eye, eye.iris, eye.lids)]


def _trust(track: Track, weight: float, policy: Policy, caution: Caution) -> bool:
    """Whether the track's latest sighting has voted for the door."""
    sighting, at = track.latest, track.seen_at
    if not sighting.is_live or (margin := sighting.margin) < caution.least_margin:
        return False
    # An attack's texture shows only from near, so the frames of a walk must not decide.
    if track.steadiness.is_walking:
        return False
    vote = Vote(at, sighting.eye.score or 0.0)
    track.evidence.trust(vote, weight * margin, _oldest(at, policy, caution))
    return True


def _oldest(at: float, policy: Policy, caution: Caution) -> float:
    """When the oldest vote that counts was cast: the slowest camera has just enough by now."""
    return at - policy.frames * caution.frames_factor * policy.leave_after
