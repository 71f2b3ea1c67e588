"""Turns files into captures: images, raw frames, iris records and videos."""

import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from edgepad.cameras.camera import Capture, Fault, FaultKind
from edgepad.cameras.records import MAGIC, read_record
from edgepad.errors import EdgepadError, ImageError
from edgepad.frame import Frame
from edgepad.images import IMAGE_SUFFIXES, check_size
from edgepad.text import natural_key

MAX_FILE_BYTES = 256 << 20
RAW_SHAPE = (480, 640)

_COUNTED = frozenset({".avi", ".mp4", ".m4v", ".mov"})
_VIDEO_SUFFIXES = _COUNTED | {".mkv", ".webm", ".mjpeg", ".mjpg"}
_RAW_SUFFIXES = frozenset({".raw", ".gray", ".grey", ".y8"})
_FRAME_SUFFIXES = IMAGE_SUFFIXES | _VIDEO_SUFFIXES | _RAW_SUFFIXES | {".iso", ".iir"}
# Pictures that edgepad cannot read. They get a line that says so, rather than none.
_OTHER_PICTURES = frozenset({".gif", ".webp", ".heic", ".heif", ".avif", ".jxl"})
_SIGNATURES = (
    *(b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"\0\0\0\x0cjP", b"\xff\x4f\xff\x51"),
    *(b"P5\n", b"P5 ", b"P5\r", b"P6\n", b"P6 ", b"P6\r", b"P2\n", MAGIC),
)
_RAW_BYTES = RAW_SHAPE[0] * RAW_SHAPE[1]
_HEAD_BYTES = 512
_ERRORS_ONLY = 2


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def is_video(path: str) -> bool:
    return suffix_of(path) in _VIDEO_SUFFIXES


def _has_signature(head: bytes) -> bool:
    return head.startswith(_SIGNATURES) or (head.startswith(b"BM") and head[6:10] == bytes(4))


def holds_frames(path: str) -> bool:
    """False for a file that is plainly something else, such as a README."""
    if os.path.basename(path).startswith("._"):  # macOS keeps a file's attributes in these.
        return False
    suffix = suffix_of(path)
    if suffix in _FRAME_SUFFIXES or suffix in _OTHER_PICTURES:
        return True
    try:
        with open(path, "rb") as file:
            raw_sized = os.fstat(file.fileno()).st_size == _RAW_BYTES
            return raw_sized or _has_signature(file.read(_HEAD_BYTES))
    except OSError:
        return True  # Nobody knows, so it gets a line that says why.


def walk(root: str | os.PathLike[str]) -> Iterator[str]:
    """The files to replay, in natural order. Holds the names of one branch at a time."""
    root = os.fspath(root)
    if not os.path.exists(root):
        raise EdgepadError(f"{root} does not exist; name a folder or file of frames")
    if not os.path.isdir(root):
        yield root
        return
    pending: list[tuple[str, tuple[str, ...]]] = [(root, ())]
    while pending:
        path, ancestors = pending.pop()
        if not os.path.isdir(path):
            # A link to nothing still gets its line; a pipe or device is never opened.
            if (os.path.isfile(path) or not os.path.exists(path)) and holds_frames(path):
                yield path
        elif (real := os.path.realpath(path)) not in ancestors:
            try:
                names = sorted(os.listdir(path), key=natural_key, reverse=True)
            except OSError:
                yield path
                continue
            branch = (*ancestors, real)
            pending += ((os.path.join(path, name), branch) for name in names)


@dataclass(frozen=True)
class Reader:
    """`stream` takes image files as the successive frames of one camera, not as stills."""

    bit_depth: int | None = None
    stream: bool = False

    def captures(self, path: str) -> Iterator[Capture | Fault]:
        """Never raises: a bad file is one `Fault`."""
        try:
            if is_video(path):
                yield from self._video(path)
            else:
                yield Capture(self.frames(_read(path), path), still=not self.stream)
        except ImageError as error:
            yield Fault(FaultKind.UNREADABLE, str(error), path)
        except OSError as error:
            message = f"cannot read it ({error.strerror}); check the path and its permissions"
            yield Fault(FaultKind.UNREADABLE, message, path)

    def frames(self, content: bytes, source: str) -> tuple[Frame, ...]:
        """Images stay encoded; the detector reports those that turn out to be damaged."""
        if content.startswith(MAGIC):
            return read_record(content, source)
        suffix = suffix_of(source)
        if suffix not in IMAGE_SUFFIXES and not _has_signature(content):
            word = {_RAW_BYTES: "u1", 2 * _RAW_BYTES: "<u2"}.get(len(content))
            if word:
                pixels = np.frombuffer(content, word).reshape(RAW_SHAPE)
                return (Frame(pixels, source, bit_depth=self.bit_depth),)
            if suffix in _RAW_SUFFIXES:
                raise ImageError(
                    f"a raw frame is 640x480, so {_RAW_BYTES:,} bytes or twice that, not "
                    f"{len(content):,}; save other sizes as PNG or PGM"
                )
        return (Frame(content, source, bit_depth=self.bit_depth),)

    def _video(self, path: str) -> Iterator[Capture]:
        # Opened here: OpenCV takes some names for URLs or patterns, and crashes on non-UTF-8 ones.
        with open(path, "rb") as file:
            video = open_video(f"/dev/fd/{file.fileno()}" if os.name == "posix" else path)
            try:
                if video.isOpened():
                    sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
                    check_size(*(int(video.get(side)) for side in sides))
                number, began = 0, time.monotonic()
                while (pixels := video.read()[1]) is not None:
                    number += 1
                    at = began + video.get(cv2.CAP_PROP_POS_MSEC) / 1e3
                    yield Capture((Frame(pixels, f"{path}#{number}", captured_at=at),))
                if not number:
                    raise ImageError("the video has no frame that can be read; copy it again")
                # Other containers state no count, and OpenCV only guesses one.
                stated = video.get(cv2.CAP_PROP_FRAME_COUNT) * (suffix_of(path) in _COUNTED)
                if number < 0.9 * stated:
                    raise ImageError(
                        f"the video ends at frame {number} of {stated:.0f}; copy it again"
                    )
            finally:
                video.release()


def open_video(path: str, backend: int = cv2.CAP_FFMPEG) -> cv2.VideoCapture:
    # Their warnings would come at every retry; ours come once, and name the file.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    logging: Any = getattr(cv2.utils, "logging", cv2)  # OpenCV 5 moved it.
    logging.setLogLevel(_ERRORS_ONLY)
    return cv2.VideoCapture(path, backend)


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if status.st_size <= MAX_FILE_BYTES:
            content = file.read(-1 if stat.S_ISREG(status.st_mode) else MAX_FILE_BYTES + 1)
            if len(content) <= MAX_FILE_BYTES:
                return content
    raise ImageError(f"the file is over {MAX_FILE_BYTES >> 20} MB; crop it or scale it down")
