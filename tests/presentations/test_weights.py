"""What makes a frame count for less."""

import pickle

import pytest

from edgepad import Detector, Presentations, Reason, Verdict
from edgepad.cameras.recordings import Reader
from tests.presentations.scripts import decision, eye, frame, play, show, told

OPEN = {"lids": (0.8, 0.9), "brightness": 80.0}
DISTURBANCES = {
    "none": lambda n: {},
    "lids": lambda n: {"lids": (0.8 - 0.4 * (n % 2), 0.9)},
    "exposure": lambda n: {"brightness": 80 * 1.1**n},
    "motion": lambda n: {"x": 320 + 40 * n},
    "walking up": lambda n: {"r": 110 * 1.07**n},
    "near a gate": lambda n: {"clarity": 0.25},
}


@pytest.mark.parametrize("name", DISTURBANCES)
def test_disturbed_frames_count_for_little_on_either_side(name):
    def frames(letters, count):
        changes = (OPEN | DISTURBANCES[name](n) for n in range(count))
        return [
            frame(eye(letters.ljust(count, letters[-1])[n], **c)) for n, c in enumerate(changes)
        ]

    is_steady = name == "none"
    assert told(show(frames("bbbbS", 40))) == ["spoof"] * is_steady
    assert told(show(frames("bbbbl", 12))) == ["live"] * is_steady


@pytest.mark.parametrize(
    ("gap", "is_blink"),
    [
        (decision("."), True),
        (frame(eye("b", reason=Reason.OCCLUDED)), True),
        (decision("d"), False),
    ],
)
def test_spoof_frames_beside_blinks_do_not_bar_the_look(gap, is_blink):
    blink = [gap, decision("S"), decision("S")]
    looked = [decision("L"), *blink * 6, *[decision("L")] * 30]
    assert told(show(looked)) == ["live"] * is_blink


def test_nothing_passes_until_the_walk_is_over():
    walk = [frame(eye("L", r=40 * 1.02**n, score=0.001)) for n in range(60)]
    afar = [frame(eye("b", r=40 / 1.02**n)) for n in range(10, 0, -1)]
    assert (told(show(afar + walk)), told(show(afar + walk + walk[-1:] * 15))) == ([], ["live"])


def test_a_poor_picture_of_an_attack_bars_the_look_as_soon_as_a_good_one():
    assert show([frame(eye("S", clarity=0.25))] * 10 + [frame(eye("L"))] * 100) == []


def test_a_faster_camera_is_no_surer():
    slow, *faster = (play("S" * 3 * fps, fps=fps)[0].duration_ms for fps in (15, 30, 60, 100))
    assert min(faster) >= slow > 500


def test_old_votes_do_not_add_to_new_ones():
    assert told(play("LLL" + "b" * 15 + "L")) == ["live"]
    assert told(play("LLL" + "b" * 60 + "L")) == []
    assert told(play("LLL" + "b" * 6 + "L", fps=2)) == []


@pytest.mark.parametrize(("threshold", "expected"), [(0.99, ["live"]), (0.81, [])])
def test_evidence_is_measured_from_the_threshold(threshold, expected):
    assert told(show([frame(eye("L", score=0.8, threshold=threshold))] * 50)) == expected


def test_the_detector_gives_what_the_weights_need(live_frame):
    (found,) = Detector(threshold=0.6).check(live_frame).eyes
    assert found.threshold == 0.6 and 0 < found.clarity <= 1 and 0 < found.brightness < 255


@pytest.mark.parametrize("fps", [30, float("inf")])
def test_memory_does_not_grow_with_the_look(fps):
    fuser, sizes = Presentations(), []
    for start in (0, 40):
        show([frame(eye("?", score=0.499))] * 1200, fuser, fps, start * (fps == 30))
        sizes.append(len(pickle.dumps({**vars(fuser._look), "tracks": fuser._look.tracks.all})))
    assert fuser.waiting_for == "inconclusive" and sizes[1] < sizes[0] + 100


@pytest.mark.parametrize("is_misled", [False, True])
def test_a_look_that_begins_as_the_lid_reopens_is_live(data, repo, is_misled):
    # The stored model takes the half-open eye for an attack, whatever the bundled one does.
    stream = Detector(repo / "tests/runtime/stored/format-1" if is_misled else None).stream()
    frames = [item.frames[0] for item in Reader().captures(str(data / "video/blinks.mp4"))][213:]
    decisions, fuser = list(map(stream.check, frames)), Presentations()
    assert not is_misled or Verdict.SPOOF in [d.verdict for d in decisions[:4]]
    assert told(show(decisions, fuser, fps=78) + fuser.finish()) == ["live"]
