"""How much each column says about the class, estimated from the statistics alone.

The measure is information gain: the mean divergence from the class shares of the probabilities
that the column's weighted evidence would give by itself. Unlike the size of the evidence, it is
bounded, so one narrow Gaussian cannot swamp the rest.
"""

from __future__ import annotations

import numpy as np

from bayesic.arrays import Array
from bayesic.families.bernoulli import Bernoulli
from bayesic.families.binned import Binned
from bayesic.families.count_table import View
from bayesic.families.counts import Counts
from bayesic.families.family import Family
from bayesic.families.moments import Moments
from bayesic.model import feature_evidence as features
from bayesic.model import scores, terms
from bayesic.model.model import Model

# What a zero count costs with `alpha=0`; and the most evidence that is told from more.
_PER_ZERO, _MOST = 25.0, 200.0
_CLASSES_TRIED, _POINTS = 16, 12


def importances(model: Model) -> Array:
    """Shares that sum to 1, or zeros if no column gives any evidence."""
    statistics, gains = model.statistics, np.zeros(model.schema.width)
    shares = statistics.class_weights / statistics.class_weights.sum()
    for family in statistics.families:
        if isinstance(family, Counts):
            found = _of_counts(model, family, shares)
            found = found.sum(keepdims=True) if family.features.open else found
        else:
            found = _of_numbers(model, family, shares)
        gains[terms.positions(family, np.arange(len(found)))] = found
    gains[gains < 1e-14] = 0
    return gains / (gains.sum() or 1.0)


def row_weight(model: Model) -> float:
    """What one row adds to a count, if weights were scaled down."""
    return min(1.0, float(model.statistics.class_weights.sum()) / max(model.statistics.n_rows, 1))


def _divergence(evidence: Array, shares: Array) -> Array:
    """KL(probabilities given `evidence` || shares), along the last axis."""
    logs = np.log(shares.clip(1e-300))
    after = scores.to_log_probabilities((evidence + logs).reshape(-1, len(shares)))
    return (np.exp(after) * (after - logs)).sum(1).reshape(evidence.shape[:-1])  # type: ignore[no-any-return]


def _of_numbers(model: Model, family: Family, shares: Array) -> Array:
    total = model.statistics.class_weights.sum()
    if isinstance(family, Binned) and not family.stand_in():
        pairs = zip(family.bins()[0], terms.bin_evidence(family), strict=True)
        return np.array([bins.sizes @ _divergence(e, shares) for bins, e in pairs]) / total  # type: ignore[no-any-return]
    moments = family.stand_in() if isinstance(family, Binned) else family
    assert isinstance(moments, Moments)
    n, mean, scatter = moments.summary()[0]
    # Average over each class's spread by quadrature; of many classes, a few stand for all.
    classes, scale = np.arange(len(shares)), np.ones(len(shares))
    if len(shares) > _CLASSES_TRIED:
        classes = np.searchsorted(
            shares.cumsum(), (np.arange(_CLASSES_TRIED) + 0.5) / _CLASSES_TRIED
        )
        scale = 1 / (_CLASSES_TRIED * shares.clip(1e-300))
    nodes, weights = np.polynomial.hermite_e.hermegauss(_POINTS)
    gains = np.zeros(len(family.names))
    for c in classes:
        points = mean[c] + nodes[:, None] * np.sqrt(scatter[c] / n[c].clip(1e-300))
        points = points.clip(0) if moments.counts_only else points
        evidence = terms.cell_evidence(moments, points)
        if model.settings.alpha == 0:
            evidence -= _PER_ZERO * terms.cell_zeros(moments, points)
        gains += scale[c] * n[c] / total * (weights / weights.sum() @ _divergence(evidence, shares))
    return gains


def _of_counts(model: Model, family: Counts, shares: Array) -> Array:
    """Each feature's gain. Those of one row overlap, so together they stay below the entropy."""
    total, at_zero = model.statistics.class_weights.sum(), model.settings.alpha == 0
    length = family.totals().counts.sum() / max(family.class_rows.sum(), 1e-300)
    factor = float(family.length_factor(np.array(length)))
    parts = []
    for order in features.scoring_tables(family):
        view = family.tables[order].view()
        # New rows hold a rare word or value less often than the rows that it was learned from.
        times = np.maximum(view.totals - row_weight(model) * family.features.open, 0)
        sides = [(times, features.presence)]
        if isinstance(family, Bernoulli):
            sides.append((np.maximum(family.class_rows.sum() - view.totals, 0), features.absence))  # type: ignore[arg-type]
        gains = np.zeros(len(times))
        for times, side in sides:
            found = side(family, view, order)
            gain, per_class = factor * found.parts.gain, factor * found.per_class[0]
            if at_zero:
                zeros = side(family, view, order, True)
                gain, per_class = (
                    gain - _PER_ZERO * zeros.parts.gain,
                    per_class - _PER_ZERO * zeros.per_class[0],
                )
            gains += times / total * _sparse_divergence(view, gain, per_class, shares)
        parts.append(gains * family.known(view, order))
    gains = np.concatenate(parts)
    entropy = -shares @ np.log(shares.clip(1e-300))
    if family.kind != "categorical" and (overall := gains.sum()) > 0 and entropy > 0:
        gains *= -np.expm1(-overall / entropy) * entropy / overall
    return gains


def _sparse_divergence(view: View, gain: Array, per_class: Array, shares: Array) -> Array:
    """`_divergence` for each entry, without visiting the classes where it has no cell."""
    base = (per_class - per_class.max()).clip(-_MOST)
    weight, n = shares * np.exp(base), len(view.features)
    gain, cell_weight, cell_base = (
        gain.clip(-_MOST, _MOST),
        weight[view.classes],
        base[view.classes],
    )
    lifted = np.exp(gain)
    total = weight.sum() + np.bincount(view.entries, cell_weight * (lifted - 1), n)
    moment = cell_weight * (lifted * (cell_base + gain) - cell_base)
    mean = weight @ base + np.bincount(view.entries, moment, n)
    total = total.clip(1e-12 * weight.sum())
    return (mean / total - np.log(total)).clip(0, -np.log(shares[shares > 0].min()))  # type: ignore[no-any-return]
