"""A picture of one eye, with what its camera knows about it."""

import time
from dataclasses import dataclass, field

from edgepad.decision import Eye
from edgepad.images import Grey, ImageLike
from edgepad.mounting import Mounting


@dataclass(frozen=True, slots=True)
class Frame:
    image: ImageLike
    source: str
    eye: Eye | None = None
    # On the monotonic clock, so that setting the time neither ages nor revives a frame.
    captured_at: float = field(default_factory=time.monotonic)
    # A recording that stands in for a camera. Its decision is never `is_live`.
    replayed: bool = False
    # The camera's own verdict. It can only make edgepad's stricter.
    flagged_fake: bool = False
    bit_depth: int | None = None
    # A matcher's own circle: x, y and r in the image's pixels. Only that eye is judged.
    iris: tuple[float, float, float] | None = None
    mounting: Mounting | None = None
    # The caller's own text, which its decision and presentation repeat.
    ref: str | None = None
    # If a driver has painted over part of `image`: the pixels before that, which a matcher has.
    original: Grey | None = None
