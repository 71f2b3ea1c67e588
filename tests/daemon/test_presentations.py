import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad import Decision, EdgepadError, Reason, Verdict
from edgepad.decision import Iris
from edgepad.presentations import Policy, Presentations

IRIS = Iris(320, 240, 110)
FRAMES = {
    "L": {"verdict": Verdict.LIVE, "score": 0.1, "iris": IRIS},
    "R": {"verdict": Verdict.LIVE, "score": 0.1, "iris": IRIS, "replayed": True},
    "S": {"verdict": Verdict.SPOOF, "score": 0.9, "iris": IRIS, "attack": "print"},
    "b": {"verdict": Verdict.UNDECIDED, "reason": Reason.BLURRED, "iris": IRIS},
    "d": {"verdict": Verdict.UNDECIDED, "reason": Reason.TOO_DARK},
    "!": {"verdict": Verdict.UNDECIDED, "reason": Reason.CAMERA_FAULT},
    ".": {"verdict": Verdict.UNDECIDED, "reason": Reason.NO_IRIS},
}
AWAY = "." * 30


def decision(letter, eye=None):
    return Decision("door", eye=eye, **FRAMES[letter])


def play(*tracks, fuser=None):
    """One letter a frame, at 30 frames/s; two tracks are two eyes."""
    fuser, start = fuser or Presentations(), time.monotonic()
    eyes = ["left", "right"] if len(tracks) == 2 else [None]
    return [
        presentation
        for number, letters in enumerate(zip(*tracks, strict=True))
        for presentation in fuser.add(list(map(decision, letters, eyes)), start + number / 30)
    ]


def told(presentations):
    return [p.reason or p.verdict for p in presentations]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (AWAY, []),
        ("L" * 300, ["live"]),
        ("LLLL" + AWAY + "LLLL", ["live", "live"]),
        ("LLL" + AWAY, ["too-brief"]),
        ("LLL" + AWAY + "L", ["too-brief"]),
        ("bbb" + AWAY, ["blurred"]),
        ("LdLddLdL", ["live"]),
        ("bbLbLLbL", ["live"]),
        ("LLL!LLL", []),
        ("LLL!" + AWAY, ["camera-fault"]),
        ("LLLS" + "L" * 300, ["spoof"]),
        ("S" + "b" * 300 + "L" * 300, ["spoof"]),
        ("S" + "." * 15 + "L" * 300, ["spoof"]),
        ("LLLL" + "SSSL" * 20, ["live"]),
        ("LLLL" + "S" * 100, ["live", "spoof"]),
        ("S" + AWAY + "L" * 7, ["spoof"]),
        ("S" + AWAY + "L" * 8, ["spoof", "live"]),
        ("S" + AWAY + "S" + AWAY + "L" * 20 + AWAY, ["spoof", "spoof", "backing-off"]),
        ("S" + AWAY + "S" + AWAY + "L" * 50, ["spoof", "spoof", "live"]),
    ],
)
def test_one_verdict_for_each_look(frames, expected):
    assert told(play(frames)) == expected


@pytest.mark.parametrize(
    ("left", "right", "expected", "eyes"),
    [
        ("LLLL", "LLLL", "live", ("left", "right")),
        ("LLLL", "LLLS", "spoof", ("left", "right")),
        ("L" * 99, "b" * 99, "blurred", ("left", "right")),
        ("LLLL", "....", "live", ("left",)),
        ("L" * 40, "L" + "." * 39, "live", ("left",)),
    ],
)
def test_every_eye_in_view_must_be_live(left, right, expected, eyes):
    (presentation,) = play(left + AWAY, right + AWAY)
    assert (*told([presentation]), presentation.eyes) == (expected, eyes)


@pytest.mark.parametrize(
    ("letters", "expected"),
    [("L", "live"), ("LL", "live"), ("LS", "spoof"), ("Lb", "blurred"), ("L.", "no-iris")],
)
def test_a_still_is_a_whole_presentation(letters, expected):
    decisions = list(map(decision, letters, ["left", "right"]))
    assert told(Presentations().add(decisions, still=True)) == [expected]


def test_the_wait_doubles_up_to_its_cap_outlasts_live_verdicts_and_is_forgotten():
    fuser, now = Presentations(), 0.0

    def show(letter, at):
        return told(fuser.add([decision(letter)], at, still=True))

    assert show("S", now) + show("L", now) == ["spoof", "live"]
    for wait in (2, 4, 8, 16, 32, 60, 60):
        assert show("S", now) + show("L", now + wait - 0.01) == ["spoof", "backing-off"]
        now += wait
        assert show("L", now) == ["live"]
    assert show("S", now + 61) + show("L", now + 61) == ["spoof", "live"]


@given(st.text("LSbd!.", max_size=20), st.text("LSbd", max_size=300))
def test_nothing_after_a_spoof_frame_opens_the_door_until_the_eye_leaves(before, after):
    before = before.replace("L", "b", max(0, before.count("L") - 3))
    assert told(play(before + "S" + after.replace("d", "db"))) == ["spoof"]


@given(st.lists(st.sampled_from(["L", "LL", "S", "b", "d", "!", AWAY]), max_size=60))
def test_each_live_has_four_live_frames_and_its_own_id(parts):
    presentations = play("".join(parts))
    lives = [p for p in presentations if p.verdict == "live"]
    assert len(lives) <= "".join(parts).count("L") // 4
    assert all(p.score == 0.1 and p.expires_at for p in lives)
    assert all((p.score is None) == (p.verdict == "undecided") for p in presentations)
    assert len({p.id for p in presentations}) == len(presentations)


def test_it_says_why_it_waits():
    fuser = Presentations()
    play("bd", fuser=fuser)
    assert fuser.waiting_for.hint == Reason.BLURRED.hint
    assert told(fuser.finish()) == ["blurred"]
    assert fuser.waiting_for is None


@given(st.permutations("LLLR"))
def test_one_replayed_frame_keeps_the_door_shut(letters):
    (presentation,) = play("".join(letters))
    sent = json.loads(presentation.for_door().to_json())
    assert not presentation.is_live
    assert (sent["verdict"], sent["reason"], sent["expires_at"]) == ("undecided", "replayed", None)


@pytest.mark.parametrize("jump", [-3e7, 0, 3e7])
def test_a_live_expires_from_its_capture_whatever_the_wall_clock_does(jump, monkeypatch):
    (fresh,) = Presentations(Policy(live_for=60)).add([decision("L")], still=True)
    (old,) = Presentations().add([decision("L")], time.monotonic() - 2, still=True)
    assert fresh.expires_at == pytest.approx(fresh.time + 60, abs=5)
    monkeypatch.setattr(time, "time", lambda: fresh.time + jump)
    assert (fresh.is_live, old.is_live) == (True, False)
    assert told([fresh.for_door(), old.for_door()]) == ["live", "expired"]
    with pytest.raises(TypeError):
        bool(fresh)


def test_a_policy_that_one_frame_could_satisfy_is_refused():
    with pytest.raises(EdgepadError, match="frames is 1"):
        Policy(frames=1)
