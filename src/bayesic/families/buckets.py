"""One numeric column's class counts on fine buckets, which do not depend on the rows' order."""

from __future__ import annotations

import numpy as np

from bayesic.arrays import Array
from bayesic.families.count_table import CountTable
from bayesic.families.family import State
from bayesic.text.vocabulary import KeyTable

MOST_BUCKETS = 4096


class Buckets:
    """A bucket is a float64 with its lowest `shift` bits cleared, or NaN for missing cells.

    `shift` is the smallest that leaves at most `MOST_BUCKETS`. It never shrinks.
    """

    def __init__(self, n_classes: int, shift: int = 0) -> None:
        self._clear(n_classes, shift)

    def _clear(self, n_classes: int, shift: int) -> None:
        self.shift, self.keys = shift, KeyTable()
        self.table = CountTable(n_classes, most=MOST_BUCKETS)

    def _truncate(self, bits: Array) -> Array:
        return bits & ~np.uint64((1 << self.shift) - 1) if self.shift else bits

    def cells(self) -> tuple[Array, Array, Array]:
        """The bits, classes and counts of the cells that are not zero."""
        features, classes, counts = self.table.cells()
        return self.keys.keys[features], classes, counts

    def add(self, bits: Array, y: Array, weight: Array, shift: int = 0) -> None:
        """Count floats, given as their bits, which may already have lost `shift` of them."""
        keys = self._truncate(bits)
        if shift > self.shift or self.keys.size + len(keys) > MOST_BUCKETS:
            ids = self.keys.ids(keys)
            new = (ids < 0).nonzero()[0]
            if shift > self.shift or self.keys.size + len(new) > MOST_BUCKETS:
                self._coarsen(keys[new], shift)
                ids = self._ids(bits)
            elif len(new):
                ids[new] = self._ids(keys[new])
        else:
            ids = self._ids(keys)
        self.table.add_cells(ids, y, weight)

    def _ids(self, bits: Array) -> Array:
        if not self.keys.size:
            self.keys.reserve(min(len(bits), 512))
        ids = self.keys.ids(self._truncate(bits), grow=True)
        self.table.reserve(self.keys.size)
        return ids

    def _coarsen(self, new: Array, shift: int) -> None:
        keys = np.sort(np.concatenate([self.keys.keys, new]))
        # Neighbours stay apart for as long as the highest bit in which they differ is kept.
        gaps = keys[1:] ^ keys[:-1]
        gaps = gaps[gaps > 0]
        if len(gaps) >= MOST_BUCKETS:
            shift = max(shift, int(np.partition(gaps, -MOST_BUCKETS)[-MOST_BUCKETS]).bit_length())
        if shift > self.shift:
            bits, classes, counts = self.cells()
            self._clear(self.table.n_classes, shift)
            self.table.add_cells(self._ids(bits), classes, counts)

    def holds(self, other: Buckets, places: Array) -> bool:
        bits, classes, counts = other.cells()
        ids = self.keys.ids(self._truncate(bits))
        return other.shift <= self.shift and self.table.holds(ids, places[classes], counts)

    def between(self, lower: Array, upper: Array) -> Array:
        """Edges midway between pairs of buckets, each at least all of one and below the other."""
        if self.shift:  # a bucket reaches from its value away from zero
            bits = np.uint64((1 << self.shift) - 1)
            lower = np.maximum(lower, (lower.view(np.uint64) | bits).view(np.float64))
            upper = np.minimum(upper, (upper.view(np.uint64) | bits).view(np.float64))
        middle = (lower + upper) / 2
        return np.where(middle < upper, middle, lower)


def pack(columns: list[Buckets]) -> State:
    cells = [column.cells() for column in columns]
    bits, classes, counts = (np.concatenate(part) for part in zip(*cells, strict=True))
    return {
        "shifts": np.array([column.shift for column in columns]),
        "sizes": np.array([len(part[0]) for part in cells]),
        "values": bits.view(np.float64),
        "classes": classes,
        "counts": counts,
    }


def unpack(state: State, n_classes: int) -> list[Buckets]:
    bits = state["values"].astype(np.float64).view(np.uint64)
    classes, counts = state["classes"].astype(np.uint32), state["counts"].astype(np.float64)
    fits = state["sizes"].sum() == len(bits) == len(classes) == len(counts)
    if not fits or (classes >= n_classes).any() or (state["shifts"] > 52).any():
        raise ValueError("the buckets do not match their counts")
    columns, start = [], 0
    for shift, size in zip(state["shifts"].tolist(), state["sizes"].tolist(), strict=True):
        part = slice(start, start := start + size)
        columns.append(Buckets(n_classes, shift))
        columns[-1].add(bits[part], classes[part].view(np.int32), counts[part])
    return columns
