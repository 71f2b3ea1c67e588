"""A stand-in video camera whose frames count as real ones. It is never installed as a sensor."""

import itertools
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from edgepad.cameras import CameraError, Capture, Captures, FaultKind
from edgepad.cameras.playback import Pace
from edgepad.frame import Frame
from edgepad.images import Grey


@dataclass(frozen=True)
class Scripted:
    """Shows the words of `script` in a loop, reading it again for each frame.

    A word names a `.npy` file beside the script, or is `idle`, `hang` or `unplug`.
    """

    script: Path
    fps: float = 30.0

    def captures(self) -> Captures:
        pace = Pace(self.fps)
        for number in itertools.count():
            time.sleep(max(0, pace.due - time.monotonic()))
            pace.advance()
            words = self.script.read_text().split()
            word = words[number % len(words)]
            if word == "unplug":
                raise CameraError("the stand-in is unplugged", FaultKind.ABSENT)
            while word == "hang" and "hang" in self.script.read_text():
                time.sleep(0.25)
            if word in ("idle", "hang"):
                time.sleep(0.25)
                yield None
                continue
            yield Capture((Frame(retaken(_load(self.script.with_name(f"{word}.npy"))), ""),))


def retaken(pixels: Grey) -> Grey:
    """Like sensor noise, this keeps any two frames from being the same."""
    pixels = pixels.copy()
    pixels[0, :8] = np.frombuffer(time.monotonic_ns().to_bytes(8), np.uint8)
    return pixels


@cache
def _load(path: Path) -> Grey:
    return np.load(path)
