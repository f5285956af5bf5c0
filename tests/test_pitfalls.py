"""Faults that other Naive Bayes tools have, under the default and the textbook model alike."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayesic import BayesicError, NaiveBayes

Y = [0, 0, 1, 1]


@pytest.fixture(params=[False, True], ids=["default", "textbook"])
def model(request):
    return NaiveBayes(textbook=request.param)


def assert_proper(p):
    assert np.isfinite(p).all()
    assert_allclose(p.sum(1), 1)


def test_a_small_column_decides_beside_a_huge_one(model):
    X = np.array([[0, 1e6], [0.001, -1e6], [0.01, 1e6], [0.011, -1e6]])
    assert model.fit(X, Y).predict(X).tolist() == Y


@pytest.mark.parametrize("n_rows", [8, 300])
def test_units_do_not_matter(model, n_rows):
    y = np.arange(n_rows) % 2
    X, asked = np.random.default_rng(0).normal(y[:, None], size=(2, n_rows, 2))
    expected = model.fit(X, y).predict_proba(asked)
    scale, shift = [1e-6, 1e4], [3, -1e6]
    assert_allclose(
        model.fit(X * scale + shift, y).predict_proba(asked * scale + shift), expected, atol=1e-6
    )


def test_variance_near_a_billion():
    model = NaiveBayes(textbook=True).fit(1e9 + np.array([[0], [1], [5], [7]]), Y)
    assert model._fitted.statistics.families[0].parameters()[1].tolist() == [[0.25], [1.0]]


@pytest.mark.parametrize("n_rows", [4, 400])
@pytest.mark.parametrize("row", [[0.1, 7.0], {"colour": "red", "size": 0.3}])
def test_equal_rows_give_the_prior(model, row, n_rows):
    model.fit([row] * n_rows, np.arange(n_rows) % 4 == 0)
    assert_allclose(model.predict_proba([row]), [[0.75, 0.25]])


def test_a_class_without_spread(model):
    model.fit([[1.0], [2.0], [2.0], [5.0]], [0, 1, 1, 2])
    assert_proper(model.predict_proba([[1.0], [2.0], [3.3], [99.0]]))


def test_float32_with_a_constant_column(model):
    model.fit(np.float32([[0, 0], [0, 1], [0, 2], [0, 3]]), Y)
    assert_proper(model.predict_proba(np.float32([[1, 0]])))


def test_many_columns_and_a_far_value(model):
    X = np.random.default_rng(0).normal(size=(30, 2000))
    assert_proper(model.fit(X, np.arange(30) % 2).predict_proba(np.vstack([X[0], X[1] + 1e6])))


def test_missing_cells_give_no_evidence(model):
    X = pd.DataFrame({"a": [1.0, 2.5, 6.0, 9.0], "b": ["x", None, "y", "y"], "empty": np.nan})
    asked = pd.DataFrame({"a": [3.0, np.nan], "b": [None, None], "empty": [5.0, np.nan]})
    found = model.fit(X, Y).predict_proba(asked)
    assert model.class_count_.tolist() == [2, 2]
    assert_allclose(found, model.fit(X[["a"]], Y).predict_proba(asked))
    assert_allclose(found[1], 0.5)


@pytest.mark.parametrize("kind", ["bernoulli", "multinomial", "poisson"])
def test_a_missing_count_gives_no_evidence(kind):
    X = np.array([[1, 0], [1, 0], [0, 1], [np.nan, 1], [0, 0]])
    model = NaiveBayes(textbook=True, columns=kind).fit(X, [0, 0, 1, 1, 1])
    assert_allclose(model.predict_proba([[np.nan, np.nan]]), [[0.4, 0.6]])


def test_infinite_values_and_negative_counts_are_named(model):
    with pytest.raises(BayesicError, match="'b' holds inf at row 2"):
        model.fit({"a": [1, 5, 2, 7], "b": [1, 2, np.inf, 4]}, Y)
    for kind in ("poisson", "multinomial"):
        with pytest.raises(BayesicError, match="'x1' holds -3 at row 1"):
            model.set_params(columns=kind).fit([[1, 2], [0, -3]], [0, 1])


@pytest.mark.parametrize("times", [1, 50])
def test_an_unseen_category_gives_no_evidence(model, times):
    model.fit([{"c": value} for value in "aaab" * times], [0, 0, 0, 1] * times)
    assert_allclose(model.predict_proba([{"c": "new"}]), [[0.75, 0.25]])


def test_alpha_zero_is_the_limit():
    X, y = [["a", "x"], ["a", "x"], ["a", "z"], ["b", "y"], ["c", "y"]], [0, 0, 0, 1, 1]
    exact, near = (
        NaiveBayes(textbook=True, alpha=a, columns="categorical").fit(X, y) for a in (0, 1e-12)
    )
    assert np.isneginf(exact.predict_joint_log_proba([["a", "y"]])).all()
    asked = [["a", "y"], ["b", "x"], ["a", "x"]]
    assert_allclose(exact.predict_proba(asked), near.predict_proba(asked), atol=1e-9)


def test_rows_without_a_label_are_skipped_with_a_note(model, caplog):
    model.fit(["a", "b", "c", "d"], ["x", None, "y", float("nan")])
    assert model.class_count_.tolist() == [1, 1]
    assert "Skipped 2 rows with no label" in caplog.text


def test_one_class_and_no_rows(model):
    assert model.fit(["a", "b"] * 20, ["only"] * 40).predict_proba(["c"]).tolist() == [[1.0]]
    with pytest.raises(BayesicError, match="no rows"):
        model.fit([], [])


def test_ids_are_ignored_with_a_note(model, caplog):
    X = pd.DataFrame({"id": [7, 8, 9, 10], "size": [1.0, 5, 2, 3]})
    X.insert(1, "code", ["w1", "x7", "y2", "z5"])
    X["note"] = ["one two three", "four five six", "a b c", "d e f"]
    ignored = [name for name, kind in model.fit(X, Y).kinds_.items() if kind == "ignore"]
    assert ignored == ["id", "code"]
    assert "'code' looks like an id" in caplog.text
    assert "ignore" not in model.fit(X[["id", "size"]].to_numpy(), Y).kinds_.values()
    assert "ignore" not in model.fit(X[["id"]], Y).kinds_.values()
    assert model.set_params(columns={"id": "gaussian"}).fit(X, Y).kinds_["id"] == "gaussian"


def test_one_chinese_character_is_enough(model):
    assert model.fit(["今天天气很好", "真糟糕"], [1, 0]).predict(["好"]).tolist() == [1]


@pytest.mark.parametrize("times", [1, 40])
def test_texts_without_known_words_give_the_prior(model, times):
    texts = [f"{word} n{i}" for i in range(times) for word in ("good", "fine", "nice", "bad")]
    model.fit(texts, [0, 0, 0, 1] * times)
    assert_allclose(model.predict_proba(["", None, "zzz qqq"]), [[0.75, 0.25]] * 3)


def test_odd_and_huge_texts(model):
    texts = ["lone \ud800 half", "nul\0byte", "x" * 1_000_000, "many words " * 4_600_000]
    model.fit(texts, [0, 1, 2, 3])
    assert model.predict(["lone half", "byte", "x" * 1_000_000]).tolist() == [0, 1, 2]


def test_a_bare_string_is_refused(model):
    with pytest.raises(BayesicError, match="one string"):
        model.fit(["a", "b"], [0, 1]).predict("hello")
