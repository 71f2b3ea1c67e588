"""Decodes every page of an image file, upright and with all its bits."""

import io
import itertools
import re
import warnings
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from edgepad.errors import ImageError
from edgepad.formats import jpeg2000
from edgepad.formats.limits import Budget, check_size
from edgepad.formats.opencv import quieten
from edgepad.formats.part import Part

_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "JPEG2000", "WEBP")
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "F")
# The peak bytes a pixel while decoding, measured and rounded up.
_COSTS = {"L": 4, "I;16": 8, "I;16B": 8, "I;16L": 8}
_USUAL_COST, _HIGH_COST = 12, 24
_NETPBM = re.compile(rb"\s*(P[1-6]\s)")
_Tag = ExifTags.Base

# It warns of huge and damaged files, which are refused here with a plain message.
warnings.filterwarnings("ignore", module=r"PIL\.", append=True)


def decode_pages(content: bytes, budget: Budget) -> Iterator[Part]:
    """Raises `ImageError` on reaching a page that is damaged or past the budget."""
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as file:
            if file.format == "PPM":
                yield from _netpbm_pages(content, budget)
                return
            # To count a TIFF's pages, Pillow would walk through however many there are.
            is_counted = file.format != "TIFF"
            for number in range(getattr(file, "n_frames", 1)) if is_counted else itertools.count():
                try:
                    file.seek(number)
                except EOFError:
                    if is_counted:
                        raise
                    return
                yield _decode_page(file, content, budget)
    except ImageError:
        raise
    except UnidentifiedImageError:
        raise ImageError(
            "not a PNG, BMP, JPEG, TIFF, PGM, JPEG 2000 or WebP image; save it as one of those"
        ) from None
    except Image.DecompressionBombError:
        raise ImageError(f"the frame has over {budget.pixels:,} pixels; scale it down") from None
    except Exception as error:  # The decoders raise many types on damaged files.
        raise _damaged(error) from error


def pixels_of(page: Any) -> NDArray[Any]:
    """Of a PIL image, which may not have read its file yet. Raises `ImageError`."""
    check_size(page.width, page.height)
    try:
        return np.asarray(page if page.mode in _PLAIN_MODES else page.convert("RGB"))
    except Exception as error:
        raise _damaged(error) from error


def _damaged(error: Exception) -> ImageError:
    return ImageError(f"cannot read the image ({error}); check or copy it again")


def _decode_page(page: Any, content: bytes, budget: Budget) -> Part:
    area, kind, stated = page.width * page.height, page.format, 0
    is_deep = kind == "PNG" and ";16" in str(page.tile)
    if kind == "TIFF":
        tags = page.tag_v2
        if _Tag.SubIFDs in tags:
            raise ImageError("the TIFF has images nested in a page; save each as a file")
        area = max(area, tags.get(_Tag.TileWidth, 0) * tags.get(_Tag.TileLength, 0))
        stated = max(tags.get(_Tag.BitsPerSample, (1,)))
        is_deep = stated > 8
    memory = area * (_HIGH_COST if kind == "WEBP" else _COSTS.get(page.mode, _USUAL_COST))
    if kind == "JPEG2000":
        stated, memory = jpeg2000.survey(content)
        is_deep = stated > 8
    is_deep_colour = is_deep and len(page.getbands()) > 1
    budget.spend(page.width, page.height, max(memory, area * _HIGH_COST * is_deep_colour))
    page.load()
    if is_deep_colour:  # Pillow has checked it, but keeps only the high byte of each channel.
        pixels = _decode_with_opencv(content, page.tell())
    else:
        if page.getexif().get(_Tag.Orientation, 1) != 1:
            page = ImageOps.exif_transpose(page)
        pixels = pixels_of(page)
        if is_deep and kind == "JPEG2000":
            pixels = pixels >> max(16 - stated, 0)  # Pillow widens JPEG 2000 to 16 bits.
    return Part(pixels, bit_depth=stated if 8 < stated < 16 else None)


def _netpbm_pages(content: bytes, budget: Budget) -> Iterator[Part]:
    """Such a file may be several, end to end, of which Pillow would read only the first."""
    while True:
        page: Any = Image.open(io.BytesIO(content), formats=["PPM"])
        decoder, _, start, arguments = page.tile[0]
        samples = page.width * page.height * len(page.getbands())
        cost = _COSTS["L"] if decoder == "raw" else _USUAL_COST
        budget.spend(page.width, page.height, samples * cost)
        if page.mode in ("1", "F"):
            raise ImageError("the image is a PBM or a PFM; save it as an 8- or 16-bit PGM")
        white = {"L": 255, "RGB": 255, "I;16B": 65535}.get(arguments) or arguments[-1]
        if decoder == "ppm_plain":
            end = (content + b"P").index(b"P", start)
            values = np.fromstring(content[start:end], np.uint16, sep=" ")
        else:
            values = np.frombuffer(content, ">u2" if white > 255 else "u1", samples, start)
            end = start + values.nbytes
        if values.max() > white:
            raise ValueError(f"it has values over its maxval of {white}")
        bits = max(white.bit_length(), 8)
        if white + 1 != 1 << bits:
            values = (values.astype(np.uint32) * ((1 << bits) - 1) // white).astype(np.uint16)
        pixels = values.astype("u2" if bits > 8 else "u1").reshape(page.height, page.width, -1)
        yield Part(pixels, bit_depth=bits if 8 < bits < 16 else None)
        if not (following := _NETPBM.match(content, end)):
            return
        content = content[following.start(1) :]


def _decode_with_opencv(content: bytes, number: int) -> NDArray[Any]:
    quieten()
    flags, pages = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR, (number, number + 1)
    is_read, found = cv2.imdecodemulti(np.frombuffer(content, np.uint8), flags, None, pages)
    if not is_read:
        raise ImageError("its colour channels of over 8 bits cannot be read; save it as grey")
    return found[0]
