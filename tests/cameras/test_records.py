import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad.errors import ImageError
from edgepad.formats.limits import MAX_IMAGES
from edgepad.formats.records import read_record
from edgepad.images import read_picture

editions = pytest.mark.parametrize("edition", [2005, 2011])


def pixels_of(frame):
    return read_picture(frame.image, frame.bit_depth).pixels


@editions
@pytest.mark.parametrize("form", ["raw", "png", "12-bit"])
def test_each_eye_comes_back(record, noise, png, edition, form):
    encode = {"raw": np.asarray, "png": png, "12-bit": lambda p: p.astype(np.uint16) << 4}[form]
    images = [(1, encode(noise(1))), (2, encode(noise(2)))]
    frames = read_record(record(images, edition, 12 if form == "12-bit" else 8))
    assert [frame.eye for frame in frames] == ["right", "left"]
    assert all((pixels_of(f) == noise(seed)).all() for seed, f in enumerate(frames, 1))


@pytest.mark.parametrize(
    ("name", "eyes"),
    [
        ("mosip-left-auth", [("left", (293, 391))]),
        ("mosip-right-registration", [("right", (284, 380))]),
        ("nist-2005-two-eyes", [("left", (480, 640)), ("right", (480, 640))]),
        ("nist-2011", [("left", (47, 76))]),
    ],
)
def test_published_records(data, name, eyes):
    frames = read_record((data / "records" / f"{name}.iso").read_bytes())
    assert [(frame.eye, pixels_of(frame).shape) for frame in frames] == eyes


@editions
def test_every_truncation_and_extension_is_refused(record, noise, edition):
    whole = record([(1, noise(1, (4, 4))), (2, noise(2, (4, 4)))], edition)
    for wrong in [whole[:size] for size in range(len(whole))] + [whole + b"\0"]:
        # Also with the record's own length made to agree.
        for content in (wrong, wrong[:8] + struct.pack(">I", len(wrong)) + wrong[12:]):
            with pytest.raises(ImageError):
                read_record(content)


@pytest.mark.parametrize(
    ("edition", "offset", "layout"),
    [
        *[(2011, *field) for field in [(8, "I"), (12, "H"), (46, "H"), (48, "H"), (69, "I")]],
        *[
            (2005, *field)
            for field in [(8, "I"), (14, "B"), (15, "H"), (23, "H"), (46, "H"), (55, "I")]
        ],
    ],
)
@given(lie=st.integers(0, 2**32 - 1) | st.integers(0, 20))
def test_a_lying_length_or_count_is_refused(record, noise, edition, offset, layout, lie):
    true = record([(1, noise(1, (4, 4)))], edition)
    content = bytearray(true)
    struct.pack_into(f">{layout}", content, offset, lie % 256 ** struct.calcsize(layout))
    if content != true:
        with pytest.raises(ImageError):
            read_record(bytes(content))


@editions
@given(edits=st.lists(st.tuples(st.integers(0, 70), st.integers(0, 255)), max_size=6))
def test_any_damage_is_refused_or_harmless(record, noise, edition, edits):
    content = bytearray(record([(1, noise(1, (4, 4)))], edition))
    for offset, value in edits:
        content[offset] = value
    with suppress(ImageError):
        assert [pixels_of(frame).size for frame in read_record(bytes(content))] == [16]


def test_forms_that_are_refused_by_name(record, noise):
    one = [(1, noise(1, (4, 4)))]
    old = record(one, 2005)
    assert len(read_record(record(one * MAX_IMAGES))) == MAX_IMAGES
    for content, message in [
        (old[:4] + b"015" + old[7:], "version '015'"),
        (old[:28] + b"\1" + old[29:], "polar"),
        (record(one * (MAX_IMAGES + 1)), "over 64 images"),
        (record([(7, one[0][1])]), "not the code of an eye"),
    ]:
        with pytest.raises(ImageError, match=message):
            read_record(content)
