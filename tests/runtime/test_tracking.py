import numpy as np
import pytest

from edgepad.images import read_picture
from edgepad.tracking import MAX_TRACKED_FRAMES


def test_a_moving_eye_is_followed_mostly_without_the_locator(detector, drawn_eye):
    stream = detector.stream()
    frames = [np.roll(drawn_eye, (step, 2 * step), (0, 1)) for step in range(40)]
    decisions = [stream.check(frame) for frame in frames]
    assert all(decision.is_live for decision in decisions)
    located = sum("locate" in decision.latency_ms for decision in decisions)
    assert 40 // (MAX_TRACKED_FRAMES + 1) < located < 15
    for frame, decision in zip(frames, decisions, strict=True):
        assert decision.iris == pytest.approx(detector.check(frame).iris, abs=10)


def test_nothing_inherits_the_verdict_of_a_tracked_eye(detector, drawn_eye, repo):
    others = [*(repo / "samples/spoof").rglob("*.png"), *(repo / "samples/unusable").iterdir()]
    for path in others:
        stream = detector.stream()
        assert stream.check(drawn_eye).is_live
        assert stream.check(read_picture(path).pixels).verdict == detector.check(path).verdict, path


def test_an_eye_that_arrives_later_is_judged_at_once(detector, drawn_eye, repo):
    stream, alone = detector.stream(), np.hstack([drawn_eye, np.full_like(drawn_eye, 140)])
    assert [stream.check(alone).is_live for _ in range(3)] == [True] * 3
    for path in (repo / "samples/spoof").rglob("*.png"):
        assert stream.check(alone).is_live
        decision = stream.check(np.hstack([drawn_eye, read_picture(path).pixels]))
        assert (decision.is_live, len(decision.eyes)) == (False, 2), path


def test_an_empty_scene_is_skipped_until_an_eye_arrives(detector, drawn_eye):
    stream, empty = detector.stream(), np.full_like(drawn_eye, 140)
    assert "locate" in stream.check(empty).latency_ms
    skipped = stream.check(empty)
    assert skipped.reason == "no-iris"
    assert "locate" not in skipped.latency_ms
    assert stream.check(drawn_eye).is_live


def test_a_stream_may_change_its_frame_size(detector, drawn_eye):
    stream = detector.stream()
    for frame in (drawn_eye, drawn_eye[::2, ::2], drawn_eye[:9, :9], drawn_eye):
        assert stream.check(frame).verdict == detector.check(frame).verdict
