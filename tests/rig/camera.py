"""A stand-in video camera whose frames count as real ones. It is never installed as a sensor."""

import itertools
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from edgepad.cameras import CameraError, Capture, Captures, FaultKind
from edgepad.cameras.playback import Pace
from edgepad.decision import Eye
from edgepad.frame import Frame
from edgepad.images import Grey

_TAKES = 1 << 16
# From any start, since several processes may post to one door.
_takes = itertools.count(time.monotonic_ns())


@dataclass(frozen=True)
class Scripted:
    """Shows the words of `script` in a loop, reading it again for each frame.

    A word names a `.npy` file beside the script, or is `idle`, `hang`, `garbage` or `unplug`.
    Names joined by `+` are the images of one capture: left, right, left and so on.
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
            yield Capture(self._frames(word.split("+")))

    def _frames(self, names: list[str]) -> tuple[Frame, ...]:
        if names == ["garbage"]:
            return (Frame(b"garbage", ""),)
        eyes: tuple[Eye | None, ...] = ("left", "right") if len(names) > 1 else (None,)
        images = (retaken(_load(self.script.with_name(f"{name}.npy"))) for name in names)
        return tuple(
            Frame(image, "", eye) for image, eye in zip(images, itertools.cycle(eyes), strict=False)
        )


def retaken(pixels: Grey) -> Grey:
    """Like sensor noise, this keeps two frames from being the same in any part."""
    start = next(_takes) % _TAKES
    return pixels ^ _noise(pixels.size)[start:][: pixels.size].reshape(pixels.shape)


@cache
def _noise(size: int) -> Grey:
    return np.random.default_rng(0).integers(2, size=size + _TAKES, dtype=np.uint8)


@cache
def _load(path: Path) -> Grey:
    return np.load(path)
