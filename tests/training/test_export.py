import numpy as np
import pytest
from msgspec.structs import replace

torch = pytest.importorskip("torch")

from edgepad import Detector, EdgepadError  # noqa: E402
from edgepad.backends import Runtime  # noqa: E402
from edgepad.model import Input, ModelFolder, NetworkSpec  # noqa: E402
from edgepad.pipeline import Pipeline  # noqa: E402
from edgepad_tools.packaging import convert  # noqa: E402
from edgepad_tools.packaging.folder import Graph, write_model  # noqa: E402
from edgepad_tools.packaging.graphs import float_graph  # noqa: E402
from edgepad_tools.packaging.quantize import (  # noqa: E402
    Calibration,
    quantize,
    quantize_classifier,
)
from edgepad_tools.packaging.stem import take_pixels  # noqa: E402
from edgepad_tools.packaging.tensors import crop_of, to_tensor  # noqa: E402
from edgepad_tools.simulate import simulate  # noqa: E402
from edgepad_tools.simulate.drawn import draw_eye  # noqa: E402
from edgepad_tools.training.networks import load_classifier  # noqa: E402

nn = torch.nn
CROPS = list(np.random.default_rng(0).integers(0, 256, (8, 24, 40), np.uint8))


def tiny(channels, side=3, stride=2, padding=1):
    torch.manual_seed(0)
    stem = nn.Conv2d(channels, 8, side, stride, padding)
    return nn.Sequential(
        stem, nn.ReLU(), nn.Conv2d(8, 4, 3, 2), nn.ReLU(), nn.Flatten(), nn.LazyLinear(3)
    )


def outputs(graph, spec):
    network, rows = graph.open(spec), []
    for crop in CROPS:
        network.pixels[:] = crop
        rows.append(network.run()[0].ravel().copy())
    return np.array(rows)


@pytest.mark.parametrize(
    ("side", "stride", "padding"), [(3, 2, 1), (4, 4, 0), (3, 1, 1), (7, 2, 3), (2, 2, 0)]
)
def test_the_packed_stem_gives_the_same_answers(side, stride, padding):
    spec, network = Input(40, 24, (0,), (1,)), tiny(1, side, stride, padding)
    tensors = [to_tensor([crop], spec) for crop in CROPS]
    network(torch.from_numpy(tensors[0]))
    plain = convert.quantize_onnx(float_graph(network, spec).content, tensors)
    packed = Graph("onnx", take_pixels(plain), "NCHW")
    assert Runtime().open(packed.content).input.dtype == np.uint8
    assert np.array_equal(outputs(packed, spec), outputs(Graph("onnx", plain, "NCHW"), spec))


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_a_non_square_three_class_model_agrees_in_float_and_int8(backend, tmp_path, drawn_eye):
    spec, network = Input(40, 24, (120, 110, 100), (60, 50, 40)), tiny(3)
    expected = network(torch.from_numpy(to_tensor(CROPS, spec))).detach().numpy()
    exact = float_graph(network, spec, backend)
    assert outputs(exact, spec) == pytest.approx(expected, abs=1e-4)
    int8 = quantize(exact, spec, CROPS)
    assert outputs(int8, spec) == pytest.approx(expected, abs=0.03)

    bundled = ModelFolder.open()
    classes = ("print", "live", "display")
    model = replace(
        bundled.spec, classifier=NetworkSpec(spec, {}), classes=classes, head=None, opinion=None
    )
    write_model(tmp_path, model, bundled, classifier=[int8])
    pipeline = Pipeline(ModelFolder.open(tmp_path), Runtime(backend))
    pipeline.examine(drawn_eye, pipeline.locator.locate(drawn_eye), {})
    logits = network(torch.from_numpy(to_tensor([pipeline.classifier.pixels], spec)))
    score = Detector(tmp_path, backend=backend).check(drawn_eye).score
    assert score == pytest.approx(1 - logits.softmax(1)[0, 1].item(), abs=0.02)


def test_training_and_run_time_feed_equal_tensors_on_fine_stripes():
    spec = Input(40, 24, (120, 110, 100), (60, 50, 40))
    stripes = np.resize(np.uint8([0, 255, 90]), (24, 40))
    network = float_graph(nn.Flatten(), spec).open(spec)
    network.pixels[:] = stripes
    assert np.array_equal(network.run()[0].ravel(), to_tensor([stripes], spec).ravel())


def test_bad_calibration_fails_the_export():
    bundled, rng = ModelFolder.open(), np.random.default_rng(0)
    eye, network = draw_eye(rng), load_classifier(bundled)
    validation = [simulate(eye, kind, rng) for kind in ["live", "print", "cadaver"] * 40]
    # One channel gone wild in calibration leaves every other a few of its 256 levels.
    wild = network.features[1]
    wild.bias.data[0], spec = 500, bundled.spec
    head = replace(spec.head, weights=[[0, *row[1:]] for row in spec.head.weights], novelty=None)
    exact = float_graph(network, spec.classifier.input)
    held_out = [crop_of(eye, spec.crop, (112, 112)) for eye in validation]
    black = [np.zeros((112, 112), np.uint8)]
    with pytest.raises(EdgepadError, match=r"more than 0\.5%"):
        quantize_classifier(replace(spec, head=head), [exact], Calibration(black, held_out))


def test_float_weights_of_format_1_still_load(repo):
    folder = ModelFolder.open(repo / "tests/runtime/stored/format-1")
    spec = folder.spec.classifier
    found = float_graph(load_classifier(folder), spec.input).open(spec.input).known_answer()
    assert np.corrcoef(found, spec.files["onnx"].known_answer)[0, 1] > 0.9


@pytest.mark.parametrize("is_clamped", [False, True])
def test_both_back_ends_hold_the_same_integers(is_clamped):
    torch.manual_seed(0)
    spec = Input(40, 24, (0,), (1,))
    layers = [nn.Conv2d(1, 8, 3, 2, 1), nn.ReLU(), nn.Conv2d(8, 8, 3, 2, groups=8), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Conv2d(8, 6, (5, 9)), *[nn.Hardtanh(-1, 3)] * is_clamped)
    onnx, tflite = (
        outputs(quantize(float_graph(network, spec, backend), spec, CROPS), spec)
        for backend in ("onnx", "tflite")
    )
    assert len(np.unique(onnx)) > 10
    assert np.isclose(onnx, tflite, atol=1e-5).mean() >= 0.95
