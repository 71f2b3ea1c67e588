"""The verdict on one look at a camera."""

import json
import math
import time
import uuid
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NoReturn

from edgepad.decision import Eye, Reason, Verdict
from edgepad.errors import EdgepadError
from edgepad.handover import Handover, encode
from edgepad.judged import Judged


class Withheld(StrEnum):
    """Why a look has no verdict, or is undecided, although its frames could be judged."""

    TOO_BRIEF = "too-brief"
    TOO_SLOW = "too-slow"
    INCONCLUSIVE = "inconclusive"
    LOOK_AWAY = "look-away"
    BACKING_OFF = "backing-off"
    REPLAYED = "replayed"
    EXPIRED = "expired"
    REPEATED = "repeated"

    @property
    def hint(self) -> str:
        return _HINTS[self]


_HINTS = {
    Withheld.TOO_BRIEF: "keep looking into the camera",
    Withheld.TOO_SLOW: "no second frame came in time; send frames faster, or raise leave_after",
    Withheld.INCONCLUSIVE: "hold still and look straight at the camera",
    Withheld.LOOK_AWAY: "look away, then try again",
    Withheld.BACKING_OFF: "come close, open the eye wide and hold still",
    Withheld.REPLAYED: "this is a recording; it opens no door",
    Withheld.EXPIRED: "look away, then try again",
    Withheld.REPEATED: "this frame was sent before; check the camera",
}


@dataclass(frozen=True, slots=True)
class Presentation:
    """Test `is_live` at the moment of acting: it turns false when the verdict expires."""

    source: str
    verdict: Verdict
    # The highest among the frames that it rests on; null exactly when undecided.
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

    def for_door(self) -> Presentation:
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
