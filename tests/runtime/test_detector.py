import dataclasses
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from edgepad import Detector, EdgepadError, Frame
from edgepad.backends.onnx import OnnxSession
from edgepad.images import read_picture


@pytest.fixture(scope="module")
def drawn_lens(repo):
    return read_picture(repo / "samples/spoof/textured-lens/drawn.png").pixels


def test_samples_get_their_verdicts(each_detector, repo):
    expected = {"live": "live", "spoof": "spoof", "unusable": "undecided"}
    paths = sorted((repo / "samples").rglob("*.png"))
    assert len(paths) == 11
    for path in paths:
        assert each_detector.check(path).verdict == expected[path.relative_to(repo).parts[1]], path


def test_a_decision_is_frozen_and_has_no_truth_value(detector, drawn_eye):
    decision = detector.check(drawn_eye)
    with pytest.raises(TypeError, match="is_live"):
        bool(decision)
    with pytest.raises(dataclasses.FrozenInstanceError):
        decision.verdict = "spoof"


def test_json_form(detector, repo):
    path = repo / "samples/spoof/textured-lens/drawn.png"
    fields = json.loads(detector.check(path).to_json())
    assert (fields["source"], fields["verdict"], fields["reason"]) == (str(path), "spoof", None)
    assert fields["attack"] == "textured-lens"
    assert 0.5 <= fields["score"] <= 1
    assert fields["iris"].keys() == {"x", "y", "r"}
    assert fields["latency_ms"].keys() == {"read", "locate", "crop", "classify", "opinion", "total"}
    assert fields["eyes"] == [
        {key: fields[key] for key in ("verdict", "score", "attack", "reason", "iris")}
    ]
    assert fields["model"] == detector.model


def test_every_form_of_a_frame_scores_alike(each_detector, drawn_eye, repo):
    path = repo / "samples/live/drawn-1.png"
    padded = np.zeros((960, 1280), np.uint8)
    padded[::2, ::2] = drawn_eye
    read_only = drawn_eye.copy()
    read_only.flags.writeable = False
    forms = [path, str(path), path.read_bytes(), padded[::2, ::2], np.asfortranarray(drawn_eye)]
    forms += [
        read_only,
        drawn_eye[..., None],
        np.dstack([drawn_eye] * 3),
        drawn_eye * np.uint16(257),
    ]
    assert {each_detector.check(form).score for form in forms} == {
        each_detector.check(drawn_eye).score
    }


def test_a_score_at_the_threshold_is_spoof(detector, drawn_eye):
    score = detector.check(drawn_eye).score
    assert Detector(threshold=score).check(drawn_eye).verdict == "spoof"
    assert Detector(threshold=np.nextafter(score, 1)).check(drawn_eye).verdict == "live"


@pytest.mark.parametrize("threshold", [0, 1, -0.1, 50, float("nan")])
def test_a_threshold_that_decides_nothing_is_refused(threshold):
    with pytest.raises(EdgepadError, match="between 0 and 1"):
        Detector(threshold=threshold)


@pytest.mark.parametrize(
    "frame",
    [
        None,
        7,
        b"",
        b"text",
        "no such file",
        "nul\0",
        ".",
        np.zeros((0, 5), np.uint8),
        np.zeros(9),
        np.full((48, 64), np.nan),
    ],
)
def test_bad_input_is_undecided_with_its_cause(detector, frame):
    decision = detector.check(frame)
    assert (decision.verdict, decision.reason) == ("undecided", "unreadable")
    assert decision.detail


@given(arrays.arrays(np.uint8, st.tuples(st.integers(1, 300), st.integers(1, 300))))
def test_arbitrary_arrays_are_never_live_nor_a_fault(detector, array):
    decision = detector.check(array)
    assert not decision.is_live
    assert decision.reason != "model-fault"


def test_blank_and_noise_hold_no_iris(each_detector):
    rng = np.random.default_rng(0)
    frames = [np.full((480, 640), grey, np.uint8) for grey in (0, 128, 255)]
    frames += [rng.integers(0, 256, (480, 640), np.uint8) for _ in range(5)]
    assert {each_detector.check(frame).reason for frame in frames} == {"no-iris"}


@pytest.mark.parametrize(
    "name",
    [
        "astronaut",
        "brick",
        "camera",
        "cat",
        "cell",
        "clock",
        "coffee",
        "coins",
        "grass",
        "gravel",
        "horse",
        "hubble_deep_field",
        "logo",
        "microaneurysms",
        "moon",
        "page",
        "retina",
        "rocket",
        "text",
    ],
)
def test_photographs_of_other_things_are_never_live(each_detector, name):
    photograph = getattr(pytest.importorskip("skimage.data"), name)()
    grey = read_picture(photograph.astype(np.uint8) * (255 if name == "horse" else 1)).pixels
    half = np.array(grey.shape) // 2
    corners = [
        (y, x)
        for y in range(0, half[0] + 1, half[0] // 3)
        for x in range(0, half[1] + 1, half[1] // 3)
    ]
    views = [grey, *(grey[y : y + half[0], x : x + half[1]] for y, x in corners)]
    assert not any(each_detector.check(cv2.resize(view, (640, 480))).is_live for view in views)


@pytest.mark.parametrize(
    ("reason", "harm"),
    [
        ("too-dark", lambda eye: eye // 8),
        ("too-small", lambda eye: cv2.resize(eye, (160, 120), interpolation=cv2.INTER_AREA)),
        ("blurred", lambda eye: cv2.GaussianBlur(eye, (0, 0), 5)),
        (
            "noisy",
            lambda eye: np.random.default_rng(0).normal(eye, 25).clip(0, 255).astype(np.uint8),
        ),
        ("colour", lambda eye: np.dstack([eye, eye, eye // 2])),
    ],
)
def test_a_poor_frame_says_why(each_detector, drawn_eye, reason, harm):
    decision = each_detector.check(harm(drawn_eye))
    assert (decision.verdict, decision.reason, decision.score) == ("undecided", reason, None)
    assert decision.iris
    assert decision.reason.hint


def test_blur_makes_a_live_eye_undecided_not_spoof(detector, real_eye):
    blurred = [cv2.GaussianBlur(real_eye, (0, 0), sigma) for sigma in (0.5, 1, 2, 3, 4, 6, 9)]
    verdicts = [detector.check(frame).verdict for frame in blurred]
    assert (verdicts[0], verdicts[-1]) == ("live", "undecided")
    assert "spoof" not in verdicts


def test_a_clear_attack_is_spoof_though_its_quality_is_poor(detector, drawn_lens):
    noisy = np.random.default_rng(0).normal(drawn_lens, 25).clip(0, 255).astype(np.uint8)
    assert detector.check(noisy).verdict == "spoof"


def test_no_score_counts_in_a_colour_picture(detector, drawn_lens):
    assert detector.check(np.dstack([drawn_lens, drawn_lens, drawn_lens // 2])).reason == "colour"


def test_a_camera_flag_only_makes_the_verdict_stricter(detector, drawn_eye):
    for image in (drawn_eye, np.zeros_like(drawn_eye)):
        assert detector.check(Frame(image, "door", flagged_fake=True)).verdict == "spoof"


def test_a_replayed_frame_is_never_live(detector, drawn_eye):
    decision = detector.check(Frame(drawn_eye, "door", replayed=True))
    assert decision.replayed
    assert not decision.is_live


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("network", ["locator", "inspector", "classifier", "opinion"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_network_gone_wrong_is_never_live(drawn_eye, edited_model, monkeypatch, value, network):
    detector = Detector(edited_model(lambda spec: spec["opinion"].update(from_score=0)))
    width = {"locator": 128, "inspector": 80, "classifier": 112, "opinion": 140}[network]
    run = OnnxSession.run

    def broken(session):
        output = run(session)[0]
        return [np.full_like(output, value) if session.input.shape[3] == width else output]

    assert detector.check(drawn_eye).is_live
    monkeypatch.setattr(OnnxSession, "run", broken)
    assert detector.check(drawn_eye).verdict == "undecided"


def test_threads_share_a_detector_even_after_its_folder_is_gone(
    edited_model, drawn_eye, drawn_lens
):
    folder = edited_model()
    detector = Detector(folder)
    shutil.rmtree(folder)
    frames = [drawn_eye, drawn_lens] * 200
    with ThreadPoolExecutor(8) as pool:
        scores = [decision.score for decision in pool.map(detector.check, frames)]
    assert scores == [detector.check(frame).score for frame in frames[:2]] * 200


def test_the_runtime_loads_nothing_heavy():
    code = "import sys, edgepad; edgepad.Detector(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "edgepad_tools", "ai_edge_litert", "aiohttp", "PIL"} & set(loaded)
