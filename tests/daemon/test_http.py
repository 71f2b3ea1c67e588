import http.client
import json
import select
import socket
import ssl
import stat
import struct
from contextlib import ExitStack, closing

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepad.daemon.broadcast import MAX_LISTENERS
from edgepad.daemon.checks import MAX_PENDING
from edgepad.web.listeners import MAX_CONNECTIONS
from edgepad.web.uploads import MAX_BODY_BYTES, MAX_HELD_BYTES, SMALL_BODY_BYTES
from tests.rig import wait_for
from tests.rig.daemon import Client, Listener
from tests.rig.peers import free_port

TOKEN = "0123456789abcdef"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
# Runs the daemon with a model that waits for the file `go`, and with deadlines that no test meets.
PATIENT = """
import os, sys, time
from edgepad import Detector, cli
from edgepad.daemon import api, checks
checks.BODY_S = checks.ANSWER_S = 600
api._LIMITS = api._LIMITS._replace(greeting_s=600)
check = Detector.check
def waiting(self, frame):
    while not os.path.exists("go"):
        time.sleep(0.05)
    return check(self, frame)
Detector.check = waiting
sys.exit(cli.main())
"""


def begin(daemon, text):
    client = Client(daemon.socket)
    client.connect()
    if text:  # A daemon that refuses the connection may have closed it already.
        client.sock.sendall(text.encode())
    return client.sock


def begin_upload(daemon, size):
    return begin(daemon, f"POST /v1/check HTTP/1.1\r\nHost: a\r\nContent-Length: {size}\r\n\r\n")


def refusal(connection):
    with closing(connection), http.client.HTTPResponse(connection) as response:
        response.begin()
        assert json.load(response)["error"]
        return response.status


def test_the_socket_is_for_its_owner_and_group(bare):
    assert stat.S_IMODE(bare.socket.stat().st_mode) == 0o660
    assert bare.ask("/healthz").json() == {"status": "ok", "problems": [], "back_off": {}}


def test_every_form_of_a_frame_gets_the_librarys_decision(bare, detector, live_frame, spoof_frame):
    for frame, verdict in ((live_frame, "live"), (spoof_frame, "spoof")):
        deep = (frame.astype("<u2") << 2).tobytes()
        for query, body in (
            ("", cv2.imencode(".png", frame)[1].tobytes()),
            ("", frame.tobytes()),
            ("", iter([frame[:100].tobytes(), frame[100:].tobytes()])),
            ("?width=640&height=480", frame.tobytes()),
            ("?width=640&height=480&bit_depth=10", deep),
        ):
            answer = bare.ask(f"/v1/check{query}", body)
            decision = answer.json()
            assert (answer.status, answer.headers["Cache-Control"]) == (200, "no-store")
            assert (decision["verdict"], decision["score"]) == (
                verdict,
                detector.check(frame).score,
            )
            assert (decision["expires_at"] is not None) == (verdict == "live")
    assert bare.metric("edgepad_frames_total", verdict="spoof") >= 5


def test_a_colour_picture_is_refused_as_in_the_library(bare, live_frame):
    colour = np.dstack([live_frame // 3, live_frame, live_frame // 2])
    assert (
        bare.ask("/v1/check", cv2.imencode(".png", colour)[1].tobytes()).json()["reason"]
        == "colour"
    )


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "cause"),
    [
        ("/v1/check", b"", {}, 422, "is empty"),
        ("/v1/check", b"/etc/hostname", {}, 422, "not a PNG"),
        ("/v1/check?width=2&height=2", b"123", {}, 422, "4 bytes"),
        ("/v1/check?width=2", b"1234", {}, 422, "both width and height"),
        ("/v1/check?width=1&height=1&bit_depth=8", b"\xff\xff", {}, 422, "bit depth"),
        ("/v1/check?width=40000000&height=1", b"1", {}, 422, "40,000,000 bytes"),
        ("/v1/check?width=40000001&height=1", b"1", {}, 400, "width"),
        ("/v1/check?width=0&height=1", b"", {}, 400, "width"),
        ("/v1/check?bit_depth=7", b"", {}, 400, "8 to 16"),
        ("/v1/check?bit_depth=17", b"", {}, 400, "8 to 16"),
        ("/v1/check?widht=2", b"", {}, 400, "widht"),
        ("/v1/check?width=1&width=2", b"", {}, 400, "repeated"),
        ("/v1/check", b"1", {"Content_Type": "multipart/form-data"}, 415, "--data-binary"),
        ("/v1/check", b"1", {"Content_Encoding": "gzip"}, 415, "--data-binary"),
        ("/v1/check", None, {}, 405, "openapi"),
        ("/v2/check", None, {}, 404, "openapi"),
        ("/healthz", None, {"Cookie": "a" * 9000}, 400, "too long"),
        ("/v1/picture?camera=a", None, {}, 403, "token_file"),
    ],
)
def test_a_bad_request_is_told_why(bare, path, body, headers, status, cause):
    answer = bare.ask(path, body, **headers)
    assert answer.status == status
    assert cause in answer.json()["error"]
    assert "Traceback" not in bare.journal


@given(width=st.integers(1, 40), height=st.integers(1, 40), data=st.data())
def test_no_small_body_is_live_or_an_internal_error(bare, width, height, data):
    start = data.draw(st.sampled_from([b"", b"IIR\0", b"\x89PNG\r\n\x1a\n", b"P5 ", b"BM"]))
    body = data.draw(st.binary(min_size=width * height, max_size=width * height))
    for answer in (
        bare.ask(f"/v1/check?width={width}&height={height}", body),
        bare.ask("/v1/check", start + body),
    ):
        assert answer.status in (200, 422)
        assert answer.json()["verdict"] == "undecided"


def test_the_body_limit_from_both_sides(bare):
    assert bare.ask("/v1/check?width=4096&height=4096", bytes(MAX_BODY_BYTES)).status == 200
    assert refusal(begin_upload(bare, MAX_BODY_BYTES + 1)) == 413
    assert bare.ask("/v1/check", iter([bytes(MAX_BODY_BYTES), b"1"])).status == 413


def test_a_small_file_of_many_pixels_from_both_sides(bare):
    for width, status in ((3000, 200), (3001, 422)):
        png = cv2.imencode(".png", np.zeros((2000, width), np.uint8))[1].tobytes()
        assert bare.ask("/v1/check", png).status == status


def test_a_small_jpeg_2000_is_refused_before_it_takes_memory(bare):
    content = bytearray(cv2.imencode(".jp2", np.zeros((64, 64, 4), np.uint16))[1])
    size, box = content.index(b"\xff\x51") + 6, content.index(b"ihdr") + 4
    for at in (size, size + 16, box):
        content[at : at + 8] = struct.pack(">II", 2400, 2400)
    assert "the limit is 72 MB" in bare.ask("/v1/check", bytes(content)).json()["error"]


def test_a_file_of_several_images_is_live_only_if_each_is(bare, live_frame, spoof_frame):
    nobody = np.full_like(live_frame, 110)
    for pages, verdict in (
        ([live_frame, live_frame], "live"),
        ([live_frame, nobody], "undecided"),
        ([live_frame, spoof_frame, nobody], "spoof"),
    ):
        body = cv2.imencodemulti(".tif", pages)[1].tobytes()
        assert bare.ask("/v1/check", body).json()["verdict"] == verdict


def test_slow_clients_are_refused_and_stall_nobody(bare, live_frame):
    slow = [begin(bare, ""), begin(bare, "GET /healthz HT"), begin_upload(bare, 100)]
    assert bare.ask("/v1/check", live_frame.tobytes()).json()["verdict"] == "live"
    assert [refusal(connection) for connection in slow] == [408] * 3


def test_uploads_that_send_nothing_keep_nobody_out(bare, closed):
    for _ in range(MAX_PENDING + 1):
        closed(begin_upload(bare, MAX_BODY_BYTES))
    assert bare.ask("/v1/check?width=4096&height=4096", bytes(MAX_BODY_BYTES)).status == 200


def test_large_uploads_fill_their_room_and_leave_room_for_frames(daemon, live_frame):
    daemon.start("", ["-c", PATIENT])
    (daemon.folder / "go").touch()
    large = "/v1/check?width=1&height=1", bytes(SMALL_BODY_BYTES + 1)
    with ExitStack() as uploads:
        for _ in range(MAX_HELD_BYTES // MAX_BODY_BYTES):
            assert daemon.ask(*large).status == 422
            upload = uploads.enter_context(begin_upload(daemon, MAX_BODY_BYTES))
            upload.sendall(bytes(MAX_BODY_BYTES - 1))
        wait_for(lambda: daemon.ask(*large).headers.get("Retry-After"))
        assert daemon.ask("/v1/check", live_frame.tobytes()).json()["verdict"] == "live"
    wait_for(lambda: daemon.ask(*large).status == 422)


def test_the_limit_on_waiting_checks_from_both_sides(daemon, closed):
    daemon.start("", ["-c", PATIENT])
    clients = [closed(Client(daemon.socket)) for _ in range(MAX_PENDING + 1)]
    for client in clients:
        client.request("POST", "/v1/check?width=1&height=1", b"1")
    assert select.select([client.sock for client in clients], [], [], 60)[0]
    assert daemon.ask("/healthz").json()["status"]
    (daemon.folder / "go").touch()
    assert sorted(client.getresponse().status for client in clients) == [200] * MAX_PENDING + [503]


def test_strangers_crowd_out_only_each_other(daemon, closed):
    port = free_port()
    (daemon.folder / "token").write_text(TOKEN)
    daemon.start(f'[http]\nport = {port}\ntoken_file = "token"\n', ["-c", PATIENT])
    holders = [closed(Client(port)) for _ in range(MAX_CONNECTIONS + 1)]
    assert holders[0].ask("/healthz", **BEARER).status == 200
    # Older than every stranger and as silent, but from another host.
    holders[1].sock = socket.create_connection(("127.0.0.1", port), 60, ("127.0.0.2", 0))
    strangers = [closed(Client(port)) for _ in range(MAX_CONNECTIONS + 1)]
    assert {stranger.ask("/").status for stranger in strangers} == {200}
    assert strangers[0].sock.recv(1) == strangers[1].sock.recv(1) == b""
    assert strangers[2].ask("/").status == 200
    statuses = [holder.ask("/healthz", **BEARER).status for holder in holders]
    assert statuses == [200] * MAX_CONNECTIONS + [503]


def test_the_limits_on_listeners_and_connections(daemon, closed):
    daemon.start()
    listeners = [closed(Listener(daemon.socket)) for _ in range(MAX_LISTENERS)]
    assert {listener.status for listener in listeners} == {200}
    clients = [closed(Client(daemon.socket)) for _ in range(MAX_CONNECTIONS - MAX_LISTENERS)]
    assert {client.ask("/healthz").status for client in clients} == {200}
    assert clients[0].ask("/v1/events").status == 503
    assert refusal(begin(daemon, "")) == 503
    listeners[0].close()
    clients[0].close()
    assert clients[1].ask("/healthz").status == 200
    wait_for(lambda: closed(Listener(daemon.socket)).status == 200)


def test_the_description_matches_the_routes_and_their_answers(daemon, listen, live_frame):
    daemon.start(daemon.camera("door") + '[[door]]\nname = "gate"')
    description = daemon.ask("/openapi.json").json()

    def fields(schema):
        if "$ref" in schema:
            return fields(description["components"]["schemas"][schema["$ref"].split("/")[-1]])
        return set(schema.get("required", [])).union(*map(fields, schema.get("allOf", [])))

    listener = listen()
    daemon.show("door", "live")
    answers = {
        "Presentation": wait_for(lambda: listener.presentations)[0],
        "CameraStatus": listener.states[0],
        "Decision": daemon.ask("/v1/check", live_frame.tobytes()).json(),
        "Judged": listener.presentations[0]["judged"][0],
        "Progress": daemon.ask("/v1/presentations?door=gate", b"").json(),
        "Health": daemon.ask("/healthz").json(),
        "Status": daemon.ask("/v1/status").json(),
    }
    for name, answer in answers.items():
        assert set(answer) - {"received"} == fields({"$ref": name})
    for path, operations in description["paths"].items():
        allowed = daemon.ask(path.replace("{id}", "a"), method="PUT").headers["Allow"]
        assert set(allowed.lower().split(",")) - {"head"} == set(operations)
    assert daemon.ask("/v1/check", b"").status == 422


def test_tcp_and_pictures_need_the_token_and_a_new_token_ends_the_old(daemon, closed):
    port = free_port()
    (daemon.folder / "token").write_text(TOKEN)
    config = f'[http]\nport = {port}\ntoken_file = "token"\n' + daemon.camera("door", "live")
    daemon.start(config)
    client = closed(Client(port))
    for path in daemon.ask("/openapi.json").json()["paths"]:
        for given_token in ("", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer é"):
            assert client.ask(path, Authorization=given_token).status == 401
    assert client.ask("/").status == client.ask("/v1/status", **BEARER).status == 200

    picture = "/v1/picture?camera=door"
    assert daemon.ask(picture).status == 401
    jpeg = wait_for(lambda: client.ask(picture, **BEARER).body)
    assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape == (480, 640, 3)

    listener = closed(Listener(port, **BEARER))
    (daemon.folder / "token").write_text(TOKEN.upper())
    assert daemon.reload(config)
    wait_for(lambda: not listener.is_alive())
    assert closed(Client(port)).ask("/v1/status", **BEARER).status == 401


def test_tls_a_renewed_certificate_and_the_limit_on_handshakes(daemon, certificate, closed):
    port = free_port()
    (daemon.folder / "token").write_text(TOKEN)
    config = f'[http]\nport = {port}\ntoken_file = "token"\ncert_file = "a.crt"\nkey_file = "a.key"'

    def status():
        context = ssl.create_default_context(cafile=daemon.folder / "a.crt")
        client = closed(http.client.HTTPSConnection("127.0.0.1", port, context=context))
        client.request("GET", "/healthz", headers=BEARER)
        return client.getresponse().status

    certificate(daemon.folder, "a")
    daemon.start(config, ["-c", PATIENT])
    assert status() == 200
    certificate(daemon.folder, "a")
    with pytest.raises(ssl.SSLCertVerificationError):
        status()
    assert daemon.reload(config)
    assert status() == 200
    address = "127.0.0.1", port
    silent = [closed(socket.create_connection(address, 60)) for _ in range(MAX_CONNECTIONS)]
    assert status() == 200
    assert silent[0].recv(1) == b""
    assert daemon.ask("/healthz").status == 200
