"""Turns folders and files into captures: images, raw frames, iris records and videos."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

import cv2

from edgepad.cameras.camera import Capture, Fault, FaultKind
from edgepad.errors import EdgepadError, ImageError
from edgepad.formats.containers import cannot_read, holds_frames, is_video, read_parts, suffix_of
from edgepad.formats.limits import check_size
from edgepad.formats.opencv import quieten
from edgepad.formats.part import Part
from edgepad.frame import Frame
from edgepad.text import natural_key

# Other containers state no count of frames, and OpenCV only guesses one.
_COUNTED = frozenset({".avi", ".mp4", ".m4v", ".mov"})
# OpenCV reports a bad frame as it does the end, so only this many in a row are taken for the end.
_MOST_BAD_FRAMES = 1000
_PACKETS = -1


def walk(
    root: str | os.PathLike[str], wanted: Callable[[str], bool] = holds_frames, ordered: bool = True
) -> Iterator[str]:
    """Each file once, however many links lead to it. Hidden folders are passed over."""
    root = os.fspath(root)
    if not os.path.exists(root):
        raise EdgepadError(f"{root} does not exist; name a folder or file of frames")
    top, followed = os.path.join(os.path.realpath(root), ""), set()

    def is_new(link: str) -> bool:
        """Not if it leads back up, to where another has led, or to what has its own turn."""
        real = os.path.realpath(link) + os.sep * os.path.isdir(link)
        if real in followed or (real.endswith(os.sep) and top.startswith(real)):
            return False
        followed.add(real)
        own = os.path.join(root, real[len(top) :])
        is_walked = real.startswith(top) and "/." not in os.path.dirname(real[len(top) - 1 :])
        return not (is_walked and os.path.exists(own) and (os.path.isdir(own) or wanted(own)))

    def listing(folder: str, is_linked: bool) -> list[tuple[os.DirEntry[str], bool]]:
        found = [(entry, is_linked or entry.is_symlink()) for entry in os.scandir(folder)]
        return sorted(found, key=lambda f: natural_key(f[0].name))[::-1] if ordered else found

    if not os.path.isdir(root):
        yield root
        return
    pending = listing(root, False)
    while pending:
        entry, is_linked = pending.pop()
        try:
            if entry.is_dir():
                if not entry.name.startswith(".") and (not is_linked or is_new(entry.path)):
                    pending += listing(entry.path, is_linked)
                continue
            # A pipe or device is never opened; a link to nothing still gets its line.
            if not entry.is_file() and os.path.exists(entry.path):
                continue
        except OSError:  # It gets a line that says why.
            pass
        if wanted(entry.path) and (not is_linked or is_new(entry.path)):
            yield entry.path


@dataclass(frozen=True)
class Reader:
    """`stream` takes image files as the successive frames of one camera, not as stills."""

    bit_depth: int | None = None
    stream: bool = False

    def captures(self, path: str) -> Iterator[Capture | Fault]:
        """Never raises: a bad file, or a bad frame of a video, is one `Fault`."""
        try:
            if is_video(path):
                yield from _video(path)
            else:
                yield Capture(self.frames(read_parts(path), path), still=not self.stream)
        except (ImageError, OSError) as error:
            cause = error if isinstance(error, ImageError) else cannot_read(error)
            yield Fault(FaultKind.UNREADABLE, str(cause), path)

    def frames(self, parts: Iterable[Part], source: str) -> tuple[Frame, ...]:
        return tuple(
            Frame(part.image, source, part.eye, bit_depth=part.bits_in_use(self.bit_depth))
            for part in parts
        )


def _video(path: str) -> Iterator[Capture | Fault]:
    def bad_frames(after: int, before: int) -> Iterator[Fault]:
        message = "the frame is damaged; record or copy the video again"
        return (
            Fault(FaultKind.UNREADABLE, message, f"{path}#{n}") for n in range(after + 1, before)
        )

    good, began = 0, time.monotonic()
    with _opened(path) as video:
        stated = int(video.get(cv2.CAP_PROP_FRAME_COUNT)) * (suffix_of(path) in _COUNTED)
        for number in count(1):
            if (pixels := video.read()[1]) is not None:
                yield from bad_frames(good, number)
                good, at = number, began + video.get(cv2.CAP_PROP_POS_MSEC) / 1e3
                yield Capture((Frame(pixels, f"{path}#{number}", captured_at=at),))
            elif number - good > _MOST_BAD_FRAMES:
                break
    if not good:
        raise ImageError("the video has no frame that can be read; copy it again")
    if good < 0.9 * stated:
        raise ImageError(f"the video ends at frame {good} of {stated}; copy it again")
    if good < stated and suffix_of(path) == ".avi":  # Each of its packets is a frame.
        with _opened(path) as video:
            video.set(cv2.CAP_PROP_FORMAT, _PACKETS)
            yield from bad_frames(good, 1 + sum(iter(video.grab, False)))


def open_video(path: str) -> cv2.VideoCapture:
    quieten()
    return cv2.VideoCapture(path, cv2.CAP_FFMPEG)


@contextmanager
def _opened(path: str) -> Iterator[cv2.VideoCapture]:
    # Opened here: OpenCV takes some names for URLs or patterns, and crashes on non-UTF-8 ones.
    with open(path, "rb") as file:
        video = open_video(f"/dev/fd/{file.fileno()}" if os.name == "posix" else path)
        try:
            if video.isOpened():
                sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
                check_size(*(int(video.get(side)) for side in sides))
            yield video
        finally:
            video.release()
