"""A picture of one eye, with what its camera knows about it."""

import time
from dataclasses import dataclass, field

from edgepad.decision import Eye
from edgepad.images import ImageLike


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
