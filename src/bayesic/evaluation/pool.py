"""The few rows from which the tuning of every split draws its sample."""

from __future__ import annotations

import numpy as np

from bayesic.arrays import Array, offsets_of
from bayesic.evaluation.rows import StoredRows
from bayesic.evaluation.spool import Spool
from bayesic.model.data import Batch
from bayesic.model.sample import Sample
from bayesic.sources.table import Table
from bayesic.text.keys import KeyTable

# For each class, the pool holds so many times the rows of a sample of all rows, and so many more.
_TIMES, _SPARE = 2, 12
_NO_LIMIT = np.uint64(2**64 - 1)


class Pool:
    """A `Sample` keeps each class's distinct rows of lowest hash. This keeps more of them.

    A split then finds its own sample here, without a pass over all the rows.
    """

    def __init__(self, rows: StoredRows, size: int, seed: int) -> None:
        self._classes, self._size = rows.classes, size
        self._limits = np.full(len(rows.classes), _NO_LIMIT)
        self._gather(rows, self._find_limits(rows, seed))

    def _find_limits(self, rows: StoredRows, seed: int) -> Spool[Array]:
        """Set each class's highest hash. Returns the hashes of all rows."""
        found, sample = Spool[Array](spill=True), Sample(rows.schema, self._size, seed)
        kept, y, n_distinct = np.zeros(0, np.uint64), np.zeros(0, np.int32), 0
        for block, table in zip(rows.blocks, rows.tables, strict=True):
            hashes = sample.hashes(table, rows.classes, block.y)[0]
            found.append(hashes, hashes.nbytes)
            low = hashes <= self._limits.take(block.y)
            kept, y = np.append(kept, hashes[low]), np.append(y, block.y[low])
            if len(kept) > 2 * n_distinct or block.number == len(rows.blocks) - 1:
                kept, y = self._trim(kept, y)
                n_distinct = len(kept)
        return found

    def _trim(self, hashes: Array, y: Array) -> tuple[Array, Array]:
        keys = KeyTable()
        firsts = _firsts(keys.ids(hashes, grow=True), 0)
        hashes, y = hashes[firsts], y[firsts]
        sizes = np.bincount(y, minlength=len(self._classes))
        most = _TIMES * self._level(sizes) + _SPARE
        if (full := np.flatnonzero(sizes > most)).size:
            order = np.argsort(hashes)
            order = order[np.argsort(y[order].astype(np.uint16), kind="stable")]
            self._limits[full] = hashes[order[offsets_of(sizes)[full] + most - 1]]
        low = hashes <= self._limits.take(y)
        return hashes[low], y[low]

    def _level(self, sizes: Array) -> int:
        """The most rows of one class in a sample, given how many distinct rows each class has."""
        up_to = np.cumsum(len(sizes) - np.cumsum(np.bincount(sizes)))
        return int(np.searchsorted(up_to, self._size, "right"))

    def _gather(self, rows: StoredRows, hashes: Spool[Array]) -> None:
        """Copy each distinct row within the limits, and note where it occurs."""
        keys, tables, y = KeyTable(), [], []
        self._occurrences: Spool[tuple[Array, Array]] = Spool(spill=True)
        for block, found in zip(rows.blocks, hashes, strict=True):
            low, before = np.flatnonzero(found <= self._limits.take(block.y)), keys.size
            ids = keys.ids(found[low], grow=True)
            self._occurrences.append((block.slots[low], ids), 12 * len(ids))
            if len(new := low[_firsts(ids, before)]):
                tables.append(rows.tables[block.number].take(new))
                y.append(block.y[new])
        self._table, self._y = Table.join(tables), np.concatenate(y)

    def training(self, times: Array) -> Batch | None:
        """Rows that give the sample of a split's training rows. None if it holds out too many."""
        weight = np.zeros(len(self._y))
        for slots, ids in self._occurrences:
            np.add.at(weight, ids, times[slots] + 0.0)
        kept = np.flatnonzero(weight)
        sizes = np.bincount(self._y[kept], minlength=len(self._classes))
        if (sizes[self._limits < _NO_LIMIT] <= self._level(sizes)).any():
            return None
        return Batch(self._table.take(kept), self._classes, self._y[kept], weight[kept])


def _firsts(ids: Array, n_before: int) -> Array:
    """Where each new id first occurs. Ids are given out in order, from `n_before` on."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(np.append(n_before - 1, ids))))
