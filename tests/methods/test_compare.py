import json
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgepad.backends import Runtime
from edgepad.model import ModelFolder
from edgepad.pipeline import Pipeline
from edgepad_tools.compare.catalogue import METHODS
from edgepad_tools.compare.results import Result
from edgepad_tools.compare.trial import Trial
from edgepad_tools.examples import Example, Examples
from edgepad_tools.eyes import open_locator
from edgepad_tools.labelled import read_labelled

torch = pytest.importorskip("torch")

TINY = "--from-scratch", "--max-frames", 8, "--simulated", 10


def cells(table):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]


def test_the_list_is_quick_and_the_page_covers_it(shown, repo):
    script = "import sys, edgepad.cli as c; c.main(sys.argv[1:]); sys.exit('torch' in sys.modules)"
    command = [sys.executable, "-c", script, *shown("methods.md", "compare")[0]]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert [line.split()[0] for line in listed.splitlines()] == list(METHODS)
    page = (repo / "docs/methods.md").read_text()
    assert all(page.count(f"`{name}`") >= 2 for name in METHODS)


def test_results_are_kept_until_the_conditions_change(shown, run, drawn_set, repo):
    shutil.copytree(drawn_set, "my-set")
    for split in ("train", "test"):
        shutil.copytree(repo / "samples/spoof", f"my-set/{split}/spoof")
    shutil.copytree(repo / "samples/live", "my-set/test/live")
    command = *shown("methods.md", "compare")[1], *TINY, "--method", "regionalpad"
    status, table, _ = run(*command)
    assert status == 0
    assert [row[5] for row in cells(table)[2:]] == ["simulated", "real test"] * 2
    kept = Path("results/regionalpad.json")
    assert list(Path("results").iterdir()) == [kept]
    first = kept.read_bytes()
    run(*command)
    assert kept.read_bytes() == first
    run(*command, "--seed", 1)
    assert json.loads(kept.read_bytes())["scores"] != json.loads(first)["scores"]
    kept.write_text("my notes")
    assert "is not a result" in run(*command)[2]
    assert kept.read_text() == "my notes"


def test_an_exported_method_scores_as_it_did_in_the_table(shown, run, drawn_set):
    Path("my-set").symlink_to(drawn_set)
    assert run(*shown("methods.md", "compare")[2], *TINY, "--keep-frames")[0] == 0
    assert Path("results/frames.npz").stat().st_mode & 0o777 == 0o600
    classifier = Pipeline(ModelFolder.open("results/dacnn"), Runtime()).classifier
    scores = []
    for eye, _, _ in Trial.load(Path("results/frames.npz")).examples:
        classifier.crop(eye.pixels, eye.iris)
        scores.append(classifier.read().score)
    kept = json.loads(Path("results/dacnn.json").read_bytes())["scores"]
    assert scores == pytest.approx(kept, abs=1e-6)
    assert "another comparison" in run(*shown("methods.md", "compare")[2], *TINY, "--seed", 1)[2]


@pytest.fixture
def losses(monkeypatch):
    """Each network's loss on its batch before and after training. It then gives odds of 3 to 1."""
    from edgepad_tools.compare import neural

    fit, found = neural.fit, []

    def watched(network, batches, loss, *arguments, **options):
        batch = batches(0)

        @torch.no_grad()
        def measure():
            return loss(network.train(), *map(torch.from_numpy, batch)).item()

        before = measure()
        # There is time for one step, and a whole one may overshoot.
        options["schedule"] = lambda _: 0.01
        steps = fit(network, lambda _: batch, loss, *arguments, **options)
        found.append((before, measure()))
        last = [layer for layer in network.eval().modules() if getattr(layer, "out_features", 0)][
            -1
        ]
        last.weight.data[:], last.bias.data[:] = 0, torch.tensor([1.0, 3.0]).log()
        return steps

    monkeypatch.setattr(neural, "fit", watched)
    return found


# The three larger networks differ from `dnetpad` by a name, and need gigabytes.
@pytest.mark.parametrize(
    ("name", "networks"),
    [("edgepad", 1), ("dnetpad", 1), ("tlpad", 1), ("usach", 2), ("fraunhofer", 3)],
)
def test_each_network_trains_and_scores(name, networks, losses, run, drawn_set, tmp_path):
    status, table, _ = run("compare", drawn_set, "--out", tmp_path, "--method", name, *TINY)
    assert status == 0
    assert [f"`{name}`", "scratch"] in [row[:2] for row in cells(table)]
    assert [after < before for before, after in losses] == [True] * networks, losses
    result = json.loads((tmp_path / f"{name}.json").read_bytes())
    assert result["frames_read"] >= 8
    # Ten simulated frames, and the four real ones of the person held out.
    if name == "fraunhofer":
        # Its fusion learns that networks which always say the same tell nothing.
        assert [0 <= score <= 1 for score in result["scores"]] == [True] * 14
        assert np.mean(result["scores"]) == pytest.approx(0.5, abs=0.1)
    else:
        assert result["scores"] == pytest.approx([0.75] * 14)


class Stripes:
    """Stands in for `Examples` with attacks that any working method can learn."""

    def __init__(self, eye):
        self.eye, self.read = eye, []

    def __getitem__(self, index):
        self.read.append(index)
        noise = np.random.default_rng(index).normal(0, 2, self.eye.pixels.shape)
        stripes = index % 2 * 30 * np.sin(np.arange(640) * 1.1)
        pixels = (self.eye.pixels + noise + stripes).clip(0, 255).astype(np.uint8)
        return Example(self.eye._replace(pixels=pixels), "print" if index % 2 else "live")


@pytest.fixture
def training():
    from edgepad_tools.compare.training import Training
    from edgepad_tools.simulate.drawn import draw_eye

    eye = draw_eye(np.random.default_rng(0))
    return Training(Stripes(eye), Stripes(eye), 1e6, 12, imagenet=True, seed=0)


@pytest.mark.parametrize("name", ["bsif", "regionalpad", "sidpad"])
def test_each_hand_made_method_learns(name, training):
    trained = pytest.importorskip(f"edgepad_tools.compare.methods.{name}").train(training)
    assert set(training.examples.read) == set(range(training.max_frames))
    verdicts = [trained.score(training.examples[index][0]) >= 0.5 for index in range(100, 104)]
    assert verdicts == [False, True, False, True]


def test_the_dinov2_probe_learns(training):
    from dataclasses import replace

    from edgepad_tools.compare.methods.dinov2 import train

    trained = train(replace(training, imagenet=False))
    verdicts = [trained.score(training.examples[index][0]) >= 0.5 for index in range(100, 104)]
    assert verdicts == [False, True, False, True]


@pytest.mark.parametrize(("epochs", "ending"), [(1, "cut short"), (10_000, "level")])
def test_a_network_trains_on_cached_crops_until_its_loss_is_level(
    training, monkeypatch, epochs, ending
):
    from dataclasses import replace

    from edgepad_tools.compare import neural
    from edgepad_tools.packaging.foreign import ForeignClassifier

    monkeypatch.setattr(neural, "_FRAMES_BETWEEN_CHECKS", 8)
    monkeypatch.setattr(neural, "HELD_OUT_FRAMES", 8)
    training = replace(training, epochs=epochs)
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 2))
    classifier = ForeignClassifier(network, neural.IRIS_CONVENTION, (1, 8, 8))
    neural.train_classifier(training, classifier, torch.optim.SGD(network.parameters(), 0), 4)
    # With no learning, the first check is the best, and four more find no gain.
    assert training.tally == {"frames": 12 if epochs == 1 else 5 * 8, ending: 1}
    assert len(training.examples.read) == 12


@pytest.mark.parametrize(("epochs", "crops"), [(1, 3 * 12), (50, 3 * 5 * 8)])
def test_a_network_of_patches_gets_as_many_frames_as_any_other(
    training, monkeypatch, epochs, crops
):
    from dataclasses import replace

    from edgepad.model import Input
    from edgepad_tools.compare import neural

    monkeypatch.setattr(neural, "_FRAMES_BETWEEN_CHECKS", 8)
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 2))
    draws = [lambda turn: (np.full((8, 8), turn % 256, np.uint8), turn % 2)] * 2
    settings = replace(training, epochs=epochs), network, Input(8, 8, (0.0,), (255.0,)), *draws
    optimizer = torch.optim.SGD(network.parameters(), 0)
    assert neural.train_network(*settings, optimizer, 4, crops_a_frame=3) == crops


@pytest.mark.parametrize("name", ["mobilenetv2_100", "mobilenetv3_small_100", "densenet121"])
def test_a_new_network_starts_unsure(name):
    from edgepad_tools.compare.neural import two_classes

    torch.manual_seed(0)
    chances = two_classes(name)(torch.randn(8, 3, 64, 64)).softmax(1)
    assert chances.max() < 0.8


def test_each_usach_network_is_checked_on_the_attacks_that_it_learns(training, repo, monkeypatch):
    from dataclasses import replace

    from edgepad_tools.compare.methods import usach
    from edgepad_tools.compare.training import Trained

    def watched(part, *_):
        runs = part.examples, part.validation
        kinds.append([{run[at].kind for at in range(1, 10, 2)} for run in runs])
        return Trained(None, 0)

    live = [sample for sample in read_labelled(repo / "samples") if sample.is_live]
    examples, kinds = Examples(live, open_locator(), 0), []
    monkeypatch.setattr(usach, "train_classifier", watched)
    usach.train(replace(training, examples=examples, validation=examples, imagenet=False))
    in_the_eye = {"textured-lens", "artificial-eye", "cadaver"}
    assert kinds == [[in_the_eye] * 2, [{"print", "display"}] * 2]


def test_the_weights_with_the_least_loss_are_kept():
    from edgepad_tools.compare.levelling import Levelling, is_level

    network = torch.nn.Linear(1, 2)
    levelling = Levelling(network, lambda _: (np.zeros((1, 1), np.float32), np.array([1])), 1)
    for odds in (0, 3, 1):
        network.bias.data[:] = torch.tensor([0, odds])
        levelling.check()
    levelling.restore_best()
    assert network.bias.tolist() == [0, 3]
    assert is_level([1, 0.5, 0.6, 0.495, 0.7, 0.5])
    assert not is_level([1, 0.5, 0.6, 0.45, 0.7, 0.5])


@pytest.mark.parametrize(
    ("name", "cameras"),
    [("dnetpad", ["old"]), ("dnetpad-scratch", ["new"]), ("dnetpad-tuned", ["old", "new"])],
)
def test_each_mode_learns_from_its_own_cameras(name, cameras, run, repo, tmp_path, monkeypatch):
    from edgepad_tools.compare.methods import dnetpad
    from edgepad_tools.compare.training import Trained

    learnt, rows = [], ["path,label,sensor,split"]

    def train(training, *_, **__):
        learnt.extend({s.sensor for s in training.examples._live + training.validation._live})
        return Trained(lambda eye: 0.0, 1)

    for split, camera in product(("train", "val", "test"), ("old", "new")):
        shutil.copy(repo / "samples/live/drawn-1.png", tmp_path / f"{split}-{camera}.png")
        rows.append(f"{split}-{camera}.png,live,{camera},{split}")
    (tmp_path / "set.csv").write_text("\n".join(rows))
    monkeypatch.setattr(dnetpad, "train_classifier", train)
    command = "compare", tmp_path / "set.csv", "--out", tmp_path, "--method", name, *TINY
    status, table, _ = run(*command, "--new-camera", "new")
    assert (status, learnt) == (0, cameras)
    assert [row[-3] for row in cells(table) if row[5] == "real test"] == ["0/1"] * 2
    assert "check its spelling" in run(*command, "--new-camera", "nwe")[2]
    assert ("give --new-camera" in run(*command)[2]) == (name != "dnetpad")


def test_the_time_budget_ends_training(training):
    from dataclasses import replace

    _, is_attack = replace(training, cpu_seconds=1e-9, max_frames=1000).describe(id)
    assert is_attack.tolist() == [False, True] * 4


def test_weights_that_cannot_be_had_are_not_claimed(training):
    from edgepad_tools.compare.neural import starting

    def unreachable(pretrained):
        if pretrained:
            raise FileNotFoundError
        return "random"

    assert starting(training, "net", unreachable) == "random"
    assert not training.starts
    assert training.failures == ["cannot get the ImageNet weights of net (FileNotFoundError)"]
    assert starting(training, "net", bool) is True
    assert training.starts == ["ImageNet"]


def test_a_method_without_its_weights_fails_and_is_not_ranked(
    run, drawn_set, tmp_path, monkeypatch, losses
):
    import timm

    create = timm.create_model

    def offline(name, pretrained=False, **options):
        if pretrained:
            raise OSError("the hub is out of reach")
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    methods = "--method", "tlpad", "--method", "regionalpad", "--export", "onnx"
    status, table, err = run("compare", drawn_set, "--out", tmp_path, *methods, *TINY[1:])
    assert (status, losses) == (1, [])
    assert "tlpad failed" in err and "the hub is out of reach" in err
    name, start, _, ms, megabytes, frames, *figures = cells(table)[-1]
    assert (name, start, frames, set(figures)) == ("`tlpad`", "failed", "not ranked", {""})
    assert float(ms) > 0 and float(megabytes) == pytest.approx(9.7, abs=0.1)
    assert [path.name for path in tmp_path.iterdir()] == ["regionalpad.json"]


def test_examples_repeat_and_mix_real_attacks_with_simulated(repo):
    samples = [s for s in read_labelled(repo / "samples") if s.attack in (None, "print")]
    first, second = (Examples(samples, open_locator(), 0) for _ in range(2))
    assert np.array_equal(first[5].eye.pixels, second[5].eye.pixels)
    kinds = [first[index].kind for index in range(8)]
    assert kinds[::2] == ["live"] * 4
    assert kinds[1::2] == ["print", "print", "textured-lens", "print"]
    assert "print" not in [first.without(["print"])[index].kind for index in (1, 3, 7)]


def test_the_table_counts_ranks_and_keeps_names_as_text():
    from edgepad_tools.compare.table import markdown

    trial = Trial(
        ["real"] * 4, [Example(None, kind) for kind in ("live", "live", "a|<b>", "print")]
    )
    results = [
        Result(name=name, conditions="", latency_ms=2, size_bytes=3e6, scores=scores)
        for name, scores in (("worse", [0.5, None, 0.1, 0.9]), ("better", [0, 0, 1, 0.4]))
    ]
    table = markdown(results, trial)
    assert r"APCER a\|\<b\>" in table
    assert [[row[0], *row[6:10]] for row in cells(table)[2:]] == [
        ["`better`", "0/1", "1/1", "0/2", "25.0%"],
        ["`worse`", "1/1", "0/1", "2/2", "75.0%"],
    ]


def test_the_committee_stops_where_more_voters_do_harm():
    from edgepad_tools.compare.methods.bsif import best_committee

    truth = np.array([1, 1, 0, 0])
    votes = np.array([1 - truth, [0, 1, 0, 0], [1, 1, 1, 0], [1, 1, 0, 1], 1 - truth])
    assert best_committee(votes, truth).tolist() == [1, 2, 3]


def test_the_dacnn_penalty_tells_blurs_from_edges():
    from edgepad_tools.compare.methods.dacnn import low_pass_share

    laplacian = torch.tensor([[0.0, 1, 0], [1, -4, 1], [0, 1, 0]])
    assert low_pass_share(laplacian[None, None]) < 0.05
    assert low_pass_share(torch.ones(1, 1, 3, 3)) > 0.6


def test_sid_descriptors_ignore_a_turn_but_not_a_move():
    from edgepad_tools.compare.methods.sidpad import descriptors

    image = cv2.blur(np.random.default_rng(0).integers(0, 256, (81, 81), np.uint8), (3, 3))
    here, elsewhere = descriptors(image, np.array([40 + 40j, 20 + 60j]))
    (turned,) = descriptors(np.rot90(image), np.array([40 + 40j]))
    assert np.linalg.norm(here - turned) < 0.1 * np.linalg.norm(here - elsewhere)
