"""Turns files into captures: images, raw frames, iris records and videos."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2

from edgepad.cameras.camera import Capture, Fault, FaultKind
from edgepad.errors import EdgepadError, ImageError
from edgepad.formats.raw import unpack_rows
from edgepad.formats.records import MAGIC, read_record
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
_RAW_BYTES = (640 * 480, 2 * 640 * 480)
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
            raw_sized = os.fstat(file.fileno()).st_size in _RAW_BYTES
            return raw_sized or _has_signature(file.read(_HEAD_BYTES))
    except OSError:
        return True  # Nobody knows, so it gets a line that says why.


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
        is_raw = suffix in _RAW_SUFFIXES or len(content) in _RAW_BYTES
        if is_raw and suffix not in IMAGE_SUFFIXES and not _has_signature(content):
            return (
                Frame(unpack_rows(content, *RAW_SHAPE[::-1]), source, bit_depth=self.bit_depth),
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
