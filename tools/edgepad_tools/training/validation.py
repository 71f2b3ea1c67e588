"""The frames on which a new model is checked: people it never saw, and attacks made on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgepad.decision import ATTACK_KINDS
from edgepad_tools.eyes import EyeImage
from edgepad_tools.labelled import Sample
from edgepad_tools.simulate import simulate

_MAX_FRAMES = 2000


class Case(NamedTuple):
    eye: EyeImage
    # "live", or the kind of attack.
    kind: str
    simulated: bool


def validation_cases(eyes: Sequence[tuple[Sample, EyeImage]], seed: int = 0) -> list[Case]:
    """Each real frame, and one simulated attack on each live one, kinds in turn."""
    rng, cases = np.random.default_rng(seed), []
    for index, (sample, eye) in enumerate(eyes[:: -(-len(eyes) // _MAX_FRAMES) or 1]):
        cases.append(Case(eye, "live" if sample.is_live else sample.attack or "unknown", False))
        if sample.is_live:
            kind = ATTACK_KINDS[index % len(ATTACK_KINDS)]
            cases.append(Case(simulate(eye, kind, rng, whole_frame=True), kind, True))
    return cases
