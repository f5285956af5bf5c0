"""Weights for the cells of a table's columns, alone and in pairs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bayesic.arrays import Array, offsets_of
from bayesic.families.family import Family, State
from bayesic.families.matrices import product
from bayesic.model import scores
from bayesic.model.refine import solvers
from bayesic.model.refine.cells import Cells
from bayesic.model.refine.rows import Lessons
from bayesic.text.bag import Bag

_MOST_COLUMNS, _MOST_PAIRS = 256, 128
# Caps on the ranking of columns and pairs: its rows, those times classes, and those times pairs.
_RANKING_ROWS, _RANKING_CELLS, _RANKING_WORK = 10_000, 1_000_000, 200_000_000
_PASSES, _RATE, _STEP = 6, 0.5, 2048


class PairWeights:
    """A *term* is two views of `Cells`. A row's evidence sums the weights of its cell in each term.

    views   : (n_terms, 2)
    weights : float32 (n_cells, n_classes)
    """

    def __init__(self, cells: Cells, views: Array, weights: Array) -> None:
        self.cells, self.views, self.weights = cells, views, weights
        firsts = offsets_of(cells.sizes[views].prod(1))[:-1]
        self._terms = np.column_stack([views, cells.sizes[views[:, 1]], firsts]).astype(np.int32)

    @classmethod
    def train(
        cls, cells: Cells, located: Array, default: Array, lessons: Lessons, most: int, seed: int
    ) -> PairWeights:
        """Softmax regression, with at most `most` weights, on top of half the default's scores.

        `located` and `default` hold the kept rows' cells and left-out scores. Taking only half
        leaves room to undo evidence that overlapping columns gave twice.
        """
        n_classes = default.shape[1]
        views = _choose(cells, located, default, lessons)
        ends = np.cumsum(cells.sizes[views].prod(1))
        views = views[ends * n_classes <= most]
        n_cells = cells.sizes[views].prod(1).sum()
        fitted = cls(cells, views, np.zeros((n_cells, n_classes), np.float32))
        history, rate = np.ones_like(fitted.weights), _RATE / np.sqrt(max(len(views), 1))
        log_prior = np.log(np.bincount(lessons.y, lessons.weight, n_classes) + 0.5)
        random = np.random.default_rng(seed)
        for _ in range(_PASSES):
            order = random.permutation(len(lessons.y))
            for start in range(0, len(order), _STEP):
                rows, y, weight = lessons.take(order[start : start + _STEP])
                ids, offsets = fitted._ids(located[rows]), (default[rows] + log_prior) / 2
                offsets = offsets.astype(np.float32)
                solvers.softmax_pass(ids, offsets, y, weight, rate, history, fitted.weights)
        return fitted

    def times(self, factor: float) -> PairWeights:
        return PairWeights(self.cells, self.views, self.weights * np.float32(factor))

    def _ids(self, located: Array) -> Array:
        ids = np.empty((len(located), len(self.views)), np.int32)
        solvers.joint_cells(located, self._terms, ids)
        return ids

    def evidence(self, located: Array) -> Array:
        """Shape (n_rows, n_classes)."""
        out = np.empty((len(located), self.weights.shape[1]))
        for start in range(0, len(out), _STEP):
            bag = Bag.of_matrix(self._ids(located[start : start + _STEP]))
            out[start : start + _STEP] = product(bag, self.weights)
        return out

    def columns(self) -> list[tuple[int, ...]]:
        """The positions of each term's one or two columns."""
        pairs = self.cells.positions[self.views].tolist()
        return [tuple(sorted(position for position in pair if position >= 0)) for pair in pairs]

    def terms(self, located: Array) -> dict[tuple[int, ...], Array]:
        """The evidence of each column and pair, over all its views: (n_rows, n_classes) each."""
        terms: dict[tuple[int, ...], Array] = {}
        for columns, ids in zip(self.columns(), self._ids(located).T, strict=True):
            evidence = np.where(ids[:, None] < 0, 0.0, self.weights[ids].astype(np.float64))
            terms[columns] = terms.get(columns, 0.0) + evidence
        return terms

    def state(self) -> State:
        return self.cells.state() | {"views": self.views, "weights": self.weights}

    @classmethod
    def restore(cls, families: Sequence[Family], state: State) -> PairWeights:
        cells = Cells.restore(families, state)
        views = state["views"].astype(np.uint32).astype(np.int64).reshape(-1, 2)
        weights = state["weights"].reshape(cells.sizes[views].prod(1).sum(), families[0].n_classes)
        return cls(cells, views, weights.astype(np.float32))


def _choose(cells: Cells, located: Array, default: Array, lessons: Lessons) -> Array:
    """The views of the terms that promise most, best first: columns, then pairs."""
    n_classes = default.shape[1]
    n_rows = min(len(lessons.y), _RANKING_ROWS, _RANKING_CELLS // n_classes)
    rows, y, weight = lessons.take(np.arange(n_rows))
    columns, truth = np.ascontiguousarray(located[rows].T), y[:, None] == np.arange(n_classes)

    def best(views: Array, expected: Array, most: int) -> Array:
        """The terms that would do most to correct these probabilities."""
        slope = weight[:, None] * (truth - expected)
        curvature = np.broadcast_to(weight[:, None] * expected * (1 - expected), slope.shape)
        slopes = np.stack([slope, slope**2, curvature], 2, dtype=np.float32).reshape(len(y), -1)
        sums = np.zeros((cells.sizes.max() ** 2, slopes.shape[1]), np.float32)
        gains = np.zeros(len(views))
        solvers.gains(columns, views, cells.sizes, slopes, sums, gains)
        return views[np.argsort(-gains, kind="stable")[:most]]

    varied = np.flatnonzero(np.ptp(columns[: cells.n_columns], axis=1))
    alone = np.column_stack([varied, np.full(len(varied), cells.blank)])
    alone = best(alone, weight @ truth / weight.sum(), _MOST_COLUMNS)
    paired = alone[: int(np.sqrt(2 * _RANKING_WORK / truth.size)), 0]
    pairs = np.column_stack([paired[side] for side in np.triu_indices(len(paired), 1)])
    pairs = best(pairs, scores.to_probabilities(default[rows].astype(np.float64)), _MOST_PAIRS)
    coarse = np.concatenate([alone, pairs])
    both = np.stack([coarse, cells.finer[coarse]], 1)
    wanted = np.ones((len(both), 2), bool)
    wanted[:, 1] = (both[:, 0] != both[:, 1]).any(1)  # categories have no finer view
    return both[wanted]
