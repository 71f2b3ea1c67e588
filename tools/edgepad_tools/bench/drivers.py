"""What the camera layer adds to a 640x480 frame, and how soon it reports a fault.

A time runs from when a stand-in has the frame until `Feed.next` returns it, so it includes
hygiene and the hand-over between threads, and leaves out the camera and the detector.
"""

import base64
import hashlib
import http.client
import json
import os
import queue
import socket
import statistics
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edgepad import Frame
from edgepad.cameras import CameraError, Capture, Captures, Fault, Feed, FeedState
from edgepad.images import Grey
from edgepad_drivers import sbi, v4l2
from edgepad_drivers.videodev import Format
from edgepad_tools.bench import Figure

_SHAPE = (480, 640)
_TARGET = "under 1"
_TOKEN = "0123456789abcdef"

# Speaks as iddk.py does, with a new frame each time that the pipe beside it is written to.
_IDDK_WORKER = """
import json, os, sys
image = {"eye": None, "width": 640, "height": 480, "fake": False}
head = json.dumps({"next_within": 60, "images": [image], "age": 0}).encode() + b"\\n"
output = sys.stdout.buffer
with open(sys.argv[0] + ".trigger", "rb", 0) as trigger:
    noise, start = memoryview(os.urandom(2 * 640 * 480)), 0
    while trigger.read(8):
        start += 1
        output.writelines([head, noise[start : start + 640 * 480]])
        output.flush()
"""

# Takes a frame, and gives the call that hands it to the driver.
_Prepare = Callable[[Grey], Callable[[], object]]


class _StandIn:
    """Does each piece of work that it is given on the feed's thread, as a driver would."""

    def __init__(self) -> None:
        self.work: queue.SimpleQueue[Callable[[], tuple[Frame, ...]]] = queue.SimpleQueue()

    def captures(self) -> Captures:
        while True:
            try:
                yield Capture(self.work.get(timeout=0.2)())
            except queue.Empty:
                yield None


def measure(quick: bool) -> Iterator[Figure]:
    count = 10 if quick else 500
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        times = {
            **{
                f"v4l2, {fourcc}": partial(_in_thread, partial(_v4l2, fourcc.ljust(4)))
                for fourcc in ("GREY", "Y16", "YUYV")
            },
            "sbi, a reply with a raw record": partial(_in_thread, _sbi),
            "irishield, from its process": partial(_irishield, folder),
            **{
                f"{s}, pushed": partial(_pushed, s, folder) for s in ("icam7000", "lg4000", "ad100")
            },
        }
        for work, median in times.items():
            yield Figure(f"added to a frame: {work}", median(count), "ms", _TARGET)
        waited = _watched(folder, max(2, count // 50))
        yield Figure(
            "watch, from a written file to its frame, with the 200 ms to settle", waited, "ms"
        )
    for fault in ("unplugged", "frozen", "hung"):
        yield Figure(f"a camera is reported {fault} after", _time_to_fault(fault), "s", "under 2")


def _median_ms(feed: Feed, prepare: _Prepare, count: int) -> float:
    rng, times = np.random.default_rng(0), []
    for _ in range(count):
        hand_over = prepare(rng.integers(60, 200, _SHAPE, np.uint8))
        start = time.perf_counter()
        hand_over()
        if not isinstance(item := feed.next(30), Capture):
            raise CameraError(f"{feed.name} gave {item} for a frame")
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def _in_thread(prepare: Callable[[Grey], Callable[[], tuple[Frame, ...]]], count: int) -> float:
    with Feed(camera := _StandIn()) as feed:
        return _median_ms(feed, lambda pixels: partial(camera.work.put, prepare(pixels)), count)


def _v4l2(fourcc: str, pixels: Grey) -> Callable[[], tuple[Frame, ...]]:
    buffers: dict[str, Any] = {
        "GREY": pixels,
        "Y16 ": pixels.astype(np.uint16) << 8,
        "YUYV": np.dstack([pixels, np.full_like(pixels, 128)]),
    }
    buffer, depth = buffers[fourcc], 16 if fourcc == "Y16 " else None
    granted = Format(640, 480, fourcc, buffer[0].nbytes)
    return lambda: (Frame(v4l2.to_image(buffer.tobytes(), granted), "", bit_depth=depth),)


def _sbi(pixels: Grey) -> Callable[[], tuple[Frame, ...]]:
    fields = b"IIR", b"020", 68 + pixels.size, 1, 2, 640, 480, 8, pixels.size
    record = struct.pack(">4s4sIH25xBxHHB18xI", *fields) + pixels.tobytes()
    data = {"bioValue": base64.urlsafe_b64encode(record).decode(), "transactionId": "1"}
    token = base64.urlsafe_b64encode(json.dumps(data).encode()).decode()
    chain = hashlib.sha256(hashlib.sha256().digest() + hashlib.sha256(record).digest())
    body = json.dumps({"biometrics": [{"data": f".{token}.", "hash": chain.hexdigest()}]}).encode()
    return lambda: tuple(sbi.read_reply(body, "1"))


def _irishield(folder: Path, count: int) -> float:
    worker = folder / "worker"
    worker.write_text(f"#!{sys.executable}{_IDDK_WORKER}")
    worker.chmod(0o700)
    os.mkfifo(f"{worker}.trigger")
    with (
        Feed.open("irishield", {"python": worker}) as feed,
        open(f"{worker}.trigger", "wb", 0) as pipe,
    ):
        return _median_ms(feed, lambda pixels: partial(pipe.write, pixels[0, :8].tobytes()), count)


def _pushed(sensor: str, folder: Path, count: int) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "token").write_text(_TOKEN)
    options = {"port": port, "token_file": folder / "token", "heartbeat": False}
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def prepare(pixels: Grey) -> Callable[[], None]:
        with suppress(http.client.ResponseNotReady):
            connection.getresponse().read()
        image = {"data": base64.b64encode(pixels.data).decode(), "width": 640, "height": 480}
        body, headers = (
            json.dumps({"images": [image]}).encode(),
            {"Authorization": f"Bearer {_TOKEN}"},
        )
        return partial(connection.request, "POST", "/v1/frames", body, headers)

    with _running(sensor, options) as feed, closing(connection):
        return _median_ms(feed, prepare, count)


def _watched(folder: Path, count: int) -> float:
    path = folder / "frame.raw"
    with _running("watch", {"path": folder}) as feed:
        return _median_ms(feed, lambda pixels: partial(path.write_bytes, pixels.tobytes()), count)


def _running(sensor: str, options: dict[str, Any]) -> Feed:
    feed = Feed.open(sensor, options)
    while feed.state is FeedState.CONNECTING:
        feed.next(0.01)
    return feed


def _time_to_fault(fault: str) -> float:
    frame = Frame(np.full(_SHAPE, 100, np.uint8), "")

    def fail() -> tuple[Frame, ...]:
        if fault == "unplugged":
            raise CameraError(fault)
        time.sleep(3 if fault == "hung" else 1 / 30)
        camera.work.put(fail)
        return (frame,)

    with Feed(camera := _StandIn()) as feed:
        camera.work.put(lambda: (frame,))
        feed.next(30)
        start = time.perf_counter()
        camera.work.put(fail)
        if not isinstance(feed.next(30), Fault):
            raise CameraError(f"the {fault} camera was not reported")
        return time.perf_counter() - start
