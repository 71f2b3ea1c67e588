"""Set EDGEPAD_SCREENSHOT to a path to keep the picture that docs/images/installer.png shows."""

import base64
import json
import os
import signal
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

from edgepad.images import read_picture
from tests.rig import wait_for
from tests.rig.peers import free_port

TOKEN = "0123456789abcdef"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)


class Browser:
    """Chromium, driven by the DevTools protocol over a pair of pipes."""

    def __init__(self, chromium, profile):
        command = [chromium, *FLAGS.split(), f"--user-data-dir={profile}", "about:blank"]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        command += ["--no-sandbox"] * (os.geteuid() == 0)
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.events, self._received, self._session = [], b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._session}
        os.write(self.process.stdin.fileno(), json.dumps(message).encode() + b"\0")
        while True:
            while b"\0" not in self._received:
                self._received += self.process.stdout.read1() or pytest.fail("Chromium has gone")
            text, _, self._received = self._received.partition(b"\0")
            if "id" in (answer := json.loads(text)):
                return answer["result"]
            self.events.append(answer)

    def evaluate(self, code):
        answer = self.call("Runtime.evaluate", expression=code, returnByValue=True)
        return answer["result"].get("value")

    def each(self, selector, attribute="textContent"):
        return self.evaluate(
            f"[...document.querySelectorAll('{selector}')].map(e => e.{attribute})"
        )

    def close(self):
        with self.process, suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)


@pytest.fixture
def browser(program, tmp_path):
    with closing(Browser(program("chromium"), tmp_path / "profile")) as browser:
        yield browser


def test_the_page(daemon, browser, repo):
    # Drawn eyes only: the screenshot goes into the documentation.
    scenes = {
        "front door": "live/drawn-1.png",
        "server room": "spoof/textured-lens/drawn.png",
        "loading bay": "unusable/blurred.png",
    }
    port = free_port()
    (daemon.folder / "token").write_text(TOKEN)
    config = f'[http]\nport = {port}\ntoken_file = "token"\n[presentation]\nlive_for = 60\n'
    for number, (name, sample) in enumerate(scenes.items()):
        np.save(daemon.folder / str(number), read_picture(repo / "samples" / sample).pixels)
        config += daemon.camera(name)
    daemon.start(config)

    origin = f"http://127.0.0.1:{port}/"
    browser.call("Network.enable")
    browser.call("Runtime.enable")
    size = {"width": 1200, "height": 640, "deviceScaleFactor": 1, "mobile": False}
    browser.call("Emulation.setDeviceMetricsOverride", **size)
    browser.call("Page.navigate", url=origin)
    wait_for(lambda: browser.each("#health") == ["needs the token"])
    assert browser.each("img") == []
    browser.evaluate(f"document.getElementById('token').value = '{TOKEN}'")
    browser.each("button", "click()")
    wait_for(lambda: browser.each("img", "naturalWidth") == [640] * 3)
    wait_for(lambda: browser.each("#cameras", "dataset.listening") == ["true"])

    for number, name in enumerate(scenes):
        daemon.show(name, str(number))
    wait_for(lambda: browser.each(".verdict") == ["Live", "Spoof", "Waiting"])
    wait_for(lambda: browser.each(".under", "getAttribute('d')")[0].count("M") > 50)
    assert "hold still" in browser.each(".detail")[2]
    assert browser.each(".over", "getAttribute('d')")[1]
    assert browser.each(".state") == ["running"] * 3
    assert all(latency.endswith(" ms") for latency in browser.each(".latency"))
    if path := os.environ.get("EDGEPAD_SCREENSHOT"):
        Path(path).write_bytes(base64.b64decode(browser.call("Page.captureScreenshot")["data"]))

    hostile = "<img src=x onerror=alert(1)>&#"
    assert daemon.reload(config + daemon.camera(hostile, "unplug"))
    wait_for(lambda: browser.each(".verdict")[3:] == ["Camera fault"])
    assert (browser.each(".name")[3], len(browser.each("img"))) == (hostile, 4)

    daemon.close()
    wait_for(lambda: browser.each("#health") == ["no answer from the daemon"])
    assert browser.each(".verdict") == []
    urls = [e["params"]["request"]["url"] for e in browser.events if "request" in e["params"]]
    assert urls and all(url.startswith((origin, "blob:", "data:")) for url in urls)
    assert "Runtime.exceptionThrown" not in [event["method"] for event in browser.events]
