import json
import re
import subprocess

import pytest

from edgepad import Decision, Presentation, Reason, Verdict
from edgepad.cameras.checking import Step
from edgepad.daemon.condition import Condition
from edgepad.daemon.monitor import Monitor
from edgepad.decision import Iris
from edgepad.model import BUNDLED
from tests.rig import wait_for
from tests.rig.peers import Broker, Subscriber

IRIS = Iris(320, 240, 100)
GOOD = Decision("", Verdict.LIVE, 0.01, iris=IRIS)


def unusable(reason, iris=IRIS):
    return Decision("", Verdict.UNDECIDED, reason=reason, iris=iris)


BLURRED = unusable(Reason.BLURRED)


def show(condition, decisions, still=True):
    for decision in decisions:
        condition.add(Step([decision], 0, still), in_view=not still)
    return condition.degradation and condition.degradation.cause


def end_look(condition, verdict, reason=None):
    condition.add(Step([], 0, settled=[Presentation("", verdict, reason=reason)]), in_view=False)


@pytest.mark.parametrize("still", [True, False])
def test_a_camera_degrades_and_recovers_within_50_captures(still):
    condition = Condition()
    assert show(condition, [BLURRED] * 19, still) is None
    assert show(condition, [BLURRED], still) == "blurred"
    assert show(condition, [GOOD] * 29, still) == "blurred"
    assert show(condition, [GOOD] * 500, still) is None
    assert show(condition, [BLURRED] * 25, still) is None
    assert show(condition, [BLURRED], still) == "blurred"


def test_an_empty_scene_and_walking_up_do_not_degrade_a_video_camera():
    condition = Condition()
    empty = [unusable(reason, None) for reason in (Reason.NO_IRIS, Reason.TOO_DARK)]
    assert show(condition, [*empty, unusable(Reason.TOO_SMALL)] * 100, still=False) is None
    show(condition, [BLURRED] * 40 + [GOOD] * 4 + [BLURRED] * 40, still=False)
    end_look(condition, Verdict.LIVE)
    assert condition.degradation is None
    for _ in range(20):
        end_look(condition, Verdict.UNDECIDED, Reason.TOO_SMALL)
    assert "too-small: mark a nearer place" in condition.degradation.message


def test_a_fault_in_the_watching_is_told_and_not_raised(detector):
    monitor = Monitor("a", detector, lambda *_: 1 / 0, is_camera=True)
    monitor.observe(Step([], 0), False, None)
    assert "ZeroDivisionError" in monitor.degraded


def test_degradation_and_a_refused_reload_show_everywhere_until_mended(
    daemon, closed, program, blurred_frame, live_frame
):
    program("mosquitto")
    broker = closed(Broker(daemon.folder))
    subscriber = closed(Subscriber(broker))
    config = broker.table + '[[door]]\nname = "gate"\n' + daemon.camera("a", "blurred")
    daemon.start(config)

    def degraded():
        states = [json.loads(m.payload) for m in subscriber.messages if m.topic.endswith("/state")]
        latest = {state["camera"]: state["degraded"] for state in states}
        return sorted(name for name, why in latest.items() if "blurred: clean" in str(why))

    for _ in range(20):
        daemon.present("gate", blurred_frame)
    wait_for(lambda: degraded() == ["a", "gate"])
    health = daemon.ask("/healthz")
    assert (health.status, str(health.json()).count("blurred: clean the lens")) == (503, 2)
    assert daemon.metric("edgepad_camera_degraded_cause", cause="blurred") == 2
    assert daemon.metric("edgepad_unusable_frames_total", camera="gate", reason="blurred") == 20
    assert daemon.metric("edgepad_undecided_presentations_total", camera="gate") == 20
    assert daemon.metric("edgepad_camera_up") == 1

    daemon.show("a", "live")
    for _ in range(30):
        model = daemon.present("gate", live_frame)["model"]
    wait_for(lambda: degraded() == [] and daemon.ask("/healthz").status == 200)
    assert daemon.metric("edgepad_frame_score_bucket", camera="gate", model=model, le="0.5") == 30

    assert not daemon.reload(config + "treshold = 0.4\n")
    (problem,) = daemon.ask("/healthz").json()["problems"]
    assert problem.startswith("reload: ") and "did you mean 'threshold'" in problem
    assert daemon.metric("edgepad_reload_ok") == 0
    assert daemon.reload(config)
    assert (daemon.ask("/healthz").status, daemon.metric("edgepad_reload_ok")) == (200, 1)


def test_the_alert_rules_fire_when_they_should_on_metrics_that_exist(daemon, repo, program):
    promtool, rules = program("promtool"), repo / "systemd/edgepad-alerts.yml"
    for words in (("check", "rules", rules), ("test", "rules", repo / "tests/daemon/alerts.yml")):
        result = subprocess.run([promtool, *words], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    cases = (repo / "tests/daemon/alerts.yml").read_text()
    assert [
        name for name in re.findall(r"alert: (\w+)", rules.read_text()) if name not in cases
    ] == []

    daemon.start(
        f'[log]\npath = "log"\n[shadow]\npath = "{BUNDLED}"\n' + daemon.camera("a", "idle")
    )
    metrics = daemon.ask("/metrics").body
    served = set(re.findall(r"(?m)^edgepad_\w+", metrics.decode()))
    assert set(re.findall(r"edgepad_\w+", rules.read_text())) <= served
    assert subprocess.run([promtool, "check", "metrics"], input=metrics).returncode == 0
