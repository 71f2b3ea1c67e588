import numpy as np
import pytest

from edgepad import Detector
from edgepad.cli import main
from edgepad.model import BUNDLED, ModelFolder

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
        (["--start", "nowhere"], "give a model folder"),
        (["--out", BUNDLED], "already exists"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(drawn_set, tmp_path, capsys, options, message):
    assert run("train", drawn_set, "--out", tmp_path / "model", "--steps", 1, *options) == 2
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
