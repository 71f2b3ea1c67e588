"""The whole path beside a matcher: the frame's hand-over, the examples and their page."""

import asyncio
import hashlib
import json
import os
import runpy
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest

from edgepad import Presentation, Verdict
from edgepad.daemon import held
from edgepad.handover import Handover
from edgepad.images import read_picture
from edgepad.outputs.events import Presented
from tests.pages import blocks
from tests.rig import wait_for
from tests.rig.camera import retaken
from tests.rig.daemon import Listener
from tests.rig.peers import free_port

TOKEN = "0123456789abcdef"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
ENROLLED = "samples/live/drawn-1.png"
GSON = Path("/usr/share/java/gson.jar")


def start(daemon, presentation="live_for = 60\nhand_over = true", tables=""):
    daemon.port = free_port()
    (daemon.folder / "token").write_text(TOKEN)
    http = f'[http]\nport = {daemon.port}\ntoken_file = "token"\n'
    cameras = daemon.camera("front", "idle") + daemon.camera("back", "idle")
    return daemon.start(f"[presentation]\n{presentation}\n{http}{cameras}{tables}")


def look(daemon, camera, scene="live"):
    """The first verdict on it that is not for want of frames."""
    with closing(Listener(daemon.socket)) as listener:
        daemon.show(camera, scene)
        told = wait_for(lambda: [p for p in listener.presentations if p["reason"] != "too-brief"])
    leave(daemon, camera)
    return told[0]


def leave(daemon, camera):
    daemon.show(camera, "idle")
    wait_for(lambda: not any(c["in_view"] for c in daemon.ask("/v1/status").json()["cameras"]))


def fetch(daemon, presentation, query=""):
    return daemon.ask(f"/v1/presentations/{presentation['id']}/frame{query}", **BEARER)


@pytest.fixture(scope="module")
def site(rigged):
    with ExitStack() as stack:
        yield start(rigged(stack))


@pytest.fixture(scope="module")
def example(repo):
    return runpy.run_path(str(repo / "examples/matched_door.py"))


def test_the_example_opens_for_the_enrolled_eye_only(daemon, repo):
    np.save(daemon.folder / "stranger", read_picture(repo / "samples/live/drawn-2.png").pixels)
    start(daemon)
    arguments = [str(daemon.port), daemon.folder / "token", "front", ENROLLED]
    command = [sys.executable, "examples/matched_door.py", *arguments]
    with subprocess.Popen(command, cwd=repo, stdout=subprocess.PIPE, text=True) as door:
        try:
            said = (line.strip() for line in door.stdout if "too-brief" not in line)
            assert next(said) == "ready"
            look(daemon, "back")
            for scene, expected in (
                ("stranger", "shut: not enrolled"),
                ("live", "open"),
                ("spoof", "shut: spoof"),
            ):
                look(daemon, "front", scene)
                assert next(said) == expected
        finally:
            door.kill()


def test_the_door_stays_shut_for_a_swap_a_reuse_another_door_and_an_expiry(
    site, example, repo, monkeypatch
):
    verdict, matcher, Door = (
        look(site, "front"),
        example["Matcher"](repo / ENROLLED),
        example["Door"],
    )
    png, iris = fetch(site, verdict).body, verdict["judged"][0]["iris"]
    match, door = matcher.match(png, iris), Door("front")
    assert door.decide(verdict, match) == "open"
    assert door.decide(verdict, match) == "shut: verdict used already"
    assert Door("back").decide(verdict, match) == "shut: another door's verdict"

    swapped = matcher.match((repo / ENROLLED).read_bytes(), iris)
    elsewhere = match._replace(iris=iris | {"x": iris["x"] + iris["r"]})
    for other in (swapped, elsewhere):
        assert other.is_enrolled
        assert Door("front").decide(verdict, other) == "shut: the matched eye was not judged"
    monkeypatch.setattr(time, "time", lambda: verdict["expires_at"])
    assert Door("front").decide(verdict, match) == "shut: expired"


def test_each_judged_frame_is_handed_over_in_both_forms_for_the_token(site):
    verdict = look(site, "front")
    for index, entry in enumerate(verdict["judged"]):
        for form, magic in (("png", b"\x89PNG"), ("iso", b"IIR\0")):
            image = fetch(site, verdict, f"?format={form}&index={index}").body
            digest = hashlib.sha256(read_picture(image).pixels).hexdigest()
            assert (image[:4], digest) == (magic, entry["sha256"])
    assert site.ask(f"/v1/presentations/{verdict['id']}/frame").status == 401
    assert fetch(site, verdict, f"?index={len(verdict['judged'])}").status == 404
    assert fetch(site, verdict, "?format=jpeg").status == 400
    assert fetch(site, look(site, "back", "spoof")).status == 404


def test_no_frame_is_handed_over_unless_configured_or_after_expiry(daemon):
    start(daemon, "live_for = 60")
    verdict = look(daemon, "front")
    assert (verdict["verdict"], fetch(daemon, verdict).status) == ("live", 403)
    config = daemon.config.read_text().replace("live_for = 60", "live_for = 1\nhand_over = true")
    assert daemon.reload(config)
    assert fetch(daemon, verdict).status == 404
    verdict = wait_for(lambda: (told := look(daemon, "front"))["expires_at"] and told)
    wait_for(lambda: time.time() > verdict["expires_at"] + 0.01)
    assert fetch(daemon, verdict).status == 404


def test_held_pixels_go_at_expiry_and_past_each_limit():
    async def kept(*sizes, seconds=60):
        store, deadline = held.Held(), time.monotonic() + seconds
        handovers = [Handover([np.empty(size, np.uint8)]) for size in sizes]
        for handover in handovers:
            live = Presentation("", Verdict.LIVE, deadline=deadline, handover=handover)
            store.send(Presented("", live))
        for _ in range(3):
            await asyncio.sleep(0)
        return [bool(handover.images) for handover in handovers]

    assert asyncio.run(kept(1, seconds=-1)) == [False]
    assert asyncio.run(kept(*[1] * (held.MAX_HELD + 1))) == [False] + [True] * held.MAX_HELD
    assert asyncio.run(kept(1, 1, held.MAX_HELD_BYTES - 1)) == [False, True, True]


@pytest.mark.parametrize("language", ["java", "dotnet"])
def test_other_languages(language, daemon, program, repo, tmp_path, live_frame, spoof_frame):
    source = tmp_path / ("Present.java" if language == "java" else "Present.cs")
    source.write_bytes((repo / "examples" / source.name).read_bytes())
    command = [program(language), "run", source, "--"]
    if language == "java":
        command = [command[0], "-cp", GSON, source] if GSON.exists() else pytest.skip("no Gson")
    start(daemon, "leave_after = 60\nlive_for = 60", '[[door]]\nname = "a & b"')
    quiet = {
        "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
        "DOTNET_NOLOGO": "1",
        "UseSharedCompilation": "false",
    }
    quiet |= {"DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true", "NuGetAudit": "false"}

    def present(door, *frames):
        files = [str(tmp_path / f"{number}.raw") for number in range(len(frames))]
        for file, frame in zip(files, frames, strict=True):
            retaken(frame).tofile(file)
        site = [f"http://127.0.0.1:{daemon.port}", daemon.folder / "token", door, "640", "480"]
        done = subprocess.run(
            [*command, *site, *files], capture_output=True, text=True, env=os.environ | quiet
        )
        return done.returncode, done.stdout.strip() in files

    assert present("a & b", *[live_frame] * 4) == (0, True)
    assert present("a & b", live_frame, spoof_frame) == (1, False)
    assert present("none", live_frame) == (2, False)


def test_the_page(daemon, repo, program, monkeypatch, capsys, live_frame):
    program("curl")
    monkeypatch.chdir(repo)
    exec(*blocks("docs/matcher.md", "python"), {})
    assert capsys.readouterr().out == "True\n"

    (daemon.folder / "token").write_text(TOKEN)
    config = "".join(blocks("docs/matcher.md", "toml")).replace("8750", str(free_port()))
    daemon.start(config.replace("[presentation]", "[presentation]\nlive_for = 60"))
    script = blocks("docs/matcher.md", "sh")[0].replace(
        "/run/edgepad/edgepad.sock", str(daemon.socket)
    )
    told = json.loads(subprocess.check_output(["sh", "-ec", script]))["presentation"]
    assert (told["verdict"], told["ref"]) == ("live", "visit-17")
    assert told["judged"][0]["sha256"] == hashlib.sha256(live_frame).hexdigest()
    assert told["judged"][0].keys() == json.loads(*blocks("docs/matcher.md", "json")).keys()
