"""Keeps frames that a working camera would not give away from the vote."""

from collections import deque
from dataclasses import replace
from math import inf
from time import monotonic

import numpy as np

from edgepad.cameras.camera import Capture
from edgepad.cameras.fingerprint import Fingerprint, no_digests
from edgepad.formats.limits import Budget
from edgepad.frame import Frame
from edgepad.images import Grey, read_pictures

# More than any driver's ring of buffers, which a dead camera may go on cycling through.
_REMEMBERED = 64
_BLACK_MEAN = 8
# A lamp that flashes lights at least one frame in four; the others are far dimmer than that one.
_FLASH_PERIOD = 4
_UNLIT_SHARE = 0.4
# Frozen or dark for this long, over this many captures, is a fault.
_RUN_S = 1.0
_RUN_LENGTH = 3


def decode(capture: Capture, budget: Budget | None = None) -> tuple[Capture, list[Grey]]:
    """The capture with a decoded frame for each image, and their pixels. Raises `ImageError`."""
    frames: list[Frame] = []
    greys: list[Grey] = []
    for frame in capture.frames:
        pictures = list(read_pictures(frame.image, frame.bit_depth, budget))
        greys += (picture.pixels for picture in pictures)
        # A colour picture stays as it came, so that the detector refuses it.
        if any(picture.is_colour or picture.pixels is frame.image for picture in pictures):
            frames.append(frame)
        else:
            frames += (replace(frame, image=p.pixels, bit_depth=None) for p in pictures)
    return replace(capture, frames=tuple(frames)), greys


class Screen:
    """Remembers enough of one camera's frames to tell dark and repeated ones."""

    def __init__(self) -> None:
        self._digests = no_digests()
        self._means: deque[float] = deque(maxlen=_FLASH_PERIOD)
        self._run_began, self._run_length = inf, 0

    def is_repeat(self, greys: list[Grey]) -> bool:
        """Sensor noise makes every real frame unique, so one seen before is a copy."""
        prints = map(Fingerprint.of, greys)
        new = [found.digests for found in prints if not found.copies_any(self._digests)]
        self._digests = np.vstack([self._digests, *new])[-_REMEMBERED:]
        return len(new) < len(greys)

    def is_unlit(self, greys: list[Grey]) -> bool:
        mean = max(float(grey[::16, ::16].mean()) for grey in greys)
        self._means.append(mean)
        return mean < max(_BLACK_MEAN, _UNLIT_SHARE * max(self._means))

    def run_is_long(self) -> bool:
        """Count one more unusable capture in a row."""
        self._run_began, self._run_length = min(self._run_began, monotonic()), self._run_length + 1
        return self._run_length >= _RUN_LENGTH and monotonic() - self._run_began >= _RUN_S

    def end_run(self) -> None:
        self._run_began, self._run_length = inf, 0
