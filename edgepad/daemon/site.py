"""The detector, cameras and outputs of one daemon, and how a new configuration replaces them."""

import ssl
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from time import monotonic
from typing import Any, Literal

from edgepad.cameras import FeedState
from edgepad.cameras.checking import Step
from edgepad.credentials import read_token, tls_context
from edgepad.daemon.audit import describe_settings
from edgepad.daemon.comparison import Comparison, Judge
from edgepad.daemon.config import Config
from edgepad.daemon.detectors import Detectors
from edgepad.daemon.door import Door
from edgepad.daemon.history import History
from edgepad.daemon.metrics import Metrics
from edgepad.daemon.monitor import Monitor
from edgepad.daemon.shadow import Shadow
from edgepad.daemon.station import Station
from edgepad.decision import Verdict
from edgepad.detector import Detector
from edgepad.errors import require
from edgepad.frame import Frame
from edgepad.outputs.alarms import AlarmPictures
from edgepad.outputs.events import CameraStatus, Event, Presented
from edgepad.outputs.log import DecisionLog
from edgepad.outputs.output import Output
from edgepad.presentations import Presentation, Presentations

STALL_S = 3.0
_STOP_S = 1.1


@dataclass(frozen=True)
class Plan:
    """A configuration with everything that it names loaded and checked, and nothing started."""

    config: Config
    detectors: Detectors
    outputs: list[Output[Any]]
    tls: ssl.SSLContext | None
    token: str | None = field(repr=False)

    @classmethod
    def prepare(cls, config: Config) -> Plan:
        http = config.http
        token = read_token(http.token_file) if http.token_file else None
        tls = None
        if http.cert_file:
            tls = tls_context(ssl.Purpose.CLIENT_AUTH, http.cert_file, http.key_file)
        detectors = Detectors(config)
        outputs: list[Output[Any]] = []
        if config.mqtt:
            outputs.append(require("edgepad.outputs.mqtt", "mqtt").Mqtt(config.mqtt))
        if config.osdp:
            outputs.append(require("edgepad.outputs.osdp", "osdp").Osdp(config.osdp, config.names))
        if config.log:
            outputs.append(DecisionLog(config.log))
        if config.alarms:
            outputs.append(AlarmPictures(config.alarms))
        return cls(config, detectors, outputs, tls, token)

    @property
    def detector(self) -> Detector:
        """For what names no camera or door."""
        return self.detectors.default


class Site:
    """Its dictionaries are replaced whole, so any thread may read them."""

    def __init__(self, plan: Plan, broadcast: Callable[[Event], None]) -> None:
        self.plan = plan
        self.metrics = Metrics()
        self.stations: dict[str, Station] = {}
        self.doors: dict[str, Door] = {}
        self.outputs: dict[str, Output[Any]] = {}
        self.monitors: dict[str, Monitor] = {}
        self.history = History(plan.config.log.path if plan.config.log else None)
        self.shadow: Shadow | None = None
        # Why the last reload was refused, until one is taken.
        self.reload_fault: str | None = None
        self._comparison = Comparison()
        self._broadcast = broadcast
        # Held to send, so that no record goes to an output that has handed over already.
        self._sending = threading.Lock()

    def apply(self, plan: Plan, occasion: Literal["start", "reload"]) -> None:
        """Cameras and outputs whose settings are unchanged run on."""
        config, before = plan.config, self.stations
        stations = {n: s for n, s in before.items() if s.settings in config.cameras}
        identities = [output.identity for output in plan.outputs]
        kept = {n: o for n, o in self.outputs.items() if o.identity in identities}
        self._replace(stations, {output.name: output for output in plan.outputs} | kept)
        self.note(occasion, {"error": None, **describe_settings(config, plan.detectors)})
        self._replace_monitors(plan)
        self.plan, self.reload_fault = plan, None
        self._replace_doors(config)

        running = {}
        for camera in config.cameras:
            # The fuser outlives its camera's settings: a reload must not end a back-off.
            fuser = before[camera.name].fuser if camera.name in before else Presentations()
            monitor = self.monitors[camera.name]
            station = running[camera.name] = stations.get(camera.name) or Station(
                camera, monitor, fuser, self.publish, self.present
            )
            station.loop.update(monitor.detector, config.presentation)
            if camera.name not in stations:
                station.start()
        self.stations = running
        self._replace_shadow(config)

    def refuse_reload(self, cause: str) -> None:
        self.reload_fault = cause
        self.note("reload", {"error": cause})

    def close(self) -> None:
        self._replace_shadow(Config())
        self._replace_doors(Config())
        self._replace({}, {})

    @property
    def fusers(self) -> dict[str, Presentations]:
        cameras = {name: station.fuser for name, station in self.stations.items()}
        return cameras | {name: door.fuser for name, door in self.doors.items()}

    def stalled(self) -> list[str]:
        return [name for name, s in self.stations.items() if monotonic() - s.beat > STALL_S]

    def problems(self) -> list[str]:
        problems = [f"camera {name}: the working loop has stalled" for name in self.stalled()]
        for name, station in self.stations.items():
            if not (status := station.status).working:
                problems.append(f"camera {name}: {status.fault or status.state}")
        for name, monitor in self.monitors.items():
            if degradation := monitor.degradation:
                kind = "camera" if monitor.is_camera else "door"
                problems.append(f"{kind} {name}: {degradation.message}")
        if self.reload_fault:
            problems.append(f"reload: refused, so the old settings stay: {self.reload_fault}")
        for name, output in self.outputs.items():
            if output.problem or (output.ident and not output.is_alive()):
                problems.append(f"{name}: {output.problem or 'stopped'}")
        return problems

    def log_check(self, answer: dict[str, Any]) -> None:
        with self._sending:
            if isinstance(log := self.outputs.get("log"), DecisionLog):
                log.send_check(answer)

    def note(self, kind: str, fields: dict[str, Any]) -> None:
        """Log a start, a reload or an operator's action."""
        with self._sending:
            if isinstance(log := self.outputs.get("log"), DecisionLog):
                log.send_note(kind, fields)

    @property
    def alarms(self) -> AlarmPictures | None:
        output = self.outputs.get("alarms")
        return output if isinstance(output, AlarmPictures) else None

    def describe_shadow(self) -> dict[str, Any] | None:
        if (shadow := self.shadow) is None:
            return None
        cameras = self._comparison.describe()
        return {"problem": shadow.problem, "skipped": shadow.skipped, "cameras": cameras}

    def present(
        self, name: str, presentation: Presentation, threshold: float, evidence: Frame | None
    ) -> Presented:
        event = Presented(name, presentation.for_door(), threshold)
        self.metrics.count_presentation(event)
        self.history.add(event)
        self.publish(event)
        with self._sending:
            if evidence and presentation.verdict is Verdict.SPOOF and (alarms := self.alarms):
                alarms.keep(presentation.id, evidence)
        return event

    def count_step(self, name: str, detector: Detector, step: Step) -> None:
        self.metrics.count_step(name, step)
        if shadow := self.shadow:
            shadow.offer(name, Judge(detector.model, detector.threshold), step)

    def publish_doors(self, always: bool = False) -> None:
        for door in self.doors.values():
            self.publish_door(door, always)

    def publish_door(self, door: Door, always: bool = False) -> None:
        """If its status has changed. A camera's station does this for itself."""
        if ((status := door.status) != door.published or always) and door.name in self.doors:
            door.published = status
            self.publish(status)

    def publish(self, event: Event) -> None:
        self._broadcast(event)
        with self._sending:
            for output in self.outputs.values():
                output.send(event)

    def _replace_monitors(self, plan: Plan) -> None:
        config, monitors = plan.config, {}
        sensors = {camera.name: camera.sensor for camera in config.cameras}
        for name, detector in plan.detectors.by_name.items():
            monitor = self.monitors.get(name)
            if monitor is None or monitor.is_camera != (name in sensors):
                monitor = Monitor(name, detector, self.count_step, is_camera=name in sensors)
            is_recording = sensors.get(name) == "replay"
            baselines = config.commissioning.baselines
            monitor.configure(detector, baselines, is_recording, bool(config.alarms))
            self.metrics.introduce(name)
            monitors[name] = monitor
        self.monitors = monitors

    def _replace_shadow(self, config: Config) -> None:
        """Always anew, as its files may have changed. The comparison goes on if they have not."""
        if self.shadow:
            self.shadow.stop()
        if config.shadow:
            self.shadow = Shadow(config.shadow, self._comparison, self.metrics)
            self.shadow.start()
        else:
            self.shadow = None
            self._comparison.clear()

    def _replace_doors(self, config: Config) -> None:
        """A door keeps its back-off, and its open presentation, for as long as its name."""
        before, doors = self.doors, {}
        for settings in config.doors:
            name = settings.name
            door = doors[name] = before.get(name) or Door(settings, self.monitors[name])
            # Its matcher has the frames already.
            door.settings, door.fuser.policy = (
                settings,
                replace(config.presentation, hand_over=False),
            )
        self.doors = doors
        for name in before.keys() - doors.keys():
            self.publish(CameraStatus(name, FeedState.ENDED))
        self.publish_doors(always=True)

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
