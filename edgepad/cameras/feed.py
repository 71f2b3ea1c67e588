"""What a camera gives next: its newest usable capture, a fault, or the fallback recording."""

from collections import deque
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from enum import StrEnum
from time import monotonic
from typing import Self

from edgepad.cameras import registry
from edgepad.cameras.camera import Camera, CameraError, Capture, Fault, FaultKind
from edgepad.cameras.connection import Connection
from edgepad.cameras.hygiene import Screen
from edgepad.cameras.options import Supervision
from edgepad.cameras.playback import Playback
from edgepad.images import Grey

_MOST_WAITING = 16
_CLOSE_S = 0.75


class FeedState(StrEnum):
    CONNECTING = "connecting"
    RUNNING = "running"
    FAULTY = "faulty"
    # The camera is faulty, and the fallback recording plays in its place.
    REPLAYING = "replaying"
    ENDED = "ended"


class Feed(AbstractContextManager["Feed"]):
    """A camera that looks after itself. Call `next` from one thread, `close` from any.

    A stream keeps only its newest capture; stills and recordings wait their turn and none is lost.
    Dark and repeated frames of a stream are left out. A still that repeats a recent one byte for
    byte, or is past `max_age`, comes with `replayed` set, so that it opens no door.
    """

    def __init__(
        self, camera: Camera, name: str = "camera", supervision: Supervision | None = None
    ) -> None:
        self.name = name
        # What is wrong now, or None.
        self.fault: Fault | None = None
        self.has_connected = False
        self._rules = rules = supervision or Supervision()
        path = rules.fallback_replay
        self._fallback = Playback(path, rules.fallback_fps, rules.fallback_loop) if path else None
        self._waiting: deque[Capture | Fault] = deque()
        self._screen = Screen()
        self._connection = Connection(camera, rules, self._accept, self._report)
        self.counts, self._changed = self._connection.counts, self._connection.changed
        with self._changed:
            self._connection.start()

    @classmethod
    def open(cls, sensor: str, options: Mapping[str, object] | None = None) -> Self:
        """Raises `EdgepadError` for a bad name or option; a missing camera is only a `Fault`."""
        camera, supervision = registry.configure(sensor, options or {})
        return cls(camera, sensor.lower(), supervision)

    @property
    def state(self) -> FeedState:
        if self._connection.ended:
            return FeedState.ENDED
        if self.fault is None:
            return FeedState.RUNNING if self.has_connected else FeedState.CONNECTING
        replaying = self._fallback is not None and self.fault.kind is not FaultKind.DARK
        return FeedState.REPLAYING if replaying else FeedState.FAULTY

    def next(self, timeout: float) -> Capture | Fault | None:
        """The next capture, or None after `timeout` seconds.

        A fault is given once, when it begins or changes; `state` tells when it is over. After
        the source's end, or `close`, every call gives a capture with `end` set.
        """
        until = monotonic() + timeout
        with self._changed:
            while True:
                self._connection.enforce_deadline()
                while self._waiting:
                    self._changed.notify_all()
                    if (item := self._if_fresh(self._waiting.popleft())) is not None:
                        return item
                if self.state is FeedState.ENDED:
                    return Capture((), end=True)
                # Never long: the reader moves its deadline without waking anybody.
                recheck = monotonic() + self._rules.read_timeout / 2
                wake = min(until, self._connection.deadline, recheck)
                if self._fallback is not None and self.state is FeedState.REPLAYING:
                    if self._fallback.due <= monotonic():
                        item = self._fallback.take()
                        # A loop whose files have gone must not end the camera that it stands for.
                        if not (
                            self._rules.fallback_loop and isinstance(item, Capture) and item.end
                        ):
                            return item
                    wake = min(wake, self._fallback.due)
                if monotonic() >= until:
                    return None
                self._changed.wait(wake - monotonic())

    def close(self) -> None:
        """Returns within a second, even if the driver hangs."""
        with self._changed:
            reader = self._connection.end()
            self._waiting.clear()
        if reader:
            reader.join(_CLOSE_S)

    def __exit__(self, *_: object) -> None:
        self.close()

    def _if_fresh(self, item: Capture | Fault) -> Capture | Fault | None:
        if isinstance(item, Fault):
            return item
        oldest = self._rules.max_age
        if any(not f.replayed and monotonic() - f.captured_at > oldest for f in item.frames):
            if not item.still:
                self.counts.dropped += 1
                return None
            item = item.as_replayed()
        self.counts.captures += 1
        return item

    def _accept(self, item: Capture | Fault | None, greys: list[Grey]) -> None:
        if isinstance(item, Fault) and item.is_lasting:
            self._report(item)
            return
        self.has_connected = True
        if isinstance(item, Fault):
            self.counts.faults += 1
            self._queue(replace(item, source=item.source or self.name))
        elif item and greys:
            frames = tuple(f if f.source else replace(f, source=self.name) for f in item.frames)
            self._admit(replace(item, frames=frames).mounted(self._rules), greys)
        elif self.fault and self.fault.kind not in (FaultKind.DARK, FaultKind.FROZEN):
            self.fault = None

    def _admit(self, capture: Capture, greys: list[Grey]) -> None:
        recorded = all(frame.replayed for frame in capture.frames)
        if not capture.still and self._screen.is_unlit(greys):
            self.counts.dark += 1
            if self._screen.run_is_long():
                self._report(Fault(FaultKind.DARK, "every frame is dark; check lamp and bit_depth"))
        elif not recorded and self._screen.is_repeat(greys):
            self.counts.repeated += 1
            if capture.still:
                self._queue(capture.as_replayed())
            if self._screen.run_is_long():
                frozen = Fault(FaultKind.FROZEN, "the camera repeats one frame; check it")
                self._report(frozen)  # Told now: closing a frozen camera may hang.
                raise CameraError(frozen.message, frozen.kind)
        else:
            self.fault = None
            self._screen.end_run()
            if not (capture.still or recorded):
                self._drop_stream()
            self._queue(capture)

    def _queue(self, item: Capture | Fault) -> None:
        left_behind = self._connection.left_behind
        self._changed.wait_for(lambda: len(self._waiting) < _MOST_WAITING or left_behind())
        if not left_behind():
            self._waiting.append(item)
            self._changed.notify_all()

    def _drop_stream(self) -> None:
        kept = [i for i in self._waiting if isinstance(i, Fault) or i.still or i.frames[0].replayed]
        self.counts.dropped += len(self._waiting) - len(kept)
        self._waiting = deque(kept)

    def _report(self, fault: Fault) -> None:
        if fault.kind is not FaultKind.DARK:  # A dark camera stays connected, so its run goes on.
            self._screen.end_run()
        fault = replace(fault, source=self.name)
        if fault != self.fault:
            self.counts.faults += 1
            self.fault = fault
            # With nobody reading, a camera that comes and goes must not fill the memory.
            if len(self._waiting) < 2 * _MOST_WAITING:
                self._waiting.append(fault)
            self._changed.notify_all()
