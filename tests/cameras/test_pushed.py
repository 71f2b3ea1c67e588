import base64
import http.client
import json
import socket
import threading
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad import Verdict
from edgepad.cameras import Capture, Fault, FaultKind, FeedState
from edgepad.errors import ImageError
from edgepad.web.listeners import MAX_CONNECTIONS
from edgepad.web.uploads import MAX_BODY_BYTES
from edgepad_drivers import icam7000_bridge as bridge
from edgepad_drivers import receiver
from edgepad_drivers.pushed import read_message

SOCKET_ERROR = 0x84000003 - (1 << 32)


def message(data, **fields):
    return json.dumps({"images": [{"data": base64.b64encode(data).decode(), **fields}]}).encode()


@pytest.fixture
def listening(feeds, until, port, token_file):
    def begin(sensor="lg4000", **options):
        feed = feeds(sensor, port=port, token_file=token_file, heartbeat=False, **options)
        until(lambda: feed.state is FeedState.RUNNING)
        return feed

    return begin


@pytest.fixture
def post(port, token_file):
    def send(body, path="/v1/frames", **headers):
        headers = {"Authorization": f"Bearer {token_file.read_text().strip()}", **headers}
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            connection.request("POST", path, body, headers)
            return connection.getresponse().status

    return send


def test_a_pushed_file_and_padded_pixels(listening, post, take, noise, png):
    feed = listening()
    assert post(message(png(noise(1)), eye="left")) == 204
    padded = np.hstack([noise(2).astype("<u2") << 2, noise(3, (48, 8))])
    assert post(message(padded.tobytes(), width=64, height=48, stride=144, bit_depth=10)) == 204
    frames = [take(feed).frames[0] for _ in range(2)]
    assert [(frame.source, frame.eye) for frame in frames] == [("lg4000", "left"), ("lg4000", None)]
    assert all((frame.image == noise(seed)).all() for seed, frame in enumerate(frames, 1))


def test_refusals_deliver_no_frame(listening, post, take):
    feed, body = listening(), message(b"abcd", width=2, height=2)
    assert post(b"", Authorization="Bearer wrong") == 401
    assert post(b"", Authorization="é") == 401
    assert post(b"", "/other") == 404
    assert post(b"", **{"Content-Length": "-1"}) == 400
    assert post(b"", **{"Content-Length": str(MAX_BODY_BYTES + 1)}) == 413
    assert feed.next(0) is None
    assert post(body.replace(b'"width"', b'"faek": true, "width"')) == 400
    assert "faek" in take(feed).message
    assert post(body.ljust(MAX_BODY_BYTES)) == 204


def test_a_capture_that_waited_at_the_sender_opens_no_door(listening, post, take, noise, png):
    feed = listening()
    post(json.dumps(json.loads(message(png(noise()))) | {"age_ms": 60_000}))
    assert take(feed).frames[0].replayed


def test_idle_connections_lock_nobody_out(listening, post, port, monkeypatch):
    monkeypatch.setattr(receiver, "_REQUEST_S", 60)
    listening()
    with ExitStack() as stack:
        connect = socket.create_connection
        address = "127.0.0.1", port
        idle = [stack.enter_context(connect(address, 30)) for _ in range(MAX_CONNECTIONS)]
        assert post(b"{}") == 204
        assert idle[0].recv(1) == b""


@pytest.mark.parametrize("stage", ["silent", "in its body", "in its second request"])
def test_a_slow_sender_is_hung_up_on(listening, port, token_file, monkeypatch, stage):
    monkeypatch.setattr(receiver, "_REQUEST_S", 0.3)
    listening()
    head = "POST /v1/frames HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n"
    head += f"Authorization: Bearer {token_file.read_text().strip()}\r\n\r\n"
    sent = {"silent": "", "in its body": head + "{", "in its second request": head + "{}POST /v1"}
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        connection.sendall(sent[stage].encode())
        with connection.makefile("rb") as replies:
            assert replies.read().count(b"HTTP/1.1 204") == (stage == "in its second request")


@pytest.mark.parametrize("text", ["\ufeff0123456789abcdef0123\r\n", " 0123456789abcdef0123\n\n"])
def test_a_token_as_editors_save_it(listening, post, token_file, text):
    token_file.write_bytes(text.encode())
    listening()
    assert post(b"{}", Authorization="Bearer 0123456789abcdef0123") == 204


def test_a_short_token_is_refused(feeds, take, port, token_file):
    token_file.write_text("\n")
    assert "16 to 4,096" in take(feeds("icam7000", port=port, token_file=token_file)).message


@given(size=st.integers(1, 70), width=st.integers(-1, 9), height=st.integers(-1, 9))
def test_pixels_are_taken_only_when_the_sizes_agree(size, width, height):
    body = message(bytes(size), width=width, height=height)
    if width > 0 and width * height == size:
        assert read_message(body, 0).frames[0].image.shape == (height, width)
    else:
        with pytest.raises(ImageError):
            read_message(body, 0)


def test_every_truncated_message_is_refused():
    body = message(b"abcd", width=2, height=2, eye="left")
    for wrong in [*(body[:size] for size in range(len(body))), b'{"fault": "\xff"}', b"[" * 10**5]:
        with pytest.raises(ImageError):
            read_message(wrong, 0)


class Control:
    """The vendor's COM object: results are signed, and events come only from the message pump."""

    def __init__(self):
        self.events, self.script, self.calls = bridge.Events(), [], []
        self.reachable, self.capturing = True, False
        self.stopped_at, self.pauses = 0.0, []

    def Open(self, address, serial):
        self.calls.append(("Open", address))
        return (0, 1) if self.reachable else (SOCKET_ERROR, 0)

    def StartIrisCapture(self, *arguments):
        self.calls.append(("Start", *arguments))
        self.pauses.append(time.monotonic() - self.stopped_at)
        self.capturing = True
        return 0

    def StopIrisCapture(self):
        self.capturing, self.stopped_at = False, time.monotonic()

    Close = StopIrisCapture

    def pump(self):
        if self.capturing and self.script:
            self.capturing = False
            self.events.OnGetIrisImage(1, *self.script.pop(0), None)


@pytest.fixture
def icam(feeds, take, until, port, token_file, certificate, monkeypatch):
    monkeypatch.setattr(bridge, "REST_S", 0.1)
    tls = dict(zip(("certificate", "private_key"), certificate, strict=True))
    feed, control = feeds("icam7000", port=port, token_file=token_file, **tls), Control()
    sender = bridge.Sender(
        f"https://127.0.0.1:{port}", token_file.read_text().strip(), certificate[0]
    )
    running = bridge.Bridge(control, control.events, control.pump, sender)
    thread = threading.Thread(target=running.run, args=["camera"])
    thread.start()
    with ExitStack() as stack:
        stack.callback(thread.join)
        stack.callback(running.stop.set)
        until(lambda: feed.state is FeedState.RUNNING)
        yield feed, control, running


def test_the_bridge_carries_both_eyes_and_the_fake_flag(icam, take, noise, detector):
    feed, control, _ = icam
    right, left = noise(1, (480, 640)), noise(2, (480, 640))
    control.script += [
        (0x84000009 - (1 << 32), 2, None, 2, None),
        (0, 0, right.data.cast("B"), 1, left.tobytes()),
        (0, 2, right.tobytes(), 1, None),
    ]
    frames = take(feed, Capture).frames
    assert [(f.eye, f.flagged_fake) for f in frames] == [("right", False), ("left", True)]
    assert (frames[0].image == right).all()
    assert (frames[1].image == left).all()
    (withheld,) = take(feed, Capture).frames
    assert detector.check(withheld).verdict is Verdict.SPOOF
    assert control.calls[:3] == [("Open", "camera"), *[("Start", 2, 4, 0, 0, 0)] * 2]


def test_the_bridge_pauses_before_every_new_capture(icam, until, monkeypatch):
    _, control, _ = icam
    timeout, nothing = 0x84000009 - (1 << 32), (2, None, 2, None)
    control.script += [(timeout, *nothing), (0, *nothing), (SOCKET_ERROR, *nothing)]
    monkeypatch.setattr(bridge, "RESTART_S", 0.05)
    until(lambda: len(control.pauses) >= 5)
    assert min(control.pauses) >= bridge.REST_S


def test_a_lost_camera_and_a_dead_bridge_are_reported(icam, take, until):
    feed, control, running = icam
    control.reachable = False
    control.script.append((SOCKET_ERROR, 2, None, 2, None))
    until(lambda: "0x84000003 (socket error)" in take(feed, Fault).message)
    control.reachable = True
    until(lambda: feed.state is FeedState.RUNNING)
    running.stop.set()
    until(lambda: take(feed, Fault).kind is FaultKind.ABSENT)


def test_the_bridge_sends_no_eye_in_the_clear_or_to_a_stranger(
    listening, port, certificate, caplog
):
    with pytest.raises(ValueError, match="https"):
        bridge.Sender("http://door.invalid:8471", "token")
    listening(certificate=certificate[0], private_key=certificate[1])
    with closing(bridge.Sender(f"https://127.0.0.1:{port}", "token")) as sender:
        sender.send({})
    assert "CERTIFICATE_VERIFY_FAILED" in caplog.text
