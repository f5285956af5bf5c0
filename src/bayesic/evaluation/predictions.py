"""The left-out predictions, on disk if they are many."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.evaluation.spool import Spool


class Scored(NamedTuple):
    """Some rows' predictions. Classes are numbers."""

    block: Array
    row: Array  # within its block
    position: Array  # within the input
    split: Array
    y: Array
    predicted: Array
    probabilities: Array

    def take(self, rows: Array) -> Scored:
        return Scored(*(array[rows] for array in self))

    @property
    def confidence(self) -> Array:
        return self.probabilities[np.arange(len(self.y)), self.predicted]

    @property
    def likelihood(self) -> Array:
        """The probability of each row's own label."""
        return self.probabilities[np.arange(len(self.y)), self.y]


def joined(parts: Iterable[Scored]) -> Scored:
    return Scored(*map(np.concatenate, zip(*parts, strict=True)))


class Log:
    def __init__(self) -> None:
        self.n_rows = 0
        self._parts: Spool[Scored] = Spool(spill=True)
        self._by_block: dict[tuple[int, int], list[int]] = defaultdict(list)

    def add(self, repeat: int, scored: Scored) -> None:
        """Take predictions for rows of one block."""
        self._by_block[repeat, int(scored.block[0])].append(len(self._parts))
        self._parts.append(scored, sum(array.nbytes for array in scored))
        self.n_rows += len(scored.y)

    def __iter__(self) -> Iterator[Scored]:
        return iter(self._parts)

    def in_order(self) -> Iterator[tuple[int, Scored]]:
        """Repeat by repeat, in the order of the input."""
        for (repeat, _), parts in sorted(self._by_block.items()):
            scored = joined(self._parts[part] for part in parts)
            yield repeat, scored.take(scored.row.argsort())

    def sample(self, size: int) -> tuple[Array, Array]:
        """The labels and probabilities of all predictions, or of about `size` random ones."""
        random, y, probabilities = np.random.default_rng(0), [], []
        for part in self:
            kept = random.random(len(part.y)) * self.n_rows < size
            y.append(part.y[kept])
            probabilities.append(part.probabilities[kept])
        return np.concatenate(y), np.concatenate(probabilities)

    def effective_size(self) -> float:
        """How many independent rows the predictions are worth (Kish's formula).

        A row that is scored again is likely to fare as before, so it counts as one heavier row.
        """
        by_block: dict[int, list[int]] = defaultdict(list)
        for (_, block), parts in self._by_block.items():
            by_block[block] += parts
        squares = 0
        for parts in by_block.values():
            times = np.bincount(np.concatenate([self._parts[part].row for part in parts]))
            squares += int(times @ times)
        return self.n_rows**2 / squares
