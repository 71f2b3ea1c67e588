"""One image of a file."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from edgepad.decision import Eye


class Part(NamedTuple):
    """Pixels, or an image file that may itself have pages; and what its file says about it."""

    image: NDArray[Any] | bytes
    eye: Eye | None = None
    bit_depth: int | None = None

    def bits_in_use(self, given: int | None) -> int | None:
        """The user may know of fewer than the file states, but there cannot be more."""
        return min(filter(None, (self.bit_depth, given)), default=None)
