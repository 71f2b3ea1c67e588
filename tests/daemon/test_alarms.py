import os
import shutil
import time
import uuid

import numpy as np
import pytest

from edgepad import Frame
from edgepad.daemon.config import read_config
from edgepad.daemon.detectors import Detectors
from edgepad.daemon.history import History
from edgepad.images import read_picture
from edgepad.outputs.alarms import AlarmPictures
from edgepad.outputs.settings import AlarmSettings
from tests.rig import wait_for

TOKEN = "0123456789abcdef"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
SITE = '[log]\npath = "log"\n[http]\ntoken_file = "token"\n[[door]]\nname = "gate"\n'
ALARMS = '[alarms]\npath = "alarms"\n'


def keep(folder, count, side=200, **limits):
    pictures = AlarmPictures(AlarmSettings(folder, **limits))
    ids = [str(uuid.uuid4()) for _ in range(count)]
    for id in ids:
        pictures.keep(id, Frame(np.random.default_rng(0).integers(0, 256, (side, side), "u1"), ""))
    pictures.start()
    pictures.stop()
    pictures.join()
    return pictures, ids


def test_pictures_are_kept_within_their_age_and_size_and_no_other_file_is_touched(tmp_path):
    (tmp_path / "mine.png").write_bytes(bytes(200_000))
    os.utime(tmp_path / "mine.png", (0, 0))
    _, (oldest, old) = keep(tmp_path, 2, max_bytes=100_000)
    os.utime(tmp_path / f"{oldest}.png", (time.time() - 500,) * 2)
    pictures, (new,) = keep(tmp_path, 1, max_bytes=100_000, max_age=1000)
    assert {path.stem for path in tmp_path.iterdir()} == {"mine", old, new}

    os.utime(tmp_path / f"{old}.png", (time.time() - 1001,) * 2)
    assert [bool(pictures.find(id)) for id in (new, old, "mine")] == [True, False, False]
    pictures, _ = keep(tmp_path, 1, side=400, max_bytes=100_000, max_age=1000)
    assert {path.stem for path in tmp_path.iterdir()} == {"mine", new}
    assert (pictures.dropped, "raise max_bytes" in pictures.problem) == (1, True)


def test_a_folder_that_fails_is_a_problem_only_until_it_is_mended(tmp_path):
    pictures = AlarmPictures(AlarmSettings(folder := tmp_path / "alarms", max_age=1))
    folder.write_text("in the way")
    pictures.start()
    wait_for(lambda: pictures.problem)
    folder.unlink()
    wait_for(lambda: not pictures.problem)
    pictures.stop()


def test_only_32_pictures_wait_for_the_disk(tmp_path):
    assert (keep(tmp_path, 33, side=8)[0].dropped, len(os.listdir(tmp_path))) == (1, 32)


def test_an_alarm_can_be_explained(daemon, described, live_frame, lens_frame):
    (daemon.folder / "token").write_text(TOKEN)
    daemon.start(SITE)
    unkept = daemon.present("gate", lens_frame)["id"]
    assert daemon.ask(f"/v1/presentations/{unkept}/picture", **BEARER).status == 403

    assert not daemon.reload("[modle]")
    config = SITE + "threshold = 0.45\n" + ALARMS + daemon.camera("two", "live+lens")
    assert daemon.reload(config)
    (video,) = wait_for(lambda: daemon.logged("presentation")[1:])
    others = [unkept, daemon.present("gate", live_frame)["id"], "..%2Ftoken"]
    still = daemon.present("gate", lens_frame)
    for alarm in (video, still):
        route, file = f"/v1/presentations/{alarm['id']}/picture", f"alarms/{alarm['id']}.png"
        wait_for((daemon.folder / file).exists)
        assert (daemon.folder / file).stat().st_mode & 0o777 == 0o600
        assert daemon.ask(route).status == 401
        pixels = read_picture(daemon.ask(route, **BEARER).body).pixels
        assert np.abs(pixels.astype(int) - lens_frame).mean() < 2
    assert len(os.listdir(daemon.folder / "alarms")) == 2
    assert {daemon.ask(f"/v1/presentations/{id}/picture", **BEARER).status for id in others} == {
        404
    }

    wait_for(lambda: len(daemon.logged("action")) == 2)
    start, refused, taken, *views = daemon.logged("start", "reload", "action")
    assert start["cameras"] == {"gate": {"model": still["model"], "threshold": 0.5}}
    assert "modle" in refused["error"] and taken["error"] is None
    assert taken["settings"]["doors"][0]["threshold"] == 0.45
    assert [view["presentation"] for view in views] == [video["id"], still["id"]]
    assert [line["threshold"] for line in daemon.logged("presentation")] == [0.5, 0.5, 0.45, 0.45]
    assert TOKEN not in (daemon.folder / "log").read_text()

    daemon.close()
    daemon.start(SITE + ALARMS)
    listed = daemon.ask("/v1/presentations?camera=gate&verdict=spoof").json()["presentations"]
    assert [(p["id"], p["picture"]) for p in listed] == [(still["id"], True), (unkept, False)]
    described("Past", listed[0])
    assert len(daemon.ask("/v1/presentations?limit=3").json()["presentations"]) == 3
    for bad in ("limit=1001", "limit=0", "verdict=maybe"):
        assert daemon.ask(f"/v1/presentations?{bad}").status == 400


@pytest.mark.parametrize(
    ("version", "thresholds"), [(1, [None, None]), (2, [0.45, 0.45, 0.5, 0.5])]
)
def test_a_stored_log_of_each_format_still_opens(repo, tmp_path, version, thresholds):
    stored = repo / f"tests/daemon/format-{version}/decisions.jsonl"
    (tmp_path / "log").write_bytes(b'{"format": 1, "ki\n\xff\n' + stored.read_bytes())
    entries = History(tmp_path / "log").newest(50, None, None)
    assert [entry.threshold for entry in entries] == thresholds
    assert entries[0].attack == "textured-lens"


def test_each_camera_has_its_model_and_threshold_and_a_folder_is_loaded_once(
    daemon, repo, monkeypatch, live_frame
):
    shutil.copytree(repo / "tests/runtime/stored/format-1", daemon.folder / "old")
    (daemon.folder / "link").symlink_to("old")
    own = 'model = "old"\n[[door]]\nname = "b"\nmodel = "link"\nthreshold = 0.2\n'
    config = '[model]\nthreshold = 0.4\n[[door]]\nname = "a"\n' + own + '[[door]]\nname = "c"\n'
    daemon.start(config + daemon.camera("d", "live"))
    answers = [daemon.present(door, live_frame) for door in "abc"]
    answers.append(daemon.ask("/v1/check?door=b", live_frame.tobytes()).json())
    assert [answer["threshold"] for answer in answers] == [0.4, 0.2, 0.4, 0.2]
    old, default = answers[0]["model"], answers[2]["model"]
    assert old != default and [answer["model"] for answer in answers] == [old, old, default, old]

    assert not daemon.reload(config + daemon.camera("d", "live") + 'model = "none"\n')
    assert "stay: d: " in daemon.ask("/healthz").json()["problems"][-1]
    assert daemon.reload(config + daemon.camera("d", "live") + 'model = "old"\nthreshold = 0.3\n')
    wait_for(lambda: daemon.metric("edgepad_frame_score_count", camera="d", model=old))
    assert daemon.metric("edgepad_threshold", camera="d", model=old) == 0.3
    assert "camera d: connecting" not in daemon.journal and daemon.journal.count("d: running") == 1

    monkeypatch.chdir(daemon.folder)
    daemon.config.write_text(config)
    detectors = Detectors(read_config(daemon.config))
    a, b, c = (detector._idle for detector in detectors.by_name.values())
    assert a is b and c is detectors.default._idle and a is not c
