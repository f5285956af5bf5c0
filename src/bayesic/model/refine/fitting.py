"""Fit a refinement, and keep it if it helps on held-out rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from bayesic import threads
from bayesic.arrays import Array, offsets_of
from bayesic.families.counts import Counts
from bayesic.families.family import Own
from bayesic.families.features import Rows
from bayesic.messages import log
from bayesic.model.data import Data
from bayesic.model.model import Model
from bayesic.model.refine.blend import blend, directions
from bayesic.model.refine.cells import Cells, is_tabular
from bayesic.model.refine.pairs import PairWeights
from bayesic.model.refine.refinement import Refinement
from bayesic.model.refine.rows import FOLDS, MOST_WEIGHTS, Lessons, deal, keep_rows
from bayesic.model.refine.words import Selection, WordWeights
from bayesic.model.sample import Drawn
from bayesic.model.statistics import Encoded
from bayesic.text.bag import Bag

T = TypeVar("T")
R = TypeVar("R")

# Held-out log likelihood that a refinement must gain: more than its few blend weights get by luck.
_LEAST_GAIN = 3.0
_FEWEST_ROWS = 50
# Folds are held out until about this many rows are, within a cap on the blend's cells.
_HELD_ROWS, _HELD_PER_CLASS, _MOST_HELD_CELLS = 6000, 100, 8_000_000


def refine(model: Model, data: Data) -> Refinement | None:
    """Refine a model that has just learned `data`. If that helps, its tuning changes to suit."""
    tuned = model.tuning.values is not None
    kept = keep_rows(model, data) if tuned else None
    if kept is None or kept.repeats.sum() < _FEWEST_ROWS:
        log.info("The model is not refined: there are too few rows to tell whether that helps.")
        return None
    lessons, folds = deal(kept, model.settings.random_state)
    trainer = _Trainer(model, kept)
    n_parts, n_classes = len(trainer.texts) + (trainer.table is not None), len(model.classes)
    wanted = FOLDS * (_HELD_ROWS + _HELD_PER_CLASS * n_classes) / len(folds)
    most = _MOST_HELD_CELLS // (n_classes * (directions(model).shape[1] + n_parts))
    n_folds = int(np.clip(min(round(wanted), -(-FOLDS * most // len(folds))), 1, FOLDS))
    held = [np.flatnonzero(folds == fold)[: most // n_folds + 1] for fold in range(n_folds)]

    def work(fold: int) -> Refinement | Array:
        """Train without a fold and score it. The fold before the first is empty."""
        fitted = trainer.train(lessons.take(folds != fold))
        return fitted if fold < 0 else trainer.evidence(fitted, lessons.rows[held[fold]])

    whole, *extra = trainer.on_all_cores(work, range(-1, n_folds))
    assert isinstance(whole, Refinement)
    checked = lessons.take(np.concatenate(held))
    evidence: Array = np.concatenate(extra)  # type: ignore[arg-type]
    values, factors, gain = blend(model, kept, checked, evidence, len(trainer.texts))
    # Luck grows with the number of parts, each of which has a weight to fit.
    if not gain >= _LEAST_GAIN + (n_parts - 1) / 2:
        log.info("The model is not refined: that did not help on held-out rows.")
        return None
    model.tuning.values = values
    model.adopt(model.statistics)
    parts = zip(whole.words.items(), factors, strict=False)
    whole.words = {index: words.times(factor) for (index, words), factor in parts if factor}
    whole.pairs = whole.pairs.times(factors[-1]) if whole.pairs and factors[-1] else None
    whole.gain = gain / float(checked.weight.sum())
    return whole


class _Trainer:
    """The kept rows, as each part reads them. Whatever is chosen by label is chosen in `train`."""

    def __init__(self, model: Model, kept: Drawn) -> None:
        self.model, self.n_rows = model, kept.table.n_rows
        self.n_classes, families = len(model.classes), model.statistics.families
        self.work = kept.table.size() + self.n_rows * self.n_classes
        tables = [table for _, table in kept.table.pieces(self.n_classes * len(model.schema.used))]
        pieces = self.on_all_cores(model.statistics.encode, tables)
        texts = {
            i: f for i, f in enumerate(families) if isinstance(f, Counts) and not is_tabular(f)
        }
        has_table = len(texts) < len(families)
        self.most_weights = MOST_WEIGHTS // (len(texts) + has_table)
        self.texts = {i: self._text(f, [piece[i] for piece in pieces]) for i, f in texts.items()}
        self.table = None
        if has_table:
            cells = Cells.of(families, pieces, kept.weight)
            located = np.concatenate([cells.locate(piece) for piece in pieces])
            starts = offsets_of(np.array([table.n_rows for table in tables]))
            self.table = cells, located, self._left_out(pieces, starts, kept.own)

    def _left_out(self, pieces: list[Encoded], starts: Array, own: Own) -> Array:
        """The default's score for each row, as if that row had not been learned."""
        scores = np.zeros((self.n_rows, self.n_classes))

        def work(index: int) -> None:
            rows = slice(*starts[index : index + 2])
            self.model.score(pieces[index], scores[rows], Own(own.y[rows], own.weight[rows]))

        self.on_all_cores(work, range(len(pieces)))
        scores -= scores.max(1, keepdims=True)
        # A class's only row finds that class impossible, which no weight could mend.
        return np.maximum(scores, -50.0, out=scores)

    def _text(self, family: Counts, pieces: list[Rows]) -> tuple[Selection, Bag]:
        selection = Selection.commonest(family, pieces, self.most_weights // self.n_classes)
        return selection, Bag.end_to_end(self.on_all_cores(selection.bag, pieces))

    def on_all_cores(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        spans = threads.spans(len(items), 8 * self.work, self.model.settings.n_jobs)
        done = threads.each(lambda span: [function(item) for item in items[slice(*span)]], spans)
        return [result for results in done for result in results]

    def train(self, lessons: Lessons) -> Refinement:
        seed = self.model.settings.random_state
        words = {
            index: WordWeights.train(*text, lessons, self.n_classes, seed)
            for index, text in self.texts.items()
        }
        pairs = self.table and PairWeights.train(*self.table, lessons, self.most_weights, seed)
        return Refinement(self.model.schema.names, words, pairs, self.n_rows)

    def evidence(self, fitted: Refinement, rows: Array) -> Array:
        """Each part's evidence for some kept rows: (n_rows, n_classes, n_parts)."""
        parts = [words.evidence(self.texts[i][1].take(rows)) for i, words in fitted.words.items()]
        if fitted.pairs and self.table:
            parts.append(fitted.pairs.evidence(self.table[1][rows]))
        return np.stack(parts, 2)
