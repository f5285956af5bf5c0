"""What `evaluate` returns. Each measure is worked out when it is first asked for."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.evaluation import metrics, summary
from bayesic.evaluation.methods import Method
from bayesic.evaluation.predictions import Scored, joined
from bayesic.model.explain.explanation import Explanation, Explanations
from bayesic.model.explain.inspection import Inspection, inspect
from bayesic.model.explain.sheets import Sheet, Shown, plain
from bayesic.model.explain.terms import date_of
from bayesic.model.schema import Schema
from bayesic.sources.table import Table, is_missing

# Curves need all their predictions sorted at once. Beyond this many probabilities, they get a
# random sample.
_CURVE_CELLS = 1 << 22
MOST_MISTAKES = 20
# With more classes, the confusion matrix is too large to write out.
_MOST_IN_A_MATRIX = 1000


class ClassResult(NamedTuple):
    """One class as the positive one, against all others."""

    label: Any
    rows: int
    true_positives: int
    false_positives: int
    true_negatives: int
    false_negatives: int
    precision: float
    recall: float
    f1: float
    roc_auc: float | None


class Predictions(NamedTuple):
    """An entry for each time that a row was scored. Rows and repeats are counted from 0."""

    row: Array
    repeat: Array
    label: Array
    prediction: Array
    probabilities: Array


class Mistake(NamedTuple):
    row: int
    where: str
    label: Any
    prediction: Any
    probability: float  # of the prediction
    cells: dict[str, Any]


class Evaluation(Shown):
    """Measures of predictions for rows that their model had not learned, pooled over splits."""

    def __init__(self, method: Method, private: bool) -> None:
        self._method, self._log, self._private = method, method.log, private
        self.method, self.classes = method.plan.method, method.classes
        # Might refitting without each row give slightly other predictions?
        self.approximate = method.approximate
        self.n_rows, self.n_predictions = method.rows.n_rows, method.log.n_rows

    @property
    def description(self) -> str:
        return summary.described(self._method.plan, self.n_rows, self.approximate)

    @cached_property
    def confusions(self) -> Array:
        """The cells of `confusion_matrix` that are not zero: rows of label, prediction, count."""
        n, counts = len(self.classes), Counter[int]()
        for part in self._log:
            cells, times = np.unique(part.y * np.int64(n) + part.predicted, return_counts=True)
            counts.update(dict(zip(cells.tolist(), times.tolist(), strict=True)))
        cells, times = np.array(sorted(counts.items())).T
        return np.column_stack([*np.divmod(cells, n), times])

    @property
    def confusion_matrix(self) -> Array:
        """Counts with a row for each label and a column for each prediction."""
        matrix = np.zeros((len(self.classes),) * 2, np.int64)
        labels, predictions, counts = self.confusions.T
        matrix[labels, predictions] = counts
        return matrix

    @cached_property
    def accuracy(self) -> float:
        right = sum(np.count_nonzero(part.y == part.predicted) for part in self._log)
        return int(right) / self.n_predictions

    @property
    def error_rate(self) -> float:
        return 1 - self.accuracy

    @cached_property
    def accuracy_interval(self) -> tuple[float, float]:
        """A 95% interval. Scoring the same rows again does not narrow it."""
        return metrics.wilson_interval(self.accuracy, self._log.effective_size())

    @property
    def error_rate_interval(self) -> tuple[float, float]:
        return 1 - self.accuracy_interval[1], 1 - self.accuracy_interval[0]

    @property
    def baseline(self) -> float:
        """The accuracy of always answering with the commonest label."""
        labels, _, counts = self.confusions.T
        return float(np.bincount(labels, counts).max()) / self.n_predictions

    @cached_property
    def per_class(self) -> dict[Any, ClassResult]:
        labels, predictions, counts = self.confusions.T
        sums = (
            np.bincount(which, weights, len(self.classes)).astype(int).tolist()
            for which, weights in (
                (labels, counts),
                (predictions, counts),
                (labels, counts * (labels == predictions)),
            )
        )
        found = {}
        for c, (label, rows, called, hits) in enumerate(
            zip(self.classes.tolist(), *sums, strict=True)
        ):
            rest, curve = self.n_predictions - rows - called + hits, self.curve(c)
            shares = (metrics.ratio(hits, whole) for whole in (called, rows, (called + rows) / 2))
            tallies = rows, hits, called - hits, rest, rows - hits
            found[label] = ClassResult._make([label, *tallies, *shares, curve and curve.area])
        return found

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the classes that occur as a label or as a prediction."""
        return float(np.mean([c.f1 for c in self.per_class.values() if c.rows + c.false_positives]))

    @property
    def roc_auc(self) -> float | None:
        """With several classes, the mean of each against the rest. None if rows have one label."""
        areas = [c.roc_auc for c in self.per_class.values() if c.roc_auc is not None]
        return float(np.mean(areas)) if areas else None

    def curve(self, place: int) -> metrics.Curve | None:
        """The ROC and precision-recall curves of `classes[place]`, unless rows are all or none."""
        y, probabilities = self._ranked
        positive = y == place
        if positive.all() or not positive.any():
            return None
        # Rounding ties different rows in each column, so two classes are both ranked by one.
        first_of_two = place == 0 and len(self.classes) == 2
        score = -probabilities[:, 1] if first_of_two else probabilities[:, place]
        return metrics.Curve.of(positive, score)

    @cached_property
    def _ranked(self) -> tuple[Array, Array]:
        return self._log.sample(_CURVE_CELLS // max(len(self.classes), 4))

    @cached_property
    def log_loss(self) -> float:
        return sum(metrics.surprise(part.likelihood) for part in self._log) / self.n_predictions

    @cached_property
    def reliability(self) -> Array:
        """For ten bins of confidence: predictions, their summed confidence, and the right ones."""
        parts = (metrics.reliability(p.confidence, p.y == p.predicted) for p in self._log)
        return sum(parts, np.zeros((3, metrics.CALIBRATION_BINS)))

    @property
    def calibration_error(self) -> float:
        """The mean gap between how sure predictions were and how often they were right."""
        _, confidence, right = self.reliability
        return float(np.abs(confidence - right).sum()) / self.n_predictions

    @property
    def predictions(self) -> Predictions:
        """All predictions, repeat by repeat and in the order of the rows."""
        return Predictions(*map(np.concatenate, zip(*self.prediction_batches(), strict=True)))

    def prediction_batches(self) -> Iterator[Predictions]:
        """`predictions` in parts, for when they are too many for memory."""
        for repeat, part in self._log.in_order():
            named = self.classes[part.y], self.classes[part.predicted]
            yield Predictions(
                part.position, np.full(len(part.y), repeat), *named, part.probabilities
            )

    @cached_property
    def _worst(self) -> Scored:
        worst: list[Scored] = []
        for part in self._log:
            full = worst and len(worst[0].y) == MOST_MISTAKES
            sure = part.confidence >= (worst[0].confidence[-1] if full else 0.0)
            wrong = joined([*worst, part.take(np.flatnonzero(sure & (part.y != part.predicted)))])
            order = np.lexsort((wrong.position, wrong.likelihood, -wrong.confidence))
            _, firsts = np.unique(wrong.position[order], return_index=True)
            worst = [wrong.take(order[np.sort(firsts)[:MOST_MISTAKES]])]
        return worst[0]

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """The most confident mistakes, each row once. They are often wrong labels."""
        worst, rows, names = self._worst, self._method.rows, self.classes.tolist()
        return [
            Mistake(
                int(worst.position[i]),
                rows.where(int(worst.block[i]), int(worst.row[i])),
                names[worst.y[i]],
                names[worst.predicted[i]],
                float(worst.confidence[i]),
                _cells(self._mistaken_row(i), rows.schema),
            )
            for i in range(len(worst.y))
        ]

    def _mistaken_row(self, i: int) -> Table:
        return self._method.rows.tables[self._worst.block[i]].take(self._worst.row[i : i + 1])

    def explain_mistakes(self) -> list[Explanation]:
        """The evidence behind each of `mistakes`, from the model that made it without that row."""
        worst, method, rows = self._worst, self._method, self._method.rows
        # Rows that one model scored are explained together, since it must be trained again.
        by_model: dict[tuple[int, int], list[int]] = defaultdict(list)
        for i, split in enumerate(worst.split):
            slot = rows.blocks[worst.block[i]].slots[worst.row[i]] if self.method == "loo" else 0
            by_model[int(split), int(slot)].append(i)
        found = {}
        for key, mistakes in by_model.items():
            model = method.model_without(*key)
            for i in mistakes:
                found[i] = Explanations(model, [self._mistaken_row(i)])[0]
                found[i].row = int(worst.position[i])
        return [found[i] for i in sorted(found)]

    def inspect(self, top: int = 10) -> Inspection:
        """As `NaiveBayes.inspect`, for the model of all rows, or the one that was tested."""
        return inspect(self._method.whole_model(), top)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the predictions, as plain data that JSON can hold."""
        names = (
            "method description approximate n_rows n_predictions accuracy accuracy_interval "
            "error_rate error_rate_interval baseline macro_f1 roc_auc log_loss calibration_error"
        )
        small = len(self.classes) <= _MOST_IN_A_MATRIX
        found = {name: getattr(self, name) for name in names.split()} | {
            "classes": self.classes,
            "confusion_matrix": self.confusion_matrix if small else None,
            "per_class": list(self.per_class.values()),
            "mistakes": self.mistakes,
        }
        return dict(plain(found))

    def report(self, path: str | os.PathLike[str], title: str = "Evaluation") -> None:
        """Write one self-contained HTML page, with plots. It quotes the rows that were mistaken."""
        from bayesic.evaluation.report import page

        html, file = page(self, title), Path(path)
        if self._private and (file.is_file() or not file.exists()):
            file.touch(0o600)
            file.chmod(0o600)
        file.write_text(html, "utf-8", "backslashreplace")

    def sheets(self, top: int | None = None) -> list[Sheet]:
        return summary.sheets(self, top)


def _cells(row: Table, schema: Schema) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for position in () if schema.sparse_width else schema.used:
        column, (cell,) = schema.columns[position], row.cells(position).tolist()
        is_date = column.type.cells == "date"
        cells[column.name] = None if is_missing(cell) else date_of(cell) if is_date else cell
    return cells
