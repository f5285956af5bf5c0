"""Statistics add and subtract: learning in batches, merging, forgetting."""

import copy

import numpy as np
import pytest
from generated import FAMILIES, counted, table
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesic
from bayesic import BayesicError, NaiveBayes

every_family = pytest.mark.parametrize(("kind", "column"), FAMILIES)
cases = given(
    seed=st.integers(0, 999), cut=st.integers(1, 59), n_classes=st.sampled_from([2, 3, 12])
)
few = settings(max_examples=10)


def setup(kind, column, seed, n_classes):
    X, y = table(seed, n_classes=n_classes)
    weight = np.random.default_rng(seed).uniform(0.1, 3, len(y)) if seed % 2 else np.ones(len(y))

    def model():
        return NaiveBayes(textbook=True, columns=kind, ngrams=1 + seed % 3)

    return model, lambda rows: (X[[column]].iloc[rows], y[rows]), weight


def assert_same(ours, expected, X):
    assert counted(ours) == pytest.approx(counted(expected), rel=1e-9, abs=1e-9)
    np.testing.assert_allclose(ours.predict_proba(X), expected.predict_proba(X), atol=1e-7)


@every_family
@few
@cases
def test_any_batching_equals_one_fit(kind, column, seed, cut, n_classes):
    model, part, weight = setup(kind, column, seed, n_classes)
    grown, everything = model(), np.arange(60)
    for rows in np.array_split(everything, cut):
        grown.partial_fit(*part(rows), sample_weight=weight[rows])
    assert_same(grown, model().fit(*part(everything), weight), part(everything)[0])


@every_family
@few
@cases
def test_merging_equals_joint_training(kind, column, seed, cut, n_classes):
    model, part, weight = setup(kind, column, seed, n_classes)
    shards = [model().fit(*part(rows), weight[rows]) for rows in np.split(np.arange(60), [cut])]
    before = counted(shards[0])
    X, y = part(np.arange(60))
    assert_same(bayesic.merge(shards), model().fit(X, y, weight), X)
    assert counted(shards[0]) == before


@every_family
@few
@cases
def test_forgetting_restores_the_statistics(kind, column, seed, cut, n_classes):
    model, part, weight = setup(kind, column, seed, n_classes)
    kept, gone = np.split(np.arange(60), [cut])
    X, y = part(np.arange(60))
    forgetful = model().fit(X, y, weight).forget(*part(gone), weight[gone])
    assert_same(forgetful, model().fit(*part(kept), weight[kept]), X)


@pytest.mark.parametrize("kind", ["gaussian", "student_t", "poisson", "binned"])
def test_forgetting_an_outlier(kind):
    X, y = np.random.default_rng(0).gamma(2, size=(50, 1)), np.arange(50) % 2
    model = NaiveBayes(textbook=True, columns=kind).fit([*X.tolist(), [1e10 + 0.3]], [*y, 0])
    assert_same(
        model.forget([[1e10 + 0.3]], [0]), NaiveBayes(textbook=True, columns=kind).fit(X, y), X
    )


def test_an_outlier_too_large_to_take_back_is_refused():
    model = NaiveBayes(textbook=True).fit([[0.1], [1.2], [1.1e25], [3.0], [4.0]], [0, 0, 0, 1, 1])
    before = counted(model)
    with pytest.raises(BayesicError, match="cannot be recovered"):
        model.forget([[1.1e25]], [0])
    assert counted(model) == before


def test_buckets_do_not_depend_on_order_or_sharding():
    X, y = np.random.default_rng(0).normal(size=(12_000, 1)), np.arange(12_000) % 2
    order = np.argsort(X[:, 0])
    shards = [NaiveBayes().fit(X[rows], y[rows]) for rows in np.array_split(order, 7)]
    whole = counted(NaiveBayes().fit(X, y))
    assert counted(bayesic.merge(shards)) == whole
    assert 2048 < len({key[1] for key in whole}) <= 4096 + 2


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (["never seen"], ["a"]),
        (["red sky"], ["b"]),
        (["red sky"], ["c"]),
        (["red sky"] * 2, ["a"] * 2),
        (["blue"], ["b"]),
    ],
)
def test_rows_that_were_never_learned_are_refused(X, y):
    model = NaiveBayes().fit(["red sky", "red wine", "blue sea"], ["a", "a", "b"])
    before = counted(model)
    with pytest.raises(BayesicError, match="not all learned"):
        model.forget(X, y)
    assert counted(model) == before


def test_a_forgotten_word_leaves_the_file(tmp_path):
    secret = [{"note": "my password is hunter2", "town": "Hidden"}]
    rows = [
        {"note": "one two three four", "town": "A"},
        {"note": "two three four five", "town": "B"},
    ]
    model = NaiveBayes().fit(rows, [0, 1]).partial_fit(secret, [1])
    model.save(tmp_path / "before")
    model.forget(secret, [1]).save(tmp_path / "after")
    for word in (b"hunter2", b"Hidden"):
        assert word in (tmp_path / "before").read_bytes()
        assert word not in (tmp_path / "after").read_bytes()


def test_a_model_can_be_emptied_saved_and_taught_again(tmp_path):
    NaiveBayes().fit(["a b"], [0]).forget(["a b"], [0]).save(tmp_path / "m")
    assert bayesic.load(tmp_path / "m").partial_fit(["c"], ["x"]).classes_.tolist() == ["x"]


def test_later_batches_bring_classes_in_any_order():
    model = NaiveBayes().partial_fit(["zebra"], ["z"]).partial_fit(["ant"], ["a"])
    model.partial_fit(["zebu"], ["z"])
    assert model.classes_.tolist() == ["a", "z"]
    assert model.class_count_.tolist() == [1, 2]
    assert model.predict(["ant", "zebu"]).tolist() == ["a", "z"]


@pytest.mark.parametrize("n_rows", [4, 70_000])
def test_a_batch_that_fails_halfway_changes_nothing(n_rows):
    X, y = table(0)
    model = NaiveBayes().fit(X, y)
    before, expected = counted(model), model.predict_proba(X)
    bad = X.sample(n_rows, replace=True, random_state=0).assign(text="new words")
    bad.iloc[-1, bad.columns.get_loc("number")] = np.inf
    with pytest.raises(BayesicError, match=f"'number' holds inf at row {n_rows - 1}"):
        model.partial_fit(bad, np.zeros(n_rows, int))
    assert counted(model) == before
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"alpha": 2}, "alpha is None in one"),
        ({"columns": {"count": "poisson"}}, "'count' is binned"),
    ],
)
def test_merge_names_the_difference(other, message):
    X, y = table(0)
    with pytest.raises(BayesicError, match=message):
        bayesic.merge([NaiveBayes().fit(X, y), NaiveBayes(**other).fit(X, y)])


def test_shards_of_one_class_each_say_that_they_are_not_tuned(caplog):
    X, y = table(0, 600)
    merged = bayesic.merge(
        [NaiveBayes(columns={"text": "presence"}).fit(X[y == c], y[y == c]) for c in range(3)]
    )
    assert "could not be tuned" in caplog.text
    np.testing.assert_allclose(
        merged.tune(X, y).predict_proba(X), NaiveBayes().fit(X, y).predict_proba(X), atol=1e-6
    )


def test_tune_refuses_rows_that_were_not_learned():
    with pytest.raises(BayesicError, match="The tuning is unchanged"):
        NaiveBayes().fit(*table(0)).tune(*table(1))


def test_vocabulary_bounds():
    texts, y = ["a a b rare", "a b c", "a c once"], [0, 0, 1]

    def words(**options):
        return {
            key[2]
            for key in counted(NaiveBayes(textbook=True, **options).fit(texts, y))
            if len(key) == 4
        }

    assert words(min_count=2) == {"a", "b", "c"}
    assert words(max_features=1) == {"a"}


def test_a_copy_learns_on_its_own():
    X, y = table(0)
    model = NaiveBayes().fit(X, y)
    before = counted(model)
    assert counted(copy.deepcopy(model).partial_fit(*table(1))) != before == counted(model)


def test_columns_may_get_their_first_values_late(tmp_path):
    rows = [{"a": 1.0, "b": None}, {"a": 2.0}, {"a": 4.0, "b": 7.0}, {"b": 9.5, "note": "x y z"}]
    y, grown = [0, 1, 0, 1], NaiveBayes()
    for row, label in zip(rows, y, strict=True):
        grown.partial_fit([row], [label]).save(tmp_path / "m")
        grown = bayesic.load(tmp_path / "m")
    with pytest.raises(BayesicError, match="holds inf"):
        grown.partial_fit([{"new": np.inf}], [0])
    assert grown.kinds_ == {"a": "binned", "b": "binned", "note": "presence"}
    assert_same(grown, NaiveBayes().fit(rows, y), rows)


def test_booleans_are_the_same_as_zeros_and_ones():
    flags = np.array([True, True, False, False])
    model = NaiveBayes().fit({"flag": flags}, flags).partial_fit({"flag": flags * 1}, flags * 1)
    assert model.class_count_.tolist() == [4, 4]
    assert model.predict({"flag": [1, 0]}).tolist() == [True, False]


def test_changed_parameters_are_not_ignored():
    model = NaiveBayes().fit(["a", "b"], [0, 1]).set_params(alpha=2)
    with pytest.raises(BayesicError, match="alpha"):
        model.partial_fit(["a"], [0])


@pytest.mark.parametrize("textbook", [False, True])
def test_a_column_whose_first_texts_are_one_word_becomes_text(textbook):
    subjects = ["Hello", None, "Hello", "cheap pills for you today", "lunch at noon or later?"]
    rows = [{"subject": s, "folder": "ab"[i % 2]} for i, s in enumerate(subjects)]
    y = [0, 1, 1, 1, 0]
    grown = NaiveBayes(textbook=textbook)
    for row, label in zip(rows, y, strict=True):
        grown.partial_fit([row], [label])
    whole = NaiveBayes(textbook=textbook).fit(rows, y)
    assert grown.kinds_ == whole.kinds_
    assert grown.kinds_["subject"] != "categorical"
    assert counted(grown) == counted(whole)


def test_merging_takes_true_for_one():
    X, y = table(0, 200)
    halves = NaiveBayes().fit(X[:100], y[:100] % 2), NaiveBayes().fit(X[100:], y[100:] % 2 == 1)
    assert counted(bayesic.merge(halves)) == pytest.approx(counted(NaiveBayes().fit(X, y % 2)))
    assert bayesic.merge(halves[::-1]).classes_.tolist() == [False, True]


def test_categories_that_all_differ_in_a_small_first_batch_are_no_id():
    rows = {"colour": ["red", "blue", "green", "pink"], "day": ["D1", "D2", "D3", "D4"]}
    model = NaiveBayes().partial_fit(rows, list("abab"))
    assert model.kinds_ == {"colour": "categorical", "day": "ignore"}


@pytest.mark.parametrize("prior", [[0.3, 0.7], {"a": 0.3, "b": 0.7}])
def test_a_step_that_would_leave_a_class_without_a_prior_is_refused(prior):
    model = NaiveBayes(class_prior=prior).partial_fit(["red"], ["a"]).partial_fit(["sea"], ["b"])
    other = NaiveBayes(class_prior=prior).partial_fit(["sky"], ["c"]) if 0.3 in prior else None
    steps = [lambda: model.partial_fit(["sky"], ["c"])]
    if other:
        steps += [lambda: bayesic.merge([model, other]), lambda: model.forget(["sea"], ["b"])]
    for step in steps:
        with pytest.raises(BayesicError, match="class_prior"):
            step()
        np.testing.assert_allclose(model.predict_proba([""]), [[0.3, 0.7]])


def test_words_for_true_and_false_join_boolean_classes():
    model = NaiveBayes().fit(["a", "b"], [True, False]).partial_fit(["c", "c"], ["TRUE", "TRUE"])
    assert (model.classes_.tolist(), model.class_count_.tolist()) == ([False, True], [1, 3])


def files(folder, *texts):
    for number, text in enumerate(texts):
        (folder / f"{number}.csv").write_text(text)
    return [folder / f"{number}.csv" for number in range(len(texts))]


def test_merging_spells_the_classes_of_files_as_one_pass_does(tmp_path):
    paths = files(
        tmp_path,
        "text,label\nhello there my friend,Spam\nsee you at lunch,ham\n",
        "text,label\nbuy this thing now,spam\nsee you at ten,Ham\nyour bill is due,bills\n",
        "text,label\npay the rent today,BILLS\n",
    )
    merged = bayesic.merge(NaiveBayes().fit(bayesic.read(path)) for path in paths)
    assert counted(merged) == counted(NaiveBayes().fit(bayesic.read(*paths)))
    letters = bayesic.merge(NaiveBayes().fit(["some text"], [label]) for label in "aA")
    assert letters.classes_.tolist() == ["A", "a"]


@pytest.mark.parametrize("cells", [("5", "1 kg", "1000 g"), ("35%", "0.35"), ("2024-01-02", "7")])
def test_merging_refuses_other_units(tmp_path, cells):
    paths = files(tmp_path, *(f"size,label\n{cell},a\n{cell},b\n" for cell in cells))
    with pytest.raises(BayesicError, match=r"'size' holds .* in one and"):
        bayesic.merge(NaiveBayes().fit(bayesic.read(path)) for path in paths)


def test_a_later_file_settles_the_columns_that_the_first_left_open(tmp_path):
    head = "size;note;subject;label\n"
    later = "".join(
        f"{i},5 kg;Dark Red;cheap pills for {i} days;{'ab'[i // 3]}\n" for i in range(6)
    )
    paths = files(tmp_path, f"{head};;Hello;a\n;;N/A;b\n", head + later)
    grown = NaiveBayes()
    for path in paths:
        grown.partial_fit(bayesic.read(path))
    assert grown.kinds_ == {"size": "binned", "note": "categorical", "subject": "presence"}
    assert grown.predict([{"size": "0,5 kg", "note": "DARK RED"}, {"size": "5"}]).tolist() == [
        "a",
        "b",
    ]
    assert grown.forget(bayesic.read(paths[0])).class_count_.tolist() == [3, 3]
    assert NaiveBayes().fit(bayesic.read(*paths)).kinds_["size"] == "binned"


def test_a_batch_of_nans_leaves_a_column_open():
    model = NaiveBayes()
    for cells in ([None, None], [np.nan, np.nan], ["red", "green"]):
        model.partial_fit({"late": cells, "size": [1.5, 2.5]}, [0, 1])
    assert model.kinds_["late"] == "categorical"


def test_texts_that_start_in_a_later_file_are_texts(tmp_path):
    later = "".join(f"cheap pills for {i} days,1,{i % 2}\n" for i in range(6))
    paths = files(tmp_path, "note,size,label\n,1,0\n,5,1\n", "note,size,label\n" + later)
    assert NaiveBayes().fit(bayesic.read(*paths)).kinds_["note"] == "presence"


def test_a_late_column_leaves_the_others_their_tuning():
    X, y = table(0, 2000)
    model = NaiveBayes().fit(X.assign(late=None)[["late", *X]], y)
    before = model.predict_proba(X.assign(late=None))
    model.partial_fit(X[:1].assign(late=1.5), y[:1])
    assert (model.kinds_["late"], model.inspect().tuning) == ("binned", "tuned")
    assert np.abs(model.predict_proba(X.assign(late=None)) - before).mean() < 0.005
