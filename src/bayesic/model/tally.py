"""Count batches on all cores: each thread keeps statistics of its own, and they are added up."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from bayesic import threads
from bayesic.families import binned
from bayesic.model import labels
from bayesic.model.data import Batch
from bayesic.model.sample import Sample
from bayesic.model.schema import Schema
from bayesic.model.settings import Settings
from bayesic.model.statistics import Statistics


@dataclass
class Tally:
    """Some rows' statistics, and a sample of them if the model tunes itself."""

    statistics: Statistics
    sample: Sample | None

    def add(self, batch: Batch, start: int, stop: int) -> None:
        statistics = self.statistics = self.statistics.including(batch.classes)
        places = labels.places(batch.classes, statistics.classes)
        for first, piece in batch.table.slice(start, stop).pieces():
            rows = slice(start + first, start + first + piece.n_rows)
            y, weight = places.take(batch.y[rows]), batch.weight[rows]
            statistics.count(piece, y, weight)
            if self.sample:
                self.sample.add(piece, statistics.classes, y, weight)
        self.statistics = statistics.bounded(final=False)

    def merge(self, other: Tally) -> Tally:
        self.statistics = self.statistics.plus(other.statistics)
        if self.sample and other.sample:
            self.sample.merge(other.sample)
        return self


def tally(
    batches: Iterable[Batch], schema: Schema, settings: Settings, sampled: bool, size: int = 0
) -> Tally | None:
    """Count labelled batches. Returns None if they hold no rows.

    `size` is the sample's, if the first batch is not to decide it.
    """
    tallies: list[Tally] = []
    # Which rare words survive would depend on how rows are dealt out to threads.
    n_jobs = 1 if settings.max_features else settings.n_jobs
    for batch in batches:
        if not batch.table.n_rows:
            continue
        size = size or Sample.size_for(batch.table)
        # A thread of its own costs each binned column a table, which only many rows repay.
        # In a wide table the threads take columns instead.
        work = batch.table.size()
        if sampled and schema.all_numbers and not schema.sparse_width:
            work = min(work, 16 * batch.table.n_rows) * (schema.width <= 4 * binned.BLOCK_COLUMNS)
        spans = threads.spans(batch.table.n_rows, work, n_jobs)
        while len(tallies) < len(spans):
            sample = Sample(schema, size, settings.random_state) if sampled else None
            tallies.append(Tally(Statistics(schema, settings, batch.classes), sample))
        jobs = [(part, batch, *span) for part, span in zip(tallies, spans, strict=False)]
        threads.each(lambda job: Tally.add(*job), jobs)
        del batch, jobs
    while len(tallies) > 1:
        pairs = list(zip(tallies[::2], tallies[1::2], strict=False))
        tallies = (
            threads.each(lambda pair: pair[0].merge(pair[1]), pairs) + tallies[2 * len(pairs) :]
        )
    return tallies[0] if tallies else None
