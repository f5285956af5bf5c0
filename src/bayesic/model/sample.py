"""A bounded sample of distinct rows to tune on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.families.family import Own
from bayesic.families.features import Categories
from bayesic.model.labels import spelled
from bayesic.model.schema import Schema
from bayesic.sources.cells import trimmed
from bayesic.sources.table import Table
from bayesic.text.keys import hash_rows
from bayesic.text.strings import Strings
from bayesic.text.vocabulary import hash_strings

MOST_ROWS, _MOST_BYTES = 20_000, 5_000_000
# Rows with fewer cells and words than this repeat by chance, and so does a large part of a class.
_COPY_WIDTH, _COPY_SHARE, _COPY_ROWS = 5, 0.005, 10
# Fewer distinct rows than this may be all that there are, as in a list of products.
_MANY_ROWS = 100


class Drawn(NamedTuple):
    table: Table
    own: Own  # what to leave out with each row
    weight: Array  # how much each row counts; the sum is the number of independent rows
    repeats: Array  # how many independent rows each stands for


class _Part(NamedTuple):
    table: Table
    hashes: Array
    labels: Array  # hashes too, which stay valid when classes are added
    weight: Array
    widths: Array


class Sample:
    """Keeps the rows of each class whose hashes are lowest, about as many from each class.

    The result does not depend on the rows' order or on who saw which, and equal rows are all
    kept or all dropped, so their number is known.
    """

    def __init__(self, schema: Schema, size: int, seed: int) -> None:
        self.schema, self.size, self.seed = schema, size, seed
        self._parts: list[_Part] = []
        self._limits: dict[int, int] = {}

    @staticmethod
    def size_for(table: Table) -> int:
        """How many rows like these to keep, with room for later rows to be shorter."""
        affordable = 2 * _MOST_BYTES * table.n_rows // (table.text_size() + 1)
        return max(min(MOST_ROWS, affordable, 20_000_000 * table.n_rows // (table.size() + 1)), 100)

    def hashes(self, table: Table, classes: Array, y: Array) -> tuple[Array, Array]:
        """Each labelled row's hash, and roughly how many cells and words it has."""
        start = _label_hashes(classes).take(y) + np.uint64(self.seed)
        return _row_hashes(table, self.schema, start)

    def add(self, table: Table, classes: Array, y: Array, weight: Array) -> None:
        labels, (hashes, widths) = _label_hashes(classes), self.hashes(table, classes, y)
        limits = [self._limits.get(label, 2**64 - 1) for label in labels.tolist()]
        kept = np.flatnonzero(hashes <= np.array(limits, np.uint64).take(y))
        if len(kept):
            part = table if len(kept) == table.n_rows else table.take(kept)
            self._keep([_Part(part, hashes[kept], labels[y[kept]], weight[kept], widths[kept])])

    def __getstate__(self) -> dict[str, object]:
        """Only the rows that count, and not the batches that they were cut from."""
        if self._parts:
            self._trim(self.size)
        return self.__dict__

    def merge(self, other: Sample) -> None:
        self._keep(other._parts)

    def _keep(self, parts: list[_Part]) -> None:
        self._parts += parts
        if sum(part.table.n_rows for part in self._parts) > 2 * self.size or len(self._parts) > 64:
            self._trim(self.size)

    def _trim(self, size: int) -> _Part:
        hashes, labels, weight, widths = map(
            np.concatenate, zip(*(p[1:] for p in self._parts), strict=True)
        )
        order = np.argsort(hashes)
        starts = np.flatnonzero(np.append(True, hashes[order[1:]] != hashes[order[:-1]]))
        rows, weight = order[starts], np.add.reduceat(weight[order], starts)
        if len(rows) > size:
            names, groups, counts = np.unique(labels[rows], return_inverse=True, return_counts=True)
            by_class = np.argsort(groups.astype(np.uint16), kind="stable")
            firsts = np.cumsum(counts) - counts
            rank = np.empty(len(rows), np.int64)
            rank[by_class] = np.arange(len(rows)) - np.repeat(firsts, counts)
            most = max(int(np.partition(rank, size)[size]), 1)
            for name, first in zip(names[counts > most], firsts[counts > most], strict=True):
                self._limits[int(name)] = int(hashes[rows[by_class[first + most - 1]]])
            rows, weight = rows[rank < most], weight[rank < most]
        table = Table.join([part.table for part in self._parts]).take(rows)
        table = Table(len(rows), table.columns, table.matrix)  # its `where` holds the batches
        self._parts = [_Part(table, hashes[rows], labels[rows], weight, widths[rows])]
        return self._parts[0]

    def draw(self, size: int, classes: Array, class_weights: Array, text: int = 0) -> Drawn:
        """At most about `size` rows, weighted to stand for rows of these class weights.

        They hold at most about `text` bytes of text: by default, as much as tuning can afford.
        """
        # The rows of lowest hash set the size, so that it is the same however they were batched.
        size = min(size, self.size)
        part = self._trim(size)
        words = part.widths[:500].mean() - len(self.schema.used)
        affordable = max(int((text or _MOST_BYTES) / (5 * max(words, 1))), 100)
        table, _, labels, weight, widths = part if size <= affordable else self._trim(affordable)
        names = _label_hashes(classes)
        order = np.argsort(names)
        y = order[np.searchsorted(names[order], labels)].astype(np.int32)
        # Copies of one row (a mass mailing, a bootstrap sample) would vouch for each other, so
        # they leave together. Rows that are equal by chance are real evidence, and leave singly.
        few = weight <= np.maximum(_COPY_SHARE * class_weights[y], _COPY_ROWS)
        wordy = widths - len(self.schema.used) >= 2 * _COPY_WIDTH
        copies = ((widths >= _COPY_WIDTH) & few) | wordy
        if weight.max() > 1 and _has_room(table, self.schema):
            # Weighted or oversampled rows weigh about as much as others of their class do.
            usual = np.exp(np.bincount(y, np.log(weight))[y] / np.bincount(y)[y])
            copies |= (weight <= 4 * usual) & (few | (table.n_rows >= _MANY_ROWS))
        own = np.where(copies, weight, np.minimum(weight, 1.0))
        scaled = weight * class_weights[y] / np.bincount(y, weight)[y]
        repeats = weight / own
        return Drawn(table, Own(y, own), scaled * (repeats.sum() / scaled.sum()), repeats)


def _has_room(table: Table, schema: Schema) -> bool:
    """Are these distinct rows too wide, or their numbers too varied, to repeat by chance?"""
    if table.n_rows < 2 * _COPY_ROWS:
        return False
    unlabelled, widths = _row_hashes(table, schema, np.zeros(table.n_rows, np.uint64))
    if len(np.unique(unlabelled)) < 0.95 * table.n_rows:  # equal rows in other classes are chance
        return False
    if widths.mean() >= _COPY_WIDTH:
        return True
    if table.sparse or not (numeric := _numeric(table, schema)):
        return False
    some = np.sort(table.slice(0, min(table.n_rows, 1000)).numbers(numeric), axis=0)
    return bool(((np.diff(some, axis=0) > 0).sum(0) + 1).prod() > 0.95 * len(some))


def _numeric(table: Table, schema: Schema) -> list[int]:
    if table.matrix is not None:
        return schema.used
    return [i for i in schema.used if isinstance(table.columns[i], np.ndarray)]


def _label_hashes(classes: Array) -> Array:
    return hash_strings(Strings.of(spelled(classes)))


def _row_hashes(table: Table, schema: Schema, hashes: Array) -> tuple[Array, Array]:
    """Hash each row with its label, and count roughly how many cells and words it has."""
    if table.sparse:
        matrix = table.matrix
        entries = matrix.indices.astype(np.uint64)
        hash_rows(entries, matrix.data.astype(np.float64).view(np.uint64)[:, None])
        hash_rows(hashes, _run_sums(entries, matrix.indptr)[:, None])
        return hashes, np.diff(matrix.indptr) + 0.0
    widths = np.full(table.n_rows, float(len(schema.used)))
    numeric = _numeric(table, schema)
    if numeric:
        hash_rows(hashes, table.numbers(numeric).astype(np.float64, copy=False).view(np.uint64))
    for position in sorted(set(schema.used) - set(numeric)) if table.matrix is None else ():
        cells = table.cells(position)
        if hasattr(cells, "flatten"):
            offsets = cells.offsets.to_numpy()
            cell_hashes = _run_sums(hash_strings(Strings.from_arrow(cells.values)), offsets)
            widths += np.diff(offsets) - 1
        else:
            if schema.columns[position].is_text:
                strings = Strings.from_arrow(trimmed(cells))  # as the texts of files are
                widths += (strings.ends - strings.starts) / 5 - 1
            else:
                strings = Categories.values(table, position)
            cell_hashes = hash_strings(strings)
        hash_rows(hashes, cell_hashes[:, None])
    return hashes, widths


def _run_sums(values: Array, offsets: Array) -> Array:
    sums = np.append(np.uint64(0), np.cumsum(values))
    return sums[offsets[1:]] - sums[offsets[:-1]]
