"""Each eye earns its own verdict."""

import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad import Presentations
from edgepad.presentations.tracks import MAX_TRACKS
from tests.presentations.scripts import decision, eye, frame, show, told

FAR = 1500


def test_two_unnamed_frames_of_a_capture_do_not_pool_their_votes():
    both = [decision("L"), decision("L")]
    assert (told(show([both] * 3)), told(show([both] * 4))) == ([], ["live"])
    assert show([[decision("L"), decision("b")]] * 50) == []


def test_two_unnamed_eyes_that_take_turns_do_not_pool_their_votes():
    turns = [frame(eye("L")), frame(eye("L", FAR))] * 4
    assert (told(show(turns[:7])), told(show(turns))) == ([], ["live"])
    assert show([frame(eye("L")), frame(eye("b", FAR))] * 50) == []


def test_an_eye_that_arrives_later_needs_votes_of_its_own():
    frames = [frame(eye("L"))] * 3 + [frame(eye("L", -FAR), eye("L"))] * 4
    assert (told(show(frames[:-1])), told(show(frames))) == ([], ["live"])


def test_an_attack_that_arrives_beside_a_live_eye_is_a_spoof():
    frames = [frame(eye("L"))] * 100 + [frame(eye("L"), eye("S", FAR))] * 40
    assert [(p.verdict, p.attack) for p in show(frames)] == [("live", None), ("spoof", "print")]


def test_a_jump_washes_no_doubt_off():
    assert show([frame(eye("S"))] * 12 + [frame(eye("L", FAR))] * 200) == []


def test_an_eye_that_has_moved_is_not_waited_for_or_vouched_for():
    before, after = (np.full((8, 8), grey, np.uint8) for grey in (1, 2))
    frames = [frame(eye("L"), pixels=before)] * 3 + [frame(eye("L", FAR), pixels=after)] * 4
    (presentation,) = show(frames)
    assert [j.sha256 for j in presentation.judged] == [hashlib.sha256(after).hexdigest()]


@pytest.mark.parametrize("between", [[frame(eye("s"))], [decision("!")], [frame(eye("b"))] * 90])
def test_frames_whose_votes_were_discarded_are_not_vouched_for(between):
    before, after = (np.full((8, 8), grey, np.uint8) for grey in (1, 2))
    first, last = frame(eye("l"), pixels=before), frame(eye("L"), pixels=after)
    (presentation,) = show([first, *between, *[last] * 8])
    assert [j.sha256 for j in presentation.judged] == [hashlib.sha256(after).hexdigest()]
    assert presentation.score == 0.1


@given(st.lists(st.tuples(st.sampled_from("LlSsb"), st.sampled_from("Ssb")), max_size=100))
def test_a_living_eye_never_passes_another_beside_it(pairs):
    frames = [frame(eye(first), eye(second, FAR)) for first, second in pairs]
    assert "live" not in told(show(frames))


def test_an_eye_that_jumps_about_fills_no_memory():
    fuser = Presentations()
    assert show([frame(eye("L", FAR * n)) for n in range(300)], fuser, float("inf")) == []
    assert len(fuser._look.tracks.all) <= MAX_TRACKS + 1
