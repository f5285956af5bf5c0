"""Cut ordered values into bins, and find the bins of numbers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayesic.arrays import Array, offsets_of, read_only
from bayesic.kernels import i64, inline, kernel, prefetch, u64
from bayesic.lanes import LANES, count_below, load

_TILE = 64


def steps(counts: Array, most: int) -> Array:
    """Where a new bin starts between ordered values, for at most `most` of about equal weight.

    Each row of `counts` weighs one column's values, and may end in zeros.
    """
    starts: Array = counts[:, 1:] > 0
    n = starts.sum(1) + 1
    if (many := np.flatnonzero(n > most)).size:
        counts, n = counts[many], n[many]
        # A spike must not use up the bins, nor a heavy row get one that betrays it when left out.
        ranked, rows = np.sort(counts), np.arange(len(n))
        twice_median = ranked[rows, -1 - n // 2] + ranked[rows, -1 - (n - 1) // 2]
        shares = np.minimum(counts, np.minimum(counts.sum(1) / most, twice_median)[:, None])
        ends = shares.cumsum(1)
        bins = ((ends - shares / 2) * (most / ends[:, -1:])).astype(np.int32).clip(max=most - 1)
        starts[many] &= bins[:, 1:] != bins[:, :-1]
    return starts


def cuts(counts: Array, most: int) -> Array:
    """After which of one column's values `steps` cuts."""
    return np.flatnonzero(steps(counts[None], most))


class Grid(NamedTuple):
    """The bins of several columns, numbered on from one column to the next.

    A column's bin 0 holds missing cells. Its bin b holds `edges[b - 2] < x <= edges[b - 1]`.
    """

    # For each column: every 16th edge, then all of them in rows of 16, padded with infinity.
    trees: Array
    bin_offsets: Array

    @classmethod
    def of(cls, edges: Array, sizes: Array) -> Grid:
        """From all columns' edges end to end, and how many each has: at most 255."""
        n_rows = sizes.max() // 16 + 1
        trees = np.full((len(sizes), 16 + 16 * n_rows), np.inf)
        trees[:, 16:][np.arange(16 * n_rows) < sizes[:, None]] = edges
        trees[:, :n_rows] = trees[:, 31::16]
        return cls(trees.reshape(len(sizes), -1, 16), offsets_of(sizes + 2))

    def span(self, column: int) -> slice:
        """A column's bins."""
        return slice(*self.bin_offsets[column : column + 2].tolist())

    def edges(self, column: int) -> Array:
        padded: Array = self.trees[column, 1:].ravel()
        return padded[padded < np.inf]

    def locate(self, rows: Array, columns: slice = slice(None)) -> Array:
        """The bin of each cell in some or all columns, with a row for each row."""
        first, stop, _ = columns.indices(rows.shape[1])
        out = np.empty((len(rows), stop - first), np.int32)
        _locate(read_only(rows), first, *self, out)
        return out


@inline
def _below(edges: Array, x: float) -> int:
    return count_below(load(edges, 0), x) + count_below(load(edges, LANES), x)  # type: ignore[no-any-return]


@kernel
def _locate(X: Array, first: int, trees: Array, bin_offsets: Array, out: Array) -> None:
    down, across = X.strides[0] // X.itemsize, X.strides[1] // X.itemsize
    for left in range(0, out.shape[1], 2 * _TILE):  # so that the trees stay in the cache
        for top in range(0, len(X), _TILE):
            for k in range(left, min(left + 2 * _TILE, out.shape[1])):
                j = u64(first + k)
                tree, missing = trees[j], bin_offsets[j]
                for i in range(u64(top), u64(min(top + _TILE, len(X)))):
                    prefetch(X, i64(i) * down + (first + k + 16) * across)
                    x = np.float64(X[i, j])
                    row = _below(tree[0], x)
                    out[i, u64(k)] = missing + (x == x) + 16 * row + _below(tree[u64(row + 1)], x)
