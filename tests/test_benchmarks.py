"""Each benchmark at its quick size. Bounds on times are wide enough for a busy machine."""

import json
import re
import subprocess
import sys
import time

import pytest

from edgepad.cli import main
from edgepad.model import ModelFolder
from edgepad_tools.bench import drivers, evaluate, replay
from edgepad_tools.labelled import read_labelled


def values(figures, pattern):
    found = [figure["value"] for figure in figures if re.search(pattern, figure["work"])]
    assert found, pattern
    return found


def quick(suite):
    return [figure._asdict() for figure in suite.measure(quick=True)]


@pytest.fixture
def bench(capsys):
    pytest.importorskip("torch")

    def bench(suite):
        assert main(["bench", suite, "--quick", "--json"]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return bench


def test_speed_ranks_edgepad_before_its_rivals(bench):
    figures = bench("speed")
    ours, mobilenet, densenet = values(figures, "array to decision|3x224 alone")
    assert 0 < 2 * ours < mobilenet < densenet / 2
    assert values(figures, "edgepad against") == pytest.approx([mobilenet / ours, densenet / ours])
    assert 0 < values(figures, "nobody there")[0] < 0.5


def test_the_share_of_simulation_follows_from_the_two_times(bench):
    example, crop, share = values(bench("training"), "simulating 128|training 2 steps|share")
    assert share == pytest.approx(100 * 128 * example / (128 * example + 2 * 32 * crop))


def test_evaluate_accounts_for_its_time_and_memory():
    start = time.perf_counter()
    figures = quick(evaluate)
    elapsed = time.perf_counter() - start
    assert len(figures) == 8
    assert elapsed / 2 < sum(f["value"] for f in figures if f["unit"] == "s") < elapsed
    assert all(30 < megabytes < 300 for megabytes in values(figures, "main process"))


def test_replay_stays_within_its_memory_and_above_its_floor():
    figures = quick(replay)
    assert len(figures) == 12
    assert all(figure["value"] > 0 for figure in figures)
    assert all(30 < megabytes < 150 for megabytes in values(figures, "memory"))
    assert 20 < values(figures, "first decision$")[0] < 20_000


def test_drivers_hand_over_at_once_and_report_faults_when_due():
    figures = quick(drivers)
    added = values(figures, "added to a frame")
    assert [0 < ms < 50 for ms in added] == [True] * 8
    assert values(figures, "200 ms to settle")[0] >= 200
    unplugged, frozen, hung = values(figures, "is reported")
    assert 0 < unplugged < 0.9 < min(frozen, hung) <= max(frozen, hung) < 3


def test_accuracy_counts_errors_not_successes(repo, data):
    command = [sys.executable, "-m", "benchmarks", "accuracy", "--quick", "--json"]
    figures = [*map(json.loads, subprocess.check_output(command, cwd=repo).splitlines())]
    assert max(values(figures, "test, live, not")) <= 10
    assert min(values(figures, "real attacks, `spoof`")) >= 60
    assert min(values(figures, "same verdict")) >= 90
    assert all(0.85 < overlap < 1 for overlap in values(figures, "IoU"))


def test_holdout_measures_the_sensor_and_kind_that_its_model_never_saw(data, tmp_path):
    pytest.importorskip("torch")
    from benchmarks.holdout import hold_out

    *of_sensors, caught = hold_out(tmp_path, quick=True)
    (folder,) = tmp_path.iterdir()
    for sensor, rejected in zip(folder.name.split("+"), of_sensors[::2], strict=True):
        frames = sum(sample.sensor == sensor for sample in read_labelled(data, ["val"])[::40])
        assert frames > 0
        assert re.fullmatch(rf"without {sensor}: .*/{frames}", rejected.work)
        assert sensor not in (folder / "card.md").read_text()
    spec = ModelFolder.open(folder).spec
    rows = zip(spec.classes, spec.head.weights, strict=True)
    (unseen,) = (name for name, row in rows if not any(row))
    assert caught.work.startswith(f"without {unseen}:")
