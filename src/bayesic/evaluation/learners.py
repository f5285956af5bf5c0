"""Two ways to the model of a split's training rows: by subtraction, or by a new fit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

import numpy as np

from bayesic.arrays import Array
from bayesic.evaluation.pool import Pool
from bayesic.evaluation.rows import Block, StoredRows
from bayesic.families.binned import Binned
from bayesic.families.family import Own
from bayesic.families.moments import Moments
from bayesic.model import labels
from bayesic.model.data import Batch, Data
from bayesic.model.model import Model
from bayesic.model.sample import Sample
from bayesic.model.schema import Schema
from bayesic.model.settings import Settings
from bayesic.model.statistics import Statistics
from bayesic.model.tuning import Tuning

_WILD = 1e10


class Subtracting:
    """One model, moved from split to split by adding and taking out the rows that differ.

    A model that `on` returned is valid until the next call.
    """

    def __init__(self, rows: StoredRows, statistics: Statistics) -> None:
        self.rows, self.model = rows, Model(statistics.settings)
        self.model.adopt(statistics)
        self._times = np.ones(rows.n_rows, np.uint8)
        self._pool: Pool | None = None
        if statistics.settings.tuned:
            size = min(Sample.size_for(rows.tables[0]), self.model.tuning.layout.sample_size())
            self._sample_size = size
            if rows.n_rows > 4 * size:
                self._pool = Pool(rows, size, statistics.settings.random_state)
        self.has_bins = any(isinstance(family, Binned) for family in statistics.families)
        # Two things outlast the rows that caused them: coarser buckets, and the digits that sums
        # lose to a wild value. Such families are counted anew for each split.
        self._marked = [
            index
            for index, family in enumerate(statistics.families)
            if (isinstance(family, Binned) and any(family.shifts))
            or (isinstance(family, Moments) and _has_wild_values(family, rows, index))
        ]

    def on(self, times: Array, tuning: Tuning | None = None) -> Model:
        """The model of each row learned so many times, with this tuning or one of its own."""
        for block in self.rows.blocks:
            change = np.subtract(times[block.slots], self._times[block.slots], dtype=np.int16)
            for rows in np.flatnonzero(change > 0), np.flatnonzero(change < 0):
                if len(rows):
                    self._add(block, rows, change[rows] + 0.0)
        self._times[:] = times
        model = self._ready(tuning)
        if model.settings.tuned and tuning is None:
            model.retune(model.draw(self._sample()))
        return model

    @contextmanager
    def without(self, block: Block, row: int) -> Iterator[Model]:
        """The model of all rows less one, with the tuning as it is, at the cost of one row."""
        rows, slot = np.array([row]), block.slots[row]
        self._add(block, rows, -np.ones(1))
        self._times[slot] = 0
        yield self._ready(None)
        self._add(block, rows, np.ones(1))
        self._times[slot] = 1
        self._ready(None)

    def doubtful(self, block: Block, rows: Array) -> Array:
        """Which of `rows`, by place, the formula for leaving one out scores unlike `without`."""
        families = self.model.statistics.families
        if not (self._marked or self.model.settings.drop_frequent or self.has_bins):
            return rows[:0]
        own, found = Own(block.y[rows], np.ones(len(rows))), np.zeros(len(rows), bool)
        for index, part in enumerate(self.rows.pick(block.number, rows)):
            family = families[index]
            if (flags := family.needs_refit(part, own)) is not None:
                found |= flags
            elif index in self._marked and isinstance(family, Moments):
                found |= (np.abs(part) > _root_squares(family)[own.y] / 2).any(1)
        return np.flatnonzero(found)

    def _add(self, block: Block, rows: Array, weight: Array) -> None:
        self.model.statistics.add(self.rows.pick(block.number, rows), block.y[rows], weight)

    def _ready(self, tuning: Tuning | None) -> Model:
        for index in self._marked:
            self._recount(index)
        self.model.adopt(self.model.statistics, tuning)
        return self.model

    def _recount(self, index: int) -> None:
        model, present = self.model, self.model.statistics.families[index]
        family = model.schema.families(model.settings, len(model.classes))[index]
        for block in self.rows.blocks:
            times = self._times[block.slots]
            if len(rows := np.flatnonzero(times)):
                part = self.rows.pick_part(block.number, index, rows)
                family.add(part, block.y[rows], times[rows] + 0.0)
            if isinstance(family, Binned) and family.shifts == cast(Binned, present).shifts:
                return  # the training rows call for buckets just as coarse
        model.statistics.families[index] = family

    def _sample(self) -> Sample:
        sample = Sample(self.rows.schema, self._sample_size, self.model.settings.random_state)
        pooled = self._pool and self._pool.training(self._times)
        for batch in [pooled] if pooled else _training(self.rows, self._times):
            sample.add(batch.table, batch.classes, batch.y, batch.weight)
        return sample


def _root_squares(family: Moments) -> Array:
    """For each class and column, a bound on the size of any value."""
    n, mean, scatter = family.summary()[0]
    return np.sqrt(scatter + n * mean**2)  # type: ignore[no-any-return]


def _has_wild_values(family: Moments, rows: StoredRows, index: int) -> bool:
    """Is a value, such as 1e30 for "unknown", far larger than the smallest of a sample?"""
    n = len(rows.blocks[0].y)
    sizes = np.abs(rows.pick_part(0, index, np.arange(0, n, n // 64 + 1)), dtype=np.float64)
    smallest = np.where(sizes > 0, sizes, np.inf).min(0)
    return bool((_root_squares(family).max(0) > _WILD * smallest).any())


class Refitting:
    """For models that do not subtract: refined ones, and those that throw rare words away."""

    def __init__(self, rows: StoredRows, settings: Settings) -> None:
        prior, names = settings.class_prior, labels.spelled(rows.classes)
        if isinstance(prior, list) and len(prior) == len(names):  # a split may lack a class
            settings = replace(settings, class_prior=dict(zip(names, prior, strict=True)))
        self.rows, self.settings = rows, settings

    def on(self, times: Array) -> Model:
        return Model(self.settings, self.rows.schema).fit(Training(self.rows, times))


class Training(Data):
    """A split's training rows, as a model takes them."""

    def __init__(self, rows: StoredRows, times: Array) -> None:
        super().__init__(None)
        self._rows, self._times = rows, times

    def labelled(self, schema: Schema, classes: Array | None = None) -> Iterator[Batch]:
        for batch in _training(self._rows, self._times):
            seen, y = np.unique(batch.y, return_inverse=True)
            yield replace(batch, classes=batch.classes[seen], y=y.astype(np.int32))


def _training(rows: StoredRows, times: Array) -> Iterator[Batch]:
    for block, table in zip(rows.blocks, rows.tables, strict=True):
        weight = times[block.slots]
        if len(kept := np.flatnonzero(weight)):
            part = table.take(kept)
            yield Batch(part, rows.classes, block.y[kept], weight[kept] + 0.0, None, len(kept))
