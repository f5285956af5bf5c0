"""The default model: accurate, calibrated, and not fooled by its own rows."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from generated import table
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import log_loss

import bayesic
from bayesic import NaiveBayes
from bayesic.model import newton

EXAMPLES = Path(__file__).parents[1] / "examples" / "data"
X, Y = table(0, 2000)
TEST_X, TEST_Y = table(1, 2000)


def loss(model, rows=TEST_X):
    return log_loss(TEST_Y, model.predict_proba(rows))


def test_newton_finds_what_scipy_finds():
    rng = np.random.default_rng(0)
    y, lengths = rng.integers(0, 3, 300), rng.uniform(0, 3, (300, 1))
    signals = rng.normal(np.eye(3)[y][..., None] * [1, 0.5, -0.5])
    low, high = np.array([0] * 4 + [-9] * 3), np.array([9] * 3 + [1] + [9] * 3)

    def objective(x):
        scale = np.exp(-x[3] * lengths * [1, 0, 0])
        scores = np.einsum("ncs,ns->nc", signals, scale * x[:3]) + x[4:]
        return x @ x / 2 - log_softmax(scores, axis=1)[np.arange(300), y].sum()

    trials = newton.Trials(signals, lengths, y.astype(np.int32), np.ones(300))
    prior = newton.Quadratic(np.eye(7), np.zeros(7))
    ours, _ = newton.fit(trials, np.array([0, -1, -1]), np.zeros(3), prior, np.zeros(7), low, high)
    best = minimize(objective, np.zeros(7), bounds=list(zip(low, high, strict=True)))
    assert objective(ours) == pytest.approx(best.fun, abs=0.02)
    assert ours[2] == 0


def test_the_default_is_calibrated_and_beats_the_textbook():
    train, test = (x.assign(cube=x.number**3, exp=np.exp(x.number)) for x in (X, TEST_X))
    model = NaiveBayes().fit(train, Y)
    assert loss(model, test) < 0.7 * loss(NaiveBayes(textbook=True).fit(train, Y), test)
    confidence = model.predict_proba(test).max(1).mean()
    assert confidence == pytest.approx(model.score(test, TEST_Y), abs=0.025)


def test_bins_follow_several_peaks():
    x = np.random.default_rng(0).uniform(0, 8, (3000, 1))
    y = x[:, 0].astype(int) % 2
    assert NaiveBayes().fit(x[:2000], y[:2000]).score(x[2000:], y[2000:]) > 0.95


@pytest.mark.parametrize("copies", [1, 3])
def test_shuffled_labels_stay_near_the_prior(copies):
    noise = np.random.default_rng(0).random(len(Y)) < 0.3
    rows = X.assign(other=X.number * 7 % 1)
    model = NaiveBayes().fit(pd.concat([rows] * copies), np.tile(noise, copies))
    p = model.predict_proba(TEST_X.assign(other=TEST_X.number * 7 % 1))[:, 1]
    assert np.abs(p - 0.3).mean() < 0.05


def test_rows_that_repeat_by_chance_still_count():
    rng = np.random.default_rng(0)
    town = rng.integers(0, 300, 20_000)
    y = (town % 2) ^ (rng.random(len(town)) < 0.1)
    model = NaiveBayes().fit({"town": [f"t{t}" for t in town]}, y)
    assert model.predict_proba({"town": [f"t{t}" for t in range(1, 300, 2)]})[
        :, 1
    ].mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("column", ["number", "colour", "text"])
def test_repeating_a_column_barely_matters(column):
    def repeated(rows):
        return rows.assign(**{f"copy{i}": rows[column] for i in range(10)})

    once = NaiveBayes().fit(X, Y).predict_proba(TEST_X)
    assert (
        np.abs(NaiveBayes().fit(repeated(X), Y).predict_proba(repeated(TEST_X)) - once).max() < 0.03
    )


def test_tiny_data_gives_the_expected_labels():
    posts = NaiveBayes().fit(bayesic.read(EXAMPLES / "posts.csv"))
    assert posts.predict(["love my dalmation", "stupid garbage"]).tolist() == ["normal", "abusive"]
    melons = bayesic.read(EXAMPLES / "watermelon.csv")
    default, textbook = (NaiveBayes(textbook=t).fit(melons) for t in (False, True))
    assert default.predict(melons)[0] == "是"
    assert np.abs(default.predict_proba(melons) - textbook.predict_proba(melons)).max() < 0.15


def test_threads_and_order_do_not_change_the_model():
    rows, y = table(2, 30_000)
    order = np.argsort(y, kind="stable")
    expected = NaiveBayes(n_jobs=1).fit(rows, y).predict_proba(TEST_X)
    for n_jobs in (2, 3):
        model = NaiveBayes(n_jobs=n_jobs).fit(rows.iloc[order], y[order])
        np.testing.assert_allclose(model.predict_proba(TEST_X), expected, atol=1e-8)


@pytest.mark.parametrize("batches", [100, 1990])
def test_the_tuning_keeps_up_with_a_growing_model(batches):
    grown = NaiveBayes().fit(X[:10], Y[:10])
    for rows in np.array_split(np.arange(10, len(Y)), batches):
        grown.partial_fit(X.iloc[rows], Y[rows])
    assert grown._fitted.tuning.is_current(grown._fitted.statistics)
    assert loss(grown) < 1.05 * loss(NaiveBayes().fit(X, Y))


def test_batches_of_one_class_do_not_skew_the_tuning(caplog):
    model = NaiveBayes().fit(X[:300], Y[:300])
    for c in range(3):
        for rows in np.array_split(300 + np.flatnonzero(Y[300:] == c), 5):
            model.partial_fit(X.iloc[rows], Y[rows])
    assert loss(model) < 1.15 * loss(NaiveBayes().fit(X, Y))
    assert caplog.text.count("could not be tuned") == 1


def reviews(seed, y):
    """Texts from a vocabulary so large that a small class has seen much less of it."""
    rng, ranks = np.random.default_rng(seed), np.arange(5000)
    shares = [(1 + 0.5 * (ranks % 2 == c)) / (ranks + 20) for c in (0, 1)]
    rows = (rng.choice(ranks, 50, p=shares[c] / shares[c].sum()) for c in y)
    return np.array([" ".join(f"w{word}" for word in row) for row in rows], object)


@pytest.mark.parametrize("way", ["sorted", "shards"])
def test_a_tuning_follows_a_change_in_the_sizes_of_the_classes(way, tmp_path):
    y, even = np.arange(2400) // 1200, np.arange(1000) % 2
    texts, test = reviews(0, y), reviews(1, even)
    model = NaiveBayes()
    if way == "sorted":
        for rows in np.array_split(np.arange(len(y)), 7):
            model.partial_fit(texts[rows], y[rows])
    else:
        model = bayesic.merge(
            NaiveBayes().fit(texts[rows], y[rows]) for rows in (slice(1400), slice(1400, None))
        )
    assert model.score(test, even) > NaiveBayes().fit(texts, y).score(test, even) - 0.1
    model.save(tmp_path / "m")
    again = bayesic.load(tmp_path / "m")
    np.testing.assert_allclose(again.predict_proba(test), model.predict_proba(test))


def test_merged_shards_keep_a_good_tuning():
    shards = [NaiveBayes().fit(X[i::4], Y[i::4]) for i in range(4)]
    assert loss(bayesic.merge(shards)) < 1.05 * loss(NaiveBayes().fit(X, Y))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_prediction_from_threads_and_after_a_fork():
    rows = pd.concat([TEST_X] * 10)
    expected = NaiveBayes(n_jobs=1).fit(X, Y).predict_proba(rows)
    model = NaiveBayes().fit(X, Y)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(model.predict_proba, [rows] * 8))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answers.append(pool.apply_async(model.predict_proba, [rows]).get(60))
    for answer in answers:
        np.testing.assert_allclose(answer, expected, atol=1e-12)


@pytest.mark.parametrize("oversampled", [False, True])
def test_balancing_a_rare_class_does_not_let_its_rows_vouch_for_themselves(oversampled):
    rng = np.random.default_rng(0)
    y, even = np.arange(1000) % 25 == 0, np.arange(1000) % 2 == 0
    rows, test = rng.normal(y[:, None], size=(1000, 4)), rng.normal(even[:, None], size=(1000, 4))
    times = np.where(y, 24, 1)
    data = (rows.repeat(times, 0), y.repeat(times)) if oversampled else (rows, y, times)
    assert NaiveBayes().fit(*data).score(test, even) > 0.78  # the best possible is 0.84


def test_heavy_weights_do_not_make_bins_trust_single_rows(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3200, 10))
    y = rows[:, 0] + rows[:, 1] + rng.normal(size=3200) > 0
    NaiveBayes().fit(rows[:200], y[:200], rng.lognormal(5, 0.5, 200)).save(tmp_path / "m")
    plain, heavy = NaiveBayes().fit(rows[:200], y[:200]), bayesic.load(tmp_path / "m")
    assert heavy.score(rows[200:], y[200:]) > plain.score(rows[200:], y[200:]) - 0.03


def on_the_curve(power):
    """The loss (weight / length ** power - 1) ** 2 is flat along this, for a log length of 4."""
    return np.array([np.exp(4 * power), power])


def matching(x):
    slope = np.array([1 / x[0], -4.0])
    return newton.Quadratic(np.outer(slope, slope), slope * (slope @ x))


def test_a_carried_quadratic_keeps_its_valley():
    old, new = on_the_curve(0.3), on_the_curve(0.6)
    found = newton.carried(matching(old), old, new, np.zeros(1, int))
    for ours, wanted in zip(found, matching(new), strict=True):
        np.testing.assert_allclose(ours, wanted)


def test_parts_that_stopped_at_different_points_of_a_valley_agree_on_one_in_it():
    parts = [(matching(x), x) for x in map(on_the_curve, (0.2, 0.7))]
    prior = newton.Quadratic(np.diag([0, 0.01]), np.array([0, 0.005]))  # a faint wish for 0.5
    found, _ = newton.agree(parts, np.zeros(1, int), prior, np.zeros(2), np.array([np.inf, 1]))
    np.testing.assert_allclose(found, on_the_curve(0.5), rtol=0.01)
