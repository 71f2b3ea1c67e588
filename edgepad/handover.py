"""Gives a matcher the very pixels that were judged, as PNG or as an ISO/IEC 19794-6 record."""

import math
import struct
import time
from collections.abc import Sequence

import cv2

from edgepad.errors import EdgepadError
from edgepad.formats.records import MAGIC
from edgepad.images import Grey
from edgepad.judged import Judged

MEDIA_TYPES = {"png": "image/png", "iso": "application/octet-stream"}

_EYE_CODES = {None: 0, "right": 1, "left": 2}
_UNCROPPED, _PNG, _UNKNOWN = 1, 0x0E, 0xFFFF
_HEADER = struct.Struct(">4s4sIHBB")
_CAPTURE = struct.Struct(">IHBBBBBHBHHB")
_IMAGE = struct.Struct(">HBBBBHHB9HI")


class Handover:
    """The pixels behind each entry of one presentation's `judged`, in memory only."""

    def __init__(self, images: Sequence[Grey]) -> None:
        self.images = tuple(images)

    @property
    def size(self) -> int:
        return sum({id(pixels): pixels.size for pixels in self.images}.values())

    def discard(self) -> None:
        self.images = ()


def encode(pixels: Grey, judged: Judged, form: str, unix_time: float) -> bytes:
    """Both forms are lossless, so the decoded pixels have the digest in `judged`."""
    if form not in MEDIA_TYPES:
        raise EdgepadError(f"the format is {form!r}; choose {' or '.join(MEDIA_TYPES)}")
    png = cv2.imencode(".png", pixels)[1].tobytes()
    return png if form == "png" else _record(png, judged, unix_time)


def _record(png: bytes, judged: Judged, unix_time: float) -> bytes:
    """Of the 2011 edition. The circle goes in as the bounds on the iris's centre and diameter."""
    if max(judged.width, judged.height) > _UNKNOWN:
        raise EdgepadError("an ISO record holds at most 65,535 pixels a side; choose png")
    x, y, r = judged.iris
    # 0 would mean unknown.
    bounds = [
        min(max(whole(value), 1), _UNKNOWN)
        for value in (x, y, 2 * r)
        for whole in (math.floor, math.ceil)
    ]
    size = _CAPTURE.size + _IMAGE.size + len(png)
    kind = 1, _EYE_CODES[judged.eye], _UNCROPPED, _PNG, 0
    return b"".join(
        (
            _HEADER.pack(MAGIC, b"020\0", _HEADER.size + size, 1, 0, judged.eye is not None),
            _CAPTURE.pack(size, *time.gmtime(unix_time)[:6], _UNKNOWN, 0, 0, 0, 0),
            _IMAGE.pack(
                *kind, judged.width, judged.height, 8, 0, _UNKNOWN, _UNKNOWN, *bounds, len(png)
            ),
            png,
        )
    )
