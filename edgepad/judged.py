"""Names the images that a `live` vouches for, so that a matcher can prove it used one of them."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from edgepad.decision import Decision, Eye, Iris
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


class _Candidate(NamedTuple):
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
        self._captures: defaultdict[Eye | None, deque[list[_Candidate]]] = defaultdict(deque)

    def add(self, voters: Collection[Decision]) -> None:
        """Take those decisions of one capture that count as live votes."""
        for eye in dict.fromkeys(voter.eye for voter in voters):
            kept = self._captures[eye]
            kept.append([c for voter in voters if voter.eye == eye for c in _candidates(voter)])
            while len(kept) > MAX_CAPTURES or (len(kept) > 1 and _size(kept) > MAX_KEPT_BYTES):
                kept.popleft()

    def clear(self) -> None:
        self._captures.clear()

    def name(self, eyes: Collection[Eye | None]) -> tuple[tuple[Judged, ...], tuple[Grey, ...]]:
        """The entries for these eyes, best first, and the pixels of each."""
        chosen = [c for eye in eyes for capture in self._captures[eye] for c in capture]
        if len(chosen) > 1:
            chosen.sort(key=_Candidate.merit, reverse=True)
        images = {id(c.pixels): c.pixels for c in chosen}
        digests = {key: hashlib.sha256(pixels.data).hexdigest() for key, pixels in images.items()}
        judged = (
            Judged(digests[id(c.pixels)], c.eye, c.iris, *c.pixels.shape[::-1]) for c in chosen
        )
        # Two frames with the same pixels are one image.
        named = dict(zip(judged, (c.pixels for c in chosen), strict=True))
        return tuple(named), tuple(named.values())


def _size(captures: Iterable[list[_Candidate]]) -> int:
    return sum(c.pixels.size for capture in captures for c in capture)


def _candidates(decision: Decision) -> Iterable[_Candidate]:
    eyes = zip(decision.pixels, decision.eyes, strict=False)
    return (_Candidate(p, decision.eye, eye.iris, eye.lids) for p, eye in eyes if eye.iris)
