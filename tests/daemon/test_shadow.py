import json
import os
import shutil
import signal
from pathlib import Path

from edgepad.cli import main
from edgepad.daemon.shadow import MAX_WAITING
from edgepad.model import BUNDLED
from tests.rig import wait_for

GATE = '[[door]]\nname = "gate"\n'


def workers(daemon):
    tasks = Path(f"/proc/{daemon.process.pid}/task").glob("*/children")
    return [int(pid) for task in tasks for pid in task.read_text().split()]


def report(daemon):
    return daemon.ask("/v1/shadow").json()


def test_it_reports_where_the_two_differ_and_drives_nothing(
    daemon, listen, described, capsys, live_frame, spoof_frame
):
    # Any eye at all is a spoof to this shadow.
    shadow = f'[shadow]\npath = "{BUNDLED}"\nthreshold = 1e-30\ncameras = ["gate"]\n'
    config = shadow + GATE + '[[door]]\nname = "back"\n'
    daemon.start(config)
    listener = listen()
    wait_for(lambda: report(daemon)["problem"] is None)
    daemon.present("back", live_frame)
    for frame in (live_frame, live_frame, spoof_frame):
        daemon.present("gate", frame)
    wait_for(lambda: daemon.metric("edgepad_shadow_frames_total") == 3)
    assert [p["verdict"] for p in listener.presentations] == ["live", "live", "live", "spoof"]
    described("Shadow", report(daemon))
    (gate,) = report(daemon)["cameras"]
    assert [tuple(pair.values()) for pair in gate["pairs"]] == [
        ("live", "spoof", 2),
        ("spoof", "spoof", 1),
    ]
    assert (gate["differ"], len(gate["differences"])) == (2, 2)
    assert main(["shadow", "--socket", str(daemon.socket)]) == 0
    assert "gate: differs on 2 of 3 frames" in capsys.readouterr().out

    assert daemon.reload(config)
    assert report(daemon)["cameras"] == [gate]
    assert daemon.reload(GATE)
    assert main(["shadow", "--socket", str(daemon.socket)]) == 2
    assert "set path in [shadow]" in capsys.readouterr().err
    wait_for(lambda: not workers(daemon))


def test_a_missing_stuck_or_crashed_shadow_holds_up_no_door(daemon, capsys, live_frame):
    daemon.start('[shadow]\npath = "new"\n' + GATE)
    wait_for(lambda: "new" in report(daemon)["problem"])
    assert daemon.present("gate", live_frame)["verdict"] == "live"
    assert (daemon.ask("/healthz").status, daemon.metric("edgepad_shadow_up")) == (200, 0)
    assert main(["shadow", "--socket", str(daemon.socket), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["skipped"] == 1

    shutil.copytree(BUNDLED, daemon.folder / "new")
    wait_for(lambda: report(daemon)["problem"] is None)
    (worker,) = workers(daemon)
    assert os.getpriority(os.PRIO_PROCESS, worker) == 19
    os.kill(worker, signal.SIGSTOP)
    try:
        verdicts = {daemon.present("gate", live_frame)["verdict"] for _ in range(MAX_WAITING + 5)}
        assert (verdicts, report(daemon)["skipped"]) == ({"live"}, 5)
    finally:
        os.kill(worker, signal.SIGKILL)
    wait_for(lambda: "its process ended" in daemon.journal)
    wait_for(lambda: report(daemon)["problem"] is None)
    daemon.present("gate", live_frame)
    wait_for(lambda: report(daemon)["cameras"])

    (worker,) = workers(daemon)
    daemon.close()
    status = Path(f"/proc/{worker}/status")
    wait_for(lambda: not status.exists() or "zombie" in status.read_text())
