"""The class prior: counted, uniform, or given by the user."""

import math
from functools import reduce
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.family import Own
from bayesic.kernels import kernel
from bayesic.messages import BayesicError
from bayesic.model import labels
from bayesic.model.settings import Settings
from bayesic.model.statistics import Statistics


def log_prior(settings: Settings, statistics: Statistics, own: Own | None) -> Array:
    counts: Array
    shares: Array
    given, counts = settings.class_prior, statistics.class_weights
    if own is not None:
        counts = counts - own.spread(len(counts))
        counts *= counts > 1e-9 * statistics.class_weights
    if given is None or given == "uniform":
        shares = counts + settings.prior_alpha if given is None else np.ones(counts.shape)
    else:
        shares = _given(given, statistics.classes) + np.zeros(counts.shape)
    _to_logs(shares.reshape(-1), counts.reshape(-1), counts.shape[-1])
    return shares


@kernel
def _to_logs(shares: Array, counts: Array, n_classes: int) -> None:
    """Normalise each run of `n_classes` shares, and take their logs."""
    for first in range(0, len(shares), n_classes):
        total = 0.0
        for k in range(first, first + n_classes):
            shares[k] *= counts[k] > 0  # a class with no rows is not one of the model's
            total += shares[k]
        for k in range(first, first + n_classes):
            shares[k] = math.log(shares[k] / total) if shares[k] > 0 else -math.inf


def check_room(settings: Settings, *parts: Array) -> None:
    """Refuse classes that a given prior has no share for. Others may be yet to come."""
    given = settings.class_prior
    if not isinstance(given, dict | list):
        return
    classes = reduce(labels.united, parts)
    if isinstance(given, dict) or len(given) < len(classes):
        _given(given, classes)


def check_forgetting(settings: Settings, emptied: Array) -> None:
    if isinstance(settings.class_prior, list) and emptied.any():
        raise BayesicError(
            "Nothing was forgotten: these are all the rows of a class, and class_prior lists the "
            "shares by position. Train with class_prior as a dict by class."
        )


def _given(given: Any, classes: Array) -> Array:
    names = labels.spelled(classes)
    shares = [given.get(name) for name in names] if isinstance(given, dict) else given
    if len(shares) != len(names) or None in shares:
        raise BayesicError(
            f"class_prior must give a share to each class: {', '.join(names)[:200]}. "
            "A dict may also name classes that are yet to come."
        )
    return np.array(shares)
