"""Set EDGEPAD_SCREENSHOT to a path to keep the picture that docs/images/installer.png shows."""

import base64
import os
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edgepad.images import read_picture
from tests.browser import Browser
from tests.rig import wait_for
from tests.rig.peers import free_port

TOKEN = "0123456789abcdef"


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
