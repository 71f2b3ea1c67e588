import json
import shutil
from itertools import count, product
from types import SimpleNamespace

import numpy as np
import pytest

torch = pytest.importorskip("torch")


@pytest.fixture
def steps(monkeypatch):
    """Counts the steps of a small stand-in for DenseNet, and is interrupted at `steps.last`."""
    from edgepad_tools.compare import neural
    from edgepad_tools.compare.methods import dnetpad
    from edgepad_tools.training import loop

    steps, step = SimpleNamespace(done=0, last=None), torch.optim.SGD.step

    def counted(optimizer):
        if steps.done == steps.last:
            raise KeyboardInterrupt
        steps.done += 1
        step(optimizer)

    def small(*_):
        layers = torch.nn.AvgPool2d(16), torch.nn.Flatten(), torch.nn.Linear(3 * 14 * 14, 2)
        return torch.nn.Sequential(*layers)

    monkeypatch.setattr(torch.optim.SGD, "step", counted)
    monkeypatch.setattr(dnetpad, "from_imagenet", small)
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(neural, "_FRAMES_BETWEEN_CHECKS", 16)
    monkeypatch.setattr(neural, "HELD_OUT_FRAMES", 8)
    return steps


@pytest.fixture
def compare(run, repo, tmp_path):
    """Gives the exit status, and what the folder then holds but for the times."""
    rows = ["path,label,sensor,split"]
    for split, camera in product(("train", "val", "test"), (1, 2)):
        shutil.copy(repo / f"samples/live/drawn-{camera}.png", tmp_path / f"{split}-{camera}.png")
        rows.append(f"{split}-{camera}.png,live,{camera},{split}")
    (tmp_path / "set.csv").write_text("\n".join(rows))

    def compare(out, *methods):
        options = "--max-frames", 8, "--epochs", 30, "--simulated", 10, "--new-camera", 2
        options += tuple(f"--method={name}" for name in methods)
        status = run("compare", tmp_path / "set.csv", "--out", tmp_path / out, *options)[0]
        return status, {
            path.name: path.suffix != ".json" or json.loads(path.read_bytes()) | {"latency_ms": 0}
            for path in (tmp_path / out).iterdir()
        }

    return compare


def test_an_interrupted_comparison_repeats_no_step_and_ends_the_same(compare, steps):
    whole, total = compare("whole", "dnetpad-tuned"), steps.done
    assert (whole[0], list(whole[1])) == (0, ["dnetpad-tuned.json"])
    steps.done = 0
    # Between checks and at one, in each of the two stages.
    for steps.last in (3, 6, total - 4, total - 1):
        status, kept = compare("broken", "dnetpad-tuned")
        assert status != 0
    assert len(kept) == 2
    steps.last = None
    assert compare("broken", "dnetpad-tuned") == whole
    assert steps.done == total


def test_a_rerun_that_cannot_get_its_weights_keeps_the_checkpoint(compare, steps, monkeypatch):
    from edgepad_tools.compare.methods import dnetpad

    steps.last, small = 3, dnetpad.from_imagenet
    kept = compare("out", "dnetpad")[1]
    assert len(kept) == 1

    def offline(training, _):
        training.failures.append("no weights")
        return small()

    monkeypatch.setattr(dnetpad, "from_imagenet", offline)
    assert compare("out", "dnetpad") == (1, kept)


def test_fine_tuning_goes_on_from_the_pretrained_mode(compare, steps):
    alone, total = compare("alone", "dnetpad-tuned")[1], steps.done
    both = compare("both", "dnetpad", "dnetpad-tuned")[1]
    assert steps.done == 2 * total
    assert 0 < both.pop("dnetpad.json")["frames_read"] < 8 * total
    assert both == alone


def test_finishing_one_mode_leaves_the_checkpoints_of_another(compare, steps):
    steps.last = 3
    (interrupted,) = compare("out", "dnetpad-tuned")[1]
    steps.last = None
    assert compare("out", "dnetpad")[1].keys() == {"dnetpad.json", interrupted}


def test_a_resumed_training_has_only_the_time_that_was_left(tmp_path, monkeypatch):
    from edgepad_tools.training import loop

    monkeypatch.setattr(loop.time, "process_time", count().__next__)
    network = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(network.parameters(), 0.1)
    task = network, lambda _: [np.ones((1, 1), np.float32)], lambda net, x: net(x).sum(), optimizer
    options = {"steps": 1000, "cpu_seconds": 20, "checkpoint": tmp_path / "state"}
    done = loop.fit(*task, **options)
    assert 0 < done < 1000
    assert loop.fit(*task, **options) == done
