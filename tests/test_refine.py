"""`refine=True`: better where the rows allow it, and the default where they do not."""

import logging
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC

import bayesic
from bayesic import NaiveBayes
from bayesic.messages import BayesicError
from bayesic.model.data import Data
from bayesic.model.refine import Refinement, fitting, rows, solvers
from bayesic.model.refine.blend import _share


def mixed(seed, n=3000):
    """Two numbers interact, and so do two categories. In the text, "not" cancels three words."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n))
    colour, shape = rng.integers(0, 2, (2, n))
    praise, denied, other = rng.random((3, n)) < [[0.6], [0.3], [0.5]]
    denied &= praise
    logit = 2.5 * np.sign(a * b) + 3 * (colour == shape) + 4 * (praise & ~denied) + 2 * other - 4
    filler = rng.integers(0, 200, (n, 6))
    texts = [
        " ".join(
            ["good fine nice"] * int(p) + [f"w{i}" for i in f] + ["not"] * int(d) + ["ok"] * int(o)
        )
        for p, d, o, f in zip(praise, denied, other, filler, strict=True)
    ]
    a[rng.random(n) < 0.05] = np.nan
    colours, shapes = np.array(["red", "blue"])[colour], np.array(["round", "flat"])[shape]
    X = pd.DataFrame({"a": a, "colour": colours, "text": texts, "b": b, "shape": shapes})
    return X, (logit + rng.logistic(size=n) > 0).astype(int)


def counts(seed, n=2000, n_classes=3):
    """A sparse matrix in which one weak feature is repeated twenty times."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, n_classes, n)
    rates = np.random.default_rng(0).gamma(1, 0.3, (n_classes, 30))
    X = rng.poisson(rates[y])
    return sparse.csr_matrix(np.hstack([X, X[:, [0] * 20]])), y


X, Y = mixed(0)
TEST_X, TEST_Y = mixed(1)


def refined(X, y, weight=None, **settings):
    return NaiveBayes(refine=True, **settings).fit(X, y, sample_weight=weight)


def encode(estimator, X):
    model = estimator._fitted
    return model.statistics.encode(next(Data(X).unlabelled(model.schema)).table)


@pytest.fixture(scope="module")
def model():
    return refined(X, Y)


@pytest.fixture(scope="module")
def cases(model):
    return {"mixed": (model, TEST_X), "sparse": (refined(*counts(0)), counts(1)[0])}


def test_it_finds_the_pairs_that_interact_and_stays_calibrated(model):
    p = model.predict_proba(TEST_X)
    assert log_loss(TEST_Y, p) < 0.75 * log_loss(
        TEST_Y, NaiveBayes().fit(X, Y).predict_proba(TEST_X)
    )
    assert p.max(1).mean() == pytest.approx((p.argmax(1) == TEST_Y).mean(), abs=0.02)
    described = model._fitted.refinement.describe()
    assert sorted(described["pairs"][:2]) == [["a", "b"], ["colour", "shape"]]
    assert described["features"]["text"] > 200
    assert described["rows"] == len(X)


@pytest.mark.parametrize("kind", [None, "categorical", "bernoulli", "gaussian"])
def test_exclusive_or_is_learned_from_four_distinct_rows(kind):
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    many = corners[np.random.default_rng(0).integers(0, 4, 400)]
    p = refined(many, many.sum(1) % 2, columns=kind).predict_proba(corners)
    assert p[range(4), [0, 1, 1, 0]].min() > 0.9


@pytest.mark.parametrize("kind", [None, "presence", "bernoulli", "complement"])
def test_a_sparse_matrix_gains(kind):
    test_X, test_y = counts(1)
    default, better = NaiveBayes(columns=kind).fit(*counts(0)), refined(*counts(0), columns=kind)
    losses = [log_loss(test_y, m.predict_proba(test_X)) for m in (default, better)]
    assert losses[1] < 0.95 * losses[0]


@pytest.mark.parametrize("copies", [1, 4])
def test_shuffled_labels_leave_the_default_even_if_rows_repeat(copies, caplog):
    labels = np.tile(np.random.default_rng(0).permutation(Y)[:1000], copies)
    repeated = pd.concat([X[:1000]] * copies)
    with caplog.at_level(logging.INFO, "bayesic"):
        unrefined = refined(repeated, labels)
    assert "did not help" in caplog.text
    expected = NaiveBayes().fit(repeated, labels).predict_proba(TEST_X)
    np.testing.assert_array_equal(unrefined.predict_proba(TEST_X), expected)


def test_choosing_among_many_columns_of_noise_does_not_fool_the_check():
    rng = np.random.default_rng(0)
    assert refined(rng.normal(size=(200, 600)), rng.integers(0, 2, 200))._fitted.refinement is None


@pytest.mark.parametrize("labels", [Y[:6], Y[:30], np.zeros(100)])
def test_too_little_to_learn_from_is_not_refined(labels, caplog):
    with caplog.at_level(logging.INFO, "bayesic"):
        assert refined(X[: len(labels)], labels)._fitted.refinement is None
    assert "too few rows" in caplog.text


def test_it_still_helps_with_a_class_of_one_row_and_columns_that_never_vary():
    odd, labels = X.assign(empty=np.nan, same="x"), np.append(Y[:-1], 2)
    asked, better = TEST_X.assign(empty=1.0, same="y"), refined(odd, labels)
    assert np.isfinite(better.predict_proba(asked)).all()
    assert better.score(asked, TEST_Y) > NaiveBayes().fit(odd, labels).score(asked, TEST_Y) + 0.1


@pytest.mark.parametrize(
    "useless", [[f"only{i} once{i}" for i in range(len(Y))], [None] * len(Y), [1.0] * len(Y)]
)
def test_a_part_with_nothing_to_weigh_leaves_the_others_working(useless, tmp_path):
    is_text = useless[0] != 1.0
    kinds = {"useless": "presence" if is_text else "binned"}
    rest = X[["a", "b"]] if is_text else pd.DataFrame({"text": X.colour + " " + X["shape"]})
    table = rest.assign(useless=useless)
    better = refined(table, Y, columns=kinds | ({} if is_text else {"text": "presence"}))
    better.save(tmp_path / "m.bayes")
    assert bayesic.load(tmp_path / "m.bayes").score(table, Y) > 0.62


@pytest.mark.parametrize("name", ["mixed", "sparse"])
def test_terms_add_up_to_the_extra_evidence(cases, name):
    estimator, test_X = cases[name]
    refinement, encoded = estimator._fitted.refinement, encode(estimator, test_X[:50])
    extra = np.zeros((50, len(estimator.classes_)))
    refinement.add(encoded, extra)
    total, row = sum(refinement.cell_terms(encoded).values(), np.zeros_like(extra)), np.array([7])
    for index, words in refinement.words.items():
        rows = encoded[index]
        for (bag, evidence), whole in zip(words.terms(rows), rows.bags, strict=True):
            np.add.at(total, np.repeat(np.arange(50), bag.lengths), evidence)
            assert set(bag.take(row).ids) <= set(whole.take(row).ids)
    assert np.abs(extra).min() > 0
    np.testing.assert_allclose(total, extra, atol=1e-12)


def test_a_row_with_nothing_known_gets_the_prior():
    columns = ["colour", "text", "shape"]
    partial = refined(X[columns], Y)
    assert partial._fitted.refinement is not None
    p = partial.predict_proba([{"colour": "mauve", "text": "unheard of", "shape": "odd"}])
    np.testing.assert_allclose(p[0], np.bincount(Y) / len(Y))


@pytest.mark.parametrize("settings", [{}, {"min_count": 3}, {"max_features": 100}, {"ngrams": 3}])
def test_it_survives_saving_and_pickling(settings, tmp_path):
    before = refined(X, Y, **settings)
    assert before._fitted.refinement.words
    before.save(tmp_path / "m.bayes")
    for after in bayesic.load(tmp_path / "m.bayes"), pickle.loads(pickle.dumps(before)):
        np.testing.assert_allclose(after.predict_proba(TEST_X), before.predict_proba(TEST_X))
        assert after._fitted.refinement.describe() == before._fitted.refinement.describe()


def test_arrays_that_do_not_fit_are_refused(model):
    state = model._fitted.refinement.state()
    damaged = [{name: array[:-1]} for name, array in state.items() if array.ndim]
    damaged += [{name: state[name] + 100} for name in ("pairs/views", "pairs/groups")]
    for change in damaged:
        with pytest.raises((ValueError, LookupError)):
            Refinement.restore(model._fitted, state | change)


def test_order_threads_and_files_make_no_difference(model, tmp_path, monkeypatch):
    monkeypatch.setattr("bayesic.threads._WORTH_A_THREAD", 100)
    X.assign(label=Y).to_parquet(tmp_path / "rows.parquet")
    expected = model.predict_proba(TEST_X)
    for other in (
        refined(X[::-1], Y[::-1], n_jobs=1),
        refined(X, Y, n_jobs=3),
        refined(bayesic.read(tmp_path / "rows.parquet"), "label"),
    ):
        np.testing.assert_allclose(other.predict_proba(TEST_X), expected, atol=1e-4)
    assert np.abs(refined(X, Y, random_state=1).predict_proba(TEST_X) - expected).max() > 1e-3


def test_weights_count_as_repeats():
    weight = np.random.default_rng(0).integers(0, 4, len(Y))
    again = np.repeat(np.arange(len(Y)), weight)
    p, q = (
        m.predict_proba(TEST_X) for m in (refined(X, Y, weight), refined(X.iloc[again], Y[again]))
    )
    np.testing.assert_allclose(p, q, atol=1e-4)


def test_rows_of_little_weight_teach_little():
    noise, truth = mixed(2)
    labels, weight = np.append(Y, 1 - truth), np.repeat([1.0, 0.01], len(Y))
    assert refined(pd.concat([X, noise]), labels, weight).score(TEST_X, TEST_Y) > 0.8


def test_rows_and_weights_stay_within_their_caps(monkeypatch):
    monkeypatch.setattr(rows, "MOST_ROWS", 1000)
    monkeypatch.setattr(fitting, "MOST_WEIGHTS", 400)
    refinement = refined(X, Y)._fitted.refinement
    assert 900 < refinement.n_rows <= 1000
    assert sum(a.size for name, a in refinement.state().items() if "weights" in name) <= 400


def test_the_cap_on_text_for_tuning_does_not_cut_the_rows_to_refine_on(monkeypatch):
    monkeypatch.setattr("bayesic.model.sample._MOST_BYTES", 20_000)
    assert refined(X, Y)._fitted.refinement.n_rows == len(X)


@pytest.mark.parametrize(
    ("loss", "svms_alone", "no_text", "share"),
    [
        (200, 204, 700, 0.0),  # the counts add 2%
        (200, 214, 700, 0.75),  # twice the doubt
        (680, 694, 700, 0.9975),  # 2% again, but most of what a weak text says
        (700, 700, 699, 0.0),
    ],
)
def test_the_counts_keep_their_weight_only_if_they_add_enough(loss, svms_alone, no_text, share):
    assert _share(loss, svms_alone, no_text) == pytest.approx(share)


def test_with_the_counts_dropped_the_svm_takes_over_and_stays_calibrated(model, monkeypatch):
    monkeypatch.setattr("bayesic.model.refine.blend._DOUBT", 10.0)
    wary = refined(X, Y)
    of_text = np.flatnonzero(model._fitted.tuning.layout.groups >= 0)
    assert model._fitted.tuning.values[of_text].any()
    assert not wary._fitted.tuning.values[of_text].any()
    p = wary.predict_proba(TEST_X)
    assert log_loss(TEST_Y, p) < log_loss(TEST_Y, NaiveBayes().fit(X, Y).predict_proba(TEST_X))
    assert p.max(1).mean() == pytest.approx((p.argmax(1) == TEST_Y).mean(), abs=0.02)


def test_a_refined_model_no_longer_adds_or_subtracts(model):
    for change in (
        lambda *rows: model.partial_fit(*rows),
        model.forget,
        model.tune,
        lambda *_: bayesic.merge([model] * 2),
    ):
        with pytest.raises(BayesicError, match="refined"):
            change(X, Y)


def test_the_svm_finds_what_liblinear_finds():
    matrix, y = counts(0, 200)
    rng = np.random.default_rng(0)
    scales, weight = rng.uniform(0.5, 2, 50), rng.uniform(0.5, 2, 200)
    scaled = matrix.toarray() * scales
    factors = 1 / np.linalg.norm(scaled, axis=1)
    reference = LinearSVC(intercept_scaling=0.1**0.5, tol=1e-8)
    reference.fit(scaled * factors[:, None], y, weight)
    weights, duals = np.zeros((50, 3), np.float32), np.zeros((200, 3), np.float32)
    bag = matrix.indptr.astype(np.int64), matrix.indices, matrix.data.astype(np.float64)
    lessons, bias = (np.arange(200), y.astype(np.int32), weight), np.zeros(3)
    for _ in range(100):
        state = rng.permutation(200), duals, bias, np.empty(3, np.float32), weights
        solvers.svm_pass(*bag, factors, (scales**2).astype(np.float32), *lessons, *state)
    np.testing.assert_allclose(weights, (reference.coef_ * scales).T, atol=0.01)
