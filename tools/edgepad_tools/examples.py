"""Labelled eyes, as taken or simulated, to calibrate, validate, adapt and compare on."""

from collections.abc import Collection, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from edgepad.decision import ATTACK_KINDS, Iris
from edgepad.errors import EdgepadError
from edgepad.images import Grey
from edgepad.location import Lids
from edgepad.locator import Locator
from edgepad_tools.eyes import EyeImage, label_eye, read_named
from edgepad_tools.labelled import Sample
from edgepad_tools.metrics import UNSPECIFIED
from edgepad_tools.simulate import simulate

_MAX_DRAWS = 200
_MAX_VALIDATION_FRAMES = 2000


class Example(NamedTuple):
    eye: EyeImage
    # "live", or the kind of attack.
    kind: str
    simulated: bool = False


def as_taken(sample: Sample, eye: EyeImage) -> Example:
    return Example(eye, "live" if sample.is_live else sample.attack or UNSPECIFIED)


def simulated_on(
    sample: Sample,
    eye: EyeImage,
    kind: str,
    rng: np.random.Generator,
    whole_frame: bool = True,
    camera: bool = True,
) -> Example:
    """A real attack keeps its own kind, and only passes through the same random camera."""
    seen = simulate(
        eye, kind if sample.is_live else "live", rng, whole_frame=whole_frame, camera=camera
    )
    return Example(seen, kind, True) if sample.is_live else as_taken(sample, seen)


def validation_examples(eyes: Sequence[tuple[Sample, EyeImage]], seed: int = 0) -> list[Example]:
    """Each real frame, and one simulated attack on each live one, kinds in turn."""
    rng, examples = np.random.default_rng(seed), []
    for index, (sample, eye) in enumerate(eyes[:: -(-len(eyes) // _MAX_VALIDATION_FRAMES) or 1]):
        examples.append(as_taken(sample, eye))
        if sample.is_live:
            examples.append(simulated_on(sample, eye, ATTACK_KINDS[index % len(ATTACK_KINDS)], rng))
    return examples


class Examples:
    """An endless, repeatable run of whole frames, read when asked for: live and attack in turn.

    Half of the attacks are real, where `samples` has any.
    """

    def __init__(self, samples: Sequence[Sample], locator: Locator, seed: int) -> None:
        self._locator, self._seed = locator, seed
        self._live = [sample for sample in samples if sample.is_live]
        self._real = [sample for sample in samples if not sample.is_live]
        self._kinds = list(ATTACK_KINDS)
        if not self._live:
            raise EdgepadError("a split of the set has no live frames; add some to each")

    def without(self, kinds: Collection[str]) -> Self:
        fewer = copy(self)
        fewer._kinds = [kind for kind in self._kinds if kind not in kinds]
        fewer._real = [sample for sample in self._real if sample.attack not in kinds]
        return fewer

    def __getitem__(self, index: int) -> Example:
        rng = np.random.default_rng((self._seed, index))
        turn, is_attack = divmod(index, 2)
        is_real = is_attack and self._real and turn % 2
        sample, eye = self._draw(self._real if is_real else self._live, rng)
        simulated_so_far = turn // 2 if self._real else turn
        kind = self._kinds[simulated_so_far % len(self._kinds)] if is_attack else "live"
        example = simulated_on(sample, eye, kind, rng)
        return example._replace(eye=located(example.eye.pixels, self._locator))

    def _draw(self, samples: Sequence[Sample], rng: np.random.Generator) -> tuple[Sample, EyeImage]:
        for at in rng.integers(len(samples), size=_MAX_DRAWS).tolist():
            pixels = read_named(samples[at].path)
            if eye := label_eye(samples[at], pixels, self._locator.locate(pixels)):
                return samples[at], eye
        raise EdgepadError(
            f"found no iris in frames such as {samples[0].path}; give infrared frames of an eye"
        )


def located(pixels: Grey, locator: Locator) -> EyeImage:
    """The frame with its clearest eye, or with a circle in its middle if it shows none."""
    if found := locator.locate(pixels):
        return EyeImage(pixels, found.iris, found.pupil, found.lids)
    height, width = pixels.shape
    middle = Iris(width / 2, height / 2, min(height, width) / 4)
    return EyeImage(pixels, middle, middle._replace(r=middle.r / 3), Lids(1, 1))
