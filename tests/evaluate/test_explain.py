import json
import shutil

import msgspec
import numpy as np
import pytest
from PIL import Image

from edgepad.model import BUNDLED, SPEC_FILE, Input, ModelFolder

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")

from edgepad_tools.explain import frequencies  # noqa: E402
from edgepad_tools.explain.layers import Layers  # noqa: E402
from edgepad_tools.explain.probe import Probe  # noqa: E402
from edgepad_tools.explain.saliency import Saliency  # noqa: E402

SMALL = Input(64, 64, (128.0,), (64.0,))


@pytest.fixture(scope="module")
def bare_model(tmp_path_factory):
    """The bundled model, as if it had been imported from an ONNX file."""
    folder = shutil.copytree(BUNDLED, tmp_path_factory.mktemp("model") / "bare")
    spec = msgspec.structs.replace(ModelFolder.open().spec, name="bare", provenance=None)
    (folder / SPEC_FILE).write_bytes(msgspec.json.encode(spec))
    return folder


@pytest.mark.parametrize(
    ("architecture", "options", "blocks", "last_map"),
    [
        ("resnet10t", {}, ["act1", "layer1", "layer2", "layer3", "layer4"], "layer4"),
        (
            "densenet121",
            {"block_config": (1, 1, 1, 1)},
            ["features.norm0", *(f"features.denseblock{n}" for n in (1, 2, 3)), "features"],
            "features",
        ),
        ("vit_tiny_patch16_224", {"img_size": 64, "depth": 2}, ["blocks.0", "blocks.1"], None),
    ],
)
def test_blocks_are_found_in_any_network(architecture, options, blocks, last_map):
    layers = Layers(timm.create_model(architecture, in_chans=1, num_classes=2, **options), SMALL)
    assert (layers.blocks, layers.last_map) == (blocks, last_map)
    assert list(layers.pooled_blocks(np.zeros((64, 64), np.uint8))) == blocks


class BrightnessProbe:
    """A network whose evidence of an attack is brightness, wherever it is."""

    def __init__(self):
        nn = torch.nn
        first, second = nn.Conv2d(1, 8, 2, 2, bias=False), nn.Conv2d(8, 8, 2, 2, bias=False)
        for convolution in (first, second):
            nn.init.constant_(convolution.weight, 0.1)
        network = nn.Sequential(first, second, nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1))
        self.layers = Layers(network, SMALL)

    def evidence(self, features):
        return features.sum(), np.ones(8)


def test_grad_cam_lights_the_evidence_and_nothing_else():
    crop = np.zeros((64, 64), np.uint8)
    crop[8:24, 40:56] = 255
    saliency = Saliency(BrightnessProbe())
    heat = saliency.heat(crop, for_attack=True)
    assert heat[12:20, 44:52].min() == pytest.approx(1)
    assert heat[32:].max() == heat[:, :32].max() == 0
    assert not saliency.heat(crop, for_attack=False).any()


def test_occlusion_lights_only_what_it_could_hide(bare_model):
    probe = Probe(ModelFolder.open(bare_model))
    size = probe.spec.classifier.input
    crop = np.full((size.height, size.width), 100, np.uint8)
    crop[: size.height // 4 : 3, size.width // 2 :] = 220
    heat = sum(Saliency(probe).heat(crop, for_attack) for for_attack in (True, False))
    assert heat[: size.height // 4, size.width // 2 :].max() > 0.5
    assert heat[size.height // 2 :].max() == heat[:, : size.width // 3].max() == 0


@pytest.mark.parametrize("frame", ["live_frame", "spoof_frame"])
def test_evidence_is_the_score_before_squashing(frame, request):
    pixels = request.getfixturevalue(frame)
    probe = Probe(ModelFolder.open())
    reading = probe.read(probe.crop(pixels, probe.detector.check(pixels).iris))
    features = reading.features.astype(float)
    value, slope = probe.evidence(features)
    assert 1 / (1 + np.exp(-value)) == pytest.approx(reading.score, rel=1e-3, abs=1e-12)
    step = 1e-6 * np.random.default_rng(0).normal(size=len(features))
    assert probe.evidence(features + step)[0] - value == pytest.approx(slope @ step, rel=1e-2)


def test_cutoffs_count_cycles_across_the_crop():
    # An iris radius of 95 makes a crop of 200 pixels, so a period of 8 is 25 cycles.
    stripes = np.tile(128 + 60 * np.sin(np.arange(640) * np.pi / 4), (480, 1)).astype(np.uint8)
    changed = frequencies.changes(stripes, 95, [24, 26], np.random.default_rng(0))
    frames = {(change, level): pixels.astype(float) for change, level, pixels in changed}
    assert frames["low-pass", 24].std() < 1
    assert abs(frames["low-pass", 26] - stripes).max() <= 1
    assert np.mean(frames["salt-and-pepper", 0.02] != stripes) == pytest.approx(0.02, rel=0.1)
    assert np.std(frames["gaussian", 12] - stripes) == pytest.approx(12, rel=0.05)


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize(
    ("analysis", "source", "says", "mode"),
    [
        ("gradcam", "spoof/artificial-eye/0.png", ("Grad-CAM at", "Occlusion"), 0o600),
        ("gradcam", "", ("Grad-CAM at", "Occlusion"), 0o644),
        ("tsne", "", (", output", "no float weights"), 0o644),
    ],
)
def test_pictures(analysis, source, says, mode, bare, bare_model, eyes, run, tmp_path):
    picture = tmp_path / "out.png"
    model = bare_model if bare else "bundled"
    status, out, err = run("explain", analysis, eyes / source, "--out", picture, "--model", model)
    assert status == 0 and says[bare] in out, err
    assert np.asarray(Image.open(picture)).std() > 0
    assert picture.stat().st_mode & 0o777 == mode


def test_frequencies_of_two_models(bare_model, eyes, run, tmp_path):
    models = "--model", "bundled", "--model", bare_model
    _, out, err = run(
        "explain", "frequencies", eyes, *models, "--json", "--out", tmp_path / "a.svg"
    )
    rows = [json.loads(line) for line in out.splitlines()]
    assert len({row["model"] for row in rows}) == 2 and "2 undecided" in err
    assert {20, 30, 50} < {row["level"] for row in rows if row["change"] == "low-pass"}
    assert rows[0]["tdr"]["rate"]["value"] == 1 and not rows[0]["tdr"]["supported"]
    for row in rows:
        assert row["relative_drop"] == pytest.approx(1 - row["tdr"]["rate"]["value"])


def test_refusals(eyes, refusal, tmp_path):
    frame, out = eyes / "live/blank.png", tmp_path / "a.png"
    assert "undecided" in refusal("explain", "gradcam", frame, "--out", out)
    assert "also an input" in refusal("explain", "gradcam", frame, "--out", frame)
    assert "t-SNE needs" in refusal("explain", "tsne", eyes, "--limit", 1, "--out", out)
    assert not out.exists()
