"""Finds the iris, or says that there is none."""

import math
from typing import NamedTuple

import cv2

from edgepad.decision import Iris
from edgepad.errors import ModelError
from edgepad.images import Grey
from edgepad.network import Network

# What each cell of the output grid holds. One int8 scale serves them all, so each is stored
# in a unit that spans about -2 to 2: logits over LOGIT_UNIT, offsets in cells, radii as logs.
CELL_FIELDS = ("presence", "x", "y", "r", "pupil_x", "pupil_y", "pupil_r", "upper", "lower")
LOGIT_UNIT = 4.0
RADIUS_UNIT = 1.5  # cells
PADDING = 128


class Lids(NamedTuple):
    """How far each eyelid is from the iris centre, in iris radii."""

    upper: float
    lower: float

    @property
    def usable_area(self) -> float:
        """The share of the iris disc that lies between the lids."""
        area = 0.0
        for lid in self:
            height = min(max(lid, -1.0), 1.0)
            area += math.asin(height) + height * math.sqrt(1 - height * height)
        return area / math.pi


class Location(NamedTuple):
    presence: float
    iris: Iris
    pupil: Iris
    lids: Lids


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


def sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


class Locator:
    """For one thread at a time."""

    def __init__(self, network: Network) -> None:
        self._network = network
        shape = network.run()[0].shape
        if len(shape) != 4 or shape[3] != len(CELL_FIELDS):
            raise ModelError(
                f"expected a locator output of (1, rows, columns, {len(CELL_FIELDS)}), "
                f"found {shape}; export the model again"
            )
        self._columns = shape[2]
        self._stride = network.pixels.shape[1] / shape[2]

    def locate(self, pixels: Grey) -> Location:
        """The likeliest iris. Its `presence` says whether it is one."""
        cell_size = self._stride * thumbnail_into(self._network.pixels, pixels)
        cells = self._network.run()[0].reshape(-1, len(CELL_FIELDS))
        best = int(cells[:, 0].argmax())
        presence, x, y, r, pupil_x, pupil_y, pupil_r, upper, lower = cells[best].tolist()
        row, column = divmod(best, self._columns)
        left, top = (column + 0.5) * cell_size, (row + 0.5) * cell_size
        unit = RADIUS_UNIT * cell_size
        iris = Iris(left + x * cell_size, top + y * cell_size, unit * math.exp(r))
        pupil = Iris(
            left + pupil_x * cell_size, top + pupil_y * cell_size, unit / 2 * math.exp(pupil_r)
        )
        return Location(sigmoid(LOGIT_UNIT * presence), iris, pupil, Lids(upper, lower))
