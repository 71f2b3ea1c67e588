import math

import pytest

from edgepad.classifier import score_outputs
from edgepad.model import Score

CLASSES = ("print", "live", "display")


def test_softmax_is_the_chance_of_any_attack_and_leaves_its_input_alone():
    outputs = [math.log(1), math.log(6), math.log(3)]
    scored = score_outputs(Score("softmax"), CLASSES, outputs)
    assert scored == pytest.approx((0.4, "display", 0.4, math.log(4 / 6)))
    assert outputs[1] == math.log(6)


def test_a_novel_eye_is_an_attack_of_no_kind():
    scored = score_outputs(Score("softmax"), CLASSES, [0, 9, 0], novelty=2)
    assert (scored.score > 0.99, scored.attack, scored.known_score < 0.01) == (True, None, True)


@pytest.mark.parametrize(("rule", "score"), [("sigmoid", 1 / (1 + math.exp(-2))), ("linear", 1)])
def test_one_output_is_scaled_and_squashed(rule, score):
    scored = score_outputs(Score(rule, 1, -2, 4), CLASSES, [7, 1, 7])
    assert scored == pytest.approx((score, None, score, 2))
