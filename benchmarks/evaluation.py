"""What leave-one-out and 10-fold cross-validation cost, beside one fit and beside refitting."""

from functools import partial

from sklearn.model_selection import cross_val_score

from bayesic import NaiveBayes, evaluate
from benchmarks import peers
from benchmarks.harness import Bench

MOST_FITS = 5


def _accuracy(X, y, method):
    return evaluate(NaiveBayes(textbook=True), X, y, method=method).accuracy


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
