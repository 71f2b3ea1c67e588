import io
import logging
import select
import shutil
import signal
import socket
import time

import cv2
import pytest

from edgepad.daemon import journal
from edgepad.model import BUNDLED
from tests.rig import wait_for
from tests.rig.daemon import Client

# Runs the daemon with a model that blocks while the file `block` exists.
BLOCKABLE = """
import os, sys, time
from edgepad import Detector, cli
from edgepad.daemon import site
site.STALL_S = 1
check = Detector.check
def blockable(self, frame):
    while os.path.exists("block"):
        time.sleep(0.05)
    return check(self, frame)
Detector.check, Detector.stream = blockable, lambda self, **_: self
sys.exit(cli.main())
"""


def told(listener, camera="door"):
    return [p["reason"] or p["verdict"] for p in listener.presentations if p["camera"] == camera]


def test_each_camera_gives_one_verdict_a_look_and_nothing_is_sent_again(daemon, listen):
    daemon.start(daemon.camera("door") + daemon.camera("gate") + daemon.camera("dead", "hang"))
    listener = listen()
    daemon.show("door", "live")
    daemon.show("gate", "spoof")
    wait_for(lambda: told(listener) and told(listener, "gate"))
    daemon.show("gate", "live")
    seen = daemon.metric("edgepad_frames_total", camera="gate", verdict="live")
    late = listen()
    wait_for(lambda: daemon.metric("edgepad_frames_total", camera="gate") > seen + 40)
    assert (told(listener), told(listener, "gate")) == (["live"], ["spoof"])
    assert late.presentations == []
    assert [state["camera"] for state in late.states[:3]] == ["door", "gate", "dead"]


def test_a_camera_that_fails_is_reported_and_comes_back(daemon, listen):
    daemon.start(daemon.camera("door\x1b[2J", "unplug"))
    listener = listen()
    wait_for(lambda: "unplugged" in str(daemon.ask("/healthz").json()["problems"]))
    assert (daemon.ask("/healthz").status, daemon.metric("edgepad_camera_up")) == (503, 0)
    daemon.show("door\x1b[2J", "live")
    assert wait_for(lambda: listener.presentations)[0]["verdict"] == "live"
    assert (daemon.ask("/healthz").status, daemon.metric("edgepad_camera_up")) == (200, 1)
    assert listener.states[-1]["state"] == "running"
    assert (daemon.journal.count("unplugged"), "\x1b" in daemon.journal) == (1, False)


def test_it_says_why_it_waits(daemon, listen):
    daemon.start("[presentation]\nframes = 100\n" + daemon.camera("door", "live", fps=5))
    listener = listen()
    wait_for(lambda: "keep looking into the camera" in [state["hint"] for state in listener.states])
    wait_for(lambda: daemon.metric("edgepad_frames_total") > 1)
    daemon.show("door", "idle")
    assert wait_for(lambda: told(listener)) == ["too-brief"]


def test_a_recording_opens_no_door_and_makes_no_person_wait(
    daemon, listen, live_frame, spoof_frame
):
    (daemon.folder / "recording").mkdir()
    for name, frame in (("1", live_frame), ("2", spoof_frame)):
        cv2.imwrite(str(daemon.folder / f"recording/{name}.png"), frame)
    fallback = 'fallback_replay = "recording"\nfallback_fps = 30\n'
    policy = "[presentation]\nback_off = 3600\nmax_back_off = 3600\nforget_after = 3600\n"
    daemon.start(policy + daemon.camera("door", "unplug") + fallback)
    listener = listen()
    wait_for(lambda: told(listener).count("spoof") >= 3)
    assert all(p["replayed"] and p["verdict"] != "live" for p in listener.presentations)
    daemon.show("door", "live")
    wait_for(lambda: "live" in told(listener))


def test_a_listener_that_stops_reading_is_cut_off_alone(daemon, listen, closed, live_frame):
    cv2.imwrite(str(daemon.folder / "tiny.png"), live_frame[:16, :16])
    flood = '[[camera]]\nsensor = "replay"\npath = "tiny.png"\nloop = true\nfps = 1000\n'
    daemon.start(flood + daemon.camera("door"))
    stuck, listener = closed(Client(daemon.socket)), listen()
    stuck.request("GET", "/v1/events")
    hung_up = select.poll()
    hung_up.register(stuck.sock, select.POLLHUP)
    wait_for(lambda: hung_up.poll(0))
    daemon.show("door", "live")
    assert wait_for(lambda: told(listener)) == ["live"]


def test_a_reload_takes_what_is_good_and_keeps_the_old_otherwise(daemon, listen):
    shutil.copytree(BUNDLED, daemon.folder / "model")
    camera = daemon.camera("door")
    daemon.start(camera)
    listener = listen()

    good = f'[model]\npath = "model"\nthreshold = 0.45\n{camera}'
    assert daemon.reload(good + daemon.camera("gate"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        (daemon.folder / "token").write_text("t" * 16)
        port = f'[http]\ntoken_file = "token"\nport = {taken.getsockname()[1]}\n'
        for bad in ("[model]\ntreshold = 0.1", "[model", '[log]\npath = "."', port):
            assert not daemon.reload(bad)
    for network in (daemon.folder / "model").glob("*.onnx"):
        network.write_bytes(b"damaged")
    assert not daemon.reload(good)
    assert "treshold" in daemon.journal and "Traceback" not in daemon.journal

    status = daemon.ask("/v1/status").json()
    assert (status["threshold"], len(status["cameras"])) == (0.45, 2)
    daemon.show("door", "live")
    assert wait_for(lambda: told(listener)) == ["live"]
    assert daemon.reload("")
    assert daemon.ask("/v1/status").json()["cameras"] == []
    wait_for(lambda: [state["state"] for state in listener.states[-2:]] == ["ended"] * 2)


def test_a_reload_does_not_release_a_held_spoof(daemon, listen):
    policy = "[presentation]\nleave_after = 60\n"
    daemon.start(policy + daemon.camera("door"))
    listener = listen()
    daemon.show("door", "spoof")
    wait_for(lambda: told(listener))
    assert daemon.reload(policy + daemon.camera("door", "live", fps=100))
    wait_for(lambda: daemon.metric("edgepad_frames_total", verdict="live") > 40)
    assert told(listener) == ["spoof"]


@pytest.mark.parametrize("worker", ["camera", "http"])
def test_a_blocked_model_starves_the_watchdog_and_sigterm_still_works(daemon, closed, worker):
    systemd = closed(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    address = str(daemon.folder / "notify")
    systemd.bind(address if worker == "camera" else f"\0{address}")
    systemd.settimeout(60)
    daemon.start(
        daemon.camera("door") if worker == "camera" else "",
        ["-c", BLOCKABLE],
        NOTIFY_SOCKET=address if worker == "camera" else f"@{address}",
        WATCHDOG_USEC="400000",
    )
    assert systemd.recv(99).startswith(b"READY=1")
    assert systemd.recv(99) == b"WATCHDOG=1"

    (daemon.folder / "block").touch()
    if worker == "http":
        closed(Client(daemon.socket)).request("POST", "/v1/check?width=1&height=1", b"1")
    wait_for(lambda: "stalled" in str(daemon.ask("/healthz").json()))
    systemd.settimeout(0.5)
    with pytest.raises(TimeoutError):
        for _ in range(1000):
            systemd.recv(99)
            assert daemon.process.poll() is None
    daemon.process.terminate()
    assert daemon.process.wait(60) == 0
    assert systemd.recv(99) == b"STOPPING=1"


def test_a_default_run_writes_no_image_and_cleans_up(daemon, listen, tmp_path, live_frame):
    config = '[log]\npath = "log"\n' + daemon.camera("door")
    before = set(daemon.folder.rglob("*"))
    daemon.start(config, HOME=str(tmp_path), TMPDIR=str(tmp_path))
    listener = listen()
    daemon.show("door", "spoof")
    wait_for(lambda: told(listener))
    daemon.ask("/v1/check", live_frame.tobytes())
    daemon.process.send_signal(signal.SIGINT)
    assert daemon.process.wait(60) == 0
    written = {*daemon.folder.rglob("*"), *tmp_path.rglob("*")} - before
    assert {path.name for path in written if path.is_file()} == {"edgepad.toml", "journal", "log"}
    start, *verdicts = (daemon.folder / "log").read_bytes().splitlines(keepends=True)
    assert (b'"kind": "start"' in start, len(start) < 1500) == (True, True)
    assert len(b"".join(verdicts)) < 1500
    assert not daemon.socket.exists()


def test_a_running_daemons_socket_and_other_files_are_never_replaced(bare, edgepad, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for path in (bare.socket, tmp_path / "notes"):
        result = edgepad("serve", "--socket", path)
        assert (result.returncode, "--socket" in result.stderr) == (2, True)
    assert (tmp_path / "notes").read_text() == "mine"
    assert bare.ask("/healthz").status == 200


def test_ten_thousand_failures_make_few_lines_and_are_counted(monkeypatch):
    now, text = time.monotonic(), io.StringIO()
    monkeypatch.setattr(journal, "monotonic", lambda: now)
    log = logging.Logger("camera door")
    log.addHandler(handler := journal.Journal())
    handler.setStream(text)
    for number in range(10_001):
        now += 301 * (number == 10_000)
        log.warning("failure %d", number)
    lines = text.getvalue().splitlines()
    assert lines[9:] == [
        "camera door: failure 9",
        "camera door: failure 10000 (9,990 like it were left out)",
    ]
