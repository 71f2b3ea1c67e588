import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

from edgepad.errors import EdgepadError
from edgepad_tools.evaluate.scores import on_field_scale
from edgepad_tools.metrics import MAX_GROUPS, Worst, measure, wilson

score = st.one_of(st.sampled_from([0, 0.25, 0.5, 1, math.nan]), st.floats(0, 1))
one_class = st.lists(score, min_size=1, max_size=60)
rate = st.sampled_from([0.002, 0.05, 0.1, 0.25, 0.5, 0.9])


@given(one_class, one_class, rate)
def test_figures_agree_with_scikit_learn(live, attacks, at):
    truth = [False] * len(live) + [True] * len(attacks)
    figures = measure(truth, live + attacks, false_detection_rates=[at], fixed_apcers=[at])
    filled = np.nan_to_num(live + attacks, nan=1.0)
    (_, bpcer), (apcer, _) = confusion_matrix(truth, filled >= 0.5, normalize="true")
    fpr, tpr, _ = roc_curve(truth, filled, drop_intermediate=False)
    along = np.arange(len(fpr))
    crossing = brentq(lambda step: np.interp(step, along, fpr + tpr - 1), 0, along[-1])
    assert (figures.apcer, figures.bpcer) == pytest.approx((apcer, bpcer))
    assert figures.auroc == pytest.approx(roc_auc_score(truth, filled))
    assert figures.eer == pytest.approx(np.interp(crossing, along, fpr), abs=1e-9)
    assert figures.tdr_at_fdr[0].rate.value == pytest.approx(tpr[fpr <= at + 1e-9].max())
    assert figures.bpcer_at_apcer[0].rate.value == pytest.approx(fpr[1 - tpr <= at + 1e-9].min())


@given(st.integers(1, 5000), st.floats(0, 1))
def test_wilson_intervals_agree_with_scipy(total, share):
    count = round(total * share)
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert wilson(count, total) == pytest.approx(tuple(expected))


def test_livdet_2020_winner():
    published = {
        "print": (0.2364, 1049),
        "lens": (0.6601, 4336),
        "display": (0.0987, 81),
        "fake eye": (0.2569, 541),
        "cadaver": (0.8610, 1094),
    }
    rows = [(False, float(index < 46), None) for index in range(10_000)]
    for kind, (apcer, total) in published.items():
        rows += [(True, float(index >= round(apcer * total)), kind) for index in range(total)]
    figures = measure(*zip(*rows, strict=True))
    assert (f"{figures.apcer:.2%}", f"{figures.acer:.2%}") == ("59.13%", "29.80%")
    assert (figures.worst_kind, figures.worst_apcer) == ("cadaver", 942 / 1094)


def test_non_response_is_an_attack_verdict_and_is_shown_apart():
    figures = measure([0, 0, 0, 1, 1], [None, 0.1, 0.2, None, 0.1])
    assert (figures.bpcer, figures.apcer, figures.non_response_rate) == (1 / 3, 1 / 2, 2 / 5)
    assert (figures.answered.bpcer.value, figures.answered.apcer.value) == (0, 1)
    assert (figures.live_non_response.value, figures.attack_non_response.value) == (1 / 3, 1 / 2)


def test_kinds_sensors_and_d_prime():
    figures = measure(
        [0, 0, 1, 1], [0.1, 0.3, 0.2, 0.8], [None, None, "lens", None], ["a", "b", "a", "b"]
    )
    assert {kind: e.auroc for kind, e in figures.by_kind.items()} == {"lens": 0.5, "unspecified": 1}
    assert {name: e.apcer.value for name, e in figures.by_sensor.items()} == {"a": 1, "b": 0}
    assert figures.d_prime == pytest.approx(0.3 / math.sqrt((0.01 + 0.09) / 2))


def test_the_worst_kind_sets_the_stricter_threshold():
    kinds = [None, None, "rare"] + ["common"] * 19
    figures = measure([0, 0] + [1] * 20, [0.1, 0.4, 0.3] + [0.9] * 19, kinds, fixed_apcers=[0.05])
    assert figures.bpcer_at_apcer[0].rate.value == 0
    assert figures.bpcer_at_worst_apcer[0].rate.value == 0.5


@pytest.mark.parametrize(("live", "supported"), [(1499, False), (1500, True)])
def test_a_rate_needs_enough_frames(live, supported):
    figures = measure([0] * live + [1], [0] * live + [1], false_detection_rates=[0.002])
    assert figures.tdr_at_fdr[0].supported is supported


def test_one_class_gives_only_its_own_rate():
    figures = measure([False, False], [0.1, 0.7])
    assert figures.bpcer == 0.5
    assert figures.apcer is figures.acer is figures.auroc is figures.eer is None


def test_group_limit():
    def with_kinds(count):
        return measure([True] * count, [1] * count, [str(kind) for kind in range(count)])

    assert len(with_kinds(MAX_GROUPS).by_kind) == MAX_GROUPS
    with pytest.raises(EdgepadError, match="limit is 1,000"):
        with_kinds(MAX_GROUPS + 1)


@given(st.lists(st.floats(-50, 50) | score, min_size=1), st.floats(-2, 2))
def test_field_scale_keeps_verdicts_and_order(values, threshold):
    values = np.sort([*values, threshold, np.nextafter(threshold, -np.inf)])
    scaled = on_field_scale(values, threshold)
    assert ((scaled < 0.5) == (values < threshold)).all()
    assert (np.isnan(scaled) == np.isnan(values)).all()
    assert not (np.diff([0, *scaled, 1]) < 0).any()


@given(one_class, one_class, rate)
def test_each_stated_threshold_gives_its_rate(live, attacks, at):
    frames = [False] * len(live) + [True] * len(attacks), live + attacks
    figures = measure(*frames, false_detection_rates=[at], fixed_apcers=[at])
    (tdr,), (bpcer,) = figures.tdr_at_fdr, figures.bpcer_at_apcer
    there = measure(*frames, threshold=bpcer.threshold)
    assert there.counts.bpcer == bpcer.rate and there.apcer <= at + 1e-9
    if tdr.threshold is None:
        assert measure(*frames, threshold=1).bpcer > at
    else:
        there = measure(*frames, threshold=tdr.threshold)
        assert 1 - there.apcer == pytest.approx(tdr.rate.value) and there.bpcer <= at + 1e-9


def test_thresholds_are_short_and_between_scores():
    figures = measure([0, 0, 1, 1], [0.1, 0.6312, 0.6391, 0.9])
    assert figures.eer_threshold == figures.tdr_at_fdr[0].threshold == 0.635


def test_iso_keeps_kinds_and_non_responses_apart():
    kinds = [None] * 3 + ["print"] * 4 + ["lens"] * 3 + ["cadaver"]
    scores = [None, 0.9, 0.1, None, None, None, 0.1, 0.1, 0.9, 0.9, None]
    figures = measure([kind is not None for kind in kinds], scores, kinds)
    iso = figures.iso
    assert (figures.apcer, figures.worst_kind, figures.bpcer) == (2 / 8, "lens", 2 / 3)
    assert (iso.apcer, iso.apnrr) == (Worst(1, ["print"]), Worst(1, ["cadaver"]))
    assert (iso.bpcer.value, iso.bpnrr.value) == (1 / 2, 1 / 3)
    assert [rate.value for rate in iso.apcer_by_kind.values()] == [None, 1 / 3, 1]
    assert [rate.value for rate in iso.apnrr_by_kind.values()] == [1, 0, 3 / 4]


def test_a_tie_names_every_worst_kind_and_a_tie_at_zero_none():
    assert measure([1, 1], [0.1, 0.1], ["a", "b"]).iso.apcer == Worst(1, ["a", "b"])
    figures = measure([1, 1], [0.9, 0.9], ["a", "b"])
    assert (figures.worst_kind, figures.worst_apcer, figures.iso.apcer) == (None, 0, Worst(0, []))
