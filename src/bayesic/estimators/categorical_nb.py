"""`CategoricalNB`, as in scikit-learn."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from bayesic import threads
from bayesic.arrays import Array, offsets_of
from bayesic.estimators.discrete import Discrete, Linear
from bayesic.estimators.dropin import Scorer, derived
from bayesic.estimators.pieces import pieces
from bayesic.families import matrices
from bayesic.families.family import Smoothing
from bayesic.messages import BayesicError
from bayesic.text.bag import Bag

_MOST_CATEGORIES = 1 << 30


class CategoricalNB(Discrete):
    """Naive Bayes for columns of categories, each coded as 0, 1, 2 and so on.

    A code above all that were learned gives no evidence. Parameters are those of `MultinomialNB`,
    with one `alpha` for all columns, and:

    Parameters
    ----------
    min_categories : int, or array-like of shape (n_features,), optional
        Columns have at least this many categories, whether or not the rows show them all.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
    category_count_, feature_log_prob_ : list of ndarray of shape (n_classes, n_categories)
    n_categories_ : ndarray of shape (n_features,)
    n_features_in_, feature_names_in_
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = Discrete._parameter_constraints | {
        "alpha": [Interval(Real, 0, None, closed="left")],
        "min_categories": [None, "array-like", Interval(Integral, 1, None, closed="left")],
    }
    _accepts: ClassVar[dict[str, Any]] = Discrete._accepts | {
        "dtype": [np.float64, np.float32, np.int64, np.int32, np.int8, np.uint8]
    }
    _signed = False, False
    _statistics = "class_count_", "category_count_"

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
    ) -> None:
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior
        )
        self.min_categories = min_categories

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _start(self, X: Any) -> None:
        # The categories of all columns are the features of one family, from these places on.
        self._family, self._starts = self._empty(0), np.zeros(X.shape[1] + 1, np.int64)

    def _resume(self, X: Any) -> None:
        counts, starts = self._joined("category_count_", X)
        rows = self._attribute("class_count_")
        self._family, self._starts = self._empty(len(counts)), starts
        matrices.add_sums(self._family, counts.T, rows)

    def _encode(self, piece: Any) -> Bag:
        return matrices.code_features(_codes(piece), self._starts)

    def _count(self, X: Any, y: Array, weight: Array) -> None:
        held = self._starts[1:] - self._starts[:-1]

        def sizes_for(span: tuple[int, int]) -> Array:
            sizes = self._at_least(held)
            for _, piece in pieces(X, span):
                matrices.code_sizes(_codes(piece), sizes)
            return sizes

        sizes = np.maximum.reduce(threads.each(sizes_for, threads.spans(len(X), X.size // 4)))
        if (sizes > held).any():
            self._grow(held, sizes)
        super()._count(X, y, weight)

    def _at_least(self, sizes: Array) -> Array:
        if self.min_categories is None:
            return sizes.copy()
        least = np.asarray(self.min_categories)
        if least.dtype.kind != "i":
            raise BayesicError(
                f"'min_categories' should have integral type. Got {least.dtype} instead."
            )
        if least.shape not in ((), (1,), sizes.shape):
            raise BayesicError(
                f"'min_categories' should have shape {sizes.shape} when an array-like is provided. "
                f"Got {least.shape} instead."
            )
        return np.maximum(sizes, least)  # type: ignore[no-any-return, unused-ignore]

    def _grow(self, held: Array, sizes: Array) -> None:
        if sizes.sum(dtype=np.float64) > _MOST_CATEGORIES:
            raise BayesicError(
                f"Column {sizes.argmax()} has codes so large that the columns would have over "
                f"{_MOST_CATEGORIES:,} categories. Number them from 0, with OrdinalEncoder."
            )
        old, starts = self._family, offsets_of(sizes)
        family = self._empty(int(starts[-1]))
        features, classes, counts = old.tables[0].cells()
        moved = features + (starts - self._starts)[:-1].repeat(held)[features]
        family.tables[0].add_cells(moved.astype(np.int32), classes, counts)
        family.class_rows = old.class_rows
        self._family, self._starts = family, starts

    def _derive(self, zeros: bool) -> Linear:
        counts, smooth = self._family.tables[0].matrix(), Smoothing(self._family.alphas[0], zeros)
        return matrices.code_evidence(counts, self._starts, smooth), None

    def _split(self, table: Array) -> list[Array]:
        return [part.T for part in np.split(table, self._starts[1:-1])]

    def _joined(self, name: str, X: Any) -> tuple[Array, Array]:
        """An attribute with an array for each column, as one table and the columns' starts."""
        parts = [np.asarray(part, np.float64).T for part in getattr(self, name)]
        if [part.shape[1:] for part in parts] != [(len(self.classes_),)] * X.shape[1]:
            raise BayesicError(f"{name} must hold an array for each column, with a row a class.")
        return np.ascontiguousarray(np.concatenate(parts)), offsets_of(np.array([*map(len, parts)]))

    @derived
    def category_count_(self) -> list[Array]:
        return self._split(self._family.tables[0].matrix())

    @derived
    def feature_log_prob_(self) -> list[Array]:
        return self._split(self._table())

    @derived
    def n_categories_(self) -> Array:
        return np.diff(self._starts)

    def _own_scorer(self, X: Any) -> Scorer | None:
        if not self._edited(X, "feature_log_prob_"):
            return None
        table, starts = self._joined("feature_log_prob_", X)
        return lambda piece: matrices.product(matrices.code_features(_codes(piece), starts), table)


def _codes(piece: Any) -> Array:
    """Fractions are cut off, as scikit-learn does."""
    if piece.dtype.kind == "f" or piece.dtype == np.uint64:
        piece = np.minimum(piece, _MOST_CATEGORIES, dtype=np.float64)  # or the cast may overflow
    return piece.astype(np.int64, copy=False)  # type: ignore[no-any-return]
