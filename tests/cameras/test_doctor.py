import shutil

import pytest

from edgepad.cli import main
from edgepad.model import BUNDLED
from edgepad_drivers import irishield, v4l2


@pytest.fixture
def doctor(capsys, monkeypatch, tmp_path):
    # The machine's own cameras stay out of it.
    monkeypatch.setattr(irishield, "usb_nodes", list)
    monkeypatch.setattr(v4l2, "_STABLE_FOLDERS", [tmp_path])

    def run(*arguments):
        status = main(["doctor", *map(str, arguments)])
        lines = capsys.readouterr().out.splitlines()
        return status, "\n".join(lines), [line for line in lines if line.startswith("FAIL")]

    return run


@pytest.fixture
def install(tmp_path, monkeypatch):
    def add(name, entry_points=""):
        info = tmp_path / f"{name.replace('-', '_')}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(entry_points)
        monkeypatch.syspath_prepend(tmp_path)

    return add


def test_a_sound_machine(doctor, detector, tmp_path):
    (tmp_path / "usb-ir-video-index0").touch()
    status, text, failures = doctor()
    assert (status, failures) == (0, [])
    assert f"{detector.model} gives its known answer" in text
    assert "terms: research and evaluation only" in text
    assert "lineage: a classifier from imagenet" in text
    assert f"v4l2: found {tmp_path}/usb-ir-video-index0" in text


def test_two_flavours_of_opencv_are_named(doctor, install):
    install("opencv-python")
    status, _, (failure,) = doctor()
    assert status == 1
    assert "pip uninstall opencv-python-headless opencv-python &&" in failure


def test_a_damaged_model(doctor, tmp_path):
    model = shutil.copytree(BUNDLED, tmp_path / "model")
    next(model.glob("*.onnx")).write_bytes(b"junk")
    assert "does not match its hash" in doctor("--model", model)[2][0]


def test_a_camera_without_access(doctor, tmp_path):
    (tmp_path / "usb-ir-video-index0").symlink_to("gone")
    assert "may not open" in doctor()[2][0]


def test_a_broken_driver_hides_no_other(doctor, install):
    install("broken", "[edgepad.cameras]\nbroken = no_such_module:Camera\n")
    _, text, (failure,) = doctor()
    assert "no_such_module" in failure
    assert "v4l2: none" in text


def test_a_named_sensor_is_tried(doctor, tmp_path, png, noise):
    (tmp_path / "a.png").write_bytes(png(noise()))
    assert "replay answers: 1 captures" in doctor("--sensor", "replay", "-o", f"path={tmp_path}")[1]
    assert "no device at" in doctor("--sensor", "v4l2", "-o", f"path={tmp_path}/gone")[2][0]
