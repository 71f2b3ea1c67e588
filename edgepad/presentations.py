"""One verdict for each look at a camera, however many frames the look lasts."""

import json
import math
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NoReturn

from edgepad.decision import Decision, Eye, Reason, Verdict
from edgepad.errors import EdgepadError
from edgepad.handover import Handover, encode
from edgepad.judged import Judged, Shortlist
from edgepad.second_factor import check_kinds, is_excused

_FAULTS = (Reason.CAMERA_FAULT, Reason.MODEL_FAULT)
_MAX_DOUBLINGS = 3


class Withheld(StrEnum):
    """Why a presentation is undecided although its frames were live."""

    TOO_BRIEF = "too-brief"
    BACKING_OFF = "backing-off"
    REPLAYED = "replayed"
    EXPIRED = "expired"
    REPEATED = "repeated"

    @property
    def hint(self) -> str:
        return _HINTS[self]


_HINTS = {
    Withheld.TOO_BRIEF: "keep looking into the camera",
    Withheld.BACKING_OFF: "wait a moment, then try again",
    Withheld.REPLAYED: "this is a recording; it opens no door",
    Withheld.EXPIRED: "look away, then try again",
    Withheld.REPEATED: "this frame was sent before; check the camera",
}


@dataclass(frozen=True)
class Policy:
    """How frames become a presentation. Times are in seconds."""

    # Live frames that each eye in view must give, with no spoof frame among them.
    frames: int = 4
    leave_after: float = 0.7
    live_for: float = 2.0
    # The wait after the second spoof. It doubles with each further one.
    back_off: float = 2.0
    max_back_off: float = 60.0
    forget_after: float = 120.0
    # Kinds of attack that give `undecided` with the reason `second-factor`, in place of `spoof`.
    second_factor: tuple[str, ...] = ()
    # Whether a `live` holds its frames, for `Presentation.frame`.
    hand_over: bool = False

    def __post_init__(self) -> None:
        check_kinds(self.second_factor)
        for name, low, high in (
            ("frames", 2, 100),
            ("leave_after", 0.1, 60),
            ("live_for", 0.1, 60),
            ("back_off", 0, 3600),
            ("max_back_off", self.back_off, 3600),
            ("forget_after", self.max_back_off, 86400),
        ):
            if not low <= (value := getattr(self, name)) <= high:
                raise EdgepadError(f"{name} is {value}; set it from {low} to {high}")


@dataclass(frozen=True, slots=True)
class Presentation:
    """Test `is_live` at the moment of acting: it turns false when the verdict expires."""

    source: str
    verdict: Verdict
    # The highest among its frames; null exactly when undecided.
    score: float | None = None
    attack: str | None = None
    reason: Reason | Withheld | None = None
    frames: int = 0
    eyes: tuple[Eye, ...] = ()
    duration_ms: float = 0.0
    model: str = ""
    replayed: bool = False
    # On the monotonic clock. `time` and `expires_at` are Unix times, for other machines.
    deadline: float = -math.inf
    expires_at: float | None = None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    time: float = field(default_factory=lambda: time.time())
    ref: str | None = None
    # What a `live` vouches for, best first. Match nothing else.
    judged: tuple[Judged, ...] = ()
    handover: Handover | None = field(default=None, repr=False, compare=False)

    @property
    def is_live(self) -> bool:
        return self.verdict is Verdict.LIVE and not self.replayed and self.seconds_left > 0

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def __bool__(self) -> NoReturn:
        raise TypeError("a Presentation is neither true nor false; test presentation.is_live")

    def for_door(self) -> "Presentation":
        """The form to send now: a `live` that may open no door becomes `undecided`."""
        if self.verdict is not Verdict.LIVE or self.is_live:
            return self
        reason = Withheld.REPLAYED if self.replayed else Withheld.EXPIRED
        bare = replace(self, expires_at=None, judged=(), handover=None)
        return replace(bare, verdict=Verdict.UNDECIDED, score=None, reason=reason)

    def frame(self, form: str = "png", index: int = 0) -> bytes:
        """The image of `judged[index]`, as "png" or an "iso" record. Raises `EdgepadError`."""
        images = self.handover.images if self.handover else ()
        if not self.is_live:
            if self.handover:
                self.handover.discard()
            raise EdgepadError("the presentation is not live, or has expired; wait for the next")
        if not images:
            raise EdgepadError(
                "the presentation holds no frame; set hand_over, and keep_pixels on each check"
            )
        if not 0 <= index < len(images):
            raise EdgepadError(f"judged has no entry {index}; choose 0 to {len(images) - 1}")
        return encode(images[index], self.judged[index], form, self.time)

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "time": round(self.time, 3),
            "expires_at": self.expires_at and round(self.expires_at, 3),
            "source": self.source,
            "verdict": self.verdict.value,
            "score": self.score,
            "attack": self.attack,
            "reason": self.reason and self.reason.value,
            "frames": self.frames,
            "eyes": list(self.eyes),
            "duration_ms": round(self.duration_ms, 1),
            "model": self.model,
            "replayed": self.replayed,
            "ref": self.ref,
            "judged": [entry.to_dict() for entry in self.judged],
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict())


@dataclass
class _EyesInView:
    began: float
    latest: Decision
    still: bool = False
    verdict: Verdict | None = None
    last_seen: dict[Eye | None, float] = field(default_factory=dict)
    live_frames: Counter[Eye | None] = field(default_factory=Counter)
    spoof_runs: Counter[Eye | None] = field(default_factory=Counter)
    vouched: list[Eye | None] = field(default_factory=list)
    worst_score: float = 0.0
    replayed: bool = False
    obstacle: Reason | Withheld = Withheld.TOO_BRIEF
    shortlist: Shortlist = field(default_factory=Shortlist)


class Presentations:
    """Fuses the decisions of one camera, for one thread.

    `live` needs an unbroken run of live frames from the start of the look, so an attack is never
    likelier to pass than its first usable frame. Unusable frames have no vote.
    """

    def __init__(self, policy: Policy | None = None) -> None:
        self.policy = policy or Policy()
        self._look: _EyesInView | None = None
        self._strikes = 0
        self._struck_at = self._blocked_until = -math.inf

    @property
    def in_view(self) -> bool:
        return self._look is not None

    @property
    def waiting_for(self) -> Reason | Withheld | None:
        """Why the eye in view has no verdict yet; its `hint` is for the person."""
        look = self._look
        return look.obstacle if look and look.verdict is None else None

    def add(
        self, decisions: Sequence[Decision], at: float | None = None, *, still: bool = False
    ) -> list[Presentation]:
        """Take one capture's decisions, one an eye; return the presentations that it settles.

        `at` is when it was captured, on the monotonic clock. A `still` is a whole presentation.
        With no decisions, this only lets time pass, so that a look can end.
        """
        at = time.monotonic() if at is None else at
        if at - self._struck_at > self.policy.forget_after:
            self._strikes = 0
        look = self._look
        gone = look is not None and at - max(look.last_seen.values()) > self.policy.leave_after
        settled = self.finish() if gone or still else []
        if still and decisions:
            return [*settled, self._judge_still(decisions, at)]
        presentation = self._judge_video(decisions, at)
        return settled if presentation is None else [*settled, presentation]

    def finish(self) -> list[Presentation]:
        """End the look, as at the end of a recording. One with no verdict yet is `undecided`."""
        look, self._look = self._look, None
        if look is None or look.verdict is not None:
            return []
        return [self._settle(look, Verdict.UNDECIDED, max(look.last_seen.values()))]

    def _judge_still(self, decisions: Sequence[Decision], at: float) -> Presentation:
        look = _EyesInView(at, decisions[0], still=True)
        spoof = self._count(look, decisions, at)
        if spoof is not None:
            return self._strike(look, spoof, decisions, at)
        # The matcher may use any image of the capture, so each must be live.
        look.vouched = list(look.live_frames)
        passed = look.live_frames.total() == len(decisions)
        return self._settle(look, Verdict.LIVE if passed else Verdict.UNDECIDED, at)

    def _judge_video(self, decisions: Sequence[Decision], at: float) -> Presentation | None:
        if self._look is None:
            first = next(filter(_shows_eye, decisions), None)
            if first is None:
                return None
            self._look = _EyesInView(at, first)
        look = self._look
        spoof = self._count(look, decisions, at)
        if look.verdict is Verdict.LIVE:
            # Something else has taken the live eye's place: that is a presentation of its own.
            if spoof is not None and max(look.spoof_runs.values()) >= self.policy.frames:
                self._look = None
                return self._judge_video(decisions, at)
            return None
        if look.verdict is not None:
            return None
        if spoof is not None:
            return self._strike(look, spoof, decisions, at)
        needed = self.policy.frames << min(self._strikes, _MAX_DOUBLINGS)
        eyes = [eye for eye, seen in look.last_seen.items() if at - seen <= self.policy.leave_after]
        if all(look.live_frames[eye] >= needed for eye in eyes) and any(map(_shows_eye, decisions)):
            look.vouched = eyes
            return self._settle(look, Verdict.LIVE, at)
        return None

    def _count(
        self, look: _EyesInView, decisions: Sequence[Decision], at: float
    ) -> Decision | None:
        """Add the votes of one capture; return a spoof among them, if there is one."""
        spoof, voters = None, []
        obstacle: Reason | Withheld | None = None
        for decision in decisions:
            look.replayed |= decision.replayed
            if _shows_eye(decision):
                look.latest, look.last_seen[decision.eye] = decision, at
            if decision.score is not None:
                look.worst_score = max(look.worst_score, decision.score)
            if decision.verdict is Verdict.SPOOF:
                spoof = decision
                look.spoof_runs[decision.eye] += 1
            elif decision.verdict is Verdict.LIVE:
                look.spoof_runs[decision.eye] = 0
                if at < self._blocked_until:
                    obstacle = Withheld.BACKING_OFF
                else:
                    look.live_frames[decision.eye] += 1
                    voters.append(decision)
            elif decision.reason in _FAULTS:
                look.live_frames.clear()
                look.shortlist.clear()
                voters.clear()
                obstacle = decision.reason
            # Dark frames between flashes, and the empty ones after a look, explain nothing.
            elif _shows_eye(decision) or look.still:
                obstacle = obstacle or decision.reason
        if obstacle or any(map(_shows_eye, decisions)):
            look.obstacle = obstacle or Withheld.TOO_BRIEF
        if look.verdict is None:
            look.shortlist.add(voters)
        return spoof

    def _strike(
        self, look: _EyesInView, spoof: Decision, capture: Sequence[Decision], at: float
    ) -> Presentation:
        excused = is_excused(capture, self.policy.second_factor)
        # A live verdict clears nothing: an attacker could show their own eye between tries.
        if self._strikes and not excused:
            wait = self.policy.back_off * 2 ** min(self._strikes - 1, 32)
            self._blocked_until = at + min(wait, self.policy.max_back_off)
        self._strikes += 1
        self._struck_at = at
        look.latest = spoof
        if not excused:
            return self._settle(look, Verdict.SPOOF, at)
        look.obstacle = Reason.SECOND_FACTOR
        return replace(self._settle(look, Verdict.UNDECIDED, at), attack=spoof.attack)

    def _settle(self, look: _EyesInView, verdict: Verdict, at: float) -> Presentation:
        look.verdict = verdict
        live, undecided = verdict is Verdict.LIVE, verdict is Verdict.UNDECIDED
        deadline = at + self.policy.live_for
        # A live verdict vouches only for the eyes that earned it.
        eyes = look.vouched if live else look.last_seen
        judged, images = look.shortlist.name(eyes) if live else ((), ())
        look.shortlist.clear()
        return Presentation(
            source=look.latest.source,
            verdict=verdict,
            score=None if undecided else look.worst_score,
            attack=look.latest.attack if verdict is Verdict.SPOOF else None,
            reason=look.obstacle if undecided else None,
            frames=look.live_frames.total() + look.spoof_runs.total(),
            eyes=tuple(sorted(eye for eye in eyes if eye)),
            duration_ms=1e3 * (at - look.began),
            model=look.latest.model,
            replayed=look.replayed,
            deadline=deadline if live else -math.inf,
            expires_at=time.time() + deadline - time.monotonic() if live else None,
            ref=look.latest.ref,
            judged=judged,
            handover=Handover(images) if images and self.policy.hand_over else None,
        )


def _shows_eye(decision: Decision) -> bool:
    return decision.iris is not None or decision.verdict is not Verdict.UNDECIDED
