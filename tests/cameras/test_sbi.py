"""Every test names its own server's port; the real range is never swept.

The stand-in takes and refuses what the source of MOSIP's reference device does.
"""

import base64
import hashlib
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from edgepad.cameras import Capture, Fault, FaultKind, FeedState
from edgepad_drivers import sbi

DISCOVERY_S = sbi._DISCOVERY_S
TEXTS = ("deviceId", "deviceSubId", "count", "requestedScore", "previousHash")


def base64url(content):
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


class Service(BaseHTTPRequestHandler):
    def do_MOSIPDISC(self):
        assert self.request_body() == {"type": "Iris"}
        time.sleep(self.server.discovery_s)
        self.answer([self.server.device])

    def do_RCAPTURE(self):
        request = self.request_body()
        self.server.requests.append(request)
        texts = [request["timeout"], *(request["bio"][0][key] for key in TEXTS)]
        if not all(isinstance(text, str) for text in texts):
            step = {"error": "123"}
        else:
            step = self.server.script.pop(0) if self.server.script else {"error": "701"}
        if step == "hang":
            self.server.over.wait()
            return
        chain, biometrics = hashlib.sha256().digest(), []
        for side, record in step.get("eyes", []):
            chain = hashlib.sha256(chain + hashlib.sha256(record).digest()).digest()
            transaction = step.get("transaction", request["transactionId"])
            data = {"bioSubType": side, "bioValue": base64url(record), "transactionId": transaction}
            token = step.get("sign", unsigned)(data)
            error = {"errorCode": "0", "errorInfo": "Success"}
            biometrics.append(
                {"data": token, "hash": step.get("hash", chain.hex().upper()), "error": error}
            )
        if "error" in step:
            biometrics.append(
                {"data": "", "hash": "", "error": {"errorCode": step["error"], "errorInfo": "why"}}
            )
        self.answer({"biometrics": biometrics})

    def request_body(self):
        assert self.headers["EXT"]
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def answer(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


def unsigned(data):
    return ".".join(map(base64url, [b'{"alg":"RS256"}', json.dumps(data).encode(), b"none"]))


@pytest.fixture
def service(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.script, server.requests, server.over = [], [], threading.Event()
        server.discovery_s = 0
        server.device = {
            "deviceId": "2",
            "deviceStatus": "Ready",
            "deviceSubId": ["1", "2", 3],
            "purpose": "Registration",
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(sbi, "PORTS", [server.server_port])
        monkeypatch.setattr(sbi, "_TICK_S", 0.02)
        monkeypatch.setattr(sbi, "_ANSWER_S", 30)
        monkeypatch.setattr(sbi, "_DISCOVERY_S", 30)
        yield server
        server.over.set()
        server.shutdown()


@pytest.fixture
def one_eye(record, noise):
    return [("Left", record([(2, noise())]))]


def test_discovery_then_both_eyes(service, feeds, take, record, noise, png):
    eyes = [("Left", record([(0, png(noise(1)))])), ("Right", record([(1, png(noise(2)))]))]
    service.script += [{"error": 101}, {"eyes": eyes}]
    capture = take(feeds("sbi"), Capture)
    assert [frame.eye for frame in capture.frames] == ["left", "right"]
    assert all((f.image == noise(seed)).all() for seed, f in enumerate(capture.frames, 1))
    first, second = service.requests[:2]
    assert first["transactionId"] != second["transactionId"]
    assert first["purpose"] == "Registration"
    assert [first["bio"][0][key] for key in TEXTS] == ["2", "3", "2", "40", ""]
    assert first["timeout"] == "5000"


def test_a_timeout_or_a_busy_device_is_no_fault(service, feeds, take, one_eye):
    service.device |= {"deviceId": 2, "deviceSubId": [1]}
    service.script += [
        *({"error": code} for code in ("101", "111", "701", "703")),
        {"eyes": one_eye},
    ]
    feed = feeds("sbi")
    assert take(feed).frames[0].eye == "left"
    assert feed.counts.faults == 0


def test_discovery_outlasts_a_slow_service_and_asks_ports_together(service, monkeypatch):
    monkeypatch.setattr(sbi, "_DISCOVERY_S", DISCOVERY_S)
    monkeypatch.setattr(sbi, "_ANSWER_S", 1)
    service.discovery_s = 1.3
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(sbi, "PORTS", [service.server_port, silent.getsockname()[1]])
        assert sbi.Sbi()._find()[0] == service.server_port
        # It was asked while the first port still thought, though that one was to be chosen.
        silent.setblocking(False)
        silent.accept()[0].close()


@pytest.mark.parametrize(
    ("lie", "message"),
    [
        ({"transaction": "an-old-one"}, "another request"),
        ({"hash": "00"}, "hash is wrong"),
        ({"sign": lambda _: "a.*.c"}, "not base64"),
        ({"eyes": [("Left", b"IIR\0")]}, "damaged"),
        ({"error": "103"}, "error 103"),
    ],
)
def test_a_wrong_reply_gives_no_frame(service, feeds, take, one_eye, lie, message):
    service.script.append({"eyes": one_eye, **lie})
    assert message in take(feeds("sbi", port=service.server_port)).message


def test_a_pinned_certificate_demands_its_signature(service, feeds, take, one_eye, certificate):
    jwt = pytest.importorskip("jwt")
    key = jwt.Key.load(certificate[1].read_bytes(), "RS256")
    service.script += [
        {"eyes": one_eye},
        {"eyes": one_eye, "sign": lambda data: jwt.encode(data, key, "RS256")},
    ]
    feed = feeds("sbi", port=service.server_port, certificate=certificate[0])
    assert "not signed by the pinned certificate" in take(feed).message
    assert take(feed).frames[0].eye == "left"


def test_a_hung_service_is_reported_and_tried_again(service, feeds, take, one_eye, monkeypatch):
    monkeypatch.setattr(sbi, "_ANSWER_S", 1)
    service.script += ["hang", {"eyes": one_eye}]
    feed = feeds("sbi", port=service.server_port, capture_timeout=0.01)
    assert take(feed, Fault).kind is FaultKind.HUNG
    take(feed, Capture)


def test_a_device_that_is_not_ready_yet(service, feeds, take, until):
    service.device["deviceStatus"] = "Not Ready"
    feed = feeds("sbi", port=service.server_port)
    assert "'Not Ready'" in take(feed).message
    service.device["deviceStatus"] = "Ready"
    until(lambda: feed.state is FeedState.RUNNING)


def test_no_such_device(service, capture):
    options = "-o", f"port={service.server_port}", "-o", "device_id=9"
    status, lines, err = capture("--sensor", "sbi", *options)
    assert (status, lines) == (2, [])
    assert "no SBI iris device answers" in err
