"""What every method is given, and what it gives back."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edgepad_tools.examples import Examples
from edgepad_tools.eyes import EyeImage

if TYPE_CHECKING:
    from edgepad_tools.packaging.foreign import ForeignClassifier


# The least that the classifiers can be fitted on, however small the budget.
MIN_FRAMES = 8
HELD_OUT_FRAMES = 400


class Trained(NamedTuple):
    # The attack probability of an eye.
    score: Callable[[EyeImage], float]
    size_bytes: int
    # Set where the method is one network.
    classifier: ForeignClassifier | None = None


@dataclass(frozen=True)
class Training:
    """A method reads `examples` from the start until it has spent either part of its budget.

    A network goes over them `epochs` times, unless its loss levels off first.
    """

    examples: Examples
    # Other people's eyes, to tell when to stop, and to rank or weigh a method's parts.
    validation: Examples
    cpu_seconds: float
    max_frames: int
    imagenet: bool
    seed: int
    epochs: int = 1
    # The training and validation examples of a camera that the others lack.
    new_camera: tuple[Examples, Examples] | None = None
    # A file for each network that it trains on whole crops, in turn.
    checkpoints: Iterator[Path] = field(default_factory=lambda: iter(()))
    # What the method really did: `frames` read, and networks `level` or `cut short`.
    tally: Counter[str] = field(default_factory=Counter)
    # The published weights that its networks started from.
    starts: list[str] = field(default_factory=list)
    # Why the method cannot be trained as published. Its networks are then built, but not trained.
    failures: list[str] = field(default_factory=list)

    def share(self, part: float, most_frames: int | None = None) -> Self:
        """A part of the time. The frames are not shared out, so that every method gets them all."""
        frames = min(self.max_frames, most_frames or self.max_frames)
        return replace(self, cpu_seconds=part * self.cpu_seconds, max_frames=frames)

    def held_out(self) -> Self:
        frames = min(self.max_frames, HELD_OUT_FRAMES)
        return replace(self, examples=self.validation, max_frames=frames)

    def on_new_camera(self) -> Self:
        assert self.new_camera
        return replace(self, examples=self.new_camera[0], validation=self.new_camera[1])

    def describe[Description](
        self, describe: Callable[[EyeImage], Description]
    ) -> tuple[list[Description], NDArray[np.bool_]]:
        """Describe examples until the budget is spent. Also says which of them are attacks."""
        deadline = time.process_time() + self.cpu_seconds
        descriptions, is_attack = [], []
        for index in range(self.max_frames):
            if index >= MIN_FRAMES and time.process_time() > deadline:
                break
            eye, kind, _ = self.examples[index]
            descriptions.append(describe(eye))
            is_attack.append(kind != "live")
        self.tally["frames"] += len(descriptions)
        return descriptions, np.array(is_attack)
