"""The classifier's examples: crops of real and simulated eyes, kept in memory only."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from tqdm import tqdm

from edgepad.crop import crop_into
from edgepad.decision import Iris
from edgepad.images import Grey
from edgepad.model import VIEW_FIELDS, Crop, Input
from edgepad_tools.eyes import EyeImage
from edgepad_tools.labelled import Sample
from edgepad_tools.simulate import PATCH_REACH, draw
from edgepad_tools.simulate.camera import Damage, photograph, to_pixels
from edgepad_tools.training.loop import prefetch
from edgepad_tools.training.sampling import Balanced

# The hardest kinds get the most examples.
SHARES = {"live": 0.42, "print": 0.1, "textured-lens": 0.19, "display": 0.04}
SHARES |= {"artificial-eye": 0.06, "cadaver": 0.14, "unknown": 0.05}
CLASSES = tuple(SHARES)

_CHUNK = 128
# A scene costs more to draw than to photograph, so each is photographed this many times.
_PHOTOGRAPHS = 2
_HARSH_SHARE = 0.22
_UNTOUCHED_SHARE = 0.1


class TrainingCrops(NamedTuple):
    crops: NDArray[np.uint8]
    # Indices into CLASSES.
    labels: NDArray[np.int64]
    # Values of VIEW_FIELDS; NaN where unknown.
    views: NDArray[np.float32]
    # Indices of the eyes that they were drawn from.
    sources: NDArray[np.int64]

    def where(self, keep: NDArray[np.bool_]) -> "TrainingCrops":
        return TrainingCrops(
            self.crops[keep], self.labels[keep], self.views[keep], self.sources[keep]
        )


class ExampleMaker:
    """Kinds in `simulated` are drawn on the live eyes; real attacks are used as they are."""

    def __init__(
        self,
        eyes: Sequence[tuple[Sample, EyeImage]],
        simulated: Sequence[str],
        spec: Input,
        crop: Crop,
    ) -> None:
        self._eyes, self._spec, self._crop = eyes, spec, crop
        self._reach = None if crop.region == "frame" else max(PATCH_REACH, crop.radii + 0.2)
        live = [index for index, (sample, _) in enumerate(eyes) if sample.is_live]
        real = [index for index, (sample, _) in enumerate(eyes) if not sample.is_live]
        self._live = live, Balanced([eyes[index][0].sensor for index in live])
        self._real = real, Balanced([eyes[index][0].attack for index in real])
        attacks = {kind: SHARES[kind] for kind in simulated}
        if real:
            attacks["real"] = sum(attacks.values()) or 1.0
        scale = (1 - SHARES["live"]) / sum(attacks.values())
        self._shares: Mapping[str, float] = {"live": SHARES["live"]} | {
            kind: share * scale for kind, share in attacks.items()
        }

    def make(self, count: int, seed: int, workers: int = 0) -> TrainingCrops:
        chunks = range(math.ceil(count / _CHUNK))
        total = len(chunks) * _CHUNK
        examples = TrainingCrops(
            np.empty((total, self._spec.height, self._spec.width), np.uint8),
            np.empty(total, np.int64),
            np.empty((total, len(VIEW_FIELDS)), np.float32),
            np.empty(total, np.int64),
        )
        made = tqdm(
            prefetch(partial(self._chunk, seed), chunks, workers),
            "simulating",
            len(chunks),
            disable=None,
        )
        for index, chunk in enumerate(made):
            whole: NDArray[Any]
            for whole, part in zip(examples, chunk, strict=True):  # type: ignore[assignment]
                whole[index * _CHUNK : (index + 1) * _CHUNK] = part.numpy()
        return examples

    def _chunk(self, seed: int, index: int) -> list[NDArray[np.generic]]:
        rng, rows = np.random.default_rng((seed, index)), []
        for _ in range(_CHUNK // _PHOTOGRAPHS):
            kind = rng.choice(list(self._shares), p=list(self._shares.values()))
            indices, balanced = self._real if kind == "real" else self._live
            source = indices[balanced.draw(rng)]
            sample, eye = self._eyes[source]
            untouched = rng.random() < _UNTOUCHED_SHARE
            canvas = draw(eye, "live" if kind == "real" else kind, rng, self._reach, not untouched)
            label = class_of(sample) if kind == "real" else CLASSES.index(kind)
            for take in range(_PHOTOGRAPHS):
                if untouched and take == 0:
                    pixels, damage = to_pixels(canvas.image), Damage.of_focused(canvas)
                else:
                    pixels, damage = photograph(canvas, canvas.chance(_HARSH_SHARE))
                crop, offset = self._cut(pixels, canvas.iris, rng)
                # Other attacks bring blur and grain of their own, so their damage is unknown.
                known = damage if kind in ("live", "textured-lens") else (math.nan, math.nan)
                view = np.array([*known, *offset], np.float32)
                rows.append((crop, label, view, source))
        return [np.array(column) for column in zip(*rows, strict=True)]

    def _cut(self, pixels: Grey, iris: Iris, rng: Generator) -> tuple[Grey, list[float]]:
        """Crop as if the locator were a little off, and sometimes the frame's edge were near."""
        x, y, r = iris
        if rng.random() < 0.2:
            left, top, right, bottom = (r * rng.uniform(0.75, 1.5, 4)).astype(int).tolist()
            left, top = max(int(x) - left, 0), max(int(y) - top, 0)
            pixels = pixels[top : int(y) + bottom, left : int(x) + right]
            x, y = x - left, y - top
        offset = rng.normal(0, 0.04, 2)
        r *= math.exp(rng.normal(0, 0.045 if rng.random() < 0.85 else 0.1))
        crop = np.empty((self._spec.height, self._spec.width), np.uint8)
        crop_into(crop, pixels, Iris(x - r * offset[0], y - r * offset[1], r), self._crop)
        return crop, offset.tolist()


def class_of(sample: Sample) -> int:
    if sample.is_live:
        return CLASSES.index("live")
    return CLASSES.index(sample.attack if sample.attack in CLASSES[1:] else "unknown")
