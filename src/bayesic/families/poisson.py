"""Poisson likelihood, with rate (sum + alpha) / (rows + alpha): a Gamma(alpha, alpha) prior."""

import math
from collections.abc import Sequence

import numpy as np

from bayesic.arrays import Array
from bayesic.families.family import Own, Smoothing
from bayesic.families.moments import Moments
from bayesic.kernels import kernel

_SMALL_LOG_FACTORIALS = np.cumsum(np.log(np.arange(256).clip(1)))


class Poisson(Moments):
    """A column with no values at all gives no evidence."""

    kind = "poisson"
    counts_only = True

    def __init__(
        self, positions: Sequence[int], names: Sequence[str], n_classes: int, alpha: float = 1.0
    ) -> None:
        self.alpha = alpha
        super().__init__(positions, names, n_classes)

    def changed(self) -> None:
        self._usual: tuple[list[Array], Array] | None = None

    def named_parameters(self) -> dict[str, Array]:
        """As they are shown, each (n_columns, n_classes). They are shared: do not change them."""
        return {"rate": self._of_all_rows()[0][0][0]}

    def _of_all_rows(self) -> tuple[list[Array], Array]:
        """`_rates`, shape (1, n_columns, n_classes); and each column's number of values."""
        if self._usual is None:
            by_class, pooled = self.summary()
            rates = self._rates(by_class.n, by_class.mean)
            self._usual = [np.ascontiguousarray(part.T)[None] for part in rates], pooled.n
        return self._usual

    def _rates(self, n: Array, mean: Array) -> tuple[Array, Array, Array]:
        """The rate; its log, or that of its coefficient if it vanishes with alpha; whether so."""
        log, zeros = Smoothing(self.alpha).log, Smoothing(self.alpha, zeros=True).log
        total = n * mean * (mean > 1e-20)
        log_rate, vanishes = log(total) - log(n), zeros(total) - zeros(n)
        return np.exp(log_rate) * (1 - vanishes), log_rate, vanishes

    def _terms(self, rows: Array, own: Own | None) -> tuple[Array, Array, list[Array]]:
        """Counts, which are in use, and `_rates`, shape (n_rows or 1, n_columns, n_classes)."""
        rates, n_values = self._of_all_rows()
        if own is not None:
            mine, (n_values, _, _) = self.left_out(rows, own)
            rates = [np.repeat(part, len(rows), 0) for part in rates]
            for part, own_part in zip(rates, self._rates(mine.n, mine.mean), strict=True):
                part[np.arange(len(rows)), :, own.y] = own_part
        used = ~np.isnan(rows) & (n_values > 0)
        return np.ascontiguousarray(np.where(used, rows, 0), np.float64), used, rates

    def signals(self, rows: Array, own: Own | None = None) -> tuple[Array, None]:
        x, used, (rate, log_rate, _) = self._terms(rows, own)
        signals = x[..., None] * log_rate - used[..., None] * rate
        return signals - _log_factorials(x)[..., None], None

    def cells(self, rows: Array) -> Array:
        """Each cell's weighted evidence, shape (n_rows, n_columns, n_classes)."""
        return self.signals(rows)[0] * self.weights[:, None]

    def score(self, rows: Array, out: Array, own: Own | None = None) -> None:
        if own is not None:
            return super().score(rows, out, own)
        x, used, (rate, log_rate, _) = self._terms(rows, None)
        weights = self.weights[:, None]
        out += x @ (weights * log_rate[0]) - used @ (weights * rate[0])
        out -= _log_factorials(x) @ weights
        return None

    def count_zeros(self, rows: Array, out: Array, own: Own | None = None) -> None:
        x, _, (_, _, vanishes) = self._terms(rows, own)
        out += (x[:, None] @ vanishes)[:, 0]

    def zeros(self, rows: Array) -> Array:
        """With `alpha=0`: its power in each cell, shape (n_rows, n_columns, n_classes)."""
        x, _, (_, _, vanishes) = self._terms(rows, None)
        return x[..., None] * vanishes


def _log_factorials(x: Array) -> Array:
    out = np.empty(x.size)
    _log_gamma(x.ravel(), _SMALL_LOG_FACTORIALS, out)
    return out.reshape(x.shape)


@kernel
def _log_gamma(x: Array, small: Array, out: Array) -> None:
    for i in range(len(x)):
        whole = int(min(x[i], len(small) - 1))
        out[i] = small[whole] if whole == x[i] else math.lgamma(x[i] + 1)
