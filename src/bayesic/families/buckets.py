"""Numeric columns' class counts on fine buckets, which do not depend on the rows' order."""

from __future__ import annotations

import numpy as np

from bayesic.arrays import Array, read_only, scratch
from bayesic.families.count_table import CountTable
from bayesic.families.family import State
from bayesic.kernels import bit_length, i64, kernel, u64
from bayesic.text.keys import BLOCK, NO_KEY, find_keys, new_seed

MOST_BUCKETS = 4096
# A wide table's columns share this many buckets, as long as each keeps two bits of mantissa.
_ALL_BUCKETS, _FEWEST_BUCKETS, _TWO_BITS = 1 << 19, 64, 50
_DENSE_CLASSES = 32
_TILE = 64


class Buckets:
    """A bucket is a float64 with its column's lowest `shifts` bits cleared.

    A shift is the smallest that leaves few enough buckets, and never shrinks. Each column has a
    row of `keys`, and a run of features in `table`: one for missing cells, then one for each key.
    """

    def __init__(self, n_columns: int, n_classes: int, table_width: int) -> None:
        self.shifts, self._seed = np.zeros(n_columns, np.int64), new_seed()
        self._most = min(max(_ALL_BUCKETS // table_width, _FEWEST_BUCKETS), MOST_BUCKETS)
        self._allocate(4, n_classes)

    def _allocate(self, room: int, n_classes: int) -> None:
        n = len(self.shifts)
        self.keys, self._sizes = np.full((n, room), NO_KEY), np.zeros(n, np.int64)
        self._slots = np.zeros((n, 1 << (3 * room).bit_length()), np.int32)
        self.table = CountTable(n_classes, n * (room + 1), dense=n_classes <= _DENSE_CLASSES)

    def add(self, rows: Array, first: int, y: Array, weight: Array) -> None:
        """Count the columns of `rows` that are these, from column `first` on."""
        shape = len(self.shifts), len(rows)
        bits = scratch("bits", shape[0] * shape[1], np.uint64)[: shape[0] * shape[1]].reshape(shape)
        _columns(read_only(rows), first, bits.view(np.float64), bits)
        features = self._features(bits, self.shifts)  # which may replace the table
        self.table.add_cells(features, y, weight)

    def merge(self, other: Buckets, places: Array, sign: float) -> None:
        features, classes, counts = other.table.cells()
        here = self._features(other._counted(), other.shifts).take(features)
        self.table.add_cells(here, places.take(classes), sign * counts)

    def lacking(self, other: Buckets, places: Array) -> int | None:
        """The first column in which `other` holds more of something than this does, if any."""
        features, classes, counts = other.table.cells()
        here = self._look_up(other._counted(), None, grow=False)[0].take(features)
        short = features[~self.table.holds(here, places.take(classes), counts)]
        lacks = other.shifts > self.shifts
        lacks[short // (other.keys.shape[1] + 1)] = True
        return int(lacks.argmax()) if lacks.any() else None

    def sizes(self) -> Array:
        """The weight of the rows in each feature, with a row for each column."""
        return self.table.totals().reshape(len(self.keys), -1)

    def _counted(self) -> Array:
        """Each feature's key, with none for a bucket whose rows were all taken back."""
        return np.where(self.sizes() > 0, _with_missing(self.keys), NO_KEY)

    def _features(self, bits: Array, shifts: Array) -> Array:
        """Number floats, a row of them for each column, that may have lost `shifts` bits."""
        features, full = self._look_up(bits, None, grow=True)
        if (columns := np.flatnonzero(full | (shifts > self.shifts))).size:
            self._look_up(bits, self._make_room(columns, bits, shifts), True, features)
        return features

    def _look_up(
        self, bits: Array, columns: Array | None, grow: bool, out: Array | None = None
    ) -> tuple[Array, Array]:
        """The features of some or all rows of `bits`, and which columns ran out of room."""
        out = np.empty(bits.shape, np.int32) if out is None else out
        columns = np.arange(len(bits)) if columns is None else columns
        full = np.zeros(len(bits), bool)
        spare = np.empty(bits.shape[1], np.uint64), np.empty(BLOCK, np.uint64)
        tables = self.shifts, self._sizes, self._slots, self.keys
        _number(bits, columns, grow, self._seed, self._most, *tables, *spare, out, full)
        return out, full

    def _make_room(self, columns: Array, bits: Array, shifts: Array) -> Array:
        """Coarsen these columns until `bits` fit. Returns the columns that were renumbered."""
        some = slice(None) if len(columns) == len(bits) else columns  # which spares a copy
        keys = np.hstack([self.keys[some], bits[some]])
        keys.sort()
        np.maximum(self.shifts, shifts, out=self.shifts)
        needed = _coarsen(keys, columns, self._most, np.empty(65, np.int64), self.shifts)
        room, table, old = self.keys.shape[1], self.table, _with_missing(self.keys)
        if grows := needed > room:
            columns = np.arange(len(bits))
        held = (columns[:, None] * (room + 1) + np.arange(room + 1)).astype(np.int32).ravel()
        features, classes, counts = table.cells(held)
        if grows:
            self._allocate(min(max(needed + needed // 4, 2 * room), MOST_BUCKETS), table.n_classes)
        else:
            table.add_cells(features, classes, -counts)
            self.keys[columns], self._sizes[columns], self._slots[columns] = NO_KEY, 0, 0
        if len(features):
            moved = self._look_up(old, columns, grow=True)[0].take(features)
            self.table.add_cells(moved, classes, counts)
        return columns

    def between(self, lower: Array, upper: Array, times: Array) -> Array:
        """Edges midway between pairs of buckets, of which each column has `times`."""
        if self.shifts.any():  # a bucket reaches from its value away from zero
            bits = ((1 << self.shifts) - 1).astype(np.uint64).repeat(times)
            lower = np.maximum(lower, (lower.view(np.uint64) | bits).view(np.float64))
            upper = np.minimum(upper, (upper.view(np.uint64) | bits).view(np.float64))
        middle = (lower + upper) / 2
        return np.where(middle < upper, middle, lower)

    def state(self) -> State:
        features, classes, counts = self.table.cells()
        values = _with_missing(self.keys).take(features).view(np.float64)
        sizes = np.bincount(features // (self.keys.shape[1] + 1), minlength=len(self.keys))
        cells = {"values": np.where(values == values, values, np.nan), "classes": classes}
        return {"shifts": self.shifts, "sizes": sizes, **cells, "counts": counts}

    def restore(self, state: State) -> None:
        values, sizes = state["values"].astype(np.float64), state["sizes"]
        classes, counts = state["classes"].astype(np.uint32), state["counts"].astype(np.float64)
        fits = sizes.sum() == len(values) == len(classes) == len(counts)
        if not fits or (classes >= self.table.n_classes).any() or (state["shifts"] > 52).any():
            raise ValueError("the buckets do not match their counts")
        self.shifts[:] = state["shifts"].astype(np.uint8)
        filled = np.arange(sizes.max()) < sizes[:, None]
        bits = np.full((len(self.shifts), filled.shape[1]), NO_KEY)
        bits[filled] = np.where(values == values, values.view(np.uint64), NO_KEY)
        features = self._features(bits, self.shifts)[filled]
        self.table.add_cells(features, classes.view(np.int32), counts)


def _with_missing(keys: Array) -> Array:
    return np.hstack([np.full((len(keys), 1), NO_KEY), keys])


@kernel
def _columns(X: Array, first: int, values: Array, bits: Array) -> None:
    """Transpose, with one pattern for zero and no key for missing. Both results share memory."""
    for top in range(0, len(X), _TILE):
        for j in range(len(bits)):
            for i in range(u64(top), u64(min(top + _TILE, len(X)))):
                x = np.float64(X[i, u64(first + j)])
                if x == x:
                    values[j, i] = x + 0.0
                else:
                    bits[j, i] = NO_KEY


@kernel
def _number(
    bits: Array,
    columns: Array,
    grow: bool,
    seed: int,
    most: int,
    shifts: Array,
    sizes: Array,
    slots: Array,
    keys: Array,
    wanted: Array,
    homes: Array,
    out: Array,
    full: Array,
) -> None:
    """A bucket that is not there, and is not to be added, gets the feature -1."""
    for j in columns:
        given, found, kept = bits[j], out[j], NO_KEY << u64(shifts[j])
        for i in range(len(given)):
            wanted[i] = given[i] if given[i] == NO_KEY else given[i] & kept
        held = keys[j, : most if shifts[j] < _TWO_BITS else MOST_BUCKETS]
        done, sizes[j] = find_keys(
            wanted, i64(0), grow, seed, sizes[j], slots[j], held, homes, found
        )
        full[j], first = done < len(given), j * (keys.shape[1] + 1) + 1
        for i in range(done):
            found[i] = first + found[i] if (found[i] >= 0) | (given[i] == NO_KEY) else -1


@kernel
def _coarsen(keys: Array, columns: Array, most: int, gaps: Array, shifts: Array) -> int:
    """Raise the columns' shifts to suit their sorted keys. Returns the most buckets left in one."""
    largest = 0
    for k, j in enumerate(columns):
        row = keys[k]
        n = len(row)
        while n and row[n - 1] == NO_KEY:
            n -= 1
        for shift in range(len(gaps)):
            gaps[shift] = 0
        # Neighbours stay apart for as long as the highest bit in which they differ is kept.
        for i in range(u64(1), u64(n)):
            gaps[bit_length(row[i] ^ row[i - u64(1)])] += 1
        for shift in range(len(gaps)):
            n -= gaps[shift]
            if shift >= shifts[j] and n <= (most if shift < _TWO_BITS else MOST_BUCKETS):
                break
        shifts[j], largest = shift, max(largest, n)
    return largest
