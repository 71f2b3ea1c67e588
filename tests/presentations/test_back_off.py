import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad.presentations import Caution, Policy, Presentations
from tests.presentations.scripts import ATTACK, AWAY, decision, play, told


def still(fuser, letter, at):
    return told(fuser.add([decision(letter)], at, still=True))


def test_the_strict_time_doubles_up_to_its_cap_outlasts_live_verdicts_and_is_forgotten():
    fuser, now = Presentations(Policy(forget_after=1000)), 0.0
    assert still(fuser, "S", now) + still(fuser, "l", now) == ["spoof", "live"]
    for wait in (2, 4, 8, 16, 32, 60, 60):
        assert still(fuser, "S", now) + still(fuser, "L", now) == ["spoof", "live"]
        assert still(fuser, "l", now + wait - 0.01) == ["backing-off"]
        now += wait
        assert still(fuser, "l", now) == ["live"]
    assert still(fuser, "S", now + 1000) + still(fuser, "l", now + 1000) == ["spoof", "live"]


def test_one_attack_asks_more_of_the_next_still():
    fuser = Presentations()
    answers = [
        still(fuser, letter, at) for letter, at in (("?", 0), ("S", 1), ("?", 2), ("?", 122))
    ]
    assert answers == [["live"], ["spoof"], ["backing-off"], ["live"]]


@given(st.lists(st.floats(0, 90), max_size=100), st.sampled_from([2, 10, 30, 120]))
def test_no_attacks_keep_a_clearly_living_eye_out(gaps, fps):
    fuser, now = Presentations(), 0.0
    for gap in gaps:
        still(fuser, "S", now := now + gap)
    assert still(fuser, "L", now) == ["live"]
    assert told(play("L" * 2 * fps, fuser=fuser, fps=fps, start=now)) == ["live"]


def test_an_attack_each_minute_never_adds_up_to_a_long_strict_time():
    fuser = Presentations()
    for minute in range(100):
        still(fuser, "S", 61 * minute)
    assert fuser.caution(61 * 99) == Caution(2, 2, True)


@pytest.mark.parametrize("attempt", ["SSS", "s" * 20 + "L" * 30])
def test_a_try_that_is_withdrawn_before_its_verdict_still_counts(attempt):
    fuser = Presentations()
    assert "spoof" not in told(play(attempt + AWAY, fuser=fuser))
    assert fuser.caution().strikes == 1


def test_an_operator_clears_it_but_not_the_verdict_in_view():
    fuser = Presentations()
    play(ATTACK + AWAY + ATTACK, fuser=fuser)
    assert (fuser.clear_back_off().is_alarm, fuser.caution()) == (True, Caution())
    assert play("L" * 50, fuser=fuser) == fuser.finish() == []
    assert told(play("LLLL", fuser=fuser)) == ["live"]


def test_second_factors_raise_no_alarm_and_push_no_attack_out():
    fuser = Presentations(Policy(second_factor=("textured-lens",)))
    for letter in "T" * 200:
        still(fuser, letter, 0)
    assert fuser.caution(0)[1:] == (0, False)
    for letter in "SS" + "T" * 200:
        still(fuser, letter, 0)
    assert fuser.caution(0) == Caution(64, 60, True)
