"""The way from a camera to its presentations, for `edgepad capture` and the daemon alike."""

from time import monotonic

from edgepad.cameras.camera import Capture
from edgepad.cameras.checking import Checker, Step
from edgepad.cameras.feed import Feed
from edgepad.decision import Reason
from edgepad.detector import Detector
from edgepad.presentations import Policy, Presentation, Presentations, Withheld

TICK_S = 0.25


class CameraLoop:
    def __init__(self, feed: Feed, detector: Detector, fuser: Presentations | None = None) -> None:
        self.ended = False
        self._feed, self._checker = feed, Checker(detector)
        self._real = fuser or Presentations()
        # A recording has a fuser of its own, so that its attacks make no person wait.
        self._recorded = Presentations(self._real.policy)

    @property
    def in_view(self) -> bool:
        return self._real.in_view or self._recorded.in_view

    @property
    def waiting_for(self) -> Reason | Withheld | None:
        return self._real.waiting_for or self._recorded.waiting_for

    def update(self, detector: Detector, policy: Policy) -> None:
        self._checker = Checker(detector)
        self._real.policy = self._recorded.policy = policy

    def step(self) -> Step:
        """Waits up to `TICK_S` for the camera. Time passes without it too, so looks can end."""
        item = self._feed.next(TICK_S)
        self.ended = isinstance(item, Capture) and item.end
        step = Step([], monotonic()) if item is None or self.ended else self._checker.check(item)
        replayed = any(frame.replayed for frame in step.frames)
        fuser, other = (self._recorded, self._real) if replayed else (self._real, self._recorded)
        settled = other.add([]) + fuser.add(step.decisions, step.at, still=step.still)
        if item and item.reply and step.still:
            item.reply(settled[-1])
        return step._replace(settled=settled)

    def finish(self) -> list[Presentation]:
        return self._real.finish() + self._recorded.finish()
