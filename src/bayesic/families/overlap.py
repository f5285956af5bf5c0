"""Correct the trends of binned columns for their correlation within classes."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from bayesic.arrays import Array
from bayesic.families.bins import Bins
from bayesic.families.family import Own
from bayesic.linear import product, solve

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
        return product(residuals.T, residuals)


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
        inverse = solve(shrunk / np.outer(roots, roots), identity)
        both = np.array([inverse, inverse - identity]) / np.outer(copies, copies)
        inverse, extra = both[:, places][:, :, places]
        return inverse, extra, roots[places]

    def slopes(self, trends: Trends) -> Array:
        """A cell's evidence is `(score - mean / 2) * slope`. Shape (n_classes, n_columns)."""
        return product(trends.means, self._inverses[1])

    def signal(self, trends: Trends, bins: Array, present: Array, own: Own | None) -> Array:
        """Whole rows' evidence, shape (n_rows, n_classes). `present` holds 1 or 0 for each cell."""
        scores, means, slopes = trends.scores.take(bins), trends.means, self.slopes(trends)
        out = product(scores, slopes.T) - product(present, (slopes * means / 2).T)
        if own is None:
            return out
        # Without a row, the inverse gains `gain` times the square of `pull` (Sherman-Morrison).
        inverse, extra, roots = self._inverses
        residuals = (scores - means.take(own.y, 0)) * present / roots
        pull = product(residuals, inverse)
        gain = 1 / np.maximum(1 - _dots(residuals, pull), 0.2)  # the scatter may lack the row
        along = _dots(scores, pull)[:, None] - product(present * pull, means.T / 2)
        out += gain[:, None] * product(pull, means.T) * along
        # Its own class has another mean, too.
        weight = own.weight[:, None]
        mean = trends.sums.take(own.y, 0) - weight * scores
        mean /= np.maximum(trends.rows.take(own.y, 0) - weight * present, 1.0)
        scores -= present * mean / 2
        pulled = gain * _dots(pull, mean) * _dots(pull, scores)
        out[np.arange(len(out)), own.y] = _dots(scores, product(mean, extra)) + pulled
        return out


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)  # type: ignore[no-any-return]
