"""The frames that a model learns from, with circles from their list or from a locator."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edgepad.cameras.recordings import open_video
from edgepad.errors import EdgepadError
from edgepad.images import Grey, to_grey
from edgepad.locator import Locator
from edgepad_tools.eyes import SHUT, EyeImage, label_eye, label_eyes
from edgepad_tools.labelled import Sample
from edgepad_tools.simulate.drawn import draw_eye

Eyes = list[tuple[Sample, EyeImage]]

# Neighbouring frames are nearly the same picture, so a video gives no more than this.
_FRAMES_A_VIDEO = 80


class Footage(NamedTuple):
    """Light enough to send to another process, which reads the pixels for itself."""

    samples: Sequence[Sample]
    videos: Sequence[Path]
    open_locator: Callable[[], Locator] | None

    def read(self) -> tuple[Eyes, list[EyeImage]]:
        """The open eyes; and video frames with none, each with the circle of an earlier frame."""
        locator = self.open_locator and self.open_locator()
        eyes, shut = list(label_eyes(self.samples, locator)), []
        for path in self.videos:
            sample, last = Sample(path, True, sensor="video"), None
            for pixels in spaced_frames(path):
                if eye := label_eye(sample, pixels, locator.locate(pixels) if locator else None):
                    eyes.append((sample, last := eye))
                elif last:
                    shut.append(last._replace(pixels=pixels, lids=SHUT))
        if not any(sample.is_live for sample, _ in eyes):
            raise EdgepadError(
                "no iris was found in the frames; give near-infrared pictures of eyes"
            )
        return eyes, shut


def drawn_eyes(count: int) -> Eyes:
    """Every circle and lid of these is known, and they are nobody's."""
    rng, sample = np.random.default_rng(0), Sample(Path("drawn"), True, sensor="drawn")
    return [(sample, draw_eye(rng, any_shape=True)) for _ in range(count)]


def spaced_frames(path: Path) -> Iterator[Grey]:
    video = open_video(str(path))
    count = int(video.get(cv2.CAP_PROP_FRAME_COUNT))
    if count <= 0:
        raise EdgepadError(f"cannot read {path} as a video; check its name, or save it as MP4")
    for index in range(count):
        if video.grab() and index % -(-count // _FRAMES_A_VIDEO) == 0:
            is_read, frame = video.retrieve()
            if is_read:
                yield to_grey(frame).pixels
