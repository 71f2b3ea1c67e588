"""Finds the iris, or says that there is none."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edgepad.decision import Iris
from edgepad.errors import ModelError
from edgepad.images import Grey
from edgepad.network import Network

# What each cell of the output grid holds. One int8 scale serves them all, so each is stored
# in a unit that spans about -2 to 2: logits over LOGIT_UNIT, offsets in cells, radii as logs.
CELL_FIELDS = ("presence", "x", "y", "r", "pupil_x", "pupil_y", "pupil_r", "usable_area")
LOGIT_UNIT = 4.0
RADIUS_UNIT = 2.0  # cells


class Location(NamedTuple):
    presence: float
    iris: Iris
    pupil: Iris
    usable_area: float


def thumbnail_into(target: Grey, pixels: Grey) -> float:
    """Fit the frame into the top left of `target`; return frame pixels for each of its pixels."""
    height, width = target.shape
    scale = max(pixels.shape[0] / height, pixels.shape[1] / width)
    rows, columns = max(round(pixels.shape[0] / scale), 1), max(round(pixels.shape[1] / scale), 1)
    # Sampling at twice the size, then averaging, costs the same for a frame of any size.
    double = cv2.resize(pixels, (2 * columns, 2 * rows), interpolation=cv2.INTER_LINEAR)
    if (rows, columns) != target.shape:
        gaps = 0, 2 * (height - rows), 0, 2 * (width - columns)
        double = cv2.copyMakeBorder(double, *gaps, cv2.BORDER_CONSTANT, value=(128,))
    cv2.resize(double, (width, height), target, interpolation=cv2.INTER_AREA)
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
        best = int(np.argmax(cells[:, 0]))
        presence, x, y, r, pupil_x, pupil_y, pupil_r, usable_area = cells[best].tolist()
        row, column = divmod(best, self._columns)
        left, top = (column + 0.5) * cell_size, (row + 0.5) * cell_size
        unit = RADIUS_UNIT * cell_size
        iris = Iris(left + x * cell_size, top + y * cell_size, unit * math.exp(r))
        pupil = Iris(
            left + pupil_x * cell_size, top + pupil_y * cell_size, unit / 2 * math.exp(pupil_r)
        )
        return Location(sigmoid(LOGIT_UNIT * presence), iris, pupil, usable_area)
