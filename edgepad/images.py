"""Turns arrays, encoded bytes and files into 8-bit grey pixels."""

import os
from collections.abc import Iterator
from typing import IO, Any, NamedTuple, Protocol, cast, runtime_checkable

import cv2
import numpy as np
from numpy.typing import NDArray

from edgepad.errors import ImageError
from edgepad.formats.containers import read_open, read_parts, split
from edgepad.formats.limits import Budget, check_count, check_size
from edgepad.formats.part import Part


@runtime_checkable
class PilImage(Protocol):
    """Known by its methods, so that Pillow need not be imported to tell."""

    def getbands(self) -> tuple[str, ...]: ...


Grey = NDArray[np.uint8]
_Encoded = bytes | bytearray | memoryview | IO[bytes] | str | os.PathLike[str]
ImageLike = NDArray[Any] | PilImage | _Encoded

# Mean channel spread as a share of brightness. JPEG chroma noise on grey frames stays near 0.02.
_COLOUR_SPREAD = 0.08


class Picture(NamedTuple):
    pixels: Grey
    is_colour: bool = False


def read_picture(image: ImageLike, bit_depth: int | None = None) -> Picture:
    """Raises `ImageError` for anything that is not one readable frame."""
    pictures = read_pictures(image, bit_depth)
    first = next(pictures)
    if next(pictures, None) is not None:
        raise ImageError(
            "the file holds several images, as a multi-page TIFF, an animation or a record of "
            "both eyes does; save each as a file of its own"
        )
    return first


def read_pictures(
    image: ImageLike, bit_depth: int | None = None, budget: Budget | None = None
) -> Iterator[Picture]:
    """Every image of a file, one in memory at a time; at least one, within `formats.limits`.

    Raises `ImageError` on reaching one that is damaged or past a limit, so nothing is known of
    the file until all have been taken.
    """
    if isinstance(image, np.ndarray):
        yield to_grey(image, bit_depth)
        return
    if isinstance(image, str | os.PathLike):
        parts = read_parts(os.fsdecode(image))
    elif isinstance(image, bytes | bytearray | memoryview):
        parts = split(bytes(image))
    elif isinstance(image, PilImage):
        from edgepad.formats.encoded import pixels_of

        parts = (Part(pixels_of(image)),)
    elif hasattr(image, "read"):
        parts = read_open(image)
    else:
        raise ImageError(
            f"got {type(image).__name__}; "
            "give a numpy array, a PIL image, encoded bytes, a binary file or a path"
        )
    # Imported here: callers that pass arrays never pay for Pillow.
    from edgepad.formats.encoded import decode_pages

    budget = budget or Budget()
    pages = (
        page
        for part in parts
        for page in (decode_pages(part.image, budget) if isinstance(part.image, bytes) else [part])
    )
    for count, page in enumerate(pages, 1):
        check_count(count)
        yield to_grey(cast(NDArray[Any], page.image), page.bits_in_use(bit_depth))


def to_grey(array: NDArray[Any], bit_depth: int | None = None) -> Picture:
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        raise ImageError(
            f"the array has shape {array.shape}; give (height, width) or (height, width, 1 to 4)"
        )
    check_size(array.shape[1], array.shape[0])
    if array.ndim == 2:
        return Picture(_to_8_bits(array, bit_depth))
    # Alpha is dropped, never composited: LG4000 files hold unrelated data there.
    if array.shape[2] < 3:
        return Picture(_to_8_bits(array[..., 0], bit_depth))
    channels = _to_8_bits(array if array.dtype == np.uint8 else array[..., :3], bit_depth)
    step = max(1, min(array.shape[:2]) // 24)
    first, green, third = channels[::step, ::step, :3].reshape(-1, 3).T.astype(np.int32)
    spread = np.maximum(abs(first - green), abs(third - green)).sum()
    # Green sits in the middle of both RGB and BGR, so the channel order does not matter.
    grey: Grey = np.asarray(cv2.extractChannel(channels, 1), np.uint8)
    return Picture(grey, bool(spread > _COLOUR_SPREAD * green.sum()))


def _to_8_bits(array: NDArray[Any], bit_depth: int | None) -> Grey:
    if array.dtype == np.uint8:
        return np.ascontiguousarray(array)
    if array.dtype.kind not in "ui":
        raise ImageError(f"the pixels are {array.dtype}; convert them to uint8 or uint16")
    peak = int(array.max())
    bits = bit_depth or _guess_depth(array, peak)
    if peak >> bits or (array.dtype.kind == "i" and array.min() < 0):
        raise ImageError(
            f"the pixels run from {array.min()} to {peak}, which {bits} bits cannot hold; "
            "set the camera's true bit depth"
        )
    return np.ascontiguousarray(array >> (bits - 8), dtype=np.uint8)


def _guess_depth(array: NDArray[Any], peak: int) -> int:
    """A lit eye has a glint, so the peak tells the depth; but not if 8 bits were widened to 16."""
    if 256 < peak < 1 << 14:
        for factor in (256, 257):
            if peak % factor == 0 and not (array % factor).any():
                return 16
    return next((bits for bits in (8, 10, 12, 14) if peak < 1 << bits), 16)
