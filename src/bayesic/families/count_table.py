"""How often each feature was seen in each class."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array, offsets_of, with_room
from bayesic.families.family import Own, State
from bayesic.kernels import i64, inline, kernel, prefetch, u64
from bayesic.text.bag import Bag
from bayesic.text.vocabulary import distinct_numbers

# With more classes, most counts are zero and only the others are kept.
_DENSE_CLASSES = 4
_DENSE_CELLS = 1 << 23
# Fractional weights leave a remainder of about this share when they are taken back.
ROUNDING = 1e-9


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
            row, done = _add(*bag, y, weight, row, done, self._track_live, *tables)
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
            _add_cells(features, classes, counts, self._counts, self.class_totals)
        else:
            offsets = np.arange(0, features.size + 1, len(features))
            self.add(Bag(offsets, features.T.ravel()), classes, counts)

    def cells(self, features: Array | None = None) -> tuple[Array, Array, Array]:
        """The features, classes and counts of the cells that are not zero, by feature."""
        features = self.features() if features is None else features
        n = self.offsets(features)[-1] + 1  # memory that stays untouched costs nothing
        out = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n)
        n = _filled(self._runs, self._classes, self._counts, self.n_classes, features, *out)
        return out[0][:n], out[1][:n], out[2][:n]

    def features(self) -> Array:
        return np.arange(self.n_features, dtype=np.int32)

    def offsets(self, features: Array) -> Array:
        """Where these features' cells are in a `View` of them."""
        if self._runs is None:
            return np.arange(0, (len(features) + 1) * self.n_classes, self.n_classes)
        return offsets_of(self._runs[features, 1])

    def totals(self) -> Array:
        """Each feature's count over all classes."""
        out = np.empty(self.n_features)
        _totals(self._runs, self._counts, self.n_classes, out)
        return out

    def sum_into(self, groups: Array, out: Array) -> None:
        """Add each feature's counts to its group's row of `out`."""
        _sum_into(self._runs, self._classes, self._counts, groups, out)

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
        _places(self._runs, self._classes, self.n_classes, features, classes, at)
        found, which = distinct_numbers(at)
        held = np.where(found < 0, -1.0, self._counts.take(found) if len(self._counts) else 0.0)
        return (np.bincount(which, counts) * (1 - ROUNDING) <= held).take(which)

    def view(self, features: Array | None = None, own: Own | None = None) -> View:
        """The counts of some or all features, each less its amount in `own`."""
        features = self.features() if features is None else features
        n = (offsets := self.offsets(features))[-1]
        cells = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n)
        view = View(features, np.empty(len(features)), offsets, *cells, own)
        _gather(self._runs, self._classes, self._counts, *(own or _NOTHING), *view[:-1])
        return view

    def view_for(self, bag: Bag, own: Own | None) -> tuple[View, Bag]:
        """The counts that scoring `bag` needs, and `bag` with entries in the place of features.

        With `own`, a row must hold each feature once.
        """
        n = len(bag.ids)
        recent = np.zeros(min(1 << n.bit_length(), 1 << 17), np.int32)
        features, local = np.empty(n, np.int32), np.empty(n, np.int32)
        left = Own(np.empty(n, np.int32), np.empty(n))
        n = _entries(*bag, *(own or _NOTHING), recent, features, *left, local)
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


@inline
def _less(count: float, amount: float) -> float:
    left = count - amount
    return left if left > ROUNDING * amount else 0.0


@inline
def _cell(
    feature: int, c: int, width: int, runs: Array, classes: Array, counts: Array, used: Array
) -> int:
    """Find or make the feature's cell for class `c`. There is room for `width` more cells."""
    start, size = i64(runs[feature, 0]), i64(runs[feature, 1])
    for at in range(start + size - 1, start - 1, -1):
        if classes[u64(at)] == c:
            return at
    if size & (size - 1) == 0:  # a run has room for a power of two
        end, full = used[0], size >= max(8, width // 8) or 2 * size >= width
        for k in range(width if full else 0):
            classes[u64(end + k)] = k
        for k in range(size):
            to = u64(end + (classes[u64(start + k)] if full else k))
            classes[to], counts[to] = classes[u64(start + k)], counts[u64(start + k)]
        runs[feature, 0] = start = end
        used[0] += width if full else max(1, 2 * size)
        if full:
            runs[feature, 1] = width
            return start + c  # type: ignore[no-any-return]
    classes[u64(start + size)] = c
    runs[feature, 1] = size + 1
    return start + size  # type: ignore[no-any-return]


@kernel
def _add(
    offsets: Array,
    ids: Array,
    amounts: Array | None,
    y: Array,
    weight: Array,
    first_row: int,
    first: int,
    track_live: bool,
    runs: Array | None,
    classes: Array,
    counts: Array,
    totals: Array,
    used: Array,
) -> tuple[int, int]:
    """Count from entry `first` on, until the cells run out. Returns the row and entry reached."""
    width, fetch_until = len(totals), len(ids) - 24 if used[0] > 1 << 19 else 0
    for row in range(first_row, len(y)):
        c, row_weight, added, stop = i64(y[row]), weight[row], 0.0, -1
        # Only a count that starts or may end at zero needs more than an addition.
        usual_above = math.inf if row_weight < 0 else 0.0 if track_live else -1.0
        for t in range(max(first, offsets[row]), offsets[row + 1]):
            feature = i64(ids[u64(t)])
            if runs is not None and t < fetch_until:
                prefetch(runs, 2 * i64(ids[u64(t + 24)]))
                soon = i64(runs[u64(max(ids[u64(t + 12)], 0)), 0])
                prefetch(classes, soon)
                prefetch(counts, soon)
            if feature < 0:
                continue
            if runs is None:
                at = feature * width + c
            elif runs[u64(feature), 1] == width:
                at = i64(runs[u64(feature), 0]) + c
            elif used[0] + width <= len(counts):
                at = _cell(u64(feature), c, width, runs, classes, counts, used)
            else:
                stop = t
                break
            amount = row_weight if amounts is None else row_weight * amounts[u64(t)]
            old = counts[u64(at)]
            if old > usual_above:
                counts[u64(at)] = old + amount
                added += amount
                continue
            counts[u64(at)] = new = _less(old, -amount)
            added += new - old
            if track_live and (old == 0) != (new == 0):
                (start, size), filled = _run(runs, feature, width), 0
                for k in range(start, start + size):
                    filled += counts[u64(k)] != 0
                    if filled > 4:
                        break
                used[1] += (filled == 1) if old == 0 else -i64(filled == 0)
        totals[c] = _less(totals[c], -added)
        if stop >= 0:
            return row, stop
    return len(y), 0


@kernel
def _add_cells(features: Array, y: Array, amounts: Array, counts: Array, totals: Array) -> None:
    for j in range(len(features)):
        for i in range(len(y)):
            if features[j, i] >= 0:
                counts[u64(i64(features[j, i]) * len(totals) + y[i])] += amounts[i]
    for i in range(len(y)):
        totals[u64(y[i])] += len(features) * amounts[i] * (features[0, i] >= 0)


@inline
def _run(runs: Array | None, feature: int, width: int) -> tuple[int, int]:
    """Where a feature's cells start, and how many there are."""
    if runs is None:
        return i64(feature) * width, width
    return i64(runs[u64(feature), 0]), i64(runs[u64(feature), 1])


@kernel
def _filled(
    runs: Array | None,
    classes: Array,
    counts: Array,
    width: int,
    features: Array,
    out_features: Array,
    out_classes: Array,
    out_counts: Array,
) -> int:
    n = 0
    for i in range(len(features)):
        start, size = _run(runs, features[i], width)
        for k in range(size):
            out_features[u64(n)], out_counts[u64(n)] = features[i], counts[u64(start + k)]
            out_classes[u64(n)] = k if runs is None else classes[u64(start + k)]
            n += counts[u64(start + k)] != 0
    return n


@kernel
def _places(
    runs: Array | None, classes: Array, width: int, features: Array, y: Array, out: Array
) -> None:
    """Where each feature's cell for its class is, or -1."""
    for i in range(len(features)):
        start, size = _run(runs, features[i], width) if features[i] >= 0 else (0, 0)
        out[i] = start + y[i] if size == width else -1
        for k in range(start, start + size if size < width else start):
            if classes[k] == y[i]:
                out[i] = k


@kernel
def _totals(runs: Array | None, counts: Array, width: int, out: Array) -> None:
    for feature in range(len(out)):
        (start, size), total = _run(runs, feature, width), 0.0
        for k in range(size):
            total += counts[u64(start + k)]
        out[feature] = total


@kernel
def _sum_into(runs: Array | None, classes: Array, counts: Array, groups: Array, out: Array) -> None:
    for feature in range(len(groups)):
        (start, size), row = _run(runs, feature, out.shape[1]), out[u64(groups[feature])]
        for k in range(size):
            row[u64(k if runs is None else classes[u64(start + k)])] += counts[u64(start + k)]


@kernel
def _gather(
    runs: Array | None,
    classes: Array,
    counts: Array,
    own_class: Array,
    own_amount: Array,
    features: Array,
    totals: Array,
    offsets: Array,
    out_entries: Array,
    out_classes: Array,
    out_counts: Array,
) -> None:
    for entry in range(len(features)):
        to, size = offsets[entry], offsets[entry + 1] - offsets[entry]
        start = _run(runs, features[entry], size)[0]
        own = own_class[entry] if len(own_class) else -1
        total = 0.0
        for k in range(size):
            c = k if runs is None else classes[u64(start + k)]
            count = counts[u64(start + k)]
            if c == own:
                count = _less(count, own_amount[entry])
            out_entries[u64(to + k)], out_classes[u64(to + k)] = entry, c
            out_counts[u64(to + k)] = count
            total += count
        totals[entry] = total


@kernel
def _entries(
    offsets: Array,
    ids: Array,
    amounts: Array | None,
    y: Array,
    weight: Array,
    recent: Array,
    features: Array,
    own_class: Array,
    own_amount: Array,
    local: Array,
) -> int:
    """Give each (feature, own class, own amount) an entry, shared with a recent equal one."""
    n, mask = 0, u64(len(recent) - 1)
    for row in range(len(offsets) - 1):
        c, row_weight = (y[row], weight[row]) if len(y) else (0, 0.0)
        for t in range(offsets[row], offsets[row + 1]):
            feature = ids[u64(t)]
            entry = -1
            if feature >= 0:
                amount = row_weight if amounts is None else row_weight * amounts[u64(t)]
                slot = u64(feature + 40503 * c + 30011 * i64(min(amount, 1e9))) & mask
                entry = i64(recent[slot]) - 1
                at = u64(max(entry, 0))
                same = (features[at] == feature) & (own_class[at] == c) & (own_amount[at] == amount)
                if (entry < 0) | (not same):
                    features[u64(n)], own_class[u64(n)], own_amount[u64(n)] = feature, c, amount
                    entry = n
                    n += 1
                    recent[slot] = n
            local[u64(t)] = entry
    return n
