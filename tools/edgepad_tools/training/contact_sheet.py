"""A picture of eyes with their circles and lids, for a person to check the labels by."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgepad.crop import box_into
from edgepad_tools.eyes import EyeImage

_COLUMNS, _ROWS, _SIDE, _REACH = 10, 8, 160, 1.6


def contact_sheet(eyes: Sequence[EyeImage]) -> bytes:
    """As PNG."""
    shown = eyes[:: -(-len(eyes) // (_COLUMNS * _ROWS))]
    sheet = np.zeros((-(-len(shown) // _COLUMNS) * _SIDE, _COLUMNS * _SIDE, 3), np.uint8)
    for index, eye in enumerate(shown):
        top, left = (_SIDE * place for place in divmod(index, _COLUMNS))
        sheet[top : top + _SIDE, left : left + _SIDE] = _tile(eye)
    return cv2.imencode(".png", sheet)[1].tobytes()


def _tile(eye: EyeImage) -> cv2.typing.MatLike:
    grey, (x, y, r) = np.empty((_SIDE, _SIDE), np.uint8), eye.iris
    box_into(grey, eye.pixels, x, y, _REACH * r)
    tile, middle, scale = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), _SIDE // 2, _SIDE / 2 / _REACH / r
    for circle in (eye.iris, eye.pupil):
        centre = middle + round(scale * (circle.x - x)), middle + round(scale * (circle.y - y))
        cv2.circle(tile, centre, round(scale * circle.r), (0, 255, 0), 1, cv2.LINE_AA)
    for height in (-eye.lids.upper, eye.lids.lower):
        row = middle + round(scale * r * height)
        cv2.line(tile, (middle - 20, row), (middle + 20, row), (0, 160, 255))
    return tile
