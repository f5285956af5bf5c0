"""Check input as scikit-learn does. Its own functions see whatever is not plainly right."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import (
    _check_sample_weight,
    assert_all_finite,
    check_non_negative,
    validate_data,
)

from bayesic import threads
from bayesic.arrays import Array
from bayesic.estimators.pieces import native, pieces
from bayesic.families.numbers import LARGEST
from bayesic.kernels import kernel
from bayesic.messages import BayesicError
from bayesic.model.labels import Labels, encode_labels

_CSR = sparse.csr_matrix, sparse.csr_array


def checked_rows(estimator: Any, X: Any) -> Any:
    """`X` as an array or a CSR matrix, with the columns that `estimator` has learned."""
    plain = _plain(estimator, X)
    if plain is not None and plain.shape[1] == vars(estimator).get("n_features_in_"):
        return plain
    return validate_data(estimator, X, reset=False, **estimator._accepts)


def checked_pairs(estimator: Any, X: Any, y: Any, reset: bool) -> tuple[Any, Array]:
    """Rows and their labels. With `reset`, the estimator notes the rows' columns."""
    plain, labels = _plain(estimator, X), np.asarray(y) if type(y) is list else y
    if (
        plain is not None
        and type(labels) is np.ndarray
        and labels.dtype.kind in "biuU"
        and labels.shape == plain.shape[:1]
        and (reset or plain.shape[1] == vars(estimator).get("n_features_in_"))
    ):
        estimator.n_features_in_ = plain.shape[1]
        return plain, labels
    return validate_data(estimator, X, y, reset=reset, **estimator._accepts)  # type: ignore[no-any-return]


def _plain(estimator: Any, X: Any) -> Any:
    """`X` if it is a matrix of numbers that needs no conversion and no check of names."""
    if type(X) is list:
        X = np.asarray(X)
    usable = type(X) is np.ndarray or (type(X) in _CSR and "accept_sparse" in estimator._accepts)
    if not usable or "feature_names_in_" in vars(estimator):
        return None
    shape = X.shape
    return X if len(shape) == 2 and 0 not in shape and X.dtype.kind in "biuf" else None


def checked_weights(sample_weight: Any, X: Any) -> Array:
    if sample_weight is None:
        return np.ones(X.shape[0])
    weight = _check_sample_weight(sample_weight, X, dtype=np.float64)
    return np.require(weight, np.float64, ["C", "W"])


def check_values(estimator: Any, X: Any, signed: bool) -> None:
    """Refuse NaN, infinity and, unless `signed`, negative values, and say where they are."""
    dense, low = isinstance(X, np.ndarray), -LARGEST if signed else 0.0
    if not dense and not _within(X.indices, 0.0, X.shape[1] - 1.0):
        X.check_format()
    values = X if dense else X.data
    if values.dtype.kind in ("biu" if signed else "bu") or _within(values, low, LARGEST):
        return
    name, cells = type(estimator).__name__, sparse.coo_array(X, dtype=np.float64)
    finite = np.isfinite(cells.data)
    at = np.argmin((cells.data >= low) & (cells.data <= LARGEST) if finite.all() else finite)
    column = getattr(estimator, "feature_names_in_", range(X.shape[1]))[cells.col[at]]
    place = f"Row {cells.row[at]}, column {column!r} holds {cells.data[at]:g}."
    try:
        assert_all_finite(X, estimator_name=name, input_name="X")
        if not signed:
            check_non_negative(X, f"{name} (input X)")
    except ValueError as error:
        raise BayesicError(f"{error} {place}") from None
    raise BayesicError(f"{place} Numbers must be finite and within {LARGEST:g} of zero.")


def _within(values: Array, low: float, high: float) -> bool:
    if values.size < 1 << 19:
        return _all_within(native(values).ravel("K"), low, high)
    cells = values.ravel("K") if values.flags.forc else values

    def check(span: tuple[int, int]) -> bool:
        parts: Any = pieces(cells, span)
        return all(_all_within(native(part).ravel("K"), low, high) for _, part in parts)

    return all(threads.each(check, threads.spans(len(cells), cells.size // 4)))


@kernel
def _all_within(values: Array, low: float, high: float) -> bool:
    inside = 0
    for i in range(len(values)):
        inside += (values[i] >= low) & (values[i] <= high)
    return inside == len(values)


def found_classes(y: Array) -> Labels:
    """The sorted classes of `y`, and each row's number among them."""
    if y.dtype.kind in "biufU" or isinstance(y[0], str):
        with contextlib.suppress(BayesicError):
            classes, ids = encode_labels(y)
            # To scikit-learn "" is a class like any other, and so many classes call for a warning.
            if ids.min() >= 0 and len(classes) <= max(10, len(y) // 2):
                return Labels(classes.astype(str) if y.dtype == object else classes, ids)
    classes = unique_labels(y)
    return Labels(classes, np.searchsorted(classes, y).astype(np.int32))


def declared_classes(known: Array | None, classes: Any) -> Array:
    """The classes of a call to `partial_fit`, given those of earlier calls."""
    if known is None:
        if classes is None:
            raise BayesicError("classes must be passed on the first call to partial_fit.")
        return unique_labels(classes)  # type: ignore[no-any-return]
    same = classes is None or np.array_equal(known, classes)
    if not same and not np.array_equal(known, unique_labels(classes)):
        raise BayesicError(
            f"`classes={classes!r}` is not the same as on last call to partial_fit, was: {known!r}"
        )
    return known


def numbered(y: Array, classes: Array) -> Array:
    """Each label's number among the declared classes."""
    found, ids = (y, None) if len(y) <= 256 else found_classes(y)
    index = {label: place for place, label in enumerate(np.asarray(classes).tolist())}
    places = [index.get(label, -1) for label in found.tolist()]
    if -1 in places:
        unknown = unique_labels(found[np.less(places, 0)])
        raise BayesicError(
            f"The target label(s) {unknown} in y do not exist in the initial classes {classes}"
        )
    return np.array(places, np.int32) if ids is None else np.array(places, np.int32).take(ids)
