"""Mounted cameras, the caller's circle, and PIL images and open files."""

import io
import json
import math

import cv2
import numpy as np
import pytest
from PIL import Image

from edgepad import Frame
from edgepad.cli import main
from edgepad.decision import Iris, Judgement, Verdict
from edgepad.images import Picture
from edgepad.location import Lids, Location
from edgepad.locator import Locator
from edgepad.model import ModelFolder
from edgepad.mounting import FLIPS, ROTATIONS, Mounting


def as_mounted(upright, rotate, flip):
    """What a camera gives whose mounting makes `upright` of it."""
    flipped = np.flip(upright, int(flip == "horizontal")) if flip else upright
    return np.pad(np.rot90(flipped, rotate // 90), ((30, 5), (70, 9)))


@pytest.mark.parametrize("flip", [None, *FLIPS])
@pytest.mark.parametrize("rotate", ROTATIONS)
def test_any_mounting_gives_the_upright_verdict_in_the_cameras_pixels(
    detector, live_frame, rotate, flip
):
    plain, own = detector.check(live_frame), as_mounted(live_frame, rotate, flip)
    mounting = Mounting(
        region=(70, 30, own.shape[1] - 79, own.shape[0] - 35), rotate=rotate, flip=flip
    )
    assert np.array_equal(mounting.upright(Picture(own)).pixels, live_frame)
    marked = np.zeros_like(live_frame)
    marked[int(plain.iris.y), int(plain.iris.x)] = 1
    ((row, column),) = np.argwhere(as_mounted(marked, rotate, flip))

    decision = detector.check(Frame(own, "", mounting=mounting))
    assert (decision.verdict, decision.score) == ("live", plain.score)
    assert decision.iris == pytest.approx((column + 0.5, row + 0.5, plain.iris.r), abs=0.51)
    assert detector.check(Frame(own, "", mounting=mounting), iris=decision.iris).is_live
    there = mounting.to_upright(Iris(80, 40, 5), own)
    assert mounting.to_camera(Judgement(Verdict.LIVE, iris=there), own).iris == (80, 40, 5)


def test_a_region_must_lie_in_the_frame(detector, live_frame):
    assert detector.check(Frame(live_frame, "", mounting=Mounting(region=(0, 0, 640, 480)))).is_live
    decision = detector.check(Frame(live_frame, "", mounting=Mounting(region=(1, 0, 640, 480))))
    assert (decision.reason, "641,480" in decision.detail) == ("unreadable", True)


def test_capture_takes_a_mounting_for_files_and_sensors(live_frame, tmp_path, capsys):
    own = as_mounted(live_frame, 90, "vertical")
    cv2.imwrite(file := str(tmp_path / "a.png"), np.dstack([own // 3, own, own // 2]))
    flags = ["--rotate", "90", "--flip", "vertical", "--region", "70,30,480,640"]
    sensor = ["--sensor", "replay", "-o", f"path={file}", "--no-presentations"]
    options = ["-orotate=90", "-oflip=vertical", "-oregion=70,30,480,640", "-otinted=true"]
    for arguments, told in (
        (["--replay", file, *flags], "colour"),
        (["--replay", file, *flags, "--tinted", "--save", str(tmp_path / "kept")], "live"),
        ([*sensor, *flags, "--tinted"], "live"),
        ([*sensor, *options], "live"),
    ):
        assert main(["capture", *arguments]) == 0
        line = json.loads(capsys.readouterr().out)
        assert (line["reason"] or line["verdict"]) == told
    (saved,) = (tmp_path / "kept").iterdir()
    assert np.array_equal(cv2.imread(str(saved), cv2.IMREAD_GRAYSCALE), live_frame)


@pytest.mark.parametrize(
    "option", ["rotate=45", "flip=both", "region=1,2,3", "region=0,0,0,9", "region=-1,0,9,9"]
)
def test_a_bad_mounting_is_named(option, capsys):
    assert main(["capture", "--sensor", "replay", "-opath=.", "-o", option]) == 2
    assert option.split("=")[0] in capsys.readouterr().err


def test_the_callers_circle_picks_one_eye_of_two(detector, live_frame, spoof_frame):
    both = np.hstack([live_frame, spoof_frame])
    live, spoof = (eye.iris for eye in detector.check(both).eyes)
    for check in (detector.check, detector.stream().check):
        assert check(both).verdict == "spoof"
        rough = check(both, iris=(live.x + 6, live.y - 6, 1.05 * live.r))
        assert (rough.verdict, len(rough.eyes)) == ("live", 1)
        assert math.dist(rough.iris, live) < 0.15 * live.r
        assert check(both, iris=spoof).verdict == "spoof"


def test_a_circle_with_no_iris_in_it_is_undecided(detector, live_frame):
    x, y, r = detector.check(live_frame).iris
    wrong = [(60, 60, 50), (x + r, y, r), (x, y, r / 3), (x, y, 2 * r), (x, y, 1e9), (x, y, 1e-9)]
    for circle in [*wrong, (-5, y, r), (1e300, y, r)]:
        assert detector.check(live_frame, iris=circle).reason == "no-iris", circle
    for circle in [
        (x, y),
        (x, y, 0),
        (x, y, -r),
        (math.nan, y, r),
        (x, y, math.inf),
        5,
        (x, y, None),
    ]:
        decision = detector.check(live_frame, iris=circle)
        assert (decision.reason, "x,y,r" in decision.detail) == ("unreadable", True)


def test_an_inspector_must_find_the_iris_where_the_caller_says(detector, live_frame):
    class Inspector:
        def inspect(self, pixels, guess):
            return Location(self.presence, iris, iris, Lids(1, 1))

    iris = Iris(320, 240, 100)
    locator = Locator.open(ModelFolder.open(None), detector._runtime)
    locator._inspector = inspector = Inspector()
    inspector.presence = 1.0
    assert locator.confirm(live_frame, Iris(340, 240, 100)).iris == iris
    assert locator.confirm(live_frame, Iris(420, 240, 100)) is None
    inspector.presence = 0.0
    assert locator.confirm(live_frame, iris) is None


def test_pil_images_and_binary_files(detector, repo):
    path = repo / "samples/live/drawn-1.png"
    score = detector.check(path).score
    with Image.open(path) as image, open(path, "rb") as file, open(path) as text:
        inverted = image.point(lambda grey: 255 - grey)
        inverted.putpalette([255 - index for index in range(256) for _ in "rgb"])
        for given in (image, image.convert("RGBA"), inverted, file, io.BytesIO(path.read_bytes())):
            assert detector.check(given).score == score
        assert "'rb'" in detector.check(text).detail
        assert "empty" in detector.check(file).detail
    with Image.open(io.BytesIO(path.read_bytes()[:9000])) as cut:
        assert [detector.check(bad).reason for bad in (file, cut)] == ["unreadable"] * 2
