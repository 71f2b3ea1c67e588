import json
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack

import cv2
import numpy as np
import pytest

from edgepad.cameras import Feed
from edgepad.cameras.options import Supervision

PATIENCE_S = 30


@pytest.fixture(scope="session")
def noise():
    def make(seed=0, shape=(48, 64)):
        return np.random.default_rng(seed).integers(60, 200, shape, np.uint8)

    return make


@pytest.fixture(scope="session")
def png():
    return lambda pixels: cv2.imencode(".png", pixels)[1].tobytes()


@pytest.fixture(scope="session")
def until():
    def wait(condition):
        deadline = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.01)
        return result

    return wait


@pytest.fixture(scope="session")
def take():
    """The feed's next item of a kind, or just its next."""

    def next_item(feed, kind=object):
        deadline = time.monotonic() + PATIENCE_S
        while (item := feed.next(0.05)) is None or not isinstance(item, kind):
            assert time.monotonic() < deadline, f"nothing came; the fault is {feed.fault}"
        return item

    return next_item


@pytest.fixture
def feeds():
    """Opens a sensor by name, or a generator function. Deadlines suit a loaded machine."""
    with ExitStack() as stack:

        def open_feed(sensor, **options):
            options = {"read_timeout": PATIENCE_S, "max_age": PATIENCE_S, **options}
            if isinstance(sensor, str):
                return stack.enter_context(Feed.open(sensor, options))
            camera = type("Scripted", (), {"captures": staticmethod(sensor)})()
            return stack.enter_context(Feed(camera, "door", Supervision(**options)))

        yield open_feed


@pytest.fixture
def start():
    """Starts the command line; `.line()` reads its next JSON line."""
    with ExitStack() as stack:

        def run(*arguments, **options):
            command = [sys.executable, "-m", "edgepad", *map(str, arguments)]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = stack.enter_context(subprocess.Popen(command, **pipes | options))
            stack.callback(process.kill)
            process.line = lambda: json.loads(process.stdout.readline())
            return process

        yield run


@pytest.fixture
def capture(capsys):
    """Runs `edgepad capture` in this process; gives its status, JSON lines and stderr."""
    from edgepad.cli import main

    def run(*arguments):
        status = main(["capture", *map(str, arguments)])
        out, err = capsys.readouterr()
        return (
            status,
            out if "--format" in arguments else list(map(json.loads, out.splitlines())),
            err,
        )

    return run


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def token_file(tmp_path):
    path = tmp_path / "token"
    path.write_text("0123456789abcdef0123\n")
    return path


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1, and its key."""
    folder = tmp_path_factory.mktemp("tls")
    pair = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1"
    try:
        subprocess.run(
            [*command.split(), "-out", pair[0], "-keyout", pair[1]], check=True, capture_output=True
        )
    except FileNotFoundError:
        pytest.skip("needs openssl")
    return pair


@pytest.fixture(scope="session")
def record():
    """Builds an ISO 19794-6 record from (eye code, pixels or encoded bytes) pairs."""

    def build(images, edition=2011, depth=8):
        body = b""
        for eye, image in images:
            raw = isinstance(image, np.ndarray)
            height, width = image.shape if raw else (0, 0)
            data = image.astype(">u2" if depth > 8 else "u1").tobytes() if raw else image
            encoding = 2 if raw else 0x0E
            if edition == 2011:
                body += struct.pack(">I14xB5x", 57 + len(data), 1)
                body += struct.pack(
                    ">HBBBxHHB18xI", 1, eye, 1, encoding, width, height, depth, len(data)
                )
            else:
                body += struct.pack(">BH7xI", eye, 1, len(data))
            body += data
        if edition == 2011:
            return struct.pack(">4s4sIH2x", b"IIR", b"020", 16 + len(body), len(images)) + body
        fields = 45 + len(body), len(images), 45, encoding, width, height, depth
        return struct.pack(">4s4sI2xBH4xHHHB17x", b"IIR", b"010", *fields) + body

    return build


@pytest.fixture(scope="session")
def write_video():
    def write(path, frames):
        height, width = frames[0].shape
        fourcc = cv2.VideoWriter.fourcc(*"FFV1")
        video = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, fourcc, 30, (width, height), False)
        for frame in frames:
            video.write(frame)
        video.release()
        return path

    return write
