"""The detector, cameras and outputs of one daemon, and how a new configuration replaces them."""

import ssl
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from time import monotonic
from typing import Any

from edgepad.cameras import FeedState
from edgepad.credentials import read_token, tls_context
from edgepad.daemon.config import Config
from edgepad.daemon.door import Door
from edgepad.daemon.metrics import Metrics
from edgepad.daemon.station import Station
from edgepad.detector import Detector
from edgepad.errors import require
from edgepad.outputs.events import CameraStatus, Event
from edgepad.outputs.log import DecisionLog
from edgepad.outputs.output import Output
from edgepad.presentations import Presentations

STALL_S = 3.0
_STOP_S = 1.1


@dataclass(frozen=True)
class Plan:
    """A configuration with everything that it names loaded and checked, and nothing started."""

    config: Config
    detector: Detector
    outputs: list[Output[Any]]
    tls: ssl.SSLContext | None
    token: str | None = field(repr=False)

    @classmethod
    def prepare(cls, config: Config) -> "Plan":
        http, model = config.http, config.model
        token = read_token(http.token_file) if http.token_file else None
        tls = None
        if http.cert_file:
            tls = tls_context(ssl.Purpose.CLIENT_AUTH, http.cert_file, http.key_file)
        detector = Detector(
            model.path,
            backend=model.backend.lower(),
            threshold=model.threshold,
            threads=model.threads,
            accelerators=model.accelerators,
        )
        outputs: list[Output[Any]] = []
        if config.mqtt:
            outputs.append(require("edgepad.outputs.mqtt", "mqtt").Mqtt(config.mqtt))
        if config.osdp:
            outputs.append(require("edgepad.outputs.osdp", "osdp").Osdp(config.osdp, config.names))
        if config.log:
            outputs.append(DecisionLog(config.log))
        return cls(config, detector, outputs, tls, token)


class Site:
    """`stations`, `doors` and `outputs` are replaced whole, so any thread may read them."""

    def __init__(self, plan: Plan, broadcast: Callable[[Event], None]) -> None:
        self.plan = plan
        self.metrics = Metrics()
        self.stations: dict[str, Station] = {}
        self.doors: dict[str, Door] = {}
        self.outputs: dict[str, Output[Any]] = {}
        self._broadcast = broadcast
        # Held to send, so that no record goes to an output that has handed over already.
        self._sending = threading.Lock()

    def apply(self, plan: Plan) -> None:
        """Cameras and outputs whose settings are unchanged run on."""
        config, before = plan.config, self.stations
        stations = {n: s for n, s in before.items() if s.settings in config.cameras}
        identities = [output.identity for output in plan.outputs]
        kept = {n: o for n, o in self.outputs.items() if o.identity in identities}
        self._replace(stations, {output.name: output for output in plan.outputs} | kept)
        self.plan = plan
        self._replace_doors(config)

        running = {}
        for camera in config.cameras:
            # The fuser outlives its camera's settings: a reload must not end a back-off.
            fuser = before[camera.name].fuser if camera.name in before else Presentations()
            station = running[camera.name] = stations.get(camera.name) or Station(
                camera, plan.detector, fuser, self.publish, self.metrics
            )
            station.loop.update(plan.detector, config.presentation)
            if camera.name not in stations:
                station.start()
        self.stations = running

    def close(self) -> None:
        self._replace_doors(Config())
        self._replace({}, {})

    def stalled(self) -> list[str]:
        return [name for name, s in self.stations.items() if monotonic() - s.beat > STALL_S]

    def problems(self) -> list[str]:
        problems = [f"camera {name}: the working loop has stalled" for name in self.stalled()]
        for name, station in self.stations.items():
            if not (status := station.status).working:
                problems.append(f"camera {name}: {status.fault or status.state}")
        for name, output in self.outputs.items():
            if output.problem or (output.ident and not output.is_alive()):
                problems.append(f"{name}: {output.problem or 'stopped'}")
        return problems

    def log_check(self, answer: dict[str, Any]) -> None:
        with self._sending:
            if isinstance(log := self.outputs.get("log"), DecisionLog):
                log.send_check(answer)

    def publish(self, event: Event) -> None:
        self._broadcast(event)
        with self._sending:
            for output in self.outputs.values():
                output.send(event)

    def _replace_doors(self, config: Config) -> None:
        """A door keeps its back-off, and its open presentation, for as long as its name."""
        before, doors = self.doors, {}
        for settings in config.doors:
            door = doors[settings.name] = before.get(settings.name) or Door(settings)
            # Its matcher has the frames already.
            door.settings, door.fuser.policy = (
                settings,
                replace(config.presentation, hand_over=False),
            )
        self.doors = doors
        for name in before.keys() - doors.keys():
            self.publish(CameraStatus(name, FeedState.ENDED))
        for door in doors.values():
            self.publish(door.status)

    def _replace(self, stations: dict[str, Station], outputs: dict[str, Output[Any]]) -> None:
        """Stop every other station and output, and start those of `outputs` that are new."""
        deadline = monotonic() + _STOP_S
        leaving = [s for name, s in self.stations.items() if name not in stations]
        self.stations = stations
        # Cameras go first, so that a verdict of their last moment still reaches the log.
        _stop(leaving, deadline - _STOP_S / 2)
        for station in leaving:
            self.publish(CameraStatus(station.name, FeedState.ENDED))
        with self._sending:
            old, self.outputs = self.outputs, outputs
            new = [output for output in outputs.values() if output not in old.values()]
            for output, station in product(new, stations.values()):
                output.send(station.status)
        retired = [output for output in old.values() if output not in outputs.values()]
        _stop(retired, deadline)
        for output in retired:
            if successor := outputs.get(output.name):
                successor.take_over(output)
            else:
                output.abandon()
        for output in new:
            output.start()


def _stop(workers: Iterable[Station | Output[Any]], deadline: float) -> None:
    for worker in workers:
        worker.stop()
    for worker in workers:
        if worker.is_alive():
            worker.join(max(0, deadline - monotonic()))
