"""What every likelihood offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bayesic.arrays import Array
from bayesic.kernels import kernel, u64
from bayesic.sources.table import Table

State = dict[str, Array]
# Fractional weights leave a remainder of about this share when they are taken back.
ROUNDING = 1e-9


class Own(NamedTuple):
    """Rows to score as if they had not been learned: each one's class, and the weight it had."""

    y: Array
    weight: Array

    @classmethod
    def nothing(cls, n_rows: int) -> Own:
        """For rows that were not learned."""
        return cls(np.zeros(n_rows, np.int32), np.zeros(n_rows))

    def spread(self, n_classes: int) -> Array:
        """Each row's weight in its class's place, shape (n_rows, n_classes)."""
        spread = np.zeros((len(self.y), n_classes))
        spread[np.arange(len(self.y)), self.y] = self.weight
        return spread


class Smoothing(NamedTuple):
    """Logarithms of smoothed counts, for any `alpha` from zero up.

    As `alpha` goes to zero, a zero count makes a probability vanish like a power of `alpha`.
    Formulas are linear in `log`, so they give the log of the coefficient as they stand,
    and give the power when `zeros` is set.
    """

    alpha: Any  # one number, or one for each feature
    zeros: bool = False

    def log(self, count: Any, slots: Any = 1.0) -> Any:
        """log(count + slots * alpha)"""
        smoothed = count + slots * self.alpha
        if self.zeros:
            return np.asarray(smoothed <= 0, np.float64)
        if isinstance(self.alpha, float) and self.alpha > 0:
            return np.log(smoothed)
        return np.log(np.where(smoothed > 0, smoothed, slots))

    def at(self, features: Array) -> Smoothing:
        """For counts of these features."""
        uniform = isinstance(self.alpha, float)
        return self if uniform else Smoothing(self.alpha[features], self.zeros)

    def mean(self) -> Smoothing:
        """For totals over all features."""
        uniform = isinstance(self.alpha, float)
        return self if uniform else Smoothing(float(self.alpha.mean()), self.zeros)


class NeverLearned(Exception):
    """Rows to be taken back hold more of something than the statistics do. It says of what."""


class Family(ABC):
    """The statistics of one or more columns, for a fixed number of classes.

    Scores are a weighted sum of *signals*. A textbook model weighs each by one; tuning finds
    better weights. Classes are numbered by int32, and weights and scores are float64.
    """

    kind: str
    # Is evidence divided by `length ** power`, where length counts a row's known features?
    has_length = False
    # How firmly tuning holds the weights to where they start: the precision of their prior.
    firmness = 4.0
    # How many signals, the last ones, belong to all columns together.
    n_joint = 0
    # For work that the family shares out itself.
    n_jobs: int | None = None

    def __init__(self, positions: Sequence[int], names: Sequence[str], n_classes: int) -> None:
        self.positions, self.names, self.n_classes = positions, names, n_classes
        self.weights, self.power, self.plain = self.start(1.0, plain=True), 0.0, True

    def start(self, share: float, plain: bool) -> Array:
        """Untuned weights: the textbook's if `plain`, else with `share` for a column of a table."""
        return np.full(len(self.names), 1.0 if plain else share)

    def weigh(self, weights: Array, power: float, plain: bool) -> None:
        """Set the weights. A `plain` family scores by the textbook, as suits a handful of rows."""
        self.weights, self.power, self.plain = weights, power, plain
        self.changed()

    @abstractmethod
    def changed(self) -> None:
        """Drop the tables derived from statistics and weights."""

    @abstractmethod
    def encode(self, table: Table, grow: bool = False) -> Any:
        """Check this family's cells and put them in the form that the other methods take.

        The result has `take(rows)`, or is an array with a row for each row. With `grow`, new
        words and categories get ids; until they are counted, they still score as unknown.
        """

    @abstractmethod
    def add(self, rows: Any, y: Array, weight: Array) -> None:
        """Count encoded rows. Negative weights take rows back, unchecked."""

    def count(self, table: Table, y: Array, weight: Array) -> None:
        """Encode and add. If that raises, the statistics are spoilt."""
        self.add(self.encode(table, grow=True), y, weight)

    @abstractmethod
    def merge(self, other: Self, places: Array, sign: float = 1.0) -> None:
        """Add or subtract `other`, whose class c is class `places[c]` here."""

    @abstractmethod
    def check_holds(self, other: Self, places: Array) -> None:
        """Raise if `other` cannot be subtracted."""

    @abstractmethod
    def signals(self, rows: Any, own: Own | None = None) -> tuple[Array, Array | None]:
        """Unweighted signals, shape (n_rows, n_signals, n_classes), and lengths if it has them."""

    def add_signals(self, rows: Any, own: Own | None, places: Array, out: Array) -> Array | None:
        """Add signal s to `out[:, :, places[s]]`, by row and class. Returns lengths, if any."""
        signals, lengths = self.signals(rows, own)
        _add_at(np.ascontiguousarray(signals.transpose(1, 0, 2)), places, out)
        return lengths

    def score(self, rows: Any, out: Array, own: Own | None = None) -> None:
        """Add each row's log likelihood under each class to `out`."""
        out += self.weights @ self.signals(rows, own)[0]

    def count_zeros(self, rows: Any, out: Array, own: Own | None = None) -> None:  # noqa: B027
        """With `alpha=0`: add to `out` the power of `alpha` with which each likelihood vanishes."""

    def needs_refit(self, rows: Any, own: Own) -> Array | None:
        """Which rows' left-out scores are only near those of a refit without the row."""
        return None

    @abstractmethod
    def state(self) -> State:
        """The statistics as named arrays."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Fill an empty family from `state`. Raises ValueError if the arrays do not fit."""


def take(rows: Any, chosen: Array) -> Any:
    """Some of a family's encoded rows."""
    return rows[chosen] if isinstance(rows, np.ndarray) else rows.take(chosen)


def class_sums(y: Array, weight: Array, n_classes: int) -> Array:
    """As `np.bincount`, which would hold the GIL and pass over `y` three times."""
    sums = np.zeros(n_classes)
    _class_sums(y, weight, sums)
    return sums


@kernel
def _class_sums(y: Array, weight: Array, sums: Array) -> None:
    for i in range(len(y)):
        sums[u64(y[i])] += weight[i]


@kernel
def _add_at(signals: Array, places: Array, out: Array) -> None:
    for first in range(0, len(out), 16):
        for s in range(len(signals)):
            for i in range(u64(first), u64(min(first + 16, len(out)))):
                for c in range(out.shape[1]):
                    out[i, c, u64(places[s])] += signals[s, i, c]
