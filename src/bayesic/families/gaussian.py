"""Gaussian likelihood, and Student's t: its posterior predictive under a conjugate prior."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bayesic.arrays import Array, read_only
from bayesic.families.family import Own
from bayesic.families.moments import Moments
from bayesic.kernels import inline, kernel

# A class's variance is at least this share of its column's.
VARIANCE_FLOOR = 1e-9
# A class whose values are all equal has no variance to estimate, and takes this share. At the
# floor itself, one such column would outvote all the others.
CONSTANT_SHARE = 1e-4
# Student's t: how many rows the prior is worth, for the mean and for the variance. It is centred
# on the column's own mean and variance, so that units do not matter.
PRIOR_MEAN_ROWS, PRIOR_VARIANCE_ROWS = 0.01, 1.0
_TILE = 128


class Gaussian(Moments):
    """A column with no spread gives no evidence. A class with no values takes the column's."""

    kind = "gaussian"
    student = False

    def __init__(
        self, positions: Sequence[int], names: Sequence[str], n_classes: int, ddof: float = 0.0
    ) -> None:
        self.ddof = float(ddof)
        super().__init__(positions, names, n_classes)

    def changed(self) -> None:
        self._curves: Array | None = None
        self._named: dict[str, Array] | None = None

    def parameters(self) -> Array:
        """Centre, squared scale and degrees of freedom, shape (3, n_classes, n_columns).

        A Gaussian has no degrees of freedom (0), and a column without evidence no scale (0).
        """
        by_class, pooled = self.summary()
        out = np.empty((3, *by_class.n.shape))
        _estimate_all(np.array(by_class), np.array(pooled), self.ddof, self.student, out)
        return out

    def named_parameters(self) -> dict[str, Array]:
        """As they are shown, each (n_columns, n_classes). They are shared: do not change them."""
        if self._named is None:
            centre, squared_scale, freedom = self.parameters().transpose(0, 2, 1)
            names = ("centre", "scale", "freedom") if self.student else ("mean", "deviation")
            self._named = dict(zip(names, (centre, np.sqrt(squared_scale), freedom), strict=False))
        return self._named

    def score(self, rows: Array, out: Array, own: Own | None = None) -> None:
        if own is not None:
            return super().score(rows, out, own)
        return add_densities(rows, self._weighted_curves(), out)

    def cells(self, rows: Array) -> Array:
        """Each cell's weighted evidence, shape (n_rows, n_columns, n_classes)."""
        out = np.empty((*rows.shape, self.n_classes))
        _cell_densities(read_only(rows), self._weighted_curves(), out)
        return out

    def _weighted_curves(self) -> Array:
        if self._curves is None:
            self._curves = curves(self.parameters(), self.weights)
        return self._curves

    def signals(self, rows: Array, own: Own | None = None) -> tuple[Array, None]:
        own = own or Own.nothing(len(rows))
        mine, pooled = self.left_out(rows, own)
        out = np.empty((*rows.shape, self.n_classes))
        usual = self.parameters()
        tables = np.array(self.summary()[0]), usual, curves(usual, np.ones(rows.shape[1]))
        rows = np.require(rows, np.float64, ["C", "W"])
        _each(rows, own.y, *mine, *pooled, *tables, self.ddof, self.student, out)
        return out, None


class StudentT(Gaussian):
    kind = "student_t"
    student = True


def curves(parameters: Array, weights: Array) -> Array:
    """Weighted log densities in the form that `add_densities` takes, (n_columns, n_classes, 4)."""
    out = np.empty((parameters.shape[2], parameters.shape[1], 4))
    _curves(parameters, weights, out)
    return out


def add_densities(rows: Array, curves: Array, out: Array) -> None:
    """Add each row's log density under each class to `out`. Missing cells add nothing."""
    _add_densities(read_only(rows), curves, np.empty((out.shape[1] + 1, min(_TILE, len(out)))), out)


@inline
def _estimate(
    n: float,
    mean: float,
    scatter: float,
    all_n: float,
    all_mean: float,
    all_scatter: float,
    ddof: float,
    student: bool,
) -> tuple[float, float, float]:
    if all_scatter <= 0:
        return all_mean, 0.0, 0.0
    spread = max(all_scatter / all_n, 1e-90)
    if student:
        rows, freedom = n + PRIOR_MEAN_ROWS, n + PRIOR_VARIANCE_ROWS
        gap = mean - all_mean
        scatter += PRIOR_VARIANCE_ROWS * spread + PRIOR_MEAN_ROWS * n / rows * gap * gap
        return all_mean + gap * n / rows, scatter / freedom * (rows + 1) / rows, freedom
    if n == 0:
        return all_mean, spread, 0.0
    if scatter == 0 or n <= ddof:
        return mean, CONSTANT_SHARE * spread, 0.0
    return mean, max(scatter / (n - ddof), VARIANCE_FLOOR * spread), 0.0


@inline
def _curve(variance: float, freedom: float) -> tuple[float, float, float]:
    """The log density's peak, the factor on a squared distance, and the weight of the tail."""
    if variance == 0:
        return 0.0, 0.0, 0.0
    if freedom == 0:
        return -0.5 * math.log(2 * math.pi * variance), 0.5 / variance, 0.0
    tail = (freedom + 1) / 2
    gammas = math.lgamma(tail) - math.lgamma(freedom / 2)
    return gammas - 0.5 * math.log(math.pi * freedom * variance), 1 / (freedom * variance), tail


@inline
def _density(distance: float, peak: float, factor: float, tail: float) -> float:
    fall = factor * distance * distance
    return peak - (tail * math.log1p(fall) if tail else fall)


@kernel
def _estimate_all(by_class: Array, pooled: Array, ddof: float, student: bool, out: Array) -> None:
    for c in range(out.shape[1]):
        for j in range(out.shape[2]):
            n, mean, scatter = by_class[0, c, j], by_class[1, c, j], by_class[2, c, j]
            out[0, c, j], out[1, c, j], out[2, c, j] = _estimate(
                n, mean, scatter, pooled[0, 0, j], pooled[1, 0, j], pooled[2, 0, j], ddof, student
            )


@kernel
def _curves(parameters: Array, weights: Array, out: Array) -> None:
    for j in range(out.shape[0]):
        for c in range(out.shape[1]):
            peak, factor, tail = _curve(parameters[1, c, j], parameters[2, c, j])
            w = weights[j]
            out[j, c, 0], out[j, c, 1] = parameters[0, c, j], w * peak
            out[j, c, 2], out[j, c, 3] = factor if w * tail else w * factor, w * tail


@kernel
def _add_densities(X: Array, curves: Array, tile: Array, out: Array) -> None:
    """Works on a tile of rows at a time, so that the inner loop is long for any shape."""
    n_classes = out.shape[1]
    for first in range(0, len(X), _TILE):
        size = min(_TILE, len(X) - first)
        column = tile[n_classes]
        for c in range(n_classes):
            for i in range(size):
                tile[c, i] = 0.0
        for j in range(X.shape[1]):
            for i in range(size):
                column[i] = X[np.uint64(first + i), j]
            for c in range(n_classes):
                centre, peak, factor = curves[j, c, 0], curves[j, c, 1], curves[j, c, 2]
                tail = curves[j, c, 3]
                for i in range(size if tail else 0):
                    if column[i] == column[i]:
                        tile[c, i] += _density(column[i] - centre, peak, factor, tail)
                for i in range(0 if tail else size):  # apart, so that it vectorises
                    density = _density(column[i] - centre, peak, factor, 0.0)
                    tile[c, i] += density if density == density else 0.0
        for i in range(size):
            for c in range(n_classes):
                out[np.uint64(first + i), c] += tile[c, i]


@kernel
def _cell_densities(X: Array, curves: Array, out: Array) -> None:
    for i in range(len(X)):
        for j in range(X.shape[1]):
            x = X[i, j]
            for c in range(out.shape[2]):
                peak, factor, tail = curves[j, c, 1], curves[j, c, 2], curves[j, c, 3]
                out[i, j, c] = _density(x - curves[j, c, 0], peak, factor, tail) if x == x else 0.0


@kernel
def _each(
    X: Array,
    y: Array,
    own_n: Array,
    own_mean: Array,
    own_scatter: Array,
    all_n: Array,
    all_mean: Array,
    all_scatter: Array,
    by_class: Array,
    usual: Array,
    curves: Array,
    ddof: float,
    student: bool,
    out: Array,
) -> None:
    """Each cell's log density under each class, with its row's own summaries in place."""
    for i in range(len(X)):
        for j in range(X.shape[1]):
            for c in range(out.shape[2]):
                n, mean, scatter = by_class[0, c, j], by_class[1, c, j], by_class[2, c, j]
                if c == y[i]:
                    n, mean, scatter = own_n[i, j], own_mean[i, j], own_scatter[i, j]
                centre, variance, freedom = _estimate(
                    n, mean, scatter, all_n[i, j], all_mean[i, j], all_scatter[i, j], ddof, student
                )
                peak, factor, tail = curves[j, c, 1], curves[j, c, 2], curves[j, c, 3]
                if variance != usual[1, c, j] or freedom != usual[2, c, j]:
                    peak, factor, tail = _curve(variance, freedom)
                x = X[i, j]
                out[i, j, c] = _density(x - centre, peak, factor, tail) if x == x else 0.0
