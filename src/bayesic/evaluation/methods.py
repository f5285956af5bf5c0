"""The ways to score rows with models that have not learned them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from bayesic import threads
from bayesic.arrays import Array
from bayesic.evaluation.learners import Refitting, Subtracting
from bayesic.evaluation.predictions import Log, Scored
from bayesic.evaluation.rows import Block, StoredRows
from bayesic.evaluation.splits import Plan, Splits
from bayesic.families.family import Own
from bayesic.model import labels, scores
from bayesic.model.model import Model
from bayesic.model.settings import Settings
from bayesic.model.statistics import Encoded
from bayesic.model.tuning import Tuning, is_tiny

# Leave-one-out goes row by row where it has no formula, up to this many rows.
MOST_REFITS = 2000
_TUNING_FOLDS = 10
_CELLS_AT_ONCE, _BYTES_AT_ONCE = 1 << 21, 1 << 19

Progress = Callable[[float | None], None]
Scorer = Callable[[], Array]


class Method(ABC):
    """Fills `log`. The models that it hands out are valid until the next one is asked for."""

    approximate = False

    def __init__(self, rows: StoredRows, plan: Plan, settings: Settings, classes: Array) -> None:
        self.rows, self.plan, self.settings, self.classes = rows, plan, settings, classes
        self.log = Log()
        # How many predictions were for a class that their model had no row of.
        self.n_unlearned = 0

    @abstractmethod
    def run(self, progress: Progress) -> None: ...

    @abstractmethod
    def whole_model(self) -> Model:
        """The model of all rows that there are to learn."""

    @abstractmethod
    def model_without(self, split: int, slot: int) -> Model:
        """The model that scored a row in a split."""

    def _score_split(self, model: Model, times: Array, split: int) -> None:
        places = labels.places(model.classes, self.classes)
        learned = np.zeros(len(self.classes), bool)
        learned[places] = model.statistics.class_weights > 0
        truth = labels.places(self.rows.classes, self.classes)
        for block, rows, found in self._scores(model, times):
            probabilities = scores.to_probabilities(found)
            if len(places) < len(self.classes) or (np.diff(places) < 0).any():
                probabilities = np.zeros((len(rows), len(self.classes)))
                probabilities[:, places] = found
            y = truth.take(block.y[rows])
            self.n_unlearned += 0 if learned.all() else int((~learned[y]).sum())
            number, splits = (np.full(len(y), n, np.int32) for n in (block.number, split))
            predicted = probabilities.argmax(1)
            self.log.add(
                split // self.plan.folds,
                Scored(number, rows, block.positions[rows], splits, y, predicted, probabilities),
            )

    def _scores(self, model: Model, times: Array) -> Iterator[tuple[Block, Array, Array]]:
        """Log scores for the rows that a split holds out, from as many blocks at once as cores."""
        jobs, cores = self._jobs(model, times), threads.cores(self.settings.n_jobs)
        while some := list(islice(jobs, cores if self.rows.statistics else 1)):
            found = threads.each(lambda job: job[2](), some)
            yield from ((*job[:2], part) for job, part in zip(some, found, strict=True))

    def _jobs(self, model: Model, times: Array) -> Iterator[tuple[Block, Array, Scorer]]:
        step = self._step()
        for block in self.rows.blocks:
            held_out = np.flatnonzero(times[block.slots] == 0)
            for start in range(0, len(held_out), step):
                rows = held_out[start : start + step]
                yield block, rows, self._scorer(model, block, rows)

    def _step(self) -> int:
        return _CELLS_AT_ONCE // len(self.classes) + 1

    def _scorer(self, model: Model, block: Block, rows: Array) -> Scorer:
        if self.rows.statistics:
            return partial(_score, model, self.rows.pick(block.number, rows), len(rows))
        return partial(model.scores, self.rows.tables[block.number].take(rows))


class Testing(Method):
    """A trained model on other rows."""

    def __init__(self, rows: StoredRows, plan: Plan, model: Model) -> None:
        super().__init__(rows, plan, model.settings, labels.united(model.classes, rows.classes))
        self._model = model

    def run(self, progress: Progress) -> None:
        self._score_split(self._model, np.zeros(self.rows.n_rows, np.uint8), 0)

    def whole_model(self) -> Model:
        return self._model

    def model_without(self, split: int, slot: int) -> Model:
        return self._model


class Resampling(Method):
    """Hold-out, k-fold and bootstrap."""

    def __init__(self, rows: StoredRows, plan: Plan, settings: Settings) -> None:
        super().__init__(rows, plan, settings, rows.classes)
        self.splits = Splits(plan, rows.class_sizes)
        self.learner: Subtracting | Refitting = (
            Subtracting(rows, rows.statistics) if rows.statistics else Refitting(rows, settings)
        )

    def run(self, progress: Progress) -> None:
        for split in range(len(self.splits)):
            times = self.splits[split]
            self._score_split(self.learner.on(times), times, split)
            progress((split + 1) / len(self.splits))

    def whole_model(self) -> Model:
        return self.learner.on(np.ones(self.rows.n_rows, np.uint8))

    def model_without(self, split: int, slot: int) -> Model:
        return self.learner.on(self.splits[split])


class LeaveOneOut(Resampling):
    """One pass, in which each row is subtracted while it is scored.

    A tuning cannot be fitted for each row. It is fitted without a tenth of the rows, together
    with the class prior, and serves for that tenth.
    """

    learner: Subtracting

    def __init__(self, rows: StoredRows, plan: Plan, settings: Settings) -> None:
        super().__init__(rows, replace(plan, folds=_TUNING_FOLDS), settings)
        statistics = self.learner.model.statistics
        self._cross_fitted = settings.tuned and not is_tiny(statistics)
        self._tunings: list[Tuning] = []
        self._prior: Array | None = None
        self.approximate = settings.tuned or (self.learner.has_bins and rows.n_rows > MOST_REFITS)

    def run(self, progress: Progress) -> None:
        everything = np.ones(self.rows.n_rows, np.uint8)
        if not self._cross_fitted:
            self._score_split(self.learner.model, 1 - everything, 0)
        for split in range(len(self.splits) if self._cross_fitted else 0):
            model = self.learner.on(times := self.splits[split])
            self._tunings.append(model.tuning)
            self._prior = model.log_prior()
            self._score_split(self.learner.on(everything, model.tuning), times, split)
            progress((split + 1) / len(self.splits))
        self.n_unlearned = int((self.rows.class_sizes == 1).sum())

    def model_without(self, split: int, slot: int) -> Model:
        times = np.ones(self.rows.n_rows, np.uint8)
        times[slot] = 0
        return self.learner.on(times, self._tunings[split] if self._tunings else None)

    def _step(self) -> int:
        """Each left-out row has its own copy of the counts of its words."""
        rows = self.rows
        step = min(_CELLS_AT_ONCE // (len(self.classes) * len(rows.schema.used)), 1 << 14)
        if any(family.has_length for family in self.learner.model.statistics.families):
            step = min(step, _BYTES_AT_ONCE * rows.n_rows // rows.n_bytes)
        return step + 1

    def _scorer(self, model: Model, block: Block, rows: Array) -> Scorer:
        encoded, own = self.rows.pick(block.number, rows), Own(block.y[rows], np.ones(len(rows)))

        def score() -> Array:
            found = _score(model, encoded, len(rows), own)
            if self._prior is not None:
                # Without its own row a class is always the rarer for it. Where evidence is weak,
                # that alone would make every prediction wrong.
                tilted = model.log_prior(own)
                usable = np.isfinite(tilted) & np.isfinite(self._prior)
                found += np.where(usable, self._prior, 0.0) - np.where(usable, tilted, 0.0)
                found.round(10, found)  # or what rounding leaves of the tilt would break ties
            return found

        return score

    def _scores(self, model: Model, times: Array) -> Iterator[tuple[Block, Array, Array]]:
        # No thread is scoring while a block is handed over, so the model may change.
        for block, rows, found in super()._scores(model, times):
            for i in () if self.approximate else self.learner.doubtful(block, rows):
                with self.learner.without(block, rows[i]) as refitted:
                    found[i] = _score(refitted, self.rows.pick(block.number, rows[i : i + 1]), 1)
            yield block, rows, found


def _score(model: Model, encoded: Encoded, n_rows: int, own: Own | None = None) -> Array:
    out = np.zeros((n_rows, len(model.classes)))
    zeros = model.score(encoded, out, own)
    return out if zeros is None else scores.limit(out, zeros)
