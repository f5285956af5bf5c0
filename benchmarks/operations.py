"""Learning more, forgetting, merging, explaining, inspecting, saving and loading, from Python.

No peer forgets or merges, and no calibrated one learns more, so there the peer fits again.
"""

import pickle
from functools import partial

import pandas as pd
from scipy.stats import norm
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import GaussianNB, MultinomialNB

import bayesic
from benchmarks import peers, shapes


def run(bench):
    for kind, make, large in ((text, shapes.texts, 100_000), (numbers, shapes.numbers, 1_000_000)):
        for n_rows in (1000, bench.size(large)):
            for model in ("textbook", "default"):
                name = f"{kind.__name__}, {model} model of {n_rows:,} rows"
                if bench.only in name:
                    X, y = make(n_rows)
                    every(bench, name, X, y, model == "textbook", *kind(X, y, model == "textbook"))


def text(X, y, textbook):
    """The peer's model, and how it does what has no method of its own."""
    hashing = HashingVectorizer(alternate_sign=False, norm=None, n_features=2**16)
    growing = MultinomialNB().fit(hashing.transform(X), y)
    plain = peers.text_pipeline(1 if textbook else 2).fit(X, y)
    words, table = plain[0].get_feature_names_out(), plain[1].feature_log_prob_

    def inspect():
        odds = table - table.mean(0)
        return plain[0].get_feature_names_out()[odds.argpartition(-10)[:, -10:]]

    return plain, {
        "learn": lambda X, y: growing.partial_fit(hashing.transform(X), y),
        "explain": lambda X: [
            (words[v.indices], table[:, v.indices] * v.data) for v in plain[0].transform(X)
        ],
        "vectorize": plain[0].transform,
        "inspect": inspect,
    }


def numbers(X, y, textbook):
    plain = GaussianNB().fit(X, y)
    return plain, {
        "learn": GaussianNB().fit(X, y).partial_fit,
        "explain": lambda X: norm.logpdf(X[:, None], plain.theta_, plain.var_**0.5),
        "inspect": lambda: [
            pd.DataFrame({"mean": mean, "variance": variance}, plain.classes_)
            for mean, variance in zip(plain.theta_.T, plain.var_.T, strict=True)
        ],
    }


def every(bench, name, X, y, textbook, plain, jobs):
    theirs = plain if textbook else peers.calibrated(clone(plain)).fit(X, y)

    def fit(rows=slice(None)):
        return bayesic.NaiveBayes(textbook=textbook).fit(X[rows], y[rows])

    def compare(job, ours, peer=None):
        label = "scikit-learn" if peer else "fitting again"
        bench.compare(f"{name}: {job}", ours, label, peer or (lambda: clone(theirs).fit(X, y)))

    model, our_path, their_path = fit(), bench.scratch / "ours", bench.scratch / "theirs"
    for n in (1, 1000):
        rows = X[:n], y[:n]
        learn = partial(jobs["learn"], *rows) if textbook else None
        compare(f"learn {n:,}", partial(fit().partial_fit, *rows), learn)
        compare(f"learn and forget {n:,}", partial(and_forget, fit(), *rows))
        for job in sorted(jobs.keys() & {"explain", "vectorize"}):
            compare(f"{job} {n:,}", partial(getattr(model, job), X[:n]), partial(jobs[job], X[:n]))
    compare("inspect", model.inspect, jobs["inspect"])
    if not textbook:
        compare("tune", partial(fit().tune, X, y))
    compare("merge 8 shards", partial(bayesic.merge, [fit(slice(i, None, 8)) for i in range(8)]))
    compare("save", partial(model.save, our_path), partial(peers.save, theirs, their_path))
    compare("load", partial(bayesic.load, our_path), lambda: pickle.loads(their_path.read_bytes()))


def and_forget(model, X, y):
    model.partial_fit(X, y).forget(X, y)
