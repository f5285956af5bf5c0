"""Whole commands, beside scripts that do the same with pandas, scikit-learn and pickle."""

import os
import shutil
import subprocess
import sys
import time

import pandas as pd

from benchmarks import shapes
from benchmarks.harness import COMMAND, Command

READ = """
import pickle, sys
import pandas as pd
path, model_path, kind = sys.argv[1:]
if path.endswith("parquet"):
    table = pd.read_parquet(path)
else:
    table = pd.read_csv(path, engine="pyarrow")
X, y = table.text if kind == "text" else table.drop(columns="label"), table.label
"""
PIPELINE = "from benchmarks import peers\nmodel = getattr(peers, kind + '_pipeline')()\n"
SCRIPTS = {
    "train": PIPELINE + "pickle.dump(model.fit(X, y), open(model_path, 'wb'))",
    "predict": "p = pickle.load(open(model_path, 'rb')).predict_proba(X)\n"
    "import pyarrow.csv\n"
    "pyarrow.csv.write_csv(pyarrow.table(pd.DataFrame(p)), sys.stdout.buffer)",
    "evaluate": PIPELINE + "from sklearn.model_selection import cross_val_predict\n"
    "cross_val_predict(model, X, y, cv=10, method='predict_proba', n_jobs=2)",
}
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "csv.gz": lambda table, path: table.to_csv(
        path, index=False, compression={"method": "gzip", "compresslevel": 1}
    ),
    "parquet": lambda table, path: table.to_parquet(path),
}


def run(bench):
    start_up(bench)
    for kind, make, large in (("text", shapes.texts, 100_000), ("table", shapes.mixed, 1_000_000)):
        for n_rows in (1000, bench.size(large)):
            X, y = make(n_rows)
            table = (pd.DataFrame({"text": X}) if kind == "text" else X).assign(label=y)
            for suffix, write in WRITERS.items() if n_rows > 1000 else [("csv", WRITERS["csv"])]:
                write(table, path := bench.scratch / f"{kind}.{suffix}")
                commands(bench, f"{kind}, {n_rows:,} rows of {suffix}", kind, path)


def commands(bench, name, kind, path):
    ours, theirs = bench.scratch / "model.bayes", bench.scratch / "model.pickle"

    def compare(job, args, script):
        peer = Command([sys.executable, "-c", READ + SCRIPTS[script], path, theirs, kind])
        bench.compare(f"{name}: {job}", Command([*COMMAND, *args]), "scikit-learn", peer)

    compare("train", ["train", path, "-o", ours], "train")
    compare("predict", ["predict", ours, path], "predict")
    if path.suffix == ".csv":
        compare(
            "explain one row",
            ["explain", ours, "--set", "text=a" if kind == "text" else "number0=1"],
            "predict",
        )
        compare(
            "evaluate, 10 folds", ["evaluate", path, "--method", "kfold", "--textbook"], "evaluate"
        )
        # The peer cannot add words or categories, so it trains again.
        compare("learn", ["learn", ours, path], "train")
        other = shutil.copy(ours, bench.scratch / "other.bayes")
        compare("merge", ["merge", ours, other, "-o", bench.scratch / "sum.bayes"], "train")


def start_up(bench):
    data, model = bench.scratch / "small.csv", bench.scratch / "small.bayes"
    X, y = shapes.mixed(200)
    X.assign(text=shapes.texts(200)[0], label=y).to_csv(data, index=False)
    train, predict = [*COMMAND, "train", data, "-o", model], [*COMMAND, "predict", model, data]
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(bench.scratch / "cache")}
    for name, args in (("train", train), ("predict", predict), ("--help", [*COMMAND, "--help"])):
        start = time.perf_counter()
        subprocess.run(args, env=empty_cache, check=True, capture_output=True)
        bench.report(f"{name}, the first run ever: {time.perf_counter() - start:.2f} s")
    imported = Command([sys.executable, "-c", "import sklearn.naive_bayes"])
    bench.compare("predict on a small file", Command(predict), "importing scikit-learn", imported)
