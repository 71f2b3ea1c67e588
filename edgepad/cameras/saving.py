"""Keeps frames for `edgepad adapt`: privately, only so many, and each with its decision."""

import io
import os
import time
from collections.abc import Callable
from itertools import islice
from math import inf
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from edgepad.cameras.checking import Step
from edgepad.decision import Decision
from edgepad.files import write_atomically
from edgepad.images import Grey, read_pictures

DECISION_KEY = "edgepad:decision"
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

    def add(self, step: Step) -> list[list[str]]:
        """The files written for each of the step's decisions."""
        saved: list[list[str]] = [[] for _ in step.decisions]
        if not step.still and 0 <= step.at - self._saved_at < _STREAM_GAP_S:
            return saved
        for frame, decision, files in zip(step.frames, step.decisions, saved, strict=False):
            if decision.score is None or decision.iris is None or frame.replayed:
                continue
            room = max(self._limit - self._count, 0)
            for picture in islice(read_pictures(frame.image, frame.bit_depth), room):
                self._count, self._saved_at = self._count + 1, step.at
                # The random part keeps two runs from writing the same name.
                parts = time.strftime("%Y%m%dT%H%M%S"), f"{self._count:05}", os.urandom(3).hex()
                path = self._folder / f"{'-'.join(filter(None, (*parts, frame.eye)))}.png"
                upright = frame.mounting.upright(picture) if frame.mounting else picture
                write_atomically(path, _png(upright.pixels, decision), 0o600)
                files.append(str(path))
                self._tell_if_full()
        return saved

    def _tell_if_full(self) -> None:
        if self._count >= self._limit:
            self._tell(f"{self._folder} is full; to save more, empty it or raise --save-limit")


def _png(pixels: Grey, decision: Decision) -> bytes:
    """The decision is inside the file, so the two cannot be parted."""
    notes, file = PngInfo(), io.BytesIO()
    notes.add_text(DECISION_KEY, decision.to_json())
    Image.fromarray(pixels).save(file, "PNG", pnginfo=notes, compress_level=1)
    return file.getvalue()
