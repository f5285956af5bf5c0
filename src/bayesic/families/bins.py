"""Group one column's buckets into bins, and estimate each bin's evidence from its counts."""

from __future__ import annotations

import functools
from statistics import NormalDist
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.buckets import Buckets
from bayesic.kernels import kernel

MOST_BINS = 256
# How far counts are smoothed, as a share of the column; and how many rows that smooth estimate
# is worth beside a bin's own.
_WIDTHS = np.array([0.01, 0.04, 0.16])
_STRENGTHS = np.array([8.0, 64.0, 1e12])


def cuts(counts: Array, most: int) -> Array:
    """After which of some ordered values to cut, for at most `most` bins of about equal weight."""
    if len(counts) <= most:
        return np.arange(max(len(counts) - 1, 0))
    shares = np.minimum(counts / counts.sum(), 1 / most)  # a spike must not use up the bins
    middles = (np.cumsum(shares) - shares / 2) * (most / shares.sum())
    return np.flatnonzero(np.diff(middles.astype(int)))


class Bins:
    """Bin 0 holds missing cells. Bin b above it holds `edges[b - 2] < x <= edges[b - 1]`.

    A bin gives two signals. `shape` follows the counts, spikes and peaks included. `trend` is
    the evidence of Gaussians of equal variance on the column's normal scores.
    """

    def __init__(self, buckets: Buckets, most: int = MOST_BINS) -> None:
        bits, classes, counts = buckets.cells()
        n_classes = buckets.table.n_classes
        values, which = np.unique(bits.view(np.float64), return_inverse=True)  # NaN comes last
        n = int(np.isfinite(values).sum())
        last = cuts(np.bincount(which, counts)[:n], most)
        low, high = buckets.ranges(values[:n].view(np.uint64))
        below_next = np.nextafter(low[last + 1], -np.inf)
        self.edges = np.minimum((high[last] + low[last + 1]) / 2, below_next)
        bins = np.append(np.searchsorted(last, np.arange(n)) + 1, 0)[which]
        self.counts = np.bincount(bins * n_classes + classes, counts, (len(last) + 2) * n_classes)
        self.counts = self.counts.astype(np.float64).reshape(-1, n_classes)
        self.sizes, self.class_rows = self.counts.sum(1), self.counts.sum(0)
        self.smooth, self.smooth_sizes = self.counts, self.sizes
        self.width, self.strength = 0.0, _STRENGTHS[-1]
        self.scores, self.variance = np.zeros(len(self.counts)), 1.0
        if len(last) > 1:
            quantiles = (np.cumsum(self.sizes[1:]) - self.sizes[1:] / 2) / self.sizes[1:].sum()
            self._choose_smoothing(quantiles)
            self._fit_trend(quantiles)

    def _choose_smoothing(self, quantiles: Array) -> None:
        """Pick the width and strength under which left-out rows are likeliest."""
        places = (quantiles + (np.arange(len(quantiles)) + 0.5) / len(quantiles)) / 2
        smooth = np.empty((len(_WIDTHS), *self.counts.shape))
        _smooth(self.counts, np.exp(-np.diff(places) / _WIDTHS[:, None]), smooth)
        sizes = smooth.sum(2)
        b, c = np.nonzero(self.counts)
        counts = self.counts[b, c]
        own = np.minimum(counts, 1.0)
        prior = (self.class_rows[c] - own + 1e-9) / (self.sizes.sum() - own + 1e-9)
        near = smooth[:, b, c] - own, sizes[:, b] - own
        shares = _share(counts - own, self.sizes[b] - own, *near, _STRENGTHS[:, None, None], prior)
        fits = np.log(shares) @ counts
        # Rounded, so that the order in which rows were added cannot break a tie.
        strength, width = np.unravel_index(fits.round(6).argmax(), fits.shape)
        self.width, self.strength = _WIDTHS[width], _STRENGTHS[strength]
        self.smooth, self.smooth_sizes = smooth[width].copy(), sizes[width]

    def _fit_trend(self, quantiles: Array) -> None:
        counts, sizes = self.counts[1:], self.sizes[1:]
        scores = np.interp(quantiles, *_normal_table())
        scores -= sizes @ scores / sizes.sum()
        scores /= np.sqrt(sizes @ scores**2 / sizes.sum()) + 1e-300
        class_rows = counts.sum(0)
        between = ((scores @ counts) ** 2 / np.maximum(class_rows, 1e-300)).sum()
        freedom = max(sizes.sum() - np.count_nonzero(class_rows), 0)
        self.scores[1:] = scores
        self.variance = (max(sizes.sum() - between, 0) + 1) / (freedom + 1)

    def signals(self, bins: Any = slice(None), own: Any = 0.0) -> tuple[Array, Array]:
        """Shape and trend for some bins, less `own` rows of each class: (n, n_classes) each."""
        out = own.sum(1, keepdims=True) if isinstance(own, np.ndarray) else 0.0
        prior = (_less(self.class_rows, own) + 1e-9) / (_less(self.sizes.sum(), out) + 1e-9)
        here = _less(self.counts[bins], own), _less(self.sizes[bins, None], out)
        near = _less(self.smooth[bins], own), _less(self.smooth_sizes[bins, None], out)
        shape = np.log(_share(*here, *near, self.strength, prior) / prior)
        scores = self.scores[bins, None]
        class_rows = np.maximum(self.class_rows - self.counts[0] - own, 1.0)
        means = (self.scores @ self.counts - own * scores) / class_rows
        present = np.arange(len(self.counts))[bins, None] > 0
        return shape, (scores - means / 2) * means * (present / self.variance)


def _less(a: Any, b: Any) -> Any:
    return np.maximum(a - b, 0.0)


def _share(count: Any, size: Any, near: Any, near_size: Any, strength: Any, prior: Any) -> Any:
    """P(class | bin): the bin's counts, shrunk to its neighbourhood's, shrunk to the prior."""
    return (count + strength * ((near + prior) / (near_size + 1))) / (size + strength)


@functools.cache
def _normal_table() -> tuple[Array, Array]:
    scores = np.linspace(-5, 5, 501)
    return np.array([NormalDist().cdf(score) for score in scores]), scores


@kernel
def _smooth(counts: Array, decay: Array, out: Array) -> None:
    """Spread each bin's counts to both sides, fading by `decay[w, b - 1]` from bin b to b + 1."""
    last = len(counts) - 1
    for w in range(len(decay)):
        for c in range(counts.shape[1]):
            out[w, 0, c], out[w, 1, c], after = counts[0, c], counts[1, c], 0.0
            for b in range(2, last + 1):
                out[w, b, c] = counts[b, c] + decay[w, b - 2] * out[w, b - 1, c]
            for b in range(last - 1, 0, -1):
                after = decay[w, b - 1] * (after + counts[b + 1, c])
                out[w, b, c] += after
