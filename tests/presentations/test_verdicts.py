import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad import Decision, EdgepadError, Reason, Verdict
from edgepad.presentations import Policy, Presentations
from tests.presentations.scripts import ATTACK, AWAY, decision, play, told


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
        ("LLLS" + "L" * 300, ["live"]),
        ("LLLS" * 300 + AWAY, ["look-away"]),
        ("S" + "b" * 300 + "L" * 300, ["live"]),
        ("S" + "." * 15 + "L" * 300, ["live"]),
        ("LLL" + ATTACK + "L" * 300, ["spoof"]),
        (ATTACK + "b" * 300 + "L" * 300, ["spoof"]),
        (ATTACK + "." * 15 + "L" * 300, ["spoof"]),
        ("S" * 10 + "L" * 300 + AWAY, ["look-away"]),
        ("s" * 3000 + "L" * 300 + AWAY, ["look-away"]),
        ("?" * 3000 + AWAY, ["inconclusive"]),
        ("SSS" + AWAY, ["too-brief"]),
        ("SSSS" + AWAY, ["spoof"]),
        ("LLLL" + "SSSL" * 20, ["live", "spoof"]),
        ("LLLL" + "SLLL" * 200, ["live"]),
        ("LLLL" + "S" * 100, ["live", "spoof"]),
        ("L" * 3000 + "S" * 60 + "L" * 300, ["live", "spoof"]),
        ("S" + AWAY + "L" * 7, ["too-brief"]),
        (ATTACK + AWAY + "L" * 7, ["spoof"]),
        (ATTACK + AWAY + "L" * 8, ["spoof", "live"]),
        ((ATTACK + AWAY) * 2 + "l" * 12 + AWAY, ["spoof", "spoof", "backing-off"]),
        ((ATTACK + AWAY) * 2 + "l" * 50, ["spoof", "spoof", "live"]),
        ((ATTACK + AWAY) * 2 + "L" * 16, ["spoof", "spoof", "live"]),
    ],
)
def test_one_verdict_for_each_look(frames, expected):
    assert told(play(frames)) == expected


@pytest.mark.parametrize(
    ("left", "right", "expected", "eyes"),
    [
        ("LLLL", "LLLL", "live", ("left", "right")),
        ("L" * 43, "LLL" + ATTACK, "spoof", ("left", "right")),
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
    decisions = list(map(decision, letters, ["left", "right"], strict=False))
    assert told(Presentations().add(decisions, still=True)) == [expected]


@given(st.text("LSbd!.", max_size=20), st.text("LSbd", max_size=300))
def test_nothing_after_an_attack_opens_the_door_until_the_eye_leaves(before, after):
    before = before.replace("L", "b", max(0, before.count("L") - 3))
    assert told(play(before + ATTACK * 2 + after.replace("d", "db"))) == ["spoof"]


@given(st.text("Ssb", max_size=100), st.text("Ll?Ssb", max_size=100))
def test_holding_an_attack_up_for_longer_never_helps_it(longer, rest):
    def passes(frames):
        return "live" in told(play("sss" + frames + "L" * 100))

    assert passes("b" * len(longer) + rest) >= passes(longer + rest)


@given(st.lists(st.sampled_from(["L", "LL", "S", ATTACK, "b", "d", "!", AWAY]), max_size=60))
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


def test_after_a_spoof_it_says_to_look_away():
    fuser = Presentations()
    play(ATTACK + "LLLL", fuser=fuser)
    assert (fuser.waiting_for, fuser.waiting_for.hint) == ("look-away", "look away, then try again")
    assert (fuser.finish(), fuser.waiting_for) == ([], None)


@pytest.mark.parametrize(("letter", "verdict"), [("L", "live"), ("S", "spoof")])
def test_a_slow_caller_is_told_the_cause_and_the_cure_works(letter, verdict):
    first, *_ = presentations = play(letter * 12, fps=1 / 0.8)
    assert told(presentations) == ["too-slow"] * 11
    assert "leave_after" in first.reason.hint
    patient = Presentations(Policy(leave_after=1))
    assert told(play(letter * 12, fps=1 / 0.8, fuser=patient)) == [verdict]


@pytest.mark.parametrize(
    ("left", "right", "expected", "attack"),
    [
        ("T" * 40, "L" * 40, "second-factor", "textured-lens"),
        ("TTTTS" * 8, "L" * 40, "second-factor", "textured-lens"),
        ("T" * 10 + "L" * 30, "." * 40, "look-away", None),
        ("TTL" * 3, "." * 9, "second-factor", "textured-lens"),
        ("T" * 40, "s" * 40, "spoof", "print"),
    ],
)
def test_a_second_factor_is_asked_only_for_its_kinds(left, right, expected, attack):
    fuser = Presentations(Policy(second_factor=("textured-lens",)))
    (presentation,) = play(left + AWAY, right + AWAY, fuser=fuser)
    assert (*told([presentation]), presentation.attack) == (expected, attack)


@pytest.mark.parametrize(("score", "expected"), [(None, ["live"]), (float("nan"), [])])
def test_a_bare_verdict_counts_but_a_score_that_is_no_number_does_not(score, expected):
    fuser, bare = Presentations(), Decision("door", Verdict.LIVE, score)
    assert told(p for _ in range(50) for p in fuser.add([bare], 0)) == expected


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
