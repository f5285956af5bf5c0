"""Labelled rows, read once and kept in blocks for any number of passes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array, offsets_of
from bayesic.evaluation.spool import Spool
from bayesic.families.counts import Counts
from bayesic.families.family import take
from bayesic.families.features import Rows
from bayesic.kernels import kernel
from bayesic.messages import BayesicError
from bayesic.model import labels
from bayesic.model.data import Batch
from bayesic.model.schema import Schema
from bayesic.model.settings import Settings
from bayesic.model.statistics import Encoded, Statistics
from bayesic.sources.table import Table
from bayesic.text.bag import Bag

_CELLS_IN_A_BLOCK, _FEWEST_ROWS = 1 << 20, 8192
# Whatever its rows, a block has at most so many bytes of text, and rows times classes.
_TEXT_IN_A_BLOCK, _SCORES_IN_A_BLOCK = 1 << 22, 1 << 23


class Block(NamedTuple):
    number: int
    y: Array
    # Each row's place if all rows were sorted by class. A split is an array in that order,
    # so it does not depend on where blocks end.
    slots: Array
    # Each row's place in the input, counting rows that were skipped.
    positions: Array


class StoredRows:
    """With `counting` settings, rows are also encoded, and counted in `statistics`."""

    def __init__(
        self, schema: Schema, batches: Iterable[Batch], spill: bool, counting: Settings | None
    ) -> None:
        self.schema = schema
        self.statistics: Statistics | None = None
        self.classes: Array = np.zeros(0)
        self.tables: Spool[Table] = Spool(spill)
        self._encoded: Spool[Encoded] = Spool(spill)
        self._places: list[tuple[Callable[[int], str], int]] = []
        found: Spool[tuple[Array, Array, Array]] = Spool(spill)
        self._picked: tuple[int, Array, Encoded] = -1, np.zeros(0), []
        self._loaded: Encoded = []
        n_read = self.n_bytes = 0
        for batch in batches:
            self.classes = labels.united(self.classes, batch.classes)
            positions = n_read + (np.arange(batch.n_read) if batch.rows is None else batch.rows)
            n_read += batch.n_read
            for start, piece in _pieces(batch.table, schema, len(self.classes)):
                part = slice(start, start + piece.n_rows)
                found.append((batch.classes, batch.y[part], positions[part]), 12 * piece.n_rows)
                self._places.append((batch.table.where, start))
                # A slice would keep, and write to disk, all that it was cut from.
                own = piece.take(np.arange(piece.n_rows)) if spill else piece
                n_bytes = piece.text_size() + 8 * piece.n_rows * len(schema.columns)
                self.n_bytes += n_bytes
                self.tables.append(Table(own.n_rows, own.columns, own.matrix), n_bytes)
                if counting:
                    y = labels.places(batch.classes, self.classes).take(batch.y[part])
                    self._encoded.append(self._count(own, y, counting), 2 * n_bytes)
        if not len(found):
            raise BayesicError("There are no labelled rows to evaluate. Give some.")
        self._number(found, spill)

    def _count(self, table: Table, y: Array, settings: Settings) -> Encoded:
        statistics = self.statistics or Statistics(self.schema, settings, self.classes)
        if statistics.classes is not self.classes:
            # Keeping every feature keeps the ids that earlier blocks were encoded with.
            everything = {
                index: [np.ones(size, bool) for size in family.features.sizes]
                for index, family in enumerate(statistics.families)
                if isinstance(family, Counts)
            }
            statistics = statistics.copy(self.classes, everything)
        self.statistics = statistics
        encoded = statistics.encode(table, grow=True)
        statistics.add(encoded, y, np.ones(len(y)))
        # A row has one category, so its id is enough: a third of what a bag would take.
        parts = zip(statistics.families, encoded, strict=True)
        return [rows.bags[0].ids if f.kind == "categorical" else rows for f, rows in parts]

    def _number(self, found: Spool[tuple[Array, Array, Array]], spill: bool) -> None:
        self.class_sizes = np.zeros(len(self.classes), np.int64)
        for classes, y, _ in found:
            self.class_sizes[labels.places(classes, self.classes)] += np.bincount(
                y, minlength=len(classes)
            )
        self.n_rows, free = int(self.class_sizes.sum()), offsets_of(self.class_sizes)
        self.blocks: Spool[Block] = Spool(spill)
        for number, (classes, y, positions) in enumerate(found):
            y, slots = labels.places(classes, self.classes).take(y), np.empty(len(y), np.int64)
            _fill_slots(y, free, slots)
            self.blocks.append(Block(number, y, slots, positions), 20 * len(y))

    def pick(self, block: int, rows: Array) -> Encoded:
        """Some of a block's encoded rows. A fold is wanted three times running: out, scored, in."""
        if block != self._picked[0] or not np.array_equal(rows, self._picked[1]):
            if block != self._picked[0]:
                self._loaded = self._encoded[block]
            self._picked = block, rows, [_taken(part, rows) for part in self._loaded]
        return self._picked[2]

    def pick_part(self, block: int, family: int, rows: Array) -> Any:
        """As `pick`, for one family."""
        return _taken(self._encoded[block][family], rows)

    def where(self, block: int, row: int) -> str:
        """A row's place in words, such as a file's name and a row in it."""
        where, start = self._places[block]
        return where(start + row)


def _taken(part: Any, rows: Array) -> Any:
    if isinstance(part, np.ndarray) and part.ndim == 1:
        return Rows([Bag.one_each(part.take(rows))])
    return take(part, rows)


def _pieces(table: Table, schema: Schema, n_classes: int) -> Iterator[tuple[int, Table]]:
    """Each split visits each family in each block, so blocks are large."""
    n, step = table.n_rows, max(_CELLS_IN_A_BLOCK // len(schema.columns), _FEWEST_ROWS)
    step = min(step, _SCORES_IN_A_BLOCK // max(n_classes, 1))
    if table.sparse or any(column.is_text for column in schema.columns):
        step = min(step, _TEXT_IN_A_BLOCK * n // (table.text_size() + 1) + 1)
    return ((start, table.slice(start, min(start + step, n))) for start in range(0, n, step))


@kernel
def _fill_slots(y: Array, free: Array, slots: Array) -> None:
    for i in range(len(y)):
        slots[i] = free[y[i]]
        free[y[i]] += 1
