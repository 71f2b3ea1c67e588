"""Pushes the captures of an iCAM7000 to edgepad. Runs on Windows, beside the vendor's SDK.

Copy this one file; it needs Python and pywin32, and not edgepad.
"""

import argparse
import base64
import http.client
import json
import logging
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

TYPE_LIBRARY = "{17B14C86-FB7E-45D7-8FC7-882F677ABA14}"
WIDTH, HEIGHT = 640, 480
HEARTBEAT_S = 0.4
# Public clients of the vendor's control pause this long before each new capture.
REST_S = 3.0
# Only a call shows that the camera is gone, so a capture that nobody answers is begun again.
# Seldom, since the camera sees nobody in the pause.
RESTART_S = 30.0

_RECOGNISE = 2
_EYES = {"right": 1, "left": 2, "both": 3, "either": 4}
_GOOD, _FAKE = 0, 1
_TIMEOUT = 0x84000009
_ERRORS = {1: "open", 2: "close", 3: "socket", 4: "authentication", 5: "camera", 6: "parameter"}
_ERRORS |= {7: "IMP version", 8: "licence", 0x14: "old camera software", 0x20: "unsupported"}

log = logging.getLogger("icam7000")


class Sender:
    """Never sends a message twice: a capture that comes late must not open a door."""

    def __init__(self, url: str, token: str, certificate: str | None = None) -> None:
        address = urlsplit(url)
        self._headers = {"Authorization": f"Bearer {token}"}
        self._problem: str | None = None
        self._connection: http.client.HTTPConnection
        if address.scheme == "https":
            context = ssl.create_default_context(cafile=certificate)
            self._connection = http.client.HTTPSConnection(
                address.netloc, timeout=2, context=context
            )
        elif address.scheme == "http" and address.hostname in ("127.0.0.1", "::1", "localhost"):
            self._connection = http.client.HTTPConnection(address.netloc, timeout=2)
        else:
            raise ValueError(f"{url} must begin with https://, unless edgepad is on this machine")

    def send(self, message: dict[str, Any]) -> None:
        problem = None
        try:
            self._connection.request("POST", "/v1/frames", json.dumps(message), self._headers)
            reply = self._connection.getresponse()
            text = reply.read()
            if reply.status != http.client.NO_CONTENT:
                problem = f"edgepad answers {reply.status}: {text[:200]!r}"
        except (OSError, http.client.HTTPException) as error:
            problem = f"cannot reach edgepad: {error}"
            self.close()
        if problem != self._problem:
            log.warning(problem or "edgepad is reached again")
        self._problem = problem

    def close(self) -> None:
        self._connection.close()


class Events:
    """The sink of the control's events. It copies the bytes out, and nothing more."""

    received: deque[tuple[float, int, list[dict[str, Any]]]]

    def OnGetIrisImage(
        self,
        connection: int,
        status: int,
        right_status: int,
        right: Any,
        left_status: int,
        left: Any,
        face: Any,
    ) -> None:
        images = []
        for eye, eye_status, pixels in (
            ("right", right_status, right),
            ("left", left_status, left),
        ):
            # A fake eye is told of even when the camera keeps its picture back.
            if eye_status == _FAKE or (eye_status == _GOOD and pixels and not status):
                data = base64.b64encode(bytes(pixels or WIDTH * HEIGHT)).decode()
                size = {"width": WIDTH, "height": HEIGHT}
                images.append({"eye": eye, "fake": eye_status == _FAKE, "data": data, **size})
        self.received.append((time.monotonic(), status, images))


class CameraLost(Exception):
    pass


class Bridge:
    """`control` and `events` are the COM object and its sink; `pump` delivers its events."""

    def __init__(
        self, control: Any, events: Events, pump: Callable[[], object], sender: Sender
    ) -> None:
        self.stop = threading.Event()
        self._control, self._pump, self._sender = control, pump, sender
        self._received = events.received = deque(maxlen=4)
        self._fault: str | None = None
        self._sent_at = 0.0

    def run(self, camera: str, eyes: str = "either", counter_measure: int = 1) -> None:
        while not self.stop.is_set():
            try:
                self._received.clear()
                _check("Open", self._control.Open(camera, "")[0])
                while not self.stop.is_set():
                    self._capture(_EYES[eyes], counter_measure - 1)
            except Exception as error:  # pywin32's own errors are as much a lost camera as ours.
                if (fault := f"the iCAM7000 at {camera}: {error}"[:500]) != self._fault:
                    log.warning(fault)
                self._fault, self._sent_at = fault, 0.0
            with suppress(Exception):
                self._control.Close()
            self._wait(REST_S)
        self._sender.close()

    def _capture(self, eyes: int, counter_measure: int) -> None:
        result = self._control.StartIrisCapture(_RECOGNISE, eyes, counter_measure, 0, 0)
        _check("StartIrisCapture", result)
        self._fault = None
        self._wait(RESTART_S, until=lambda: self._received)
        while self._received:
            at, status, images = self._received.popleft()
            if images:
                self._sender.send({"images": images, "age_ms": 1e3 * (time.monotonic() - at)})
            if status & 0xFFFFFFFF != _TIMEOUT:
                _check("the capture", status)
        self._control.StopIrisCapture()
        self._wait(REST_S)

    def _wait(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Heartbeats come from this thread, so a hung COM call silences them."""
        end = time.monotonic() + seconds
        while not until() and time.monotonic() < end and not self.stop.wait(0.01):
            self._pump()
            if time.monotonic() - self._sent_at >= HEARTBEAT_S:
                self._sender.send({"fault": self._fault})
                self._sent_at = time.monotonic()


def _check(call: str, result: int) -> None:
    if code := result & 0xFFFFFFFF:
        cause = _ERRORS.get(code - 0x84000000, "unknown")
        raise CameraLost(f"{call} gave {code:#x} ({cause} error); check the camera and its network")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--camera", required=True, help="the camera's IP address")
    parser.add_argument("--edgepad", required=True, help="such as https://door-1:8471")
    parser.add_argument("--token-file", required=True, type=Path)
    parser.add_argument("--certificate", help="edgepad's certificate, if it is self-signed")
    parser.add_argument("--eyes", choices=_EYES, default="either")
    parser.add_argument("--counter-measure", type=int, choices=(1, 2), default=1)
    args = parser.parse_args()
    try:
        import pythoncom
        from win32com import client

        token = args.token_file.read_text("utf-8-sig").strip()
        sender = Sender(args.edgepad, token, args.certificate)
        library = client.gencache.EnsureModule(TYPE_LIBRARY, 0, 1, 1)
        if library is None:
            raise ValueError("iCAM7000DeviceLib is not registered; install the vendor's SDK")
        control = client.Dispatch(library.iCamDeviceControl.CLSID)
    except ModuleNotFoundError:
        parser.error("this needs Windows and pywin32; run: pip install pywin32")
    except (OSError, ValueError, pythoncom.com_error) as error:
        parser.error(str(error))
    bridge = Bridge(
        control, client.WithEvents(control, Events), pythoncom.PumpWaitingMessages, sender
    )
    try:
        bridge.run(args.camera, args.eyes, args.counter_measure)
    except KeyboardInterrupt:
        control.Close()


if __name__ == "__main__":
    main()
