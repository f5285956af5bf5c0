"""Rows as runs of feature ids, like a compressed sparse row matrix."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array, offsets_of, scratch
from bayesic.kernels import kernel, u64
from bayesic.text.strings import copy_runs


class Bag(NamedTuple):
    """Row i holds `ids[offsets[i]:offsets[i + 1]]`. A negative id is an unknown feature.

    offsets : int64, from 0 to len(ids)
    ids     : int32
    amounts : how much of each, or None for one each
    """

    offsets: Array
    ids: Array
    amounts: Any = None

    @classmethod
    def one_each(cls, ids: Array, amounts: Array | None = None) -> "Bag":
        return cls(np.arange(len(ids) + 1), ids, amounts)

    @classmethod
    def of_matrix(cls, ids: Array) -> "Bag":
        """Equally many entries for each row."""
        return cls(np.arange(len(ids) + 1) * ids.shape[1], ids.ravel())

    @classmethod
    def end_to_end(cls, bags: Sequence["Bag"]) -> "Bag":
        """The rows of all these bags."""
        amounts = None if bags[0].amounts is None else np.concatenate([bag.amounts for bag in bags])
        offsets = offsets_of(np.concatenate([bag.lengths for bag in bags]))
        return cls(offsets, np.concatenate([bag.ids for bag in bags]), amounts)

    @property
    def n_rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def take(self, rows: Array) -> "Bag":
        starts = self.offsets[rows]
        offsets = offsets_of(self.offsets[rows + 1] - starts)

        def runs(values: Array) -> Array:
            out = np.empty(offsets[-1], values.dtype)
            copy_runs(values, starts, offsets, out)
            return out

        return Bag(offsets, runs(self.ids), None if self.amounts is None else runs(self.amounts))

    def keep(self, kept: Array) -> "Bag":
        """Only the entries for which `kept` is true."""
        amounts = None if self.amounts is None else self.amounts[kept]
        return Bag(offsets_of(kept)[self.offsets], self.ids[kept], amounts)

    def row_sums(self, values: Array | None = None) -> Array:
        """The sum over each row of one value per entry; by default, of the amounts."""
        values = self.amounts if values is None else values
        if values is None:
            return self.lengths.astype(np.float64)
        sums, filled = np.zeros(self.n_rows), self.lengths > 0
        sums[filled] = np.add.reduceat(values, self.offsets[:-1][filled], dtype=np.float64)
        return sums

    def distinct(self, n_features: int) -> "Bag":
        """Each row's known features once, in order of appearance."""
        offsets, ids = np.zeros(len(self.offsets), np.int64), np.empty(len(self.ids) + 1, np.int32)
        seen = scratch("seen", n_features // 64 + 1, np.uint64)  # the kernel leaves it as zeros
        _distinct(self.offsets, self.ids, seen, offsets, ids)
        return Bag(offsets, ids[: offsets[-1]])

    def counted(self, n_features: int) -> "Bag":
        """Each row's known features once, with their summed amounts."""
        offsets, ids = np.zeros(len(self.offsets), np.int64), np.empty(len(self.ids) + 1, np.int32)
        amounts = np.empty(len(self.ids))
        sums = scratch("sums", n_features, np.float64)  # the kernel leaves it as zeros
        _counted(*self, sums, offsets, ids, amounts)
        return Bag(offsets, ids[: offsets[-1]], amounts[: offsets[-1]])


@kernel
def _distinct(offsets: Array, ids: Array, seen: Array, out_offsets: Array, out: Array) -> None:
    n = 0
    for row in range(len(offsets) - 1):
        for t in range(offsets[row], offsets[row + 1]):
            feature = ids[u64(t)]
            at = u64(max(feature, 0))
            bit = u64(feature >= 0) << (at & u64(63))
            out[u64(n)] = feature
            n += (bit & ~seen[at >> u64(6)]) != 0
            seen[at >> u64(6)] |= bit
        for t in range(out_offsets[row], n):
            seen[u64(out[u64(t)] >> 6)] = 0
        out_offsets[row + 1] = n


@kernel
def _counted(
    offsets: Array,
    ids: Array,
    amounts: Array | None,
    sums: Array,
    out_offsets: Array,
    out: Array,
    out_amounts: Array,
) -> None:
    n = 0
    for row in range(len(offsets) - 1):
        for t in range(offsets[row], offsets[row + 1]):
            feature = ids[u64(t)]
            amount = 1.0 if amounts is None else amounts[u64(t)]
            if feature >= 0 and amount > 0:
                out[u64(n)] = feature
                n += sums[u64(feature)] == 0
                sums[u64(feature)] += amount
        for t in range(out_offsets[row], n):
            out_amounts[u64(t)] = sums[u64(out[u64(t)])]
            sums[u64(out[u64(t)])] = 0
        out_offsets[row + 1] = n
