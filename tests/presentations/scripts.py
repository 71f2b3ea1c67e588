"""Looks written as text: one letter a frame."""

import time
from dataclasses import replace

from edgepad import Decision, Presentations, Reason, Verdict
from edgepad.decision import Iris, Judgement
from edgepad.pipeline import deciding

IRIS = Iris(320, 240, 110)
FRAMES = {
    "L": {"verdict": Verdict.LIVE, "score": 0.1, "iris": IRIS},
    "R": {"verdict": Verdict.LIVE, "score": 0.1, "iris": IRIS, "replayed": True},
    # Live, but not clearly so; and hardly at all.
    "l": {"verdict": Verdict.LIVE, "score": 0.2, "iris": IRIS},
    "?": {"verdict": Verdict.LIVE, "score": 0.48, "iris": IRIS},
    "S": {"verdict": Verdict.SPOOF, "score": 0.9, "iris": IRIS, "attack": "print"},
    "s": {"verdict": Verdict.SPOOF, "score": 0.55, "iris": IRIS, "attack": "print"},
    "T": {"verdict": Verdict.SPOOF, "score": 0.9, "iris": IRIS, "attack": "textured-lens"},
    "b": {"verdict": Verdict.UNDECIDED, "reason": Reason.BLURRED, "iris": IRIS},
    "d": {"verdict": Verdict.UNDECIDED, "reason": Reason.TOO_DARK},
    "!": {"verdict": Verdict.UNDECIDED, "reason": Reason.CAMERA_FAULT},
    ".": {"verdict": Verdict.UNDECIDED, "reason": Reason.NO_IRIS},
}
AWAY = "." * 30
ATTACK = "S" * 40


def decision(letter, eye=None):
    return Decision("door", eye=eye, **FRAMES[letter])


def eye(letter, x=IRIS.x, r=IRIS.r, **fields):
    return Judgement(**FRAMES[letter] | {"iris": Iris(x, IRIS.y, r)} | fields)


def frame(*eyes, pixels=None):
    """As the detector gives it."""
    worst = deciding(eyes)
    told = Decision("door", *worst[:5], eyes=eyes)
    is_kept = pixels is not None and worst.verdict is Verdict.LIVE
    return replace(told, pixels=(pixels,) * len(eyes)) if is_kept else told


def show(captures, fuser=None, fps=30, start=None):
    """Each capture is a decision, or a list of them."""
    fuser, start = fuser or Presentations(), time.monotonic() if start is None else start
    return [
        presentation
        for n, capture in enumerate(captures)
        for presentation in fuser.add(
            capture if isinstance(capture, list) else [capture], start + n / fps
        )
    ]


def play(*tracks, **options):
    """Two tracks are two named eyes."""
    eyes = ["left", "right"] if len(tracks) == 2 else [None]
    return show(
        [list(map(decision, both, eyes, strict=True)) for both in zip(*tracks, strict=True)],
        **options,
    )


def told(presentations):
    return [p.reason or p.verdict for p in presentations]
