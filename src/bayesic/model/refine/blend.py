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


def blend(model: Model, kept: Drawn, held: Lessons, extra: Array) -> Blend:
    """`extra` is each part's evidence for the `held` rows: (n_rows, n_classes, n_parts)."""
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
    low, high = np.where(is_weight, 0.0, -np.inf), np.full(len(start), np.inf)
    without = high.copy()
    without[n_default:n_signals] = 0.0
    n_jobs = model.settings.n_jobs
    alone, both = (
        newton.fit(*problem, prior, start, low, top, n_jobs)[0] for top in (without, high)
    )
    gain = newton.expand(*problem, alone, n_jobs)[0] - newton.expand(*problem, both, n_jobs)[0]
    powers = values[layout.n_weights : layout.biases_from]
    blended = np.concatenate([basis @ both[:n_default], powers, both[n_signals:]])
    return Blend(blended, both[n_default:n_signals], gain)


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
