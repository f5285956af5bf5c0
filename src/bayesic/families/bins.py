"""Group columns' buckets into bins, and estimate each bin's evidence from its counts."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesic import lanes, threads
from bayesic.arrays import Array, offsets_of
from bayesic.families.buckets import Buckets
from bayesic.families.family import Own
from bayesic.families.grid import Grid, steps
from bayesic.kernels import i64, inline, kernel, u64
from bayesic.lanes import LANES, load, maximum, spread

MOST_BINS = 256
# Counts are smoothed over this share of the column, a quarter of it, or a sixteenth.
_WIDEST = 0.16
# How many rows that smooth estimate is worth beside a bin's own.
_STRENGTHS = np.array([8.0, 64.0, 1e12])
_TILE = 64


class Bins(NamedTuple):
    """A bin gives two signals. Its *shape* follows the counts, spikes and peaks included. Its
    *trend* is the evidence of Gaussians of equal variance on the column's normal scores.
    """

    grid: Grid
    # For each bin, numbered as in the grid.
    counts: Array  # by class
    smooth: Array  # the counts spread to both sides; in a last column, their sum
    sizes: Array
    scores: Array
    # For each column.
    present: Array  # by class, the rows that have a value
    score_sums: Array  # by class
    strengths: Array
    variances: Array

    @classmethod
    def of(cls, blocks: Sequence[Buckets], n_jobs: int | None, unit: float) -> Bins:
        """`unit` is the usual weight of a row together with its copies."""
        work = 16 * sum(block.keys.size for block in blocks) * (len(blocks) > 1)
        groups, edges, n_edges = zip(*threads.deal(_grouped, blocks, work, n_jobs), strict=True)
        grid = Grid.of(np.concatenate(edges), np.concatenate(n_edges))
        offsets, width = grid.bin_offsets, blocks[0].table.n_classes
        n_bins, n_columns = offsets[-1], len(offsets) - 1
        by_bin = np.zeros((n_bins, width)), np.empty((n_bins, width + 1)), *np.zeros((2, n_bins))
        bins = cls(grid, *by_bin, *np.zeros((2, n_columns, width)), *np.empty((2, n_columns)))
        firsts = offsets_of(np.array([len(block.keys) for block in blocks]))
        most = int(np.diff(offsets).max())
        # Among many columns, some favour a finer smoothing by luck. Leaving a row out does not
        # undo that choice, so tuning would trust them.
        margin = 2 * math.log(max(n_columns / 50, 1.0))

        def fill(k: int) -> None:
            blocks[k].table.sum_into(groups[k], bins.counts[offsets[firsts[k]] :])

        def estimate(span: tuple[int, int]) -> None:
            spare = np.zeros((2, most, (width // LANES + 1) * LANES)), np.empty((3, most))
            cells = np.ones((6, most * width)), np.empty((2, most * width + 1), np.int64)
            _estimate(*span, offsets, bins[1:], margin, unit, _normal_scores(), *spare, *cells)

        threads.deal(fill, range(len(blocks)), work, n_jobs)
        threads.each(estimate, threads.spans(n_columns, 4 * bins.counts.size, n_jobs))
        return bins

    @property
    def class_rows(self) -> Array:
        return self.present[0] + self.counts[0]  # type: ignore[no-any-return]

    @property
    def columns(self) -> Array:
        """Each bin's column."""
        return np.arange(len(self.present)).repeat(np.diff(self.grid.bin_offsets))

    def evidence(self, weights: Array) -> Array:
        """Each bin's signals under its column's two `weights`, shape (n_bins, n_classes)."""
        out, rows = np.empty_like(self.counts), self.class_rows
        _evidence(weights, _priors(rows, rows.sum()), self.grid.bin_offsets, self[1:], out)
        return out

    def add_signals(self, cells: Array, own: Own, places: Array, out: Array) -> None:
        """As for a family, given each cell's bin."""
        rows, mine = self.class_rows, own.spread(len(self.class_rows))
        priors = _priors(rows - mine, rows.sum() - own.weight[:, None])
        tables = self.grid.bin_offsets, self[1:]
        spare = np.empty((2 * _TILE, LANES)), np.empty(2 * _TILE, np.int64)
        _add_signals(cells, mine, own.weight, priors, places, *tables, *spare, out)


def _grouped(buckets: Buckets) -> tuple[Array, Array, Array]:
    """Each feature's bin, counted from the first column's; the edges; how many each column has."""
    sizes = buckets.sizes()
    values = np.where(sizes[:, 1:] > 0, buckets.keys.view(np.float64), np.inf)
    order = values.argsort()
    values = values.take(order + np.arange(0, order.size, order.shape[1])[:, None])
    order += np.arange(1, sizes.size, sizes.shape[1])[:, None]
    starts = steps(sizes.take(order), MOST_BINS)
    n_edges = starts.sum(1)
    firsts, groups = offsets_of(n_edges + 2)[:-1, None], np.empty(sizes.size, np.int32)
    groups[:: sizes.shape[1]], groups[order[:, :1]] = firsts[:, 0], firsts + 1
    groups[order[:, 1:]] = starts.cumsum(1) + (firsts + 1)
    return groups, buckets.between(values[:, :-1][starts], values[:, 1:][starts], n_edges), n_edges


@functools.cache
def _normal_scores() -> Array:
    """The standard normal's quantiles at 4,096 evenly spaced levels."""
    scores = np.linspace(-4, 4, 401)
    levels = [math.erfc(-score / math.sqrt(2)) / 2 for score in scores]
    return np.interp((np.arange(4096) + 0.5) / 4096, levels, scores)


def _priors(class_rows: Any, rows: Any) -> Any:
    return (np.maximum(class_rows, 0.0) + 1e-9) / (np.maximum(rows, 0.0) + 1e-9)


_prior = inline(_priors)


@inline
def _shape(
    count: Any, size: Any, near: Any, near_size: Any, prior: Any, strength: Any, own: Any, out: Any
) -> Any:
    """log P(class | bin) / prior, less `out` rows, of which `own` are of the class. All in lanes.

    The bin's counts are shrunk to its neighbourhood's, and those to the prior.
    """
    zero = spread(0.0)
    near, near_size = maximum(near - own, zero), maximum(near_size - out, zero) + spread(1.0)
    top = maximum(count - own, zero) * near_size + strength * (near + prior)
    return lanes.log(top / (near_size * (maximum(size - out, zero) + strength) * prior))


@inline
def _signals(
    b: Any, j: Any, at: int, own: Any, out: float, prior: Any, missing: bool, tables: Any
) -> tuple[Any, Any]:
    """The shape and trend of bin `b` of column `j`, for the classes from `at` on."""
    counts, smooth, sizes, scores, present, score_sums, strengths, variances = tables
    cell = load(counts[b], at), spread(sizes[b])
    near = load(smooth[b], at), spread(smooth[b, counts.shape[1]])
    shape = _shape(*cell, *near, prior, spread(strengths[j]), own, spread(out))
    score, factor = spread(scores[b]), spread(0.0 if missing else 1 / variances[j])
    mean = (load(score_sums[j], at) - own * score) / maximum(
        load(present[j], at) - own, spread(1.0)
    )
    return shape, (score - mean * spread(0.5)) * mean * factor


@kernel
def _evidence(weights: Array, priors: Array, offsets: Array, tables: Any, out: Array) -> None:
    for j in range(len(weights)):
        for b in range(offsets[j], offsets[j + 1]):
            for at in range(0, len(priors), LANES):
                shape, trend = _signals(
                    u64(b), u64(j), at, spread(0.0), 0.0, load(priors, at), b == offsets[j], tables
                )
                both = shape * spread(weights[j, 0]) + trend * spread(weights[j, 1])
                lanes.store(out[u64(b)], at, both)


@kernel
def _add_signals(
    cells: Array,
    own: Array,
    weight: Array,
    priors: Array,
    places: Array,
    offsets: Array,
    tables: Any,
    sums: Array,
    goals: Array,
    out: Array,
) -> None:
    """`sums` and `goals` are scratch for a tile's signals, by weight, and for their places."""
    n_columns, n_classes = cells.shape[1], out.shape[1]
    for first in range(0, n_columns, _TILE):
        last = min(first + _TILE, n_columns) - 1
        for i in range(len(cells)):
            for at in range(0, n_classes, LANES):
                mine, prior = load(own[i], at), load(priors[i], at)
                n, shape, trend = 0, spread(0.0), spread(0.0)
                for j in range(u64(first), u64(last + 1)):
                    b, s = cells[i, j], 2 * i64(j)
                    pair = _signals(u64(b), j, at, mine, weight[i], prior, b == offsets[j], tables)
                    shape, trend = shape + pair[0], trend + pair[1]
                    if j == last or places[u64(s + 2)] != places[u64(s)]:
                        lanes.store(sums[u64(n)], 0, shape)
                        lanes.store(sums[u64(n + 1)], 0, trend)
                        goals[u64(n)], goals[u64(n + 1)] = places[u64(s)], places[u64(s + 1)]
                        n, shape, trend = n + 2, spread(0.0), spread(0.0)
                for c in range(min(LANES, n_classes - at)):
                    row = out[i, at + c]
                    for k in range(n):
                        row[u64(goals[k])] += sums[k, c]


@inline
def _score(
    counts: Array,
    sizes: Array,
    normal: Array,
    scores: Array,
    present: Array,
    sums: Array,
    at: Array,
) -> float:
    """Give one column's bins normal scores and places from 0 to 1. Returns the variance."""
    n_bins, rows = len(sizes), 1e-300
    for b in range(1, n_bins):
        rows += sizes[b]
    below = mean = squares = 0.0
    for b in range(1, n_bins if n_bins > 3 else 0):
        quantile = (below + sizes[b] / 2) / rows
        at[b] = (quantile + (b - 0.5) / (n_bins - 1)) / 2
        scores[b] = normal[min(int(quantile * len(normal)), len(normal) - 1)]
        below += sizes[b]
        mean += sizes[b] * scores[b]
        squares += sizes[b] * scores[b] * scores[b]
    mean /= rows
    scale = 1 / math.sqrt(max(squares / rows - mean * mean, 1e-12))
    for b in range(1, n_bins):
        scores[b] = (scores[b] - mean) * scale
    scatter = freedom = rows
    for c in range(0, counts.shape[1], LANES):
        n = total = spread(0.0)
        for b in range(1, n_bins):
            count = load(counts[u64(b)], c)
            n, total = n + count, total + count * spread(scores[u64(b)])
        lanes.store(present, c, n)
        lanes.store(sums, c, total)
    for c in range(counts.shape[1]):
        if present[c] > 0:
            scatter -= sums[c] * sums[c] / present[c]
            freedom -= 1
    return (max(scatter, 0.0) + 1) / (max(freedom, 0.0) + 1)


@inline
def _spread_out(counts: Array, decay: Array, out: Array) -> None:
    """Add to each bin's counts those of the others, which fade by `decay[b]` from b - 1 to b."""
    for c in range(0, counts.shape[1], LANES):
        lanes.store(out[0], c, load(counts[0], c))
        before = after = spread(0.0)
        for b in range(1, len(counts)):
            before = lanes.fma(spread(decay[u64(b)]), before, load(counts[u64(b)], c))
            lanes.store(out[u64(b)], c, before)
        for b in range(len(counts) - 2, 0, -1):
            after = spread(decay[u64(b + 1)]) * (after + load(counts[u64(b + 1)], c))
            lanes.store(out[u64(b)], c, load(out[u64(b)], c) + after)


@inline
def _fit(cells: Array, n: int, strength: float) -> float:
    """The log likelihood of the rows in `n` cells, each left out."""
    total, counts = spread(0.0), cells[0][:n]
    for k in range(0, n, LANES):
        count, own = load(counts, k), load(cells[1], k)
        near = load(cells[4], k), load(cells[5], k)
        prior = maximum(load(cells[3], k), spread(1e-100))  # lanes past the end hold zeros
        shape = _shape(count, load(cells[2], k), *near, prior, spread(strength), own, own)
        total = lanes.fma(count, shape, total)
    return lanes.total(total)  # type: ignore[no-any-return]


@kernel
def _estimate(
    first: int,
    stop: int,
    offsets: Array,
    tables: Any,
    margin: float,
    unit: float,
    normal: Array,
    wide: Array,
    spare: Array,
    cells: Array,
    places: Array,
) -> None:
    """Fill in some columns of `Bins` from their counts, with the smoothing that fits each best.

    wide   : scratch for a column's counts with their sums, as they are and spread out
    cells  : scratch for its filled cells: count, own row, bin size, prior, near count, near size
    margin : how much better than the widest and strongest smoothing any other must fit
    places : scratch for their bins and classes
    """
    all_counts, smooth, all_sizes, scores, present, score_sums, strengths, variances = tables
    n_classes, at, decay, widest = all_counts.shape[1], spare[0], spare[1], spare[2]
    for j in range(first, stop):
        low, high = offsets[j], offsets[j + 1]
        counts, sizes, n_bins = all_counts[low:high], all_sizes[low:high], high - low
        raw, near, n, rows = wide[0, :n_bins], wide[1, :n_bins], 0, 0.0
        for b in range(n_bins):
            size = 0.0
            for c in range(n_classes):
                raw[b, c] = count = counts[b, c]
                places[0, u64(n)], places[1, u64(n)] = b, c
                size, n = size + count, n + (count > 0)
            raw[b, n_classes] = sizes[b] = size
            rows += size
        variances[j] = _score(
            counts, sizes, normal, scores[low:high], present[j], score_sums[j], at
        )
        for k in range(n):
            b, c = u64(places[0, k]), u64(places[1, k])
            own = min(counts[b, c], unit)
            cells[0, k], cells[1, k], cells[2, k] = counts[b, c], own, sizes[b]
            cells[3, k] = _prior(present[j, c] + counts[0, c] - own, rows - own)
        ordered, best, strengths[j] = n_bins > 3, -math.inf, _STRENGTHS[2]
        for b in range(1, n_bins):
            widest[b] = math.exp((at[b - 1] - at[b]) / _WIDEST) if ordered and b > 1 else 0.0
        for narrowing in range(2 if ordered else 0, -1, -1):
            for b in range(1, n_bins):
                quarter = (widest[b] * widest[b]) ** 2
                decay[b] = (widest[b], quarter, (quarter * quarter) ** 2)[narrowing]
            _spread_out(raw, decay, near)
            for k in range(n):
                b, c = u64(places[0, k]), u64(places[1, k])
                cells[4, k], cells[5, k] = near[b, c], near[b, n_classes]
            better = not ordered
            for strength in _STRENGTHS[: 3 * ordered]:
                fit = _fit(cells, n, strength * unit) / unit
                fit += margin if narrowing == 0 and strength == _STRENGTHS[2] else 0.0
                if fit > best + 1e-6:  # so that rounding cannot break a tie
                    best, strengths[j], better = fit, strength * unit, True
            for b in range(n_bins if better else 0):
                for c in range(n_classes + 1):
                    smooth[u64(low + b), c] = near[b, c]
