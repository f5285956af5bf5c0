"""The bounded set of rows that a model is refined on, and their folds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.model.data import Data
from bayesic.model.model import Model
from bayesic.model.sample import Drawn, Sample
from bayesic.sources.table import Table

FOLDS = 5
# Caps on what is kept: rows, bytes of text, rows times columns or classes, and times both.
MOST_ROWS, MOST_BYTES, MOST_CELLS, MOST_WORK = 200_000, 100_000_000, 16_000_000, 200_000_000
# The cap on the weights of one refinement, which its parts share.
MOST_WEIGHTS = 1 << 23


class Lessons(NamedTuple):
    """Rows to learn from or to check on, in random order."""

    rows: Array  # places in the kept table, which may repeat
    y: Array
    weight: Array

    def take(self, chosen: Array) -> Lessons:
        return Lessons(*(array[chosen] for array in self))


def keep_rows(model: Model, data: Data) -> Drawn:
    """Distinct rows, which depend on neither the order nor the batches that they came in."""
    sample = Sample(model.schema, 0, model.settings.random_state)
    for batch in data.labelled(model.schema, model.classes):
        for first, piece in batch.table.pieces():
            sample.size = sample.size or _affordable(batch.table, len(model.classes))
            rows = slice(first, first + piece.n_rows)
            sample.add(piece, batch.classes, batch.y[rows], batch.weight[rows])
    return sample.draw(sample.size, model.classes, model.statistics.class_weights, MOST_BYTES)


def _affordable(table: Table, n_classes: int) -> int:
    text, n = table.text_size(), table.n_rows
    width = max((table.size() - text) // n, 1)
    by_cells = min(MOST_CELLS // max(width, n_classes), MOST_WORK // (width * n_classes))
    return max(min(MOST_ROWS, MOST_BYTES * n // (text + 1), by_cells), 100)


def deal(kept: Drawn, seed: int) -> tuple[Lessons, Array]:
    """Shuffle the rows, and give each a fold, spreading every class evenly.

    Copies of one row are kept as one, so they share a fold. Rows that are equal by chance are
    dealt out singly: otherwise a narrow table's folds would have no cell in common.
    """
    room = min(MOST_ROWS, MOST_CELLS // (kept.own.y.max() + 1)) / kept.repeats.sum()
    times = np.maximum(np.rint(kept.repeats * min(room, 1.0)), 1).astype(np.int64)
    rows = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(times)), times))
    lessons = Lessons(rows, kept.own.y[rows], (kept.weight / times)[rows])
    folds = np.empty(len(rows), np.int64)
    folds[np.argsort(lessons.y, kind="stable")] = np.arange(len(rows)) % FOLDS
    return lessons, folds
