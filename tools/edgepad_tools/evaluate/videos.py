"""Judges labelled videos by presentation, since that is what a door acts on."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from edgepad.cameras.checking import Checker
from edgepad.cameras.recordings import Reader
from edgepad.decision import Reason, Verdict
from edgepad.detector import Detector
from edgepad.presentations import Presentation, Presentations
from edgepad_tools.metrics import Rate


class Watched(NamedTuple):
    presentations: list[Presentation]
    # The commonest reason among its frames, and the first fault.
    reason: Reason | None
    detail: str | None

    def deciding(self, is_live: bool) -> Presentation | None:
        """The least favourable: one `live` lets an attack in, and one `spoof` accuses a person."""
        order = (Verdict.SPOOF, Verdict.LIVE) if is_live else (Verdict.LIVE, Verdict.SPOOF)
        found = (
            p for v in (*order, Verdict.UNDECIDED) for p in self.presentations if p.verdict is v
        )
        return next(found, None)


class Outcomes(Struct, frozen=True):
    """The presentations in the videos of one label."""

    videos: int
    live: Rate
    spoof: Rate
    undecided: Rate
    median_ms_to_live: float | None

    @classmethod
    def of(cls, videos: Sequence[Watched]) -> Outcomes:
        told = [presentation for video in videos for presentation in video.presentations]
        counts = Counter(presentation.verdict for presentation in told)
        times = [p.duration_ms for p in told if p.verdict is Verdict.LIVE]
        live, spoof, undecided = (Rate.of(counts[verdict], len(told)) for verdict in Verdict)
        return cls(len(videos), live, spoof, undecided, statistics.median(times) if times else None)


def watch(detector: Detector, path: str) -> Watched:
    """Play one video, on its own clock, to a door that has seen nothing before."""
    checker, fuser = Checker(detector, keep_pixels=False), Presentations()
    reasons: Counter[Reason] = Counter()
    told, detail, at = [], None, 0.0
    for step in map(checker.check, Reader().captures(path)):
        # A damaged frame has no time in the video.
        at = at if step.fault else step.at
        told += fuser.add(step.decisions, at)
        reasons.update(decision.reason for decision in step.decisions if decision.reason)
        detail = detail or step.decisions[0].detail
    return Watched(
        told + fuser.finish(), max(reasons, key=reasons.__getitem__, default=None), detail
    )
