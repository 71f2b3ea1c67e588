"""Floors under the bundled model's figures on real frames."""

import numpy as np
import pytest

from benchmarks.accuracy import overlap
from edgepad.location import Lids
from edgepad_tools.eyes import load_eyes
from edgepad_tools.labelled import read_labelled
from edgepad_tools.simulate.camera import to_pixels
from edgepad_tools.simulate.canvas import Canvas
from edgepad_tools.simulate.eyelids import move_lids


def test_live_frames_of_new_people(each_detector, data):
    samples = read_labelled(data, ["test"])
    decisions = [each_detector.check(sample.path) for sample in samples]
    assert np.mean([not decision.is_live for decision in decisions]) <= 0.005
    pairs = zip(samples, decisions, strict=True)
    assert np.mean([overlap(s.iris, decision) for s, decision in pairs if s.mask]) >= 0.93


def test_field_frames(each_detector, data):
    found = [(s, each_detector.check(s.path)) for s in read_labelled(data, ["field"])]
    live = [d.is_live for s, d in found if s.is_live and s.subject != "offangle"]
    cadavers = [d.is_live for s, d in found if s.attack == "cadaver"]
    others = [d.verdict for s, d in found if not s.is_live and s.attack != "cadaver"]
    assert np.mean(live) >= 0.9
    assert np.mean([d.attack == s.attack for s, d in found if not s.is_live]) >= 0.8
    assert np.mean(cadavers) <= 0.25
    assert "live" not in others
    assert others.count("spoof") >= 0.9 * len(others)


def with_lids(data, lids):
    for _, eye in load_eyes(read_labelled(data, ["test"])[::15]):
        canvas = Canvas(eye, eye.iris.r, None, np.random.default_rng(0))
        move_lids(canvas, lids)
        yield to_pixels(canvas.image)


@pytest.mark.parametrize("lids", [Lids(-0.5, 0.5), Lids(-0.7, 0.7), Lids(-0.3, 0.5)])
def test_shut_eyes_are_never_live(each_detector, data, lids):
    assert not any(each_detector.check(frame).is_live for frame in with_lids(data, lids))


def test_an_eye_a_quarter_open_is_mostly_occluded(each_detector, data):
    decisions = [each_detector.check(frame) for frame in with_lids(data, Lids(-0.1, 0.5))]
    assert np.mean([decision.reason == "occluded" for decision in decisions]) >= 0.75
    assert np.mean([decision.is_live for decision in decisions]) <= 0.05
