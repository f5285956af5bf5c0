"""A model: settings, a schema, statistics and their tuning."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesic import threads
from bayesic.arrays import Array
from bayesic.families.family import Own, State
from bayesic.messages import BayesicError, log
from bayesic.model import labels, prior, scores
from bayesic.model.data import Batch, Data, no_rows
from bayesic.model.sample import Drawn, Sample
from bayesic.model.schema import Schema
from bayesic.model.settings import Settings
from bayesic.model.statistics import Encoded, Statistics
from bayesic.model.tally import Tally, tally
from bayesic.model.tuning import Tuning, is_tiny
from bayesic.sources.contract import Source
from bayesic.sources.table import Table

# A batch of up to this many rows is counted straight into the model.
_FEW_ROWS = 16
REFINED = (
    "A refined model cannot {}: its weights were fitted to all rows together, so they do not "
    "add or subtract. Train again on all rows, or without refine."
)


class Model:
    """Learns, forgets and scores. It imports nothing of scikit-learn, so commands start fast.

    Any number of threads may score at once; changing a model needs it to itself.
    """

    def __init__(self, settings: Settings, schema: Schema | None = None) -> None:
        self.settings, self._schema = settings, schema
        self._statistics: Statistics | None = None
        self._tuning: Tuning | None = None
        self.refinement: Any = None
        # Arrays that other layers keep in the model's file, such as which mails were learned.
        self.extras: State = {}
        # Should only the file's owner be able to read it?
        self.private = False
        self._credit, self._noted = 0.0, False

    @property
    def is_empty(self) -> bool:
        return self._statistics is None

    @property
    def has_schema(self) -> bool:
        return self._schema is not None

    @property
    def schema(self) -> Schema:
        return _learned(self._schema)  # type: ignore[no-any-return]

    @property
    def statistics(self) -> Statistics:
        return _learned(self._statistics)  # type: ignore[no-any-return]

    @property
    def tuning(self) -> Tuning:
        return _learned(self._tuning)  # type: ignore[no-any-return]

    @property
    def classes(self) -> Array:
        return self.statistics.classes

    def adopt(self, statistics: Statistics | None, tuning: Tuning | None = None) -> None:
        """Take these statistics, or note their change, with this tuning or the present one."""
        self._statistics, tuning = statistics, tuning or self._tuning
        if statistics is None:
            self._tuning = None
            return
        self._schema = statistics.schema
        self._tuning = tuning.for_classes(statistics) if tuning else Tuning.none(statistics)
        self._tuning.apply(statistics)
        self._log_prior: Array | None = None

    def fit(self, data: Data) -> Model:
        """Learn an empty model's rows all at once, which allows pruning and refinement."""
        self.finish(self._tally(self._batches(data)), data)
        return self

    def finish(self, counted: Tally | None, data: Data | None = None) -> None:
        """Complete `fit`, wherever the rows were counted."""
        if counted is None:
            raise no_rows()
        self._absorb(replace(counted, statistics=counted.statistics.bounded(final=True)))
        self.log_prior()  # so that a class_prior that does not fit is refused now
        if self.settings.refine and data is not None:
            from bayesic.model.refine import refine

            self.refinement = refine(self, data)

    def learn(self, data: Data) -> None:
        """Add rows. If any of them is refused, the model stays as it was."""
        self._refuse_refined("learn more")
        before = self._statistics, self._tuning
        few = before[0].few_values() if before[0] else {}
        wider = before[0] and data.widen(self.schema, self.settings, self.classes, few)
        if not wider or wider is self._schema:
            self._learn(data)
            return
        statistics = self.statistics.widened(wider)
        self.adopt(statistics, self.tuning.widened(self.statistics, statistics))
        try:
            self._learn(data)
        except BaseException:
            self.adopt(*before)
            raise

    def _learn(self, data: Data) -> None:
        schema, batches = self._batches(data)
        if self._statistics is not None and not isinstance(data.X, Source):
            (batch,) = batches
            if 0 < batch.table.n_rows <= _FEW_ROWS and not self.settings.bounded:
                places = labels.places(batch.classes, self.classes)
                if -1 not in places.tolist():
                    self._learn_few(batch, places.take(batch.y))
                    return
            batches = iter([batch])
        if counted := self._tally((schema, batches)):
            self._absorb(counted)
        elif self.is_empty:
            raise no_rows()

    def _batches(self, data: Data) -> tuple[Schema, Iterator[Batch]]:
        if self._schema is None:
            found = data.settle(self.settings)
        else:
            classes = None if self.is_empty else self.classes
            found = self._schema, data.labelled(self._schema, classes)
        self.private |= data.private
        return found

    def _tally(self, found: tuple[Schema, Iterator[Batch]]) -> Tally | None:
        return tally(found[1], found[0], self.settings, sampled=self.settings.tuned)

    def _learn_few(self, batch: Batch, y: Array) -> None:
        statistics = self.statistics
        # Only encoding can fail, and the words that it leaves behind count for nothing.
        encoded = statistics.encode(batch.table, grow=True)
        statistics.add(encoded, y, batch.weight)
        self.adopt(statistics)
        if self.settings.tuned and not is_tiny(statistics):
            self._credit += self._share_to_sample(statistics.n_rows)
            if self._credit >= 1:
                self._credit -= 1
                own = Own(y, batch.weight)
                self.tuning.correlate(statistics, batch.table, y, np.ones(len(y)))
                trials = self.tuning.trials(statistics, encoded, own, np.ones(len(y)))
                if self.tuning.observe(statistics, trials):
                    self.adopt(statistics)

    def _share_to_sample(self, n_rows: float) -> float:
        """The larger the model, the fewer of its new rows tuning needs to see."""
        return min(1.0, self.tuning.layout.sample_size() / 3 / n_rows)

    def _absorb(self, counted: Tally) -> None:
        new = counted.statistics
        first = self._statistics is None
        prior.check_room(self.settings, new.classes if first else self.classes, new.classes)
        self.adopt(new if first else self.statistics.plus(new).bounded(final=False))
        if counted.sample is not None:
            statistics = self.statistics
            weights = np.zeros(len(statistics.classes))
            weights[labels.places(new.classes, statistics.classes)] = new.class_weights
            large = first or 10 * new.n_rows >= statistics.n_rows
            size = self.tuning.layout.sample_size()
            if not large:
                size = int(2 * new.n_rows * self._share_to_sample(statistics.n_rows)) + 1
            self.tune_on(counted.sample.draw(size, statistics.classes, weights), now=large)

    def tune_on(self, drawn: Drawn, now: bool = True) -> None:
        """Update the tuning from rows that have been learned."""
        statistics = self.statistics
        if not is_tiny(statistics) and len(statistics.classes) > 1:
            if self.tuning.values is None and (unit := float(np.median(drawn.own.weight))) > 1:
                self.tuning.unit = unit
                self.adopt(statistics)
            self.tuning.correlate(statistics, drawn.table, drawn.own.y, drawn.repeats)
            self.tuning.observe(statistics, self.tuning.trials_of(statistics, drawn), now)
            self.adopt(statistics)

    def retune(self, drawn: Drawn) -> None:
        """Replace the tuning with one fitted on these learned rows alone."""
        self.adopt(self.statistics, Tuning.none(self.statistics))
        self.tune_on(drawn)

    def tune(self, data: Data) -> None:
        """Fit the tuning afresh, on some or all of the rows that were learned."""
        self._refuse_refined("be tuned again")
        if not self.settings.tuned:
            raise BayesicError("A textbook model has no tuning. Train without textbook or alpha=0.")
        statistics, counted = self.statistics, self._tally(self._batches(data))
        if counted is None or counted.sample is None:
            raise BayesicError(
                "There are no rows to tune on. Give rows that the model has learned."
            )
        # Leaving out a row that was never learned would take away other rows' counts.
        statistics.check_holds(counted.statistics, "The tuning is unchanged")
        self.retune(self.draw(counted.sample))
        self._noted = False
        self.note_tuning()

    def draw(self, sample: Sample) -> Drawn:
        """The rows of a sample of this model's data that tuning uses."""
        size = self.tuning.layout.sample_size()
        return sample.draw(size, self.classes, self.statistics.class_weights)

    def note_tuning(self, rows_per_class: int = 0) -> None:
        """Say so, once, if a model with enough rows has no tuning that suits it."""
        statistics = self._statistics
        if self._noted or not (self.settings.tuned and statistics and statistics.n_rows >= 200):
            return
        n_classes = len(statistics.classes)
        enough = n_classes > 1 and statistics.n_rows >= rows_per_class * n_classes
        if enough and not self.tuning.is_current(statistics):
            self._noted = True
            log.warning(
                "The model could not be tuned, since its rows came without a mix of all classes "
                "or with too little variety, so its probabilities are rough. To mend that, "
                "call tune, or merge with --tune, on a sample of the learned rows."
            )

    def forget(self, data: Data) -> None:
        """Take rows back. If they were evidently not all learned, nothing changes."""
        self._refuse_refined("forget")
        statistics = self.statistics
        whole = replace(self.settings, min_count=1, max_features=None)
        if counted := tally(self._batches(data)[1], self.schema, whole, sampled=False):
            statistics.check_holds(counted.statistics, "Nothing was forgotten")
            prior.check_forgetting(self.settings, statistics.emptied(counted.statistics))
            self.tuning.pending = []
            self.adopt(statistics.minus(counted.statistics))

    @classmethod
    def merged(cls, models: Sequence[Model]) -> Model:
        """A new model with the statistics of all of these."""
        if not models:
            raise BayesicError("There are no models to merge. Give at least one.")
        for model in models:
            model._refuse_refined("be merged")
            if model.extras:
                raise BayesicError(
                    "A mail model cannot be merged, since a message that both had learned would "
                    "count twice. Teach one of them the other's messages instead."
                )
        filled = [model for model in models if not model.is_empty]
        first = (filled or models)[0]
        # Bare numbers agree with two units that do not agree with each other.
        unlike = {tuple(c.type.spelling for c in m.schema.columns): m for m in reversed(filled)}
        for model, other in itertools.product(filled, unlike.values()):
            difference = other.settings.difference(model.settings)
            if difference := difference or other.schema.difference(model.schema):
                raise BayesicError(
                    f"The models cannot be merged: {difference}. "
                    "Train them alike: with --like, or in Python on the same columns and settings."
                )
        total = cls(first.settings, first._schema)
        total.private = any(model.private for model in models)
        if filled:
            parts, classes = [], first.classes
            for model in filled:
                parts.append(model._spelled_like(classes, first.schema.from_file))
                classes = labels.united(classes, parts[-1][0].classes)
            prior.check_room(first.settings, classes)
            statistics = Statistics(first.schema, first.settings, classes)
            for part, _ in parts:
                statistics = statistics.plus(part).bounded(final=False)
            total.adopt(statistics, Tuning.merged([tuning for _, tuning in parts], statistics))
        return total

    def _spelled_like(self, known: Array, from_file: bool) -> tuple[Statistics, Tuning]:
        """The statistics and tuning, with classes as the `known` ones are written."""
        classes = labels.booleans_like(self.classes, known)
        if from_file and self.schema.from_file:
            classes = labels.file_labels_like(classes, known)
        if classes is self.classes:
            return self.statistics, self.tuning
        statistics = copy.copy(self.statistics)
        statistics.classes = classes
        return statistics, replace(self.tuning, classes=classes)

    def refuse_mail(self) -> None:
        """Call before learning or forgetting rows that bypass a mail model's list of messages."""
        if self.extras:
            raise BayesicError(
                "This is a mail model, which counts each message once. "
                "Use bayesic mail learn or bayesic mail forget."
            )

    def _refuse_refined(self, action: str) -> None:
        if self.settings.refine:
            raise BayesicError(REFINED.format(action))

    def log_prior(self, own: Own | None = None) -> Array:
        """Shape (n_classes,); or (n_rows, n_classes), if it is counted without each row."""
        if own is not None:
            return prior.log_prior(self.settings, self.statistics, own)
        if self._log_prior is None:
            self._log_prior = prior.log_prior(self.settings, self.statistics, None)
        return self._log_prior

    def score(self, encoded: Encoded, out: Array, own: Own | None = None) -> Array | None:
        """Put the rows' joint log probabilities in `out`, which starts as zeros.

        With `alpha=0` those are coefficients, and the powers of `alpha` are returned.
        With `own`, each row is scored as if it had not been learned.
        """
        parts = list(zip(self.statistics.families, encoded, strict=True))
        for family, rows in parts:
            family.score(rows, out, own)
        if self.refinement is not None:
            self.refinement.add(encoded, out)
        bias, nothing = self.tuning.bias, np.zeros(out.shape[1])
        if own is None:
            scores.add_prior(out, self.log_prior(), nothing if bias is None else bias)
        else:
            scores.add_prior(out, nothing, nothing if bias is None else bias)
            out += self.log_prior(own)
        if self.settings.alpha != 0:
            return None
        zeros = np.zeros_like(out)
        for family, rows in parts:
            family.count_zeros(rows, zeros, own)
        return zeros

    def scores(
        self, table: Table, then: Callable[[Array], Array] | None = None, joint: bool = False
    ) -> Array:
        """Log scores, shape (n_rows, n_classes), which `then` may change in place on all cores.

        They are the joint log probabilities, except in a row where `alpha=0` rules out classes.
        """
        statistics = self.statistics
        out = np.zeros((table.n_rows, len(statistics.classes)))

        def work(span: tuple[int, int]) -> None:
            for first, piece in table.slice(*span).pieces(out.shape[1]):
                part = out[span[0] + first : span[0] + first + piece.n_rows]
                if (zeros := self.score(statistics.encode(piece), part)) is not None:
                    part[:] = (scores.joint_at_zero if joint else scores.limit)(part, zeros)
                if then:
                    then(part)

        size = table.size() + out.size if table.n_rows > 1 else 0
        threads.each(work, threads.spans(table.n_rows, size, self.settings.n_jobs))
        return out

    def unlabelled(self, data: Data) -> Iterator[Batch]:
        """A pass over rows to score."""
        return data.unlabelled(self.schema, self.classes)

    def predictions(self, data: Data) -> Iterable[tuple[dict[str, Any], Array]]:
        """Kept columns and probabilities, a bounded number of rows at a time."""
        step = (1 << 22) // len(self.classes) + 1
        for batch in self.unlabelled(data):
            for start in range(0, batch.table.n_rows, step):
                stop = min(start + step, batch.table.n_rows)
                kept = {name: cells[start:stop] for name, cells in batch.kept.items()}
                yield kept, self.scores(batch.table.slice(start, stop), scores.to_probabilities)


def _learned(part: Any) -> Any:
    if part is None:
        raise BayesicError("The model holds no rows. Teach it some first.")
    return part
