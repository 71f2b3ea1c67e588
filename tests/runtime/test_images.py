import io
import struct
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgepad.errors import ImageError
from edgepad.formats.limits import MAX_IMAGES, MAX_PIXELS, Budget
from edgepad.images import read_picture, read_pictures


def encode(array, kind, **options):
    content = io.BytesIO()
    Image.fromarray(array).save(content, kind, **options)
    return content.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "PPM", "JPEG2000", "WEBP"])
def test_lossless_formats_give_the_same_pixels(drawn_eye, kind):
    assert np.array_equal(read_picture(encode(drawn_eye, kind, lossless=True)).pixels, drawn_eye)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM", "JPEG2000"])
@pytest.mark.parametrize("factor", [1, 4, 16, 64, 256, 257])
def test_deep_frames_are_scaled_not_clipped(drawn_eye, kind, factor):
    deep = drawn_eye.astype(np.int32 if kind == "PPM" else np.uint16) * factor
    assert np.array_equal(read_picture(encode(deep, kind)).pixels, drawn_eye)


@pytest.mark.parametrize("factor", [256, 257])
@pytest.mark.parametrize("peak", [10, 60])
def test_a_dark_frame_widened_to_16_bits_stays_dark(drawn_eye, factor, peak):
    dark = np.minimum(drawn_eye // 4, peak)
    assert np.array_equal(read_picture(dark.astype(np.uint16) * factor).pixels, dark)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm", ".jp2"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_deep_grey_stored_as_rgb_keeps_its_low_bits(drawn_eye, suffix, bits):
    deep = np.dstack([drawn_eye.astype(np.uint16) << (bits - 8)] * 3)
    lossless = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] * (suffix == ".jp2")
    content = cv2.imencode(suffix, deep, lossless)[1].tobytes()
    for given_depth in (None, bits):
        assert np.array_equal(read_picture(content, given_depth).pixels, drawn_eye)


def netpbm(pixels, white=255, plain=False):
    head = f"P{2 if plain else 5}\n# saved\n{pixels.shape[1]} {pixels.shape[0]}\n{white}\n".encode()
    if plain:
        return head + "\r\n".join(" ".join(map(str, row)) for row in pixels.tolist()).encode()
    return head + pixels.astype(">u2" if white > 255 else "u1").tobytes()


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("dimming", [1, 20])
def test_a_pgm_is_scaled_by_its_maxval(drawn_eye, plain, bits, dimming):
    pixels = drawn_eye[200:260, 280:360] // dimming
    content = netpbm(pixels.astype(np.uint16) << (bits - 8), (1 << bits) - 1, plain)
    for given_depth in (None, bits, 16):
        assert np.array_equal(read_picture(content, given_depth).pixels, pixels)


@pytest.mark.parametrize("white", [15, 100, 600, 1000])
def test_any_maxval_is_white(white):
    content = netpbm(np.array([[0, white // 5, white]]), white)
    assert read_picture(content).pixels.tolist() == [[0, 51, 255]]
    with pytest.raises(ImageError, match=f"over its maxval of {white}"):
        read_picture(netpbm(np.array([[white + 1]]), white))


def test_a_12_bit_jpeg_2000_is_scaled_by_its_stated_depth(drawn_eye):
    dark = drawn_eye // 20
    # Samples are stored less half their range, so these are a 12-bit file's but for the header.
    deep = (dark.astype(np.uint16) << 4) + (1 << 15) - (1 << 11)
    content = bytearray(encode(deep, "JPEG2000", no_jp2=True))
    content[42] = 12 - 1
    for given_depth in (None, 12):
        assert np.array_equal(read_picture(content, given_depth).pixels, dark)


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


# For each orientation, how a picture is stored so that it is shown upright.
STORED = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_turned_tiff_is_upright_by_path_and_by_content(
    drawn_eye, tmp_path, orientation, compression
):
    stored, path = STORED[orientation](drawn_eye), tmp_path / "eye.tif"
    path.write_bytes(
        encode(stored, "TIFF", tiffinfo={0x0112: orientation}, compression=compression)
    )
    for image in (path, path.read_bytes()):
        assert np.array_equal(read_picture(image).pixels, drawn_eye)


def test_deep_rgb_is_turned_too(drawn_eye):
    deep = np.dstack([np.rot90(drawn_eye).astype(np.uint16) << 2] * 3)
    exif = Image.Exif()
    exif[0x0112] = 6
    chunk, png = b"eXIf" + exif.tobytes()[6:], cv2.imencode(".png", deep)[1].tobytes()
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    # OpenCV writes no orientation, so a tag that holds its default is made into one.
    planar, turned = (struct.pack("<HHIH", tag, 3, 1, value) for tag, value in ((284, 1), (274, 6)))
    tiff = cv2.imencode(".tif", deep)[1].tobytes().replace(planar, turned)
    for content in (png[:33] + chunk + png[33:], tiff):
        assert np.array_equal(read_picture(content).pixels, drawn_eye)


def container(kind, pages):
    if kind == "PGM":
        return b"".join(map(netpbm, pages))
    if kind == "deep RGB TIFF":
        deep = [np.dstack([page.astype(np.uint16) << 4] * 3) for page in pages]
        return cv2.imencodemulti(".tif", deep)[1].tobytes()
    rest = list(map(Image.fromarray, pages[1:]))
    return encode(pages[0], kind, save_all=True, append_images=rest, lossless=True)


CONTAINERS = ["TIFF", "PNG", "WEBP", "PGM", "deep RGB TIFF"]


def flat_pages(count):
    return [np.full((8, 16), 130 + number, np.uint8) for number in range(count)]


# Pillow writes a sound MPO only up to three pages.
@pytest.mark.parametrize("kind", [*CONTAINERS, "MPO"])
def test_every_page_is_read_and_none_passes_for_the_file(kind):
    content = container(kind, flat_pages(3))
    assert np.array_equal([picture.pixels for picture in read_pictures(content)], flat_pages(3))
    with pytest.raises(ImageError, match="several images, as a multi-page TIFF"):
        read_picture(content)


@pytest.mark.parametrize("kind", CONTAINERS)
def test_the_limits_on_a_files_pages_from_both_sides(kind):
    content, pixels = container(kind, flat_pages(MAX_IMAGES)), MAX_IMAGES * 8 * 16
    assert len(list(read_pictures(content, budget=Budget(pixels)))) == MAX_IMAGES
    with pytest.raises(ImageError, match=f"over {pixels - 1:,} pixels in all"):
        list(read_pictures(content, budget=Budget(pixels - 1)))
    with pytest.raises(ImageError, match=f"over {MAX_IMAGES} images"):
        list(read_pictures(container(kind, flat_pages(MAX_IMAGES + 1))))


@pytest.mark.parametrize("kind", ["TIFF", "PNG", "WEBP", "MPO"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_file_cut_anywhere_gives_all_its_pages_or_an_error(kind):
    content = container(kind, flat_pages(3))
    for size in range(len(content)):
        with suppress(ImageError):
            assert len(list(read_pictures(content[:size]))) == 3


@pytest.mark.parametrize("place", range(3))
def test_a_live_page_hides_no_attack(detector, live_frame, spoof_frame, place):
    pages = [spoof_frame if number == place else live_frame for number in range(3)]
    assert not detector.check(container("TIFF", pages)).is_live


def test_a_raw_frame_by_path_and_what_is_refused_by_name(drawn_eye, tmp_path):
    (tmp_path / "eye.raw").write_bytes(drawn_eye.tobytes())
    assert np.array_equal(read_picture(tmp_path / "eye.raw").pixels, drawn_eye)
    for image, message in (
        (tmp_path / "eye.avi", "a video .* --save"),
        (b"1.001:140\x1d1.002:0500\x1d1.003:1\x1f1\x1e17\x1f01\x1d", "ANSI/NIST-ITL"),
        (encode(drawn_eye, "JPEG2000") * 2, "several codestreams"),
        (encode(drawn_eye, "TIFF", tiffinfo={330: 8}), "nested in a page"),
    ):
        with pytest.raises(ImageError, match=message):
            read_picture(image)


@pytest.mark.parametrize(
    ("channels", "options"),
    [
        (4, {}),
        (1, {"codeblock_size": (4, 4)}),
        (1, {"precinct_size": (8, 8), "num_resolutions": 2}),
        (1, {"tile_size": (16, 16), "num_resolutions": 1}),
    ],
)
def test_a_small_jpeg_2000_that_is_costly_to_decode_is_refused(channels, options):
    plain, budget = np.zeros((500, 500), np.uint8), {"memory": 4_000_000}
    assert len(list(read_pictures(encode(plain, "JPEG2000"), budget=Budget(**budget)))) == 1
    costly = encode(np.dstack([plain] * channels).squeeze(), "JPEG2000", **options)
    with pytest.raises(ImageError, match="MB to decode, and the limit is 4 MB"):
        next(read_pictures(costly, budget=Budget(**budget)))


def test_a_huge_or_damaged_file_puts_no_warning_on_stderr(edgepad, tmp_path):
    (tmp_path / "1.png").write_bytes(claiming(10_000))
    (tmp_path / "2.tif").write_bytes(container("TIFF", flat_pages(2))[:300])
    content = bytearray(encode(np.zeros((8, 8, 3), np.uint8), "JPEG2000", no_jp2=True))
    content[8:16] = content[24:32] = struct.pack(">II", 8000, 5000)
    (tmp_path / "3.j2k").write_bytes(content)
    done = edgepad("capture", "--replay", tmp_path)
    assert done.stdout.count('"unreadable"') == 3 and "the limit is 240 MB" in done.stdout
    assert "Warning" not in done.stderr


def claiming(side):
    content = bytearray(encode(np.zeros((1, 1), np.uint8), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return content


@pytest.mark.parametrize("side", [6400, 10_000, 60_000])
def test_a_huge_frame_is_refused_from_its_header(side, recwarn):
    with pytest.raises(ImageError, match=f"{MAX_PIXELS:,} pixels"):
        read_picture(claiming(side))


def test_a_frame_at_the_limit_is_read():
    assert read_picture(np.zeros((5000, 8000), np.uint8)).pixels.size == MAX_PIXELS


@given(st.sampled_from(["PNG", "JPEG", "BMP", "PPM", "JPEG2000", "WEBP"]), st.floats(0, 0.9))
def test_a_truncated_file_is_refused(drawn_eye, kind, share):
    content = encode(drawn_eye[180:300, 260:380], kind)
    with pytest.raises(ImageError):
        read_picture(content[: int(share * len(content))])
