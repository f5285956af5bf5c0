"""Fit and predict_proba from Python, on every kind of input, at three sizes."""

from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline

from bayesic import NaiveBayes
from benchmarks import peers, shapes


def changed(make, X=lambda X: X, y=lambda y: y):
    return lambda n_rows: tuple(f(part) for f, part in zip((X, y), make(n_rows), strict=True))


def as_objects(table):
    return table.astype(dict.fromkeys(table.select_dtypes(exclude=np.number), object))


def dict_pipeline():
    return make_pipeline(DictVectorizer(sparse=False), GaussianNB())


TEXT, TABLE = peers.text_pipeline, peers.table_pipeline
# For each input: how to make it, its number of rows when large, and the peer.
INPUTS = {
    "very short texts": (partial(shapes.texts, length=4), 1_000_000, TEXT),
    "very long texts": (partial(shapes.texts, length=100_000), 40, TEXT),
    "Russian": (partial(shapes.texts, letters=shapes.CYRILLIC), 50_000, TEXT),
    "Chinese": (partial(shapes.texts, letters=""), 50_000, partial(TEXT, analyzer="char")),
    # With pairs, the peer's tables for so many classes do not fit in 24 GB.
    "text, 1,000 classes": (partial(shapes.texts, n_classes=1000), 50_000, lambda *_: TEXT()),
    "token lists": (
        changed(shapes.texts, lambda X: [text.split() for text in X]),
        50_000,
        lambda ngrams=1: TEXT(ngrams, tokenizer=list, lowercase=False, token_pattern=None),
    ),
    "sparse matrix": (
        changed(shapes.texts, CountVectorizer().fit_transform),
        200_000,
        MultinomialNB,
    ),
    "float64": (shapes.numbers, 1_000_000, GaussianNB),
    "float32": (changed(shapes.numbers, np.float32), 1_000_000, GaussianNB),
    "column-major": (changed(shapes.numbers, np.asfortranarray), 1_000_000, GaussianNB),
    "string labels": (changed(shapes.numbers, y=lambda y: y.astype(str)), 1_000_000, GaussianNB),
    "numbers, 1,000 classes": (
        partial(shapes.numbers, n_columns=10, n_classes=1000),
        50_000,
        GaussianNB,
    ),
    "5,000 columns": (partial(shapes.numbers, n_columns=5000, n_classes=3), 5000, GaussianNB),
    "pandas": (shapes.mixed, 1_000_000, TABLE),
    "pandas objects": (changed(shapes.mixed, as_objects), 1_000_000, TABLE),
    "Polars": (changed(shapes.mixed, pl.from_pandas), 1_000_000, TABLE),
    "Arrow": (changed(shapes.mixed, pa.table), 1_000_000, TABLE),
    "dicts": (
        changed(shapes.mixed, lambda X: X.fillna(0).to_dict("records")),
        100_000,
        dict_pipeline,
    ),
    "a million categories": (shapes.categories, 2_000_000, peers.category_pipeline),
}


def run(bench):
    for name, (make, large, peer) in INPUTS.items():
        for n_rows in sorted({min(1000, large), max(bench.size(large), 40)}):
            # Calibration needs two rows of each class.
            too_few = "1,000 classes" in name and n_rows < 20_000
            if bench.only in f"{name}, {n_rows:,} rows" and not too_few:
                X, y = make(n_rows)
                for model in ("textbook", "default"):
                    compare(bench, name, X, y, model, peer)


def compare(bench, name, X, y, model, peer):
    ours, theirs, peer_name = NaiveBayes(textbook=model == "textbook"), peer(), "scikit-learn"
    if model == "default":
        is_text = isinstance(X, list) and not isinstance(X[0], dict)
        theirs, peer_name = peers.calibrated(peer(2) if is_text else theirs), "calibrated"
    their_X = X.to_pandas() if hasattr(X, "to_pandas") else X
    only, bench.only = bench.only, ""

    def both(size, method, *args, rows=slice(None)):
        jobs = (
            partial(getattr(m, method), x[rows] if rows.stop else x, *args)
            for m, x in ((ours, X), (theirs, their_X))
        )
        bench.compare(f"{name}, {size}: {model} {method}", next(jobs), peer_name, next(jobs))

    both(f"{len(y):,} rows", "fit", y)
    both(f"{len(y):,} rows", "predict_proba")
    if len(y) <= 1000:
        both("1 row", "predict_proba", rows=slice(1))
    bench.only = only
