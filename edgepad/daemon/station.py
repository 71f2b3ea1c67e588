"""One camera's thread in the daemon: it publishes presentations and the camera's status."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from math import inf
from time import monotonic
from typing import Any

from edgepad.cameras import Feed
from edgepad.cameras.loop import TICK_S, CameraLoop
from edgepad.daemon.config import CameraSettings
from edgepad.daemon.metrics import Metrics
from edgepad.decision import Decision, Reason
from edgepad.detector import Detector
from edgepad.frame import Frame
from edgepad.outputs.events import CameraStatus, Event, Presented
from edgepad.presentations import Presentations

# No person reads hints that change faster.
_HINT_S = 0.25
# The last person's eye is not kept for whoever opens the installer's page next.
_PICTURE_S = 5.0
_HISTORY = 150


class Station(threading.Thread):
    def __init__(
        self,
        settings: CameraSettings,
        detector: Detector,
        fuser: Presentations,
        publish: Callable[[Event], None],
        metrics: Metrics,
    ) -> None:
        super().__init__(name=settings.name, daemon=True)
        self.settings = settings
        self.fuser = fuser
        self.feed = Feed(settings.driver, settings.name, settings.supervision)
        self.loop = CameraLoop(self.feed, detector, fuser)
        self.status = CameraStatus(self.name, self.feed.state)
        # When the loop last came round; the watchdog is fed only while this is recent.
        self.beat = monotonic()
        self.latest: tuple[tuple[Frame, Decision], ...] = ()
        self._publish = publish
        self._metrics = metrics
        self._scores: deque[float | None] = deque(maxlen=_HISTORY)
        self._model_fault: str | None = None
        self._latest_at = self._hinted_at = -inf
        self._stopping = threading.Event()
        self._log = logging.getLogger(f"camera {self.name}")

    def stop(self) -> None:
        self._stopping.set()

    def describe(self) -> dict[str, Any]:
        """For the installer. It holds no verdict, so nothing can take it for one."""
        decision = next((decision for _, decision in self.latest), None)
        reason = decision.reason if decision is not None else None
        return {
            **self.status.to_dict(),
            "in_view": self.loop.in_view,
            "quality": reason and reason.hint,
            "latency_ms": None if decision is None else round(decision.latency_ms["total"], 3),
            "scores": list(self._scores),
        }

    def run(self) -> None:
        self._publish(self.status)
        with self.feed:
            while not self._stopping.is_set():
                self.beat = monotonic()
                if (step := self.loop.step()).frames:
                    self._note(step.frames, step.decisions)
                elif monotonic() - self._latest_at > _PICTURE_S:
                    self.latest = ()
                # First, so that no output still takes the camera for faulty when a verdict comes.
                self._update_status()
                for presentation in step.settled:
                    event = Presented(self.name, presentation.for_door())
                    self._metrics.count_presentation(event)
                    self._publish(event)
                if self.loop.ended:
                    self._stopping.wait(TICK_S)

    def _note(self, frames: tuple[Frame, ...], decisions: list[Decision]) -> None:
        self.latest, self._latest_at = tuple(zip(frames, decisions, strict=True)), monotonic()
        self._model_fault = None
        for decision in decisions:
            self._scores.append(decision.score)
            self._metrics.count_frame(self.name, decision)
            if decision.reason is Reason.MODEL_FAULT:
                self._model_fault = f"the model failed: {decision.detail}"

    def _update_status(self) -> None:
        if self._stopping.is_set():  # Its successor may already speak for this camera.
            return
        fault, old = self.feed.fault, self.status
        problem = fault.message if fault else self._model_fault
        status = CameraStatus(self.name, self.feed.state, problem, self.loop.waiting_for)
        if (status.state, status.fault) != (old.state, old.fault):
            level = logging.WARNING if status.fault else logging.INFO
            self._log.log(level, "%s", ": ".join(filter(None, (status.state, status.fault))))
        elif status == old or monotonic() - self._hinted_at < _HINT_S:
            return
        self.status, self._hinted_at = status, monotonic()
        self._publish(status)
