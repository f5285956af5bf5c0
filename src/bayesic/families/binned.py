"""Binned numbers, for columns of any shape: skewed, spiky or with several peaks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np

from bayesic import threads
from bayesic.arrays import Array, offsets_of
from bayesic.families.bins import Bins
from bayesic.families.buckets import Buckets
from bayesic.families.evidence import add_product
from bayesic.families.family import NeverLearned, Own, State
from bayesic.families.gaussian import StudentT
from bayesic.families.numbers import Numbers
from bayesic.families.overlap import MOST_COLUMNS, Overlap, Trends
from bayesic.text.bag import Bag

# So many columns are worked on together: their tables fit the processor's cache.
BLOCK_COLUMNS = 256


class Binned(Numbers):
    """Two signals a column, its shape and its trend, in that order; then one for their overlap.

    Unless the user asked for bins (`chosen`), a plain family scores by Student's t instead:
    a handful of values fills no bins.
    """

    kind = "binned"

    def __init__(
        self,
        positions: Sequence[int],
        names: Sequence[str],
        n_classes: int,
        chosen: bool = True,
    ) -> None:
        n = len(positions)
        self.chosen, self.n_joint = chosen, int(1 < n <= MOST_COLUMNS)
        self.overlap: Overlap | None = None  # it comes from the tuning, as the weights do
        self._unit = 1.0
        self.blocks = [
            Buckets(min(BLOCK_COLUMNS, n - j), n_classes, n) for j in range(0, n, BLOCK_COLUMNS)
        ]
        super().__init__(positions, names, n_classes)
        self.changed()

    def start(self, share: float, plain: bool) -> Array:
        each = np.tile([1.0, 0.0] if plain else [share / 2] * 2, len(self.names))
        return np.append(each, [0.0] * self.n_joint)

    def changed(self) -> None:
        self._bins: Bins | None = None
        self._trends: Trends | None = None
        self._evidence: Array | None = None
        self._student: StudentT | None = None

    def count_in(self, unit: float) -> None:
        """Smooth as if this much weight were one row."""
        if unit != self._unit:
            self._unit = unit
            self.changed()

    def weigh(self, weights: Array, power: float, plain: bool) -> None:
        derived = self._bins, self._trends
        super().weigh(weights, power, plain)
        self._bins, self._trends = derived  # they follow the counts alone

    def add(self, rows: Array, y: Array, weight: Array) -> None:
        def add(k: int) -> None:
            self.blocks[k].add(rows, k * BLOCK_COLUMNS, y, weight)

        threads.deal(add, range(len(self.blocks)), rows.size, self.n_jobs)
        self.changed()

    def merge(self, other: Self, places: Array, sign: float = 1.0) -> None:
        for mine, theirs in zip(self.blocks, other.blocks, strict=True):
            mine.merge(theirs, places, sign)
        self.changed()

    def check_holds(self, other: Self, places: Array) -> None:
        for k, (mine, theirs) in enumerate(zip(self.blocks, other.blocks, strict=True)):
            if (j := mine.lacking(theirs, places)) is not None:
                raise NeverLearned(f"some numbers of column {self.names[k * BLOCK_COLUMNS + j]!r}")

    @property
    def shifts(self) -> list[int]:
        """How many low bits each column's numbers have lost."""
        return [shift for block in self.blocks for shift in block.shifts.tolist()]

    def bins(self) -> Bins:
        with threads.building:
            if self._bins is None:
                self._bins = Bins.of(self.blocks, self.n_jobs, self._unit)
        return self._bins

    def trends(self) -> Trends:
        if self._trends is None:
            self._trends = Trends(self.bins())
        return self._trends

    def scatter(self, rows: Array, y: Array, weight: Array) -> Array:
        """What these learned rows add to an `Overlap`."""
        return self.trends().scatter(self.bins().grid.locate(rows), rows == rows, y, weight)

    def stand_in(self) -> StudentT | None:
        """The family that scores in this one's place, if any."""
        if self.chosen or not self.plain:
            return None
        if self._student is None:
            cells, student = self.state(), StudentT(self.positions, self.names, self.n_classes)
            ends = offsets_of(cells["sizes"])
            for j, name in enumerate(self.names):
                part, one = slice(ends[j], ends[j + 1]), StudentT([0], [name], self.n_classes)
                one.add(cells["values"][part, None], cells["classes"][part], cells["counts"][part])
                student.sums[:, :, j] = one.sums[:, :, 0]
            self._student = student
        return self._student

    def add_signals(self, rows: Array, own: Own | None, places: Array, out: Array) -> None:
        if student := self.stand_in():
            student.add_signals(rows, own, places[: 2 * len(self.names) : 2].copy(), out)
            return
        cells = self.bins().grid.locate(rows)
        self.bins().add_signals(cells, own or Own.nothing(len(rows)), places, out)
        if self.overlap:
            present = (rows == rows) + 0.0
            out[:, :, places[-1]] += self.overlap.signal(self.trends(), cells, present, own)

    def signals(self, rows: Array, own: Own | None = None) -> tuple[Array, None]:
        out = np.zeros((len(rows), self.n_classes, len(self.weights)))
        self.add_signals(rows, own, np.arange(out.shape[2]), out)
        return out.transpose(0, 2, 1), None

    def bin_evidence(self, joint: bool = True) -> Array:
        """Each bin's weighted signals, shape (n_bins, n_classes)."""
        bins = self.bins()
        table = bins.evidence(self.weights[: 2 * len(self.names)].reshape(-1, 2))
        if joint and self.overlap and self.weights[-1]:
            trends, columns = self.trends(), bins.columns
            slopes = self.weights[-1] * self.overlap.slopes(trends)
            shared = (trends.scores[:, None] - trends.means.T[columns] / 2) * slopes.T[columns]
            shared[bins.grid.bin_offsets[:-1]] = 0  # missing cells have none
            table += shared
        return table

    def _table(self) -> Array:
        with threads.building:
            if self._evidence is None:
                self._evidence = self.bin_evidence()
        return self._evidence

    def cells(self, rows: Array) -> Array:
        if student := self.stand_in():
            return student.cells(rows)
        return self._table().take(self.bins().grid.locate(rows), 0)

    def score(self, rows: Array, out: Array, own: Own | None = None) -> None:
        if own is not None or self.stand_in():
            return super().score(rows, out, own)
        grid, step = self.bins().grid, max(BLOCK_COLUMNS, (1 << 16) // max(len(rows), 1))
        for first in range(0, rows.shape[1], step):
            cells = grid.locate(rows, slice(first, first + step))
            add_product(Bag.of_matrix(cells), self._table(), out)
        return None

    def needs_refit(self, rows: Array, own: Own) -> Array | None:
        # Without a row, the edges and the smoothing may be others.
        return None if self.stand_in() else np.ones(len(rows), bool)

    def state(self) -> State:
        parts = [block.state() for block in self.blocks]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def restore(self, state: State) -> None:
        if not len(state["sizes"]) == len(state["shifts"]) == len(self.names):
            raise ValueError("the buckets do not match their columns")
        ends = offsets_of(state["sizes"])
        for first, block in zip(range(0, len(self.names), BLOCK_COLUMNS), self.blocks, strict=True):
            columns = slice(first, first + len(block.shifts))
            cells = slice(ends[columns.start], ends[columns.stop])
            parts = {name: state[name][cells] for name in ("values", "classes", "counts")}
            block.restore(parts | {name: state[name][columns] for name in ("shifts", "sizes")})
        self.changed()
