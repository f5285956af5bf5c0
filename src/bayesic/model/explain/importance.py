"""How much each column says about the class, estimated from the statistics alone.

The measure is information gain: how far the column's weighted evidence, by itself, lowers the log
loss of the learned rows below that of the class shares. Unlike the size of the evidence, that is
bounded, so one narrow Gaussian cannot swamp the rest.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.bernoulli import Bernoulli
from bayesic.families.binned import Binned
from bayesic.families.count_table import View
from bayesic.families.counts import Counts
from bayesic.families.family import Family
from bayesic.families.moments import Moments
from bayesic.model import scores
from bayesic.model.explain import features, terms
from bayesic.model.model import Model

# What a zero count costs with `alpha=0`; and the most evidence that is told from more.
_PER_ZERO, _MOST = 25.0, 200.0
_CLASSES_TRIED, _POINTS = 16, 12


def importances(model: Model) -> Array:
    """Shares that sum to 1, or zeros if no column gives any evidence."""
    statistics, gains = model.statistics, np.zeros(model.schema.width)
    n_rows = statistics.class_weights.sum()
    shares = (statistics.class_weights / n_rows).clip(1e-300)
    for family in statistics.families:
        if isinstance(family, Counts):
            found = _of_counts(model, family, shares) / n_rows
            found = found.sum(keepdims=True).clip(0) if family.features.open else found.clip(0)
            if family.kind != "categorical" and sum(family.features.sizes) > 1:
                found = _overlapping(found, shares)
        else:
            found = _of_numbers(model, family, shares) / n_rows
        gains[terms.positions(family, np.arange(len(found)))] = found
    gains[gains < 1e-12] = 0
    return gains / (gains.sum() or 1.0)


def row_weight(model: Model) -> float:
    """What one row adds to a count, if weights were scaled down."""
    return min(1.0, float(model.statistics.class_weights.sum()) / max(model.statistics.n_rows, 1))


def _overlapping(gains: Array, shares: Array) -> Array:
    """A row's features say much the same, and together no more than the classes' entropy."""
    ratio = gains.sum() / max(-shares @ np.log(shares), 1e-300)
    return gains * (-np.expm1(-ratio) / ratio if ratio else 0.0)


def _lifts(evidence: Array, shares: Array) -> Array:
    """log(P(class | evidence) / share), along the last axis."""
    after = scores.to_log_probabilities((evidence + np.log(shares)).reshape(-1, len(shares)))
    return (after - np.log(shares)).reshape(evidence.shape).clip(-_MOST)


def _of_numbers(model: Model, family: Family, shares: Array) -> Array:
    """Each column's gain, summed over the rows."""
    if isinstance(family, Binned) and not family.stand_in():
        bins, lifts = family.bins(), _lifts(family.bin_evidence(joint=False), shares)
        return np.bincount(bins.columns, (bins.counts * lifts).sum(1))
    moments = family.stand_in() if isinstance(family, Binned) else family
    assert isinstance(moments, Moments)
    n, mean, scatter = moments.summary()[0]
    # Average over each class's spread by quadrature; of many classes, a few stand for all.
    classes, scale = np.arange(len(shares)), np.ones(len(shares))
    if len(shares) > _CLASSES_TRIED:
        middles = (np.arange(_CLASSES_TRIED) + 0.5) / _CLASSES_TRIED
        classes, scale = np.searchsorted(shares.cumsum(), middles), 1 / (_CLASSES_TRIED * shares)
    nodes, weights = np.polynomial.hermite_e.hermegauss(_POINTS)
    gains = np.zeros(len(family.names))
    for c in classes:
        points = mean[c] + nodes[:, None] * np.sqrt(scatter[c] / n[c].clip(1e-300))
        points = points.clip(0) if moments.counts_only else points
        evidence = moments.cells(points)
        if model.settings.alpha == 0:
            evidence -= _PER_ZERO * terms.cell_zeros(moments, points)
        gains += scale[c] * n[c] * (weights / weights.sum() @ _lifts(evidence, shares)[..., c])
    return gains


def _of_counts(model: Model, family: Counts, shares: Array) -> Array:
    """Each feature's gain, summed over its occurrences in a text of the usual length."""
    length = family.totals().counts.sum() / max(family.class_rows.sum(), 1e-300)
    factor = float(family.length_factor(np.array(length)))

    def gains_of(side: Any, view: View, order: int, counts: Array, besides: Array) -> Array:
        found = side(family, view, order)
        gain, per_class = factor * found.parts.gain, factor * found.per_class[0]
        if model.settings.alpha == 0:
            zeros = side(family, view, order, True)
            gain -= _PER_ZERO * zeros.parts.gain
            per_class -= _PER_ZERO * zeros.per_class[0]
        return _summed_lifts(view, counts, besides, gain, per_class, shares)

    def gains(order: int, view: View) -> Array:
        found = gains_of(features.presence, view, order, view.counts, np.zeros(len(shares)))
        if isinstance(family, Bernoulli):
            found += gains_of(features.absence, view, order, -view.counts, family.class_rows)
        if family.features.open:  # a word or value does not vouch for the row that brought it
            found *= 1 - row_weight(model) / view.totals.clip(row_weight(model))
        return found * family.known(view, order)  # type: ignore[no-any-return, unused-ignore]

    orders = features.scoring_tables(family)
    return np.concatenate([p for i in orders for p in family.in_slices(i, partial(gains, i))])


def _summed_lifts(
    view: View, counts: Array, besides: Array, gain: Array, per_class: Array, shares: Array
) -> Array:
    """For each entry, `_lifts` times a number for each class, without visiting absent cells.

    The evidence is a cell's `gain` plus `per_class`; the number, a cell's `counts` plus `besides`.
    """

    def by_entry(values: Array) -> Array:
        return np.bincount(view.entries, values, len(view.features))

    base, gain = (per_class - per_class.max()).clip(-_MOST), gain.clip(-_MOST, _MOST)
    weight = shares * np.exp(base)
    normaliser = weight.sum() + by_entry(weight[view.classes] * np.expm1(gain))
    evidence = besides @ base + by_entry(
        counts * (base[view.classes] + gain) + besides[view.classes] * gain
    )
    times = besides.sum() + by_entry(counts)
    return evidence - times * np.log(normaliser.clip(1e-15 * weight.sum()))  # type: ignore[no-any-return]
