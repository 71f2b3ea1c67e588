"""`edgepad serve` as its users meet it: what HTTP adds, and what cameras and idling cost."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from socket import socket

import cv2

from edgepad import Detector, EdgepadError, Frame, Policy, Presentations
from edgepad.cameras import Capture
from edgepad.cameras.checking import Checker
from edgepad.daemon.baseline import Baseline
from edgepad.daemon.figures import measure as measure_figures
from edgepad.daemon.metrics import Metrics
from edgepad.daemon.monitor import Monitor
from edgepad.images import Grey
from edgepad_tools.bench import Figure
from tests.rig import sample_frames, wait_for
from tests.rig.camera import retaken
from tests.rig.daemon import Client, Daemon

_CAMERAS = ("a", "b", "c", "d")
_TOKEN = "0123456789abcdef"
# As page.js.
_REFRESH_S = 0.2


def measure(quick: bool) -> Iterator[Figure]:
    detector = Detector()
    frames = sample_frames(detector)
    rounds, seconds = (30, 1) if quick else (2000, 10)
    with tempfile.TemporaryDirectory() as folder, closing(Daemon(Path(folder), frames)) as daemon:
        yield _health(detector, frames["live"], rounds)
        daemon.start('[[door]]\nname = "gate"')
        yield Figure("daemon idle, no camera: CPU", _cpu_percent(daemon, seconds), "%", "under 1")
        yield from _http(daemon, detector, frames["live"], rounds)
        yield from _presentations(daemon, detector, frames["live"], rounds // 4)

        (daemon.folder / "token").write_text(_TOKEN)
        cameras = "".join(daemon.camera(name, "idle") for name in _CAMERAS)
        daemon.reload(f'[http]\ntoken_file = "token"\n{cameras}')
        work = "daemon idle, 4 cameras that give no frames: CPU"
        yield Figure(work, _cpu_percent(daemon, seconds), "%", "under 1")
        for script, scene, target in (
            ("nobody", "nobody there", ""),
            ("live", "an eye", "under 25"),
        ):
            for name in _CAMERAS:
                daemon.show(name, script)
            time.sleep(0.5)
            before, start = daemon.metric("edgepad_frames_total"), time.monotonic()
            work = f"daemon, 4 cameras at 30 frames/s, {scene}"
            yield Figure(f"{work}: CPU", _cpu_percent(daemon, seconds), "% of a core", target)
            checked = daemon.metric("edgepad_frames_total") - before
            yield Figure(
                f"{work}: checked", checked / (time.monotonic() - start), "frames/s", "120"
            )
        yield _open_page(daemon, seconds)
        yield Figure("daemon: peak memory", daemon.usage("VmHWM") / 1e3, "MB", "under 200")

        daemon.show(_CAMERAS[0], "hang")
        wait_for(lambda: daemon.metric("edgepad_camera_events_total", event="faults"))
        start = time.monotonic()
        daemon.process.terminate()
        daemon.process.wait()
        work = "daemon: SIGTERM to exit, one camera hung"
        yield Figure(work, time.monotonic() - start, "s", "under 2")


def _cpu_percent(daemon: Daemon, seconds: float) -> float:
    before, start = daemon.cpu_seconds, time.monotonic()
    time.sleep(seconds)
    return 100 * (daemon.cpu_seconds - before) / (time.monotonic() - start)


def _health(detector: Detector, frame: Grey, rounds: int) -> Figure:
    """All that watching a camera adds: its view, its condition, drift and the metrics."""
    metrics, checker, times = Metrics(), Checker(detector), []
    monitor = Monitor("a", detector, lambda name, _, step: metrics.count_step(name, step), True)
    for _ in range(rounds):
        step = checker.check(Capture((Frame(retaken(frame), "a"),)))
        if not monitor.baseline and (figures := measure_figures(step.frames[0], step.decisions[0])):
            monitor.baseline = Baseline.of("a", detector.model, [figures])
        times.append(_ms(partial(monitor.observe, step, True, None)))
    if not monitor.baseline or monitor.degraded:
        raise EdgepadError(f"the sample gave no baseline, or left it ({monitor.degraded})")
    work = "daemon: health figures of a frame, with a baseline"
    return Figure(work, statistics.median(times), "ms", "under 0.5")


def _open_page(daemon: Daemon, seconds: float) -> Figure:
    """The daemon's CPU time for each frame, with the requests of one page less without."""
    routes = ["/v1/status", *(f"/v1/picture?camera={name}" for name in _CAMERAS)]
    costs = []
    with closing(Client(daemon.socket)) as client:
        for asked in ([], routes):
            frames, cpu = daemon.metric("edgepad_frames_total"), daemon.cpu_seconds
            for _ in range(round(seconds / _REFRESH_S)):
                for route in asked:
                    if client.ask(route, Authorization=f"Bearer {_TOKEN}").status != 200:
                        raise EdgepadError(f"the daemon gave nothing for {route}")
                time.sleep(_REFRESH_S)
            spent = daemon.cpu_seconds - cpu
            costs.append(1e3 * spent / (daemon.metric("edgepad_frames_total") - frames))
    work = "daemon, 4 cameras at 30 frames/s: CPU that an open page adds to a frame"
    return Figure(work, costs[1] - costs[0], "ms", "under 0.5")


def _http(daemon: Daemon, detector: Detector, frame: Grey, rounds: int) -> Iterator[Figure]:
    """Each is timed in turn with the library call on the same input, on a kept connection."""
    height, width = frame.shape
    raw, png = frame.tobytes(), cv2.imencode(".png", frame)[1].tobytes()
    path = f"/v1/check?width={width}&height={height}"
    with closing(Client(daemon.socket)) as client:
        client.connect()
        plain = partial(_exchange, client.sock, _post(path, raw))
        for work, image, post, target in (
            ("raw frame, plain socket", frame, plain, "under 0.5"),
            ("raw frame, Python's http.client", frame, lambda: client.ask(path, raw).body, ""),
            ("PNG, Python's http.client", png, lambda: client.ask("/v1/check", png).body, ""),
        ):
            if b'"verdict": "live"' not in post():
                raise EdgepadError(f"the daemon did not find the sample live ({work})")
            pairs = [(_ms(partial(detector.check, image)), _ms(post)) for _ in range(rounds)]
            library, served = map(statistics.median, zip(*pairs, strict=True))
            yield Figure(
                f"POST /v1/check, {work}: over the library", served - library, "ms", target
            )


def _presentations(daemon: Daemon, detector: Detector, frame: Grey, looks: int) -> Iterator[Figure]:
    """The mean of each look's frames, so that the one which settles it, and hashes, counts too."""
    size = "width={1}&height={0}".format(*frame.shape)
    times: list[list[float]] = []
    with closing(Client(daemon.socket)) as client:
        client.connect()
        for _ in range(looks):
            opened = json.loads(_exchange(client.sock, _post("/v1/presentations?door=gate", b"")))
            stream, fuser, look = detector.stream(), Presentations(), []
            for _ in range(Policy().frames):
                pixels = retaken(frame)
                request = _post(f"/v1/presentations/{opened['id']}/frames?{size}", pixels.tobytes())
                start = time.perf_counter()
                answer = _exchange(client.sock, request)
                posted = time.perf_counter()
                fuser.add([stream.check(pixels)])
                fused = time.perf_counter()
                single = _ms(
                    partial(_exchange, client.sock, _post(f"/v1/check?{size}", pixels.tobytes()))
                )
                look.append((1e3 * (posted - start), 1e3 * (fused - posted), single))
            if b'"verdict": "live"' not in answer:
                raise EdgepadError("the daemon did not find the sample's presentation live")
            times.append([statistics.mean(column) for column in zip(*look, strict=True)])
    served, library, single = map(statistics.median, zip(*times, strict=True))
    work = "a raw frame posted to a presentation, plain socket"
    yield Figure(f"{work}: over the library's presentation", served - library, "ms", "under 0.5")
    yield Figure(f"{work}: over POST /v1/check", served - single, "ms", "under 0.5")


def _post(path: str, body: bytes) -> bytes:
    return f"POST {path} HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def _exchange(connection: socket, request: bytes) -> bytes:
    connection.sendall(request)
    answer = connection.recv(4096)
    while not answer.endswith(b"}") and (more := connection.recv(4096)):
        answer += more
    return answer.partition(b"\r\n\r\n")[2]


def _ms(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - start)
