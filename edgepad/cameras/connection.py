"""Reads a driver on a thread of its own, and connects again when it fails or hangs."""

import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from math import inf
from time import monotonic

from edgepad.cameras.camera import Camera, CameraError, Capture, Fault, FaultKind
from edgepad.cameras.hygiene import decode
from edgepad.cameras.options import Supervision
from edgepad.errors import EdgepadError, ImageError
from edgepad.images import Grey

_FIRST_RETRY_S = 0.025
_LONGEST_RETRY_S = 2.0
# A thread stuck in a driver cannot be ended, only left behind.
_MOST_STUCK_THREADS = 4


@dataclass
class Counts:
    """Totals since the feed was opened."""

    captures: int = 0
    # Overtaken by a newer capture, or too old, before `Feed.next` took them.
    dropped: int = 0
    dark: int = 0
    repeated: int = 0
    faults: int = 0
    reconnects: int = 0


class Connection:
    """Hold `changed` to call any method. It is held while `accept` and `report` are called."""

    def __init__(
        self,
        camera: Camera,
        rules: Supervision,
        accept: Callable[[Capture | Fault | None, list[Grey]], None],
        report: Callable[[Fault], None],
    ) -> None:
        self._camera, self._rules, self._accept, self._report = camera, rules, accept, report
        self.changed = threading.Condition()
        self.ended = False
        # A driver that gives no sign of life by then has hung.
        self.deadline = inf
        self.counts = Counts()
        self._reader: threading.Thread | None = None
        self._stuck: list[threading.Thread] = []

    def start(self) -> None:
        self.deadline = monotonic() + self._rules.open_timeout
        self._reader = threading.Thread(target=self._keep_connected, daemon=True)
        self._reader.start()

    def enforce_deadline(self) -> None:
        if self.ended:
            return
        if self._reader and monotonic() >= self.deadline:
            self._stuck.append(self._reader)
            self._reader, self.deadline = None, inf
            self._report(Fault(FaultKind.HUNG, "the camera does not answer; check its cable"))
        if self._reader is None:
            self._stuck = [thread for thread in self._stuck if thread.is_alive()]
            if len(self._stuck) < _MOST_STUCK_THREADS:
                self.counts.reconnects += 1
                self.start()

    def end(self) -> threading.Thread | None:
        """Gives the reader, which may still be inside the driver."""
        reader, self._reader, self.ended = self._reader, None, True
        self.changed.notify_all()
        return reader

    def left_behind(self) -> bool:
        """Whether the calling thread is a reader that must stop."""
        return self._reader is not threading.current_thread()

    def _keep_connected(self) -> None:
        pause = _FIRST_RETRY_S
        while True:
            began = monotonic()
            fault = self._read_until_fault()
            with self.changed:
                if self.left_behind():
                    return
                self.deadline = inf
                if fault is None:
                    self.end()
                    return
                lasted = monotonic() - began > _LONGEST_RETRY_S
                pause = _FIRST_RETRY_S if lasted else min(2 * pause, _LONGEST_RETRY_S)
                self._report(fault)
                if self.changed.wait_for(self.left_behind, pause):
                    return
                self.counts.reconnects += 1
                self.deadline = monotonic() + self._rules.open_timeout

    def _read_until_fault(self) -> Fault | None:
        try:
            with closing(self._camera.captures()) as captures:
                for item in captures:
                    if not self._hand_over(item):
                        break
        except CameraError as error:
            return Fault(error.kind, str(error))
        except EdgepadError as error:
            return Fault(FaultKind.FAILED, str(error))
        except Exception as error:  # A driver's bug must not end the supervision.
            return Fault(FaultKind.FAILED, f"the driver failed: {error!r}")
        return None

    def _hand_over(self, item: Capture | Fault | None) -> bool:
        """False tells the reader to stop."""
        greys: list[Grey] = []
        if isinstance(item, Capture) and item.frames:
            try:
                item, greys = decode(item)
            except ImageError as error:
                item = item.unreadable(error)
        with self.changed:
            if self.left_behind() or (isinstance(item, Capture) and item.end):
                return False
            self.deadline = inf  # Waiting for a slow consumer is no hang.
            try:
                self._accept(item, greys)
            finally:  # Also when a frozen camera is given up: closing it may hang as well.
                self.deadline = monotonic() + self._rules.read_timeout
            return not self.left_behind()
