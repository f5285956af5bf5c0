"""Complement Naive Bayes (Rennie et al., 2003): minus the log likelihood of all other classes."""

from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.count_table import View
from bayesic.families.counts import Counts, Totals
from bayesic.families.family import Smoothing


class Complement(Counts):
    kind = "complement"

    def _gain(self, view: View, smooth: Smoothing) -> tuple[Array, Any]:
        per_entry = smooth.at(view.features)
        shared = -per_entry.log(view.totals)
        others = view.totals.take(view.entries) - view.counts
        return -per_entry.at(view.entries).log(others) - shared.take(view.entries), shared

    def _per_class(self, totals: Totals, smooth: Smoothing) -> Array:
        counts, n_features = totals.counts.sum(0), np.maximum(totals.n_features.sum(0), 1)
        others = counts.sum(1, keepdims=True) - counts
        return smooth.mean().log(others, n_features)  # type: ignore[no-any-return]
