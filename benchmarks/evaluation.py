"""What evaluation costs, beside one fit and beside scikit-learn's cross-validation."""

from functools import partial

import numpy as np
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB

from bayesic import NaiveBayes, evaluate
from benchmarks import peers, shapes
from benchmarks.harness import Bench

MOST_FITS = 5
# For each input: how to make it, its number of rows when large, and the peer.
INPUTS = {
    "texts": (shapes.texts, 20_000, peers.text_pipeline),
    "numbers": (shapes.numbers, 200_000, GaussianNB),
    "table": (shapes.mixed, 200_000, peers.table_pipeline),
}
# The splits that each method makes by default.
SPLITS = {
    "holdout": StratifiedShuffleSplit(10, test_size=0.2, random_state=0),
    "kfold": StratifiedKFold(10, shuffle=True, random_state=0),
}


def _accuracy(X, y, method, textbook=True):
    return evaluate(NaiveBayes(textbook=textbook), X, y, method=method).accuracy


def run(bench: Bench) -> None:
    for name in "tables/adult", "text/imdb":
        frame = bench.load(name)
        X, y = frame.drop(columns="label"), frame["label"]
        fit = partial(NaiveBayes(textbook=True).fit, X, y)
        for method, words in ("loo", "leave-one-out"), ("kfold", "10-fold"):
            ours = partial(_accuracy, X, y, method)
            bench.compare(f"{name}, textbook {words}", ours, "one fit", fit, 1 / MOST_FITS)
    # Here X and y are the reviews.
    theirs = partial(cross_val_score, peers.text_pipeline(), X["text"], y, cv=10)
    bench.compare("text/imdb, 10-fold against refitting", ours, "cross_val_score", theirs, 100)
    for name, (make, large, peer) in INPUTS.items():
        for n_rows in 1000, bench.size(large):
            _against_refitting(bench, f"{name}, {n_rows:,} rows", *make(n_rows), peer)


def _against_refitting(bench, name, X, y, peer):
    # The calibrated peer reads y[0], which some of a series' folds lack.
    refit = partial(cross_val_score, X=X, y=np.asarray(y), error_score="raise")
    for method, splits in SPLITS.items():
        theirs = partial(refit, peer(), cv=splits)
        ours = partial(_accuracy, X, y, method)
        bench.compare(f"{name}: textbook {method}", ours, "cross_val_score", theirs)
    calibrated = peers.calibrated(peer(2) if isinstance(X, list) else peer())
    theirs = partial(refit, calibrated, cv=SPLITS["kfold"])
    ours = partial(_accuracy, X, y, "kfold", textbook=False)
    bench.compare(f"{name}: default kfold", ours, "cross_val_score, calibrated", theirs)
