"""Floors under the bundled model's figures on real frames."""

from collections import defaultdict

import numpy as np
import pytest

from benchmarks import framing
from benchmarks.accuracy import is_of_a_new_camera, overlap, source_of
from benchmarks.framing import attack_changes, judged_as
from edgepad import Verdict
from edgepad.location import Lids
from edgepad_tools.eyes import load_eyes, read_named
from edgepad_tools.labelled import read_labelled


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


def test_living_eyes_of_other_cameras(each_detector, data):
    verdicts = defaultdict(list)
    for sample in read_labelled(data, ["field", "wild"]):
        if sample.is_live:
            source = "new" if is_of_a_new_camera(sample) else source_of(sample)
            verdicts[source].append(each_detector.check(sample.path).verdict)
    assert verdicts["new"].count("live") >= len(verdicts["new"]) - 1
    assert verdicts["casia-africa"].count("spoof") <= 1
    assert verdicts["casia-africa"].count("live") >= 0.7 * len(verdicts["casia-africa"])


def test_real_attacks_stay_out_however_they_are_framed(detector, data):
    frames = [(s.is_live, read_named(s.path)) for s in read_labelled(data, ["field"])]
    live = judged_as(detector, [frame for is_live, frame in frames if is_live], Verdict.LIVE)
    attacks = judged_as(detector, [f for is_live, f in frames if not is_live], Verdict.SPOOF)
    rng, changes = np.random.default_rng(0), attack_changes(live)
    assert len(attacks) >= 20
    for name in ("beside a live eye", "of radius 110 in 1920x1080", "by tearing"):
        changed = (change(shot, rng) for shot in attacks for change in changes[name])
        assert not any(detector.check(frame).is_live for frame in changed), name


def with_lids(data, lids, stride=15):
    eyes = load_eyes(read_labelled(data, ["test"])[::stride])
    return (framing.with_lids(eye, lids) for _, eye in eyes)


def test_an_eye_31_percent_visible_is_hardly_ever_live(each_detector, data):
    decisions = [each_detector.check(frame) for frame in with_lids(data, Lids(0, 0.5), 3)]
    assert np.mean([decision.is_live for decision in decisions]) <= 0.02


@pytest.mark.parametrize("lids", framing.SHUT_LIDS)
def test_shut_eyes_are_never_live(each_detector, data, lids):
    assert not any(each_detector.check(frame).is_live for frame in with_lids(data, lids))


def test_an_eye_a_quarter_open_is_mostly_occluded(each_detector, data):
    decisions = [each_detector.check(frame) for frame in with_lids(data, Lids(-0.1, 0.5))]
    assert np.mean([decision.reason == "occluded" for decision in decisions]) >= 0.75
    assert np.mean([decision.is_live for decision in decisions]) <= 0.05
