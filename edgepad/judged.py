"""Names the images that a `live` vouches for, so that a matcher can prove it used one of them."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from edgepad.decision import Eye, Iris
from edgepad.images import Grey
from edgepad.location import Lids
from edgepad.quality import sharpness

# For each eye of one look. The newest capture is kept whatever its size.
MAX_CAPTURES = 8
MAX_KEPT_BYTES = 32 << 20


@dataclass(frozen=True, slots=True)
class Judged:
    """One eye of one image. All is of the whole frame as the camera gave it, before mounting."""

    # Of the 8-bit grey pixels, row by row.
    sha256: str
    eye: Eye | None
    iris: Iris
    width: int
    height: int

    def to_dict(self) -> dict[str, Any]:
        return {
            "sha256": self.sha256,
            "eye": self.eye,
            "iris": self.iris.to_dict(),
            "width": self.width,
            "height": self.height,
        }


class Candidate(NamedTuple):
    """One eye of a live frame. `track` tells it from the other eyes of its look."""

    track: int
    at: float
    pixels: Grey
    eye: Eye | None
    iris: Iris
    lids: tuple[float, float] | None

    def merit(self) -> float:
        """For a matcher: a sharp iris, with little of it under the lids."""
        uncovered = Lids(*self.lids).usable_area if self.lids else 1.0
        return uncovered * sharpness(self.pixels, self.iris)


class Shortlist:
    """The latest live frames of one look. Nothing is hashed unless the look ends in `live`."""

    def __init__(self) -> None:
        self._captures: defaultdict[Eye | None, deque[list[Candidate]]] = defaultdict(deque)

    def add(self, voters: Collection[Candidate]) -> None:
        """Take those eyes of one capture that count as live votes."""
        for eye in dict.fromkeys(voter.eye for voter in voters):
            kept = self._captures[eye]
            kept.append([voter for voter in voters if voter.eye == eye])
            while len(kept) > MAX_CAPTURES or (len(kept) > 1 and _size(kept) > MAX_KEPT_BYTES):
                kept.popleft()

    def clear(self) -> None:
        self._captures.clear()

    def name(self, since: Mapping[int, float]) -> tuple[tuple[Judged, ...], tuple[Grey, ...]]:
        """The entries of these tracks, each from its time on; best first, and their pixels."""
        kept = (c for captures in self._captures.values() for capture in captures for c in capture)
        chosen = [c for c in kept if c.track in since and c.at >= since[c.track]]
        if len(chosen) > 1:
            chosen.sort(key=Candidate.merit, reverse=True)
        images = {id(c.pixels): c.pixels for c in chosen}
        digests = {key: hashlib.sha256(pixels.data).hexdigest() for key, pixels in images.items()}
        # Two frames with the same pixels are one image.
        named: dict[tuple[str, int], Candidate] = {}
        for c in chosen:
            named.setdefault((digests[id(c.pixels)], c.track), c)
        judged = (
            Judged(digest, c.eye, c.iris, *c.pixels.shape[::-1]) for (digest, _), c in named.items()
        )
        return tuple(judged), tuple(c.pixels for c in named.values())


def _size(captures: Iterable[list[Candidate]]) -> int:
    return sum(c.pixels.size for capture in captures for c in capture)
