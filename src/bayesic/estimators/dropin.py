"""What the five drop-in classes share: learning, predicting, and attributes made on demand."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import xlogy
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from bayesic import threads
from bayesic.arrays import Array
from bayesic.estimators import validation
from bayesic.estimators.pieces import NATIVE, Piece, map_rows, native, pieces
from bayesic.messages import BayesicError
from bayesic.model import scores

Scorer = Callable[[Piece], Array]


class derived:
    """A fitted attribute that is computed when first read, and that users may assign or edit.

    Its bytes are kept as they were handed out, which is how `DropIn._edited` notices a change.
    """

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self.compute, self.name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, estimator: Any, owner: type) -> Any:
        if estimator is None:
            return self
        if estimator._family is None:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self.name!r}")
        value = self.compute(estimator)
        estimator._shown[self.name] = _bytes_of(value)
        return vars(estimator).setdefault(self.name, value)


def _bytes_of(value: Any) -> list[bytes]:
    return [np.asarray(part).tobytes("A") for part in (value if type(value) is list else [value])]


class DropIn(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
    """A scikit-learn classifier over one family, which holds all that was learned."""

    # For scikit-learn's `check_array`. Values are left to the faster `check_values`.
    _accepts: ClassVar[dict[str, Any]] = {"ensure_all_finite": False}
    # May values be negative, when learning and when predicting?
    _signed: ClassVar[tuple[bool, bool]] = True, True
    # The attributes that `partial_fit` builds on, and all that it makes out of date.
    _statistics: ClassVar[tuple[str, ...]]
    _derived: ClassVar[tuple[str, ...]]

    _family: Any = None
    _shape: tuple[int, int] | None = None  # the family's classes and columns, once it has rows
    _shown: dict[str, list[bytes]]
    _cache: dict[Any, Any]
    classes_: Array

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._derived = tuple(n for n in dir(cls) if isinstance(getattr(cls, n, None), derived))

    @abstractmethod
    def _start(self, X: Any) -> None:
        """Begin an empty family for rows like these."""

    @abstractmethod
    def _resume(self, X: Any) -> None:
        """Build the family from the attributes in `_statistics`."""

    @abstractmethod
    def _update(self, X: Any, y: Array, weight: Array) -> None:
        """Check the rows' values and the parameters; only then count, and set the prior."""

    @abstractmethod
    def _scorer(self, X: Any, joint: bool) -> tuple[Scorer, bool]:
        """What gives the scores of a piece of `X`, and whether it gains from threads."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone. A weight counts like that many copies of its row."""
        return self._learn(X, y, None, sample_weight, afresh=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. The first call must list all `classes`."""
        return self._learn(X, y, classes, sample_weight, afresh=False)

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, afresh: bool) -> Self:
        before = dict(vars(self))
        known = None if afresh else before.get("classes_")
        if known is None and not get_config()["skip_parameter_validation"]:
            self._validate_params()
        try:
            X, y = validation.checked_pairs(self, X, y, reset=known is None)
            weight = validation.checked_weights(sample_weight, X)
            if afresh:
                self.classes_, y = validation.found_classes(y)
                if sample_weight is not None and not weight.any():
                    raise BayesicError("Every sample_weight is zero, so there is nothing to learn.")
            else:
                self.classes_ = validation.declared_classes(known, classes)
                y = validation.numbered(y, self.classes_)
            if known is None:
                self._shape = None
                self._start(X)
            elif self._edited(X, *self._statistics):
                self._resume(X)
            self._update(X, y, weight)
        except BaseException:
            self.__dict__ = before
            raise
        for name in self._derived:
            self.__dict__.pop(name, None)
        self._shape, self._shown, self._cache = (len(self.classes_), X.shape[1]), {}, {}
        return self

    def _edited(self, X: Any, *names: str) -> bool:
        """Has the user changed any of these attributes, or set up the model by hand?"""
        held = vars(self)
        if self._shape != (len(self.classes_), X.shape[1]):
            return True
        if held.keys().isdisjoint(names):
            return False
        return any(n in held and _bytes_of(held[n]) != self._shown.get(n) for n in names)

    def _attribute(self, name: str, *shape: int) -> Array:
        """An attribute that may be the user's own, checked to have a row for each class."""
        value, shape = np.asarray(getattr(self, name), np.float64), (len(self.classes_), *shape)
        if value.shape != shape:
            raise BayesicError(f"{name} has shape {value.shape}, but must have shape {shape}.")
        return value

    def _predict(self, X: Any, finish: Callable[[Array], Array] | None) -> Array:
        if "classes_" not in vars(self):
            check_is_fitted(self, "classes_")
        X = validation.checked_rows(self, X)
        validation.check_values(self, X, self._signed[1])
        score, threaded = self._scorer(X, joint=finish is None)
        dtype = self._result_type(X)

        def result(piece: Piece) -> Array:
            out = finish(score(piece)) if finish else score(piece)
            return out.astype(dtype, copy=False) if out.ndim == 2 else out

        return map_rows(result, X, len(self.classes_), threaded)

    def _result_type(self, X: Any) -> Any:
        return np.float64

    def predict(self, X: Any) -> Array:
        """Each row's likeliest label."""
        best = self._predict(X, lambda scores: scores.argmax(1))
        return np.asarray(self.classes_).take(best)

    def predict_proba(self, X: Any) -> Array:
        """Shape (n_rows, n_classes), in the order of `classes_`."""
        return self._predict(X, scores.to_probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`, computed without underflow."""
        return self._predict(X, _less_log_total)

    def predict_joint_log_proba(self, X: Any) -> Array:
        """log P(row, class): the scores before they are normalised."""
        return self._predict(X, None)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if self._family is not None:
            untouched = [n for n, shown in self._shown.items() if _bytes_of(state.get(n)) == shown]
            state = {name: value for name, value in state.items() if name not in untouched}
            state |= {"_shown": {}, "_cache": {}}
        return state


def _less_log_total(joint: Array) -> Array:
    """`joint - logsumexp(joint)`, rounded as in scikit-learn while that costs no real precision."""
    exact = scores.to_log_probabilities(joint.copy())
    best = np.arange(len(joint)), joint.argmax(1)
    total = (joint[best] - exact[best])[:, None]
    return np.subtract(joint, total, out=exact, where=np.abs(total) < 1e4)  # type: ignore[no-any-return]


def add_rows(
    family: Any,
    empty: Callable[[], Any] | None,
    encode: Callable[[Any], Any],
    X: Any,
    y: Array,
    weight: Array,
) -> None:
    """Count rows into `family`. Each further thread counts into an `empty` one, if given."""
    if weight.min() < 0:
        # Counts stop at zero, so rows that are taken back must come last.
        order = np.argsort(weight < 0, kind="stable")
        X, y, weight, empty = X[order], y[order], weight[order], None

    whole = encode is native and X.dtype in NATIVE  # nothing is copied, so pieces gain nothing

    def add(span: tuple[int, int]) -> Any:
        part = empty() if empty and span[0] else family
        for rows, piece in pieces(X, span, len(y) if whole else 0):
            part.add(encode(piece), y[rows], weight[rows])
        return part

    for part in threads.each(add, threads.spans(len(y), X.size // 2 if empty else 0))[1:]:
        family.merge(part, np.arange(family.n_classes, dtype=np.int32))


def shares(class_rows: Array) -> Array:
    """The counted prior. Until some row has had a weight, classes are equally likely."""
    total = class_rows.sum()
    return class_rows / total if total > 0 else np.full(len(class_rows), 1 / len(class_rows))


def check_prior_length(prior: Any, classes: Array) -> None:
    if np.shape(prior) != (len(classes),):
        raise BayesicError("Number of priors must match number of classes.")


def log_of(prior: Array) -> Array:
    """Unlike `np.log`, it does not warn of a class without rows, which is just impossible."""
    return xlogy(1.0, prior)  # type: ignore[no-any-return]
