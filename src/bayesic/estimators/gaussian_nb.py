"""`GaussianNB`, as in scikit-learn."""

from __future__ import annotations

import copy
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from bayesic.arrays import Array
from bayesic.estimators.dropin import (
    DropIn,
    Scorer,
    add_rows,
    check_prior_length,
    derived,
    log_of,
    shares,
)
from bayesic.estimators.pieces import native
from bayesic.estimators.validation import check_values
from bayesic.families.gaussian import VARIANCE_FLOOR, Gaussian, add_densities, curves
from bayesic.messages import BayesicError


class GaussianNB(DropIn):
    """Naive Bayes for measurements: a normal distribution for each class and column.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), optional
        The classes' shares, in place of the counted ones.
    var_smoothing : float, optional
        As in scikit-learn, this share of the largest column's variance is added to every
        variance. By default each column has a floor of its own instead, so units do not matter.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : ndarray of shape (n_classes,)
    theta_, var_ : ndarray of shape (n_classes, n_features)
        Means and variances. A variance of 0 marks a constant column, which gives no evidence.
    epsilon_ : float, or ndarray of shape (n_features,)
        What `var_smoothing` added or, without it, each column's floor.
    n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "priors": ["array-like", None],
        "var_smoothing": [Interval(Real, 0, None, closed="left"), None],
    }
    _statistics = "class_count_", "theta_", "var_"
    _dtype: Any = np.float64

    def __init__(self, *, priors: Any = None, var_smoothing: float | None = None) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _empty(self, X: Any) -> Gaussian:
        return Gaussian(range(X.shape[1]), [""] * X.shape[1], len(self.classes_))

    def _start(self, X: Any) -> None:
        self._family, self._dtype = self._empty(X), _float_type(X.dtype)
        # scikit-learn smooths by the variance of the rows without their weights.
        self._unweighted: Gaussian | None = None
        if self.priors is not None:
            self.class_prior_ = np.array(self.priors, self._dtype)
            check_prior_length(self.class_prior_, self.classes_)
            if not np.isclose(self.class_prior_.sum(), 1.0):
                raise BayesicError("The sum of the priors should be 1.")
            if (self.class_prior_ < 0).any():
                raise BayesicError("Priors must be non-negative.")

    def _resume(self, X: Any) -> None:
        (mean, variance), n = self._means_and_variances(X), self._attribute("class_count_")
        added = getattr(self, "epsilon_", 0.0)
        spread = np.sqrt(np.maximum(variance - (0.0 if np.ndim(added) else added), 0))
        self._dtype, self._unweighted = _float_type(np.asarray(self.theta_).dtype), None
        self._family = self._empty(X)
        for row in (mean - spread, mean + spread):  # two rows that have just these moments
            self._family.add(row, np.arange(len(n), dtype=np.int32), n / 2)

    def _update(self, X: Any, y: Array, weight: Array) -> None:
        self._smoothing, unit = self.var_smoothing, (weight == 1).all()
        # A new family is thrown away on an error, so its sums can stand in for a pass over X.
        by_sums = unit and self._shape is None
        if not by_sums:
            check_values(self, X, signed=True)
        if self._unweighted is None and self._smoothing and not unit:
            self._unweighted = copy.deepcopy(self._family)
        if self._unweighted is not None:
            add_rows(self._unweighted, lambda: self._empty(X), native, X, y, np.ones(len(y)))
        add_rows(self._family, lambda: self._empty(X), native, X, y, weight)
        if by_sums and not (self._family.sums[:, 0].sum() == X.size and self._family.is_bounded(1)):
            check_values(self, X, signed=True)
        if self.priors is None:
            self.class_prior_ = shares(self._class_rows()).astype(self._dtype, copy=False)

    def _class_rows(self) -> Array:
        return np.maximum(self._family.sums[:, 0, 0], 0)  # type: ignore[no-any-return]

    def _parameters(self) -> Array:
        parameters: Array = self._family.parameters()
        if self._smoothing is not None:
            n, mean, scatter = self._family.summary()[0]
            variance = scatter / np.where(n > 0, n, 1) + self._epsilon()
            parameters[:2] = mean, np.where(variance > 0, variance, parameters[1])
        return parameters

    def _epsilon(self) -> Any:
        family = self._unweighted if self._smoothing and self._unweighted else self._family
        n, _, scatter = family.summary()[1]
        variances = (scatter / np.where(n > 0, n, 1))[0]
        if self._smoothing is None:
            return VARIANCE_FLOOR * variances
        return self._smoothing * variances.max()

    @derived
    def class_count_(self) -> Array:
        return self._class_rows().astype(self._dtype)

    @derived
    def theta_(self) -> Array:
        return self._parameters()[0].astype(self._dtype)  # type: ignore[no-any-return]

    @derived
    def var_(self) -> Array:
        return self._parameters()[1].astype(self._dtype)  # type: ignore[no-any-return]

    @derived
    def epsilon_(self) -> Any:
        return self._epsilon().astype(self._dtype)

    def _means_and_variances(self, X: Any) -> tuple[Array, Array]:
        mean, variance = (self._attribute(name, X.shape[1]) for name in ("theta_", "var_"))
        if not np.isfinite(mean + variance).all() or variance.min() < 0:
            raise BayesicError("theta_ and var_ must be finite, and var_ must not be negative.")
        return mean, variance

    def _scorer(self, X: Any, joint: bool) -> tuple[Scorer, bool]:
        densities: Any
        if self._edited(X, "theta_", "var_"):
            mean, variance = self._means_and_variances(X)
            densities = curves(np.array([mean, variance, 0 * mean]), np.ones(X.shape[1]))
        elif (densities := self._cache.get("curves")) is None:
            densities = self._cache["curves"] = curves(self._parameters(), self._family.weights)
        prior = log_of(self._attribute("class_prior_"))[None]

        def score(piece: Any) -> Array:
            out = prior.repeat(len(piece), 0)
            add_densities(native(piece), densities, out)
            return out

        return score, True

    def _result_type(self, X: Any) -> Any:
        return _float_type(X.dtype) if self._dtype is np.float32 else np.float64


def _float_type(dtype: Any) -> Any:
    return np.float32 if dtype == np.float32 else np.float64
