"""Half a million frames through one daemon, while all around it is killed at random.

Run it for another number of frames with: python -m benchmarks.soak FRAMES
"""

import json
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from edgepad import Detector, EdgepadError
from edgepad.images import Grey
from edgepad_tools.bench import Figure
from tests.rig import sample_frames, wait_for
from tests.rig.daemon import Client, Daemon, Listener
from tests.rig.peers import Broker, Controller, Subscriber

_FPS = 300
_AWAY = "nobody " * 50
# Only the first may ever give a live verdict. In `slipping`, one frame in thirty looks live.
_SCRIPTS = {
    "person": "live " * 150 + _AWAY,
    "attack": "spoof " * 150 + _AWAY,
    "slipping": ("live " + "spoof " * 29) * 5 + _AWAY,
}
_KEY = bytes(range(16))
_TABLES = f"""
[presentation]
leave_after = 0.1
[log]
path = "log"
max_bytes = 200_000
keep = 1000
[osdp]
port = "tty"
key_file = "key"
address = {Controller.ADDRESS}
[[camera]]
name = "recording"
sensor = "replay"
path = "live.png"
loop = true
fps = 10
"""
# The daemon, which at SIGUSR1 writes what glibc's heap and Python's own allocator have in use.
_MEASURABLE = """
import ctypes, gc, pathlib, signal, sys
from edgepad import cli
class Totals(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t * count) for name, count in
                (("a", 4), ("mapped", 1), ("b", 2), ("used", 1), ("c", 2))]
def report(*_):
    gc.collect()
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Totals
    heap = mallinfo2()
    pathlib.Path("heap").write_text(f"{heap.mapped[0] + heap.used[0]} {sys.getallocatedblocks()}")
signal.signal(signal.SIGUSR1, report)
sys.exit(cli.main())
"""


class _Heap(NamedTuple):
    bytes: int
    objects: int


def measure(quick: bool) -> Iterator[Figure]:
    return soak(2000 if quick else 500_000)


class _Chaos:
    """The daemon, all that stands around it, and the ways to break each."""

    def __init__(self, folder: Path, frames: dict[str, Grey], stack: ExitStack) -> None:
        self.rng = random.Random(0)
        self.false_checks = 0
        self._attack = frames["spoof"].tobytes()
        self.broker = stack.enter_context(closing(Broker(folder)))
        self.subscriber = stack.enter_context(closing(Subscriber(self.broker)))
        self.daemon = daemon = stack.enter_context(closing(Daemon(folder, frames)))
        (folder / "key").write_text(_KEY.hex())
        cv2.imwrite(str(folder / "live.png"), frames["live"])
        cameras = "".join(daemon.camera(name, script, _FPS) for name, script in _SCRIPTS.items())
        daemon.start(self.broker.table + _TABLES + cameras, ["-c", _MEASURABLE])
        self.listeners = [Listener(daemon.socket)]
        self.controllers = [Controller(folder / "tty", _KEY)]
        self.controllers[0].panel.start()
        stack.callback(lambda: self.controllers[-1].close())
        stack.callback(lambda: self.listeners[-1].close())

    def strike(self) -> None:
        blows = {self._client: 20, self._camera: 6, self._listener: 6, self._reload: 2}
        blows |= {self._broker: 1, self._controller: 1}
        self.rng.choices(list(blows), list(blows.values()))[0]()

    def heap_at_rest(self) -> _Heap:
        """Resident memory cannot show a small leak: the allocator keeps what threads have freed,
        and the detector's pool gains a pipeline for each that overlaps. So this counts what is in
        use, with the cameras idle and the pool begun anew by a reload.
        """
        for name in _SCRIPTS:
            self.daemon.show(name, "idle")
        readings, file = [], self.daemon.folder / "heap"
        for _ in range(3):
            self.daemon.reload(self.daemon.config.read_text())
            time.sleep(0.3)
            file.unlink(missing_ok=True)
            self.daemon.process.send_signal(signal.SIGUSR1)
            words = wait_for(lambda: file.read_text().split() if file.exists() else None)
            readings.append(_Heap(*map(int, words)))
        for name, script in _SCRIPTS.items():
            self.daemon.show(name, script)
        return min(readings)

    def _camera(self) -> None:
        name = self.rng.choice(list(_SCRIPTS))
        fault, seconds = self.rng.choices([("unplug", 0.2), ("hang", 2)], [10, 1])[0]
        self.daemon.show(name, fault)
        time.sleep(seconds)
        self.daemon.show(name, _SCRIPTS[name])

    def _broker(self) -> None:
        if self.rng.random() < 0.5:
            self.broker.close()
            self.broker.start()
        else:
            self.broker.process.send_signal(signal.SIGSTOP)
            time.sleep(2.5)
            self.broker.process.send_signal(signal.SIGCONT)

    def _controller(self) -> None:
        self.controllers[-1].close()
        self.controllers.append(Controller(self.daemon.folder / "tty", _KEY))
        self.controllers[-1].panel.start()

    def _listener(self) -> None:
        self.listeners[-1].close()
        self.listeners.append(Listener(self.daemon.socket))

    def _client(self) -> None:
        self.false_checks += b'"live"' in self.daemon.ask("/v1/check", self._attack).body
        with closing(Client(self.daemon.socket)) as client, suppress(OSError):
            sent = self._attack[: self.rng.choice([1000, len(self._attack)])]
            client.request("POST", "/v1/check", sent, {"Content-Length": str(len(self._attack))})

    def _reload(self) -> None:
        self.daemon.process.send_signal(signal.SIGHUP)


def soak(frames: int) -> Iterator[Figure]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        chaos = _Chaos(folder, sample_frames(Detector()), stack)
        daemon = chaos.daemon
        usage: list[tuple[int, int]] = []
        warm = None
        while (checked := daemon.metric("edgepad_frames_total")) < frames:
            descriptors = len(os.listdir(f"/proc/{daemon.process.pid}/fd"))
            usage.append((descriptors, daemon.usage("Threads")))
            # The first fifth is left to warm up.
            if warm is None and checked >= frames / 5:
                warm = chaos.heap_at_rest()
            chaos.strike()
            time.sleep(0.2)
        rested = chaos.heap_at_rest()
        peak = daemon.usage("VmHWM") / 1e3
        daemon.process.terminate()
        if daemon.process.wait() != 0 or "Traceback" in daemon.journal:
            raise EdgepadError(f"the daemon failed in the soak: {daemon.journal}")
        logged = [
            json.loads(line)
            for file in folder.glob("log*")
            for line in file.read_bytes().splitlines()
        ]

    yield Figure("soak: frames", checked, "frames")
    yield Figure(
        "soak: blows to cameras, broker, controller and clients, and reloads", len(usage), "blows"
    )
    yield from _safety(chaos, logged)
    yield Figure("soak: peak memory", peak, "MB", "under 200")
    if warm is not None:
        growth = "soak: growth of {} in use at rest, after the first fifth"
        yield Figure(growth.format("heap"), (rested.bytes - warm.bytes) / 1e6, "MB", "flat")
        yield Figure(growth.format("small objects"), rested.objects - warm.objects, "", "flat")
    fifth = max(len(usage) // 5, 1)
    early, late = usage[fifth : 2 * fifth] or usage, usage[-fifth:]
    for column, what in enumerate(("descriptors", "threads")):
        before, after = (statistics.median(row[column] for row in rows) for rows in (early, late))
        yield Figure(f"soak: growth of {what}, second fifth to last", after - before, "", "flat")


def _safety(chaos: _Chaos, logged: list[dict[str, Any]]) -> Iterator[Figure]:
    events = [event for listener in chaos.listeners for event in listener.presentations]
    false, late, repeated = chaos.false_checks, 0, 0
    for name, records in (
        ("events", events),
        ("MQTT", chaos.subscriber.presentations),
        ("the log", logged),
    ):
        lives = [record for record in records if record.get("verdict") == "live"]
        yield Figure(f"soak: live verdicts through {name}", len(lives), "verdicts")
        false += sum(live.get("camera") != "person" for live in lives)
        late += sum(live.get("received", 0) > live["expires_at"] for live in lives)
        repeated += len(lives) - len({live["id"] for live in lives})
    raised = [report[0::3] for controller in chaos.controllers for report in controller.reports]
    # The recording is the first camera, and the person the second.
    yield Figure("soak: OSDP reports with the person live", sum(r[1] for r in raised), "reports")
    false += sum(sum(inputs) - inputs[1] for inputs in raised)
    yield Figure("soak: false live verdicts, on any output", false, "verdicts", "0")
    yield Figure("soak: live verdicts received after their expiry", late, "verdicts", "0")
    yield Figure("soak: live verdicts received twice", repeated, "verdicts", "0")


if __name__ == "__main__":
    for figure in soak(int(sys.argv[1])):
        print(f"{figure.work}: {figure.value:g} {figure.unit}")
