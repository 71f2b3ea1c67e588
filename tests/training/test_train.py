import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from edgepad import Detector
from edgepad.backends import Runtime
from edgepad.classifier import Classifier
from edgepad.cli import main
from edgepad.model import BUNDLED, ModelFolder
from edgepad.network import open_network
from edgepad_tools.eyes import load_eyes
from edgepad_tools.labelled import read_labelled
from edgepad_tools.packaging.folder import write_model

torch = pytest.importorskip("torch")


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_fine_tuning_ends_in_both_back_ends_and_a_card(drawn_set, tmp_path, drawn_eye):
    out = tmp_path / "site"
    assert run("train", drawn_set, "--out", out, "--start", BUNDLED, "--steps", 3) == 0
    assert list(tmp_path.iterdir()) == [out]
    for backend in ("onnx", "tflite"):
        assert Detector(out, backend=backend).check(drawn_eye).is_live
    card = (out / "card.md").read_text()
    assert Detector(out).model in card
    assert "| `<b>cam0` |" in card
    assert "| real `print` | 0.00% (0/1;" in card
    assert "| simulated `print` |" in card


def test_fine_tuning_keeps_gates_and_threshold_and_names_a_labs_own_kind(
    drawn_set, tmp_path, monkeypatch
):
    monkeypatch.setattr("edgepad_tools.packaging.quantize.MAX_DISAGREEMENT", 1)
    bundled, start = ModelFolder.open(), tmp_path / "start"
    start.mkdir()
    gates = replace(bundled.spec.gates, min_radius=50.0)
    write_model(start, replace(bundled.spec, threshold=0.3, gates=gates), bundled)
    listed = tmp_path / "list.csv"
    listed.write_text((drawn_set / "manifest.csv").read_text().replace(",print,", ",Foil Mask,"))
    options = ["--root", drawn_set, "--start", start, "--steps", 40, "--rate", 0.002]
    options += ["--attacks", "real", "--backend", "onnx", "--terms", "ours"]
    assert run("train", listed, "--out", tmp_path / "lab", *options) == 0
    spec = ModelFolder.open(tmp_path / "lab").spec
    assert (spec.threshold, spec.gates) == (0.3, gates)
    assert spec.classes == (*bundled.spec.classes, "foil-mask")
    assert spec.opinion.network == bundled.spec.opinion.network
    assert (spec.lineage[:-1], spec.terms) == (bundled.spec.lineage, (*bundled.spec.terms, "ours"))
    named = [Detector(tmp_path / "lab").check(path).attack for path in drawn_set.glob("print*")]
    assert named.count("foil-mask") > len(named) / 2


def test_unlabelled_frames_give_a_model_that_owes_nothing_to_the_bundled_one(
    drawn_set, tmp_path, monkeypatch
):
    monkeypatch.setattr("edgepad_tools.packaging.quantize.MAX_DISAGREEMENT", 1)
    monkeypatch.setattr("edgepad_tools.training.finders._LABELLING_SHARE", 0.98)
    (tmp_path / "site/live").mkdir(parents=True)
    for path in drawn_set.glob("live*.png"):
        shutil.copy(path, tmp_path / "site/live")
    options = ["--start", "scratch", "--steps", 2, "--locator-steps", 200, "--backend", "onnx"]
    options += ["--contact-sheet", tmp_path / "sheet.png", "--out", tmp_path / "own"]
    assert run("train", tmp_path / "site", *options) == 0
    own, bundled = ModelFolder.open(tmp_path / "own"), ModelFolder.open()
    assert own.spec.terms == ("those of the training frames",)
    assert len(own.spec.lineage) == 1
    contents = [{path.read_bytes() for path in m.path.iterdir()} for m in (own, bundled)]
    assert not set.intersection(*contents)
    found, true = (Detector(m.path).check(drawn_set / "live0.png").iris for m in (own, bundled))
    assert found[:2] == pytest.approx(true[:2], abs=true.r / 4)
    assert (tmp_path / "sheet.png").stat().st_mode & 0o777 == 0o600


def test_a_second_opinion_is_trained_and_agrees_across_back_ends(drawn_set, tmp_path, monkeypatch):
    monkeypatch.setattr("edgepad_tools.training.opinion._PRUNING_CROPS", 24)
    options = ["--start", "bundled", "--steps", 2, "--opinion-steps", 12]
    assert run("train", drawn_set, "--out", tmp_path / "model", *options) == 0
    model, scores = ModelFolder.open(tmp_path / "model"), []
    stage = model.spec.stages[1]
    assert stage.classifier.files != ModelFolder.open().spec.opinion.network.files
    for backend in ("onnx", "tflite"):
        opinion = Classifier(open_network(model, stage.classifier, Runtime(backend)), stage)
        for sample, eye in load_eyes(read_labelled(drawn_set)):
            opinion.crop(eye.pixels, eye.iris)
            scores.append((opinion.read().score, sample.is_live))
    onnx, tflite = np.array(scores).reshape(2, -1, 2)
    assert onnx == pytest.approx(tflite, abs=0.05)
    assert np.corrcoef(onnx.T)[0, 1] < -0.5


def test_one_seed_gives_one_model_from_scratch_with_a_new_locator(drawn_set, tmp_path, monkeypatch):
    # After two steps every score is near 0.5, so int8 flips verdicts.
    monkeypatch.setattr("edgepad_tools.packaging.quantize.MAX_DISAGREEMENT", 1)
    options = ["--start", "scratch", "--steps", 2, "--locator-steps", 4, "--attacks", "real"]
    options += ["--backend", "onnx", "--name", "site", "--leave-out-sensor", "<b>cam1"]
    for name in "ab":
        assert run("train", drawn_set, "--out", tmp_path / name, *options) == 0
    first, second = (ModelFolder.open(tmp_path / name) for name in "ab")
    assert first.identity == second.identity
    assert first.spec.locator != ModelFolder.open().spec.locator
    assert "cam1" not in (first.path / "card.md").read_text()


def test_an_imported_checkpoint_can_be_fine_tuned(drawn_set, tmp_path, monkeypatch, drawn_eye):
    import timm

    monkeypatch.setattr("edgepad_tools.packaging.quantize.MAX_DISAGREEMENT", 1)
    architecture, onnx = "mobilenetv2_050", ["--backend", "onnx"]
    torch.save(timm.create_model(architecture, num_classes=2).state_dict(), tmp_path / "best.pth")
    options = ["--preset", "dnetpad", "--architecture", architecture, "--size", 64, 64, *onnx]
    options += ["--no-check"]
    assert run("import", tmp_path / "best.pth", "--out", tmp_path / "theirs", *options) == 0
    options = ["--start", tmp_path / "theirs", "--steps", 2, *onnx]
    assert run("train", drawn_set, "--out", tmp_path / "tuned", *options) == 0
    theirs, tuned = (ModelFolder.open(tmp_path / name).spec for name in ("theirs", "tuned"))
    assert (tuned.crop, tuned.classifier.input) == (theirs.crop, theirs.classifier.input)
    assert tuned.provenance.architecture == architecture
    assert Detector(tmp_path / "tuned").check(drawn_eye).reason != "model-fault"


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    from edgepad_tools.training import loop

    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    seen = []

    def train(checkpoint, stop_at=None):
        def batches(step):
            if step == stop_at:
                raise KeyboardInterrupt
            seen.append(step)
            return [np.random.default_rng(step).random((4, 3), np.float32)]

        torch.manual_seed(0)
        network = torch.nn.Linear(3, 1)
        optimizer = torch.optim.AdamW(network.parameters(), 0.1)
        options = {"schedule": loop.one_cycle, "checkpoint": checkpoint}
        loop.fit(network, batches, lambda net, x: net(x).square().sum(), optimizer, 8, **options)
        return network.weight

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "state.pt", stop_at=5)
    resumed = train(tmp_path / "state.pt")
    assert seen == list(range(8))
    assert torch.equal(resumed, train(None))


def test_export_quantizes_the_same_weights_again(drawn_set, tmp_path, drawn_eye, detector):
    assert run("export", drawn_set, "--out", tmp_path / "again", "--backend", "onnx") == 0
    score = Detector(tmp_path / "again").check(drawn_eye).score
    assert score == pytest.approx(detector.check(drawn_eye).score, abs=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--leave-out-sensor", "cam9"], "no sensor 'cam9'"),
        (["--attacks", "real", "--leave-out-kind", "print"], "no real attacks"),
        (["--architecture", "mobilnet"], "no architecture 'mobilnet'"),
        (["--video", "nowhere.mp4"], "cannot read nowhere.mp4"),
        (["--start", "nowhere"], "give a model folder"),
        (["--out", BUNDLED], "already exists"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(drawn_set, tmp_path, capsys, options, message):
    assert run("train", drawn_set, "--out", tmp_path / "model", "--steps", 1, *options) == 2
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
