"""Multinomial likelihood: P(feature | class) = (count + alpha) / (class total + V * alpha)."""

from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.count_table import View
from bayesic.families.counts import Counts, Totals
from bayesic.families.family import Smoothing


class Multinomial(Counts):
    """The bag of words: each occurrence counts."""

    kind = "multinomial"

    def _gain(self, view: View, smooth: Smoothing) -> tuple[Array, Any]:
        per_entry = smooth.at(view.features)
        per_cell = per_entry.at(view.entries)
        return per_cell.log(view.counts) - per_cell.log(0.0), per_entry.log(0.0)

    def _per_class(self, totals: Totals, smooth: Smoothing) -> Array:
        n_features = np.maximum(totals.n_features.sum(0), 1)
        return -smooth.mean().log(totals.counts.sum(0), n_features)  # type: ignore[no-any-return]


class Presence(Multinomial):
    """The set of words: a feature counts once a row."""

    kind = "presence"
    binary = True
