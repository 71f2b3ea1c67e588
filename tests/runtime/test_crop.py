import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad.crop import box_into
from edgepad.location import Lids
from edgepad.scanner import PADDING, thumbnail_into


@given(st.integers(30, 900), st.floats(-0.6, 0.6), st.floats(-0.6, 0.6))
def test_a_point_lands_in_the_same_place_at_any_scale(reach, across, down):
    frame, box = np.zeros((2000, 2000), np.uint8), np.empty((112, 112), np.uint8)
    x, y = round(1000 + across * reach), round(1000 + down * reach)
    cv2.circle(frame, (x, y), reach // 5, 255, -1)
    box_into(box, frame, 1000.5, 1000.5, reach)
    expected = 55.5 + 56 * (np.array([y, x]) - 1000) / reach
    assert [np.average(axis, weights=box) for axis in np.indices(box.shape)] == pytest.approx(
        expected, abs=0.3
    )


@given(
    st.integers(1, 900),
    st.integers(1, 900),
    st.floats(-999, 999),
    st.floats(-999, 999),
    st.floats(1, 2000),
)
def test_any_box_is_filled_from_the_frame(height, width, x, y, reach):
    box = np.zeros((32, 32), np.uint8)
    box_into(box, np.full((height, width), 77, np.uint8), x, y, reach)
    assert (box == 77).all()


@given(st.integers(1, 2000), st.integers(1, 2000))
def test_a_thumbnail_keeps_the_aspect_and_nothing_of_the_last_frame(height, width):
    thumbnail = np.full((96, 128), 9, np.uint8)
    scale = thumbnail_into(thumbnail, np.full((height, width), 200, np.uint8))
    assert set(np.unique(thumbnail)) <= {200, PADDING}
    assert (thumbnail[0] == 200).sum() == pytest.approx(width / scale, abs=1)
    assert (thumbnail[:, 0] == 200).sum() == pytest.approx(height / scale, abs=1)


@pytest.mark.parametrize(
    ("lids", "area"), [((1.2, 1), 1), ((0, 1), 0.5), ((-0.4, 0.4), 0), ((0.5, 0.5), 0.609)]
)
def test_usable_area(lids, area):
    assert Lids(*lids).usable_area == pytest.approx(area, abs=1e-3)
