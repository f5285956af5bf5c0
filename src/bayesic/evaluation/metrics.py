"""Measures of predictions, as formulas on arrays."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayesic.arrays import Array

CALIBRATION_BINS = 10
_Z = 1.959963984540054  # 95% of a normal distribution lies within this many deviations
_EPSILON = float(np.finfo(np.float64).eps)


class Curve(NamedTuple):
    """How many positive and negative rows are accepted as a threshold falls, starting at none."""

    true: Array
    false: Array

    @classmethod
    def of(cls, positive: Array, score: Array) -> Curve:
        order = np.argsort(-score)
        ends = np.append(np.flatnonzero(np.diff(score[order])), len(score) - 1)
        true = np.append(0, np.cumsum(positive[order])[ends])
        return cls(true, np.append(0, ends + 1) - true)

    @property
    def recall(self) -> Array:
        return self.true / self.true[-1]  # type: ignore[no-any-return]

    @property
    def false_positive_rate(self) -> Array:
        return self.false / self.false[-1]  # type: ignore[no-any-return]

    @property
    def precision(self) -> Array:
        return np.append(1.0, self.true[1:] / (self.true[1:] + self.false[1:]))

    @property
    def area(self) -> float:
        """The area under the ROC curve."""
        return float(np.trapezoid(self.recall, self.false_positive_rate))


def wilson_interval(share: float, n: float) -> tuple[float, float]:
    """The 95% interval of a share that was seen in `n` independent rows."""
    pull = _Z**2 / n
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(min(centre - half, share), 0.0), min(max(centre + half, share), 1.0)


def surprise(likelihood: Array) -> float:
    """The summed log loss. Probabilities are clipped as scikit-learn clips them."""
    return float(-np.log(likelihood.clip(_EPSILON, 1 - _EPSILON)).sum())


def reliability(confidence: Array, right: Array) -> Array:
    """For each bin of confidence: its rows, their summed confidence, and how many are right."""
    bins = np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], confidence)
    return np.array([np.bincount(bins, w, CALIBRATION_BINS) for w in (None, confidence, right)])


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
