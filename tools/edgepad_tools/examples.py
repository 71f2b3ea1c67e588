"""An endless, repeatable run of whole frames: live and attack in turn."""

from collections.abc import Collection, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from edgepad.decision import ATTACK_KINDS
from edgepad.errors import EdgepadError
from edgepad.images import Grey
from edgepad.locator import Locator
from edgepad_tools.eyes import EyeImage, label_eye, read_named
from edgepad_tools.labelled import Sample
from edgepad_tools.metrics import UNSPECIFIED
from edgepad_tools.simulate import simulate

_MAX_DRAWS = 200


class Example(NamedTuple):
    eye: EyeImage
    # "live", or the kind of attack.
    kind: str


class Examples:
    """Half of the attacks are real, where `samples` has any. Frames are read when asked for."""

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
        if is_attack and self._real and turn % 2:
            # Simulated as "live", a real attack only passes through the same random camera.
            sample, eye = self._draw(self._real, rng)
            kind, drawn = sample.attack or UNSPECIFIED, "live"
        else:
            _, eye = self._draw(self._live, rng)
            simulated_so_far = turn // 2 if self._real else turn
            kind = drawn = self._kinds[simulated_so_far % len(self._kinds)] if is_attack else "live"
        return Example(
            located(simulate(eye, drawn, rng, whole_frame=True).pixels, self._locator), kind
        )

    def _draw(self, samples: Sequence[Sample], rng: np.random.Generator) -> tuple[Sample, EyeImage]:
        for at in rng.integers(len(samples), size=_MAX_DRAWS):
            pixels = read_named(samples[at].path)
            if eye := label_eye(samples[at], pixels, self._locator.locate(pixels)):
                return samples[at], eye
        raise EdgepadError(
            f"found no iris in frames such as {samples[0].path}; give infrared frames of an eye"
        )


def located(pixels: Grey, locator: Locator) -> EyeImage:
    """The frame with the locator's likeliest circles, however unsure it is."""
    found = locator.locate(pixels)
    return EyeImage(pixels, found.iris, found.pupil, found.lids)
