"""What stands at the far end of the outputs: Mosquitto, and libosdp's controller on a pty."""

import getpass
import json
import os
import pty
import shutil
import socket
import subprocess
import threading
import tty
from contextlib import suppress
from pathlib import Path
from time import time
from typing import Any

import osdp
from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edgepad.errors import EdgepadError
from tests.rig import wait_for

MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Broker:
    def __init__(self, folder: Path, settings: str = "allow_anonymous true") -> None:
        self.port = free_port()
        self.table = f'[mqtt]\nhost = "127.0.0.1"\nport = {self.port}\nnode = "node"\n'
        self._config = folder / "mosquitto.conf"
        self._config.write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{settings}\n"
        )
        self.start()

    def start(self) -> None:
        if MOSQUITTO is None:
            raise EdgepadError("Mosquitto is not installed; run: apt install mosquitto")
        self.process = subprocess.Popen([MOSQUITTO, "-c", self._config], stderr=subprocess.DEVNULL)
        wait_for(self._listens)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Subscriber:
    """With a `session`, the broker keeps its messages while it is away."""

    def __init__(self, broker: Broker, session: str = "") -> None:
        self.messages: list[MQTTMessage] = []
        self.presentations: list[dict[str, Any]] = []
        subscribed = threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2, session, protocol=MQTTv5)
        client.on_connect = self._subscribe
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = self._receive
        client.reconnect_delay_set(1, 1)
        properties = Properties(PacketTypes.CONNECT)
        properties.SessionExpiryInterval = 600 if session else 0
        client.connect("127.0.0.1", broker.port, clean_start=False, properties=properties)
        client.loop_start()
        wait_for(subscribed.is_set)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _subscribe(self, *_: object) -> None:
        self._client.subscribe("edgepad/#", qos=1)

    def _receive(self, _: object, __: object, message: MQTTMessage) -> None:
        self.messages.append(message)
        if message.topic.endswith("/decision"):
            self.presentations.append({**json.loads(message.payload), "received": time()})


class Controller(osdp.Channel):
    """`link` is the serial port for the daemon. `reports` gathers the inputs that it reports."""

    ADDRESS = 7

    def __init__(self, link: Path, key: bytes | None) -> None:
        self.reports: list[bytes] = []
        self._master, self._slave = pty.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        link.unlink(missing_ok=True)
        link.symlink_to(os.ttyname(self._slave))
        flags = [osdp.LibFlag.EnforceSecure] if key else []
        info = osdp.PDInfo(self.ADDRESS, self, key, flags=flags)
        self.panel = osdp.ControlPanel([info], osdp.LogLevel.Emergency, self._receive)

    def read(self, max_bytes: int) -> bytes:
        with suppress(BlockingIOError):
            return os.read(self._master, max_bytes)
        return b""

    def write(self, buf: bytes) -> int:
        return os.write(self._master, buf)

    def flush(self) -> None:
        pass

    def close(self) -> None:
        """To the daemon, this is an unplugged adapter."""
        if self._master >= 0:
            if self.panel.thread:
                self.panel.teardown()
            os.close(self._master)
            os.close(self._slave)
            self._master = -1

    def _receive(self, _: int, event: osdp.Event) -> int:
        if isinstance(event, osdp.events.Status) and event.type is osdp.StatusReportType.Input:
            self.reports.append(bytes(event.report))
        return 0
