import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad.cameras.hygiene import Screen


@given(st.integers(0, 400), st.integers(30, 479), st.booleans())
def test_a_frozen_picture_with_a_running_clock_is_a_repeat(live_frame, x, y, is_sideways):
    screen, answers = Screen(), []
    for number in range(5):
        pixels = live_frame.copy()
        cv2.putText(pixels, f"{number}" * 30, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 1, (255,), 2)
        answers.append(screen.is_repeat([pixels.T.copy() if is_sideways else pixels]))
    assert answers == [False] + [True] * 4


@pytest.mark.parametrize("lit", [np.s_[:], np.s_[200:280, 280:360]], ids=["whole", "a spot"])
def test_a_quiet_sensor_before_a_still_scene_is_not(live_frame, lit):
    screen, rng = Screen(), np.random.default_rng(0)
    for _ in range(70):
        pixels = np.zeros_like(live_frame)
        pixels[lit] = live_frame[lit] ^ (rng.random(live_frame[lit].shape, np.float32) < 0.1)
        assert not screen.is_repeat([pixels])


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (480, 640)])
def test_a_blank_picture_of_any_size_repeats_itself(shape):
    screen, blank = Screen(), np.full(shape, 90, np.uint8)
    assert [screen.is_repeat([blank]) for _ in range(2)] == [False, True]
