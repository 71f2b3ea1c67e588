"""Turns one camera's captures into presentations: when a look begins, settles and ends."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from edgepad.decision import Decision, Eye, Reason, Verdict
from edgepad.handover import Handover
from edgepad.judged import Shortlist
from edgepad.presentations.back_off import BackOff, Caution
from edgepad.presentations.look import Look, candidates
from edgepad.presentations.policy import Policy
from edgepad.presentations.presentation import Presentation, Withheld
from edgepad.presentations.sightings import Sighting, channels, sightings_in
from edgepad.presentations.tracks import Track
from edgepad.second_factor import is_excused


class Presentations:
    """Fuses the decisions of one camera. For one thread, but any may read or clear the back-off."""

    def __init__(self, policy: Policy | None = None) -> None:
        self.policy = policy or Policy()
        self._look: Look | None = None
        self._verdict: Verdict | None = None
        self._back_off = BackOff()

    @property
    def in_view(self) -> bool:
        return self._look is not None

    @property
    def waiting_for(self) -> Reason | Withheld | None:
        """What keeps the eye in view from passing; its `hint` is for the person."""
        look, verdict = self._look, self._verdict
        if look is None or verdict in (Verdict.LIVE, Verdict.UNDECIDED):
            return None
        return Withheld.LOOK_AWAY if verdict else look.obstacle

    def caution(self, at: float | None = None) -> Caution:
        """The state of the back-off."""
        return self._back_off.caution(time.monotonic() if at is None else at, self.policy)

    def clear_back_off(self) -> Caution:
        """Forget earlier attacks, and return the state before. A look in view keeps its verdict."""
        before = self.caution()
        self._back_off.clear()
        return before

    def add(
        self, decisions: Sequence[Decision], at: float | None = None, *, still: bool = False
    ) -> list[Presentation]:
        """Take one capture's decisions, one a frame; return the presentations that it settles.

        `at` is when it was captured, on the monotonic clock. A `still` is a whole presentation.
        With no decisions, this only lets time pass, so that a look can end.
        """
        at = time.monotonic() if at is None else at
        settled = []
        if (look := self._look) and at - look.seen_at > self.policy.leave_after:
            if look.captures == 1 and look.obstacle is Withheld.TOO_BRIEF:
                look.obstacle = Withheld.TOO_SLOW
            settled = self.finish()
        if still:
            settled += self.finish()
        if decisions:
            settled += [self._judge_still(decisions, at)] if still else self._watch(decisions, at)
        return settled

    def finish(self) -> list[Presentation]:
        """End the look, as at the end of a recording, and settle it if it has no verdict yet."""
        look, verdict = self._look, self._verdict
        self._look = self._verdict = None
        if look is None or verdict is not None:
            return []
        at, frames = look.seen_at, self.policy.frames
        if plain := [t for t in look.tracks.all if t.evidence.was_plain_attack(frames)]:
            return [self._accuse(look, plain[0], at)]
        if look.is_suspect:
            suspects = _suspects(look)
            if self._are_excused(suspects):
                return [self._accuse(look, suspects[0], at)]
            self._back_off.strike(at, self.policy, is_excused=False)
        return [replace(_undecided(look, at), reason=look.obstacle)]

    def _judge_still(self, decisions: Sequence[Decision], at: float) -> Presentation:
        sightings, first = _sightings(decisions), decisions[0]
        undecided = Presentation(
            first.source,
            Verdict.UNDECIDED,
            frames=sum(decision.verdict is not Verdict.UNDECIDED for decision in decisions),
            eyes=_names(sighting.channel.eye for sighting in sightings),
            model=first.model,
            replayed=any(decision.replayed for decision in decisions),
            ref=first.ref,
        )
        score = max(decision.score or 0.0 for decision in decisions)
        if spoofs := [decision for decision in decisions if decision.verdict is Verdict.SPOOF]:
            worst = max(spoofs, key=lambda decision: decision.score or 0.0)
            told = replace(undecided, source=worst.source, attack=worst.attack)
            return self._strike(told, score, at, is_excused(decisions, self.policy.second_factor))
        # The matcher may use any image of the capture, so each must be live.
        for decision in decisions:
            if decision.verdict is not Verdict.LIVE:
                return replace(undecided, reason=decision.reason)
        if min(sighting.margin for sighting in sightings) < self.caution(at).least_margin:
            return replace(undecided, reason=Withheld.BACKING_OFF)
        shortlist = Shortlist()
        shortlist.add([c for n, seen in enumerate(sightings) for c in candidates(n, at, seen)])
        since = dict.fromkeys(range(len(sightings)), at)
        return self._admit(undecided, score, at, shortlist, since)

    def _watch(self, decisions: Sequence[Decision], at: float) -> list[Presentation]:
        if self._look is None:
            if not (sightings := _sightings(decisions)):
                return []
            self._look = Look(sightings[0].decision, at)
        look = self._look
        look.add(decisions, at, self.policy, self.caution(at))
        if self._verdict not in (None, Verdict.LIVE):
            return []
        if attacks := [track for track in look.tracks.all if track.evidence.is_attack]:
            presentation = self._accuse(look, attacks[0], at)
        elif look.passed:
            # A live verdict vouches only for the eyes and the frames that earned it.
            told = replace(_undecided(look, at), eyes=_names(t.channel.eye for t in look.passed))
            score = max(vote.score for track in look.passed for vote in track.evidence.run)
            since = {track.number: track.evidence.run[0].at for track in look.passed}
            presentation = self._admit(told, score, at, look.shortlist, since)
        else:
            return []
        self._verdict = presentation.verdict
        look.watch_on(at)
        return [presentation]

    def _are_excused(self, tracks: Sequence[Track]) -> bool:
        return bool(tracks) and all(t.evidence.kind in self.policy.second_factor for t in tracks)

    def _accuse(self, look: Look, track: Track, at: float) -> Presentation:
        suspects = [track, *_suspects(look)]
        # A lens in one eye excuses no print beside it, and the print is what gets named.
        named = next((t for t in suspects if not self._are_excused([t])), track)
        told = replace(_undecided(look, at), attack=named.evidence.kind)
        return self._strike(told, look.worst_score, at, self._are_excused(suspects))

    def _strike(self, told: Presentation, score: float, at: float, excused: bool) -> Presentation:
        self._back_off.strike(at, self.policy, is_excused=excused)
        if excused:
            return replace(told, reason=Reason.SECOND_FACTOR)
        return replace(told, verdict=Verdict.SPOOF, score=score)

    def _admit(
        self,
        told: Presentation,
        score: float,
        at: float,
        shortlist: Shortlist,
        since: Mapping[int, float],
    ) -> Presentation:
        judged, images = shortlist.name(since)
        deadline = at + self.policy.live_for
        return replace(
            told,
            verdict=Verdict.LIVE,
            score=score,
            deadline=deadline,
            expires_at=time.time() + deadline - time.monotonic(),
            judged=judged,
            handover=Handover(images) if images and self.policy.hand_over else None,
        )


def _sightings(decisions: Sequence[Decision]) -> list[Sighting]:
    return [sighting for pair in channels(decisions) for sighting in sightings_in(*pair)]


def _suspects(look: Look) -> list[Track]:
    return [track for track in look.tracks.all if track.evidence.is_mostly_attack]


def _names(eyes: Iterable[Eye | None]) -> tuple[Eye, ...]:
    return tuple(sorted({eye for eye in eyes if eye}))


def _undecided(look: Look, at: float) -> Presentation:
    return Presentation(
        look.latest.source,
        Verdict.UNDECIDED,
        frames=look.live_frames + look.spoof_frames,
        eyes=_names(track.channel.eye for track in look.tracks.all),
        duration_ms=1e3 * (at - look.began),
        model=look.latest.model,
        replayed=look.replayed,
        ref=look.latest.ref,
    )
