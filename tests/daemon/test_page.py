"""Set EDGEPAD_SCREENSHOTS to a folder to keep pictures. docs/images/installer.png is one."""

import base64
import json
import os
import shutil
import signal
from contextlib import closing
from pathlib import Path

import pytest

from edgepad.model import BUNDLED
from edgepad.presentations import Withheld
from tests.browser import Browser
from tests.rig import wait_for
from tests.rig.peers import free_port

TOKEN = "0123456789abcdef"
# A look must not end because a loaded machine is late with a frame.
PATIENT = "[presentation]\nlive_for = 60\nleave_after = 3\n"
FPS = 12


class Page:
    def __init__(self, browser, daemon):
        self.browser, self.daemon, self.each = browser, daemon, browser.each
        port = free_port()
        self.origin = f"http://127.0.0.1:{port}/"
        self.http = f'[http]\nport = {port}\ntoken_file = "token"\n'
        (daemon.folder / "token").write_text(TOKEN)

    def start(self, config):
        self.daemon.start(self.http + config)

    def open(self, fragment=f"#token={TOKEN}", width=1200, height=1400):
        for domain in ("Network", "Runtime"):
            self.browser.call(f"{domain}.enable")
        self.resize(width, height)
        self.browser.call("Page.navigate", url=self.origin + fragment)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.call("Emulation.setDeviceMetricsOverride", **size)

    def seen(self, selector, attribute="textContent"):
        return self.browser.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".filter(e => e.checkVisibility()).map(e => e.{attribute})"
        )

    def shows(self, selector, *expected, attribute="textContent"):
        try:
            wait_for(lambda: self.seen(selector, attribute) == list(expected))
        except TimeoutError:
            pytest.fail(f"{selector} shows {self.seen(selector, attribute)}, not {expected}")

    def says(self, selector, words):
        wait_for(lambda: words in "".join(self.seen(selector) or ()))

    def click(self, selector):
        wait_for(lambda: self.seen(selector, "click()"))

    def type_token(self, text):
        self.shows("#token", "password", attribute="type")
        self.each("#token", f"value = {json.dumps(text)}")
        self.click("#login button")

    def choose(self, selector, value):
        self.each(selector, f"value = {json.dumps(value)}")

    def photograph(self, name):
        if folder := os.environ.get("EDGEPAD_SCREENSHOTS"):
            png = self.browser.call("Page.captureScreenshot")["data"]
            Path(folder, f"{name}.png").write_bytes(base64.b64decode(png))

    def fits(self):
        root = "document.documentElement"
        return self.browser.evaluate(f"{root}.scrollWidth <= {root}.clientWidth")


@pytest.fixture(scope="module")
def browser(program, tmp_path_factory):
    with closing(Browser(program("chromium"), tmp_path_factory.mktemp("profile"))) as browser:
        yield browser


@pytest.fixture
def page(browser, daemon):
    browser.open_tab()
    browser.events.clear()
    yield (page := Page(browser, daemon))
    browser.close_tabs()
    urls = [e["params"]["request"]["url"] for e in browser.events if "request" in e["params"]]
    assert urls and all(url.startswith((page.origin, "blob:", "data:")) for url in urls)
    assert [e for e in browser.events if e["method"] == "Runtime.exceptionThrown"] == []


def test_verdicts_stand_on_opening_on_reloading_and_in_six_tabs(page, daemon, browser):
    # Drawn eyes only: the screenshot goes into the documentation.
    scenes = {"front door": "live", "server room": "lens+live", "loading bay": "blurred"}
    cameras = "".join(daemon.camera(name, script, FPS) for name, script in scenes.items())
    page.start(PATIENT + '[alarms]\npath = "alarms"\n' + cameras)
    wait_for(lambda: daemon.metric("edgepad_presentations_total") == 2)

    page.open(height=1060)
    page.shows(".verdict", "Live", "Spoof", "Waiting")
    page.shows(".state", "running", "running", "degraded")
    page.shows(".view img", 640, 640, 640, attribute="naturalWidth")
    assert page.seen(".verdict", "classList[1]") == ["good", "bad", "warning"]
    assert [bool(advice) for advice in page.seen(".advice")] == [False, True, True]
    assert "look away" in page.seen(".advice")[1] and "hold still" in page.seen(".advice")[2]
    assert "blurred: clean the lens" in page.seen(".degraded")[0]
    assert page.each(".under", "getAttribute('d')")[0].count("M") > 10
    assert page.each(".over", "getAttribute('d')")[1]
    assert all(latency.endswith(" ms") for latency in page.seen(".latency"))
    page.shows("#presentations button", "Picture")
    page.photograph("installer")

    browser.evaluate("window.isOld = true")
    browser.call("Page.reload")
    wait_for(lambda: browser.evaluate("!window.isOld"))
    page.shows(".verdict", "Live", "Spoof", "Waiting")

    tabs = []
    for _ in range(6):
        tabs.append(browser.open_tab())
        page.open(width=400, height=200)
        page.shows("#health", "degraded")
    daemon.show("front door", "unplug")
    for tab in tabs:
        browser.go_to_tab(tab)
        page.shows(".verdict", "Camera fault", "Spoof", "Waiting")


def test_a_back_off_says_what_to_do(page, daemon, detector, live_frame, spoof_frame):
    # So near that the eye is live, and not so clearly that it passes after attacks.
    score = detector.check(live_frame).score
    threshold = 3 * score / (1 + 2 * score)
    policy = "[presentation]\nback_off = 60\nlive_for = 60\n"
    page.start(f'{policy}[[door]]\nname = "gate"\nthreshold = {threshold}\n')
    page.open()
    page.shows(".verdict", "Ready")
    for _ in range(2):
        daemon.present("gate", spoof_frame)
    daemon.present("gate", live_frame, retake=False)
    page.shows(".detail", "backing-off")
    assert page.seen(".advice") == [Withheld.BACKING_OFF.hint]
    page.says(".strikes", "2 suspect looks")
    page.click(".clear")
    page.shows(".strikes")


def test_each_eye_has_its_own_score_and_every_image_is_drawn(page, daemon):
    page.start(PATIENT + daemon.camera("two", "lens+live", FPS))
    page.open()
    page.shows(".verdict", "Spoof")
    page.shows(".eyes .dim", "1. left eye", "2. right eye")
    assert page.seen(".score", "classList[1]") == ["bad", "good"]
    left, right = (float(text.split()[-1]) for text in page.seen(".score"))
    assert left >= 0.5 > right

    daemon.show("two", "lens+live+live+live")
    page.shows(".score", "bad", "good", "good", "good", attribute="classList[1]")
    page.shows(".view img", 480, attribute="naturalHeight")
    # The colour of the circle in each quarter of the picture that the browser holds.
    circles = """(() => {
        const pen = new OffscreenCanvas(640, 480).getContext('2d');
        pen.drawImage(document.querySelector('.view img'), 0, 0);
        return [[0, 0], [320, 0], [0, 240], [320, 240]].map(([x, y]) => {
            const {data} = pen.getImageData(x, y, 320, 240);
            let redder = 0;
            for (let i = 0; i < data.length; i += 4) redder += data[i] - data[i + 1];
            return Math.abs(redder) < 10000 ? 'none' : redder > 0 ? 'red' : 'green';
        });
    })()"""
    wait_for(lambda: page.browser.evaluate(circles) == ["red", "green", "green", "green"])
    page.photograph("four-images")


def test_nothing_of_the_last_person_outlasts_a_fault(page, daemon):
    page.start(PATIENT + daemon.camera("a", "live", FPS) + daemon.camera("b", "live", FPS))
    page.open()
    page.shows(".verdict", "Live", "Live")
    page.shows(".view img", 640, 640, attribute="naturalWidth")
    daemon.show("a", "unplug")
    daemon.show("b", "garbage")
    page.shows(".verdict", "Camera fault", "Unreadable")
    assert "unplugged" in page.seen(".detail")[0] and "PNG" in page.seen(".detail")[1]
    assert (page.seen(".quality")[0], page.each(".view img", "hidden")[0]) == ("none", True)

    daemon.show("a", "idle")
    wait_for(lambda: page.seen(".verdict")[0] != "Camera fault")
    assert page.seen(".verdict")[0] in ("Ready", "Waiting")
    page.shows(".verdict", "Ready", "Unreadable")
    page.shows(".view img")
    assert page.seen(".quality, .latency") == ["none"] * 4
    assert page.seen(".eyes li") == [] and page.each(".under", "getAttribute('d')") == ["", ""]
    for name in "ab":
        assert (
            daemon.ask(f"/v1/picture?camera={name}", Authorization=f"Bearer {TOKEN}").status == 204
        )


def test_states_of_a_source_and_a_daemon_that_stops(page, daemon, repo):
    samples, looped = repo / "samples/live", daemon.folder / "looped"
    shutil.copytree(samples, looped)
    replay = '[[camera]]\nname = "{}"\nsensor = "replay"\npath = "{}"\nfps = 5\nloop = {}\n'
    slow = daemon.camera("slow", "hang") + "open_timeout = 60\n"
    page.start(
        replay.format("once", samples, "false") + slow + replay.format("loop", looped, "true")
    )
    page.open()
    page.shows(".verdict", "Ended", "Connecting", "Live recording")
    page.shows(".view img", 640, attribute="naturalWidth")

    looped.rename(daemon.folder / "away")
    page.shows(".verdict", "Ended", "Connecting", "Camera fault")
    assert (page.seen(".view img"), page.seen(".quality")) == ([], ["none"] * 3)
    (daemon.folder / "away").rename(looped)
    page.shows(".verdict", "Ended", "Connecting", "Live recording")

    daemon.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: page.each("#site", "className") == ["late"])
    daemon.process.send_signal(signal.SIGCONT)
    page.shows("#site", "", attribute="className")

    assert len(page.seen("#problems li")) == 2
    daemon.close()
    page.shows("#health", "no answer from the daemon")
    assert page.seen("body", "innerText")[0].split("\n") == ["edgepad", "no answer from the daemon"]
    assert page.each(".verdict, #problems li, #presentations li") == []


def test_a_wrong_token_is_told_by_the_field(page, daemon):
    page.start("")
    page.open("")
    page.shows("#health", "needs the token")
    assert page.seen("#token-error") == [""]
    for wrong in ("x" * 100_000, "x" * 4096, "é" * 20, "short"):
        page.type_token(wrong)
        page.shows("#token-error", "wrong token")
    page.type_token(f" {TOKEN} ")
    page.shows("#health", "ok")
    page.click("#lock")
    page.shows("#token-error", "")
    page.browser.call("Page.navigate", url="about:blank")
    page.open("#token=%zz", width=320, height=300)
    page.shows("#token-error", "wrong token")
    assert page.fits() and page.browser.evaluate("location.hash") == ""
    page.photograph("token")
    page.type_token(TOKEN)
    page.shows("#health", "ok")


def test_long_and_hostile_names_are_text_and_wrap_on_a_phone(page, daemon, spoof_frame):
    name = "North building loading bay entrance for deliveries after hours"
    hostile = "<img src=x onerror=alert(1)>&#"
    device = "/dev/v4l/by-id/usb_Manufacturer_Infrared_Camera_0123456789ABCDEF_video_index0"
    config = f'[[camera]]\nname = "{name}"\nsensor = "replay"\npath = "{daemon.folder}{device}"\n'
    page.start(config + f'[[door]]\nname = "{"W" * 64}"\n')
    daemon.present("W" * 64, spoof_frame)
    page.open(width=320, height=2000)
    page.says("#problems", device)
    page.says("#presentations", "W" * 64)
    assert page.fits()
    broken_words = """[
        ...document.querySelectorAll('#problems li, .camera:first-child :is(h2 *, .detail)')]
        .flatMap(e => [...e.childNodes]).filter(node => node.data)
        .flatMap(node => [...node.data.matchAll(/[A-Za-z0-9]+/g)].filter(word => {
            const range = new Range();
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            return new Set([...range.getClientRects()].map(box => box.top)).size > 1;
        })).map(String)"""
    assert page.browser.evaluate(broken_words) == []
    page.photograph("phone")

    assert daemon.reload(page.http + daemon.camera(hostile, "unplug"))
    page.shows(".name", hostile)
    page.shows(".verdict", "Camera fault")
    assert page.each("#site img", "className") == [""]


def test_commissioning_an_alarm_and_the_shadow(page, daemon, live_frame, lens_frame):
    tables = (
        f'[alarms]\npath = "alarms"\n[shadow]\npath = "{BUNDLED}"\n[commissioning]\nlooks = 5\n'
    )
    page.start(tables + '[[door]]\nname = "gate"\n[[door]]\nname = "back"\n')
    page.open(width=320, height=2400)
    page.says("#comparison", "It drives nothing")
    gate = ".camera:first-child"
    page.click(f"{gate} [data-step=aim]")
    page.says(".instruction", "Aim and focus")
    page.click(f"{gate} [data-step=honest]")
    page.says(".instruction", "Show no attack")
    for _ in range(5):
        daemon.present("gate", live_frame)
    page.click(f"{gate} [data-step=attacks]")
    page.says(".instruction", "Show each attack")
    alarm = daemon.present("gate", lens_frame)
    page.shows(".counts", "Honest looks: 5 of 5, 5 let in. Attacks: 1, 0 passed.")
    page.click(f"{gate} [data-step=finish]")
    page.shows(".report h3", "Pass")
    page.says(".report", "0 of 5 (95% interval 0% to 43%)")
    page.says(f"{gate} .instruction", "Commissioned")
    page.says("#comparison", "gate: differs on 0 of 6 frames")
    assert page.fits()
    page.photograph("commissioned")

    daemon.present("back", live_frame)
    page.shows(".where", "back", *["gate"] * 6)
    page.choose("#of-camera", "back")
    page.shows(".where", "back")
    page.choose("#of-camera", "")
    page.choose("#of-verdict", "spoof")
    page.shows(".what", "spoof: textured-lens")
    assert "threshold 0.5" in page.seen(".why")[0]
    page.click("#presentations button")
    page.shows("#alarm img", 640, attribute="naturalWidth")
    assert alarm["id"] in page.seen("#alarm-caption")[0]
    page.resize(320, 600)
    page.photograph("alarm")
    daemon.close()
    page.shows("#alarm img")
