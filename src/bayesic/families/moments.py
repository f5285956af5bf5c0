"""Sums of weights, values and squares, in twice the precision of a float.

Each sum is a pair (high, low) of float64, so that an outlier can be added and taken back
without wiping out the variance of the other rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bayesic.arrays import Array, read_only
from bayesic.families.family import NeverLearned, Own, State
from bayesic.families.numbers import LARGEST, Numbers
from bayesic.kernels import inline, kernel, prefetch, u64
from bayesic.lanes import LANES, fma, load, nan_to_zero, spread, store
from bayesic.messages import BayesicError
from bayesic.sources.table import Table

# Bounds on the rounding error in a sum of squares: relative to that sum, and to its largest
# value before rows were taken back.
_NOISE, _PEAK_NOISE = 1e-27, 1e-29
# Rows that are summed before their low parts are folded in. More would exceed those bounds.
_TILE = 128


class Summary(NamedTuple):
    """Weight, mean, and sum of squared deviations."""

    n: Array
    mean: Array
    scatter: Array


class Moments(Numbers):
    """`sums` has shape (n_classes, 6, n_columns): n, sum and squares, each as high then low."""

    def __init__(self, positions: Sequence[int], names: Sequence[str], n_classes: int) -> None:
        self.sums = np.zeros((n_classes, 6, len(positions)))
        self.peak = np.zeros((n_classes, len(positions)))
        super().__init__(positions, names, n_classes)
        self.changed()

    def add(self, rows: Array, y: Array, weight: Array) -> None:
        if len(weight) and weight[0] < 0:
            np.maximum(self.peak, self.sums[:, 4], out=self.peak)
        last, links = np.full(self.n_classes, -1), np.empty((2, _TILE), np.int64)
        _tally(read_only(rows), y, weight, last, links, np.empty((self.n_classes, 2)), self.sums)
        self.changed()

    def count(self, table: Table, y: Array, weight: Array) -> None:
        self.add(table.numbers(self.positions), y, weight)
        if self.counts_only or not self.is_bounded(weight.min()):
            self.encode(table)

    def is_bounded(self, lightest: float) -> bool:
        """Do the sums show that no value was too large? That spares a pass over the rows."""
        return bool(self.sums[:, 4].max() < lightest * LARGEST**2)

    def _combined(self, other: Self, places: Array, sign: float) -> tuple[Array, Array]:
        sums, peak = self.sums.copy(), self.peak.copy()
        np.maximum.at(peak, places, other.peak if sign > 0 else sums[places, 4])
        _merge(sign * other.sums, places, sums)
        return sums, peak

    def merge(self, other: Self, places: Array, sign: float = 1.0) -> None:
        self.sums, self.peak = self._combined(other, places, sign)
        if sign < 0:
            self.sums *= self.sums[:, :1] > 1e-20  # an emptied class keeps no remainder
            self.peak *= self.sums[:, 0] > 0
        self.changed()

    def check_holds(self, other: Self, places: Array) -> None:
        sums, peak = self._combined(other, places, -1.0)
        n, total, squares, noise = sums[:, 0], sums[:, 2], sums[:, 4], _PEAK_NOISE * peak
        scatter = _summary(sums, peak, signed=True).scatter
        has_sum = np.abs(total) > 1e-25 * np.sqrt(peak)
        impossible = (n < -1e-9) | (scatter < 0) | ((n < 1e-20) & has_sum)
        if impossible.any():
            name = self.names[int(impossible.any(0).argmax())]
            raise NeverLearned(f"some numbers of column {name!r}")
        lost = (noise > 1e-6 * np.where(scatter > 0, scatter, squares)) & has_sum
        if lost.any():
            name = self.names[int(lost.any(0).argmax())]
            raise BayesicError(
                f"Column {name!r} held a value so much larger than the "
                "rest that their variance cannot be recovered. Nothing was forgotten. "
                "Train again without these rows."
            )

    def summary(self) -> tuple[Summary, Summary]:
        """For each class, shape (n_classes, n_columns); and for all together, (1, n_columns)."""
        return _summary(self.sums, self.peak), _summary(*self._pooled())

    def _pooled(self) -> tuple[Array, Array]:
        pooled = np.zeros((1, *self.sums.shape[1:]))
        _merge(self.sums, np.zeros(self.n_classes, np.int32), pooled)
        return pooled, self.peak.max(0, keepdims=True)

    def left_out(self, rows: Array, own: Own) -> tuple[Summary, Summary]:
        """Without each row, its class's summary and the pooled one, shape (n_rows, n_columns)."""
        pooled = Own(np.zeros_like(own.y), own.weight)
        return _summary(self.sums, self.peak, rows, own), _summary(*self._pooled(), rows, pooled)

    def state(self) -> State:
        return {"sums": self.sums, "peak": self.peak}

    def restore(self, state: State) -> None:
        self.sums = state["sums"].astype(np.float64).reshape(self.sums.shape)
        self.peak = state["peak"].astype(np.float64).reshape(self.peak.shape)
        self.changed()


def _summary(
    sums: Array,
    peak: Array,
    rows: Array | None = None,
    own: Own | None = None,
    signed: bool = False,
) -> Summary:
    if rows is None or own is None:
        rows, own = np.zeros(peak.shape), Own(np.arange(len(sums), dtype=np.int32), 0 * peak[:, 0])
    out = np.empty((3, *rows.shape))
    _summarise(sums, peak, np.require(rows, np.float64, ["C", "W"]), *own, out)
    return Summary(out[0], out[1], out[2] if signed else np.maximum(out[2], 0, out=out[2]))


@inline
def _loose_plus(high: Any, low: Any, value: Any, error: Any) -> tuple[Any, Any]:
    """(high + low) + (value + error), by Knuth's exact two-sum, for floats or lanes."""
    total = high + value
    part = total - high
    return total, low + (((high - (total - part)) + (value - part)) + error)


@inline
def _plus(high: Any, low: Any, value: Any, error: Any) -> tuple[Any, Any]:
    """The same, with as much as fits moved from the low part to the high one."""
    total, low = _loose_plus(high, low, value, error)
    high = total + low
    return high, low - (high - total)


@inline
def _weighted(x: Any, weight: Any) -> tuple[Any, Any, Any, Any]:
    """weight * x and weight * x * x, each with its rounding error."""
    value = weight * x
    error = fma(weight, x, -value)
    square = value * x
    return value, error, square, fma(error, x, fma(value, x, -square))


@inline
def _add_lanes(s: Array, k: int, j: int, value: Any, error: Any) -> None:
    high, low = _plus(load(s[k], j), load(s[k + 1], j), value, error)
    store(s[k], j, high)
    store(s[k + 1], j, low)


@kernel
def _tally(
    X: Array, y: Array, weight: Array, last: Array, links: Array, rows: Array, sums: Array
) -> None:
    """Chains each tile's rows by class, so that a class's sums stay in registers along its chain.

    last  : (n_classes,), all -1 before and after: the last row of the class's chain
    links : (2, _TILE), scratch: the row before each in its chain; the classes that have chains
    rows  : (n_classes, 2), scratch: each chain's weight
    """
    down, across = X.strides[0] // X.itemsize, X.strides[1] // X.itemsize
    before, classes = links[0], links[1]
    for first in range(0, len(y), _TILE):
        n_chains = 0
        for i in range(first, min(first + _TILE, len(y))):
            c = u64(y[i])
            if last[c] < 0:
                classes[n_chains], rows[c, 0], rows[c, 1] = c, 0.0, 0.0
                n_chains += 1
            before[u64(i - first)], last[c] = last[c], i
            rows[c, 0], rows[c, 1] = _loose_plus(rows[c, 0], rows[c, 1], weight[i], 0.0)
        for c in classes[:n_chains]:
            for j in range(0, X.shape[1], LANES):
                total = total_low = squares = squares_low = spread(0.0)
                i, s, any_missing = last[c], sums[c], False
                while i >= 0:
                    prefetch(X, (i + _TILE) * down + (j + i % LANES) * across)
                    x, missing = nan_to_zero(load(X[u64(i)], j))
                    value, error, square, square_error = _weighted(x, spread(weight[u64(i)]))
                    total, total_low = _loose_plus(total, total_low, value, error)
                    squares, squares_low = _loose_plus(squares, squares_low, square, square_error)
                    i, any_missing = before[u64(i - first)], any_missing | missing
                _add_lanes(s, 0, j, spread(rows[c, 0]), spread(rows[c, 1]))
                _add_lanes(s, 2, j, total, total_low)
                _add_lanes(s, 4, j, squares, squares_low)
                i = last[c] if any_missing else -1
                while i >= 0:
                    for k in range(j, min(j + LANES, X.shape[1])):
                        if X[i, k] != X[i, k]:
                            s[0, k], s[1, k] = _plus(s[0, k], s[1, k], -weight[i], 0.0)
                    i = before[i - first]
            last[c] = -1


@kernel
def _merge(other: Array, places: Array, sums: Array) -> None:
    for c in range(len(other)):
        s = sums[places[c]]
        for k in range(0, 6, 2):
            for j in range(s.shape[1]):
                s[k, j], s[k + 1, j] = _plus(
                    s[k, j], s[k + 1, j], other[c, k, j], other[c, k + 1, j]
                )


@kernel
def _summarise(sums: Array, peak: Array, X: Array, y: Array, weight: Array, out: Array) -> None:
    """Summarise class `y[i]` without `weight[i]` of row i, into `out[:, i]`."""
    for i in range(len(y)):
        s = sums[y[i]]
        for j in range(X.shape[1]):
            x, w = (X[i, j], weight[i]) if X[i, j] == X[i, j] else (0.0, 0.0)
            value, error, square, square_error = _weighted(x, -w)
            n, n_low = _plus(s[0, j], s[1, j], -w, 0.0)
            total, total_low = _plus(s[2, j], s[3, j], value, error)
            squares, squares_low = _plus(s[4, j], s[5, j], square, square_error)
            mean = scatter = 0.0
            if n > 1e-20 + 1e-12 * w:
                mean = total / n
                rest = fma(-mean, n, total) + (total_low - mean * n_low)
                product = mean * total
                low = squares_low - fma(mean, total, -product) - mean * total_low
                scatter = (squares - product) + (low - mean * rest)
                mean += rest / n
                noise = _NOISE * squares + _PEAK_NOISE * max(peak[y[i], j], s[4, j])
                scatter = scatter if abs(scatter) > noise else 0.0
            else:
                n = 0.0
            out[0, i, j], out[1, i, j], out[2, i, j] = n, mean, scatter
