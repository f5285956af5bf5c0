"""How often each feature was seen in each class."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array, offsets_of, with_room
from bayesic.families import cell_loops
from bayesic.families.family import ROUNDING, Own, State
from bayesic.text.bag import Bag
from bayesic.text.keys import distinct_numbers

# With more classes, most counts are zero and only the others are kept.
_DENSE_CLASSES = 4
_DENSE_CELLS = 1 << 23
SLICE = 1 << 16  # cells


class View(NamedTuple):
    """A copy of some features' counts. Entry r holds the cells `offsets[r]:offsets[r + 1]`.

    A class with no cell has a count of zero. A feature may have several entries, each without
    a different row's own contribution.
    """

    features: Array  # per entry
    totals: Array  # per entry: the sum of its counts
    offsets: Array
    entries: Array  # per cell
    classes: Array  # per cell
    counts: Array  # per cell
    own: Own | None  # per entry: the class and amount that were left out

    def removed(self) -> Any:
        """Per cell, the amount that was left out."""
        if self.own is None:
            return 0.0
        return self.own.weight[self.entries] * (self.own.y[self.entries] == self.classes)


class CountTable:
    """Counts by feature and class, which grow and shrink in place.

    With few classes they are a dense matrix. Otherwise each feature has a run of (class, count)
    cells that moves to the end when it outgrows its place, and becomes a full row once it is
    long enough to be slow to search.
    """

    def __init__(self, n_classes: int, n_features: int = 0, dense: bool = False) -> None:
        """Give `n_features` if it is fixed. `dense` suits features that all classes have."""
        self.n_classes, self.n_features = n_classes, 0
        self.class_totals = np.zeros(n_classes)
        small = 0 < n_features * n_classes <= _DENSE_CELLS
        self.dense = dense or small or n_classes <= _DENSE_CLASSES
        self._runs: Any = None if self.dense else np.zeros((0, 2), np.uint32)  # start, size
        self._classes = np.zeros(0, np.int32)
        self._counts = np.zeros(0)
        self._used = np.zeros(2, np.int64)  # cells, features with any count
        self._track_live = False
        self.reserve(n_features)

    @property
    def n_live(self) -> int:
        """How many features have any count."""
        if not self._track_live:
            self._used[1], self._track_live = np.count_nonzero(self.totals()), True
        return int(self._used[1])

    @property
    def n_cells(self) -> int:
        return self.n_features * self.n_classes if self.dense else int(self._used[0])

    def __getstate__(self) -> dict[str, Any]:
        """Without the room to grow."""
        runs = None if self._runs is None else self._runs[: self.n_features]
        cells = {"_counts": self._counts[: self.n_cells], "_classes": self._classes[: self.n_cells]}
        return self.__dict__ | cells | {"_runs": runs}

    def reserve(self, n_features: int) -> None:
        if n_features > self.n_features:
            self.n_features = n_features
            if self._runs is None:
                self._counts = with_room(self._counts, n_features * self.n_classes)
            else:
                self._runs = with_room(self._runs, n_features)

    def add(self, bag: Bag, y: Array, weight: Array) -> None:
        # Counting the live features afresh is quicker than following them through a large batch.
        self._track_live &= len(bag.ids) < max(self.n_cells // 32, 1024)
        row = done = 0
        while True:
            tables = self._runs, self._classes, self._counts, self.class_totals, self._used
            row, done = cell_loops.add(*bag, y, weight, row, done, self._track_live, *tables)
            if row == len(y):
                return
            room = len(self._counts) + 64 * self.n_classes
            if self._used[0] + self.n_classes >= 1 << 31:
                raise MemoryError("a column has over two billion counts")
            self._counts = with_room(self._counts, room)[: 1 << 31]
            self._classes = with_room(self._classes, len(self._counts))

    def add_cells(self, features: Array, classes: Array, counts: Array) -> None:
        """`features` may have several rows, which share `classes` and `counts`, and are known."""
        features = np.atleast_2d(features)
        if self.dense and not self._track_live and counts.min(initial=0) >= 0:
            cell_loops.add_dense(features, classes, counts, self._counts, self.class_totals)
        else:
            self.add(Bag.of_matrix(features.T), classes, counts)

    def cells(self, features: Array | None = None) -> tuple[Array, Array, Array]:
        """The features, classes and counts of the cells that are not zero, by feature."""
        features = self.features() if features is None else features
        n = self.offsets(features)[-1] + 1  # memory that stays untouched costs nothing
        out = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n)
        n = cell_loops.not_zero(
            self._runs, self._classes, self._counts, self.n_classes, features, *out
        )
        return out[0][:n], out[1][:n], out[2][:n]

    def features(self) -> Array:
        return np.arange(self.n_features, dtype=np.int32)

    def slices(self) -> list[Array]:
        """All features, in runs whose views are small enough to work on in the cache."""
        features = self.features()
        if self.n_cells <= SLICE:
            return [features]
        ends = self.offsets(features)
        return np.split(features, np.unique(ends.searchsorted(np.arange(SLICE, ends[-2], SLICE))))

    def offsets(self, features: Array) -> Array:
        """Where these features' cells are in a `View` of them."""
        if self._runs is None:
            return np.arange(0, (len(features) + 1) * self.n_classes, self.n_classes)
        return offsets_of(self._runs[features, 1])

    def totals(self) -> Array:
        """Each feature's count over all classes."""
        out = np.empty(self.n_features)
        cell_loops.sum_by_feature(self._runs, self._counts, self.n_classes, out)
        return out

    def sum_into(self, groups: Array, out: Array) -> None:
        """Add each feature's counts to its group's row of `out`."""
        cell_loops.sum_into(self._runs, self._classes, self._counts, groups, out)

    def matrix(self, features: Array | None = None) -> Array:
        """The counts of some or all features, shape (n_features, n_classes)."""
        view = self.view(features)
        if self.dense:
            return view.counts.reshape(-1, self.n_classes)
        matrix = np.zeros((len(view.features), self.n_classes))
        matrix[view.entries, view.classes] = view.counts
        return matrix

    def holds(self, features: Array, classes: Array, counts: Array) -> Array:
        """For each of some cells, which may repeat: is it here, and at least as large?"""
        at = np.empty(len(features), np.int64)
        cell_loops.places(self._runs, self._classes, self.n_classes, features, classes, at)
        found, which = distinct_numbers(at)
        held = np.where(found < 0, -1.0, self._counts.take(found) if len(self._counts) else 0.0)
        return (np.bincount(which, counts) * (1 - ROUNDING) <= held).take(which)

    def view(self, features: Array | None = None, own: Own | None = None) -> View:
        """The counts of some or all features, each less its amount in `own`."""
        features = self.features() if features is None else features
        n = (offsets := self.offsets(features))[-1]
        cells = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n)
        view = View(features, np.empty(len(features)), offsets, *cells, own)
        cell_loops.gather(self._runs, self._classes, self._counts, *(own or _NOTHING), *view[:-1])
        return view

    def view_for(self, bag: Bag, own: Own | None) -> tuple[View, Bag]:
        """The counts that scoring `bag` needs, and `bag` with entries in the place of features.

        With `own`, a row must hold each feature once.
        """
        n = len(bag.ids)
        recent = np.zeros(min(1 << n.bit_length(), 1 << 17), np.int32)
        features, local = np.empty(n, np.int32), np.empty(n, np.int32)
        left = Own(np.empty(n, np.int32), np.empty(n))
        n = cell_loops.entries(*bag, *(own or _NOTHING), recent, features, *left, local)
        view = self.view(features[:n], own and Own(left.y[:n], left.weight[:n]))
        return view, Bag(bag.offsets, local, bag.amounts)

    def state(self) -> State:
        features, classes, counts = self.cells()
        sizes = np.bincount(features, minlength=self.n_features)
        return {"sizes": sizes, "classes": classes, "counts": counts}

    def restore(self, state: State) -> None:
        sizes, classes = state["sizes"], state["classes"].astype(np.uint32)
        counts = state["counts"].astype(np.float64)
        fits = len(sizes) == self.n_features and sizes.sum() == len(classes) == len(counts)
        if not fits or (classes >= self.n_classes).any():
            raise ValueError("the counts do not match their features and classes")
        features = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        self.add_cells(features, classes.view(np.int32), counts)


_NOTHING = Own.nothing(0)
