"""The drop-in classes beside scikit-learn's, on generated inputs of many shapes."""

from functools import partial

import numpy as np
import pandas as pd
import sklearn.naive_bayes
from scipy import sparse

import bayesic.naive_bayes


def measurements(rng, n, width=50):
    return rng.standard_normal((n, width))


def codes(rng, n, width=50):
    return rng.integers(0, 10, (n, width))


def documents(rng, n, words=100_000, length=60):
    """Word counts, in which a word's frequency falls with its rank as in real text."""
    ids = (words ** rng.random(n * length)).astype(np.int32) - 1
    X = sparse.csr_matrix((np.ones(len(ids), np.int64), ids, np.arange(n + 1) * length), (n, words))
    X.sum_duplicates()
    return X


def jobs(goals, small):
    """Each job's name, its rows (None for all), what it asks of a model, and its goal."""
    yield "fit", None, lambda m, X, y: m.fit(X, y), goals[0]
    yield "predict_proba", None, lambda m, X, y: m.predict_proba(X), goals[1]
    if small:
        yield "one row, predict_proba", 1, lambda m, X, y: m.predict_proba(X), 10
        yield "1,000 rows, predict_proba", 1000, lambda m, X, y: m.predict_proba(X), 1
        yield "one row, partial_fit", 1, lambda m, X, y: m.partial_fit(X, y), 1
        yield "1,000 rows, fit", 1000, lambda m, X, y: m.fit(X, y), 1
        # Our tables are made on first use, so these rows charge them to the pair of calls.
        yield "one row, learn and predict", 1, lambda m, X, y: m.partial_fit(X, y).predict(X), 1
        yield "1,000 rows, fit and predict", 1000, lambda m, X, y: m.fit(X, y).predict(X), 1


def run(bench):
    rng = np.random.default_rng(0)
    million, many, some = bench.size(1_000_000), bench.size(200_000), bench.size(20_000)

    def contest(kind, what, make, n_classes=10, goals=(1, 1), spell=False, small=False):
        wanted = [job for job in jobs(goals, small) if bench.only in f"{kind}, {what}: {job[0]}"]
        if not wanted:
            return
        X = make()
        y = rng.integers(0, n_classes, X.shape[0])
        y = np.char.add("class ", y.astype(str)) if spell else y
        models = [getattr(m, kind)().fit(X, y) for m in (bayesic.naive_bayes, sklearn.naive_bayes)]
        for job, n, call, goal in wanted:
            rows = (X[:n], y[:n]) if n else (X, y)
            ours, theirs = (partial(call, model, *rows) for model in models)
            bench.compare(f"{kind}, {what}: {job}", ours, "scikit-learn", theirs, goal)

    def floats():
        return measurements(rng, million)

    contest("GaussianNB", "1M x 50", floats, goals=(15, 15), small=True)
    contest("GaussianNB", "float32", lambda: floats().astype(np.float32))
    contest("GaussianNB", "column-major", lambda: np.asfortranarray(floats()))
    contest("GaussianNB", "data frame", lambda: pd.DataFrame(floats()).add_prefix("x"))
    contest("GaussianNB", "string labels", floats, spell=True)
    contest("GaussianNB", "4 columns, 2 classes", lambda: measurements(rng, million, 4), 2)
    contest("GaussianNB", "1,000 classes", lambda: measurements(rng, some), 1000)
    contest("GaussianNB", "5,000 columns", lambda: measurements(rng, some // 2, 5000))

    contest("CategoricalNB", "1M x 50", lambda: codes(rng, million), goals=(30, 5), small=True)
    contest("CategoricalNB", "column-major", lambda: np.asfortranarray(codes(rng, many)))
    contest("CategoricalNB", "float codes", lambda: codes(rng, many).astype(float))
    contest("CategoricalNB", "2 classes", lambda: codes(rng, many), 2)
    contest("CategoricalNB", "1,000 classes", lambda: codes(rng, some), 1000)
    contest("CategoricalNB", "5,000 columns", lambda: codes(rng, some // 4, 5000))

    def words():
        return documents(rng, many)

    contest("MultinomialNB", "sparse, 20 classes", words, 20, (3, 2), small=True)
    contest("MultinomialNB", "sparse, 2 classes", words, 2, (3, 2), small=True)
    contest("MultinomialNB", "sparse, 1,000 classes", lambda: documents(rng, some, 20_000), 1000)
    contest("MultinomialNB", "dense 1M x 50", lambda: codes(rng, million), small=True)
    contest("MultinomialNB", "dense, 5,000 columns", lambda: codes(rng, some // 2, 5000) * 1.0)
    for kind in ("BernoulliNB", "ComplementNB"):
        contest(kind, "sparse, 20 classes", words, 20, small=True)
        contest(kind, "dense 1M x 50", lambda: codes(rng, million))
