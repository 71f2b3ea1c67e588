"""Frames that the model gets right as they are, framed and damaged as the field would."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks import real_frames, share
from edgepad import Detector, Verdict
from edgepad.decision import Iris
from edgepad.images import Grey
from edgepad.location import Lids
from edgepad_tools.bench import Figure
from edgepad_tools.examples import validation_examples
from edgepad_tools.eyes import load_eyes, read_named
from edgepad_tools.simulate.camera import round_greys, to_pixels
from edgepad_tools.simulate.harms import HARMS, with_lids
from edgepad_tools.simulate.oddities import clutter

VGA, FULL_HD, WHOLE_FACE = (480, 640), (1080, 1920), (3456, 4608)
SHUT_LIDS = Lids(-0.5, 0.5), Lids(-0.7, 0.7), Lids(-0.3, 0.5)


class Shot(NamedTuple):
    pixels: Grey
    iris: Iris


Change = Callable[[Shot, Generator], Grey]


def placed(shot: Shot, radius: float, shape: tuple[int, int], rng: Generator) -> Shot:
    """The frame scaled until its iris has `radius`, anywhere on one of several backgrounds."""
    scale = radius / shot.iris.r
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    scaled = cv2.resize(shot.pixels, None, fx=scale, fy=scale, interpolation=how)
    x, y = (rng.uniform(1.3 * radius, side - 1.3 * radius) for side in shape[::-1])
    shift = np.array([[1, 0, x - shot.iris.x * scale], [0, 1, y - shot.iris.y * scale]]).round()
    style = rng.integers(4)
    if style == 0:
        ground = cv2.resize(to_pixels(clutter(rng, VGA)), shape[::-1])
    else:
        ground = np.full(shape, scaled.mean() if style == 1 else rng.integers(256), np.uint8)
    border = cv2.BORDER_REPLICATE if style == 3 else cv2.BORDER_TRANSPARENT
    frame = cv2.warpAffine(scaled, shift, shape[::-1], ground, cv2.INTER_NEAREST, border)
    return Shot(np.asarray(frame, np.uint8), Iris(x, y, radius))


def beside(first: Shot, second: Shot, rng: Generator) -> Grey:
    """Each as tall as the frame, on either side."""
    sizes = ((round(480 * s.pixels.shape[1] / s.pixels.shape[0]), 480) for s in (first, second))
    halves = [cv2.resize(s.pixels, size) for s, size in zip((first, second), sizes, strict=True)]
    return np.asarray(np.hstack(halves[:: rng.choice((-1, 1))]), np.uint8)


def _harm(name: str, strength: float) -> Change:
    return lambda shot, rng: HARMS[name].apply(shot.pixels, shot.iris, strength, rng)


def _stretched(shot: Shot, _: Generator) -> Grey:
    low, high = np.quantile(shot.pixels, (0.01, 0.99))
    return round_greys((shot.pixels - low) * 255 / (high - low))


def attack_changes(live: Sequence[Shot]) -> dict[str, list[Change]]:
    return {
        "beside a live eye": [lambda s, rng: beside(s, live[rng.integers(len(live))], rng)] * 10,
        "of radius 24 to 36": [lambda s, rng: placed(s, rng.uniform(24, 36), VGA, rng).pixels] * 3,
        "of radius 110 in 1920x1080": [lambda s, rng: placed(s, 110, FULL_HD, rng).pixels] * 2,
        "at gain 1.3 or 2, stretched, or at gamma 2": [
            _harm("gain", 1.3),
            _harm("gain", 2),
            _stretched,
            lambda s, _: round_greys(s.pixels.astype(np.float32) ** 2 / 255),
        ],
        **{
            f"by {name}": [_harm(name, strength) for strength in harm.strengths]
            for name, harm in HARMS.items()
        },
    }


LIVE_CHANGES: dict[str, list[Change]] = {
    "overexposed threefold": [_harm("gain", 3)],
    "hazy": [_harm("haze", 0.45)],
    "sideways": [lambda s, rng: np.rot90(s.pixels, rng.choice((1, 3)))],
    "upside down": [lambda s, _: s.pixels[::-1, ::-1]],
    "of radius 110 in 1920x1080": [lambda s, rng: placed(s, 110, FULL_HD, rng).pixels],
    **{
        f"by {name}": [_harm(name, strength) for strength in harm.strengths]
        for name, harm in HARMS.items()
    },
}


def judged_as(detector: Detector, frames: Sequence[Grey], right: Verdict) -> list[Shot]:
    decisions = zip(frames, map(detector.check, frames), strict=True)
    return [Shot(frame, d.iris) for frame, d in decisions if d.verdict is right and d.iris]


def measure(quick: bool) -> Iterator[Figure]:
    detector, rng = Detector(), np.random.default_rng(0)
    test = list(load_eyes(real_frames("test")[:: 300 if quick else 15]))
    unseen = [s for s in real_frames("field") + real_frames("wild") if s.sensor != "casia-africa"]
    unseen = unseen[:: 25 if quick else 1]
    real_live = [read_named(s.path) for s in unseen if s.is_live and s.sensor != "itmo"]
    live = judged_as(detector, [eye.pixels for _, eye in test] + real_live, Verdict.LIVE)
    attacks = {
        "real": [read_named(sample.path) for sample in unseen if not sample.is_live],
        "simulated": [case.eye.pixels for case in validation_examples(test) if case.simulated],
    }

    def turned(shots: Sequence[Shot], changes: Sequence[Change], wrong: Verdict) -> list[bool]:
        frames = (change(shot, rng) for shot in shots for change in changes)
        return [detector.check(frame).verdict is wrong for frame in frames]

    for origin, frames in attacks.items():
        shots = judged_as(detector, frames, Verdict.SPOOF)
        for name, changes in attack_changes(live).items():
            yield share(f"{origin} attacks {name}, `live`", turned(shots, changes, Verdict.LIVE))
    for name, changes in LIVE_CHANGES.items():
        yield share(f"live eyes {name}, `spoof`", turned(live, changes, Verdict.SPOOF))
    every = test if quick else list(load_eyes(real_frames("test")))
    third_open = [detector.check(with_lids(eye, Lids(0, 0.5))) for _, eye in every]
    yield share("eyes 31% visible, `live`", [decision.is_live for decision in third_open])
    shut = [detector.check(with_lids(eye, lids)).verdict for _, eye in every for lids in SHUT_LIDS]
    for wrong in (Verdict.LIVE, Verdict.SPOOF):
        yield share(f"eyes shut or nearly so, `{wrong}`", [verdict is wrong for verdict in shut])
    yield from _radii(detector, rng, 100 if quick else 1)


def _radii(detector: Detector, rng: Generator, stride: int) -> Iterator[Figure]:
    masked = [s for s in real_frames("test") if s.mask and s.iris][::stride]
    shots = [Shot(read_named(s.path), s.iris) for s in masked if s.iris]
    framings = {"as they are": shots}
    for radius, shape in ((36, VGA), (70, VGA), (160, VGA), (45, FULL_HD), (110, FULL_HD)):
        name = f"of radius {radius} in {shape[1]}x{shape[0]}"
        framings[name] = [placed(shot, radius, shape, rng) for shot in shots]
    for name, framed in framings.items():
        yield share(f"radius within 7%, irises {name}", [_is_true(detector, s) for s in framed])
    faces = (placed(shot, 90, WHOLE_FACE, rng) for shot in shots[::3])
    yield share("radius within 7%, of 90 in 4608x3456", [_is_true(detector, s) for s in faces])


def _is_true(detector: Detector, shot: Shot) -> bool:
    x, y, r = shot.iris
    found = [eye.iris for eye in detector.check(shot.pixels).eyes if eye.iris]
    return any(np.hypot(i.x - x, i.y - y) < r / 4 and abs(i.r / r - 1) <= 0.07 for i in found)
