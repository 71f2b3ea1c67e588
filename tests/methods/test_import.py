from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgepad import Detector
from edgepad.model import ModelFolder

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")
onnx = pytest.importorskip("onnx")
torchvision = pytest.importorskip("torchvision")

PLAIN = "--mean", 128, "--std", 64, "--region", "frame"
# For networks that detect nothing, and only show how a score is reckoned.
AS_IS = "--no-check"


@pytest.fixture
def frames(repo):
    return [repo / "samples/live/drawn-1.png", repo / "samples/live/drawn-2.png"]


def reference_input(path, iris, margin):
    """As D-NetPAD and the LivDet baselines prepare a frame."""
    x, y, r = map(int, iris)
    box = x - r - margin, y - r - margin, x + r + margin, y + r + margin
    steps = torchvision.transforms
    image = steps.Resize([224, 224])(Image.open(path).crop(box))
    return steps.Normalize([0.485], [0.229])(steps.ToTensor()(image)).repeat(3, 1, 1)[None]


def sharpened(network, last, inputs, spread):
    """Random weights, scaled so that logit 1 tells the two inputs apart by `spread`."""
    with torch.no_grad():
        first, second = network.eval()(inputs)[:, 1]
        last.weight *= spread / (second - first)
        last.bias -= network(inputs).mean(0)
    return network


def test_a_dnetpad_checkpoint_scores_as_torch_and_pillow_do(shown, run, frames, detector):
    torch.manual_seed(0)
    inputs = torch.cat([reference_input(f, detector.check(f).iris, 5) for f in frames])
    network = torchvision.models.densenet121(num_classes=2)
    sharpened(network, network.classifier, inputs, 8)
    optimizer = torch.optim.SGD(network.parameters(), 0.005).state_dict()
    torch.save({"epoch": 3, "state_dict": network.state_dict(), "optimizer": optimizer}, "best.pth")

    assert run(*shown("adapt.md", "import")[0], "--backend", "onnx", AS_IS)[0] == 0
    expected = ((network(inputs)[:, 1] + 15) / 35).tolist()
    assert [Detector("dnetpad").check(f).score for f in frames] == pytest.approx(expected, abs=1e-3)
    assert ModelFolder.open("dnetpad").spec.provenance.architecture == "densenet121"


def test_a_livdet_checkpoint_reaches_both_back_ends_and_int8(
    shown, run, frames, detector, drawn_set
):
    from edgepad_tools.training.networks import load_classifier

    torch.manual_seed(0)
    inputs = torch.cat([reference_input(f, detector.check(f).iris, 16) for f in frames])
    network = timm.create_model("test_resnet", num_classes=2)
    sharpened(network, network.fc, inputs, 0.02).fc.bias.data[1] -= 1
    torch.save(torch.nn.DataParallel(network).state_dict(), "baseline.pth")
    Path("my-set").symlink_to(drawn_set)

    def error(folder, backend):
        """Each back end has its own locator, so the reference takes the circle from it."""
        decisions = map(Detector(folder, backend=backend).check, frames)
        return max(
            abs(d.score - network(reference_input(d.source, d.iris, 16))[0, 1].sigmoid().item())
            for d in decisions
        )

    small = "--architecture", "test_resnet", AS_IS
    assert run("import", "baseline.pth", "--preset", "LivDet", *small, "--out", "float")[0] == 0
    assert error("float", "onnx") < 1e-4
    assert error("float", "tflite") < 1e-4
    assert torch.equal(load_classifier(ModelFolder.open("float"))(inputs), network(inputs))

    status, out, _ = run(*shown("adapt.md", "import")[1], *small, "--backend", "onnx")
    assert (status, "of 200 verdicts" in out) == (0, True)
    assert "QuantizeLinear" in {n.op_type for n in onnx.load("livdet/classifier.onnx").graph.node}
    assert error("livdet", "onnx") < 0.05

    again = "float/classifier.tflite", "--preset", "livdet", "--quantize", "my-set", "--out", "lite"
    assert run("import", *again, AS_IS)[0] == 0
    assert Path("lite/classifier.tflite").stat().st_size < Path(again[0]).stat().st_size / 2
    assert error("lite", "tflite") < 0.05


def test_torchvision_s_transformer_is_renamed_for_timm(tmp_path):
    from edgepad_tools.importing.checkpoints import load_checkpoint

    network = torchvision.models.VisionTransformer(224, 16, 12, 3, 192, 768, num_classes=2).eval()
    torch.nn.init.normal_(network.heads.head.weight)
    torch.save(network.state_dict(), tmp_path / "vit.pt")
    _, _, loaded = load_checkpoint(tmp_path / "vit.pt", "vit_tiny_patch16_224", 224, 224)
    image = torch.randn(1, 3, 224, 224)
    assert torch.allclose(loaded(image), network(image), atol=1e-3)


def write_onnx(path, shape, weights, ending="Identity", opset=17):
    """Each output is `ending` of a weighted sum of the channels' means."""
    helper, float32 = onnx.helper, onnx.TensorProto.FLOAT
    axes = [2, 3] if shape[1] in (1, 3) else [1, 2]
    graph = helper.make_graph(
        [
            helper.make_node("ReduceMean", ["image"], ["means"], axes=axes, keepdims=0),
            helper.make_node("MatMul", ["means", "weights"], ["sums"]),
            helper.make_node(ending, ["sums"], ["output"]),
        ],
        "classifier",
        [helper.make_tensor_value_info("image", float32, shape)],
        [helper.make_tensor_value_info("output", float32, [shape[0], len(weights[0])])],
        [onnx.numpy_helper.from_array(np.array(weights, np.float32), "weights")],
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def mean_grey(path, size):
    return np.mean(Image.open(path).resize(size, Image.Resampling.BILINEAR))


@pytest.mark.parametrize(
    ("weights", "ending", "options"),
    [
        ([[0, 1]], "Identity", "--classes live spoof --score softmax"),
        ([[1, 0]], "Identity", "--classes Attack Bona_Fide --score softmax"),
        ([[1]], "Identity", "--classes spoof --score sigmoid"),
        ([[-1]], "Identity", "--classes live --score sigmoid"),
        ([[1]], "Sigmoid", "--classes spoof --score linear"),
        ([[-1]], "Sigmoid", "--classes live --score linear"),
        ([[1, 0]], "Softmax", "--classes spoof live --score linear"),
    ],
)
def test_every_way_to_state_one_score(weights, ending, options, run, frames, tmp_path):
    file = write_onnx(tmp_path / "a.ONNX", [1, 1, 20, 30], weights, ending)
    assert run("import", file, AS_IS, *PLAIN, *options.split(), "--out", tmp_path / "model")[0] == 0
    expected = 1 / (1 + np.exp((128 - mean_grey(frames[0], (30, 20))) / 64))
    assert abs(expected - 0.5) > 0.01
    assert Detector(tmp_path / "model").check(frames[0]).score == pytest.approx(expected, abs=1e-4)


def test_three_classes_channels_last_and_of_any_size(shown, run, frames, drawn_set):
    weights = np.array([[1, 2, 0], [0, 1, 3], [2, 0, 1]])
    write_onnx("theirs.onnx", ["n", "h", "w", 3], weights, opset=11)
    command = [*shown("adapt.md", "import")[2], "--size", 30, 20, "--region", "frame", AS_IS]
    assert run(*command)[0] == 0
    scaled = (mean_grey(frames[0], (30, 20)) - np.array([124, 116, 104])) / [58, 57, 57]
    odds = np.exp(scaled @ weights)
    expected = 1 - odds[0] / odds.sum()
    assert Detector("theirs").check(frames[0]).score == pytest.approx(expected, abs=1e-4)
    status, _, err = run(*command, "--out", "int8", "--quantize", drawn_set, "--threshold", 0.01)
    assert status == 0, err
    assert Detector("int8").check(frames[0]).score == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("shape", "ending", "options", "fix"),
    [
        ([1, 1, 8, 8], "Softmax", "", "use --score linear"),
        ([1, 1, 8, 8], "Identity", "--score linear", "not probabilities"),
        ([1, 1, 8, 8], "Log", "", "not finite"),
        ([1, 1, 8, 8], "Identity", "--classes live print display", "has 2 output"),
        ([1, 1, 8, 8], "Identity", "--classes print display", "one of them 'live'"),
        ([1, 1, 8, 8], "Identity", "--mean 1 2 3", "takes 1 channel"),
        ([1, 1, 8, 8], "Identity", "--std 0", "above 0"),
        ([1, 1, 8, 8], "Identity", "--radii 99", "out of range"),
        ([1, 1, 8, 8], "Identity", "--threshold 1", "between 0 and 1"),
        ([1, 1, 8, 8], "Identity", "--size 9 9", "8x8 only"),
        ([1, 1, "h", "w"], "Identity", "", "--size"),
        ([1, 1, 8, 2049], "Identity", "", "limit is 2048"),
        ([4, 1, 8, 8], "Identity", "", "one image"),
    ],
)
def test_a_recipe_that_does_not_fit_is_refused(shape, ending, options, fix, run, tmp_path):
    file = write_onnx(tmp_path / "a.onnx", shape, [[1, -1]], ending)
    usual = *PLAIN, "--classes", "live", "spoof", "--score", "softmax"
    status, _, err = run("import", file, *usual, *options.split(), "--out", tmp_path / "model")
    assert (status, fix in err) == (2, True), err
    assert list(tmp_path.iterdir()) == [file]


@pytest.fixture
def bright_attacks(tmp_path, frames):
    """A set whose attacks are brighter than its live frames, and the grey between them."""
    rows, pixels = ["path,label"], np.array(Image.open(frames[0]))
    for number, gain in enumerate((0.7, 0.75, 0.8, 1, 1.05, 1.1)):
        Image.fromarray((gain * pixels).clip(0, 255).astype(np.uint8)).save(
            tmp_path / f"{number}.png"
        )
        rows.append(f"{number}.png,{'spoof' if gain >= 1 else 'live'}")
    (tmp_path / "set.csv").write_text("\n".join(rows))
    return "--check", tmp_path / "set.csv", "--region", "frame", "--mean", 0.9 * pixels.mean()


@pytest.mark.parametrize(
    ("weights", "fault", "fix"),
    [
        ([[9, -9]], "is inverted", "--classes spoof live"),
        ([[-0.5, 0.5]], "passes nearly every attack", "--score softmax"),
    ],
)
def test_a_self_trained_dnetpad_is_refused_with_its_fix(
    weights, fault, fix, bright_attacks, run, tmp_path
):
    file, out = write_onnx(tmp_path / "a.onnx", [1, 1, 8, 8], weights), tmp_path / "model"
    command = "import", file, "--preset", "dnetpad", *bright_attacks, "--std", 16, "--out", out
    status, _, err = run(*command)
    assert (status, fault in err, fix in err, out.exists()) == (2, True, True, False), err
    status, said, err = run(*command, *fix.split())
    assert (status, err) == (0, "")
    assert "accepts 0 of 3 attacks and rejects 0 of 3 live frames" in said


def test_a_model_that_rejects_everything_is_only_doubted(bright_attacks, run, tmp_path):
    file = write_onnx(tmp_path / "a.onnx", [1, 1, 8, 8], [[0, 1]])
    options = "--preset", "livdet", *bright_attacks, "--mean", 0, "--out", tmp_path / "model"
    status, _, err = run("import", file, *options)
    assert (status, "rejects nearly every live frame" in err) == (0, True)


@pytest.mark.parametrize("option", [None, "--check", "--quantize"])
def test_with_no_real_attacks_they_are_simulated(option, run, drawn_set, tmp_path, monkeypatch):
    monkeypatch.setattr("edgepad_tools.importing.calibration._HELD_OUT_FRAMES", 2)
    monkeypatch.setattr("edgepad_tools.importing.calibration._RANGE_FRAMES", 2)
    monkeypatch.setattr("edgepad_tools.importing.checking.FRAMES_A_CLASS", 5)
    file = write_onnx(tmp_path / "a.onnx", [1, 1, 8, 8], [[1, -1]])
    options = "--preset", "dnetpad", "--mean", 0, "--std", 1, *([option, drawn_set] * bool(option))
    status, _, err = run("import", file, *options, "--out", tmp_path / "model")
    assert status == 2
    assert f"On {drawn_set if option else 'drawn eyes'} it accepts 5 of 5 attacks" in err


def test_nothing_is_guessed(run, tmp_path):
    err = run("import", tmp_path / "a.onnx", "--mean", 0, "--out", tmp_path / "model")[2]
    assert "or else --classes, --score, --std, --region" in err


def test_pickled_code_is_not_run(run, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"state_dict": Trap()}, tmp_path / "a.pth")
    err = run("import", tmp_path / "a.pth", "--preset", "dnetpad", "--out", tmp_path / "model")[2]
    assert "runs no pickled code" in err
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.onnx", "a.tflite", "a.pth", "a.safetensors"])
@pytest.mark.parametrize("content", [b"", b"PK\3\4 cut short", b"<html>Not found</html>"])
def test_a_damaged_file_is_named(name, content, run, tmp_path):
    (tmp_path / name).write_bytes(content)
    status, _, err = run("import", tmp_path / name, "--preset", "dnetpad", "--out", tmp_path / "m")
    assert (status, name in err) == (2, True), err


def test_unknown_weights_ask_for_the_architecture(run, tmp_path):
    torch.save(torch.nn.Linear(2, 2).state_dict(), tmp_path / "a.pt")
    err = run("import", tmp_path / "a.pt", "--preset", "dnetpad", "--out", tmp_path / "model")[2]
    assert "--architecture" in err
