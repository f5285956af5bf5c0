"""Weigh the default's evidence against a refinement's, on rows that neither has seen."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.families.family import Own
from bayesic.model import newton
from bayesic.model.model import Model
from bayesic.model.refine.rows import Lessons
from bayesic.model.sample import Drawn

_FIRMNESS, _BIAS_FIRMNESS = 1.0, 2.0
# The gain that may be mere memory: this part of the loss or, if less, of all that texts gain.
_DOUBT = 0.035


class Blend(NamedTuple):
    values: Array  # for the model's tuning
    factors: Array  # for the parts of the refinement
    gain: float  # in held-out log likelihood, over the best that the default does alone


def directions(model: Model) -> Array:
    """The ways in which a blend may change the tuning's weights, one in each column.

    A refinement says much about common words and little about rare ones, so each signal of
    a text gets a new weight. The columns of a table keep their proportions.
    """
    layout, values = model.tuning.layout, model.tuning.values
    assert values is not None
    of_text = layout.groups >= 0
    return np.column_stack(
        [np.eye(layout.n_weights)[:, of_text], values[: layout.n_weights] * ~of_text]
    )


def blend(model: Model, kept: Drawn, held: Lessons, extra: Array, n_texts: int) -> Blend:
    """`extra` is each part's evidence for the `held` rows: (n_rows, n_classes, n_parts).

    The first `n_texts` parts are the SVMs of texts.
    """
    layout, values, basis = model.tuning.layout, model.tuning.values, directions(model)
    assert values is not None
    signals = np.concatenate([_left_out(model, kept, held.rows, values, basis), extra], 2)
    informed = np.ptp(signals, axis=1).max(1) > 1e-9  # other rows get the prior, with no bias
    trials = newton.Trials(signals, np.zeros((len(extra), 0)), held.y, held.weight * informed)
    n_default, n_signals = basis.shape[1], signals.shape[2]
    present = values[: layout.n_weights][layout.groups >= 0]
    start = np.concatenate([present, [1.0], np.zeros(extra.shape[2]), values[layout.biases_from :]])
    is_weight = np.arange(len(start)) < n_signals
    firmness = np.where(is_weight, _FIRMNESS, _BIAS_FIRMNESS)
    prior = newton.Quadratic(np.diag(firmness), firmness * start)
    problem = trials, np.full(n_signals, -1), np.log(model.statistics.class_weights)
    n_jobs, places = model.settings.n_jobs, np.arange(len(start))

    def best(fixed: Array, at: Array | float = 0.0) -> tuple[Array, float]:
        """The best parameters and their loss, with the `fixed` ones held `at` some values."""
        low = np.where(fixed, at, np.where(is_weight, 0.0, -np.inf))
        high = np.where(fixed, at, np.inf)
        found = newton.fit(*problem, prior, start.clip(low, high), low, high, n_jobs)[0]
        return found, newton.expand(*problem, found, n_jobs)[0]

    is_extra, is_counted = is_weight & (places >= n_default), places < len(present)
    both, loss = best(np.zeros(len(start), bool))
    if n_texts:
        is_svm = is_extra & (places < n_default + n_texts)
        share = _share(loss, best(is_counted)[1], best(is_counted | is_svm)[1])
        both, loss = best(is_counted, share * both)
    gain = best(is_extra)[1] - loss
    powers = values[layout.n_weights : layout.biases_from]
    blended = np.concatenate([basis @ both[:n_default], powers, both[n_signals:]])
    return Blend(blended, both[n_default:n_signals], gain)


def _share(loss: float, svms_alone: float, no_text: float) -> float:
    """How much of its weight the default's evidence on texts keeps, given held-out losses.

    Held-out rows have relatives among the learned ones (reviews of one film, posts of one thread),
    and counts remember those better than an SVM does. New rows often have none, so a small gain
    from the counts is not to be trusted.
    """
    gain, doubt = svms_alone - loss, _DOUBT * max(min(loss, no_text - loss), 0.0)
    return 1 - (doubt / gain) ** 2 if gain > doubt else 0.0


def _left_out(model: Model, kept: Drawn, rows: Array, values: Array, basis: Array) -> Array:
    """The default's left-out evidence along each direction: (n_rows, n_classes, n_directions)."""
    tuning, layout, found = model.tuning, model.tuning.layout, []
    powers = values[layout.n_weights : layout.biases_from]
    for some in np.array_split(rows, -(-len(rows) // layout.sample_size())):
        own = Own(kept.own.y[some], kept.own.weight[some])
        drawn = Drawn(kept.table.take(some), own, kept.weight[some], kept.repeats[some])
        trials = tuning.trials_of(model.statistics, drawn)
        factors = np.column_stack([np.exp(-powers * trials.log_lengths), np.ones(len(some))])
        found.append(trials.signals * factors[:, None, layout.groups] @ basis)
    return np.concatenate(found)
