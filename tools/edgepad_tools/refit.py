"""Refits a softmax head on new features, held near the weights that it had."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from edgepad.model import Head

Floats = NDArray[np.floating[Any]]


def refit(
    head: Head, features: Floats, allowed: NDArray[np.bool_], weights: Floats, stiffness: float
) -> Head:
    """Minimise the weighted cross-entropy, plus `stiffness` times the squared change.

    `allowed` has a row for each example, and marks the classes that count as right for it.
    The pull is towards the old head, not towards zero, which is why this is not scikit-learn's
    logistic regression: it keeps what the model knew of attacks that this site has not seen.
    """
    old = np.c_[np.array(head.weights), head.bias]
    # In units of the features' own spread, so that one stiffness suits any network.
    unit = max(float(np.sqrt(features.var(0).sum())), 1e-6)
    centre = features.mean(0)
    inputs = np.c_[(features - centre) / unit, np.ones(len(features))]
    before = features @ old[:, :-1].T + old[:, -1]
    share = weights / weights.sum()

    def loss(flat: Floats) -> tuple[float, Floats]:
        change = flat.reshape(old.shape)
        logs = log_softmax(before + inputs @ change.T, axis=1)
        right = np.where(allowed, logs, -np.inf)
        slope = (share[:, None] * (np.exp(logs) - softmax(right, axis=1))).T @ inputs
        value = stiffness / 2 * flat @ flat - share @ logsumexp(right, axis=1)
        return value, slope.ravel() + stiffness * flat

    found = minimize(loss, np.zeros(old.size), jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    change = found.x.reshape(old.shape)
    slopes = change[:, :-1] / unit
    return replace(
        head,
        weights=tuple(map(_rounded, old[:, :-1] + slopes)),
        bias=_rounded(old[:, -1] + change[:, -1] - slopes @ centre),
    )


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple(values.round(6).tolist())
