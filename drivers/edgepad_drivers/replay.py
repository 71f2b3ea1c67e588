"""Recordings as a sensor. Their decisions are marked as replayed and open no door."""

import time
from dataclasses import dataclass
from pathlib import Path

from edgepad.cameras import CameraError, Capture, Captures, FaultKind
from edgepad.cameras.options import BitDepth, Fps
from edgepad.cameras.playback import Playback
from edgepad.cameras.recordings import Reader


@dataclass(frozen=True)
class Replay:
    path: Path
    fps: Fps = 30.0
    loop: bool = False
    stream: bool = False
    bit_depth: BitDepth | None = None

    def captures(self) -> Captures:
        playback = Playback(self.path, self.fps, self.loop, Reader(self.bit_depth, self.stream))
        while True:
            while (wait := playback.due - time.monotonic()) > 0:
                time.sleep(min(wait, 0.25))
                yield None
            item = playback.take()
            # A loop has no end, so its files have gone. They may come back.
            if self.loop and isinstance(item, Capture) and item.end:
                message = f"{self.path} holds no frames any more; put them back"
                raise CameraError(message, FaultKind.ABSENT)
            yield item
