"""Categorical likelihood: a multinomial with one draw a row."""

from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.count_table import View
from bayesic.families.counts import Totals
from bayesic.families.family import Own
from bayesic.families.features import Categories, Rows
from bayesic.families.multinomial import Multinomial
from bayesic.text.bag import Bag
from bayesic.text.strings import Strings


class Categorical(Multinomial):
    """P(value | class) = (count + alpha) / (class total + S * alpha), for S values."""

    kind = "categorical"
    has_length = False
    firmness = 4.0

    def start(self, share: float, plain: bool) -> Array:
        return np.array([1.0 if plain else share])

    def score(self, rows: Rows, out: Array, own: Own | None = None) -> None:
        n, n_keys = self.n_classes, (self.features.sizes[0] + 1) * self.n_classes
        if own is None or 4 * n_keys > len(out) or np.ptp(own.weight):
            return super().score(rows, out, own)
        # Left-out rows of one value and class score alike, so each such pair is scored once.
        keys = (rows.bags[0].ids + 1) * n + own.y
        seen = np.bincount(keys) > 0
        values, y = np.divmod(np.flatnonzero(seen).astype(np.int32), n)
        distinct = np.zeros((len(y), n))
        super().score(Rows([Bag.one_each(values - 1)]), distinct, Own(y, own.weight[: len(y)]))
        out += distinct.take((np.cumsum(seen) - 1).take(keys), 0)
        return None

    def counted(self) -> tuple[list[str], Array, Array]:
        """The values, classes and weights of the rows that were counted."""
        features, classes, counts = self.tables[0].cells()
        return self.features.names(0, features), classes, counts

    def once(self, bag: Bag, order: int) -> Bag:
        return bag.keep(bag.ids >= 0) if bag.ids.min(initial=0) < 0 else bag


class TunedCategorical(Categorical):
    """Evidence log P(class | value) / P(class), with one row of the class prior added to a value.

    A rare value then says little, however uneven the classes are. Missing is a value too.
    """

    features: Categories

    def dropped(self) -> Array:
        if not self.plain:
            return super().dropped()
        missing = self.features.ids(Strings.of([""]))
        return missing[missing >= 0]

    def _weighted_gain(
        self, view: View, order: int, weights: Array, zeros: bool
    ) -> tuple[Any, Any]:
        if self.plain:
            return super()._weighted_gain(view, order, weights, zeros)
        rows = self.class_rows.take(view.classes) - view.removed()
        all_rows = self.class_rows.sum() - (view.own.weight[view.entries] if view.own else 0.0)
        lift = view.counts * all_rows / np.maximum(rows, 1e-300)
        return weights[0] * np.log1p(lift), -weights[0] * np.log1p(view.totals)

    def weighted_per_class(self, totals: Totals, order: int, weights: Array, zeros: bool) -> Array:
        if self.plain:
            return super().weighted_per_class(totals, order, weights, zeros)
        return np.zeros((1, self.n_classes))
