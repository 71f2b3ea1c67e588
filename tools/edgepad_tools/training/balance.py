"""Leans the second opinion until living eyes and attacks would be misjudged equally often.

Training shows living eyes far harder than a camera's, so left alone the networks doubt too little.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.special import logit

from edgepad.backends import Runtime
from edgepad.model import ModelFolder, ModelSpec
from edgepad.pipeline import Pipeline
from edgepad.quality import faults_of
from edgepad_tools.examples import Example
from edgepad_tools.training.gates import MIN_TRIALS, living_limit

# In log-odds of the joined score, smallest first.
_SHIFTS = np.arange(26) / 10
# `val` is of known cameras. Those left out of a training met their equal errors this much sooner.
_NEW_CAMERA_ROOM = 0.7


def balanced(model: ModelFolder, runtime: Runtime, cases: Sequence[Example]) -> ModelSpec:
    spec, pipeline, rows = model.spec, Pipeline(model, runtime), []
    assert spec.opinion
    for (pixels, *_), kind, _ in cases:
        if not (eye := pipeline.locator.locate(pixels)):
            continue
        first, quality = pipeline.examine(pixels, eye, {})
        if not faults_of(quality, spec.gates):
            is_asked = spec.opinion.is_asked(first.score, eye.oddness)
            score = pipeline.reconsider(pixels, eye, first, {}).score if is_asked else 0.0
            rows.append((kind == "live", logit(score) - logit(spec.threshold), quality.haze))
    is_live, margins, haze = np.array(rows).reshape(-1, 3).T
    living = is_live > 0
    if min(living.sum(), (~living).sum()) < MIN_TRIALS:
        return spec
    # A washed-out attack is stopped whatever its score.
    margins[~living & (haze > living_limit(haze[living]))] = np.inf
    bias = list(spec.opinion.head.bias)
    shift = max(equal_error_shift(margins[living], margins[~living]) - _NEW_CAMERA_ROOM, 0)
    bias[spec.classes.index("live")] -= 2 * shift  # The opinion has half the say.
    head = replace(spec.opinion.head, bias=tuple(round(value, 5) for value in bias))
    return replace(spec, opinion=replace(spec.opinion, head=head))


def equal_error_shift(live: NDArray[np.float64], attacks: NDArray[np.float64]) -> float:
    """The least change of these margins that brings the two error rates closest together."""
    return float(
        min(_SHIFTS, key=lambda by: abs(np.mean(live + by >= 0) - np.mean(attacks + by < 0)))
    )
