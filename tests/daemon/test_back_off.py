import json

from tests.daemon.test_doors import GATE, PATIENT, Look
from tests.rig import wait_for


def test_attacks_raise_an_alarm_that_an_operator_clears(daemon, spoof_frame):
    daemon.start(PATIENT + GATE + daemon.camera("a") + '[log]\npath = "log"')
    wait_for(lambda: daemon.ask("/healthz").status == 200)

    def state():
        health = daemon.ask("/healthz")
        gauges = (
            daemon.metric(f"edgepad_back_off_{n}", camera="gate") for n in ("strikes", "alarm")
        )
        return health.status, {n: b["alarm"] for n, b in health.json()["back_off"].items()}, *gauges

    for expected in ((200, {"gate": False}, 1, 0), (200, {"gate": True}, 2, 1)):
        Look(daemon).post(spoof_frame, "&still=true")
        assert state() == expected

    queries = ("", "?camera=none", "?camera=a", "?camera=gate")
    answers = [daemon.ask(f"/v1/back-off{query}", method="DELETE") for query in queries]
    assert [answer.status for answer in answers] == [400, 404, 200, 200]
    assert (answers[-1].json()["strikes"], state()) == (2, (200, {}, 0, 0))

    def cleared():
        lines = (daemon.folder / "log").read_text().split("\n")[:-1]
        found = [r for r in map(json.loads, lines) if r.get("action") == "clear-back-off"]
        return len(found) == 2 and [(r["camera"], r["strikes"], bool(r["by"])) for r in found]

    assert wait_for(cleared) == [("a", 0, True), ("gate", 2, True)]


def test_an_attack_that_is_withdrawn_before_its_verdict_is_not_forgotten(daemon, spoof_frame):
    daemon.start(PATIENT + GATE)
    look = Look(daemon)
    assert look.show(spoof_frame, 4)["presentation"] is None
    told = daemon.ask(look.path, method="DELETE").json()["presentation"]
    assert (told["verdict"] == "spoof") == (told["reason"] is None)
    assert daemon.ask("/healthz").json()["back_off"]["gate"]["strikes"] == 1
