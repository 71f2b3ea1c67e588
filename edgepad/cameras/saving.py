"""Keeps frames for `edgepad adapt`: privately, and only so many."""

import os
import time
from collections.abc import Callable
from itertools import islice
from math import inf
from pathlib import Path

import cv2

from edgepad.cameras.checking import Step
from edgepad.files import write_atomically
from edgepad.images import read_pictures

# Successive frames of a stream are nearly the same, and would soon fill the folder.
_STREAM_GAP_S = 0.5


class Saver:
    """Saves each frame that was good enough to score. The files already there count too."""

    def __init__(self, folder: Path, limit: int, tell: Callable[[str], None]) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self._folder, self._limit, self._tell = folder, limit, tell
        self._count = len(os.listdir(folder))
        self._saved_at = -inf
        self._tell_if_full()

    def add(self, step: Step) -> None:
        if not step.still and 0 <= step.at - self._saved_at < _STREAM_GAP_S:
            return
        for frame, decision in zip(step.frames, step.decisions, strict=False):
            if decision.score is None or decision.iris is None or frame.replayed:
                continue
            room = max(self._limit - self._count, 0)
            for picture in islice(read_pictures(frame.image, frame.bit_depth), room):
                self._count, self._saved_at = self._count + 1, step.at
                # The random part keeps two runs from writing the same name.
                parts = time.strftime("%Y%m%dT%H%M%S"), f"{self._count:05}", os.urandom(3).hex()
                name = "-".join(filter(None, (*parts, frame.eye)))
                upright = frame.mounting.upright(picture) if frame.mounting else picture
                png = cv2.imencode(".png", upright.pixels)[1]
                write_atomically(self._folder / f"{name}.png", png.tobytes(), 0o600)
                self._tell_if_full()

    def _tell_if_full(self) -> None:
        if self._count >= self._limit:
            self._tell(f"{self._folder} is full; to save more, empty it or raise --save-limit")
