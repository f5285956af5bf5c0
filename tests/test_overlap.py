"""The signal that corrects binned columns for their correlation."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

import bayesic
from bayesic import NaiveBayes
from bayesic.families.family import Own


def correlated(seed, n=1500, missing=0.0):
    """Columns with a common factor, which hides what their contrasts say of the class."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, n)
    X = rng.normal(size=(n, 11)) + 2 * rng.normal(size=(n, 1)) + 2 * np.eye(3, 11)[y]
    return np.where(rng.random(X.shape) < missing, np.nan, X), y


X, Y = correlated(0)
TEST_X, TEST_Y = correlated(1)


def loss(model):
    return log_loss(TEST_Y, model.predict_proba(TEST_X))


def test_correlated_columns_do_nearly_as_well_as_discriminant_analysis():
    best = loss(LinearDiscriminantAnalysis().fit(X, Y))
    assert loss(NaiveBayes(textbook=True).fit(X, Y)) > 2 * best
    grown = NaiveBayes()
    for rows in np.array_split(np.arange(len(Y)), 150):
        grown.partial_fit(X[rows], Y[rows])
    merged = bayesic.merge([NaiveBayes().fit(X[i::4], Y[i::4]) for i in range(4)])
    assert max(map(loss, [NaiveBayes().fit(X, Y), grown, merged])) < 1.15 * best


def test_a_row_is_left_out_of_the_means_and_the_correlations():
    rows, y = correlated(2, 50, missing=0.1)
    (family,) = NaiveBayes().fit(rows, y)._fitted.statistics.families
    found = family.signals(rows, Own(y.astype(np.int32), np.ones(50)))[0][:, -1]
    scores = family.trends().scores[family.bins().grid.locate(rows)]
    scores[np.isnan(rows)] = np.nan

    def means(kept):
        return np.array([np.nanmean(scores[kept & (y == c)], 0) for c in range(3)])

    residuals = np.nan_to_num(scores - means(True)[y])
    shrunk = residuals.T @ residuals + (10 + 11) * np.eye(11)
    scale = np.sqrt(np.outer(shrunk.diagonal(), shrunk.diagonal()))
    for i, row in enumerate(residuals):
        extra = np.linalg.inv((shrunk - np.outer(row, row)) / scale) - np.eye(11)
        centres = means(np.arange(50) != i)
        assert found[i] == pytest.approx(
            np.nansum((scores[i] - centres / 2) * (centres @ extra), 1)
        )


def test_tables_hold_the_weighted_signals_and_survive_a_file(tmp_path):
    model = NaiveBayes().fit(*correlated(3, missing=0.1))
    rows, (family,) = correlated(4, 30, missing=0.3)[0], model._fitted.statistics.families
    assert family.weights[-1] > 0.3
    family.score(rows, scores := np.zeros((30, 3)))
    np.testing.assert_allclose(scores, family.weights @ family.signals(rows)[0], atol=1e-9)
    model.save(tmp_path / "model")
    assert (bayesic.load(tmp_path / "model").predict_proba(rows) == model.predict_proba(rows)).all()


def test_copies_of_a_correlated_column_count_once():
    repeated = [*range(11), *[0] * 10]
    found = NaiveBayes().fit(X[:, repeated], Y).predict_proba(TEST_X[:, repeated])
    assert np.abs(found - NaiveBayes().fit(X, Y).predict_proba(TEST_X)).max() < 0.03


def test_many_correlated_columns_of_noise_stay_near_the_prior():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 30)) + 3 * rng.normal(size=(2000, 1))
    y = np.arange(2000) % 2
    model = NaiveBayes().fit(rows[:1000], y[:1000])
    assert log_loss(y[1000:], model.predict_proba(rows[1000:])) < np.log(2) + 0.03
