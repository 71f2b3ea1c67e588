import os
import select
import signal
import socket
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress

import pytest

from edgepad import Decision, Verdict
from edgepad.cameras import FeedState
from edgepad.outputs.events import CameraStatus, Presented
from edgepad.outputs.mqtt import Mqtt
from edgepad.outputs.output import MAX_WAITING
from edgepad.outputs.settings import MqttSettings
from edgepad.presentations import Policy, Presentations
from tests.rig import wait_for
from tests.rig.peers import MOSQUITTO, Broker, Subscriber, free_port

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


def retained_status(broker):
    with closing(Subscriber(broker)) as subscriber:
        return wait_for(lambda: [m.payload for m in subscriber.messages if "status" in m.topic])[-1]


class Router(threading.Thread):
    """Between the output and the broker. When it forgets a connection, the broker is not told."""

    def __init__(self, broker):
        super().__init__(daemon=True)
        self._listening, self._broker = socket.create_server(("127.0.0.1", 0)), broker
        self.port = self._listening.getsockname()[1]
        self.links = []
        self.start()

    def run(self):
        with suppress(OSError):
            while True:
                near = self._listening.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._broker.port))
                self.links.append((near, far))
                with suppress(OSError):
                    while data := (end := select.select([near, far], [], [])[0][0]).recv(4096):
                        (far if end is near else near).sendall(data)

    def close(self):
        self._listening.shutdown(socket.SHUT_RDWR)
        self.join()
        for end in (self._listening, *(end for link in self.links for end in link)):
            end.close()


def test_the_will_of_a_lost_session_does_not_outlast_the_new_one(broker, closed):
    subscriber, router = closed(Subscriber(broker)), closed(Router(broker))

    def said():
        return [m.payload for m in subscriber.messages if m.topic.endswith("status")]

    with running(router) as output:
        wait_for(said)
        near, far = router.links[0]
        near.shutdown(socket.SHUT_RDWR)
        wait_for(lambda: said().count(b"online") == 2)
        # Only now would the broker notice, had it not ended that session already.
        with suppress(OSError):
            far.shutdown(socket.SHUT_RDWR)
        output.send(presented("spoof"))
        wait_for(lambda: verdicts(subscriber))
        assert retained_status(broker) == b"online"
    assert retained_status(broker) == b"offline"


def test_a_full_queue_keeps_its_alarms_counts_the_rest_and_still_says_online(tmp_path, closed):
    settings = f"allow_anonymous true\npersistence true\npersistence_location {tmp_path}/"
    broker = closed(Broker(tmp_path, settings + "\nmax_queued_messages 0"))
    Subscriber(broker, "away").close()
    broker.process.terminate()
    broker.process.wait()
    with running(broker) as output:
        alarms = [presented("spoof") for _ in range(MAX_WAITING + 3)]
        for alarm in alarms[:MAX_WAITING]:
            output.send(alarm)
        wait_for(lambda: not output._waiting)
        for alarm in alarms[MAX_WAITING:]:
            output.send(alarm)
        wait_for(lambda: output.dropped == 3)
        broker.start()
        subscriber = closed(Subscriber(broker, "away"))
        wait_for(lambda: len(subscriber.presentations) == MAX_WAITING)
        kept = [alarm.presentation.id for alarm in alarms[:MAX_WAITING]]
        assert [presentation["id"] for presentation in subscriber.presentations] == kept
        assert (retained_status(broker), output.dropped) == (b"online", 3)


@pytest.mark.parametrize(
    ("allowed", "verdict", "denied"),
    [
        (["ping", "+/decision"], None, "status"),
        (["status", "ping"], "spoof", "door/decision"),
        (["status", "+/decision"], "live", "ping"),
    ],
)
def test_a_denied_topic_is_a_problem_and_a_loss(tmp_path, closed, allowed, verdict, denied):
    rules = tmp_path / "acl"
    rules.write_text("".join(f"topic edgepad/node/{level}\n" for level in allowed))
    broker = closed(Broker(tmp_path, f"allow_anonymous true\nacl_file {rules}"))
    with running(broker) as output:
        wait_for(lambda: output.problem != "connecting")
        if verdict:
            output.send(presented(verdict))
        wait_for(lambda: f"refuses edgepad/node/{denied} (Not authorized)" in str(output.problem))
        assert output.dropped == bool(verdict)
        rules.write_text("topic edgepad/#\n")
        broker.process.send_signal(signal.SIGHUP)
        wait_for(lambda: (verdict and output.send(presented(verdict))) or not output.problem)


@pytest.mark.parametrize(
    ("setting", "remedy"),
    [("retain_available false", "retained messages"), ("max_qos 0", "take QoS 1")],
)
def test_a_refusal_has_its_own_remedy_until_the_broker_goes(tmp_path, closed, setting, remedy):
    broker = closed(Broker(tmp_path, f"allow_anonymous true\n{setting}"))
    with running(broker) as output:
        wait_for(lambda: output.problem != "connecting")
        assert remedy in output.problem and "password" not in output.problem
        broker.close()
        wait_for(lambda: "no connection" in output.problem)


def test_a_reload_hands_alarms_to_the_new_broker_and_a_stop_counts_them(
    daemon, broker, closed, listen
):
    subscriber = closed(Subscriber(broker))
    absent = broker.table.replace(str(broker.port), str(free_port()))
    rest = "[presentation]\nleave_after = 0.1\n" + daemon.camera("door")
    daemon.start(absent + rest)
    listener = listen()

    def alarms_until_the_camera_is_gone(table):
        listener.presentations.clear()
        daemon.show("door", "spoof " * 3 + "nobody " * 8)
        wait_for(lambda: len(listener.presentations) >= 3)
        assert daemon.reload(table)
        wait_for(lambda: listener.states[-1]["state"] == "ended")
        daemon.show("door", "nobody")
        return [presentation["id"] for presentation in listener.presentations]

    ids = alarms_until_the_camera_is_gone(broker.table)
    wait_for(lambda: [presentation["id"] for presentation in subscriber.presentations] == ids)
    assert daemon.reload(absent + rest)
    ids = alarms_until_the_camera_is_gone(absent)
    daemon.process.terminate()
    assert daemon.process.wait(60) == 0
    assert f"mqtt: stopped; records never delivered: {len(ids)}\n" in daemon.journal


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
