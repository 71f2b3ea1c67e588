import json
import platform
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from edgepad import Detector, EdgepadError
from edgepad.backends import Runtime
from edgepad.model import BACKENDS, BUNDLED, ModelFolder


@pytest.mark.parametrize("key", ["threshold", "classes", "crop", "score", "gates", "classifier"])
def test_missing_metadata_is_refused(edited_model, key):
    with pytest.raises(EdgepadError, match=key):
        Detector(edited_model(lambda spec: spec.pop(key)))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda spec: spec["classifier"]["input"].pop("std"), "std"),
        (lambda spec: spec.update(treshold=0.9), "treshold"),
        (lambda spec: spec.update(threshold=1.5), "threshold"),
        (lambda spec: spec.update(format=3, novel=1), "format 3.*upgrade"),
        (lambda spec: spec.update(classes=["print", "lens"]), "'live' once"),
        (lambda spec: spec.update(classes=["live", "lens"]), "2 classes, found 7"),
        (lambda spec: spec["head"]["bias"].pop(), "one row for each bias"),
        (lambda spec: [row.pop() for row in spec["head"]["weights"]], "does not fit"),
        (lambda spec: spec["classifier"]["input"].update(width=96), r"112, 96\), found .*112, 112"),
        (lambda spec: spec["locator"]["files"]["onnx"].update(name="../x.onnx"), "name"),
        (lambda spec: spec["locator"]["files"].pop("onnx"), "no onnx network"),
    ],
)
def test_a_wrong_spec_is_named(edited_model, edit, message):
    with pytest.raises(EdgepadError, match=message):
        Detector(edited_model(edit))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("network", ["locator", "inspector", "classifier"])
def test_a_wrong_known_answer_stops_start_up(edited_model, backend, network):
    folder = edited_model(lambda spec: spec[network]["files"][backend]["known_answer"].reverse())
    with pytest.raises(EdgepadError, match="wrong known answer"):
        Detector(folder, backend=backend)


def test_wrong_scaling_fails_the_known_answer(edited_model):
    with pytest.raises(EdgepadError, match="wrong known answer"):
        Detector(edited_model(lambda spec: spec["classifier"]["input"].update(std=[255])))


@pytest.mark.parametrize("name", ["classifier.onnx", "opinion.onnx", "heads.msgpack"])
def test_a_changed_file_is_refused(edited_model, name):
    folder = edited_model()
    with open(folder / name, "ab") as file:
        file.write(b"\0")
    with pytest.raises(EdgepadError, match="does not match its hash"):
        Detector(folder)


def test_identity_follows_content_not_formatting(edited_model, detector):
    folder = edited_model()
    spec = json.loads((folder / "model.json").read_text())
    text = json.dumps(spec, indent=4, sort_keys=True)
    (folder / "model.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert Detector(folder).model == detector.model
    assert Detector(edited_model(lambda spec: spec.update(threshold=0.4))).model != detector.model


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_folder_of_format_1_still_opens_and_scores_the_same(repo, backend):
    folder = repo / "tests/runtime/stored/format-1"
    detector = Detector(folder, backend=backend)
    for name, score in json.loads((folder / "scores.json").read_text())[backend].items():
        # Within 0.02, and within half of a score so small that 0.02 would let zero pass.
        assert detector.check(folder / name).score == pytest.approx(score, abs=min(0.02, score / 2))


def test_a_folder_of_format_1_keeps_the_name_that_logs_know_it_by(repo):
    assert (
        ModelFolder.open(repo / "tests/runtime/stored/format-1").identity == "iris-pad@516b8d2597c0"
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_folder_of_format_2_still_opens_and_scores_the_same(repo, backend):
    folder = repo / "tests/runtime/stored/format-2"
    detector = Detector(folder, backend=backend)
    for name, score in json.loads((folder / "scores.json").read_text())[backend].items():
        found = detector.check(folder.with_name("format-1") / name).score
        assert found == pytest.approx(score, abs=min(0.02, score / 2))


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_bundled_scores_on_the_samples_are_pinned(repo, backend):
    """In log-odds, which hide nothing near 0 or 1. The room is for other CPUs' kernels."""
    check = Detector(backend=backend).check
    pinned = json.loads((repo / "tests/runtime/bundled-scores.json").read_text())[backend]
    scores = np.array([[check(repo / "samples" / name).score, pinned[name]] for name in pinned])
    found, expected = np.log(scores / (1 - scores)).T
    assert len(found) == 8
    assert found == pytest.approx(expected, abs=0.1)


def test_bundled_files_stay_under_20_megabytes():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 20_000_000
    assert (BUNDLED / "model.json").stat().st_size < 20_000


@pytest.mark.parametrize(
    ("backend", "name"), [("onnx", "TensorrtExecutionProvider"), ("tflite", "libedgetpu.so.1")]
)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_missing_accelerator_is_an_error(backend, name):
    with pytest.raises(EdgepadError, match=name):
        Detector(backend=backend, accelerators=[name])


def test_without_litert_the_extra_is_named(monkeypatch):
    for package in ("ai_edge_litert", "tflite_runtime"):
        monkeypatch.setitem(sys.modules, f"{package}.interpreter", None)
    with pytest.raises(EdgepadError, match=r"\[tflite\]"):
        Detector(backend="tflite")


def test_tflite_runtime_serves_where_litert_is_absent(monkeypatch, drawn_eye):
    from ai_edge_litert.interpreter import Interpreter

    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    monkeypatch.setitem(
        sys.modules, "tflite_runtime.interpreter", SimpleNamespace(Interpreter=Interpreter)
    )
    assert Detector(backend="tflite").check(drawn_eye).is_live


def test_sessions_share_their_weights_but_not_their_buffers():
    folder = ModelFolder.open()
    first, second = (
        Runtime().open(folder.read(folder.spec.classifier.files["onnx"])) for _ in "ab"
    )
    assert first._session is second._session
    first.input[:], second.input[:] = 0, 200
    assert not np.array_equal(first.run()[0], second.run()[0])


def test_idle_threads_do_not_spin():
    folder = ModelFolder.open()
    session = Runtime(threads=2).open(folder.read(folder.spec.classifier.files["onnx"]))
    options = session._session.get_session_options()
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert (options.intra_op_num_threads, options.inter_op_num_threads) == (2, 1)


@pytest.mark.parametrize("name", ["locator", "inspector", "classifier"])
def test_quantization_is_static_with_7_bit_weights(name):
    onnx = pytest.importorskip("onnx")
    graph = onnx.load(BUNDLED / f"{name}.onnx").graph
    assert not {"ConvInteger", "DynamicQuantizeLinear"} & {node.op_type for node in graph.node}
    weights = [
        onnx.numpy_helper.to_array(item) for item in graph.initializer if len(item.dims) == 4
    ]
    assert len(weights) == sum(node.op_type == "Conv" for node in graph.node)
    assert all(array.dtype == np.int8 and abs(array.astype(int)).max() <= 64 for array in weights)


def test_scores_hold_on_a_cpu_without_vnni(repo):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("needs qemu-user on x86-64")
    code = (
        "import sys, edgepad\n"
        "for backend in 'onnx', 'tflite':\n"
        "    print(*(d.score for d in map(edgepad.Detector(backend=backend).check, sys.argv[1:])))"
    )
    command = [sys.executable, "-c", code, *repo.glob("samples/[ls]*/**/*.png")]
    native, emulated = (
        np.array(subprocess.check_output([*prefix, *command]).split(), float)
        for prefix in ([], ["qemu-x86_64", "-cpu", "Haswell"])
    )
    assert len(native) == 16
    assert emulated == pytest.approx(native, abs=0.03)
