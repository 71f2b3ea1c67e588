"""Decides on captures: those of a camera one by one, and files on several cores."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from itertools import chain, groupby, islice
from time import monotonic
from typing import NamedTuple

import cv2

from edgepad.cameras.camera import Capture, Fault, FaultKind
from edgepad.cameras.recordings import Reader, is_video
from edgepad.decision import Decision, Eye
from edgepad.detector import Detector, Stream
from edgepad.frame import Frame

# Files in one task: enough that handing tasks over costs next to nothing.
_BATCH = 16
_FIRST_FEW = 16


class Checked(NamedTuple):
    """One capture's decisions. A fault has a decision and no frames."""

    decisions: list[Decision]
    at: float
    still: bool
    frames: tuple[Frame, ...] = ()


class Checker:
    """For one camera and one thread. It tracks each eye of a stream."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._streams: defaultdict[Eye | None, Stream] = defaultdict(detector.stream)
        self._still = True

    def check(self, item: Capture | Fault) -> Checked:
        if isinstance(item, Fault):
            # A bad frame must not end a stream's presentation, and so wipe out a held `spoof`.
            still = item.kind is FaultKind.UNREADABLE and self._still
            return Checked([item.to_decision(self.detector.model)], monotonic(), still)
        self._still = item.still
        decisions = [
            (self.detector if item.still else self._streams[frame.eye]).check(frame)
            for frame in item.frames
        ]
        at = min(frame.captured_at for frame in item.frames)
        return Checked(decisions, at, item.still, item.frames)


def check_files(
    paths: Iterator[str], reader: Reader, detector: Detector, jobs: int = 1
) -> Generator[list[Checked], None, None]:
    """In the order of `paths`, a few at a time. With several jobs, stills lose their frames."""
    if jobs > 1:
        cv2.setNumThreads(1)  # Its threads would not survive a fork.
    checker = Checker(detector)
    for in_turn, run in groupby(paths, lambda path: jobs == 1 or reader.stream or is_video(path)):
        for number, path in enumerate(run):
            # The first line comes at once, and a few files are not worth a process.
            if in_turn or number < _FIRST_FEW:
                checker = Checker(detector) if is_video(path) else checker
                yield from ([checker.check(item)] for item in reader.captures(path))
            else:
                yield from _in_parallel(chain([path], run), reader, detector, jobs)  # noqa: B031


def _in_parallel(
    rest: Iterator[str], reader: Reader, detector: Detector, jobs: int
) -> Iterator[list[Checked]]:
    from edgepad.workers import map_in_order

    def work(paths: list[str]) -> list[Checked]:
        check = Checker(detector).check
        return [check(item)._replace(frames=()) for path in paths for item in reader.captures(path)]

    return map_in_order(work, iter(lambda: list(islice(rest, _BATCH)), []), jobs)
