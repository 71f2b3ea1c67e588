import numpy as np
import pytest

pytest.importorskip("torch")

from edgepad.quality import Quality
from edgepad_tools.training.balance import equal_error_shift
from edgepad_tools.training.gates import LOOSEST, Trial, gates_from

GOOD = Quality(100, 2, 90, 0, 0.1, 0.9, 0, 0, 0, 0.4, 0.3, np.inf, False, True)


def trials(score_of, harmed_up_to=1.2, is_live=False):
    """Clean living eyes, and eyes of every blur with the score that `score_of` gives."""
    clean = [Trial(GOOD, 0.01, True, False)] * 300
    blurs = np.linspace(0.3, harmed_up_to, 900)
    return clean + [Trial(GOOD._replace(blur=b), score_of(b), is_live, True) for b in blurs]


def test_a_gate_closes_where_attacks_begin_to_pass():
    gates = gates_from(trials(lambda blur: 0.9 if blur < 0.8 else 0.1), LOOSEST, 0.5)
    assert gates.max_blur == pytest.approx(0.8, abs=0.03)


def test_a_gate_stays_open_while_the_model_is_right():
    assert gates_from(trials(lambda _: 0.9), LOOSEST, 0.5).max_blur == LOOSEST.max_blur


def test_no_gate_shuts_out_undamaged_living_eyes():
    assert gates_from(trials(lambda _: 0.1), LOOSEST, 0.5).max_blur > GOOD.blur


def test_an_eye_hazier_than_any_living_one_is_not_vouched_for():
    gates = gates_from(trials(lambda _: 0.9), LOOSEST, 0.5)
    assert (gates.max_live_haze, gates.max_haze) == (pytest.approx(1.1 * GOOD.haze), 0.65)


def test_the_opinion_leans_until_both_errors_are_equal():
    spread = np.linspace(-3, 3, 601)
    assert equal_error_shift(spread - 3, spread + 1) == 1
    assert equal_error_shift(spread - 9, spread + 9) == 0


@pytest.mark.parametrize(("reached", "needed"), [(0.2, 0.75), (0.9, 0.901), (0.995, None)])
def test_an_accusation_needs_more_than_living_eyes_with_that_fault_score(reached, needed):
    living = trials(lambda blur: reached if blur > 1.3 else 0.01, 3, is_live=True)
    assert gates_from(living, LOOSEST, 0.5).accuse_from == ({"blurred": needed} if needed else {})
