"""Weights for the features of one text column or matrix of counts, in the manner of NBSVM."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesic.arrays import Array
from bayesic.families.counts import Counts
from bayesic.families.family import State
from bayesic.families.features import Rows
from bayesic.families.matrices import product
from bayesic.model.refine import solvers
from bayesic.model.refine.rows import Lessons
from bayesic.text.bag import Bag

# The SVM's passes over the rows, and its cost of errors (usually called C).
_PASSES, _COST = 4, 0.5
# Rows added to a feature's counts, over all classes; and the scale of a feature that tells nothing.
_PSEUDO_ROWS, _LEAST_SCALE = 4.0, 0.15


class Selection:
    """The features that get weights, numbered on from one of a family's tables to the next."""

    def __init__(self, family: Counts, chosen: Array) -> None:
        """`chosen` is a mask over the features of all tables."""
        self.chosen, self.size, self.binary = chosen, int(chosen.sum()), family.binary
        self.name = family.names[0]
        places = np.where(chosen, np.cumsum(chosen, dtype=np.int32) - 1, np.int32(-1))
        self._places = np.split(places, np.cumsum(family.features.sizes)[:-1])

    @classmethod
    def commonest(cls, family: Counts, pieces: Sequence[Rows], most: int) -> Selection:
        """Features that recur. What one row can say of a feature, the default already says."""
        found = [np.zeros(size, np.int32) for size in family.features.sizes]
        for rows in pieces:
            for counts, bag in zip(found, rows.bags, strict=True):
                solvers.count_ids(bag.ids, counts)
        found[0][family.dropped()] = 0
        counts = np.concatenate(found)
        # A threshold, since ties broken by id would depend on the rows' order.
        least = np.partition(counts, -most - 1)[-most - 1] if most < len(counts) else 0
        return cls(family, counts > max(least, 1))

    def bags(self, rows: Rows) -> list[Bag]:
        """For each table, the rows' chosen features, once each. Counts become square roots."""
        bags = []
        for places, bag in zip(self._places, rows.bags, strict=True):
            if self.binary:
                bags.append(Bag(bag.offsets, places.take(bag.ids)).distinct(self.size + 1))
            else:
                bag = bag.counted(len(places))
                bag = Bag(bag.offsets, places.take(bag.ids), np.sqrt(bag.amounts))
                bags.append(bag.keep(bag.ids >= 0))
        return bags

    def bag(self, rows: Rows) -> Bag:
        """As `bags`, with each row's features from all tables together."""
        bags = self.bags(rows)
        by_row = np.arange(len(bags) * bags[0].n_rows).reshape(len(bags), -1).T.ravel()
        together = Bag.end_to_end(bags).take(by_row)
        return together._replace(offsets=together.offsets[:: len(bags)].copy())

    def own_ids(self, order: int, places: Array) -> Array:
        """The family's ids of some chosen features of one table."""
        return np.searchsorted(np.maximum.accumulate(self._places[order]), places).astype(np.int32)


@dataclass
class WordWeights:
    """A row's evidence is the sum of its features' weights over the row's scaled length.

    weights : float32 (n_features, n_classes); for two classes, one column, for the first
    squares : float32 (n_features,), the square of each feature's scale
    """

    selection: Selection
    weights: Array
    squares: Array

    @classmethod
    def train(
        cls, selection: Selection, bag: Bag, lessons: Lessons, n_classes: int, seed: int
    ) -> WordWeights:
        """A linear SVM for each class against the rest, on scaled features of unit length."""
        counts = np.zeros((selection.size, n_classes), np.float32)
        solvers.count_classes(bag.offsets, bag.ids, *lessons, counts)
        squares = _scales(counts, float(lessons.weight.sum())) ** 2
        width = 1 if n_classes == 2 else n_classes
        weights = np.zeros((selection.size, width), np.float32)
        duals, bias = np.zeros((len(lessons.y), width), np.float32), np.zeros(width)
        factors, scores = _factors([bag], squares), np.empty(width, np.float32)
        random, costly = (
            np.random.default_rng(seed),
            lessons._replace(weight=_COST * lessons.weight),
        )
        for _ in range(_PASSES):
            order = random.permutation(len(lessons.y))
            solvers.svm_pass(*bag, factors, squares, *costly, order, duals, bias, scores, weights)
        return cls(selection, weights, squares)

    def times(self, factor: float) -> WordWeights:
        return replace(self, weights=self.weights * np.float32(factor))

    def evidence(self, *bags: Bag) -> Array:
        """Shape (n_rows, n_classes), for the selection's `bag` or `bags`."""
        sums = sum(product(bag, self.weights) for bag in bags)
        return _by_class(sums * _factors(bags, self.squares)[:, None])

    def terms(self, rows: Rows) -> list[tuple[Bag, Array]]:
        """For each table, the rows' features by the family's ids, and each one's evidence."""
        bags, terms = self.selection.bags(rows), []
        factors = _factors(bags, self.squares)
        for order, bag in enumerate(bags):
            values = np.repeat(factors, bag.lengths) * (1.0 if bag.amounts is None else bag.amounts)
            features = Bag(bag.offsets, self.selection.own_ids(order, bag.ids))
            terms.append((features, _by_class(self.weights[bag.ids] * values[:, None])))
        return terms

    def state(self) -> State:
        chosen = np.packbits(self.selection.chosen)
        return {"chosen": chosen, "weights": self.weights, "squares": self.squares}

    @classmethod
    def restore(cls, family: Counts, state: State) -> WordWeights:
        n_features, n_classes = sum(family.features.sizes), family.n_classes
        chosen = np.unpackbits(state["chosen"].reshape(-(-n_features // 8)), count=n_features)
        selection = Selection(family, chosen > 0)
        weights = state["weights"].reshape(selection.size, 1 if n_classes == 2 else n_classes)
        squares = state["squares"].reshape(selection.size)
        return cls(selection, weights.astype(np.float32), squares.astype(np.float32))


def _scales(counts: Array, n_rows: float) -> Array:
    """How unevenly each feature is spread over the classes, times how rare it is.

    With two classes the first is a bounded form of the log-count ratio r: tanh(|r| / 2).
    Overwrites `counts`.
    """
    n_classes = counts.shape[1]
    totals, seen = np.einsum("fc->c", counts, dtype=np.float64), np.einsum("fc->f", counts)
    rarity = np.log1p(n_rows / (seen + 1)) * (seen > 0)
    counts *= ((totals.mean() + 1) / (totals + 1)).astype(np.float32)
    counts += _PSEUDO_ROWS / n_classes
    purity = np.einsum("fc,fc->f", counts, counts) / np.einsum("fc->f", counts) ** 2
    uneven = np.sqrt(np.maximum(n_classes * purity - 1, 0) / (n_classes - 1))
    return (uneven + _LEAST_SCALE) * rarity  # type: ignore[no-any-return]


def _factors(bags: Sequence[Bag], squares: Array) -> Array:
    """What brings each row to unit length; zero for a row with no known feature."""
    sums = np.zeros(bags[0].n_rows)
    for bag in bags:
        solvers.add_squares(*bag, squares, sums)
    return np.divide(1.0, np.sqrt(sums), out=sums, where=sums > 0)


def _by_class(margins: Array) -> Array:
    return margins * [0.5, -0.5] if margins.shape[1] == 1 else margins
