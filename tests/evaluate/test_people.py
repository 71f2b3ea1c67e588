"""Intervals over people, and the paired test."""

import numpy as np
import pytest
from scipy.stats import beta, binomtest, permutation_test

from edgepad_tools.evaluate.resampling import by_person, differences
from edgepad_tools.metrics import wilson

HEADER = "path,label,subject,score\n"


def bpcer(wrong, people):
    return by_person(wrong, np.zeros(len(wrong), bool), None, people).rates["bpcer"]


@pytest.mark.parametrize("errors", [0, 1, 12, 40])
@pytest.mark.parametrize("copies", [1, 25])
def test_copies_of_a_frame_leave_jeffreys_interval_as_it_is(errors, copies):
    found = bpcer((np.arange(40) < errors).repeat(copies), np.arange(40).repeat(copies))
    low, high = beta.ppf([0.025, 0.975], errors + 0.5, 40.5 - errors)
    assert (found.value, found.people) == (errors / 40, 40)
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.005)


def test_intervals_cover_the_rate_where_those_over_frames_do_not(monkeypatch):
    monkeypatch.setattr("edgepad_tools.evaluate.resampling.DRAWS", 1000)
    rng, over_people, over_frames = np.random.default_rng(0), 0, 0
    for _ in range(200):
        people = np.arange(30).repeat(rng.integers(5, 40, 30))
        wrong = rng.random(len(people)) < rng.beta(0.2, 1.8, 30)[people]
        found, (low, high) = bpcer(wrong, people), wilson(wrong.sum(), len(wrong))
        over_people += found.low <= 0.1 <= found.high
        over_frames += low <= 0.1 <= high
    assert over_people >= 186 and over_frames < 140


@pytest.mark.parametrize("copies", [1, 25])
def test_with_one_frame_a_person_the_test_is_mcnemar_s(copies):
    ours, theirs = np.repeat([[1, 0, 1, 0], [0, 1, 1, 0]], np.array([9, 2, 5, 34]) * copies, 1) > 0
    gap = differences(ours, theirs, np.ones(len(ours), bool), np.arange(50).repeat(copies))
    assert list(gap) == ["apcer"]
    assert gap["apcer"].low < gap["apcer"].value == 7 / 50 < gap["apcer"].high
    assert gap["apcer"].p == pytest.approx(binomtest(9, 11).pvalue, abs=0.005)


def test_the_test_of_acer_agrees_with_scipy():
    rng = np.random.default_rng(1)
    people, is_attack = rng.integers(10, size=200), rng.random(200) < 0.3
    ours, theirs = rng.random((2, 200)) < [[0.3], [0.2]]
    weights = 0.5 / np.where(is_attack, is_attack.sum(), (~is_attack).sum())
    shares = [np.bincount(people, wrong * weights) for wrong in (ours, theirs)]
    expected = permutation_test(shares, lambda a, b: (a - b).sum(), permutation_type="samples")
    gap = differences(ours, theirs, is_attack, people)["acer"]
    assert gap.value == pytest.approx(expected.statistic)
    assert gap.p == pytest.approx(expected.pvalue, abs=0.01)


def test_files_are_paired_by_name_and_tested_by_person(write, evaluate, run):
    def rows(rejected):
        return [f"{at}.png,live,p{at // 10},{int(at < rejected)}\n" for at in range(60)]

    good = write("good.csv", HEADER + "".join(rows(0)))
    poor = write("poor.csv", HEADER + "".join(rows(20)[::-1]))
    best, second = evaluate("--scores", poor, good)
    assert best["against_best"] is None
    assert second["by_person"]["rates"]["bpcer"]["people"] == 6
    # Twenty frames, but only two people: as likely as two tosses that fall alike.
    assert second["against_best"]["bpcer"]["p"] == pytest.approx(0.5, abs=0.01)
    assert ["BPCER", "-", "+33.33%"] in [
        line.split()[:3] for line in run("evaluate", "--scores", poor, good)[1].splitlines()
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("a,live,0\nb,spoof,1\n", "a,live,1\nc,spoof,1\n"),
        ("a,live,0\nb,spoof,1\n", "a,spoof,0\nb,live,1\n"),
        ("0,0.1,live\n1,0.9,lens\n", "0,0.9,live\n1,0.9,print\n"),
        ("0,0.1,live\n1,0.9,lens\n", "0,0.9,live\n"),
    ],
)
def test_other_frames_are_not_paired(first, second, write, evaluate):
    _, other = evaluate("--scores", write("a.csv", first), write("b.csv", second))
    assert other["against_best"] is None
    assert "ranks do not compare" in other["notes"][-1]


def test_files_with_no_names_are_paired_by_row_and_say_so(write, evaluate):
    _, other = evaluate("--scores", write("a.csv", "0,0.1,x\n"), write("b.csv", "0,0.9,x\n"))
    assert other["against_best"]["bpcer"]["value"] == 1
    assert other["by_person"] is None
    assert "row by row" in other["notes"][-2] and "No people" in other["notes"][-1]


def test_folders_name_the_people(write, evaluate, tmp_path):
    names = ["live/ann/1.png", "live/ann/2.png", "live/bo/1.png", "spoof/print/ann/1.png"]
    for name in names:
        write(f"set/{name}")
    scores = write("Scores.csv", "".join(f"{name},0.1\n" for name in names))
    (figures,) = evaluate(tmp_path / "set", "--scores", scores)
    people = {name: rate["people"] for name, rate in figures["by_person"]["rates"].items()}
    assert people == {"apcer": 1, "bpcer": 2, "acer": 2}
    assert figures["by_person"]["apcer_by_kind"]["print"]["value"] == 1
