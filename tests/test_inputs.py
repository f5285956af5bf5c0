"""Every form of X and y gives the same model."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from generated import table
from numpy.testing import assert_allclose

import bayesic
from bayesic import BayesicError, NaiveBayes

X, Y = table(0, 90)
FORMS = {
    "polars": pl.from_pandas(X),
    "arrow": pa.concat_tables([pa.table(X[:40]), pa.table(X[40:])]).select(list(X)),
    "objects": X.astype(object),
    "nullable": X.convert_dtypes(),
    "categories": X.astype({"colour": "category"}),
    "dicts": [row.dropna().to_dict() | {"text": row.text} for _, row in X.iterrows()],
    "columns": X.to_dict("list"),
    "rows": X.to_numpy().tolist(),
    "array": X.to_numpy(),
}


@pytest.mark.parametrize("form", FORMS)
def test_tables(form):
    model = NaiveBayes().fit(X, Y)
    assert model.kinds_ == {
        "text": "presence",
        "count": "binned",
        "number": "binned",
        "colour": "categorical",
    }
    if form != "dicts":  # whose keys come in another order
        assert_allclose(model.predict_proba(FORMS[form]), model.predict_proba(X))
    assert_allclose(
        NaiveBayes().fit(FORMS[form], Y).predict_proba(FORMS[form]),
        model.predict_proba(X),
        atol=1e-9,
    )


def test_a_file_equals_its_data_frame(tmp_path):
    labelled = X.assign(text=X.text.replace("", None), label=Y)
    labelled.to_csv(tmp_path / "t.csv", index=False)
    source = bayesic.read(tmp_path / "t.csv")
    expected = NaiveBayes().fit(labelled, "label").predict_proba(labelled)
    model = NaiveBayes().fit(source)
    assert model.classes_.tolist() == [0, 1, 2]
    assert_allclose(model.predict_proba(source), expected, atol=1e-9)
    assert_allclose(model.predict_proba(labelled), expected, atol=1e-9)


def test_columns_match_by_name():
    model = NaiveBayes().fit(X, Y)
    shuffled = X.iloc[:, ::-1].assign(extra=object()).rename(columns=str.upper)
    assert_allclose(model.predict_proba(shuffled), model.predict_proba(X))
    with pytest.raises(BayesicError, match="lacks the model's column 'count'"):
        model.predict(X.drop(columns="count"))
    with pytest.raises(BayesicError, match="lacks"):
        model.predict([{"text": "a", "color": "c1"}])
    with pytest.raises(BayesicError, match=r"no column 'lable'\. The columns are 'text', 'count'"):
        NaiveBayes().fit(X, "lable")


@pytest.mark.parametrize("form", [list, tuple, iter, np.array, pd.Series, pl.Series, pa.array])
def test_texts_and_token_lists(form):
    texts = ["a b b", "b c", "c d d d"]
    expected = (
        NaiveBayes().fit([text.split() for text in texts], [0, 0, 1]).predict_proba([["b", "d"]])
    )
    assert_allclose(
        NaiveBayes().fit(form(texts), form([0, 0, 1])).predict_proba(form(["b d"])), expected
    )


@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, np.float32, np.int16, pd.DataFrame, lambda a: a.repeat(2, 1)[:, ::2]],
)
@pytest.mark.parametrize("textbook", [False, True])
def test_arrays(form, textbook):
    numbers = np.random.default_rng(0).poisson(Y[:, None] + 3, (90, 3)).astype(float)
    expected = NaiveBayes(textbook=textbook).fit(numbers, Y).predict_proba(numbers)
    assert_allclose(
        NaiveBayes(textbook=textbook).fit(form(numbers), Y).predict_proba(form(numbers)),
        expected,
        atol=1e-9,
    )


@pytest.mark.parametrize(
    "form", [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_array]
)
def test_sparse_matrices_are_counts(form):
    counts = np.random.default_rng(0).poisson(np.eye(3)[Y].repeat(4, 1) + 0.3)
    expected = NaiveBayes(textbook=True, columns="multinomial").fit(counts, Y).predict_proba(counts)
    model = NaiveBayes(textbook=True).fit(form(counts), Y)
    assert_allclose(model.predict_proba(form(counts)), expected)
    assert_allclose(model.predict_proba(counts), expected)
    assert NaiveBayes().fit(form(counts), Y).score(form(counts), Y) > 0.8


@pytest.mark.parametrize(
    "labels", [[True, False], [-1, 5], ["b", "a"], [2.0, 1.0], np.uint8([3, 4])]
)
def test_labels_keep_their_type(labels, tmp_path):
    NaiveBayes().fit(["x", "y"], labels).save(tmp_path / "m")
    predicted = bayesic.load(tmp_path / "m").predict(["x", "y"])
    assert predicted.tolist() == list(labels)
    assert predicted.dtype == np.asarray(labels).dtype


def test_dates_are_numbers():
    days = [datetime.date(2020, 1, day) for day in (1, 3, 20, 25)]
    model = NaiveBayes().fit({"day": days}, [0, 0, 1, 1])
    assert model.predict(
        pd.DataFrame({"day": pd.to_datetime(["2020-01-02", "2020-01-22"])})
    ).tolist() == [0, 1]
    assert model.predict([{"day": "2020-01-23"}]).tolist() == [1]


def test_numbers_and_dates_held_as_strings():
    days = pd.date_range("2024-01-01", periods=90).strftime("%Y-%m-%d")
    written = {"number": [f"{x:.3f}" for x in X.number.fillna(0)], "day": days}
    declared = pd.Categorical(np.arange(90) // 2)
    kinds = NaiveBayes().fit(pd.DataFrame(written).assign(zip=declared), Y).kinds_
    assert kinds == {"number": "binned", "day": "binned", "zip": "categorical"}


def test_a_word_where_a_number_belongs_is_named():
    with pytest.raises(BayesicError, match="Row 1, column 'number': 'tall'"):
        NaiveBayes().fit(X, Y).predict([{"number": 1}, {"number": "tall"}])


def test_categories_from_a_file_match_in_any_case(tmp_path):
    (tmp_path / "t.csv").write_text("colour,label\nRed,a\nRED,a\nblue,b\nblue,b\n")
    model = NaiveBayes(textbook=True).fit(bayesic.read(tmp_path / "t.csv"))
    assert_allclose(model.predict_proba([{"colour": "red"}]), [[0.75, 0.25]])


@pytest.mark.parametrize(
    "options", [{"alpha": -1}, {"ngrams": 1.5}, {"columns": "normal"}, {"class_prior": [0.5, 0.5]}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(BayesicError, match=next(iter(options)).replace("columns", "kind")):
        NaiveBayes(**options).fit(X, Y)


@pytest.mark.parametrize("rows", [[[1, 2], 3], [["a", "b"], 3]])
def test_a_row_that_is_no_row_is_named(rows):
    with pytest.raises(BayesicError, match="Row 1 of X"):
        NaiveBayes().fit(rows, [0, 1])


def test_lists_are_refused_where_categories_belong():
    model = NaiveBayes().fit({"colour": ["red", "blue"] * 3, "n": [1.5] * 6}, [0, 1] * 3)
    with pytest.raises(BayesicError, match="'colour' holds lists"):
        model.partial_fit({"colour": [["red", "blue"]], "n": [1.5]}, [0])


@pytest.mark.parametrize("gap", [0, 7])
@pytest.mark.parametrize("inserted", [False, True])
def test_an_id_with_a_missing_cell_is_still_an_id(gap, inserted):
    ids = [*range(1, gap + 1), None, *range(gap + 2 - inserted, 30)][:20]
    X = {"row": ids, "size": [float(i % 3) for i in range(20)]}
    assert NaiveBayes().fit(X, [0] * 10 + [1] * 10).kinds_ == {"row": "ignore", "size": "binned"}


def test_a_label_before_one_word_is_not_taken_for_the_text(tmp_path):
    model = NaiveBayes().fit(["good nice film", "bad awful film"], ["pos", "neg"])
    (tmp_path / "new.csv").write_text("neg,good\npos,bad\nneg,nice\n")
    assert model.predict(bayesic.read(tmp_path / "new.csv")).tolist() == ["pos", "neg", "pos"]


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ([" Red", "Blue\t"], ["Red", "Blue"]),
        (["True", "FALSE"], [True, False]),
        ([True, False], ["True", "False"]),
        (["TRUE", "FALSE"], ["1", "0"]),
        (["1.0", "x"], ["1", "x"]),
    ],
)
def test_a_category_is_the_same_from_a_frame_and_from_a_file(trained, given, tmp_path):
    def ways(cells):
        rows = pd.DataFrame({"c": cells * 20, "label": ["a", "b"] * 20})
        rows.to_csv(path := tmp_path / f"{cells is given}.csv", index=False)
        return rows, bayesic.read(path)

    for rows in ways(trained):
        model = NaiveBayes().fit(rows, "label")
        assert [model.score(other, "label") for other in ways(trained) + ways(given)] == [1] * 4


def test_digits_among_booleans_score_alike_in_any_batch():
    model = NaiveBayes().fit({"flag": ["true", "false"] * 20}, ["a", "b"] * 20)
    found = model.predict_proba({"flag": ["1", "true", "0", "false", "2"]})
    np.testing.assert_allclose(found[::2], [found[1], found[3], [0.5, 0.5]])
    assert found[0, 0] > 0.9


def test_codes_get_back_the_zeros_that_pandas_drops(tmp_path):
    (path := tmp_path / "zip.csv").write_text("zip,label\n" + "02134,a\n00501,b\n" * 20)
    model = NaiveBayes().fit(bayesic.read(path))
    assert model.score(pd.read_csv(path), "label") == 1
    assert model.predict([{"zip": "501"}, {"zip": "02134"}]).tolist() == ["b", "a"]
