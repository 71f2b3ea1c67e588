"""The classifier's examples: crops of real and simulated eyes, kept in memory only."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from tqdm import tqdm

from edgepad.classifier import View
from edgepad.crop import crop_into
from edgepad.decision import Iris
from edgepad.images import Grey
from edgepad.model import Crop, Input
from edgepad_tools.eyes import EyeImage
from edgepad_tools.labelled import Sample
from edgepad_tools.simulate import draw
from edgepad_tools.simulate.camera import Damage, photograph, to_pixels
from edgepad_tools.training.loop import prefetch
from edgepad_tools.training.sampling import Balanced
from edgepad_tools.training.viewpoints import any_grey

# The hardest kinds get the most examples.
SHARES = {"live": 0.42, "print": 0.175, "textured-lens": 0.155, "display": 0.03}
SHARES |= {"artificial-eye": 0.035, "cadaver": 0.17, "unknown": 0.015}
CLASSES = tuple(SHARES)

_CHUNK = 128
_MIN_REACH = 1.45
# A scene costs more to draw than to photograph, so each is photographed this many times.
_PHOTOGRAPHS = 2
_HARSH_SHARE = 0.2
_UNTOUCHED_SHARE = 0.14
# An attack drawn on less of an iris than this would not show, and narrow eyes would get its blame.
_MIN_AREA_FOR_ATTACKS = 0.45


class TrainingCrops(NamedTuple):
    crops: NDArray[np.uint8]
    # Indices into the classes.
    labels: NDArray[np.int64]
    # Blur and noise; NaN where unknown.
    views: NDArray[np.float32]


class ExampleMaker:
    """Kinds in `simulated` are drawn on the live eyes; real attacks are used as they are."""

    def __init__(
        self,
        eyes: Sequence[tuple[Sample, EyeImage]],
        simulated: Sequence[str],
        spec: Input,
        crop: Crop,
        classes: Sequence[str] = CLASSES,
    ) -> None:
        self._eyes, self._spec, self._crop, self._classes = eyes, spec, crop, classes
        self._reach = None if crop.region == "frame" else max(crop.radii + 0.2, _MIN_REACH)
        live = [index for index, (sample, _) in enumerate(eyes) if sample.is_live]
        real = [index for index, (sample, _) in enumerate(eyes) if not sample.is_live]
        self._live = live, Balanced([eyes[index][0].sensor for index in live])
        bare = [i for i in live if not eyes[i][1].lids.usable_area < _MIN_AREA_FOR_ATTACKS] or live
        self._bare = bare, Balanced([eyes[index][0].sensor for index in bare])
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
            np.empty((total, len(View._fields)), np.float32),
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
            kind = str(rng.choice(list(self._shares), p=list(self._shares.values())))
            indices, balanced = {"real": self._real, "live": self._live}.get(kind, self._bare)
            sample, eye = self._eyes[indices[balanced.draw(rng)]]
            untouched = rng.random() < _UNTOUCHED_SHARE
            canvas = draw(eye, "live" if kind == "real" else kind, rng, self._reach, not untouched)
            if kind == "real":
                kind = str(sample.attack) if sample.attack in self._classes[1:] else "unknown"
            for take in range(_PHOTOGRAPHS):
                if untouched and take == 0:
                    pixels, damage = to_pixels(canvas.image), Damage.of_focused(canvas)
                else:
                    pixels, damage = photograph(canvas, canvas.chance(_HARSH_SHARE))
                crop = self._cut(pixels, canvas.iris, rng)
                # Other attacks bring blur and grain of their own, so their damage is unknown.
                is_known = sample.is_live and kind in ("live", "textured-lens")
                known = damage if is_known else (math.nan, math.nan)
                rows.append((crop, self._classes.index(kind), np.array(known, np.float32)))
        return [np.array(column) for column in zip(*rows, strict=True)]

    def _cut(self, pixels: Grey, iris: Iris, rng: Generator) -> Grey:
        """Crop as if the locator were a little off, and sometimes the frame's edge were near."""
        x, y, r = iris
        if rng.random() < 0.25:
            margins = rng.uniform(*((1.0, 1.3) if rng.random() < 0.5 else (0.7, 1.9)), 4)
            left, top, right, bottom = (r * margins).astype(int).tolist()
            left, top = max(int(x) - left, 0), max(int(y) - top, 0)
            pixels = pixels[top : int(y) + bottom, left : int(x) + right]
            x, y = x - left, y - top
            if rng.random() < 0.3:
                bordered = cv2.copyMakeBorder(pixels, 2, 2, 2, 2, 0, value=(any_grey(rng),))
                pixels, x, y = np.asarray(bordered, np.uint8), x + 2, y + 2
        across, down = rng.normal(0, 0.035, 2).tolist()
        r *= math.exp(rng.normal(0, 0.04 if rng.random() < 0.85 else 0.09))
        crop = np.empty((self._spec.height, self._spec.width), np.uint8)
        crop_into(crop, pixels, Iris(x + r * across, y + r * down, r), self._crop)
        return crop
