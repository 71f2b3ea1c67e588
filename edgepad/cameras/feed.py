"""Supervises one camera: deadlines, reconnection and frame hygiene, for every driver alike."""

import threading
from collections import deque
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum
from math import inf
from pathlib import Path
from time import monotonic
from typing import Self

from edgepad.cameras import registry
from edgepad.cameras.camera import Camera, CameraError, Capture, Captures, Fault, FaultKind
from edgepad.cameras.hygiene import Lamp, Repeats, decode
from edgepad.cameras.options import Fps, Seconds
from edgepad.cameras.playback import Playback
from edgepad.errors import EdgepadError, ImageError
from edgepad.images import Grey

_FIRST_RETRY_S = 0.025
_LONGEST_RETRY_S = 2.0
# Frozen or dark for this long, over this many captures, is a fault.
_RUN_S = 1.0
_RUN_LENGTH = 3
# A thread stuck in a driver cannot be ended, only left behind.
_MOST_STUCK_THREADS = 4
_MOST_WAITING = 16
_CLOSE_S = 0.75


class FeedState(StrEnum):
    CONNECTING = "connecting"
    RUNNING = "running"
    FAULTY = "faulty"
    # The camera is faulty, and the fallback recording plays in its place.
    REPLAYING = "replaying"
    ENDED = "ended"


@dataclass(frozen=True)
class Supervision:
    """The options that every sensor takes."""

    read_timeout: Seconds = 1.5
    open_timeout: Seconds = 10.0
    max_age: Seconds = 5.0
    fallback_replay: Path | None = None
    fallback_fps: Fps = 5.0
    fallback_loop: bool = True


@dataclass
class Counts:
    """Totals since the feed was opened."""

    captures: int = 0
    # Overtaken by a newer capture, or too old, before `next` took them.
    dropped: int = 0
    dark: int = 0
    repeated: int = 0
    faults: int = 0
    reconnects: int = 0


@dataclass(frozen=True)
class _NotSetUp:
    message: str

    def captures(self) -> Captures:
        raise CameraError(self.message, FaultKind.ABSENT)


class Feed:
    """A camera that looks after itself. Call `next` from one thread, `close` from any.

    A stream keeps only its newest capture; stills and recordings wait their turn and none is lost.
    Dark and repeated frames of a stream are left out. A still that repeats a recent one byte for
    byte, or is past `max_age`, comes with `replayed` set, so that it opens no door.
    """

    def __init__(
        self, camera: Camera, name: str = "camera", supervision: Supervision | None = None
    ) -> None:
        self.name = name
        self.counts = Counts()
        # What is wrong now, or None.
        self.fault: Fault | None = None
        self._camera = camera
        self._rules = rules = supervision or Supervision()
        self._fallback = None
        if rules.fallback_replay:
            self._fallback = Playback(
                rules.fallback_replay, rules.fallback_fps, rules.fallback_loop
            )
        self._changed = threading.Condition()
        self._waiting: deque[Capture | Fault] = deque()
        self.has_connected = self._ended = self._closed = False
        self._repeats, self._lamp = Repeats(), Lamp()
        self._run: tuple[float, int] = (inf, 0)
        self._stuck: list[threading.Thread] = []
        self._reader: threading.Thread | None = None
        self._deadline = inf
        with self._changed:
            self._start_reader()

    @classmethod
    def open(
        cls, sensor: str, options: Mapping[str, object] | None = None, *, name: str | None = None
    ) -> Self:
        """Raises `EdgepadError` for a bad name or option; a missing camera is only a `Fault`."""
        camera, supervision = cls.configure(sensor, options or {})
        return cls(camera, name or sensor.lower(), supervision)

    @staticmethod
    def configure(sensor: str, options: Mapping[str, object]) -> tuple[Camera, Supervision]:
        """Check a sensor's name and options, and open nothing. Raises `EdgepadError`."""
        driver = registry.load_driver(sensor)
        known = registry.option_names(driver) + registry.option_names(Supervision)
        registry.refuse_unknown(sensor, options, known)
        supervision = registry.build(sensor, Supervision, options)
        try:
            return registry.build(sensor, driver, options), supervision
        except EdgepadError as error:
            # On a bench, a camera that is given no options at all is simply not there.
            if supervision.fallback_replay and options.keys().isdisjoint(
                registry.option_names(driver)
            ):
                return _NotSetUp(str(error).removeprefix(f"{sensor}: ")), supervision
            raise

    @property
    def state(self) -> FeedState:
        if self._ended or self._closed:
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
                self._enforce_deadline()
                while self._waiting:
                    self._changed.notify_all()
                    if (item := self._if_fresh(self._waiting.popleft())) is not None:
                        return item
                if self.state is FeedState.ENDED:
                    return Capture((), end=True)
                # Never long: the reader moves its deadline without waking anybody.
                wake = min(until, self._deadline, monotonic() + self._rules.read_timeout / 2)
                if self._fallback is not None and self.state is FeedState.REPLAYING:
                    if self._fallback.due <= monotonic():
                        return self._fallback.take()
                    wake = min(wake, self._fallback.due)
                if monotonic() >= until:
                    return None
                self._changed.wait(wake - monotonic())

    def close(self) -> None:
        """Returns within a second, even if the driver hangs."""
        with self._changed:
            reader, self._reader, self._closed = self._reader, None, True
            self._waiting.clear()
            self._changed.notify_all()
        if reader:
            reader.join(_CLOSE_S)

    def __enter__(self) -> Self:
        return self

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

    def _enforce_deadline(self) -> None:
        if self._closed or self._ended:
            return
        if self._reader and monotonic() >= self._deadline:
            self._stuck.append(self._reader)
            self._reader, self._deadline = None, inf
            self._lose(Fault(FaultKind.HUNG, "the camera does not answer; check its cable"))
        if self._reader is None:
            self._stuck = [thread for thread in self._stuck if thread.is_alive()]
            if len(self._stuck) < _MOST_STUCK_THREADS:
                self.counts.reconnects += 1
                self._start_reader()

    def _start_reader(self) -> None:
        self._deadline = monotonic() + self._rules.open_timeout
        self._reader = threading.Thread(target=self._keep_connected, name=self.name, daemon=True)
        self._reader.start()

    def _replaced(self) -> bool:
        return self._reader is not threading.current_thread()

    def _keep_connected(self) -> None:
        pause = _FIRST_RETRY_S
        while True:
            began = monotonic()
            fault = self._read_until_fault()
            with self._changed:
                if self._replaced():
                    return
                self._deadline = inf
                if fault is None:
                    self._ended = True
                    self._changed.notify_all()
                    return
                lasted = monotonic() - began > _LONGEST_RETRY_S
                pause = _FIRST_RETRY_S if lasted else min(2 * pause, _LONGEST_RETRY_S)
                self._lose(fault)
                if self._changed.wait_for(self._replaced, pause):
                    return
                self.counts.reconnects += 1
                self._deadline = monotonic() + self._rules.open_timeout

    def _read_until_fault(self) -> Fault | None:
        try:
            with closing(self._camera.captures()) as captures:
                for item in captures:
                    if not self._accept(item):
                        break
        except CameraError as error:
            return Fault(error.kind, str(error))
        except EdgepadError as error:
            return Fault(FaultKind.FAILED, str(error))
        except Exception as error:  # A driver's bug must not end the supervision.
            return Fault(FaultKind.FAILED, f"the driver failed: {error!r}")
        return None

    def _accept(self, item: Capture | Fault | None) -> bool:
        """Take what the driver yielded. False tells a reader to stop."""
        greys: list[Grey] = []
        if isinstance(item, Capture) and item.frames:
            try:
                item, greys = decode(item)
            except ImageError as error:
                item = Fault(FaultKind.UNREADABLE, str(error), item.frames[0].source)
        with self._changed:
            if self._replaced() or (isinstance(item, Capture) and item.end):
                return False
            self._deadline = inf
            lasting = isinstance(item, Fault) and item.kind is not FaultKind.UNREADABLE
            self.has_connected |= not lasting
            if isinstance(item, Fault) and lasting:
                self._lose(item)
            elif isinstance(item, Fault):
                self.counts.faults += 1
                self._queue(replace(item, source=item.source or self.name))
            elif item and greys:
                self._screen(item, greys)
            elif self.fault and self.fault.kind not in (FaultKind.DARK, FaultKind.FROZEN):
                self.fault = None
            if self._replaced():
                return False
            self._deadline = monotonic() + self._rules.read_timeout
            return True

    def _screen(self, capture: Capture, greys: list[Grey]) -> None:
        frames = tuple(f if f.source else replace(f, source=self.name) for f in capture.frames)
        capture = replace(capture, frames=frames)
        recorded = all(frame.replayed for frame in frames)
        if not capture.still and self._lamp.unlit(greys):
            self.counts.dark += 1
            if self._run_is_long():
                self._report(Fault(FaultKind.DARK, "every frame is dark; check lamp and bit_depth"))
        elif not recorded and self._repeats.seen(greys):
            self.counts.repeated += 1
            if capture.still:
                self._queue(capture.as_replayed())
            if self._run_is_long():
                # Told now, and timed: closing a frozen camera may hang as well.
                frozen = Fault(FaultKind.FROZEN, "the camera repeats one frame; check it")
                self._lose(frozen)
                if not self._replaced():
                    self._deadline = monotonic() + self._rules.read_timeout
                raise CameraError(frozen.message, frozen.kind)
        else:
            self.fault, self._run = None, (inf, 0)
            if not (capture.still or recorded):
                self._drop_stream()
            self._queue(capture)

    def _run_is_long(self) -> bool:
        """Count one more unusable capture in a row."""
        since, length = self._run = min(self._run[0], monotonic()), self._run[1] + 1
        return length >= _RUN_LENGTH and monotonic() - since >= _RUN_S

    def _queue(self, item: Capture | Fault) -> None:
        self._changed.wait_for(lambda: len(self._waiting) < _MOST_WAITING or self._replaced())
        if not self._replaced():
            self._waiting.append(item)
            self._changed.notify_all()

    def _drop_stream(self) -> None:
        for item in list(self._waiting):
            if isinstance(item, Capture) and not (item.still or item.frames[0].replayed):
                self._waiting = deque(other for other in self._waiting if other is not item)
                self.counts.dropped += 1

    def _lose(self, fault: Fault) -> None:
        self._run = (inf, 0)
        self._report(fault)

    def _report(self, fault: Fault) -> None:
        fault = replace(fault, source=self.name)
        if fault != self.fault:
            self.counts.faults += 1
            self.fault = fault
            # With nobody reading, a camera that comes and goes must not fill the memory.
            if len(self._waiting) < 2 * _MOST_WAITING:
                self._waiting.append(fault)
            self._changed.notify_all()
