"""Presentations over HTTP, and pushed captures with a `ref`."""

import base64
import hashlib
import json
from contextlib import ExitStack
from urllib.parse import quote

import cv2
import numpy as np
import pytest

from edgepad import EdgepadError
from edgepad.daemon.config import MAX_DOORS, read_config
from edgepad.ref import MAX_REF_LENGTH
from tests.rig import wait_for
from tests.rig.camera import retaken
from tests.rig.daemon import Client
from tests.rig.peers import MOSQUITTO, Broker, Controller, Subscriber, free_port

PATIENT = "[presentation]\nleave_after = 60\nlive_for = 60\nback_off = 60\n"
GATE = '[[door]]\nname = "gate"\n'
REF = 'a "<b>&ü/#'
TOKEN = "0123456789abcdef"


def launcher(patch):
    head = (
        "import os, sys, time\nfrom edgepad import cli\nfrom edgepad.daemon import checks, sessions"
    )
    return ["-c", f"{head}\n{patch}\nsys.exit(cli.main())"]


class Look:
    def __init__(self, daemon, door="gate"):
        self.daemon = daemon
        answer = daemon.ask(f"/v1/presentations?door={door}&ref={quote(REF)}", b"")
        assert answer.status == 201
        self.id, self.path = answer.json()["id"], answer.headers["Location"]

    def post(self, pixels, more=""):
        query = "width={1}&height={0}".format(*pixels.shape) + more
        return self.daemon.ask(f"{self.path}/frames?{query}", pixels.tobytes())

    def show(self, pixels, count=1, more=""):
        return [self.post(retaken(pixels), more).json() for _ in range(count)][-1]


@pytest.fixture(scope="module")
def site(rigged):
    """For tests that show no attack, and so leave no back-off."""
    with ExitStack() as stack:
        yield rigged(stack).start(PATIENT + GATE + '[[door]]\nname = "side"\nrotate = 90\n')


def test_a_verdict_reaches_the_caller_and_every_output(daemon, listen, closed, program, live_frame):
    program(MOSQUITTO or "mosquitto")
    broker, key = closed(Broker(daemon.folder)), bytes(range(16))
    subscriber, controller = (
        closed(Subscriber(broker)),
        closed(Controller(daemon.folder / "tty", key)),
    )
    (daemon.folder / "key").write_text(key.hex())
    osdp = f'[osdp]\nport = "tty"\nkey_file = "key"\naddress = {Controller.ADDRESS}\n'
    daemon.start(PATIENT + GATE + daemon.camera("a") + broker.table + osdp + '[log]\npath = "log"')
    controller.panel.start()
    wait_for(lambda: daemon.ask("/healthz").status == 200 and bytes(6) in controller.reports)
    listener, look, frames = listen(), Look(daemon), [retaken(live_frame) for _ in range(4)]

    *waiting, last = (look.post(frame).json() for frame in frames)
    assert [(a["waiting_for"], a["presentation"]) for a in waiting] == [("too-brief", None)] * 3
    told = last["presentation"]
    assert [told[key] for key in ("verdict", "camera", "id", "ref")] == [
        "live",
        "gate",
        look.id,
        REF,
    ]
    assert {e["sha256"] for e in told["judged"]} == {hashlib.sha256(f).hexdigest() for f in frames}
    (logged,) = wait_for(lambda: daemon.logged("presentation"))
    for copy in (
        logged,
        *wait_for(lambda: listener.presentations),
        *wait_for(lambda: subscriber.presentations),
    ):
        assert told.items() <= copy.items()
    wait_for(lambda: bytes([0, 0, 0, 1, 0, 0]) in controller.reports)
    assert look.post(retaken(live_frame)).status == 404


def test_back_off_outlasts_presentations_and_reloads(daemon, live_frame, spoof_frame):
    config = PATIENT + GATE + '[[door]]\nname = "other"\n'
    daemon.start(config)
    assert Look(daemon).show(spoof_frame, 1, "&still=true")["presentation"]["verdict"] == "spoof"
    assert daemon.reload(config + "tinted = true")
    assert Look(daemon).show(live_frame, 7)["presentation"] is None
    look = Look(daemon, "other")
    assert look.show(live_frame, 4)["presentation"]["verdict"] == "live"
    look = Look(daemon, "other")
    assert daemon.reload(PATIENT + GATE)
    assert look.post(retaken(live_frame)).status == 404


def test_a_frozen_or_dark_camera_has_no_vote(site, live_frame):
    look, frame = Look(site), retaken(live_frame)
    assert look.show(np.full_like(frame, 110))["hint"] == "look into the camera"
    told = [look.post(frame).json()["waiting_for"] for _ in range(5)]
    assert told == ["too-brief"] + ["repeated"] * 4
    assert look.show(frame // 32)["waiting_for"] == "too-dark"
    assert Look(site).post(frame, "&still=true").json()["presentation"]["reason"] == "replayed"


def test_a_new_presentation_ends_the_old_and_inherits_no_vote(site, live_frame):
    old = Look(site)
    old.show(live_frame, 3)
    new = Look(site)
    assert old.post(retaken(live_frame)).status == 404
    assert new.show(live_frame)["presentation"] is None
    told = site.ask(new.path, method="DELETE").json()["presentation"]
    assert (told["verdict"], told["reason"], told["frames"]) == ("undecided", "too-brief", 1)
    assert site.ask(new.path, method="DELETE").status == 404


def test_a_doors_mounting_the_callers_circle_and_its_ref(site, live_frame):
    own = retaken(np.ascontiguousarray(np.rot90(live_frame)))
    check = f"/v1/check?width=480&height=640&door=side&ref={quote(REF)}"
    decision = site.ask(check, own.tobytes()).json()
    assert [decision[key] for key in ("verdict", "door", "ref")] == ["live", "side", REF]
    assert site.ask(check + "&iris=50,50,40", own.tobytes()).json()["reason"] == "no-iris"
    assert site.ask(check, b"1").json()["ref"] == REF
    circle = "&iris={x},{y},{r}".format(**decision["iris"])
    told = Look(site, "side").post(own, circle + "&eye=left&still=true").json()["presentation"]
    (entry,) = told["judged"]
    assert (entry["sha256"], entry["eye"]) == (hashlib.sha256(own).hexdigest(), "left")
    assert entry["iris"] == pytest.approx(decision["iris"], abs=15)


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/v1/presentations", 400, "?door="),
        ("/v1/presentations?door=back", 404, "[[door]]"),
        ("/v1/check?door=back", 404, "[[door]]"),
        ("/v1/presentations?door=gate&ref=", 400, "printable"),
        ("/v1/presentations?door=gate&ref=a%0Ab", 400, "printable"),
        ("/v1/check?ref=" + "a" * (MAX_REF_LENGTH + 1), 400, "128"),
        ("/v1/check?ref=" + "a" * MAX_REF_LENGTH, 422, "not a PNG"),
        ("/v1/check?iris=1,2", 400, "x,y,r"),
        ("/v1/check?iris=1,2,nan", 400, "x,y,r"),
        ("/v1/check?still=true", 400, "still"),
        ("/v1/presentations/none/frames", 404, "open one"),
        ("{}/frames?eye=both", 400, "left or right"),
        ("{}/frames?still=1", 400, "true or false"),
        ("{}/frames?door=side", 400, "door"),
        ("{}/frames", 422, "not a PNG"),
    ],
)
def test_a_bad_request_is_told_why_and_ends_nothing(site, live_frame, path, status, cause):
    look = Look(site)
    answer = site.ask(path.format(look.path), b"1")
    assert (answer.status, cause in answer.json()["error"]) == (status, True)
    assert look.post(retaken(live_frame)).status == 200


def test_open_presentations_expire_and_take_only_so_many_frames(daemon, listen, live_frame):
    daemon.start(PATIENT + GATE, launcher("sessions.OPEN_S = 0.05"))
    listener, look = listen(), Look(daemon)
    (told,) = wait_for(lambda: listener.presentations)
    assert (told["id"], told["ref"], told["verdict"]) == (look.id, REF, "undecided")
    assert look.post(live_frame).status == 404
    daemon.close()
    daemon.start(PATIENT + GATE, launcher("sessions.MAX_FRAMES = 3"))
    look = Look(daemon)
    assert look.show(live_frame, 2)["presentation"] is None
    assert look.show(live_frame)["presentation"]["verdict"] == "undecided"


def test_a_frame_that_is_lost_ends_its_presentation(daemon, listen, live_frame):
    hang = "checks.ANSWER_S = 0.05\nchecks.decode = lambda *_: time.sleep(600)"
    daemon.start(PATIENT + GATE, launcher(hang))
    listener, look = listen(), Look(daemon)
    assert [look.post(live_frame).status for _ in range(2)] == [503, 404]
    assert wait_for(lambda: listener.presentations)[0]["verdict"] == "undecided"


def test_a_second_factor_on_both_routes(daemon, detector, spoof_frame):
    daemon.start(f'{PATIENT}second_factor = ["{detector.check(spoof_frame).attack}"]\n{GATE}')
    decision = daemon.ask("/v1/check", spoof_frame.tobytes()).json()
    look = Look(daemon)
    settled = next(filter(None, (look.show(spoof_frame)["presentation"] for _ in range(500))))
    for told in (decision, *decision["eyes"], settled):
        assert (told["verdict"], told["reason"], told["score"]) == (
            "undecided",
            "second-factor",
            None,
        )


def test_a_pushed_capture_with_a_ref_is_answered_with_its_verdict(
    daemon, listen, closed, live_frame
):
    port = free_port()
    (daemon.folder / "token").write_text(TOKEN)
    camera = f'[[camera]]\nsensor = "lg4000"\nport = {port}\ntoken_file = "token"\nmax_age = 60'
    daemon.start(
        PATIENT + camera, launcher("from edgepad_drivers import receiver\nreceiver._VERDICT_S = 60")
    )
    wait_for(lambda: daemon.ask("/healthz").status == 200)
    listener = listen()

    def push(image, **fields):
        body = json.dumps({"images": [{"data": base64.b64encode(image).decode()}], **fields})
        return closed(Client(port)).ask("/v1/frames", body, Authorization=f"Bearer {TOKEN}")

    png = cv2.imencode(".png", live_frame)[1]
    told = push(png, ref=REF).json()
    assert (told["verdict"], told["ref"]) == ("live", REF)
    assert told["judged"][0]["sha256"] == hashlib.sha256(live_frame).hexdigest()
    assert told.items() <= wait_for(lambda: listener.presentations)[0].items()
    for image, reason in ((png, "replayed"), (b"no image", "unreadable")):
        told = push(image, ref="next").json()
        assert (told["reason"], told["ref"]) == (reason, "next")
    assert (push(png).status, push(png, ref="a\n").status) == (204, 400)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[presentation]\nhand_over = true", "token_file"),
        ('[presentation]\nsecond_factor = ["lens"]', "textured-lens"),
        ('[door]\nname = "a"', "double brackets"),
        ("[[door]]\nrotate = 90", "name"),
        (GATE + "rotat = 90", "did you mean 'rotate'"),
        (GATE + "rotate = 45", "0, 90, 180 or 270"),
        (GATE + '[[camera]]\nname = "gate"\nsensor = "replay"\npath = "."', "named 'gate'"),
        pytest.param(GATE * (MAX_DOORS + 1), "over 256", id="too many"),
    ],
)
def test_a_bad_configuration_is_told_why(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(EdgepadError, match=cause):
        read_config(tmp_path / "a.toml")
