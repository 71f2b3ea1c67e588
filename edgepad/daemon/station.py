"""One camera's thread in the daemon: it publishes presentations and the camera's status."""

import logging
import threading
from collections.abc import Callable
from math import inf
from time import monotonic

from edgepad.cameras import Feed
from edgepad.cameras.loop import TICK_S, CameraLoop
from edgepad.daemon.config import CameraSettings
from edgepad.daemon.monitor import Monitor
from edgepad.decision import Reason
from edgepad.frame import Frame
from edgepad.outputs.events import CameraStatus, Event
from edgepad.presentations import Presentation, Presentations

# No person reads hints that change faster.
_HINT_S = 0.25


class Station(threading.Thread):
    def __init__(
        self,
        settings: CameraSettings,
        monitor: Monitor,
        fuser: Presentations,
        publish: Callable[[Event], None],
        present: Callable[[str, Presentation, float, Frame | None], object],
    ) -> None:
        super().__init__(name=settings.name, daemon=True)
        self.settings = settings
        self.monitor = monitor
        self.fuser = fuser
        self.feed = Feed(settings.driver, settings.name, settings.supervision)
        self.loop = CameraLoop(self.feed, monitor.detector, fuser)
        self.status = CameraStatus(self.name, self.feed.state)
        # When the loop last came round; the watchdog is fed only while this is recent.
        self.beat = monotonic()
        self._publish, self._present = publish, present
        self._model_fault: str | None = None
        self._hinted_at = -inf
        self._stopping = threading.Event()
        self._log = logging.getLogger(f"camera {self.name}")

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        self._publish(self.status)
        loop = self.loop
        with self.feed:
            while not self._stopping.is_set():
                self.beat = monotonic()
                if (step := loop.step()).frames:
                    faults = (d.detail for d in step.decisions if d.reason is Reason.MODEL_FAULT)
                    self._model_fault = next((f"the model failed: {f}" for f in faults), None)
                threshold = self.monitor.detector.threshold
                evidence = self.monitor.observe(
                    step, loop.in_view, loop.waiting_for, self.feed.state
                )
                # First, so that no output still takes the camera for faulty when a verdict comes.
                self._update_status()
                for presentation in step.settled:
                    self._present(self.name, presentation, threshold, evidence)
                if loop.ended:
                    self._stopping.wait(TICK_S)

    def _update_status(self) -> None:
        if self._stopping.is_set():  # Its successor may already speak for this camera.
            return
        fault, old = self.feed.fault, self.status
        problem = fault.message if fault else self._model_fault
        waiting_for, degraded = self.loop.waiting_for, self.monitor.degraded
        status = CameraStatus(self.name, self.feed.state, problem, waiting_for, degraded)
        if (status.state, status.fault) != (old.state, old.fault):
            level = logging.WARNING if status.fault else logging.INFO
            self._log.log(level, "%s", ": ".join(filter(None, (status.state, status.fault))))
        elif status == old or monotonic() - self._hinted_at < _HINT_S:
            return
        if degraded != old.degraded:
            level = logging.WARNING if degraded else logging.INFO
            self._log.log(level, "%s", degraded or "no longer degraded")
        self.status, self._hinted_at = status, monotonic()
        self._publish(status)
