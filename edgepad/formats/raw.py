"""Turns a bare pixel buffer into rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepad.errors import ImageError
from edgepad.formats.limits import check_size


def unpack_rows(
    data: bytes | memoryview, width: int, height: int, word: int = 0, stride: int | None = None
) -> NDArray[Any]:
    """Pixels of `word` bytes, little-endian, in rows that begin `stride` bytes apart.

    With no `word`, the length tells whether it is one byte or two.
    """
    check_size(width, height)
    twice = "" if word else " or twice that"
    word = word or (2 if len(data) == 2 * width * height else 1)
    row = width * word
    stride = stride or row
    # The last row need not be padded.
    if stride < row or not stride * (height - 1) + row <= len(data) <= stride * height:
        raise ImageError(
            f"a raw {width}x{height} frame has {max(stride, row) * height:,} bytes{twice}, not "
            f"{len(data):,}; check the width, height, bit depth and stride, or use an image file"
        )
    return np.ndarray((height, width), f"<u{word}", data, strides=(stride, word))
