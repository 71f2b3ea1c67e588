"""What is happening at one camera now. The page shows this, and works nothing out for itself."""

from collections import deque
from collections.abc import Iterator
from itertools import count
from math import inf
from time import monotonic
from typing import Any, NamedTuple

from edgepad.cameras import FeedState
from edgepad.cameras.checking import Step
from edgepad.daemon.picture import Picture, Shot, eyes_of
from edgepad.decision import Eye, Reason, Verdict
from edgepad.outputs.events import CameraStatus
from edgepad.presentations import Presentation, Withheld

# The last person's eye is not kept for whoever opens the page next.
SHOWN_S = 5.0
# A camera may send the two eyes in turn.
_OTHER_EYE_S = 0.5
_SCORES = 150
_AGAIN = "look away, then try again"
_serials = count(1)


class Headline(NamedTuple):
    text: str
    # "good", "bad", "warning" or "plain". Not a verdict, so that nothing can take it for one.
    tone: str
    detail: str = ""
    advice: str = ""


class View:
    def __init__(self, keeps_picture: bool) -> None:
        self._keeps_picture = keeps_picture
        self.in_view = False
        self._waiting_for: Reason | Withheld | None = None
        self._verdict: Presentation | None = None
        # What `waiting_for` said with the verdict. Anything else is of a newer look.
        self._advice: Reason | Withheld | None = None
        self._verdict_at = self._seen_at = self._unreadable_at = -inf
        self._unreadable = ""
        self._shots: dict[Eye | None, tuple[float, list[Shot]]] = {}
        self._picture: Picture | None = None
        self._serial = 0
        self._scores: deque[float | None] = deque(maxlen=_SCORES)

    def add(self, step: Step, in_view: bool, waiting_for: Reason | Withheld | None) -> None:
        now = monotonic()
        self.in_view, self._waiting_for = in_view, waiting_for
        if step.frames:
            self._show(step, now)
        elif step.fault and not step.fault.is_lasting:
            self._unreadable, self._unreadable_at = step.fault.message, now
        if step.settled:
            self._verdict, self._verdict_at = step.settled[-1], now
            self._advice = waiting_for if self._verdict.attack or self._is_spoof else None
        elif waiting_for not in (None, self._advice):
            self._verdict = None
        self._expire(now)

    def clear(self) -> None:
        """For a camera that has stopped. Only a `spoof` that the door still holds is kept."""
        self._drop_picture()
        self._unreadable_at = -inf
        if not self.holds_spoof:
            self._verdict = None

    @property
    def picture(self) -> Picture | None:
        self._expire(monotonic())
        if self._picture is None and self._keeps_picture and self._shots:
            self._picture = Picture(self._all_shots())
        return self._picture

    def describe(self, status: CameraStatus) -> dict[str, Any]:
        self._expire(monotonic())
        shots = self._all_shots()
        reason = next((shot.decision.reason for shot in shots if shot.decision.reason), None)
        latency = sum(shot.decision.latency_ms["total"] for shot in shots)
        return {
            "headline": self._headline(status)._asdict(),
            "in_view": self.in_view,
            "picture": self._serial if shots and self._keeps_picture else None,
            "eyes": list(_describe_eyes(shots)),
            "quality": reason and reason.hint,
            "latency_ms": round(latency, 3) if shots else None,
            "scores": list(self._scores),
        }

    @property
    def holds_spoof(self) -> bool:
        return self._is_spoof and self.in_view

    @property
    def _is_spoof(self) -> bool:
        return self._verdict is not None and self._verdict.verdict is Verdict.SPOOF

    def _all_shots(self) -> list[Shot]:
        return [shot for eye in sorted(self._shots, key=str) for shot in self._shots[eye][1]]

    def _show(self, step: Step, now: float) -> None:
        fresh: dict[Eye | None, tuple[float, list[Shot]]] = {}
        for frame, decision in zip(step.frames, step.decisions, strict=True):
            shot = Shot(frame if self._keeps_picture else None, decision)
            fresh.setdefault(frame.eye, (now, []))[1].append(shot)
        recent = {eye: old for eye, old in self._shots.items() if now - old[0] < _OTHER_EYE_S}
        self._shots = fresh if step.still else recent | fresh
        self._picture, self._serial = None, next(_serials)
        self._seen_at, self._unreadable_at = now, -inf
        scores = [decision.score for decision in step.decisions if decision.score is not None]
        self._scores.append(round(max(scores), 4) if scores else None)

    def _expire(self, now: float) -> None:
        if now - self._seen_at > SHOWN_S:
            self._drop_picture()
        if not self.in_view and now - self._verdict_at > SHOWN_S:
            self._verdict = None

    def _drop_picture(self) -> None:
        self._shots, self._picture = {}, None
        self._scores.clear()

    def _headline(self, status: CameraStatus) -> Headline:
        if status.state is FeedState.CONNECTING:
            return Headline("Connecting", "warning", "the camera has not answered yet")
        if status.state is FeedState.ENDED:
            return Headline("Ended", "warning", "the source has no more frames")
        if status.fault and status.state is not FeedState.REPLAYING:
            text = "Camera fault" if status.state is FeedState.FAULTY else "Fault"
            return Headline(text, "warning", status.fault)
        hint = self._waiting_for.hint if self._waiting_for else ""
        if monotonic() - self._unreadable_at < SHOWN_S and not self.holds_spoof:
            return Headline("Unreadable", "warning", self._unreadable)
        if self._verdict is not None:
            return _of_verdict(self._verdict.for_door(), hint, self.in_view)
        if hint or self.in_view:
            return Headline("Waiting", "warning", advice=hint or _AGAIN)
        if status.state is FeedState.REPLAYING:
            return Headline("Replaying", "warning", "the camera is faulty; this opens no door")
        return Headline("Ready", "plain")


def _of_verdict(shown: Presentation, hint: str, in_view: bool) -> Headline:
    if shown.verdict is Verdict.LIVE:
        frames = f"{shown.frames} frame{'s' * (shown.frames != 1)}"
        return Headline("Live", "good", f"decided on {frames}")
    if shown.verdict is Verdict.SPOOF:
        detail = ", ".join(filter(None, (shown.attack, "a recording" * shown.replayed)))
        return Headline("Spoof", "bad", detail, hint or _AGAIN)
    if shown.reason is Withheld.REPLAYED:
        return Headline("Live recording", "warning", "opens no door")
    if shown.reason is Withheld.EXPIRED:
        return Headline("Live", "plain", "expired", _AGAIN * in_view)
    advice = hint or (shown.reason.hint if shown.reason else "")
    return Headline("Undecided", "warning", shown.reason or "", advice)


_TONES = {Verdict.LIVE: "good", Verdict.SPOOF: "bad", Verdict.UNDECIDED: "warning"}


def _describe_eyes(shots: list[Shot]) -> Iterator[dict[str, Any]]:
    """In the order in which the picture numbers them."""
    for shot in shots:
        for eye in eyes_of(shot.decision):
            yield {
                "eye": shot.decision.eye,
                "score": eye.score,
                "tone": _TONES[eye.verdict],
                "text": eye.reason.hint if eye.reason else eye.attack or eye.verdict.value,
            }
