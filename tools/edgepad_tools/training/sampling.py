"""Which eye each training example is drawn from."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.random import Generator


class Balanced:
    """Draws indices so that a group's share goes with the square root of its size."""

    def __init__(self, groups: Sequence[Hashable]) -> None:
        sizes = Counter(groups)
        self._bounds = np.cumsum([sizes[group] ** -0.5 for group in groups])

    def draw(self, rng: Generator) -> int:
        return int(self._bounds.searchsorted(rng.random() * self._bounds[-1]))
