"""Where the drop-in classes differ from scikit-learn's, as docs/scikit-learn.md lists."""

import numpy as np
import pandas as pd
import pytest
import sklearn.naive_bayes as reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from bayesic import naive_bayes
from bayesic.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB

ALL = [BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB]
LABELS = [0, 0, 1, 1]
COUNTS = np.array([[2, 0, 0, 1], [1, 0, 0, 1], [0, 3, 0, 1], [0, 1, 0, 1]])


def test_a_gaussian_columns_units_do_not_matter():
    X = np.array([[0, 1e6], [0.001, -1e6], [0.01, 1e6], [0.011, -1e6]])
    found = GaussianNB().fit(X, LABELS).predict_proba(X)
    assert_allclose(found, np.eye(2)[LABELS], atol=1e-9)
    moved = X * [1e5, 1e-6] + [7, 1e9]
    assert_allclose(GaussianNB().fit(moved, LABELS).predict_proba(moved), found, atol=1e-9)


def test_variances_of_large_values_learned_one_at_a_time():
    model = GaussianNB()
    for offset, label in zip([0, 1, 5, 6], LABELS, strict=True):
        model.partial_fit([[1e9 + offset]], [label], classes=[0, 1])
    assert_array_equal(model.var_, [[0.25], [0.25]])


@pytest.mark.parametrize("var_smoothing", [None, 0, 1e-9])
def test_rows_that_are_all_alike_give_the_prior(var_smoothing):
    model = GaussianNB(var_smoothing=var_smoothing).fit(np.ones((4, 2)), [0, 1, 1, 1])
    assert_allclose(model.predict_proba([[1, 1], [5, 0]]), [[0.25, 0.75]] * 2)


@pytest.mark.parametrize("var_smoothing", [None, 0])
def test_a_class_without_spread_takes_a_share_of_its_columns(var_smoothing):
    X = np.array([[1.0], [1], [2], [4]])
    model = GaussianNB(var_smoothing=var_smoothing).fit(X, LABELS)
    assert_allclose(model.var_, [[1e-4 * X.var()], [1]])


@pytest.mark.parametrize("var_smoothing", [None, 1e-9])
def test_far_rows_still_get_probabilities_that_sum_to_one(var_smoothing):
    X = np.array([[0, 0], [0, 1], [0, 2], [0, 3]], np.float32)
    model = GaussianNB(var_smoothing=var_smoothing).fit(X, LABELS)
    for row in (np.array([[1, 0]], np.float32), [[1e6, 1.5]]):
        assert model.predict_proba(row).sum() == pytest.approx(1)
        assert np.exp(model.predict_log_proba(row)).sum() == pytest.approx(1)


@pytest.mark.parametrize("code", [2, 2**32, 1e30])
def test_a_code_above_those_learned_gives_no_evidence(code):
    X = np.array([[0, 0], [0, 1], [1, 1], [1, 1]])
    wanted = reference.CategoricalNB().fit(X[:, 1:], LABELS).predict_proba([[1]])
    assert_allclose(CategoricalNB().fit(X, LABELS).predict_proba([[code, 1]]), wanted)


def test_categories_of_earlier_batches_are_still_counted():
    model = CategoricalNB().partial_fit([[5, 0]], [0], [0, 1]).partial_fit([[0, 2]], [1])
    assert_array_equal(model.n_categories_, [6, 3])
    assert_array_equal(model.category_count_[1], [[1, 0, 0], [0, 0, 1]])


def test_ids_in_the_place_of_codes_are_refused():
    with pytest.raises(ValueError, match=r"Column 1 has codes so large.*OrdinalEncoder"):
        CategoricalNB().fit([[0, 2**63 - 1]], [0])


@pytest.mark.parametrize("name", ["BernoulliNB", "CategoricalNB", "ComplementNB", "MultinomialNB"])
@pytest.mark.parametrize("compressed", [False, True])
def test_alpha_zero_is_the_limit_of_small_alphas(name, compressed):
    asked = np.array([[1, 1, 0, 1], [2, 1, 0, 0], [0, 0, 0, 0], [1, 0, 0, 1]])
    wanted = getattr(reference, name)(alpha=1e-9).fit(COUNTS, LABELS).predict_proba(asked)
    model = getattr(naive_bayes, name)(alpha=0).fit(COUNTS, LABELS)
    asked = sparse.csr_array(asked) if compressed and name != "CategoricalNB" else asked
    with np.errstate(divide="ignore"):
        theirs = getattr(reference, name)(alpha=0).fit(COUNTS, LABELS)
    assert_allclose(
        np.hstack(model.feature_log_prob_), np.hstack(theirs.feature_log_prob_), 0, 1e-12
    )
    assert_allclose(model.predict_proba(asked), wanted, atol=1e-5)


def test_alpha_zero_with_normalised_complement_weights():
    model = ComplementNB(alpha=0, norm=True).fit(COUNTS, LABELS)
    assert_allclose(model.feature_log_prob_, [[0.5, 0, 0.5, 0], [0, 0.5, 0.5, 0]])
    assert_array_equal(model.predict(COUNTS), LABELS)


@pytest.mark.parametrize("kind", ALL)
def test_a_batch_that_fails_changes_nothing(kind):
    model = kind().fit(COUNTS, LABELS)
    before = model.predict_joint_log_proba(COUNTS)
    with pytest.raises(ValueError, match=r"\[2\] in y do not exist in the initial classes"):
        model.partial_fit(COUNTS + 5, [0, 1, 1, 2])
    with pytest.raises(ValueError, match="Number of priors"):
        model.set_params(**{"priors" if kind is GaussianNB else "class_prior": [1.0]})
        model.fit(COUNTS[:, :2], [0, 1, 2, 3])
    assert_array_equal(model.predict_joint_log_proba(COUNTS), before)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize(("value", "words"), [(np.nan, "contains NaN"), (np.inf, "infinity")])
def test_a_bad_cell_is_named(kind, value, words):
    X = COUNTS.astype(float)
    X[2, 1] = value
    for call in (lambda: kind().fit(X, LABELS), lambda: kind().fit(COUNTS, LABELS).predict(X)):
        with pytest.raises(ValueError, match=rf"(?s){words}.*Row 2, column 1 holds {value}"):
            call()


@pytest.mark.parametrize(
    ("form", "column"),
    [(sparse.csr_array, "1"), (lambda X: pd.DataFrame(X, columns=list("abcd")), "'b'")],
)
def test_a_negative_count_is_named(form, column):
    with pytest.raises(ValueError, match=f"Negative values.*Row 2, column {column} holds -3"):
        MultinomialNB().fit(form(COUNTS * [1, -1, 1, 1]), LABELS)


def test_a_bad_cell_is_found_at_the_end_of_a_large_array():
    X = np.zeros((300_000, 4))
    X[-1, -1] = 1e200
    with pytest.raises(ValueError, match=r"Row 299999, column 3 holds 1e\+200"):
        GaussianNB().fit(X, np.zeros(len(X), int))


def test_a_sparse_matrix_whose_indices_exceed_its_shape_is_refused():
    X = sparse.csr_array(COUNTS)
    X.indices[0] = 9
    with pytest.raises(ValueError, match="indices must be < 4"):
        MultinomialNB().fit(X, LABELS)


@pytest.mark.parametrize(
    ("model", "weight", "words"),
    [
        (GaussianNB(), np.zeros(4), "weight.*zero"),
        (MultinomialNB(class_prior=[-1, 2]), None, "non-negative"),
        (BernoulliNB(alpha=[1, 1, 1, 1]), None, "one alpha"),
    ],
)
def test_settings_without_a_meaning_are_refused(model, weight, words):
    with pytest.raises(ValueError, match=words):
        model.fit(COUNTS, LABELS, weight)
