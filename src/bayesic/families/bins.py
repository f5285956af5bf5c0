"""Group one column's buckets into bins, and estimate each bin's evidence from its counts."""

from __future__ import annotations

import functools
import math

import numpy as np

from bayesic.arrays import Array
from bayesic.families.buckets import Buckets
from bayesic.families.family import Own
from bayesic.kernels import inline, kernel, u64

MOST_BINS = 256
# How far counts are smoothed, as a share of the column; and how many rows that smooth estimate
# is worth beside a bin's own.
_WIDTHS = np.array([0.01, 0.04, 0.16])
_STRENGTHS = np.array([8.0, 64.0, 1e12])


def cuts(counts: Array, most: int) -> Array:
    """After which of some ordered values to cut, for at most `most` bins of about equal weight."""
    if len(counts) <= most:
        return np.arange(max(len(counts) - 1, 0))
    # A spike must not use up the bins, nor a heavy row get one that gives it away when left out.
    shares = np.minimum(counts, min(counts.sum() / most, 2 * np.median(counts)))
    ends = shares.cumsum()
    bins = ((ends - shares / 2) * (most / ends[-1])).astype(int)
    return (bins[1:] != bins[:-1]).nonzero()[0]  # type: ignore[no-any-return]


class Bins:
    """Bin 0 holds missing cells. Bin b above it holds `edges[b - 2] < x <= edges[b - 1]`.

    A bin gives two signals. `shape` follows the counts, spikes and peaks included. `trend` is
    the evidence of Gaussians of equal variance on the column's normal scores.
    """

    def __init__(self, buckets: Buckets) -> None:
        values, n_classes = buckets.keys.keys.view(np.float64), buckets.table.n_classes
        view = buckets.table.view()
        order = values.argsort()
        order = order[((view.totals > 0) & (values == values))[order]]
        last = cuts(view.totals[order], MOST_BINS)
        self.edges = buckets.between(values[order[last]], values[order[last + 1]])
        bins = np.zeros(len(values), np.int64)
        bins[order] = last.searchsorted(np.arange(len(order))) + 1
        n_bins = len(last) + 2
        cells = bins.take(view.entries) * n_classes + view.classes
        counts = np.bincount(cells, view.counts, n_bins * n_classes).astype(np.float64, copy=False)
        self.counts = counts.reshape(n_bins, n_classes)
        self._by_bin, self._by_class = np.zeros((5, n_bins)), np.zeros((2, n_classes))
        self.sizes, self.class_rows = self._by_bin[0], self._by_class[0]
        self.scores, self.score_sums = self._by_bin[1], self._by_class[1]
        smooth = np.empty((len(_WIDTHS), n_bins, n_classes + 1))
        width, self.strength, self.variance = _estimate(
            self.counts, _normal_scores(), smooth, self._by_bin, self._by_class
        )
        self._smooth = smooth[width].copy()

    def signals(self, bins: Array | None = None, own: Own | None = None) -> Array:
        """Shape and trend for all bins, or for rows in these bins: shape (2, n, n_classes)."""
        if bins is None:
            bins = np.arange(len(self.counts), dtype=np.int32)
        out = np.empty((2, len(bins), self.counts.shape[1]))
        tables = self.counts, self._smooth, self._by_bin, self._by_class
        own = own or Own(bins, np.zeros(len(bins)))
        _signals(bins, *own, *tables, self.strength, self.variance, out)
        np.log(out[0], out=out[0])
        return out


@functools.cache
def _normal_scores() -> Array:
    """The standard normal's quantiles at 4,096 evenly spaced levels."""
    scores = np.linspace(-4, 4, 401)
    levels = [math.erfc(-score / math.sqrt(2)) / 2 for score in scores]
    return np.interp((np.arange(4096) + 0.5) / 4096, levels, scores)


@inline
def _lift(
    counts: Array,
    smooth: Array,
    b: int,
    c: int,
    size: float,
    prior: float,
    strength: float,
    own: float,
    out: float,
) -> float:
    """P(class | bin) / prior, less `out` rows, of which `own` are of this class.

    The bin's counts are shrunk to its neighbourhood's, and those to the prior. The last column
    of `smooth` is the sum of the others.
    """
    near, near_size = max(smooth[b, c] - own, 0.0), max(smooth[b, counts.shape[1]] - out, 0.0) + 1
    top = max(counts[b, c] - own, 0.0) * near_size + strength * (near + prior)
    return top / (near_size * (max(size - out, 0.0) + strength) * prior)


@inline
def _prior(class_rows: float, rows: float) -> float:
    return (max(class_rows, 0.0) + 1e-9) / (max(rows, 0.0) + 1e-9)


@kernel
def _estimate(
    counts: Array, normal: Array, smooth: Array, by_bin: Array, by_class: Array
) -> tuple[int, float, float]:
    """Fill the tables, which start as zeros. Returns the best width and strength, and variance.

    smooth   : the counts spread to both sides, for each width
    by_bin   : sizes; normal scores; then scratch
    by_class : rows; sums of normal scores
    """
    n_bins, n_classes = counts.shape
    sizes, scores, places, decay, after = by_bin[0], by_bin[1], by_bin[2], by_bin[3], by_bin[4]
    rows = 0.0
    for b in range(n_bins):
        for c in range(n_classes):
            sizes[b] += counts[b, c]
            by_class[0, c] += counts[b, c]
        rows += sizes[b]
    present, ordered = max(rows - sizes[0], 1e-300), n_bins > 3
    below = mean = squares = 0.0
    for b in range(1, n_bins if ordered else 0):
        quantile = (below + sizes[b] / 2) / present
        places[b] = (quantile + (b - 0.5) / (n_bins - 1)) / 2
        scores[b] = normal[min(int(quantile * len(normal)), len(normal) - 1)]
        below += sizes[b]
        mean += sizes[b] * scores[b] / present
        squares += sizes[b] * scores[b] * scores[b] / present
    scatter, freedom = present, present
    for b in range(1, n_bins if ordered else 0):
        scores[b] = (scores[b] - mean) / math.sqrt(max(squares - mean * mean, 1e-12))
        for c in range(n_classes):
            by_class[1, c] += scores[b] * counts[b, c]
    for c in range(n_classes):
        if by_class[0, c] > counts[0, c]:
            scatter -= by_class[1, c] * by_class[1, c] / (by_class[0, c] - counts[0, c])
            freedom -= 1
    best, best_width, best_strength = -math.inf, 0, _STRENGTHS[2]
    for w in range(len(_WIDTHS) if ordered else 1):
        spread = smooth[w]
        for b in range(2, n_bins if ordered else 0):  # from bin b - 1 to bin b
            decay[b] = math.exp((places[b - 1] - places[b]) / _WIDTHS[w])
        for c in range(n_classes + 1):
            for b in range(n_bins):
                after[b] = counts[b, c] if c < n_classes else sizes[b]
                spread[b, c] = after[b] + (decay[b] * spread[u64(b - 1), c] if b > 1 else 0.0)
            for b in range(n_bins - 2, 0, -1):
                spread[b, c] += decay[b + 1] * after[b + 1]
                after[b] += decay[b + 1] * after[b + 1]
        for s in range(len(_STRENGTHS) if ordered else 0):
            fit, product = 0.0, 1.0
            for b in range(n_bins):
                for c in range(n_classes):
                    if counts[b, c] > 0:  # the likelihood of these rows, each left out
                        own = min(counts[b, c], 1.0)
                        prior = _prior(by_class[0, c] - own, rows - own)
                        lift = _lift(counts, spread, b, c, sizes[b], prior, _STRENGTHS[s], own, own)
                        if counts[b, c] == 1 and 1e-100 < product < 1e100:
                            product *= lift  # which saves most of the logarithms
                        else:
                            fit += counts[b, c] * math.log(lift)
            fit += math.log(product)
            if fit > best + 1e-6:  # so that rounding cannot break a tie
                best, best_width, best_strength = fit, w, _STRENGTHS[s]
    return best_width, best_strength, (max(scatter, 0.0) + 1) / (max(freedom, 0.0) + 1)


@kernel
def _signals(
    bins: Array,
    y: Array,
    weight: Array,
    counts: Array,
    smooth: Array,
    by_bin: Array,
    by_class: Array,
    strength: float,
    variance: float,
    out: Array,
) -> None:
    rows = 0.0
    for c in range(counts.shape[1]):
        rows += by_class[0, c]
    for i in range(len(bins)):
        b = u64(bins[i])
        size, score, factor = by_bin[0, b], by_bin[1, b], (b > 0) / variance
        for c in range(counts.shape[1]):
            own = weight[i] * (c == y[i])
            prior = _prior(by_class[0, c] - own, rows - weight[i])
            out[0, i, c] = _lift(counts, smooth, b, c, size, prior, strength, own, weight[i])
            mean = (by_class[1, c] - own * score) / max(by_class[0, c] - counts[0, c] - own, 1.0)
            out[1, i, c] = (score - mean / 2) * mean * factor
