"""Decides on the captures of one camera or recording."""

from collections import defaultdict
from collections.abc import Sequence
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from edgepad.cameras.camera import Capture, Fault
from edgepad.decision import Decision, Eye
from edgepad.detector import Detector, Stream
from edgepad.frame import Frame

if TYPE_CHECKING:
    from edgepad.presentations import Presentation


class Step(NamedTuple):
    """What came of one capture. A fault has a decision and no frames; idle time has neither."""

    decisions: list[Decision]
    at: float
    still: bool = False
    frames: tuple[Frame, ...] = ()
    fault: Fault | None = None
    settled: Sequence[Presentation] = ()


class Checker:
    """For one camera and one thread. It tracks each eye of a stream."""

    def __init__(self, detector: Detector, keep_pixels: bool = True) -> None:
        self._detector, self._keep_pixels = detector, keep_pixels
        self._streams: defaultdict[Eye | None, Stream] = defaultdict(
            lambda: detector.stream(keep_pixels=keep_pixels)
        )
        self._still = True

    def check(self, item: Capture | Fault) -> Step:
        if isinstance(item, Fault):
            # A bad frame must not end a stream's presentation, and so wipe out a held `spoof`.
            still = self._still and not item.is_lasting
            return Step([item.to_decision(self._detector.model)], monotonic(), still, fault=item)
        self._still = item.still
        decisions = [
            self._detector.check(frame, keep_pixels=self._keep_pixels)
            if item.still
            else self._streams[frame.eye].check(frame)
            for frame in item.frames
        ]
        at = min(frame.captured_at for frame in item.frames)
        return Step(decisions, at, item.still, item.frames)
