"""Bernoulli likelihood: P(present | class) = (rows with it + alpha) / (class rows + 2 * alpha)."""

from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.count_table import View
from bayesic.families.counts import Counts, Totals
from bayesic.families.evidence import Evidence
from bayesic.families.family import ROUNDING, Own, Smoothing
from bayesic.families.features import Rows


class Bernoulli(Counts):
    """A row scores as if every feature were absent; each present one then corrects that."""

    kind = "bernoulli"
    binary = True
    has_length = False

    def _gain(self, view: View, smooth: Smoothing) -> tuple[Array, Any]:
        removed = view.removed()
        rows = self.class_rows.take(view.classes) - removed
        absent = _log_absent(rows, view.counts + removed, smooth)
        zero = smooth.log(0.0)
        return smooth.log(view.counts) - absent - (zero - _log_absent(rows, 0.0, smooth)), zero

    def _per_class(self, totals: Totals, smooth: Smoothing) -> Array:
        return -_log_absent(totals.rows, 0.0, smooth)

    def add_per_row(
        self, rows: Rows, own: Own | None, totals: Totals, weights: Array, zeros: bool, out: Array
    ) -> None:
        for weight, smooth in self._smoothings(weights, zeros):
            absent = weight * self._all_absent(totals, smooth, own)
            out += absent if rows.present is None else absent * rows.present[:, None]

    def absence(self, view: View, order: int, zeros: bool) -> tuple[Evidence, Array]:
        """The evidence of each entry in a row that lacks it, and its part for each class."""
        rows, known = self.class_rows, self.known(view, order)
        gain, per_class = np.zeros(len(view.counts)), np.zeros((1, len(rows)))
        for weight, smooth in self._smoothings(self.weights, zeros):
            never = _log_absent(rows, 0.0, smooth)
            gain += weight * (
                _log_absent(rows[view.classes], view.counts, smooth) - never[view.classes]
            )
            per_class += weight * (never - smooth.log(rows, 2.0))
        heads = np.column_stack([np.zeros(len(known)), known])
        return Evidence(view.offsets, view.classes, gain * known[view.entries], heads), per_class

    def _all_absent(self, totals: Totals, smooth: Smoothing, own: Own | None) -> Array:
        """log P(no feature is present | class)"""
        if smooth not in self.cache:
            unseen = _log_absent(self.class_rows, 0.0, smooth)
            sums = self.totals().n_features.sum() * unseen
            for order, table in enumerate(self.tables):
                features, classes, counts = table.cells()
                change = _log_absent(self.class_rows[classes], counts, smooth) - unseen[classes]
                if order == 0 and len(self.dropped()):
                    change[np.isin(features, self.dropped())] = 0
                sums += np.bincount(classes, change, self.n_classes)
            self.cache[smooth] = sums[None]
        absent, n_features = self.cache[smooth], totals.n_features.sum(0)
        if own is not None:
            absent = np.repeat(absent, len(own.y), 0)
            for c in np.unique(own.y):
                sizes, which = np.unique(totals.rows[own.y == c, c], return_inverse=True)
                absent[own.y == c, c] = self._absent_sum(c, sizes, smooth)[which]
            # Features that only this row holds leave the vocabulary with it.
            lost = self.totals().n_features.sum() - n_features
            absent -= lost * _log_absent(totals.rows, own.spread(self.n_classes), smooth)
        return absent - n_features * smooth.log(totals.rows, 2.0)  # type: ignore[no-any-return]

    def _absent_sum(self, c: int, rows: Array, smooth: Smoothing) -> Array:
        """Sum log(rows - count + alpha) over class c's features, for each number of `rows`."""
        counts, times = self._histograms()[c]
        return _log_absent(rows[:, None], counts, smooth) @ times

    def _histograms(self) -> list[tuple[Array, Array]]:
        """For each class, its distinct counts and how many features have each."""
        if "histograms" not in self.cache:
            views = [table.view() for table in self.tables]
            used = [
                self.known(v, order)[v.entries] & (v.counts > 0) for order, v in enumerate(views)
            ]
            classes = np.concatenate([v.classes[u] for v, u in zip(views, used, strict=True)])
            counts = np.concatenate([v.counts[u] for v, u in zip(views, used, strict=True)])
            ends = np.cumsum(np.bincount(classes, minlength=self.n_classes))
            histograms = []
            for part in np.split(counts[np.argsort(classes, kind="stable")], ends[:-1]):
                values, times = np.unique(part, return_counts=True)
                zeros = self.totals().n_features.sum() - len(part)
                histograms.append((np.append(values, 0.0), np.append(times, zeros)))
            self.cache["histograms"] = histograms
        return self.cache["histograms"]  # type: ignore[no-any-return]


def _log_absent(rows: Any, present: Any, smooth: Smoothing) -> Array:
    absent = rows - present
    return smooth.log(absent * (absent > ROUNDING * rows))  # type: ignore[no-any-return]
