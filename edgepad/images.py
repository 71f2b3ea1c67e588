"""Turns arrays, encoded bytes and files into 8-bit grey pixels."""

import io
import os
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edgepad.errors import ImageError

Grey = NDArray[np.uint8]
ImageLike = NDArray[Any] | bytes | bytearray | memoryview | str | os.PathLike[str]

MAX_PIXELS = 40_000_000
IMAGE_SUFFIXES = frozenset(
    {".png", ".bmp", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff"}
    | {".pgm", ".ppm", ".pnm", ".jp2", ".j2k", ".j2c", ".jpf", ".jpx"}
)
IMAGE_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "JPEG2000")
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "F")
# Mean channel spread as a share of brightness. JPEG chroma noise on grey frames stays near 0.02.
_COLOUR_SPREAD = 0.08


class Picture(NamedTuple):
    pixels: Grey
    is_colour: bool = False


def read_picture(image: ImageLike, bit_depth: int | None = None) -> Picture:
    """Raises `ImageError` for anything that is not a readable frame."""
    return to_grey(image if isinstance(image, np.ndarray) else _decode(image), bit_depth)


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ImageError(
            f"the frame is {width}x{height}; it must have 1 to {MAX_PIXELS:,} pixels: "
            "crop it to the eye or scale it down"
        )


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
    # Read as 16-bit, a frame that peaks under 4096 would be black, so it must be shallower.
    bits = bit_depth or next((bits for bits in (8, 10, 12) if peak < 1 << bits), 16)
    if peak >> bits or (array.dtype.kind == "i" and array.min() < 0):
        raise ImageError(
            f"the pixels run from {array.min()} to {peak}, which {bits} bits cannot hold; "
            "set the camera's true bit depth"
        )
    return np.ascontiguousarray(array >> (bits - 8), dtype=np.uint8)


def _decode(image: ImageLike) -> NDArray[Any]:
    # Imported here: callers that pass arrays never pay for it.
    from PIL import Image, ImageOps, UnidentifiedImageError

    if not isinstance(image, bytes | bytearray | memoryview | str | os.PathLike):
        raise ImageError(f"got {type(image).__name__}; give a numpy array, encoded bytes or a path")
    source = image if isinstance(image, str | os.PathLike) else io.BytesIO(image)
    try:
        with Image.open(source, formats=IMAGE_FORMATS) as opened:
            check_size(*opened.size)
            ImageOps.exif_transpose(opened, in_place=True)
            return np.asarray(opened if opened.mode in _PLAIN_MODES else opened.convert("RGB"))
    except ImageError:
        raise
    except UnidentifiedImageError:
        raise ImageError(
            "not a PNG, BMP, JPEG, TIFF, PGM or JPEG 2000 image; save it as one of those"
        ) from None
    except Image.DecompressionBombError:
        raise ImageError(f"the frame has over {MAX_PIXELS:,} pixels; scale it down") from None
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        cause = getattr(error, "strerror", None) or error
        raise ImageError(f"cannot read the image ({cause}); check or copy it again") from error
