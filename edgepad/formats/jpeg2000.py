"""What a JPEG 2000 file's headers say of its depth, and of the memory that decoding it takes."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from edgepad.errors import ImageError

_START = b"\xff\x4f\xff\x51"
_STYLE, _COMPONENT_STYLE, _TILE, _DATA, _END = 0x52, 0x53, 0x90, 0x93, 0xD9
# OpenJPEG's, measured and rounded up. A few hundred bytes can ask for millions of blocks.
_SAMPLE_BYTES, _BLOCK_BYTES, _TILE_BYTES = 8, 640, 12_000


class Codestream(NamedTuple):
    bit_depth: int
    memory: int


def survey(content: bytes) -> Codestream:
    """Raises `ImageError`, or `struct.error` or `ValueError` for damaged headers."""
    if content.count(b"jp2c" + _START) > 1:
        raise ImageError("the JPEG 2000 file has several codestreams; save each as a file")
    start = 0 if content.startswith(_START) else content.index(b"jp2c" + _START) + 4
    right, bottom, left, top, tile_width, tile_height, channels, depth = struct.unpack_from(
        ">6I8xHB", content, start + 8
    )
    samples = (right - left) * (bottom - top) * channels
    tiles = -(-right // tile_width) * -(-bottom // tile_height)
    blocks = samples * max(map(_blocks_a_sample, set(_styles(content, start + 2))))
    memory = samples * _SAMPLE_BYTES + blocks * _BLOCK_BYTES + tiles * channels * _TILE_BYTES
    return Codestream((depth & 0x7F) + 1, int(memory))


def _styles(content: bytes, at: int) -> Iterator[bytes]:
    """Each coding style in the main and tile headers, from its count of levels on."""
    next_tile = len(content)
    while at < len(content) and (marker := content[at + 1]) != _END:
        if marker == _DATA:
            at = max(next_tile, at + 2)
            continue
        end = at + 2 + struct.unpack_from(">H", content, at + 2)[0]
        if marker == _TILE:
            (length,) = struct.unpack_from(">I", content, at + 6)
            next_tile = at + length if length else len(content)
        elif marker in (_STYLE, _COMPONENT_STYLE):
            yield content[at + (9 if marker == _STYLE else 6) : end]
        at = end


def _blocks_a_sample(style: bytes) -> float:
    """A block is no larger than its precinct, which is halved in all but the lowest resolution."""
    levels, width, height = style[:3]
    precincts = style[5:] or b"\xff" * (levels + 1)
    blocks = 0.0
    for resolution, precinct in enumerate(precincts[: levels + 1]):
        halved = resolution > 0
        area = min(width + 2, (precinct & 15) - halved) + min(height + 2, (precinct >> 4) - halved)
        blocks += 4.0 ** (resolution - levels) * (0.75 if halved else 1) / 2**area
    return blocks
