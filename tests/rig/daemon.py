"""`edgepad serve` in a process of its own, and clients of it."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from time import time
from typing import Any, NamedTuple, Self

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from edgepad.errors import EdgepadError
from edgepad.files import write_atomically
from edgepad.images import Grey
from tests.rig import CHECKOUT, wait_for
from tests.rig.camera import retaken


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class Client(http.client.HTTPConnection):
    """Of a Unix socket, or of a loopback port."""

    def __init__(self, address: Path | int) -> None:
        super().__init__("127.0.0.1", address if isinstance(address, int) else None, timeout=60)
        self._address = address

    def connect(self) -> None:
        if isinstance(self._address, int):
            super().connect()
        else:
            self.sock = socket.socket(socket.AF_UNIX)
            self.sock.settimeout(self.timeout)
            self.sock.connect(str(self._address))

    def ask(self, path: str, body: Any = None, method: str = "", **headers: str) -> Answer:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        self.request(method or ("GET" if body is None else "POST"), path, body, named)
        response = self.getresponse()
        return Answer(response.status, dict(response.headers), response.read())


class Listener(threading.Thread):
    """Gathers server-sent events, each with the time when it was `received`."""

    def __init__(self, address: Path | int, **headers: str) -> None:
        super().__init__(daemon=True)
        self.presentations: list[dict[str, Any]] = []
        self.states: list[dict[str, Any]] = []
        self._client = Client(address)
        self._client.request("GET", "/v1/events", headers=headers)
        self._socket = self._client.sock
        self._response = self._client.getresponse()
        self.status = self._response.status
        self.start()

    def run(self) -> None:
        with closing(self._client), self._response, suppress(OSError, http.client.HTTPException):
            for line in self._response:
                if line.startswith(b"data: ") and line.endswith(b"\n"):
                    event = {**json.loads(line[6:]), "received": time()}
                    (self.presentations if "verdict" in event else self.states).append(event)

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self.join()


class Daemon:
    """Its configuration, socket, journal and cameras' scripts are files in `folder`."""

    def __init__(self, folder: Path, frames: Mapping[str, Grey]) -> None:
        self.folder = folder
        self.socket = folder / "api.sock"
        self.config = folder / "edgepad.toml"
        self.process: subprocess.Popen[bytes]
        for name, pixels in frames.items():
            np.save(folder / name, pixels)
        np.save(folder / "nobody", np.full((480, 640), 110, np.uint8))
        # How any other package would add a sensor.
        plugin = folder / "scripted-0.dist-info"
        plugin.mkdir()
        (plugin / "METADATA").write_text("Name: scripted\nVersion: 0\n")
        (plugin / "entry_points.txt").write_text(
            "[edgepad.cameras]\nscripted = tests.rig.camera:Scripted\n"
        )

    def camera(self, name: str, script: str = "nobody", fps: float = 30) -> str:
        """The table that configures a stand-in camera."""
        self.show(name, script)
        file = self._script(name).name
        name = json.dumps(name)
        return f'[[camera]]\nname = {name}\nsensor = "scripted"\nscript = "{file}"\nfps = {fps}\n'

    def show(self, camera: str, script: str) -> None:
        write_atomically(self._script(camera), script.encode())

    def start(
        self, config: str | None = None, launcher: Sequence[str] = ("-m", "edgepad"), **env: str
    ) -> Self:
        command = [sys.executable, *launcher, "serve", "--socket", str(self.socket)]
        if config is not None:
            self.config.write_text(config)
            command += ["--config", str(self.config)]
        folders = str(self.folder), str(CHECKOUT), os.environ.get("PYTHONPATH")
        paths = os.pathsep.join(filter(None, folders))
        with open(self.folder / "journal", "wb") as journal:
            self.process = subprocess.Popen(
                command, stderr=journal, env={**os.environ, "PYTHONPATH": paths, **env}
            )
        wait_for(lambda: "edgepad: serving" in self.journal or self.process.poll() is not None)
        if self.process.poll() is not None:
            raise EdgepadError(f"the daemon did not start: {self.journal}")
        return self

    def reload(self, config: str) -> bool:
        """Whether the daemon took it."""
        done = self.metric("edgepad_reloads_total", result="done")
        tried = self.metric("edgepad_reloads_total")
        self.config.write_text(config)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.metric("edgepad_reloads_total") > tried)
        return self.metric("edgepad_reloads_total", result="done") > done

    def ask(self, path: str, body: Any = None, method: str = "", **headers: str) -> Answer:
        with closing(Client(self.socket)) as client:
            return client.ask(path, body, method, **headers)

    def present(self, door: str, pixels: Grey, retake: bool = True) -> dict[str, Any]:
        """The presentation of one still, posted as a matcher would."""
        path = self.ask(f"/v1/presentations?door={door}", b"").headers["Location"]
        size = "width={1}&height={0}".format(*pixels.shape)
        body = (retaken(pixels) if retake else pixels).tobytes()
        answer = self.ask(f"{path}/frames?still=true&{size}", body)
        return answer.json()["presentation"]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.ask("/metrics").body.decode())
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    @property
    def journal(self) -> str:
        return (self.folder / "journal").read_text()

    def logged(self, *kinds: str, file: str = "log") -> list[dict[str, Any]]:
        """The whole lines of these kinds in the decision log."""
        path = self.folder / file
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [record for record in map(json.loads, lines) if record.get("kind") in kinds]

    def usage(self, key: str) -> int:
        """A figure of /proc/PID/status, such as `VmRSS` (in kB) or `Threads`."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"\n{key}:")[1].split()[0])

    @property
    def cpu_seconds(self) -> float:
        user, system = (
            Path(f"/proc/{self.process.pid}/stat").read_text().split(")")[-1].split()[11:13]
        )
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def close(self) -> None:
        if hasattr(self, "process"):
            self.process.kill()
            self.process.wait()

    def _script(self, camera: str) -> Path:
        return self.folder / f"{camera.encode().hex()}.script"
