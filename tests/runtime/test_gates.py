"""A poor frame says what is wrong with it, and accuses nobody without evidence."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad import Detector, Reason
from edgepad.classifier import joined
from edgepad.images import read_picture
from edgepad_tools.simulate.camera import round_greys, to_pixels
from edgepad_tools.simulate.canvas import Canvas
from edgepad_tools.simulate.drawn import draw_eye
from edgepad_tools.simulate.eyelids import paint_over


def painted(_):
    eye = draw_eye(np.random.default_rng(0))
    canvas = Canvas(eye, eye.iris.r, None, np.random.default_rng(0))
    paint_over(canvas)
    return to_pixels(canvas.image)


@pytest.mark.parametrize(
    ("reason", "harm"),
    [
        ("too-bright", lambda eye: round_greys(eye * 3.0)),
        ("hazy", lambda eye: eye // 3 + 150),
        ("rotated", np.rot90),
        ("off-angle", lambda eye: cv2.resize(eye, (320, 480), interpolation=cv2.INTER_AREA)),
        ("masked", painted),
        ("too-dark", lambda eye: eye // 64),
        ("colour", lambda eye: np.dstack([eye * 0 + 200, eye * 0 + 90, eye * 0])),
    ],
)
def test_each_fault_has_its_reason(each_detector, drawn_eye, reason, harm):
    decision = each_detector.check(harm(drawn_eye))
    assert (decision.verdict, decision.reason, decision.score) == ("undecided", reason, None)


def test_every_reason_has_a_hint():
    assert all(reason.hint for reason in Reason)


def test_an_eye_upside_down_is_live(each_detector, drawn_eye):
    assert each_detector.check(drawn_eye[::-1, ::-1]).is_live


@given(st.floats(-1, 0.95), st.integers(0, 255), st.sampled_from(["top", "bottom", "side"]))
def test_a_flat_band_across_the_iris_is_never_live(detector, drawn_eye, depth, grey, edge):
    (x, y, r), torn = detector.check(drawn_eye).iris, drawn_eye.copy()
    bands = {
        "top": np.s_[: round(y - depth * r)],
        "bottom": np.s_[round(y + depth * r) :],
        "side": np.s_[:, round(x + depth * r) :],
    }
    torn[bands[edge]] = grey
    decision = detector.check(torn)
    assert not decision.is_live
    assert decision.reason == "torn" or depth < 0.3


@pytest.mark.parametrize("edge", range(4))
@pytest.mark.parametrize(("lines", "reason"), [(1, None), (2, None), (12, "torn")])
def test_blanked_lines_at_the_edge_of_a_frame_are_no_tear(detector, drawn_eye, edge, lines, reason):
    x, y, r = map(round, detector.check(drawn_eye).iris)
    tight = (drawn_eye[y - r :], drawn_eye[:, : x + r], drawn_eye[: y + r], drawn_eye[:, x - r :])
    frame = tight[edge].copy()
    np.rot90(frame, edge)[:lines] = 0
    assert detector.check(frame).reason == reason


def test_glare_that_whitens_the_skin_is_no_tear(detector, drawn_eye):
    assert detector.check(round_greys(drawn_eye * 1.8)).is_live


def test_a_washed_out_eye_may_be_accused_but_is_never_live(edited_model, repo):
    check = Detector(edited_model(lambda spec: spec["gates"].update(max_live_haze=0.01))).check
    assert check(repo / "samples/live/drawn-1.png").reason == "hazy"
    assert check(repo / "samples/spoof/textured-lens/drawn.png").verdict == "spoof"


def test_a_washed_out_eye_is_not_accused_on_a_weak_score(edited_model, repo):
    eye = repo / "samples/live/drawn-1.png"
    assert Detector(threshold=1e-5).check(eye).verdict == "spoof"
    model = edited_model(lambda spec: spec["gates"].update(max_live_haze=0.01))
    assert Detector(model, threshold=1e-5).check(eye).reason == "hazy"


def test_a_score_counts_past_a_gate_only_where_the_model_allows(edited_model, repo):
    lens = read_picture(repo / "samples/spoof/textured-lens/drawn.png").pixels

    def verdict(**accuse_from):
        gates = {"max_noise": -1, "max_blur": -1, "accuse_from": accuse_from}
        return Detector(edited_model(lambda spec: spec["gates"].update(gates))).check(lens).verdict

    assert verdict(noisy=0.9, blurred=0.9) == "spoof"
    assert verdict(noisy=0.9) == verdict(noisy=0.9, blurred=1) == verdict() == "undecided"


def test_the_opinion_is_asked_before_any_accusation_and_not_of_a_clear_eye(detector, repo):
    for path in (repo / "samples/spoof").rglob("*.png"):
        assert "opinion" in detector.check(path).latency_ms
    assert "opinion" not in detector.check(repo / "samples/live/drawn-1.png").latency_ms


@given(st.floats(0, 1), st.floats(0, 1))
def test_two_scores_join_on_the_side_of_the_surer(first, second):
    assert joined(first, second) == pytest.approx(joined(second, first))
    assert min(first, second, 0.9999) - 1e-9 <= joined(first, second)
    assert joined(first, second) <= max(first, second, 0.0001) + 1e-9
    assert joined(0.9, 0.1) == pytest.approx(0.5)
    assert joined(0.99, 0.5) == pytest.approx(0.9087, abs=1e-4)
