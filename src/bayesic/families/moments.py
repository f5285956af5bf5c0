"""Sums of weights, values and squares, in twice the precision of a float.

Each sum is a pair (high, low) of float64, so that an outlier can be added and taken back
without wiping out the variance of the other rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bayesic.arrays import Array, read_only
from bayesic.families.family import NeverLearned, Own, State
from bayesic.families.numbers import Numbers
from bayesic.kernels import fma, inline, kernel
from bayesic.messages import BayesicError

# Bounds on the rounding error in a sum of squares: relative to that sum, and to its largest
# value before rows were taken back.
_NOISE, _PEAK_NOISE = 1e-27, 1e-29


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
        scratch = np.zeros((self.n_classes, 2)), np.empty(rows.shape[1])
        _tally(read_only(rows), y, weight, *scratch, self.sums)
        self.changed()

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
            raise NeverLearned(f"some numbers of column {self.names[impossible.any(0).argmax()]!r}")
        lost = (noise > 1e-6 * np.where(scatter > 0, scatter, squares)) & has_sum
        if lost.any():
            raise BayesicError(
                f"Column {self.names[lost.any(0).argmax()]!r} held a value so much larger than the "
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
def _plus(high: float, low: float, value: float, error: float) -> tuple[float, float]:
    """(high + low) + (value + error), by Knuth's exact two-sum."""
    total = high + value
    part = total - high
    low += ((high - (total - part)) + (value - part)) + error
    high = total + low
    return high, low - (high - total)


@inline
def _weighted(x: float, weight: float) -> tuple[float, float, float, float]:
    """weight * x and weight * x * x, each with its rounding error."""
    value = weight * x
    error = fma(weight, x, -value)
    square = value * x
    return value, error, square, fma(value, x, -square) + error * x


@kernel
def _tally(X: Array, y: Array, weight: Array, rows: Array, row: Array, sums: Array) -> None:
    """`rows` (n_classes, 2) starts as zeros; `row` is scratch, so that any layout vectorises."""
    for i in range(len(y)):
        w, s, missing = weight[i], sums[y[i]], 0
        for j in range(len(row)):
            x = np.float64(X[i, j])
            missing += x != x
            row[j] = x if x == x else 0.0
        for j in range(len(row)):
            value, error, square, square_error = _weighted(row[j], w)
            s[2, j], s[3, j] = _plus(s[2, j], s[3, j], value, error)
            s[4, j], s[5, j] = _plus(s[4, j], s[5, j], square, square_error)
        rows[y[i], 0], rows[y[i], 1] = _plus(rows[y[i], 0], rows[y[i], 1], w, 0.0)
        for j in range(len(row) if missing else 0):
            if X[i, j] != X[i, j]:
                s[0, j], s[1, j] = _plus(s[0, j], s[1, j], -w, 0.0)
    for c in range(len(rows)):
        s = sums[c]
        for j in range(len(row) if rows[c, 0] else 0):
            s[0, j], s[1, j] = _plus(s[0, j], s[1, j], rows[c, 0], rows[c, 1])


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
