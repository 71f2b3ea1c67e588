"""Reads ISO/IEC 19794-6 iris image records, editions of 2005 and 2011."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepad.decision import Eye
from edgepad.errors import ImageError
from edgepad.formats.limits import check_count, check_size
from edgepad.formats.part import Part

MAGIC = b"IIR\0"

_EYES: dict[int, Eye | None] = {0: None, 1: "right", 2: "left"}
_RAW_GREY = 2
_RAW_COLOUR = 4
_HEADER_2005 = 45


class _Fields:
    def __init__(self, record: bytes) -> None:
        self._record = record
        self._at = 0

    @property
    def left(self) -> int:
        return len(self._record) - self._at

    def take(self, size: int) -> bytes:
        if size > self.left:
            raise _damaged(f"it ends {size - self.left:,} bytes early")
        self._at += size
        return self._record[self._at - size : self._at]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))


def read_record(record: bytes) -> tuple[Part, ...]:
    """Raises `ImageError` unless every length in the record is true."""
    fields = _Fields(record)
    if fields.take(len(MAGIC)) != MAGIC:
        raise ImageError("not an ISO 19794-6 iris record; check the file")
    version, length = fields.unpack(">4sI")
    if version not in _EDITIONS:
        raise ImageError(
            f"the iris record has version {version[:3].decode('latin-1')!r}; "
            "export it as ISO 19794-6 of 2005 or 2011"
        )
    if length != len(record):
        raise _damaged(f"it claims {length:,} bytes and has {len(record):,}")
    parts: list[Part] = []
    for eye, image, depth in _EDITIONS[version](fields):
        if eye not in _EYES:
            raise _damaged(f"{eye} is not the code of an eye")
        parts.append(Part(image, _EYES[eye], depth))
        check_count(len(parts))
    if fields.left or not parts:
        raise _damaged(f"it holds {len(parts)} images and {fields.left:,} bytes more")
    return tuple(parts)


_Images = Iterator[tuple[int, NDArray[Any] | bytes, int | None]]


def _edition_2011(fields: _Fields) -> _Images:
    (count,) = fields.unpack(">H2x")
    for _ in range(count):
        # The representation's own length is passed over: NIST's sample states it 5 bytes short.
        (quality_blocks,) = fields.unpack(">18xB")
        fields.take(5 * quality_blocks)
        eye, encoding, width, height, depth, size = fields.unpack(">2xBxBxHHB18xI")
        yield eye, *_image(fields.take(size), encoding, width, height, depth)


def _edition_2005(fields: _Fields) -> _Images:
    eyes, header, encoding, width, height, depth, polar = fields.unpack(">2xBH4xHHHBB16x")
    if header != _HEADER_2005:
        raise _damaged(f"its header claims {header} bytes, not {_HEADER_2005}")
    if polar:
        raise ImageError("the iris record holds polar images; export it with rectilinear ones")
    for _ in range(eyes):
        eye, count = fields.unpack(">BH")
        for _ in range(count):
            (size,) = fields.unpack(">7xI")
            yield eye, *_image(fields.take(size), encoding, width, height, depth)


_EDITIONS = {b"020\0": _edition_2011, b"010\0": _edition_2005, b"013\0": _edition_2005}


def _image(
    data: bytes, encoding: int, width: int, height: int, depth: int
) -> tuple[NDArray[Any] | bytes, int | None]:
    if not data:
        raise _damaged("an image is empty")
    # The editions' codes for compressed formats clash, so the decoder goes by the content.
    if encoding not in (_RAW_GREY, _RAW_COLOUR):
        return data, None
    check_size(width, height)
    channels, word = (3, 1) if encoding == _RAW_COLOUR else (1, 1 if depth == 8 else 2)
    if channels == 1 and not 8 <= depth <= 16:
        raise _damaged(f"it claims {depth} bits a pixel")
    if len(data) != width * height * channels * word:
        raise _damaged(f"{len(data):,} bytes are not a {width}x{height} image of {depth} bits")
    pixels = np.frombuffer(data, f">u{word}").reshape(height, width, channels)
    return (pixels, None) if word == 1 else (pixels.astype(np.uint16), depth)


def _damaged(how: str) -> ImageError:
    return ImageError(f"the iris record is damaged: {how}; export or copy it again")
