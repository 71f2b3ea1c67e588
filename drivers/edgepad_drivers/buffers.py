"""Turns a camera's bare pixel buffer into rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepad.errors import ImageError
from edgepad.images import check_size


def unpack_rows(
    data: bytes | memoryview, width: int, height: int, word: int = 1, stride: int | None = None
) -> NDArray[Any]:
    """Pixels of `word` bytes, little-endian, in rows that begin `stride` bytes apart."""
    check_size(width, height)
    row = width * word
    stride = stride or row
    # The last row need not be padded.
    if stride < row or not stride * (height - 1) + row <= len(data) <= stride * height:
        raise ImageError(
            f"{len(data):,} bytes are not {height} rows of {width} {8 * word}-bit pixels, "
            f"{stride} bytes apart; check the width, height, bit depth and stride"
        )
    return np.ndarray((height, width), f"<u{word}", data, strides=(stride, word))
