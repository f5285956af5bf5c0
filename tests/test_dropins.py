"""The drop-in classes give scikit-learn's answers, errors and attributes."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.naive_bayes as reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from bayesic import naive_bayes

NAMES = naive_bayes.__all__
SPARSE = ["BernoulliNB", "ComplementNB", "MultinomialNB"]
VARIANTS = [
    ("GaussianNB", {}),
    ("GaussianNB", {"var_smoothing": 0.1}),
    ("MultinomialNB", {}),
    ("MultinomialNB", {"alpha": 0.01, "fit_prior": False}),
    ("ComplementNB", {}),
    ("ComplementNB", {"alpha": 3, "norm": True}),
    ("BernoulliNB", {}),
    ("BernoulliNB", {"alpha": 0.5, "binarize": 1.5}),
    ("CategoricalNB", {}),
    ("CategoricalNB", {"alpha": 0.1, "min_categories": 6}),
]


def pair(name, **options):
    if name == "GaussianNB":
        options.setdefault("var_smoothing", 1e-9)
    return getattr(naive_bayes, name)(**options), getattr(reference, name)(**options)


def rows_for(name, n=60, width=5, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    if name == "GaussianNB":
        return rng.normal(y[:, None] % 3, 2, (n, width)), y
    return rng.binomial(4, rng.uniform(0.1, 0.5, (n_classes, width))[y]), y


def assert_same(ours, theirs, X, tolerance=1e-9):
    for method in ("predict_proba", "predict_log_proba", "predict_joint_log_proba"):
        found, wanted = getattr(ours, method)(X), getattr(theirs, method)(X)
        assert found.dtype == wanted.dtype
        assert_allclose(found, wanted, rtol=tolerance if "log" in method else 0, atol=tolerance)


def assert_same_attributes(ours, theirs):
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    for name in set(vars(theirs)) - {"classes_"}:
        found, wanted = getattr(ours, name), getattr(theirs, name)
        if name.endswith("_"):
            parts = zip(found, wanted, strict=True) if type(wanted) is list else [(found, wanted)]
            for mine, other in parts:
                assert_allclose(mine, other, rtol=1e-9, atol=1e-12, err_msg=name, strict=True)


@pytest.mark.parametrize(("name", "options"), VARIANTS)
@given(
    seed=st.integers(0, 999),
    width=st.integers(2, 12),
    n_classes=st.sampled_from([1, 2, 3, 9, 27]),
    weighted=st.booleans(),
    compressed=st.booleans(),
    batches=st.sampled_from([0, 1, 7]),
)
def test_fit_and_partial_fit_match_scikit_learns_fit(
    name, options, seed, width, n_classes, weighted, compressed, batches
):
    X, y = rows_for(name, 140, width, n_classes, seed)
    X = sparse.csr_array(X) if compressed and name in SPARSE else X
    weight = np.random.default_rng(seed).uniform(0.1, 3, len(y)) if weighted else None
    ours, theirs = pair(name, **options)
    theirs.fit(X, y, weight)
    if batches:
        for part in np.array_split(np.argsort(y), batches):
            ours.partial_fit(X[part], y[part], range(n_classes), weight[part] if weighted else None)
    else:
        ours.fit(X, y, weight)
    assert_same(ours, theirs, X[:1])
    assert_same_attributes(ours, theirs)
    assert_same(ours, theirs, X)


@pytest.mark.parametrize(
    ("name", "form"), [(name, np.asarray) for name in NAMES] + [("BernoulliNB", sparse.csr_array)]
)
def test_inputs_that_are_cut_into_pieces_and_shared_by_threads(name, form):
    X, y = rows_for(name, 24_000, 50)
    X, weight = form(X), np.linspace(0, 2, len(y))
    ours, theirs = (model.fit(X, y, weight) for model in pair(name))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=0, atol=1e-9)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_same_attributes(ours, theirs)


@pytest.mark.parametrize("name", SPARSE)
def test_a_few_rows_of_a_wide_matrix_are_scored_without_a_table(name):
    X = sparse.random_array((40, 5000), density=0.002, format="csr", rng=0)
    assert_same(*(model.fit(X, np.arange(40) % 5) for model in pair(name)), X[:2])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: X.astype(np.uint8),
        lambda X: X > 1,
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: X + 0.5,
        lambda X: pd.DataFrame(X).add_prefix("x"),
    ],
)
def test_forms_of_input(name, form):
    X, y = rows_for("counts")
    assert_same(*(model.fit(form(X), y) for model in pair(name)), form(X))


@pytest.mark.parametrize("name", SPARSE)
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_forms_with_stored_zeros(name, form):
    X, y = rows_for(name)
    X = form(X)
    X.data[::7] = 0
    assert_same(*(model.fit(X, y) for model in pair(name)), X)


@pytest.mark.parametrize(
    "labels",
    [["b", "", "a"], [True, False, True], [2.0, -1.0, 7.0], np.array(["b", "c", "a"], object)],
)
@pytest.mark.parametrize("form", [np.asarray, list, pd.Series])
@pytest.mark.parametrize("name", ["GaussianNB", "MultinomialNB"])
def test_labels_keep_their_type(name, labels, form):
    X, y = rows_for("counts", 300)
    y = form(np.asarray(labels)[y])
    ours, theirs = (model.fit(X, y).partial_fit(X, y) for model in pair(name))
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)


def test_float32_measurements_give_float32_results():
    X, y = rows_for("GaussianNB")
    ours, theirs = (model.fit(X.astype(np.float32), y) for model in pair("GaussianNB"))
    assert ours.theta_.dtype == ours.var_.dtype == ours.class_prior_.dtype == np.float32
    for asked in (X, X.astype(np.float32)):
        assert_same(ours, theirs, asked, tolerance=1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("MultinomialNB", {"alpha": [0.1, 1, 2, 3, 4], "class_prior": [0.2, 0.3, 0.5]}),
        ("ComplementNB", {"alpha": np.arange(1, 6)}),
        ("BernoulliNB", {"binarize": None}),
        ("CategoricalNB", {"min_categories": [1, 2, 3, 4, 9]}),
        ("GaussianNB", {"priors": [0.2, 0.3, 0.5]}),
    ],
)
def test_other_parameters(name, options):
    X, y = rows_for("counts")
    for form in (np.asarray, sparse.csr_array) if name in SPARSE else (np.asarray,):
        ours, theirs = (model.fit(form(X / 4), y) for model in pair(name, **options))
        assert_same(ours, theirs, form(X / 4))
        assert_same_attributes(ours, theirs)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_set_after_fitting_change_nothing_yet(name):
    X, y = rows_for(name)
    ours, theirs = (model.fit(X, y) for model in pair(name))
    ours.set_params(**{"var_smoothing" if name == "GaussianNB" else "alpha": 9.0})
    assert_same_attributes(ours, theirs)


@pytest.mark.parametrize("name", NAMES)
def test_negative_weights_take_rows_back(name):
    X, y = rows_for(name)
    ours, theirs = pair(name)
    ours.fit(np.vstack([X[:9], X, X[:9]]), np.r_[y[:9], y, y[:9]], [-1] * 9 + [1] * 69)
    assert_same(ours, theirs.fit(X, y), X, tolerance=1e-7)


def outcome(call, model):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            call(model)
        except (ValueError, TypeError) as error:
            return isinstance(error, ValueError), str(error)
    return None, str(sorted({(w.category.__name__, str(w.message)) for w in caught}))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "call",
    [
        lambda m, X, y: m.predict(X),
        lambda m, X, y: m.fit(X, y[1:]),
        lambda m, X, y: m.fit(X[:0], y[:0]),
        lambda m, X, y: m.fit(X, y + 0.5),
        lambda m, X, y: m.fit(X, y[:, None]),
        lambda m, X, y: m.fit(X, y, np.ones(3)),
        lambda m, X, y: m.fit(X, np.where(y, y, np.nan)),
        lambda m, X, y: m.fit(X, y).predict(X[0]),
        lambda m, X, y: m.fit(X, y).predict(X[:, 1:]),
        lambda m, X, y: m.fit(X, y).predict([[1, 2, 3, 4, 5], [1]]),
        lambda m, X, y: m.fit(X, y).partial_fit(X[:, 1:], y),
        lambda m, X, y: m.fit(X, y).partial_fit(X, y, classes=[0, 1]),
        lambda m, X, y: m.partial_fit(X, y),
        lambda m, X, y: m.fit(X, y).predict(pd.DataFrame(X).add_prefix("x")),
        lambda m, X, y: m.fit(pd.DataFrame(X).add_prefix("x"), y).predict(X),
        lambda m, X, y: m.fit(pd.DataFrame(X).add_prefix("x"), y).fit(X, y).predict(X),
        lambda m, X, y: m.fit(D := pd.DataFrame(X).add_prefix("x"), y).predict(D.iloc[:, ::-1]),
    ],
)
def test_errors_and_warnings_are_scikit_learns(name, call):
    X, y = rows_for(name)
    ours, theirs = (outcome(lambda model: call(model, X, y), model) for model in pair(name))
    assert ours[0] == theirs[0]
    assert ours[1].split("(array")[0] == theirs[1].split("(array")[0]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GaussianNB", {"priors": [0.5, 0.5]}),
        ("GaussianNB", {"priors": [0.5, 0.5, 0.5]}),
        ("GaussianNB", {"priors": [-1, 1, 1]}),
        ("MultinomialNB", {"alpha": -1}),
        ("MultinomialNB", {"alpha": [1, 2]}),
        ("MultinomialNB", {"alpha": [1, 1, 1, 1, -1]}),
        ("MultinomialNB", {"alpha": 0, "force_alpha": False}),
        ("ComplementNB", {"class_prior": [1.0]}),
        ("BernoulliNB", {"binarize": -1}),
        ("CategoricalNB", {"min_categories": [1.5] * 5}),
        ("CategoricalNB", {"min_categories": [[2] * 5] * 2}),
    ],
)
def test_bad_parameters_get_scikit_learns_messages(name, options):
    ours, theirs = (outcome(lambda m: m.fit(*rows_for(name)), m) for m in pair(name, **options))
    assert ours == theirs != (None, "[]")


def halve(value):
    for part in value if type(value) is list else [value]:
        part[0] *= 0.5


SCORED = [("GaussianNB", name) for name in ("theta_", "var_", "class_prior_")] + [
    (name, attribute)
    for name in [*SPARSE, "CategoricalNB"]
    for attribute in ("feature_log_prob_", "class_log_prior_")
    if (name, attribute) != ("ComplementNB", "class_log_prior_")
]


@pytest.mark.parametrize(("name", "attribute"), SCORED)
def test_attributes_that_are_edited_or_assigned_are_used(name, attribute):
    X, y = rows_for(name)
    ours, theirs = (model.fit(X, y) for model in pair(name))
    for model in (ours, theirs):
        value = getattr(model, attribute)
        model.predict(X)
        halve(value)
    assert_same(ours, theirs, X)
    assert_same(pickle.loads(pickle.dumps(ours)), theirs, X)
    setattr(ours.fit(X, y), attribute, getattr(theirs, attribute))
    assert_same(ours, theirs, sparse.csr_array(X) if name in SPARSE else X)
    assert_same(ours.fit(X, y), theirs.fit(X, y), X)


@pytest.mark.parametrize("name", NAMES)
def test_partial_fit_builds_on_counts_that_were_faded(name):
    X, y = rows_for(name)
    ours, theirs = (model.fit(X[:30], y[:30]) for model in pair(name))
    for model in (ours, theirs):
        for attribute in ("class_count_", "feature_count_", "category_count_"):
            halve(getattr(model, attribute, []))
        model.partial_fit(X[30:], y[30:])
    assert_same(ours, theirs, X, tolerance=1e-7)


@pytest.mark.parametrize("name", NAMES)
def test_a_model_can_be_set_up_from_attributes_alone(name):
    X, y = rows_for(name)
    ours, theirs = pair(name)
    vars(ours).update(pickle.loads(pickle.dumps(vars(theirs.fit(X, y)))))
    assert_same(ours, theirs, X)
    assert_same(ours.partial_fit(X, y), theirs.partial_fit(X, y), X, tolerance=1e-7)


@pytest.mark.parametrize(("name", "attribute"), SCORED)
def test_an_attribute_of_the_wrong_shape_is_refused(name, attribute):
    X, y = rows_for(name)
    ours = pair(name)[0].fit(X, y)
    setattr(ours, attribute, getattr(ours, attribute)[1:])
    with pytest.raises(ValueError, match=attribute):
        ours.predict(X)


def test_an_unfitted_model_has_no_fitted_attributes():
    with pytest.raises(AttributeError, match="'GaussianNB' object has no attribute 'theta_'"):
        _ = naive_bayes.GaussianNB().theta_
