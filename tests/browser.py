"""Drives headless Chromium, for the tests of the pages."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import pytest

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
        self._tabs = []
        self.open_tab()

    def open_tab(self):
        """Calls go to it from now on."""
        self._session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self._tabs.append(target)
        return self._session

    def close_tabs(self):
        self._session = {}
        while self._tabs:
            self.call("Target.closeTarget", **self._tabs.pop())

    def go_to_tab(self, tab):
        self._session = tab
        self.call("Page.bringToFront")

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
