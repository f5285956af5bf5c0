"""Binned numbers, for columns of any shape: skewed, spiky or with several peaks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bayesic.arrays import Array, offsets_of, read_only
from bayesic.families import buckets
from bayesic.families.bins import Bins
from bayesic.families.evidence import Evidence, add_evidence
from bayesic.families.family import NeverLearned, Own, State
from bayesic.families.gaussian import StudentT
from bayesic.families.numbers import Numbers
from bayesic.families.overlap import MOST_COLUMNS, Overlap, Trends
from bayesic.kernels import inline, kernel, u64
from bayesic.lanes import LANES, count_below, load
from bayesic.threads import building

_TILE = 64


class Grid(NamedTuple):
    """The bins of several columns, numbered on from one column to the next."""

    # For each column: every 16th edge, then all of them in rows of 16, padded with infinity.
    trees: Array
    bin_offsets: Array

    @classmethod
    def of(cls, edges: Sequence[Array]) -> Grid:
        """Each column has at most 255 edges."""
        sizes = np.array([len(column) for column in edges])
        padded = np.full((len(edges), sizes.max() // 16 * 16 + 16), np.inf)
        padded[np.arange(padded.shape[1]) < sizes[:, None]] = np.concatenate(edges)
        tops = np.full((len(edges), 16), np.inf)
        tops[:, : padded.shape[1] // 16] = padded[:, 15::16]
        return cls(np.hstack([tops, padded]).reshape(len(edges), -1, 16), offsets_of(sizes + 2))

    def locate(self, rows: Array) -> Array:
        """Each cell's bin, shape (n_rows, n_columns)."""
        out = np.empty(rows.shape, np.int32)
        _locate(read_only(rows), *self, out)
        return out


class Binned(Numbers):
    """Two signals a column, its shape and its trend, in that order; then one for their overlap.

    Unless the user asked for bins (`chosen`), a plain family scores by Student's t instead:
    a handful of values fills no bins.
    """

    kind = "binned"

    def __init__(
        self, positions: Sequence[int], names: Sequence[str], n_classes: int, chosen: bool = True
    ) -> None:
        self.chosen, self.n_joint = chosen, int(1 < len(positions) <= MOST_COLUMNS)
        self.overlap: Overlap | None = None  # it comes from the tuning, as the weights do
        self.columns = [buckets.Buckets(n_classes) for _ in positions]
        super().__init__(positions, names, n_classes)
        self.changed()

    def start(self, share: float, plain: bool) -> Array:
        each = [1.0, 0.0] if plain else [share / 2] * 2
        return np.array(each * len(self.names) + [0.0] * self.n_joint)

    def changed(self) -> None:
        self._bins: Any = None
        self._trends: Trends | None = None
        self._evidence: Any = None

    def weigh(self, weights: Array, power: float, plain: bool) -> None:
        derived = self._bins, self._trends
        super().weigh(weights, power, plain)
        self._bins, self._trends = derived  # they follow the counts alone

    def add(self, rows: Array, y: Array, weight: Array) -> None:
        columns = np.empty(rows.shape[::-1])
        _columns(read_only(rows), columns)
        for column, bits in zip(self.columns, columns.view(np.uint64), strict=True):
            column.add(bits, y, weight)
        self.changed()

    def merge(self, other: Self, places: Array, sign: float = 1.0) -> None:
        for mine, theirs in zip(self.columns, other.columns, strict=True):
            bits, classes, counts = theirs.cells()
            mine.add(bits, places[classes], sign * counts, theirs.shift)
        self.changed()

    def check_holds(self, other: Self, places: Array) -> None:
        for name, mine, theirs in zip(self.names, self.columns, other.columns, strict=True):
            if not mine.holds(theirs, places):
                raise NeverLearned(f"some numbers of column {name!r}")

    def bins(self) -> tuple[list[Bins], Grid]:
        with building:
            if self._bins is None:
                bins = [Bins(column) for column in self.columns]
                self._bins = bins, Grid.of([column.edges for column in bins])
        return self._bins  # type: ignore[no-any-return]

    def trends(self) -> Trends:
        if self._trends is None:
            self._trends = Trends(self.bins()[0])
        return self._trends

    def scatter(self, rows: Array, y: Array, weight: Array) -> Array:
        """What these learned rows add to an `Overlap`."""
        return self.trends().scatter(self.bins()[1].locate(rows), rows == rows, y, weight)

    def stand_in(self) -> StudentT | None:
        """The family that scores in this one's place, if any."""
        if self.chosen or not self.plain:
            return None
        if self._evidence is None:
            student = StudentT(self.positions, self.names, self.n_classes)
            for j, column in enumerate(self.columns):
                bits, classes, counts = column.cells()
                one = StudentT([0], self.names[j : j + 1], self.n_classes)
                one.add(bits.view(np.float64)[:, None], classes, counts)
                student.sums[:, :, j] = one.sums[:, :, 0]
            self._evidence = student
        return self._evidence  # type: ignore[no-any-return]

    def signals(self, rows: Array, own: Own | None = None) -> tuple[Array, None]:
        out = np.zeros((len(self.weights), len(rows), self.n_classes))
        by_column = out[: 2 * len(self.columns)].reshape(len(self.columns), 2, *out.shape[1:])
        if student := self.stand_in():
            by_column[:, 0] = student.signals(rows, own)[0].transpose(1, 0, 2)
        else:
            columns, grid = self.bins()
            cells = grid.locate(rows)
            located = np.subtract(cells.T, grid.bin_offsets[:-1, None], dtype=np.int32, order="C")
            for column, bins, signals in zip(columns, located, by_column, strict=True):
                signals[:] = column.signals(bins, own)
            if self.overlap:
                out[-1] = self.overlap.signal(self.trends(), cells, (rows == rows) + 0.0, own)
        return out.transpose(1, 0, 2), None

    def column_weights(self) -> Array:
        """Each column's weights for shape and trend."""
        return self.weights[: 2 * len(self.columns)].reshape(-1, 2)

    def bin_evidence(self, joint: bool = True) -> list[Array]:
        """For each column, its bins' weighted signals, shape (n_bins, n_classes)."""
        signals = (column.signals() for column in self.bins()[0])
        weighted = zip(signals, self.column_weights().tolist(), strict=True)
        tables = [shape * a + trend * b for (shape, trend), (a, b) in weighted]
        if joint and self.overlap and self.weights[-1]:
            trends, starts = self.trends(), self.bins()[1].bin_offsets
            slopes = self.weights[-1] * self.overlap.slopes(trends)
            for j, table in enumerate(tables):
                scores = trends.scores[starts[j] + 1 : starts[j + 1], None]
                table[1:] += (scores - trends.means[:, j] / 2) * slopes[:, j]
        return tables

    def score(self, rows: Array, out: Array, own: Own | None = None) -> None:
        if own is not None or self.stand_in():
            return super().score(rows, out, own)
        with building:
            if self._evidence is None:
                gain = np.concatenate(self.bin_evidence()).ravel()
                self._evidence = Evidence(None, np.zeros(0, np.int32), gain)
        evidence: Evidence = self._evidence
        offsets = np.arange(0, rows.size + 1, rows.shape[1])
        nothing, lengths = np.zeros((1, self.n_classes)), np.zeros(len(out))
        bins = self.bins()[1].locate(rows).ravel()
        return add_evidence(offsets, bins, None, *evidence, nothing, out, lengths)

    def needs_refit(self, rows: Array, own: Own) -> Array | None:
        # Without a row, the edges and the smoothing may be others.
        return None if self.stand_in() else np.ones(len(rows), bool)

    def state(self) -> State:
        return buckets.pack(self.columns)

    def restore(self, state: State) -> None:
        columns = buckets.unpack(state, self.n_classes)
        if len(columns) != len(self.columns):
            raise ValueError("the buckets do not match their columns")
        self.columns = columns
        self.changed()


@kernel
def _columns(X: Array, out: Array) -> None:
    """Transpose, with one bit pattern for zero and one for missing."""
    for first in range(0, len(X), _TILE):
        for j in range(X.shape[1]):
            for i in range(first, min(first + _TILE, len(X))):
                x = np.float64(X[u64(i), j])
                out[j, u64(i)] = x + 0.0 if x == x else np.nan


@inline
def _below(edges: Array, x: float) -> int:
    return count_below(load(edges, 0), x) + count_below(load(edges, LANES), x)  # type: ignore[no-any-return]


@kernel
def _locate(X: Array, trees: Array, bin_offsets: Array, out: Array) -> None:
    for first in range(0, len(X), _TILE):
        for j in range(X.shape[1]):
            tree = trees[j]
            for i in range(u64(first), u64(min(first + _TILE, len(X)))):
                x = np.float64(X[i, j])
                row = _below(tree[0], x)
                out[i, j] = bin_offsets[j] + (x == x) + 16 * row + _below(tree[u64(row + 1)], x)
