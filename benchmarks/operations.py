"""Learning more, forgetting, merging, explaining, saving and loading, from Python.

No peer forgets or merges, so there the peer fits again.
"""

import pickle

from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import GaussianNB, MultinomialNB

import bayesic
from benchmarks import peers, shapes


def run(bench):
    for n_rows in (1000, bench.size(100_000)):
        text(bench, f"text, model of {n_rows:,} rows", *shapes.texts(n_rows))
    for n_rows in (1000, bench.size(1_000_000)):
        numbers(bench, f"numbers, model of {n_rows:,} rows", *shapes.numbers(n_rows))


def text(bench, name, X, y):
    hashing, counts = (
        HashingVectorizer(alternate_sign=False, norm=None, n_features=2**16),
        MultinomialNB(),
    )
    counts.fit(hashing.transform(X), y)
    theirs = peers.text_pipeline().fit(X, y)

    def explain(rows):
        words, vectors = theirs[0].get_feature_names_out(), theirs[0].transform(rows)
        return [
            (words[v.indices], theirs[1].feature_log_prob_[:, v.indices] * v.data) for v in vectors
        ]

    every(
        bench, name, X, y, theirs, lambda X, y: counts.partial_fit(hashing.transform(X), y), explain
    )


def numbers(bench, name, X, y):
    from scipy.stats import norm

    theirs = GaussianNB().fit(X, y)

    def explain(rows):
        return norm.logpdf(rows[:, None], theirs.theta_, theirs.var_**0.5)

    every(bench, name, X, y, theirs, GaussianNB().fit(X, y).partial_fit, explain)


def every(bench, name, X, y, theirs, learn, explain):
    def fit(rows=slice(None)):
        return bayesic.NaiveBayes(textbook=True).fit(X[rows], y[rows])

    def compare(job, ours, peer):
        bench.compare(f"{name}: {job}", ours, "scikit-learn", peer)

    def refit():
        clone(theirs).fit(X, y)

    model, ours_path, their_path = fit(), bench.scratch / "ours", bench.scratch / "theirs"
    for n in (1, 1000):
        rows, growing = (X[:n], y[:n]), fit()
        compare(
            f"learn {n:,}", lambda m=growing, r=rows: m.partial_fit(*r), lambda r=rows: learn(*r)
        )
        compare(f"learn and forget {n:,}", lambda r=rows: model.partial_fit(*r).forget(*r), refit)
        compare(f"explain {n:,}", lambda r=rows: model.explain(r[0]), lambda r=rows: explain(r[0]))
    shards = [fit(slice(i, None, 8)) for i in range(8)]
    compare("merge 8 shards", lambda: bayesic.merge(shards), refit)
    compare("save", lambda: model.save(ours_path), lambda: peers.save(theirs, their_path))
    if ours_path.exists():
        compare(
            "load", lambda: bayesic.load(ours_path), lambda: pickle.loads(their_path.read_bytes())
        )
