"""A counting family's evidence, feature by feature, for those who show or rank it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.families.bernoulli import Bernoulli
from bayesic.families.complement import Complement
from bayesic.families.count_table import View
from bayesic.families.counts import Counts
from bayesic.families.evidence import Evidence, add_evidence
from bayesic.families.features import Features
from bayesic.families.tuned_text import TunedText
from bayesic.text.bag import Bag


class FeatureEvidence(NamedTuple):
    """What each entry of a view adds to the scores, before any division by length."""

    parts: Evidence
    per_class: Array

    def dense(self, entries: Array | None = None, amounts: Array | None = None) -> Array:
        """Shape (n_entries, n_classes)."""
        entries = np.arange(len(self.parts.heads)) if entries is None else entries
        return self.summed(Bag.one_each(entries.astype(np.int32, copy=False), amounts))

    def summed(self, bag: Bag) -> Array:
        """Shape (n_rows, n_classes), for rows of entries."""
        out = np.zeros((bag.n_rows, self.per_class.shape[1]))
        add_evidence(*bag, *self.parts, self.per_class, out, np.zeros(len(out)))
        return out


def presence(family: Counts, view: View, order: int, zeros: bool = False) -> FeatureEvidence:
    """The evidence of one occurrence; with `zeros`, the power of `alpha` in it."""
    parts = family.evidence(view, order, family.weights, zeros)
    per_class = family.weighted_per_class(family.totals(), order, family.weights, zeros)
    if isinstance(family, Bernoulli):
        # It scores a feature as a correction to that feature's absence.
        absent = absence(family, view, order, zeros)
        parts = parts._replace(gain=parts.gain + absent.parts.gain)
        per_class = per_class + absent.per_class
    return FeatureEvidence(parts, per_class)


def absence(family: Bernoulli, view: View, order: int, zeros: bool = False) -> FeatureEvidence:
    """The evidence of a feature that a row lacks."""
    return FeatureEvidence(*family.absence(view, order, zeros))


def scoring_tables(family: Counts) -> range:
    """The tables that give evidence. Until it is tuned, the default for text uses no pairs."""
    return range(1 if isinstance(family, TunedText) and family.plain else len(family.tables))


def counts_of(view: View, n_classes: int) -> FeatureEvidence:
    """A view's counts in the place of evidence, so that `dense` spreads them out."""
    parts = Evidence(view.offsets, view.classes, view.counts, np.zeros((len(view.features), 2)))
    return FeatureEvidence(parts, np.zeros((1, n_classes)))


def by_spelling(features: Features, order: int, ids: Array) -> tuple[list[str], Array]:
    """Names and ids, sorted. Ids follow the order of arrival, which threads and merges change."""
    names = features.names(order, ids)
    if not features.open:
        return names, ids
    ranks = sorted(range(len(ids)), key=names.__getitem__)
    return [names[i] for i in ranks], ids[ranks]


def totals(family: Counts) -> tuple[Array, float]:
    """What a count is out of, by class; and among how many slots `alpha` is spread."""
    if isinstance(family, Bernoulli):
        return family.class_rows, 2.0
    sums, used = family.totals(), len(scoring_tables(family))
    return sums.counts[:used, 0].sum(0), float(sums.n_features[:used].sum())


def fraction(family: Counts, counts: Array) -> dict[str, Any]:
    """The numbers in (count + alpha) / (total + slots * alpha), for a matrix of counts."""
    (total, slots), name = totals(family), "count"
    if isinstance(family, Complement):
        name, counts, total = "others", counts.sum(1)[:, None] - counts, total.sum() - total
    return {name: counts, "total": total, "alpha": family.alphas[0], "slots": slots}
