"""Count matrices that are handled whole: dense ones, and columns of category codes."""

from __future__ import annotations

import numpy as np

from bayesic.arrays import Array, read_only
from bayesic.families.counts import Counts
from bayesic.families.evidence import add_product
from bayesic.families.family import Smoothing
from bayesic.families.features import Rows
from bayesic.kernels import kernel, u64
from bayesic.sources.table import sparse_rows
from bayesic.text.bag import Bag


class ClassSums:
    """The sum of each class's rows, which a family counts faster than the rows themselves."""

    def __init__(self, n_classes: int, width: int) -> None:
        self.n_classes, self.sums = n_classes, np.zeros((n_classes, width))

    def add(self, rows: Array | Bag, y: Array, weight: Array) -> None:
        if isinstance(rows, Bag):
            _scatter_to_class(*rows, y, weight, self.sums)
        else:
            _add_to_class(read_only(rows), y, weight, self.sums)

    def merge(self, other: ClassSums, places: Array) -> None:
        self.sums[places] += other.sums


def add_sums(family: Counts, sums: Array, class_rows: Array) -> None:
    """Count `sums`, shape (n_classes, n_features), as coming from so many rows of each class."""
    classes = np.arange(len(sums), dtype=np.int32)
    family.tables[0].add(Bag(*sparse_rows(sums)), classes, np.ones(len(sums)))
    family.add(Rows([empty_rows(len(sums))]), classes, class_rows)


def empty_rows(n_rows: int) -> Bag:
    return Bag(np.zeros(n_rows + 1, np.int64), np.zeros(0, np.int32))


def product(rows: Array | Bag, table: Array) -> Array:
    """`rows @ table`, in float64, for a table of shape (n_features, n_classes)."""
    if not isinstance(rows, Bag):
        return rows.astype(np.float64, copy=False) @ table
    out = np.zeros((rows.n_rows, table.shape[1]))
    add_product(rows, table, out)
    return out


def code_sizes(codes: Array, sizes: Array) -> None:
    """Raise each column's size, in place, until it is above the column's largest code."""
    _raise_sizes(read_only(codes), sizes)


def code_features(codes: Array, starts: Array) -> Bag:
    """Code v of column j is feature `starts[j] + v`, or unknown if that is the next column's."""
    ids = np.empty(codes.shape, np.int32)
    _number_codes(read_only(codes), starts, ids)
    return Bag.of_matrix(ids)


def code_evidence(counts: Array, starts: Array, smooth: Smoothing) -> Array:
    """The categorical likelihood of all columns at once, from counts by feature and class."""
    sizes = starts[1:] - starts[:-1]
    totals = smooth.log(np.add.reduceat(counts, starts[:-1]), sizes[:, None])
    return smooth.log(counts) - totals.repeat(sizes, 0)  # type: ignore[no-any-return]


@kernel
def _add_to_class(X: Array, y: Array, weight: Array, sums: Array) -> None:
    for i in range(len(y)):
        row, w = sums[y[i]], weight[i]
        for j in range(len(row)):
            row[j] += w * X[i, j]


@kernel
def _scatter_to_class(
    offsets: Array, ids: Array, amounts: Array | None, y: Array, weight: Array, sums: Array
) -> None:
    """No id is unknown."""
    for i in range(len(y)):
        row, w = sums[y[i]], weight[i]
        for t in range(u64(offsets[i]), u64(offsets[i + 1])):
            row[u64(ids[t])] += w if amounts is None else w * amounts[t]


@kernel
def _raise_sizes(codes: Array, sizes: Array) -> None:
    for i in range(len(codes)):
        for j in range(len(sizes)):
            sizes[j] = max(sizes[j], min(codes[i, j], 1 << 40) + 1)


@kernel
def _number_codes(codes: Array, starts: Array, ids: Array) -> None:
    for i in range(len(codes)):
        for j in range(ids.shape[1]):
            known = u64(codes[i, j]) < u64(starts[j + 1] - starts[j])
            ids[i, j] = starts[j] + codes[i, j] if known else -1
