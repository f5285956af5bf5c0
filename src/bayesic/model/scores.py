"""From joint log probabilities to probabilities."""

import numpy as np

from bayesic.arrays import Array
from bayesic.kernels import kernel


def limit(coefficients: Array, zeros: Array) -> Array:
    """Scores in the limit as `alpha` goes to 0: only the classes that vanish slowest are left."""
    zeros = np.where(np.isneginf(coefficients), np.inf, zeros)
    return np.where(zeros > zeros.min(1, keepdims=True) + 1e-9, -np.inf, coefficients)


def joint_at_zero(coefficients: Array, zeros: Array) -> Array:
    """Joint log probabilities with `alpha=0`, where every class of a row may be impossible."""
    vanishes = (np.abs(zeros) > 1e-9) & ~np.isneginf(coefficients)  # a prior of 0 is final
    return np.where(vanishes, np.copysign(np.inf, -zeros), coefficients)


def to_probabilities(scores: Array) -> Array:
    """Normalise each row of log scores, in place."""
    _subtract_largest(scores)
    _divide_by_sum(np.exp(scores, out=scores))
    return scores


def to_log_probabilities(scores: Array) -> Array:
    """As `to_probabilities`, but in log space, where nothing underflows."""
    _subtract_largest(scores)
    scores -= np.log(np.exp(scores) @ np.ones(scores.shape[1]))[:, None]
    return scores


@kernel
def _subtract_largest(scores: Array) -> None:
    for i in range(len(scores)):
        top = -np.inf
        for c in range(scores.shape[1]):
            top = max(top, scores[i, c])
        for c in range(scores.shape[1]):
            scores[i, c] -= top


@kernel
def _divide_by_sum(values: Array) -> None:
    for i in range(len(values)):
        total = 0.0
        for c in range(values.shape[1]):
            total += values[i, c]
        for c in range(values.shape[1]):
            values[i, c] /= total


@kernel
def add_prior(scores: Array, log_prior: Array, bias: Array) -> None:
    """Add the prior to each row of evidence, and the bias to the rows that hold any."""
    for i in range(len(scores)):
        spread = 0.0
        for c in range(1, scores.shape[1]):
            spread += abs(scores[i, c] - scores[i, 0])
        for c in range(scores.shape[1]):
            scores[i, c] += log_prior[c] + (bias[c] if spread > 1e-9 else 0.0)
