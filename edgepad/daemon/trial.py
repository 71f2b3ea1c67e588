"""Gathers the looks with which an installer commissions one camera."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from edgepad.daemon.figures import Figures
from edgepad.decision import Verdict
from edgepad.presentations import Presentation

OPEN_S = 3600.0
MAX_LOOKS = 1000
_MAX_FRAMES_A_LOOK = 200


class Stage(StrEnum):
    # Nothing is counted.
    AIM = "aim"
    HONEST = "honest"
    ATTACKS = "attacks"


class Look(NamedTuple):
    verdict: Verdict
    score: float | None
    reason: str | None
    figures: Figures | None = None


@dataclass
class Trial:
    model: str
    threshold: float
    needed: int
    stage: Stage = Stage.AIM
    honest: list[Look] = field(default_factory=list)
    attacks: list[Look] = field(default_factory=list)
    replayed: bool = False
    closes_at: float = field(default_factory=lambda: monotonic() + OPEN_S)
    _frames: list[Figures] = field(default_factory=list)

    def add_frames(self, figures: list[Figures]) -> None:
        self._frames = (self._frames + figures)[-_MAX_FRAMES_A_LOOK:]

    def end_look(self) -> None:
        self._frames = []

    def add(self, presentation: Presentation) -> None:
        looks = {Stage.HONEST: self.honest, Stage.ATTACKS: self.attacks}.get(self.stage)
        if looks is not None and len(looks) < MAX_LOOKS:
            figures = Figures(*np.median(self._frames, axis=0)) if self._frames else None
            reason = presentation.reason and presentation.reason.value
            looks.append(Look(presentation.verdict, presentation.score, reason, figures))
            self.replayed |= presentation.replayed
        self.end_look()

    def to_dict(self) -> dict[str, Any]:
        return {
            "step": self.stage.value,
            "needed": self.needed,
            "honest": tally(self.honest),
            "attacks": tally(self.attacks),
        }


def tally(looks: list[Look]) -> dict[str, int]:
    counts = Counter(look.verdict for look in looks)
    return {"looks": len(looks), **{verdict.value: counts[verdict] for verdict in Verdict}}
