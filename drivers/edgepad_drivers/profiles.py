"""LG4000 and AD100: frames that the vendor's software drops in a folder, or pushes."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import ClassVar

import numpy as np

from edgepad import Frame
from edgepad.cameras import Capture, Captures, Fault
from edgepad.cameras.hygiene import decode
from edgepad.cameras.options import Seconds
from edgepad.errors import ImageError
from edgepad.formats.containers import RAW_SHAPE
from edgepad.images import Grey
from edgepad_drivers.pushed import MAX_IMAGES, ReceiverOptions
from edgepad_drivers.watch import Folder, FolderOptions

_WIDEST_PADDING = 160


def scrub(pixels: Grey, padding: int, banner_rows: int) -> Grey:
    """Paint over what the camera drew with the nearest real pixels. Nothing moves."""
    height, width = pixels.shape
    # Row 0 is the camera's notes.
    body = pixels[1 : height - banner_rows]
    top, bottom = _margins(body, padding)
    left, right = _margins(body[top : len(body) - bottom].T, padding)
    picture = body[top : len(body) - bottom, left : width - right]
    return np.pad(picture, ((1 + top, bottom + banner_rows), (left, right)), mode="edge")


def _margins(lines: Grey, grey: int) -> tuple[int, int]:
    drawn = (lines[:, ::8] == grey).all(axis=1)
    first, last = (int(side[:_WIDEST_PADDING].argmin()) for side in (drawn, drawn[::-1]))
    return first, last


@dataclass(kw_only=True)
class _Profile(FolderOptions, ReceiverOptions):
    path: Path | None = None
    # Files that come this close together are one capture, and get one verdict.
    pair_within: Seconds = 0.3

    padding: ClassVar[int]
    banner_rows: ClassVar[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.path is None) == (self.token_file is None):
            raise ValueError("set either path, to watch a folder, or token_file, to take pushes")
        if self.path is None:
            self.check_receiver()
        self._folder = self.path and Folder(self.path, self)

    def captures(self) -> Captures:
        if folder := self._folder:
            source = _paired(folder.captures(), self.pair_within, lambda: folder.is_being_written)
        else:
            source = self.receive()
        with closing(source):
            for item in source:
                yield self._cleaned(item) if isinstance(item, Capture) else item

    def _cleaned(self, capture: Capture) -> Capture | Fault:
        try:
            capture, _ = decode(capture)
        except ImageError as error:
            return capture.unreadable(error)
        return replace(capture, frames=tuple(map(self._scrubbed, capture.frames)))

    def _scrubbed(self, frame: Frame) -> Frame:
        if not isinstance(frame.image, np.ndarray) or frame.image.shape != RAW_SHAPE:
            return frame
        scrubbed = scrub(frame.image, self.padding, self.banner_rows)
        return replace(frame, image=scrubbed, original=frame.image)


def _paired(files: Captures, within: float, more_to_come: Callable[[], bool]) -> Captures:
    """Joins by time, since the vendors' file names are unknown. One bad file voids its capture."""
    frames: list[Frame] = []
    count, void, last_at = 0, False, 0.0
    with closing(files):
        for item in files:
            if item is not None:
                count, last_at = count + 1, monotonic()
            if isinstance(item, Capture):
                frames += item.frames
            else:
                void |= item is not None
                yield item
            quiet = monotonic() - last_at >= within and not more_to_come()
            if count >= MAX_IMAGES or (count and quiet):
                if not void:
                    yield Capture(tuple(frames), still=True)
                frames, count, void = [], 0, False


class Lg4000(_Profile):
    padding = 128
    banner_rows = 0


class Ad100(_Profile):
    padding = 192
    # "Created by IrisGuard Inc." on the left and, in the vendor's demo, the date on the right.
    banner_rows = 14
