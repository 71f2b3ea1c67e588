import os
import shutil

import cv2
import numpy as np
import pytest

from edgepad.cameras import Capture, Fault, FaultKind, FeedState
from edgepad.images import read_picture
from edgepad_drivers import watch
from edgepad_drivers.profiles import scrub


@pytest.fixture
def watching(feeds, until, tmp_path):
    def begin(sensor="watch", **options):
        feed = feeds(sensor, **{"path": tmp_path, "settle": 0.02, **options})
        until(lambda: feed.state is FeedState.RUNNING)
        return feed

    return begin


def test_a_file_written_in_halves_comes_once_and_whole(
    watching, take, noise, png, tmp_path, monkeypatch
):
    monkeypatch.setattr(watch, "_PATIENCE_S", 60)
    feed, content = watching(), png(noise())
    with open(tmp_path / "a.png", "wb", buffering=0) as file:
        file.write(content[:1500])
        assert feed.next(0.3) is None
        file.write(content[1500:])
    (frame,) = take(feed).frames
    assert (frame.image == noise()).all()
    assert (frame.source, frame.replayed) == (str(tmp_path / "a.png"), False)
    assert feed.next(0.2) is None


def test_temporary_and_other_files_are_passed_over(watching, take, noise, png, tmp_path):
    feed = watching()
    for name in ("a.png.part", ".b.png", "c.TMP", "~d.png"):
        (tmp_path / name).write_bytes(png(noise()))
    (tmp_path / "log.txt").write_text("hello")
    assert feed.next(0.3) is None
    (tmp_path / "a.png.part").rename(tmp_path / "a.png")
    assert take(feed).frames[0].source.endswith("a.png")


@pytest.mark.parametrize(("glob", "name"), [("*", "1.png"), ("latest*", "latest.png")])
def test_a_link_to_the_latest_file_is_no_second_capture(
    watching, take, noise, png, tmp_path, glob, name
):
    feed = watching(glob=glob)
    (tmp_path / "1.png").write_bytes(png(noise()))
    (tmp_path / "latest.png").symlink_to("1.png")
    assert take(feed).frames[0].source == str(tmp_path / name)
    assert feed.next(0.2) is None


def test_each_page_of_a_file_is_a_frame_of_its_capture(watching, take, noise, tmp_path):
    feed, pages = watching(), [noise(1), noise(2), noise(3)]
    (tmp_path / "a.tif").write_bytes(cv2.imencodemulti(".tif", pages)[1].tobytes())
    assert np.array_equal([frame.image for frame in take(feed).frames], pages)


def test_a_burst_loses_nothing_and_keeps_its_order(watching, take, noise, png, tmp_path):
    feed = watching()
    (tmp_path / "sub").mkdir()
    for number in range(100):
        (tmp_path / "sub" / f"{number}.png").write_bytes(png(noise(number)))
    assert all((take(feed).frames[0].image == noise(number)).all() for number in range(100))


def test_a_bad_file_is_reported_once_and_may_be_overwritten(
    watching, take, noise, png, tmp_path, monkeypatch
):
    monkeypatch.setattr(watch, "_PATIENCE_S", 0.1)
    feed, path = watching(), tmp_path / "latest.png"
    path.write_bytes(b"junk")
    fault = take(feed)
    assert (fault.kind, fault.source, feed.next(0.3)) == (FaultKind.UNREADABLE, str(path), None)
    for seed in (1, 2):
        path.write_bytes(png(noise(seed)))
        assert (take(feed, Capture).frames[0].image == noise(seed)).all()


def test_files_from_before_the_watch_open_no_door(watching, take, noise, png, tmp_path):
    for seed, name in enumerate(["old.png", "recent.png"]):
        (tmp_path / name).write_bytes(png(noise(seed)))
    os.utime(tmp_path / "old.png", (0, 0))
    os.utime(tmp_path / "recent.png", (2**32, 2**32))
    feed = watching()
    (frame,) = take(feed).frames
    assert (os.path.basename(frame.source), frame.replayed) == ("recent.png", True)
    assert feed.next(0.2) is None


def test_a_folder_that_goes_and_returns(watching, take, noise, png, tmp_path):
    folder = tmp_path / "share"
    folder.mkdir()
    feed = watching(path=folder)
    (folder / "1.png").write_bytes(png(noise(1)))
    assert not take(feed).frames[0].replayed
    away = folder.rename(tmp_path / "away")
    assert take(feed, Fault).kind is FaultKind.ABSENT
    (away / "2.png").write_bytes(png(noise(2)))
    away.rename(folder)
    (frame,) = take(feed).frames
    assert (os.path.basename(frame.source), frame.replayed) == ("2.png", True)


def test_a_share_mounted_over_the_folder_opens_no_door(watching, take, noise, png, tmp_path):
    for name in ("mount-point", "share"):
        (tmp_path / name).mkdir()
    feed = watching(path=tmp_path / "mount-point")
    (tmp_path / "share/1.png").write_bytes(png(noise()))
    (tmp_path / "share").replace(tmp_path / "mount-point")
    assert take(feed).frames[0].replayed


def test_a_file_that_came_during_a_stall_opens_no_door(noise, png, tmp_path, monkeypatch):
    captures = watch.Watch(path=tmp_path, settle=0.01).captures()
    assert next(captures) is None
    (tmp_path / "1.png").write_bytes(png(noise()))
    monkeypatch.setattr(watch, "_BLIND_S", 0.01)
    assert next(filter(None, captures)).frames[0].replayed


def test_glob_and_eye_names(watching, take, noise, png, tmp_path):
    eyes = {"nd1S04261sam1left1.png": "left", "7_R.PNG": "right", "bright.png": None}
    feed = watching(glob="*.png")
    for seed, name in enumerate(["face.bmp", *eyes]):
        (tmp_path / name).write_bytes(png(noise(seed)))
    frames = [take(feed).frames[0] for _ in eyes]
    assert {os.path.basename(frame.source): frame.eye for frame in frames} == eyes


def test_a_profile_joins_the_files_of_one_capture(watching, take, noise, png, tmp_path):
    feed = watching("lg4000", pair_within=20)
    for seed, name in enumerate(["left1", "left2", "right1", "right2"]):
        (tmp_path / f"{name}.png").write_bytes(png(noise(seed)))
    capture = take(feed)
    assert [frame.eye for frame in capture.frames] == ["left", "left", "right", "right"]
    assert capture.still


def test_one_bad_file_voids_its_capture(watching, take, noise, png, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "_PATIENCE_S", 0.5)
    feed = watching("ad100", pair_within=0.1)
    (tmp_path / "right.png").write_bytes(b"junk")
    (tmp_path / "left.png").write_bytes(png(noise()))
    assert take(feed).kind is FaultKind.UNREADABLE
    assert feed.next(0.4) is None


@pytest.mark.parametrize(("sensor", "files"), [("lg4000", "*/lg4000-*"), ("ad100", "live/nd-*")])
def test_profiles_remove_the_cameras_marks_and_keep_the_eye(
    watching, take, data, tmp_path, sensor, files
):
    feed, paths = watching(sensor, pair_within=0.02), sorted((data / "field").glob(files))
    assert len(paths) >= 4
    for path in paths:
        shutil.copyfile(path, tmp_path / path.name)
    frames = []
    while len(frames) < len(paths):
        frames += take(feed, Capture).frames
    for frame in frames:
        before, after = read_picture(frame.source).pixels, frame.image
        assert (after[60:420, 60:560] == before[60:420, 60:560]).all()
        assert (after[0] == after[1]).all()
        assert not any(
            np.ptp(edge) == 0 and edge[0] in (128, 192)
            for edge in (after[0], after[-1], after[:, 0], after[:, -1])
        )
        if sensor == "ad100":
            assert (before[468:478] == 56).sum() > 400
            assert (after[468:478] == after[465]).all()


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_flat_frame_survives_scrubbing(grey):
    assert (scrub(np.full((480, 640), grey, np.uint8), 128, 14) == grey).all()
