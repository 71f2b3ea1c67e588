"""Tells a copy of a frame, even one with a clock or a counter drawn on it."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edgepad.images import Grey

# Tiles a side, and samples a side of each tile.
_TILES, _SAMPLES = 8, 8
# Sensor noise changes every tile. A line of text changes at most two rows of the eight.
_KEPT_FOR_EACH_CHANGED = 3
_MIXERS = np.array([pow(0x9E3779B97F4A7C15, n + 1, 1 << 64) for n in range(_SAMPLES**2)], np.uint64)


class Fingerprint(NamedTuple):
    digests: NDArray[np.uint64]
    # A tile of one grey may be clipped or painted, and stays the same in a working camera.
    is_textured: NDArray[np.bool_]

    @classmethod
    def of(cls, grey: Grey) -> Fingerprint:
        side = _TILES * _SAMPLES
        samples = cv2.resize(grey, (side, side), interpolation=cv2.INTER_NEAREST)
        grid = samples.reshape(_TILES, _SAMPLES, _TILES, _SAMPLES).swapaxes(1, 2)
        tiles = grid.reshape(_TILES**2, -1)
        return cls(tiles.astype(np.uint64) @ _MIXERS, (tiles != tiles[:, :1]).any(1))

    def copies_any(self, others: NDArray[np.uint64]) -> bool:
        """`others` has the digests of one frame in each row."""
        same = others == self.digests
        if not same.any():
            return False
        kept, changed = (same & self.is_textured).sum(1), (~same).sum(1)
        return bool((kept >= _KEPT_FOR_EACH_CHANGED * changed).any())


def no_digests() -> NDArray[np.uint64]:
    return np.empty((0, _TILES**2), np.uint64)
