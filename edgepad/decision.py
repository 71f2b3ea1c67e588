"""What edgepad says about one frame."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Eye = Literal["left", "right"]

ATTACK_KINDS = ("print", "textured-lens", "display", "artificial-eye", "cadaver")


class Verdict(StrEnum):
    LIVE = "live"
    SPOOF = "spoof"
    UNDECIDED = "undecided"


class Reason(StrEnum):
    """Why a frame is undecided."""

    NO_IRIS = "no-iris"
    TOO_SMALL = "too-small"
    OFF_FRAME = "off-frame"
    TOO_DARK = "too-dark"
    TOO_BRIGHT = "too-bright"
    BLURRED = "blurred"
    NOISY = "noisy"
    OCCLUDED = "occluded"
    HAZY = "hazy"
    OFF_ANGLE = "off-angle"
    ROTATED = "rotated"
    TORN = "torn"
    MASKED = "masked"
    CROWDED = "crowded"
    COLOUR = "colour"
    UNREADABLE = "unreadable"
    CAMERA_FAULT = "camera-fault"
    MODEL_FAULT = "model-fault"
    SECOND_FACTOR = "second-factor"

    @property
    def hint(self) -> str:
        """What the person at the camera, or its installer, can do about it."""
        return _HINTS[self]


_HINTS = {
    Reason.NO_IRIS: "look into the camera",
    Reason.TOO_SMALL: "move closer",
    Reason.OFF_FRAME: "centre the eye",
    Reason.TOO_DARK: "check the infrared lamp, or raise the exposure",
    Reason.TOO_BRIGHT: "shade the camera, or lower the exposure",
    Reason.BLURRED: "hold still at the camera's focus distance",
    Reason.NOISY: "add light, lower the gain, or compress the frames less",
    Reason.OCCLUDED: "open the eye",
    Reason.HAZY: "take off glasses, or clean and shade the camera's window",
    Reason.OFF_ANGLE: "look straight at the camera",
    Reason.ROTATED: "hold the head level, or mount the camera upright",
    Reason.TORN: "part of the picture is missing; check the cable, or copy the file again",
    Reason.MASKED: "send the unmasked image; this one has its lids and sclera painted over",
    Reason.CROWDED: "show one person at a time",
    Reason.COLOUR: "use a near-infrared camera; this is a colour picture",
    Reason.UNREADABLE: "check the file",
    Reason.CAMERA_FAULT: "check the camera; run edgepad doctor",
    Reason.MODEL_FAULT: "check the model; run edgepad doctor",
    Reason.SECOND_FACTOR: "show a card or type a PIN",
}


class Iris(NamedTuple):
    """A circle in frame pixels."""

    x: float
    y: float
    r: float

    def to_dict(self) -> dict[str, float]:
        return {"x": round(self.x, 1), "y": round(self.y, 1), "r": round(self.r, 1)}


class Judgement(NamedTuple):
    """The verdict on one eye of a frame."""

    verdict: Verdict
    score: float | None = None
    attack: str | None = None
    reason: Reason | None = None
    iris: Iris | None = None
    # For presentations, and not part of the JSON form. Lids are in radii above and below.
    pupil: Iris | None = None
    lids: tuple[float, float] | None = None
    # The iris's mean grey; the score's worth, up to 1; and the score from which it is `spoof`.
    brightness: float | None = None
    clarity: float = 1.0
    threshold: float = 0.5

    def __bool__(self) -> NoReturn:
        raise TypeError("an eye's judgement is neither true nor false; test decision.is_live")


@dataclass(frozen=True, slots=True)
class Decision:
    """Test `is_live`. `bool(decision)` raises, so that `if decision:` can open no door."""

    source: str
    verdict: Verdict
    score: float | None = None
    attack: str | None = None
    reason: Reason | None = None
    iris: Iris | None = None
    latency_ms: Mapping[str, float] = field(default_factory=lambda: {"total": 0.0})
    model: str = ""
    detail: str | None = None
    eye: Eye | None = None
    replayed: bool = False
    # Every eye in the frame, from left to right. The fields above are those of the worst.
    eyes: tuple[Judgement, ...] = ()
    ref: str | None = None
    # For a presentation's `judged`: the image that each of `eyes` is in, if live and asked for.
    pixels: tuple[NDArray[np.uint8], ...] = field(default=(), repr=False, compare=False)

    @property
    def is_live(self) -> bool:
        """True only for a live eye; never for a recording that stands in for a camera."""
        return self.verdict is Verdict.LIVE and not self.replayed

    def __bool__(self) -> NoReturn:
        raise TypeError("a Decision is neither true nor false; test decision.is_live")

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            **_verdict_fields(self),
            "latency_ms": {stage: round(ms, 3) for stage, ms in self.latency_ms.items()},
            "model": self.model,
            "detail": self.detail,
            "eye": self.eye,
            "replayed": self.replayed,
            "eyes": [_verdict_fields(eye) for eye in self.eyes],
            "ref": self.ref,
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict())


def _verdict_fields(judged: Decision | Judgement) -> dict[str, Any]:
    return {
        "verdict": judged.verdict.value,
        "score": judged.score,
        "attack": judged.attack,
        "reason": judged.reason and judged.reason.value,
        "iris": judged.iris and judged.iris.to_dict(),
    }
