import json
import stat
import subprocess
import sys
import time
from dataclasses import astuple, replace
from itertools import count

import pytest

from edgepad import Frame, Presentations, Verdict
from edgepad.cameras import Capture, FeedState
from edgepad.cameras.checking import Checker, Step
from edgepad.cli import main
from edgepad.daemon.baseline import Baseline, Drift, Spread, read_baseline
from edgepad.daemon.figures import Figures
from edgepad.daemon.monitor import Monitor
from edgepad.daemon.report import report_on
from edgepad.daemon.trial import Look, Stage, Trial
from tests.rig import wait_for
from tests.rig.camera import retaken

SITE = '[log]\npath = "log"\n[commissioning]\nlooks = 5\n'
GATE = '[[door]]\nname = "gate"\n'
LIVE, SPOOF = Look(Verdict.LIVE, 0.02, None), Look(Verdict.SPOOF, 0.9, None)
BLURRED = Look(Verdict.UNDECIDED, None, "blurred")


def report(honest, attacks=()):
    return report_on("gate", Trial("model", 0.5, 20, honest=honest, attacks=list(attacks)))


def step(daemon, name):
    return daemon.ask(f"/v1/commissioning?camera=gate&step={name}", b"")


@pytest.mark.parametrize(
    ("honest", "attacks", "passed", "adapt", "advice"),
    [
        ([LIVE] * 20, [], True, False, "No attack was tried"),
        ([LIVE] * 19, [SPOOF], False, False, "at least 20"),
        ([], [], False, False, "at least 20"),
        ([LIVE] * 18 + [BLURRED] * 2, [SPOOF], True, False, "blurred: clean the lens"),
        ([LIVE] * 17 + [BLURRED] * 3, [SPOOF], False, False, "3 of the honest looks"),
        ([LIVE] * 19 + [SPOOF], [SPOOF], True, True, "edgepad adapt"),
        ([LIVE] * 18 + [SPOOF] * 2, [SPOOF], False, True, "edgepad adapt"),
        ([LIVE._replace(score=0.3)] * 20, [SPOOF], True, True, "edgepad adapt"),
        ([LIVE] * 20, [SPOOF, LIVE._replace(score=0.4)], False, False, "over 0.02 and under 0.4"),
        ([LIVE] * 20, [LIVE], False, False, "second factor"),
        ([LIVE] * 20, [BLURRED], True, False, "got no verdict"),
    ],
)
def test_the_rules_of_a_pass_from_both_sides(honest, attacks, passed, adapt, advice):
    result = report(honest, attacks)
    assert (result["passed"], result["adapt"]) == (passed, adapt)
    assert advice in " ".join(result["advice"])


def test_the_figures_of_a_report():
    result = report([LIVE] * 18 + [BLURRED] * 2, [SPOOF] * 3)
    assert result["margin"] == pytest.approx({"honest": 0.48, "attacks": 0.4})
    assert result["rates"]["turned_away"]["interval"] == pytest.approx((0.0279, 0.3010), abs=1e-4)


def test_a_pass_stores_a_baseline_that_shows_drift_after_a_restart(
    daemon, described, live_frame, spoof_frame
):
    daemon.start(SITE + GATE)
    assert step(daemon, "finish").status == 409
    step(daemon, "aim")
    daemon.present("gate", live_frame)
    described("Commissioning", step(daemon, "honest").json())
    for _ in range(5):
        daemon.present("gate", live_frame)
    described("Status", daemon.ask("/v1/status").json())

    (daemon.folder / "baselines").write_text("in the way")
    refused = step(daemon, "finish")
    assert (refused.status, "[commissioning]" in refused.json()["error"]) == (507, True)
    (daemon.folder / "baselines").unlink()
    described("Report", result := step(daemon, "finish").json())
    assert (result["passed"], result["honest"]["looks"]) == (True, 5)
    described("Status", daemon.ask("/v1/status").json())
    (file,) = (daemon.folder / "baselines").iterdir()
    assert file.stat().st_size < 1000 and not file.stat().st_mode & stat.S_IRWXO

    stored = file.read_bytes()
    step(daemon, "honest")
    assert (step(daemon, "finish").json()["passed"], file.read_bytes()) == (False, stored)
    wait_for(lambda: len(daemon.logged("action")) == 5)
    assert daemon.logged("action")[2]["report"] == result
    assert all(action["by"].startswith("uid ") for action in daemon.logged("action"))

    daemon.close()
    daemon.start(SITE + GATE)
    for _ in range(50):
        daemon.present("gate", live_frame)
    assert daemon.ask("/healthz").status == 200
    for _ in range(50):
        daemon.present("gate", spoof_frame)
    assert "left the baseline; higher-scores" in daemon.ask("/healthz").json()["problems"][0]

    # The same eye, at a camera that gave pictures twice as bright when it was commissioned.
    baseline = json.loads(stored)
    baseline["brightness"] = {key: 2 * value for key, value in baseline["brightness"].items()}
    file.write_text(json.dumps(baseline))
    assert daemon.reload(SITE + GATE)
    for _ in range(20):
        daemon.present("gate", live_frame)
    assert "darker: check the infrared lamp" in daemon.ask("/healthz").json()["problems"][0]

    file.write_text("{")
    assert daemon.reload(SITE + GATE)
    assert "commission the camera again" in daemon.ask("/healthz").json()["problems"][0]
    assert daemon.present("gate", live_frame)["reason"] != "model-fault"

    step(daemon, "honest")
    assert daemon.reload(SITE + GATE + "threshold = 0.4\n")
    assert step(daemon, "finish").status == 409


def test_a_video_camera_gives_one_look_a_visit_and_drifts_within_50_frames(detector, live_frame):
    monitor = Monitor("a", detector, lambda *_: None, is_camera=True)
    checker, fuser, clock = Checker(detector), Presentations(), count(time.monotonic(), 1 / 30)

    def film(frames, state=FeedState.RUNNING):
        for pixels, at in zip([*frames, *[None] * 30], clock, strict=False):
            step = Step([], at)
            if pixels is not None:
                step = checker.check(Capture((Frame(retaken(pixels), "a", captured_at=at),)))
            step = step._replace(settled=fuser.add(step.decisions, at))
            monitor.observe(step, fuser.in_view, fuser.waiting_for, state)

    monitor.go_to(Stage.HONEST, 3)
    film([live_frame] * 15, FeedState.REPLAYING)
    for _ in range(3):
        film([live_frame] * 15)
    looks = monitor.trial.honest
    assert [look.verdict for look in looks] == ["live"] * 3
    baseline = Baseline.of("a", detector.model, [look.figures for look in looks])
    monitor.end_trial(None, baseline)
    film([live_frame] * 50)
    assert monitor.degradation is None

    nearer = Spread(*(2 * radius for radius in astuple(baseline.radius)))
    monitor.baseline = replace(baseline, radius=nearer)
    film([live_frame] * 50)
    assert monitor.degradation.cause == "smaller"


def test_a_baseline_of_format_1_still_opens_and_names_each_drift(repo):
    baseline = read_baseline(repo / "tests/daemon/format-1", "door")
    usual = Figures(*(getattr(baseline, name).median for name in Figures._fields))

    def drift(model=baseline.model, **ratios):
        changed = {name: ratio * getattr(usual, name) for name, ratio in ratios.items()}
        return baseline.drift_of(usual._replace(**changed), model)

    assert drift(radius=1.25, brightness=0.7, sharpness=0.55, odds=10) is None
    assert [
        *(drift(radius=ratio) for ratio in (0.7, 1.4)),
        *(drift(brightness=ratio) for ratio in (0.6, 1.6)),
        *(drift(sharpness=ratio) for ratio in (0.45, 2.2)),
        drift(odds=100),
    ] == list(Drift)
    assert drift("another", odds=100) is None


def test_the_command_line(daemon, repo, capsys):
    replay = f'[[camera]]\nname = "a b"\nsensor = "replay"\npath = "{repo}/samples/live"\n'
    daemon.start(SITE + GATE + replay + "loop = true\nfps = 10\n")
    socket = ["--socket", str(daemon.socket)]
    assert main(["commission", "a b", *socket, "--attacks", "0"]) == 0
    out, err = capsys.readouterr()
    assert "a b: PASS" in out and "These were recordings" in out and "of 5 taken" in err
    # The recording goes on, so living eyes are taken for attacks that pass.
    assert main(["commission", "a b", *socket, "--attacks", "1", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["attacks"]["live"]
    assert main(["commission", "back", *socket]) == 2
    assert "choose from a b, gate" in capsys.readouterr().err

    command = [sys.executable, "-m", "edgepad", "commission", "gate", *socket]
    typed = subprocess.run(command, input="\n" * 4, capture_output=True, text=True, timeout=60)
    assert (typed.returncode, "FAIL Honest looks: 0" in typed.stdout) == (1, True)
    assert "Aim and focus" in typed.stderr and "Show each attack" in typed.stderr
