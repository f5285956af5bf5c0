"""Every method against a model that is really fitted without the rows that it scores."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesic
from bayesic import BayesicError, NaiveBayes, evaluate
from bayesic.evaluation import rows, spool
from bayesic.evaluation.splits import Plan, Splits
from bayesic.model.sample import Sample

TEXT_KINDS = ["presence", "multinomial", "bernoulli", "complement"]
KINDS = [*TEXT_KINDS, "categorical", "gaussian", "student_t", "poisson", "binned"]
METHODS = ["kfold", "holdout", "bootstrap", "loo"]


def column(kind, y, random):
    """Cells that depend on the label, with gaps and with values that only one row holds."""
    if kind in TEXT_KINDS:
        cells = [" ".join(f"w{w}" for w in random.zipf(1.6, random.integers(7)) + c) for c in y]
    elif kind == "categorical":
        cells = [f"v{v}" for v in random.zipf(2, len(y)) + y]
    elif kind == "poisson":
        cells = random.poisson(y + 0.5).astype(float).tolist()
    else:
        cells = (random.normal(y, 1) * 10).round().tolist()
    return [None if row and random.random() < 0.1 else cell for row, cell in enumerate(cells)]


def table(n, seed=0, kinds=("presence", "categorical", "gaussian"), n_classes=3):
    random = np.random.default_rng(seed)
    y = np.append([0, 1], random.integers(n_classes, size=n - 2))
    return pd.DataFrame({kind: column(kind, y, random) for kind in kinds}), y


def refitted(options, X, y, times):
    """Probabilities of all classes for the rows that are learned zero times."""
    model = NaiveBayes(**options).fit(X, y, sample_weight=times)
    expected = np.zeros(((times == 0).sum(), len(np.unique(y))))
    expected[:, np.searchsorted(np.unique(y), model.classes_)] = model.predict_proba(X[times == 0])
    return expected


def each_left_out(options, X, y):
    return np.concatenate([refitted(options, X, y, 1 - row) for row in np.eye(len(y))])


def splits_of(method, y, **options):
    """The splits that `evaluate` makes, in the order of the rows."""
    slots = np.argsort(np.argsort(y, kind="stable"))
    splits = Splits(Plan.checked(method, 0, **options), np.unique(y, return_counts=True)[1])
    return [splits[i][slots] for i in range(len(splits))]


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10)
@given(
    seed=st.integers(0, 999),
    n=st.integers(3, 14),
    n_classes=st.sampled_from([2, 3, 6]),
    alpha=st.sampled_from([0, 0.3, 1]),
    prior_alpha=st.sampled_from([0, 1]),
    ddof=st.sampled_from([0, 1]),
    drop_frequent=st.sampled_from([0, 2]),
    ngrams=st.sampled_from([1, 2]),
)
def test_leave_one_out_equals_refitting(kind, seed, n, n_classes, **options):
    X, y = table(n, seed, [kind], n_classes)
    options |= {"textbook": True, "columns": kind}
    result = evaluate(NaiveBayes(**options), X, y, method="loo")
    assert not result.approximate
    expected = each_left_out(options, X, y)
    np.testing.assert_allclose(result.predictions.probabilities, expected, atol=1e-7)


@pytest.mark.parametrize("method", ["kfold", "holdout", "bootstrap"])
@pytest.mark.parametrize(
    "options",
    [
        {"textbook": True, "drop_frequent": 2, "columns": {kind: kind for kind in KINDS}},
        {"textbook": True, "alpha": 0},
        {"textbook": True, "min_count": 2, "class_prior": "uniform"},
        {},
        {"refine": True},
    ],
    ids=["textbook", "unsmoothed", "bounded", "tuned", "refined"],
)
def test_splits_equal_refitting(method, options):
    X, y = table(90, kinds=KINDS)
    options = {"columns": dict.fromkeys(TEXT_KINDS, "presence")} | options
    sizes = {"folds": 3} if method == "kfold" else {"repeats": 2}
    found = evaluate(NaiveBayes(**options), X, y, method=method, **sizes).predictions
    for index, times in enumerate(splits_of(method, y, **sizes)):
        mine = times[found.row] == 0 if method == "kfold" else found.repeat == index
        assert found.row[mine].tolist() == np.flatnonzero(times == 0).tolist()
        expected = refitted(options, X, y, times)
        np.testing.assert_allclose(found.probabilities[mine], expected, atol=1e-5)


@pytest.mark.parametrize(
    "sizes",
    [{"folds": 3}, {"method": "bootstrap", "repeats": 2}, {"test_size": 0.8, "repeats": 1}],
    ids=["kfold", "bootstrap", "too few in the pool"],
)
def test_tuning_on_a_sample_of_many_rows_equals_refitting(sizes, monkeypatch):
    monkeypatch.setattr(Sample, "size_for", staticmethod(lambda table: 200))
    monkeypatch.setattr(rows, "_CELLS_IN_A_BLOCK", 0)
    monkeypatch.setattr(rows, "_FEWEST_ROWS", 1000)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    random = np.random.default_rng(0)
    y = random.choice(3, 8000, p=[0.7, 0.295, 0.005])
    X = pd.DataFrame({"size": random.normal(y), "colour": column("categorical", y, random)})
    copies = random.integers(8000, size=16000)
    X, y = X.iloc[copies], y[copies]
    found = evaluate(NaiveBayes(), X, y, **sizes).predictions
    sizes = {"method": "kfold" if "folds" in sizes else "holdout"} | sizes
    for index, times in enumerate(splits_of(y=y, **sizes)):
        mine = times[found.row] == 0 if "folds" in sizes else found.repeat == index
        np.testing.assert_allclose(found.probabilities[mine], refitted({}, X, y, times), atol=1e-5)


def test_held_out_rows_do_not_coarsen_the_buckets():
    random = np.random.default_rng(0)
    y = random.integers(2, size=5000)
    X, options = random.normal(y, 1)[:, None], {"textbook": True, "columns": "binned"}
    found = evaluate(NaiveBayes(**options), X, y, test_size=0.5, repeats=1).predictions
    (times,) = splits_of("holdout", y, test_size=0.5, repeats=1)
    np.testing.assert_allclose(found.probabilities, refitted(options, X, y, times), atol=1e-9)
    assert evaluate(NaiveBayes(**options), X, y, method="loo").approximate


@pytest.mark.parametrize("method", ["kfold", "loo"])
@pytest.mark.parametrize("outlier", [1e10, 1e30])
def test_an_outlier_leaves_no_trace_when_it_is_held_out(method, outlier):
    X, y = table(30, kinds=["gaussian"])
    X.loc[0, "gaussian"] = outlier
    options = {"textbook": True}
    found = evaluate(NaiveBayes(**options), X, y, method=method).predictions.probabilities
    for times in splits_of("kfold", y) if method == "kfold" else 1 - np.eye(30):
        np.testing.assert_allclose(found[times == 0], refitted(options, X, y, times), atol=1e-6)


def test_leave_one_out_with_a_bounded_vocabulary():
    X, y = table(12, kinds=["multinomial"])
    options = {"textbook": True, "columns": "multinomial", "min_count": 2}
    found = evaluate(NaiveBayes(**options), X, y, method="loo").predictions
    np.testing.assert_allclose(found.probabilities, each_left_out(options, X, y))


def test_tuned_leave_one_out_is_near_refitting_and_says_so():
    X, y = table(80)
    result = evaluate(NaiveBayes(), X, y, method="loo")
    assert result.approximate and "approximate" in str(result)
    assert np.abs(result.predictions.probabilities - each_left_out({}, X, y)).mean() < 0.04


def test_a_refined_model_refuses_leave_one_out():
    with pytest.raises(BayesicError, match=r"refined.*kfold"):
        evaluate(NaiveBayes(refine=True), *table(30), method="loo")


def test_watermelons():
    source = bayesic.read("examples/data/watermelon.csv")
    good = evaluate(NaiveBayes(textbook=True), source, method="loo").per_class["是"]
    assert good[2:6] == (6, 3, 6, 2)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (method, options)
        for method in METHODS
        for options in ({"textbook": True}, {}, {"refine": True})
        if method != "loo" or "refine" not in options
    ],
)
@pytest.mark.parametrize("kinds", [["presence"], ["categorical", "gaussian"]])
def test_shuffled_labels_give_chance(method, options, kinds):
    X, _ = table(1200, kinds=kinds)
    if kinds == ["presence"]:
        words = np.random.default_rng(0).integers(500, size=(1200, 12))
        X = [" ".join(f"w{word}" for word in row) for row in words]
    y = np.random.default_rng(1).permutation(1200) % 2
    sizes = {"kfold": {"folds": 4}, "loo": {}}.get(method, {"repeats": 4})
    result = evaluate(NaiveBayes(**options), X, y, method=method, **sizes)
    assert result.accuracy == pytest.approx(0.5, abs=0.055)
    assert result.roc_auc == pytest.approx(0.5, abs=0.07)


def test_leave_one_out_on_even_classes_with_no_evidence(caplog):
    X, y = [{"colour": "red"}] * 100, [0, 1] * 50
    assert evaluate(NaiveBayes(), X, y, method="loo").accuracy == 0.5
    assert not caplog.text
    assert evaluate(NaiveBayes(textbook=True), X, y, method="loo").accuracy == 0
    assert "below chance" in caplog.text


@pytest.mark.parametrize("method", ["kfold", "holdout"])
def test_splits_are_stratified(method):
    y = np.repeat([0, 1, 2, 3], [100, 37, 3, 1])
    for times in splits_of(method, y):
        held, share = np.bincount(y, times == 0), (times == 0).mean()
        assert (np.abs(held - share * np.bincount(y)) < 1.5).all()
        assert held.sum() in ((14, 15) if method == "kfold" else (28,))


def test_a_bootstrap_sample_is_as_large_as_each_class():
    y = np.repeat([0, 1], [900, 100])
    samples = splits_of("bootstrap", y)
    assert all(np.bincount(y, times).tolist() == [900, 100] for times in samples)
    assert np.mean(np.array(samples) == 0) == pytest.approx(1 / np.e, abs=0.01)


def test_the_seed_decides_the_splits():
    X, y = table(60)
    a, b, c = (
        evaluate(NaiveBayes(textbook=True), X, y, test_size=7, random_state=seed).predictions.row
        for seed in (1, 1, 2)
    )
    assert len(a) == 70 and (a == b).all() and (a != c).any()


@pytest.mark.parametrize("options", [{"textbook": True}, {}, {"min_count": 2}])
@pytest.mark.parametrize("method", ["kfold", "loo"])
def test_a_class_of_one_row_is_a_counted_mistake(method, options, caplog):
    X, y = table(30, n_classes=2)
    y[-1] = 7
    result = evaluate(NaiveBayes(**options), X, y, method=method)
    assert result.predictions.probabilities[-1, -1] == 0
    assert np.isfinite(result.predictions.probabilities).all()
    assert result.per_class[7].false_negatives == 1
    assert "1 prediction could not be right" in caplog.text


def test_a_mistake_shows_its_dates_as_dates():
    X = pd.DataFrame({"day": pd.date_range("2024-02-01", periods=30), "size": np.nan})
    y = np.arange(30) < 15
    y[0] = False
    worst = evaluate(NaiveBayes(textbook=True), X, y, method="loo").mistakes[0]
    assert worst.row == 0 and worst.cells == {"day": "2024-02-01", "size": None}


def test_rows_without_labels_keep_their_numbers():
    texts, labels = ["a b", "a", "c", "c d", "d"], ["x", "x", None, "y", "y"]
    found = evaluate(NaiveBayes(), texts, labels).predictions
    assert found.row.tolist() == [0, 1, 3, 4]
    assert found.label.tolist() == ["x", "x", "y", "y"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("textbook", [True, False])
def test_sorted_files_spilled_to_disk_equal_one_frame(method, textbook, tmp_path, monkeypatch):
    X, y = table(150, n_classes=6)
    frame = X.replace("", None).assign(label=y).sort_values("label", ascending=False)
    model = NaiveBayes(textbook=textbook, columns={"presence": "presence"})
    sizes = {"kfold": {"folds": 3}, "loo": {}}.get(method, {"repeats": 2})
    paths = [tmp_path / f"{start}.csv" for start in range(0, 150, 50)]
    for path in paths:
        frame[int(path.stem) :][:50].to_csv(path, index=False)
    expected = evaluate(model, frame, "label", method=method, **sizes)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    found = evaluate(model, bayesic.read(*paths), method=method, **sizes)
    for mine, theirs in zip(found.predictions, expected.predictions, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-6)
    worst = found.mistakes[0]
    assert worst.where == f"{paths[worst.row // 50]}, row {worst.row % 50 + 2}"


def test_a_trained_model_is_scored_as_it_is(tmp_path, caplog):
    X, y = table(200)
    model = NaiveBayes().fit(X[:120], y[:120])
    model.save(tmp_path / "m.bayes")
    for given_as in model, tmp_path / "m.bayes":
        result = evaluate(given_as, X[120:], y[120:])
        assert result.method == "test"
        np.testing.assert_allclose(result.predictions.probabilities, model.predict_proba(X[120:]))
    assert not caplog.text
    evaluate(model, X[:120], y[:120])
    assert "rows that the model learned" in caplog.text


def test_a_trained_model_meets_labels_that_it_never_learned():
    model = NaiveBayes().fit(["x x", "y y"], ["b", "d"])
    result = evaluate(model, ["x", "y", "y"], ["b", "a", "d"])
    assert result.classes.tolist() == ["a", "b", "d"]
    assert result.confusion_matrix.tolist() == [[0, 0, 1], [0, 1, 0], [0, 0, 1]]
    assert evaluate(model, ["x"], ["b"]).roc_auc is None
    with pytest.raises(BayesicError, match="knows none of the labels"):
        evaluate(model, ["x"], ["z"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "jackknife"}, "no method"),
        ({"method": "loo", "folds": 3}, "folds belongs to the method kfold"),
        ({"folds": 1}, "folds is 1"),
        ({"repeats": 0}, "repeats is 0"),
        ({"test_size": 2.5}, "fraction below 1"),
        ({"test_size": 30}, "none to learn from"),
        ({"method": "test"}, "needs a trained model"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(BayesicError, match=message):
        evaluate(NaiveBayes(), *table(30), **options)
