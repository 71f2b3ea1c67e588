import csv
import dataclasses
import io
import json
import operator
import os
import pty
import re
import signal
import subprocess
import sys
import termios
import time
from functools import partial

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgepad import Decision, EdgepadError, Frame, Verdict
from edgepad.cameras import CameraError, Capture, registry
from edgepad.cameras.saving import DECISION_KEY
from edgepad.cli.capture import progress
from edgepad.formats import containers
from edgepad.images import read_picture
from edgepad.presentations.sightings import Sighting
from edgepad.profiler import Profiler
from edgepad.workers import map_batches, process_pool
from tests.rig.camera import retaken

FIELDS = Decision("", Verdict.UNDECIDED).to_dict().keys()


def names(lines, root):
    return [os.path.relpath(line["source"], root) for line in lines]


def column(lines, key="verdict"):
    return [line[key] for line in lines]


def jittered(frame, count):
    return [retaken(frame) for _ in range(count)]


@pytest.fixture
def folder(tmp_path, png, noise):
    def fill(*files, image=None):
        for name in files:
            path = tmp_path / "in" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(png(noise() if image is None else image))
        return tmp_path / "in"

    return fill


@pytest.fixture
def sensor(monkeypatch):
    """Makes a generator function the driver of every sensor name."""

    def install(captures):
        driver = dataclasses.make_dataclass(
            "Driver", [], namespace={"captures": staticmethod(captures)}
        )
        monkeypatch.setattr(registry, "load_driver", lambda _: driver)

    return install


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_the_main_job(capture, folder, live_frame, spoof_frame, backend):
    if backend == "tflite":
        pytest.importorskip("ai_edge_litert")
    folder("1.png", image=live_frame)
    status, lines, err = capture(
        "--replay", folder("2.png", image=spoof_frame), "--backend", backend, "--profile"
    )
    assert (status, column(lines), column(lines, "replayed")) == (0, ["live", "spoof"], [False] * 2)
    assert lines[0].keys() == FIELDS
    assert re.search(r"p50 +p95 +p99 +max\n.*\ntotal +2 .*2 frames in .* frames/s", err, re.DOTALL)


@pytest.mark.parametrize("jobs", [1, 3])
def test_natural_order_is_kept(capture, folder, jobs):
    files = [f"{sub}/{name}{n}.png" for sub in ("a2", "A10") for name in "xY" for n in range(60)]
    root = folder(*files)
    (root / "a2/loop").symlink_to(root)
    assert names(capture("--replay", root, "--jobs", jobs)[1], root) == files


def test_odd_names_are_read_and_other_files_passed_over(capture, folder):
    odd = [".hidden.png", "a", "b.dat", "c.PNG", "d.txt", os.fsdecode(b"e\xff.png"), "f.bmp"]
    root = folder(*odd)
    for name in ("README", "BMW.txt", "list.csv", "._c.PNG", "Thumbs.db"):
        (root / name).write_text("BMW is no bitmap\n")
    os.mkfifo(root / "pipe.png")
    status, lines, _ = capture("--replay", root)
    assert (status, names(lines, root)) == (0, odd)
    assert "unreadable" not in column(lines, "reason")
    assert len(capture("--replay", root / "a")[1]) == 1


def test_each_bad_file_gives_one_line_and_no_noise(edgepad, folder, png, noise):
    root = folder("z.png")
    bad = {
        "a.png": b"",
        "b.jpg": png(noise())[:99],
        "c.iso": b"IIR\0",
        "d.raw": b"1",
        "e.mp4": b"1",
        "f.gif": b"GIF89a",
    }
    for name, content in bad.items():
        (root / name).write_bytes(content)
    (root / "g.png").symlink_to("nowhere")
    done = edgepad("capture", "--replay", root, "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert (done.returncode, done.stderr, names(rows, root)) == (0, "", [*bad, "g.png", "z.png"])
    assert all(row["reason"] == "unreadable" and row["detail"] for row in rows[:-1])


def test_the_file_size_limit_from_both_sides(capture, folder, monkeypatch):
    path = folder("a.png") / "a.png"
    for slack, status in ((0, 0), (-1, 1)):
        monkeypatch.setattr(containers, "MAX_FILE_BYTES", path.stat().st_size + slack)
        assert capture("--replay", path)[0] == status


def test_every_container_gives_the_same_score(
    capture, tmp_path, live_frame, png, record, write_video
):
    deep = live_frame.astype("<u2") << 2
    files = {
        "1.png": png(live_frame),
        "2.raw": live_frame.tobytes(),
        "3": live_frame.tobytes(),
        "4.raw": deep.tobytes(),
        "5.iso": record([(1, live_frame), (2, live_frame)], 2005),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    write_video(tmp_path / "6.avi", [live_frame]).rename(tmp_path / os.fsdecode(b"6%d\xff.avi"))
    lines = capture("--replay", tmp_path, "--bit-depth", 10)[1]
    assert column(lines, "eye") == [None] * 4 + ["right", "left", None]
    assert column(lines, "score") == [lines[0]["score"]] * 7
    assert lines[0]["score"] is not None
    assert lines[-1]["source"].endswith(".avi#1")


def test_a_video_cut_short_says_so(capture, tmp_path, noise, write_video):
    path = write_video(tmp_path / "a.avi", [noise(seed) for seed in range(30)])
    os.truncate(path, path.stat().st_size // 2)
    assert "of 30" in capture("--replay", path)[1][-1]["detail"]


def test_names_stay_text(capture, folder, monkeypatch):
    monkeypatch.chdir(folder("=1+1,\x1b[2J\n.png"))
    name = os.listdir()[0]
    table = capture("--replay", name, "--format", "table")[1]
    assert table.count("\n") == 2
    assert "\x1b" not in table
    rows = list(csv.reader(io.StringIO(capture("--replay", name, "--format", "CSV")[1])))
    assert rows[1][0] == r"'=1+1,\x1b[2J\n.png"


def test_count_loop_and_fps(capture, folder):
    root, began = folder("1.png", "2.png"), time.monotonic()
    lines = capture("--replay", root, "--loop", "--count", 5, "--fps", 20)[1]
    assert names(lines, root) == ["1.png", "2.png", "1.png", "2.png", "1.png"]
    assert time.monotonic() - began >= 0.2
    assert len(capture("--replay", root, "--loop", "--count", 77, "--jobs", 2)[1]) == 77


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--replay nowhere", "nowhere does not exist"),
        ("--replay .", "holds no images"),
        ("--replay . --loop", "holds no images"),
        ("--replay . --save kept", "would be read back"),
        ("--replay . -o a=b", "--option goes only with"),
        ("--watch nowhere", "create or mount the folder"),
        ("--watch . --loop", "--loop goes only with"),
        ("--watch . -o settle", "write KEY=VALUE"),
        ("--sensor v4l2 -o path=nowhere", "there is no device at nowhere"),
        ("--sensor ad100", "set either path"),
    ],
)
def test_plain_errors(capture, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, lines, err = capture(*arguments.split())
    assert (status, lines, os.listdir()) == (2, [], [])
    assert message in err


@pytest.mark.parametrize(
    ("how", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9), ("pipe", 141)]
)
def test_a_quiet_stop_leaves_no_worker(start, folder, how, status):
    def allow_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    process = start(
        "capture", "--replay", folder("a.png"), "--loop", "--jobs", 2, preexec_fn=allow_ctrl_c
    )
    for _ in range(50):
        process.line()
    if how == "pipe":
        process.stdout.close()
    else:
        process.send_signal(getattr(signal, how))
        process.stdout.read()
    assert (process.wait(60), process.stderr.read()) == (status, b"")


def test_a_dead_worker_is_an_error_and_not_a_gap():
    tasks = [int, int, partial(os._exit, 1), int]
    with process_pool(2, fork=True) as pool, pytest.raises(EdgepadError, match="process died"):
        list(map_batches(operator.call, tasks, pool, size=1, ahead=6))


def test_a_terminal_gets_a_table_and_a_bar(capture, folder, monkeypatch):
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (24, 80))
    monkeypatch.setattr(progress, "_DELAY_S", 0)
    with (
        open(slave, "w") as terminal,
        open(master, "rb", 0) as screen,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", terminal)
        patch.setattr(sys, "stderr", terminal)
        capture("--replay", folder("1.png", "2.png"))
        print("done", flush=True)
        shown = b""
        while b"done" not in shown:
            shown += screen.read(4096)
    assert b"VERDICT" in shown
    assert b" files" in shown


def test_replay_loads_only_what_it_needs(folder):
    code = "import sys, edgepad.cli; edgepad.cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, "capture", "--replay", folder("a.png")]
    loaded = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[1].split()
    assert {"edgepad_drivers", "edgepad.cameras.feed", "tqdm", "serial", "usb"}.isdisjoint(loaded)


def test_one_live_frame_in_an_attack_opens_nothing(capture, sensor, live_frame, spoof_frame):
    frames = [*jittered(spoof_frame, 3), *jittered(live_frame, 1)]

    def camera():
        for frame in frames:
            yield Capture((Frame(frame, ""),))
            time.sleep(0.05)

    sensor(camera)
    lines = capture("--sensor", "door")[1]
    assert "live" not in column(lines)
    assert lines[0].keys() > FIELDS
    assert capture("--sensor", "door", "--no-presentations")[1][-1]["verdict"] == "live"


def test_a_camera_lost_in_mid_run_is_a_line_and_the_run_goes_on(capture, sensor, live_frame):
    frames = jittered(live_frame, 2)

    def camera():
        yield Capture((Frame(frames.pop(), ""),), still=True)
        if frames:
            raise CameraError("unplugged")

    sensor(camera)
    status, lines, err = capture("--sensor", "door")
    assert (status, column(lines, "reason")) == (0, [None, "camera-fault", None])
    assert (lines[1]["detail"], err) == ("unplugged", "edgepad: door: unplugged\n")


@pytest.mark.parametrize(
    ("replayed", "is_clear", "reason"),
    [(True, False, None), (False, False, "backing-off"), (False, True, None)],
)
def test_two_spoofs_stop_only_a_doubtful_eye_and_only_unless_replayed(
    capture, sensor, live_frame, spoof_frame, monkeypatch, replayed, is_clear, reason
):
    monkeypatch.setattr(Sighting, "margin", 3.0 if is_clear else 1.0)

    # One moment for all three, and a late one, so that nothing runs out on a slow machine.
    def camera():
        shot = partial(Frame, source="", captured_at=time.monotonic() + 3600)
        for pixels in jittered(spoof_frame, 2):
            yield Capture((shot(pixels, replayed=replayed),), still=True)
        yield Capture((shot(live_frame),), still=True)

    sensor(camera)
    *spoofs, person = capture("--sensor", "door")[1]
    assert column(spoofs) == ["spoof"] * 2
    assert (person["verdict"] == "live", person["reason"]) == (reason is None, reason)


def test_the_person_is_told_what_to_do(capture, sensor, live_frame, detector):
    colour = np.dstack([live_frame // 2, live_frame, live_frame])
    sensor(lambda: (Capture((Frame(colour, ""),)) for _ in range(1)))
    assert detector.check(colour).reason.hint in capture("--sensor", "door")[2]


def test_presentations_of_recordings(capture, tmp_path, live_frame, spoof_frame, write_video, png):
    for name, frame in (("1", spoof_frame), ("2", live_frame)):
        write_video(tmp_path / f"{name}.avi", [frame] * 30)
    (tmp_path / "stills").mkdir()
    for number, content in enumerate([png(spoof_frame)] * 100 + [png(live_frame)]):
        (tmp_path / "stills" / f"{number}.png").write_bytes(content)
    lines = capture("--replay", tmp_path, "--presentations")[1]
    assert column(lines) == ["spoof", "live", *["spoof"] * 100, "live"]
    rows = capture(
        "--replay", tmp_path / "stills", "--presentations", "--stream", "--format", "csv"
    )[1]
    assert column(csv.DictReader(io.StringIO(rows))) == ["spoof"]


@pytest.mark.parametrize("name", ["lg4000", "icam7000", "irishield"])
def test_the_fallback_is_marked_and_opens_no_door(capture, folder, live_frame, name):
    arguments = "--sensor", name, "--fallback-replay", folder("a.png", image=live_frame)
    arguments += ("-o", "library=/no/such.so") * (name == "irishield")
    status, (line,), err = capture(*arguments)
    assert (status, line["verdict"], line["reason"], line["replayed"]) == (
        0,
        "undecided",
        "replayed",
        True,
    )
    assert "replaying" in err
    assert column(capture(*arguments, "--no-presentations")[1], "replayed") == [True]


def test_watch_waits_for_its_folder(start, tmp_path, png, spoof_frame):
    process = start("capture", "--watch", tmp_path / "late", "--wait", "--count", 1)
    assert b"cannot watch" in process.stderr.readline()
    (tmp_path / "late").mkdir()
    (tmp_path / "late/a.png").write_bytes(png(spoof_frame))
    os.utime(tmp_path / "late/a.png", (2**32, 2**32))
    assert process.line()["verdict"] == "spoof"
    assert process.wait(60) == 0


def test_frames_are_saved_only_when_asked_privately_and_capped(
    capture, folder, live_frame, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    folder("0.png", image=np.zeros((480, 640), np.uint8))
    root, kept = folder("1.png", "2.png", image=live_frame), tmp_path / "kept"
    capture("--replay", root)
    assert os.listdir() == ["in"]
    assert capture("--replay", root, "--save", kept, "--save-limit", 3)[2] == ""
    assert "is full" in capture("--replay", root, "--save", kept, "--save-limit", 3)[2]
    assert [path.stat().st_mode & 0o777 for path in (kept, *kept.iterdir())] == [
        0o700,
        *[0o600] * 3,
    ]
    assert all((read_picture(path).pixels == live_frame).all() for path in kept.iterdir())


@pytest.mark.parametrize("flags", [(), ("--presentations",)])
def test_a_saved_file_and_its_decision_name_each_other(
    capture, folder, live_frame, spoof_frame, tmp_path, flags
):
    folder("0.png", image=live_frame)
    folder("1.png", image=np.zeros((480, 640), np.uint8))
    root, kept = folder("2.png", image=spoof_frame), tmp_path / "kept"
    lines = capture("--replay", root, "--save", kept, *flags)[1]
    assert [len(line["saved"]) for line in lines] == [1, 0, 1]
    for line in lines[::2]:
        with Image.open(*line["saved"]) as image:
            decision = json.loads(image.info[DECISION_KEY])
        assert [decision[key] for key in ("source", "verdict")] == [line["source"], line["verdict"]]
    text = capture("--replay", root, "--save", kept, "--format", "csv", *flags)[1]
    assert [os.path.exists(row["saved"]) for row in csv.DictReader(io.StringIO(text))] == [1, 0, 1]


def test_a_look_names_only_the_files_that_led_to_its_verdict(
    capture, folder, live_frame, spoof_frame, tmp_path
):
    for number, image in enumerate([live_frame] * 20 + [np.full_like(live_frame, 110)] * 30):
        folder(f"{number}.png", image=image)
    root = folder(*(f"{number}.png" for number in range(50, 70)), image=spoof_frame)
    flags = "--stream", "--presentations", "--save", tmp_path / "kept"
    lines = capture("--replay", root, *flags)[1]
    assert column(lines) == ["live", "spoof"]
    assert sum(map(len, column(lines, "saved"))) < len(os.listdir(tmp_path / "kept"))
    for line in lines:
        decisions = [json.loads(Image.open(file).info[DECISION_KEY]) for file in line["saved"]]
        assert set(column(decisions)) == {line["verdict"]}


def test_a_stream_is_saved_twice_a_second(capture, live_frame, write_video, tmp_path):
    small = cv2.resize(live_frame, (480, 360), interpolation=cv2.INTER_AREA)
    capture("--replay", write_video(tmp_path / "a.avi", [small] * 20), "--save", tmp_path / "kept")
    assert len(os.listdir(tmp_path / "kept")) == 2


@given(st.lists(st.floats(0.001, 1e4), min_size=1), st.sampled_from([50, 95, 99]))
def test_percentiles_are_right_to_half_a_percent(times, percent):
    profiler = Profiler()
    for ms in times:
        profiler.add({"total": ms})
    exact = sorted(times)[-(-percent * len(times) // 100) - 1]
    assert profiler.percentile("total", percent) == pytest.approx(exact, rel=0.005)
