import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgepad.errors import ImageError
from edgepad.images import MAX_PIXELS, read_picture


def encode(array, kind, **options):
    content = io.BytesIO()
    Image.fromarray(array).save(content, kind, **options)
    return content.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "PPM", "JPEG2000"])
def test_lossless_formats_give_the_same_pixels(drawn_eye, kind):
    assert np.array_equal(read_picture(encode(drawn_eye, kind)).pixels, drawn_eye)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM", "JPEG2000"])
@pytest.mark.parametrize("factor", [1, 4, 16, 256, 257])
def test_deep_frames_are_scaled_not_clipped(drawn_eye, kind, factor):
    deep = drawn_eye.astype(np.int32 if kind == "PPM" else np.uint16) * factor
    assert np.array_equal(read_picture(encode(deep, kind)).pixels, drawn_eye)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_ramp_reaches_white_at_its_stated_depth(bits):
    pixels = read_picture(np.arange(1 << bits, dtype=np.uint16)[None], bits).pixels
    assert (pixels.min(), pixels.max()) == (0, 255)


def test_a_depth_too_small_for_the_pixels_is_named():
    with pytest.raises(ImageError, match="10 bits cannot hold"):
        read_picture(np.full((4, 4), 2000, np.uint16), 10)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_alpha_is_dropped_not_composited(drawn_eye, kind):
    alpha = np.random.default_rng(0).choice(np.uint8([0, 255]), drawn_eye.shape)
    picture = read_picture(encode(np.dstack([drawn_eye] * 3 + [alpha]), kind))
    assert np.array_equal(picture.pixels, drawn_eye)
    assert not picture.is_colour


def test_a_palette_is_looked_up(drawn_eye):
    image, content = Image.fromarray(255 - drawn_eye), io.BytesIO()
    image.putpalette([grey for grey in range(255, -1, -1) for _ in range(3)])
    image.save(content, "PNG")
    assert np.array_equal(read_picture(content.getvalue()).pixels, drawn_eye)


def test_exif_rotation_is_applied(drawn_eye):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(
        read_picture(encode(np.rot90(drawn_eye), "PNG", exif=exif)).pixels, drawn_eye
    )


@pytest.mark.parametrize("side", [6400, 10_000, 60_000])
def test_a_huge_frame_is_refused_from_its_header(side, recwarn):
    content = bytearray(encode(np.zeros((1, 1), np.uint8), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(ImageError, match=f"{MAX_PIXELS:,} pixels"):
        read_picture(content)


def test_a_frame_at_the_limit_is_read():
    assert read_picture(np.zeros((5000, 8000), np.uint8)).pixels.size == MAX_PIXELS


@given(st.sampled_from(["PNG", "JPEG", "BMP", "PPM", "JPEG2000"]), st.floats(0, 0.9))
def test_a_truncated_file_is_refused(drawn_eye, kind, share):
    content = encode(drawn_eye[180:300, 260:380], kind)
    with pytest.raises(ImageError):
        read_picture(content[: int(share * len(content))])
