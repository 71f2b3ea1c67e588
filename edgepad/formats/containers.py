"""Tells what a file holds, by its name or its first bytes, and takes it apart."""

import io
import os
import re
import stat
from typing import IO

from edgepad.errors import ImageError
from edgepad.formats.limits import MAX_FILE_BYTES
from edgepad.formats.part import Part
from edgepad.formats.raw import unpack_rows
from edgepad.formats.records import MAGIC, read_record

RAW_SHAPE = (480, 640)
IMAGE_SUFFIXES = frozenset(
    {".png", ".bmp", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".webp"}
    | {".pgm", ".ppm", ".pnm", ".jp2", ".j2k", ".j2c", ".jpf", ".jpx"}
)

_VIDEO_SUFFIXES = frozenset({".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".mjpeg", ".mjpg"})
_RAW_SUFFIXES = frozenset({".raw", ".gray", ".grey", ".y8"})
# Pictures that edgepad cannot read. They get a line that says so, rather than none.
_OTHER_PICTURES = frozenset({".gif", ".heic", ".heif", ".avif", ".jxl"})
_SUFFIXES = IMAGE_SUFFIXES | _VIDEO_SUFFIXES | _RAW_SUFFIXES | _OTHER_PICTURES | {".iso", ".iir"}
_ANSI_NIST = re.compile(rb"1\.0*1:\d+\x1d1\.0*2:")
_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|\0\0\0\x0cjP|\xff\x4f\xff\x51|RIFF....WEBP"
    rb"|BM....\0\0\0\0|P[56]\s|P2\r?\n|" + MAGIC + b"|" + _ANSI_NIST.pattern,
    re.DOTALL,
)
_RAW_BYTES = [word * RAW_SHAPE[0] * RAW_SHAPE[1] for word in (1, 2)]
_HEAD_BYTES = 64


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def is_video(path: str) -> bool:
    return suffix_of(path) in _VIDEO_SUFFIXES


def holds_frames(path: str) -> bool:
    """False for a file that is plainly something else, such as a README."""
    if os.path.basename(path).startswith("._"):  # macOS keeps a file's attributes in these.
        return False
    if suffix_of(path) in _SUFFIXES:
        return True
    try:
        with open(path, "rb") as file:
            raw_sized = os.fstat(file.fileno()).st_size in _RAW_BYTES
            return raw_sized or bool(_SIGNATURE.match(file.read(_HEAD_BYTES)))
    except OSError:
        return True  # Nobody knows, so it gets a line that says why.


def read_parts(path: str) -> tuple[Part, ...]:
    """Raises `ImageError`."""
    if is_video(path):
        raise ImageError(
            "a video is not a still; keep its frames with: edgepad capture --replay FILE --save DIR"
        )
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            size, content = status.st_size, b""
            if size <= MAX_FILE_BYTES:
                content = file.read(-1 if stat.S_ISREG(status.st_mode) else MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise cannot_read(error) from None
    _check_length(max(size, len(content)))
    return split(content, suffix_of(path))


def read_open(file: IO[bytes]) -> tuple[Part, ...]:
    """From where the file stands to its end. Raises `ImageError`."""
    if isinstance(file, io.TextIOBase):
        raise ImageError("the file is open as text; open it with mode 'rb'")
    content = bytearray()
    try:
        # A pipe or socket may give less than is asked for.
        while chunk := file.read(1 << 20):
            content += chunk
            _check_length(len(content))
    except (OSError, ValueError, TypeError) as error:
        raise cannot_read(error) from None
    return split(bytes(content))


def _check_length(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ImageError(f"the file is over {MAX_FILE_BYTES >> 20} MB; crop it or scale it down")


def split(content: bytes, suffix: str = "") -> tuple[Part, ...]:
    """Image files stay encoded, so their damage shows only later. Raises `ImageError`."""
    if not content:
        raise ImageError("the image is empty; save or send it again")
    if content.startswith(MAGIC):
        return read_record(content)
    if _ANSI_NIST.match(content):
        raise ImageError(
            "an ANSI/NIST-ITL transaction is not read; "
            "export its type-17 iris images as PNG, JPEG 2000 or ISO 19794-6"
        )
    is_raw = suffix in _RAW_SUFFIXES or len(content) in _RAW_BYTES
    if is_raw and suffix not in IMAGE_SUFFIXES and not _SIGNATURE.match(content):
        return (Part(unpack_rows(content, *RAW_SHAPE[::-1])),)
    return (Part(content),)


def cannot_read(error: Exception) -> ImageError:
    cause = getattr(error, "strerror", None) or error
    return ImageError(f"cannot read it ({cause}); check the path and its permissions")
