"""The default for text: the set of words and pairs, weighed by how telling each one is."""

import math
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.count_table import View
from bayesic.families.counts import Totals
from bayesic.families.family import Smoothing
from bayesic.families.multinomial import Presence
from bayesic.kernels import kernel, u64

_PSEUDO_COUNT, _MOST_BOOST = 0.3, 20.0
_LAPLACE = Smoothing(1.0)
# Where tuning starts: for textbook evidence, then for rare, middling and common words and pairs.
_TEXTBOOK, _WORDS, _RUNS = [0.1], [1.5, 3.0, 3.0], [1.0, 2.0, 3.0]


class TunedText(Presence):
    """The first signal is the textbook's, on words. Then each table of features has three.

    Those share one formula, log(1 + count / 0.3) on counts balanced for class size, damped to
    zero for a feature that is spread evenly over the classes. They differ in which features they
    cover: those seen once, in the square root of the number of rows, or in every row, with a
    feature in between shared by its two neighbours.
    """

    def start(self, share: float, plain: bool) -> Array:
        usual = np.array(_TEXTBOOK + _WORDS + _RUNS * (len(self.tables) - 1))
        scale: float = 0.8 * (self.n_classes / 2) ** 0.25
        return np.eye(1, len(usual)).ravel() if plain else usual * scale

    def _weighs(self, weights: Array, order: int) -> bool:
        return any(weights[1 + 3 * order if order else 0 : 4 + 3 * order].tolist())

    def _weighted_gain(
        self, view: View, order: int, weights: Array, zeros: bool
    ) -> tuple[Any, Any]:
        gain, knots = np.zeros(len(view.counts)), weights[1 + 3 * order : 4 + 3 * order]
        own = view.own or (view.features[:0], view.totals[:0])
        totals = self.totals().counts[order, 0]
        cells = view.offsets, view.classes, view.counts, view.totals
        _damped(*cells, *own, totals, self.class_rows, knots, gain)
        if order == 0 and weights[0]:
            gain += weights[0] * self._gain(view, _LAPLACE)[0]
        return gain, 0.0

    def weighted_per_class(self, totals: Totals, order: int, weights: Array, zeros: bool) -> Array:
        if order or not weights[0]:
            return np.zeros((1, self.n_classes))
        words = Totals(totals.counts[:1], totals.n_features[:1], totals.rows)
        return weights[0] * self._per_class(words, _LAPLACE)  # type: ignore[no-any-return]


@kernel
def _damped(
    offsets: Array,
    classes: Array,
    counts: Array,
    totals: Array,
    own_class: Array,
    own_weight: Array,
    class_totals: Array,
    class_rows: Array,
    knots: Array,
    gain: Array,
) -> None:
    """Fill `gain`, which starts as zeros, for the cells of a `View`."""
    n_classes, mean_total, n_rows = 0, 0.0, 0.0
    for c in range(len(class_rows)):
        n_classes += class_rows[c] > 0
        mean_total += class_totals[c]
        n_rows += class_rows[c]
    if n_classes < 2:
        return
    mean_total = mean_total / n_classes + 1
    per_log = 2 / math.log(max(n_rows, 2.0))
    for entry in range(len(totals)):
        if totals[entry] == 0:
            continue
        place = 0.0 if totals[entry] <= 1 else min(math.log(totals[entry]) * per_log, 2.0)
        low = int(place >= 1)
        weight = knots[low] + (place - low) * (knots[low + 1] - knots[low])
        if weight == 0:
            continue
        own, total, squares = own_class[entry] if len(own_class) else -1, 0.0, 0.0
        for k in range(offsets[entry], offsets[entry + 1]):
            c = u64(classes[u64(k)])
            size = class_totals[c]
            if classes[u64(k)] == own:  # as if the left-out row were of the class's usual length
                size *= max(0.0, 1 - own_weight[entry] / max(class_rows[c], 1e-300))
            # The bound keeps a stray class of a few rows from making its every word look telling.
            gain[u64(k)] = balanced = counts[u64(k)] * min(mean_total / (size + 1), _MOST_BOOST)
            total += balanced
            squares += balanced * balanced
        uneven = (n_classes * squares / (total * total) - 1) / (n_classes - 1)
        weight *= math.sqrt(uneven) if uneven > 1e-12 else 0.0
        for k in range(offsets[entry], offsets[entry + 1]):
            if gain[u64(k)] > 0:
                gain[u64(k)] = weight * math.log(1 + gain[u64(k)] / _PSEUDO_COUNT)
