"""Has a second model score the same frames. It drives nothing, and no door waits for it.

It runs in a process of its own: a thread would share the interpreter's lock with the doors, and
its crash would be theirs.
"""

import logging
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from io import BufferedRWPair
from math import inf
from typing import Any, NamedTuple

import numpy as np

from edgepad.cameras.checking import Step
from edgepad.daemon.comparison import Comparison, Judge
from edgepad.daemon.config import ShadowSettings
from edgepad.daemon.metrics import Metrics
from edgepad.decision import Reason
from edgepad.errors import EdgepadError

MAX_WAITING = 32
MAX_WAITING_BYTES = 32 << 20
ANSWER_S = 60.0
_FIRST_RETRY_S, _LONGEST_RETRY_S = 1.0, 300.0
# Now and then the shadow sees a video frame with no eye, in case it finds one.
_EMPTY_SCENE_S = 1.0

log = logging.getLogger("shadow")


class _Job(NamedTuple):
    camera: str
    judge: Judge
    step: Step
    time: float
    size: int


class Shadow(threading.Thread):
    def __init__(self, settings: ShadowSettings, comparison: Comparison, metrics: Metrics) -> None:
        super().__init__(name="shadow", daemon=True)
        self.problem: str | None = "loading"
        self.judge: Judge | None = None
        self.skipped = 0
        self._settings, self._comparison, self._metrics = settings, comparison, metrics
        self._changed = threading.Condition()
        self._waiting: deque[_Job] = deque()
        self._empty_at: dict[str, float] = {}
        self._stopping = False
        self._process: subprocess.Popen[bytes] | None = None

    def offer(self, camera: str, judge: Judge, step: Step) -> None:
        """Never waits. What the shadow has no room for is counted and left."""
        if not step.frames or camera not in (self._settings.cameras or (camera,)):
            return
        if not (step.still or any(decision.eyes for decision in step.decisions)):
            if step.at - self._empty_at.get(camera, -inf) < _EMPTY_SCENE_S:
                return
            self._empty_at[camera] = step.at
        images = [frame.image for frame in step.frames if isinstance(frame.image, np.ndarray)]
        if len(images) < len(step.frames):  # A colour file, which no model is shown.
            return
        size = sum(image.nbytes for image in images)
        with self._changed:
            held = sum(job.size for job in self._waiting)
            is_full = len(self._waiting) >= MAX_WAITING or (
                held and held + size > MAX_WAITING_BYTES
            )
            if is_full or self.judge is None:
                self._skip(len(images))
            else:
                bare = step._replace(settled=())
                self._waiting.append(_Job(camera, judge, bare, round(time.time(), 3), size))
                self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
            if self._process:
                self._process.kill()

    def run(self) -> None:
        pause = _FIRST_RETRY_S
        while not self._stopping:
            began = time.monotonic()
            try:
                self._run_worker()
            except EdgepadError as error:
                self._report(str(error))
            except TimeoutError:
                self._report(f"no answer in {ANSWER_S:g} s; check the machine's load")
            except OSError, EOFError, pickle.PickleError:
                self._report("its process ended; see the journal, and check the memory")
            if time.monotonic() - began > _LONGEST_RETRY_S:
                pause = _FIRST_RETRY_S
            with self._changed:
                self.judge = None
                self._skip(sum(len(job.step.frames) for job in self._waiting))
                self._waiting.clear()
                self._changed.wait_for(lambda: self._stopping, pause)
            pause = min(2 * pause, _LONGEST_RETRY_S)

    def _run_worker(self) -> None:
        settings = self._settings
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                # -P: the configuration's folder is the current one, and must supply no module.
                command = [sys.executable, "-P", "-m", "edgepad.daemon.shadow_worker"]
                self._process = process = subprocess.Popen(
                    command, stdin=theirs.fileno(), process_group=0
                )
            ours.settimeout(ANSWER_S)
            worker = ours.makefile("rwb")
            try:
                loaded = _ask(worker, (settings.path, settings.backend.lower(), settings.threshold))
                if isinstance(loaded, EdgepadError):
                    raise loaded
                self.judge = judge = Judge(*loaded)
                self._report(None)
                while self._score_next(worker, judge):
                    pass
            finally:
                process.kill()
                process.wait()
                with suppress(OSError):
                    worker.close()

    def _score_next(self, worker: BufferedRWPair, judge: Judge) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            if self._stopping:
                return False
            job = self._waiting.popleft()
        decisions = _ask(worker, [replace(frame, original=None) for frame in job.step.frames])
        for door, shadow in zip(job.step.decisions, decisions, strict=True):
            if shadow.reason is Reason.MODEL_FAULT and shadow.detail:
                raise EdgepadError(f"the model failed: {shadow.detail}")
            # An empty scene would swell the agreement.
            if door.eyes or shadow.eyes:
                self._comparison.add(job.camera, job.time, (job.judge, judge), door, shadow)
                self._metrics.count_shadow(job.camera, door, shadow)
        return True

    def _skip(self, frames: int) -> None:
        self.skipped += frames
        self._metrics.shadow_skipped.inc(frames)

    def _report(self, problem: str | None) -> None:
        if problem != self.problem and not self._stopping:
            self.problem = problem
            log.log(logging.WARNING if problem else logging.INFO, "%s", problem or "working")


def _ask(worker: BufferedRWPair, message: object) -> Any:
    pickle.dump(message, worker, pickle.HIGHEST_PROTOCOL)
    worker.flush()
    return pickle.load(worker)
