"""What the four drop-in classes over counts share."""

from __future__ import annotations

import warnings
from abc import abstractmethod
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
from bayesic.estimators.pieces import Piece
from bayesic.estimators.validation import check_values
from bayesic.families.counts import Counts
from bayesic.families.features import Columns, Rows
from bayesic.families.matrices import ClassSums, add_sums, product
from bayesic.families.multinomial import Multinomial
from bayesic.messages import BayesicError
from bayesic.model import scores
from bayesic.sources.table import sparse_rows
from bayesic.text.bag import Bag

_SMALLEST_ALPHA = 1e-10

# Scores are `rows @ table + base`; the table has shape (n_features, n_classes).
Linear = tuple[Array, Any]


class Discrete(DropIn):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "alpha": [Interval(Real, 0, None, closed="left"), "array-like"],
        "force_alpha": ["boolean"],
        "fit_prior": ["boolean"],
        "class_prior": ["array-like", None],
    }
    _kind: ClassVar[type[Counts]] = Multinomial

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = "accept_sparse" in self._accepts
        tags.input_tags.positive_only = not self._signed[0]
        tags.classifier_tags.poor_score = True
        return tags

    @abstractmethod
    def _encode(self, piece: Any) -> Piece:
        """Some rows as amounts of the family's features."""

    @abstractmethod
    def _derive(self, zeros: bool) -> Linear:
        """Each feature's evidence or, with `zeros`, the power of alpha with which it vanishes."""

    def _empty(self, n_features: int) -> Counts:
        return self._kind([0], [""], len(self.classes_), Columns(n_features))

    def _check_alpha(self) -> Any:
        alpha: Any = self.alpha
        if isinstance(alpha, Real):
            alpha = smallest = float(alpha)
        else:
            alpha = np.array(alpha, np.float64)
            if alpha.shape != (self.n_features_in_,):
                raise BayesicError(
                    "When alpha is an array, it should contains `n_features`. "
                    f"Got {alpha.size} elements instead of {self.n_features_in_}."
                )
            smallest = alpha.min()
        if not smallest >= 0:
            raise BayesicError("All values in alpha must be greater than 0.")
        if smallest >= _SMALLEST_ALPHA or self.force_alpha:
            return alpha
        warnings.warn(
            f"alpha too small will result in numeric errors, setting alpha = {_SMALLEST_ALPHA:.1e}."
            " Use `force_alpha=True` to keep alpha unchanged.",
            stacklevel=5,
        )
        return np.maximum(alpha, _SMALLEST_ALPHA)

    def _update(self, X: Any, y: Array, weight: Array) -> None:
        check_values(self, X, self._signed[0])
        alpha, prior = self._check_alpha(), self.class_prior
        if prior is not None:
            check_prior_length(prior, self.classes_)
            prior = np.asarray(prior, np.float64)
            if not (prior.min() >= 0 and 0 < prior.max() < np.inf):
                raise BayesicError("Priors must be non-negative, and not all zero.")
        self._count(X, y, weight)
        self._family.alphas = (alpha,)
        self._vanishing = not (alpha if isinstance(alpha, float) else alpha.all())
        if prior is None:
            rows = self._family.class_rows
            prior = shares(rows if self.fit_prior else np.ones(len(rows)))
        self.class_log_prior_ = log_of(prior)

    def _count(self, X: Any, y: Array, weight: Array) -> None:
        family = self._family
        shape = family.n_classes, family.features.width

        def as_bag(piece: Piece) -> Rows:
            rows = self._encode(piece)
            return Rows([rows if isinstance(rows, Bag) else Bag(*sparse_rows(rows))])

        # Sums by class are quicker to add to, but then take a pass over every count.
        entries = X.size * (1 if self._as_bags(X) else 8)
        if entries < 8 * shape[0] * shape[1] or weight.min() < 0:
            add_rows(family, None, as_bag, X, y, weight)
        else:
            total = ClassSums(*shape)
            add_rows(total, lambda: ClassSums(*shape), self._encode, X, y, weight)
            add_sums(family, total.sums, np.bincount(y, weight, shape[0]))

    def _as_bags(self, X: Any) -> bool:
        """Does `_encode` give bags for these rows, as opposed to dense blocks?"""
        return not isinstance(X, np.ndarray) or "accept_sparse" not in self._accepts

    @derived
    def class_count_(self) -> Array:
        return self._family.class_rows.copy()  # type: ignore[no-any-return]

    def _linear(self, zeros: bool) -> Linear:
        if zeros not in self._cache:
            self._cache[zeros] = self._derive(zeros)
        return self._cache[zeros]  # type: ignore[no-any-return]

    def _table(self) -> Array:
        """A copy of each feature's evidence, infinite where `alpha=0` makes it so."""
        table = self._linear(False)[0]
        if self._vanishing:
            return scores.joint_at_zero(table, self._linear(True)[0])
        return table.copy()

    def _evidence(self, rows: Piece, zeros: bool) -> Array:
        return evaluate(rows, self._linear(zeros))

    @abstractmethod
    def _own_scorer(self, X: Any) -> Scorer | None:
        """The evidence of a piece by `feature_log_prob_`, if the user's may not be the family's."""

    def _log_prior(self) -> Any:
        return self._attribute("class_log_prior_")

    def _scorer(self, X: Any, joint: bool) -> tuple[Scorer, bool]:
        own, prior = self._own_scorer(X), self._log_prior()

        def score(piece: Piece) -> Array:
            out = own(piece) if own else self._evidence(rows := self._encode(piece), False)
            out += prior
            if own or not self._vanishing:
                return out
            return (scores.joint_at_zero if joint else scores.limit)(
                out, self._evidence(rows, True)
            )

        # Dense products go to BLAS, which has threads of its own.
        return score, self._as_bags(X)


def evaluate(rows: Piece, linear: Linear) -> Array:
    table, base = linear
    out = product(rows, table)
    if base is not None:
        out += base
    return out
