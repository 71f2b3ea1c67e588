"""The first look: every place in a frame that may hold an iris, at every size."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import cv2

from edgepad.decision import Iris
from edgepad.errors import ModelError
from edgepad.images import Grey
from edgepad.location import Lids, Location, sigmoid
from edgepad.network import Network

# What each cell of the output grid holds. One int8 scale serves them all, so each is stored
# in a unit that spans about -2 to 2: logits over LOGIT_UNIT, offsets in cells, radii as logs.
CELL_FIELDS = ("presence", "x", "y", "r", "pupil_x", "pupil_y", "pupil_r", "upper", "lower")
LOGIT_UNIT = 4.0
RADIUS_UNIT = 1.5  # cells
PADDING = 128
# Each level of windows is at most this many times finer than the one before.
_ZOOM = 3.0


class Window(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


def thumbnail_into(target: Grey, pixels: Grey) -> float:
    """Fit the frame into the top left of `target`; return frame pixels for each of its pixels.

    It samples rather than averages, so a frame of any size costs the same.
    """
    height, width = target.shape
    scale = max(pixels.shape[0] / height, pixels.shape[1] / width)
    rows, columns = round(pixels.shape[0] / scale) or 1, round(pixels.shape[1] / scale) or 1
    if rows != height or columns != width:
        target.fill(PADDING)
        target = target[:rows, :columns]
    cv2.resize(pixels, (columns, rows), target, 0, 0, cv2.INTER_NEAREST_EXACT)
    return scale


class Scanner:
    """For one thread at a time.

    `finest` is the most frame pixels to a thumbnail pixel at which the smallest iris still shows.
    """

    def __init__(self, network: Network, finest: float, min_presence: float) -> None:
        self._network, self._finest = network, finest
        shape = network.run()[0].shape
        if len(shape) != 4 or shape[3] != len(CELL_FIELDS):
            raise ModelError(
                f"expected a locator output of (1, rows, columns, {len(CELL_FIELDS)}), "
                f"found {shape}; export the model again"
            )
        self.shape = network.pixels.shape
        self._columns = shape[2]
        self._stride = self.shape[1] / shape[2]
        self._floor = math.log(min_presence / (1 - min_presence)) / LOGIT_UNIT

    def scan(self, pixels: Grey) -> list[Location]:
        """Coarse views first, and within each the likeliest. One eye may be listed often."""
        windows = _windows(pixels.shape, self.shape, self._finest)
        return [found for window in windows for found in self.scan_window(pixels, window)]

    def scan_window(self, pixels: Grey, window: Window) -> Iterator[Location]:
        part = pixels[window.top : window.bottom, window.left : window.right]
        cell_size = self._stride * thumbnail_into(self._network.pixels, part)
        cells = self._network.run()[0].reshape(-1, len(CELL_FIELDS))
        fired = (cells[:, 0] >= self._floor).nonzero()[0].tolist()
        unit = RADIUS_UNIT * cell_size
        for cell, values in sorted(
            ((cell, cells[cell].tolist()) for cell in fired), key=lambda pair: -pair[1][0]
        ):
            presence, x, y, r, pupil_x, pupil_y, pupil_r, upper, lower = values
            row, column = divmod(cell, self._columns)
            left = window.left + (column + 0.5) * cell_size
            top = window.top + (row + 0.5) * cell_size
            iris = Iris(left + x * cell_size, top + y * cell_size, unit * math.exp(r))
            pupil = Iris(
                left + pupil_x * cell_size, top + pupil_y * cell_size, unit / 2 * math.exp(pupil_r)
            )
            yield Location(sigmoid(LOGIT_UNIT * presence), iris, pupil, Lids(upper, lower))


@lru_cache(16)
def _windows(frame: tuple[int, ...], thumbnail: tuple[int, ...], finest: float) -> list[Window]:
    """The whole frame, then overlapping windows on it, down to the finest scale."""
    windows = [Window(0, 0, frame[1], frame[0])]
    whole = max(frame[0] / thumbnail[0], frame[1] / thumbnail[1])
    levels = math.ceil(math.log(whole / finest, _ZOOM))
    for level in range(1, levels + 1):
        scale = whole * (finest / whole) ** (level / levels)
        rows, columns = (
            _spans(side, round(scale * size), round(scale * thumbnail[0] / 6))
            for side, size in zip(frame, thumbnail, strict=True)
        )
        windows += [Window(x, y, right, bottom) for y, bottom in rows for x, right in columns]
    return windows


def _spans(side: int, length: int, overlap: int) -> list[tuple[int, int]]:
    steps = max(math.ceil((side - length) / (length - overlap)), 0)
    starts = [(side - length) * step // steps for step in range(steps + 1)] if steps else [0]
    return [(start, start + length) for start in starts]
