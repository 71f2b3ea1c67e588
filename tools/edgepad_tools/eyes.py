"""Labelled frames as eyes: pixels with their circles and eyelids, ready to simulate on."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edgepad.backends import Runtime
from edgepad.decision import Iris
from edgepad.errors import ImageError
from edgepad.images import Grey, read_picture
from edgepad.location import Lids, Location
from edgepad.locator import Locator
from edgepad.model import ModelFolder
from edgepad_tools.labelled import Sample
from edgepad_tools.masks import outline_of

# An eyelid is a parabola that falls by this many iris radii, one radius to the side of its top.
LID_CURVATURE = 0.17
SHUT = Lids(0.0, 0.0)


class EyeImage(NamedTuple):
    pixels: Grey
    iris: Iris
    pupil: Iris
    lids: Lids
    # Visible iris in white, where the data set has such a mask.
    mask: Grey | None = None
    # How much narrower than round the eye looks: 0 faces the camera. NaN where unknown.
    gaze: float = 0.0


def open_locator(model: str | os.PathLike[str] | None = None) -> Locator:
    """That of a model folder, or the bundled one."""
    return Locator.open(ModelFolder.open(model), Runtime())


def load_eyes(
    samples: Iterable[Sample], model: str | os.PathLike[str] | None = None
) -> Iterator[tuple[Sample, EyeImage]]:
    """Model-label what a sample lacks with `model`'s locator. Leave out frames with no iris."""
    return label_eyes(samples, open_locator(model))


def label_eyes(
    samples: Iterable[Sample], locator: Locator | None
) -> Iterator[tuple[Sample, EyeImage]]:
    for sample in samples:
        pixels = read_named(sample.path)
        if eye := label_eye(sample, pixels, locator.locate(pixels) if locator else None):
            yield sample, eye


def label_eye(sample: Sample, pixels: Grey, found: Location | None) -> EyeImage | None:
    """The sample's own labels where it has them, and the locator's for the rest."""
    mask = read_named(sample.mask) if sample.mask else None
    if mask is not None and mask.shape != pixels.shape:
        raise ImageError(f"{sample.mask} is not the size of its frame; resize it, or list no mask")
    outline = None if mask is None or sample.iris else outline_of(mask)
    known = outline or found
    iris, pupil = sample.iris or (known and known.iris), sample.pupil or (known and known.pupil)
    if not iris or not pupil:
        return None
    if mask is None:
        lids, gaze = (found.lids, found.gaze) if found else (Lids(np.nan, np.nan), 0.0)
        return EyeImage(pixels, iris, pupil, lids, None, gaze)
    gaze = outline.gaze if outline else 0.0
    return EyeImage(pixels, iris, pupil, _fit_lids(mask, iris, pupil), mask, gaze)


def read_named(path: os.PathLike[str]) -> Grey:
    try:
        return read_picture(path).pixels
    except ImageError as error:
        raise ImageError(f"{os.fspath(path)}: {error}") from error


def _fit_lids(mask: Grey, iris: Iris, pupil: Iris) -> Lids:
    across = np.linspace(-0.6, 0.6, 13)
    columns = np.clip(iris.x + across * iris.r, 0, mask.shape[1] - 1).astype(int)
    rows = np.arange(mask.shape[0])[:, None]
    seen = (mask[:, columns] > 127) | (np.hypot(columns - pupil.x, rows - pupil.y) < 0.7 * pupil.r)
    lids = []
    for side in (-1, 1):
        reach = np.where(seen, side * (rows - iris.y) / iris.r, 0).max(axis=0)
        # Where the mask runs out to the limbus, the lid is somewhere beyond it.
        clear = reach > np.sqrt(1 - across**2) - 0.04
        lids.append(float(np.median(np.where(clear, 1.05, reach + LID_CURVATURE * across**2))))
    return Lids(*lids)
