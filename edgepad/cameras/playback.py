"""Plays recordings in the place of a camera."""

import os
from collections.abc import Iterator
from dataclasses import replace
from time import monotonic

from edgepad.cameras.camera import Capture, Fault
from edgepad.cameras.recordings import Reader, walk
from edgepad.errors import EdgepadError

_LOOK_AGAIN_S = 0.5


def playlist(root: str | os.PathLike[str], loop: bool = False) -> Iterator[str]:
    """Raises `EdgepadError` if there is nothing to play."""
    while True:
        path = None
        for path in walk(root):
            yield path
        if path is None:
            raise EdgepadError(f"{root} holds no images, raw frames, iris records or videos")
        if not loop:
            return


class Pace:
    """When each capture is due, at `fps` a second; 0 is as fast as they are taken."""

    def __init__(self, fps: float) -> None:
        self._interval = 1 / fps if fps else 0.0
        self.due = 0.0

    def advance(self) -> None:
        now = monotonic()
        # After a stall, go on from now rather than catch up in a burst.
        self.due = (self.due if now - self.due < self._interval else now) + self._interval


class Playback(Pace):
    """Every frame that it gives is marked as replayed."""

    def __init__(
        self, root: str | os.PathLike[str], fps: float, loop: bool, reader: Reader | None = None
    ) -> None:
        super().__init__(fps)
        next(playlist(root))
        read = (reader or Reader()).captures
        self._start = lambda: (item for path in playlist(root, loop) for item in read(path))
        self._items = self._start()

    def take(self) -> Capture | Fault:
        self.advance()
        try:
            item = next(self._items, Capture((), end=True))
        except EdgepadError:  # The files were removed while they played. They may come back.
            self._items, self.due = self._start(), monotonic() + _LOOK_AGAIN_S
            return Capture((), end=True)
        if isinstance(item, Fault):
            return item
        frames = (replace(frame, captured_at=monotonic(), replayed=True) for frame in item.frames)
        return replace(item, frames=tuple(frames))
