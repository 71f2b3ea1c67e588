"""Keeps frames that a working camera would not give away from the vote."""

import zlib
from collections import deque
from dataclasses import replace

from edgepad.cameras.camera import Capture
from edgepad.frame import Frame
from edgepad.images import Grey, read_picture

# More than any driver's ring of buffers, which a dead camera may go on cycling through.
_REMEMBERED = 64
_BLACK_MEAN = 8
# A lamp that flashes lights at least one frame in four; the others are far dimmer than that one.
_FLASH_PERIOD = 4
_UNLIT_SHARE = 0.4


def decode(capture: Capture) -> tuple[Capture, list[Grey]]:
    """The capture with its frames decoded, and their pixels. Raises `ImageError`."""
    frames: list[Frame] = []
    greys: list[Grey] = []
    for frame in capture.frames:
        picture = read_picture(frame.image, frame.bit_depth)
        greys.append(picture.pixels)
        # A colour picture stays as it came, so that the detector refuses it.
        keep = picture.is_colour or picture.pixels is frame.image
        frames.append(frame if keep else replace(frame, image=picture.pixels, bit_depth=None))
    return replace(capture, frames=tuple(frames)), greys


class Repeats:
    """Sensor noise makes every real frame unique, so one seen before is a copy."""

    def __init__(self) -> None:
        self._digests: deque[int] = deque(maxlen=_REMEMBERED)

    def seen(self, greys: list[Grey]) -> bool:
        digests = [zlib.crc32(grey.data) for grey in greys]
        new = [digest for digest in digests if digest not in self._digests]
        self._digests.extend(new)
        return len(new) < len(digests)


class Lamp:
    """Tells the frames of a stream that were taken with the lamp off."""

    def __init__(self) -> None:
        self._means: deque[float] = deque(maxlen=_FLASH_PERIOD)

    def unlit(self, greys: list[Grey]) -> bool:
        mean = max(float(grey[::16, ::16].mean()) for grey in greys)
        self._means.append(mean)
        return mean < max(_BLACK_MEAN, _UNLIT_SHARE * max(self._means))
