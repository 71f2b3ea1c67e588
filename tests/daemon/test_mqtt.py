import os
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from edgepad import Decision, Verdict
from edgepad.cameras import FeedState
from edgepad.outputs.events import CameraStatus, Presented
from edgepad.outputs.mqtt import Mqtt
from edgepad.outputs.settings import MqttSettings
from edgepad.presentations import Policy, Presentations
from tests.rig import wait_for
from tests.rig.peers import MOSQUITTO, Broker, Subscriber

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")


def presented(verdict, live_for=60, replayed=False):
    decision = Decision("door", Verdict(verdict), 0.1, replayed=replayed)
    return Presented("door", *Presentations(Policy(live_for=live_for)).add([decision], still=True))


def verdicts(subscriber):
    return [presentation["verdict"] for presentation in subscriber.presentations]


@contextmanager
def running(broker, **settings):
    output = Mqtt(MqttSettings("127.0.0.1", broker.port, "node", **settings))
    output.start()
    try:
        yield output
    finally:
        output.stop()
        output.join()


@pytest.fixture
def broker(tmp_path, closed):
    return closed(Broker(tmp_path))


@pytest.fixture
def output(broker):
    with running(broker) as output:
        wait_for(lambda: output.problem is None)
        yield output


def test_the_daemon_publishes_and_its_death_is_announced(daemon, broker, closed):
    subscriber = closed(Subscriber(broker))
    daemon.start(broker.table + daemon.camera("a/+ #"))
    wait_for(lambda: daemon.ask("/healthz").status == 200)
    daemon.show("a/+ #", "live")
    assert wait_for(lambda: verdicts(subscriber)) == ["live"]
    (message,) = [m for m in subscriber.messages if m.topic.endswith("decision")]
    assert message.topic == "edgepad/node/a%2F%2B%20%23/decision"
    assert (message.qos, message.properties.MessageExpiryInterval) == (0, 1)
    daemon.close()
    wait_for(lambda: subscriber.messages[-1].payload == b"offline")


def test_no_live_is_retained_or_kept_for_a_subscriber_that_is_away(output, broker, closed):
    Subscriber(broker, "away").close()
    present = closed(Subscriber(broker))
    output.send(CameraStatus("door", FeedState.RUNNING))
    for event in (presented("live"), presented("live", replayed=True), presented("spoof")):
        output.send(event)
    wait_for(lambda: len(present.presentations) == 3)
    back, new = closed(Subscriber(broker, "away")), closed(Subscriber(broker))
    wait_for(lambda: "spoof" in verdicts(back) and len(new.messages) == 2)
    assert verdicts(present) == ["live", "undecided", "spoof"]
    assert (verdicts(back), verdicts(new)) == (["undecided", "spoof"], [])


def test_a_stalled_broker_is_given_no_live_to_deliver_late(output, broker, closed):
    subscriber = closed(Subscriber(broker))
    broker.process.send_signal(signal.SIGSTOP)
    os.waitpid(broker.process.pid, os.WUNTRACED)
    output.send(live := presented("live", live_for=0.5))
    output.send(presented("spoof"))
    time.sleep(max(0, live.presentation.seconds_left))
    broker.process.send_signal(signal.SIGCONT)
    wait_for(lambda: "spoof" in verdicts(subscriber))
    assert "live" not in verdicts(subscriber)


def test_after_an_outage_a_spoof_is_sent_and_a_live_is_not(tmp_path, closed):
    settings = f"allow_anonymous true\npersistence true\npersistence_location {tmp_path}/"
    broker = closed(Broker(tmp_path, settings + "\nqueue_qos0_messages true"))
    Subscriber(broker, "away").close()
    with running(broker) as output:
        wait_for(lambda: output.problem is None)
        broker.process.terminate()
        broker.process.wait()
        wait_for(lambda: output.problem)
        output.send(presented("live"))
        output.send(presented("spoof"))
        wait_for(lambda: output.dropped == 1)
        broker.start()
        subscriber = closed(Subscriber(broker, "away"))
        assert wait_for(lambda: verdicts(subscriber)) == ["spoof"]


def test_tls_and_a_password(tmp_path, certificate, program, closed):
    (cert, key), (other, _) = certificate(tmp_path, "broker"), certificate(tmp_path, "other")
    users, password = tmp_path / "users", tmp_path / "password"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "door", "se cret"], check=True)
    broker = closed(Broker(tmp_path, f"certfile {cert}\nkeyfile {key}\npassword_file {users}"))
    for trusted, typed, problem in (
        (cert, "se cret\r\n", "None"),
        (cert, "wrong", "check the username"),
        (other, "se cret", "its certificate"),
    ):
        password.write_text(typed)
        with running(broker, ca_file=trusted, username="door", password_file=password) as output:
            wait_for(lambda output=output: output.problem != "connecting")
            assert problem in str(output.problem)
