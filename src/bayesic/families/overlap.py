"""Correct the trends of binned columns for their correlation within classes."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from bayesic import lanes
from bayesic.arrays import Array
from bayesic.families.bins import Bins
from bayesic.families.family import Own
from bayesic.kernels import kernel, u64
from bayesic.lanes import LANES

MOST_COLUMNS = 200
# Correlations are shrunk by this many uncorrelated rows, and by one more for each column.
_PRIOR_ROWS = 10


class Trends:
    """Several columns' normal scores, in units of their deviation within classes.

    scores            : for each bin, numbered as in a `Grid`; 0 for missing cells
    rows, sums, means : of the cells that are present, shape (n_classes, n_columns)
    """

    def __init__(self, bins: Bins) -> None:
        deviations = np.sqrt(bins.variances)
        self.scores = bins.scores / deviations.take(bins.columns)
        self.rows, self.sums = bins.present.T.copy(), bins.score_sums.T.copy() / deviations
        self.means = self.sums / np.maximum(self.rows, 1.0)

    def scatter(self, bins: Array, present: Array, y: Array, weight: Array) -> Array:
        """The summed products of these rows' distances from their classes' means."""
        residuals = self.scores.take(bins) - self.means.take(y, 0)
        residuals *= present * np.sqrt(weight)[:, None]
        return _product(residuals.T, residuals)


class Overlap:
    """The evidence of Gaussians with one shared covariance, less that of independent ones.

    That is linear in each column's score, so it splits exactly into a table for each column.
    """

    def __init__(self, scatter: Array) -> None:
        self.scatter = scatter

    @cached_property
    def _inverses(self) -> tuple[Array, Array, Array]:
        """The inverse correlations; those less the identity; and the scatter's scale."""
        squares = self.scatter.diagonal()
        # Identical columns count as one, and share its part.
        same = self.scatter > (1 - 1e-9) * np.maximum.outer(squares, squares)
        same |= np.eye(len(same), dtype=bool)
        firsts, places, copies = np.unique(same.argmax(1), return_inverse=True, return_counts=True)
        identity = np.eye(len(firsts))
        shrunk = self.scatter[firsts][:, firsts] + (_PRIOR_ROWS + len(firsts)) * identity
        roots = np.sqrt(shrunk.diagonal())
        inverse = np.ascontiguousarray(shrunk / np.outer(roots, roots))
        _invert(inverse)
        both = np.array([inverse, inverse - identity]) / np.outer(copies, copies)
        inverse, extra = both[:, places][:, :, places]
        return inverse, extra, roots[places]

    def slopes(self, trends: Trends) -> Array:
        """A cell's evidence is `(score - mean / 2) * slope`. Shape (n_classes, n_columns)."""
        return _product(trends.means, self._inverses[1])

    def signal(self, trends: Trends, bins: Array, present: Array, own: Own | None) -> Array:
        """Whole rows' evidence, shape (n_rows, n_classes). `present` holds 1 or 0 for each cell."""
        scores, means, slopes = trends.scores.take(bins), trends.means, self.slopes(trends)
        out = _product(scores, slopes.T) - _product(present, (slopes * means / 2).T)
        if own is None:
            return out
        # Without a row, the inverse gains `gain` times the square of `pull` (Sherman-Morrison).
        inverse, extra, roots = self._inverses
        residuals = (scores - means.take(own.y, 0)) * present / roots
        pull = _product(residuals, inverse)
        gain = 1 / np.maximum(1 - _dots(residuals, pull), 0.2)  # the scatter may lack the row
        along = _dots(scores, pull)[:, None] - _product(present * pull, means.T / 2)
        out += gain[:, None] * _product(pull, means.T) * along
        # Its own class has another mean, too.
        weight = own.weight[:, None]
        mean = trends.sums.take(own.y, 0) - weight * scores
        mean /= np.maximum(trends.rows.take(own.y, 0) - weight * present, 1.0)
        scores -= present * mean / 2
        pulled = gain * _dots(pull, mean) * _dots(pull, scores)
        out[np.arange(len(out)), own.y] = _dots(scores, _product(mean, extra)) + pulled
        return out


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)  # type: ignore[no-any-return]


# The threads of BLAS and LAPACK stall on a busy machine, so neither is used.
@kernel
def _invert(matrix: Array) -> None:
    """Invert a positive definite matrix in place, by Gauss-Jordan elimination."""
    for i in range(len(matrix)):
        pivot, matrix[i, i] = matrix[i, i], 1.0
        for k in range(len(matrix)):
            matrix[i, k] /= pivot
        for j in range(len(matrix)):
            if j != i:
                factor, matrix[j, i] = matrix[j, i], 0.0
                for k in range(len(matrix)):
                    matrix[j, k] -= factor * matrix[i, k]


def _product(left: Array, right: Array) -> Array:
    out = np.empty((len(left), right.shape[1]))
    _multiply(np.ascontiguousarray(left), np.ascontiguousarray(right), out)
    return out


@kernel
def _multiply(left: Array, right: Array, out: Array) -> None:
    """Four rows at a time; the last row stands in for those past the end."""
    last = len(left) - 1
    for first in range(0, len(left), 4):
        h, i = u64(first), u64(min(first + 1, last))
        j, k = u64(min(first + 2, last)), u64(min(first + 3, last))
        for at in range(0, right.shape[1], LANES):
            a = b = c = d = lanes.spread(0.0)
            for n in range(len(right)):
                values = lanes.load(right[n], at)
                a = lanes.fma(lanes.spread(left[h, n]), values, a)
                b = lanes.fma(lanes.spread(left[i, n]), values, b)
                c = lanes.fma(lanes.spread(left[j, n]), values, c)
                d = lanes.fma(lanes.spread(left[k, n]), values, d)
            lanes.store(out[h], at, a)
            lanes.store(out[i], at, b)
            lanes.store(out[j], at, c)
            lanes.store(out[k], at, d)
