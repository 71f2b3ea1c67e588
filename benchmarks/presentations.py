"""Presentations against single frames, on simulated video of real eyes from the `val` split.

One simulated attack or live eye is held before a noisy camera that shakes and hunts for focus.
"""

import math
import statistics
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks import real_frames, share
from edgepad import Decision, Detector, Verdict
from edgepad.images import Grey
from edgepad.presentations import Presentation, Presentations
from edgepad_tools.bench import Figure
from edgepad_tools.eyes import EyeImage, load_eyes
from edgepad_tools.simulate import ATTACKS, simulate

_FPS = 30
_HELD = 2 * _FPS
_TRIES = 30

Video = list[Decision]


def measure(quick: bool) -> Iterator[Figure]:
    rng, detector = np.random.default_rng(0), Detector()
    samples = [s for s in real_frames("val") if s.is_live]
    chosen = [samples[index] for index in rng.permutation(len(samples))[: 6 if quick else 300]]
    kinds = list(ATTACKS)
    lives, attacks, blurred = [], [], []
    for number, (_, eye) in enumerate(load_eyes(chosen)):
        attack = simulate(eye, kinds[number % len(kinds)], rng, whole_frame=True)
        lives.append(_film(detector, simulate(eye, "live", rng, whole_frame=True), rng, 1))
        attacks.append(_film(detector, attack, rng, 1))
        blurred.append(_film(detector, attack, rng, 5))

    for name, videos in (("attacks", attacks), ("attacks swept out of focus", blurred)):
        usable = [d.is_live for video in videos for d in video if d.score is not None]
        yield share(f"simulated {name}: usable frames that pass", usable)
        yield share(
            f"simulated {name}, held 2 s: some frame passes",
            [any(decision.is_live for decision in video) for video in videos],
        )
        for seconds in (0.5, 2):
            yield share(
                f"simulated {name}, held {seconds} s: the presentation passes",
                [_passes(_fuse(video[: round(seconds * _FPS)])) for video in videos],
            )
    for back_off, name in ((False, "without"), (True, "with")):
        yield share(
            f"simulated attacks, {_TRIES} tries in a minute, {name} back-off: some try passes",
            [_persist(video, back_off, rng) for video in attacks],
        )

    outcomes = [_fuse(video) for video in lives]
    usable = [not d.is_live for video in lives for d in video if d.score is not None]
    yield share("simulated live eyes: usable frames taken for a spoof", usable)
    for verdict in (Verdict.SPOOF, Verdict.UNDECIDED):
        yield share(
            f"simulated live eyes, held 2 s: the presentation is {verdict}",
            [(found[0].verdict if found else Verdict.UNDECIDED) is verdict for found in outcomes],
        )
    # From the start of the first frame's exposure to the end of the last one's check.
    times = [
        found[0].duration_ms + 1e3 / _FPS + max(d.latency_ms["total"] for d in video[1:4])
        for video, found in zip(lives, outcomes, strict=True)
        if found and found[0].verdict is Verdict.LIVE
    ]
    if times:
        work = f"time from an eye's arrival to live at {_FPS} frames/s"
        yield Figure(f"{work}, median", statistics.median(times), "ms", "under 200")
        yield Figure(f"{work}, 95th percentile", float(np.percentile(times, 95)), "ms")


def _film(detector: Detector, eye: EyeImage, rng: Generator, defocus: float) -> Video:
    """`defocus` is the worst blur, in pixels at an iris radius of 100."""
    stream, unit = detector.stream(), eye.iris.r / 100
    height, width = eye.pixels.shape
    noise = rng.normal(0, 1.5, (height + _HELD, width)).round().astype(np.int16)
    drift = rng.normal(0, 1.5 * unit, (_HELD, 2)).cumsum(axis=0)
    phase = rng.uniform(0, math.tau)
    video = []
    for number, (x, y) in enumerate(drift):
        moved = cv2.warpAffine(
            eye.pixels,
            np.array([[1, 0, x], [0, 1, y]]),
            (width, height),
            borderMode=cv2.BORDER_REPLICATE,
        )
        sigma = 0.01 + defocus * unit * (1 + math.sin(phase + math.tau * number / _FPS)) / 2
        lit = cv2.GaussianBlur(moved, (0, 0), sigma) * np.float32(rng.normal(1, 0.02))
        frame: Grey = (lit + noise[number : number + height]).clip(0, 255).astype(np.uint8)
        video.append(stream.check(frame))
    return video


def _fuse(video: Video, fuser: Presentations | None = None, start: float = 0) -> list[Presentation]:
    fuser = fuser or Presentations()
    settled = [
        p for n, decision in enumerate(video) for p in fuser.add([decision], start + n / _FPS)
    ]
    return settled + fuser.finish()


def _passes(presentations: list[Presentation]) -> bool:
    return any(presentation.verdict is Verdict.LIVE for presentation in presentations)


def _persist(video: Video, back_off: bool, rng: Generator) -> bool:
    """Show a random second of the video, take it away for a second, and so on."""
    fuser = Presentations() if back_off else None
    starts = rng.integers(_HELD - _FPS, size=_TRIES)
    return any(_passes(_fuse(video[s : s + _FPS], fuser, 2 * n)) for n, s in enumerate(starts))
