"""`MultinomialNB`, `ComplementNB` and `BernoulliNB`, as in scikit-learn."""

from __future__ import annotations

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_expit
from sklearn.utils._param_validation import Interval

from bayesic.arrays import Array
from bayesic.estimators.discrete import Discrete, Linear, evaluate
from bayesic.estimators.dropin import Scorer, derived
from bayesic.estimators.pieces import Piece, map_rows, native
from bayesic.families.bernoulli import Bernoulli
from bayesic.families.complement import Complement
from bayesic.families.features import Rows
from bayesic.families.matrices import add_sums, empty_rows
from bayesic.messages import BayesicError
from bayesic.text.bag import Bag


class _Counted(Discrete):
    """Each column of a dense or sparse matrix is a feature."""

    _accepts: ClassVar[dict[str, Any]] = Discrete._accepts | {"accept_sparse": "csr"}
    _signed = False, True
    _statistics = "class_count_", "feature_count_"

    def _start(self, X: Any) -> None:
        self._family = self._empty(X.shape[1])

    def _resume(self, X: Any) -> None:
        sums, rows = self._attribute("feature_count_", X.shape[1]), self._attribute("class_count_")
        self._start(X)
        add_sums(self._family, sums, rows)

    def _encode(self, piece: Any) -> Piece:
        if isinstance(piece, Bag):
            return Bag(piece.offsets, piece.ids, native(piece.amounts))
        return native(piece)

    def _by_family(self, rows: Rows, zeros: bool) -> Array:
        out = np.zeros((rows.bags[0].n_rows, self._family.n_classes))
        (self._family.count_zeros if zeros else self._family.score)(rows, out)
        return out

    def _derive(self, zeros: bool) -> Linear:
        family = self._family

        def evidence(features: Any) -> Array:
            # A row for each feature. Being missing, it gets none of the evidence that any row has.
            rows = Rows([Bag.one_each(features)], present=np.zeros(len(features), bool))
            return self._by_family(rows, True) if zeros else family.signals(rows)[0][:, 0]

        features = np.arange(family.features.width, dtype=np.int32)
        return map_rows(evidence, features, 8 * family.n_classes, threaded=True), None

    def _scorer(self, X: Any, joint: bool) -> tuple[Scorer, bool]:
        if self._family is not None and False not in self._cache and self._family.tables[0].dense:
            # A table pays once about as many entries have been scored as there are features.
            # With few classes it gains less on the family, and so pays later.
            self._cache["scored"] = scored = self._cache.get("scored", 0) + X.size + 64
            if scored >= X.shape[1] * (8 if self._family.n_classes <= 4 else 1):
                self._linear(zeros=False)
        return super()._scorer(X, joint)

    def _evidence(self, rows: Piece, zeros: bool) -> Array:
        # The family needs no table, so that learning and predicting can take turns cheaply.
        if isinstance(rows, Bag) and zeros not in self._cache:
            return self._by_family(Rows([rows]), zeros)
        return super()._evidence(rows, zeros)

    @derived
    def feature_count_(self) -> Array:
        return self._family.tables[0].matrix().T  # type: ignore[no-any-return]

    @derived
    def feature_log_prob_(self) -> Array:
        return self._table().T

    def _own_scorer(self, X: Any) -> Scorer | None:
        linear = self._own_linear(X)
        return linear and (lambda piece: evaluate(self._encode(piece), linear))

    def _own_linear(self, X: Any) -> Linear | None:
        # Using a table that was handed out is quicker than looking for changes in it.
        usable = "feature_log_prob_" in vars(self) and not getattr(self, "_vanishing", False)
        if not usable and not self._edited(X, "feature_log_prob_"):
            return None
        return np.ascontiguousarray(self._attribute("feature_log_prob_", X.shape[1]).T), None


class MultinomialNB(_Counted):
    """Naive Bayes for counts, such as how often each word occurs.

    Parameters
    ----------
    alpha : float, or array-like of shape (n_features,)
        Added to every count. 0 is maximum likelihood.
    force_alpha : bool
        If false, an `alpha` below 1e-10 is raised to that, with a warning.
    fit_prior : bool
        If false, all classes are equally likely beforehand.
    class_prior : array-like of shape (n_classes,), optional
        The classes' shares, in place of the counted ones.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
    n_features_in_, feature_names_in_
    """


class ComplementNB(_Counted):
    """Scores a class by how badly all the others fit the row, which suits uneven classes.

    Parameters and attributes are those of `MultinomialNB`, though the prior is not used, and:

    Parameters
    ----------
    norm : bool
        Scale each class's weights so that they sum to 1.

    Attributes
    ----------
    feature_all_ : ndarray of shape (n_features,)
        Each feature's count over all classes.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = Discrete._parameter_constraints | {
        "norm": ["boolean"]
    }
    _kind = Complement

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
    ) -> None:
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior
        )
        self.norm = norm

    def _update(self, X: Any, y: Array, weight: Array) -> None:
        super()._update(X, y, weight)
        self._normalised = self.norm

    def _derive(self, zeros: bool) -> Linear:
        table, _ = super()._derive(zeros)
        if not self._normalised:
            return table, None
        if zeros:
            return 0 * table, None
        if self._vanishing:  # in the limit, a class's infinite weights share the whole sum
            powers, _ = super()._derive(True)
            table = np.where(powers.any(0), powers, table)
        sums = table.sum(0)
        return table / np.where(sums == 0, 1, sums), None

    def _evidence(self, rows: Piece, zeros: bool) -> Array:
        if self._normalised:
            return evaluate(rows, self._linear(zeros))
        return super()._evidence(rows, zeros)

    def _log_prior(self) -> Any:
        return super()._log_prior() if len(self.classes_) == 1 else 0.0

    @derived
    def feature_all_(self) -> Array:
        return self._family.tables[0].totals()  # type: ignore[no-any-return]


class BernoulliNB(_Counted):
    """Naive Bayes for features that are present or absent. Absence is evidence too.

    Parameters and attributes are those of `MultinomialNB`, with one `alpha` for all features, and:

    Parameters
    ----------
    binarize : float or None
        Values above this are present. With None, the values are 0 or 1 already.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = Discrete._parameter_constraints | {
        "binarize": [None, Interval(Real, 0, None, closed="left")]
    }
    _kind = Bernoulli
    _signed = True, True

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior
        )
        self.binarize = binarize

    def _update(self, X: Any, y: Array, weight: Array) -> None:
        if not isinstance(self.alpha, Real):
            raise BayesicError("BernoulliNB takes one alpha for all features. Pass a number.")
        super()._update(X, y, weight)

    def _encode(self, piece: Any) -> Piece:
        if self.binarize is None:
            return super()._encode(piece)
        if not isinstance(piece, Bag):
            return native(piece > self.binarize)
        present = piece.amounts > self.binarize
        return Bag(piece.offsets, piece.ids, None if present.all() else native(present))

    def _derive(self, zeros: bool) -> Linear:
        """The log odds of each feature, and the evidence of a row that has none of them."""
        return super()._derive(zeros)[0], self._by_family(Rows([empty_rows(1)]), zeros)

    @derived
    def feature_log_prob_(self) -> Array:
        return log_expit(self._table()).T  # type: ignore[no-any-return]

    def _own_linear(self, X: Any) -> Linear | None:
        if not self._edited(X, "feature_log_prob_"):
            return None
        present = self._attribute("feature_log_prob_", X.shape[1]).T
        absent = np.log(-np.expm1(present))
        return np.ascontiguousarray(present - absent), absent.sum(0)
