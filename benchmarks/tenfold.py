"""How each operation's time and memory grow when one side of its input grows tenfold."""

import gc
from functools import partial

import numpy as np

import bayesic
from bayesic import NaiveBayes
from benchmarks import shapes
from benchmarks.harness import measure

# Caches and noise account for this much more than a job needs. Less memory than this is noise too.
SLACK, LEAST_MEMORY = 2, 8e6
METHODS = {
    "kfold": {"folds": 3},
    "holdout": {"repeats": 3},
    "bootstrap": {"repeats": 3},
    "loo": {},
    "test": {},
}


def _strings(n_rows, n_columns):
    X, y = shapes.numbers(n_rows, n_columns, 3)
    return {f"c{j}": np.digitize(x, [-1, 0, 1]).astype(str).tolist() for j, x in enumerate(X.T)}, y


# For each axis: how to make `n` rows with that side `k` times the usual; the usual `n`; and the
# growth that a job needs if it reads all rows, the whole model, or one row.
AXES = {
    "rows of a table": (lambda n, k: shapes.mixed(n * k), 30_000, (10, 1, 1)),
    "texts, and so words": (lambda n, k: shapes.texts(n * k), 3000, (10, 10, 1)),
    "rows, and so categories": (lambda n, k: shapes.categories(n * k), 30_000, (10, 10, 1)),
    "length of texts": (lambda n, k: shapes.texts(n, 200 * k), 300, (10, 10, 10)),
    "columns of numbers": (lambda n, k: shapes.numbers(n, 50 * k, 3), 2000, (10, 10, 10)),
    "columns of strings": (lambda n, k: _strings(n, 20 * k), 2000, (10, 10, 10)),
    "classes of numbers": (lambda n, k: shapes.numbers(n, 10, 8 * k), 3000, (10, 10, 10)),
    "classes of texts": (lambda n, k: shapes.texts(n, 20, 8 * k), 3000, (10, 10, 10)),
}


def run(bench):
    gc.freeze()  # or each measurement would first search all the libraries for garbage
    bench.report("\n| Tenfold | Job | Usual, ms | Time | Memory | Needs |\n" + "|---" * 6 + "|")
    for axis, (make, n, needs) in AXES.items():
        if bench.only in axis:
            sizes = [make(max(bench.size(n), 300), k) for k in (1, 10)]
            for model in "textbook", "default":
                jobs = [_jobs(*size, model == "textbook", bench.scratch) for size in sizes]
                for need, usual, large in zip(needs, *jobs, strict=True):
                    for name in usual:
                        _report(bench, axis, f"{model} {name}", usual[name], large[name], need)
    if bench.only in "shards and sources":
        _many(bench)
    gc.unfreeze()


def _jobs(X, y, textbook, folder):
    """The jobs on all rows, those on the whole model, and those on one row."""
    new = partial(NaiveBayes, textbook=textbook)
    model, growing, path = new().fit(X, y), new().fit(X, y), folder / f"{id(X)}.bayes"
    # It holds each row so often that every repeat of a job finds it there to forget.
    shrinking = new().fit(X, y, sample_weight=10_000)
    model.save(path)
    on_rows = {
        "fit": lambda: new().fit(X, y),
        "predict": lambda: model.predict_proba(X),
        "explain": lambda: sum(len(one.evidence) for one in model.explain(X)),
        "partial_fit": lambda: growing.partial_fit(X, y),
        "forget": lambda: shrinking.forget(X, y),
    }
    for method, options in METHODS.items():
        on_rows[f"evaluate {method}"] = partial(_evaluate, model, X, y, method=method, **options)
    if isinstance(X, list):
        on_rows["vectorize"] = lambda: model.vectorize(X)
    if not textbook:
        on_rows["tune"] = partial(new().fit(X, y).tune, X, y)
        on_rows["fit, refined"] = lambda: new(refine=True).fit(X, y)
    on_model = {
        "inspect": lambda: bayesic.load(path).inspect().to_dict(),
        "merge": lambda: bayesic.merge([model, model]),
        "save": lambda: model.save(path),
        "load": lambda: bayesic.load(path),
    }
    row = {name: cells[:1] for name, cells in X.items()} if isinstance(X, dict) else X[:1]
    on_one = {
        "predict 1": lambda: model.predict_proba(row),
        "explain 1": lambda: model.explain(row)[0].items,
        "partial_fit and predict 1": lambda: growing.partial_fit(row, y[:1]).predict(row),
        "forget 1": lambda: shrinking.forget(row, y[:1]),
    }
    return on_rows, on_model, on_one


def _evaluate(*args, **options):
    return bayesic.evaluate(*args, **options).to_dict()


def _many(bench):
    """Ten times as many parts, each of the same size."""
    size = max(bench.size(500), 50)
    parts = [slice(start, start + size) for start in range(0, 40 * size, size)]
    table, (texts, labels) = shapes.mixed(40 * size), shapes.texts(40 * size)
    for name, (X, y) in ("tables", table), ("texts", (texts, labels)):
        for model in "textbook", "default":
            shards = [NaiveBayes(textbook=model == "textbook").fit(X[p], y[p]) for p in parts]
            jobs = (partial(bayesic.merge, shards[:n]) for n in (4, 40))
            _report(bench, "shards", f"{model} merge of {name}", *jobs, 10)

    def compare(n_sources, n_each):
        sources = {f"s{i}": texts[i * n_each : (i + 1) * n_each] for i in range(n_sources)}
        return lambda: bayesic.compare(sources).to_dict()

    _report(bench, "sources", "compare", compare(2, size), compare(20, size), 10)
    _report(bench, "entries of sources", "compare", compare(2, size), compare(2, 10 * size), 10)


def _report(bench, axis, job, usual, large, need):
    usual()  # loads kernels and libraries
    for _ in range(2):  # the first call on the large input also builds the model's caches
        small, big = measure(usual, 0.05), measure(large, 0.05)
        time = big.best / small.best
        memory = max(big.memory, LEAST_MEMORY) / max(small.memory, LEAST_MEMORY)
        if not (exceeded := max(time, memory) > SLACK * need):
            break
    bench.report(
        f"| {axis} | {job} | {small.best * 1e3:.3g} | {time:.1f}x | {memory:.1f}x "
        f"| {need}x{' exceeded' * exceeded} |"
    )
