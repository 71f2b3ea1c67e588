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


class Checked(NamedTuple):
    """One capture's decisions. A fault has a decision and no frames."""

    decisions: list[Decision]
    at: float
    still: bool
    frames: tuple[Frame, ...] = ()


class Step(NamedTuple):
    """A capture or fault, or None if only time has passed, and the presentations that it ends."""

    checked: Checked | None
    settled: Sequence["Presentation"] = ()
    fault: Fault | None = None


class Checker:
    """For one camera and one thread. It tracks each eye of a stream."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._streams: defaultdict[Eye | None, Stream] = defaultdict(detector.stream)
        self._still = True

    def check(self, item: Capture | Fault) -> Checked:
        if isinstance(item, Fault):
            # A bad frame must not end a stream's presentation, and so wipe out a held `spoof`.
            still = self._still and not item.is_lasting
            return Checked([item.to_decision(self.detector.model)], monotonic(), still)
        self._still = item.still
        decisions = [
            (self.detector if item.still else self._streams[frame.eye]).check(frame)
            for frame in item.frames
        ]
        at = min(frame.captured_at for frame in item.frames)
        return Checked(decisions, at, item.still, item.frames)
