"""Whole commands, beside scripts that do the same with pandas, scikit-learn and pickle."""

import functools
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from bayesic.display import counted
from benchmarks import peers, shapes
from benchmarks.harness import COMMAND, Command, Row, measure


def write_folder(table, path):
    for i, (text, label) in enumerate(table.itertuples(index=False)):
        (path / str(label)).mkdir(parents=True, exist_ok=True)
        (path / str(label) / f"{i}.txt").write_text(text)


def write_workbook(table, path):
    with path.open("wb") as file:
        table.to_excel(file, index=False, engine="xlsxwriter")


def write_feeds(table, path):
    """A feed for each class."""
    path.mkdir()
    for label, texts in table.text.groupby(table.label):
        items = "".join(f"<item><description>{text}</description></item>" for text in texts)
        (path / f"{label}.rss").write_text(f'<rss version="2.0"><channel>{items}</channel></rss>')


to_csv = functools.partial(pd.DataFrame.to_csv, index=False)
to_json = functools.partial(pd.DataFrame.to_json, orient="records")
CSV = "pd.read_csv(path, engine='pyarrow')"
# For each input: what it holds, its rows when large, how it is written, and how the peer reads it.
INPUTS = {
    "text in CSV": ("text", 100_000, to_csv, CSV),
    "table in CSV": ("table", 500_000, to_csv, CSV),
    "text in gzipped CSV": (
        "text",
        100_000,
        functools.partial(to_csv, compression={"method": "gzip", "compresslevel": 1}),
        "pd.read_csv(path, engine='pyarrow', compression='gzip')",
    ),
    "table with semicolons and decimal commas": (
        "table",
        300_000,
        functools.partial(to_csv, sep=";", decimal=","),
        "pd.read_csv(path, engine='pyarrow', sep=';', decimal=',')",
    ),
    "table in Parquet": ("table", 500_000, pd.DataFrame.to_parquet, "pd.read_parquet(path)"),
    "text in JSON Lines": (
        "text",
        100_000,
        functools.partial(to_json, lines=True),
        "pd.read_json(path, lines=True, engine='pyarrow')",
    ),
    "table in JSON": ("table", 200_000, to_json, "pd.read_json(path)"),
    "table in xlsx": (
        "table",
        50_000,
        write_workbook,
        "pd.read_excel(path, engine='calamine')",
    ),
    "text on standard input": ("text", 100_000, to_csv, CSV.replace("path", "sys.stdin.buffer")),
    "text in a folder": (
        "text",
        50_000,
        write_folder,
        "pd.DataFrame([(open(f).read(), f.split('/')[-2]) for f in glob(path + '/*/*')],"
        " columns=['text', 'label'])",
    ),
    "text in feeds": (
        "text",
        10_000,
        write_feeds,
        "pd.DataFrame([(e.summary, f) for f in glob(path + '/*') for e in __import__('feedparser')"
        ".parse(f, sanitize_html=False, resolve_relative_uris=False).entries],"
        " columns=['text', 'label'])",
    ),
}
# The peer's script is a start, perhaps a reading of the input, and one job. It unpickles even its
# unfitted model, so that it imports no more than that needs.
START = """
import pickle, sys
from glob import glob
path, blank, fitted = sys.argv[1:]
load = lambda name: pickle.load(open(name, "rb"))
"""
READ = """
import pandas as pd
table = {}
X, y = table.text if "text" in table else table.drop(columns="label"), table.label
"""
JOBS = {
    "train": "pickle.dump(load(blank).fit(X, y), open(fitted, 'wb'))",
    "predict": "import pyarrow.csv\np = pd.DataFrame(load(fitted).predict_proba(X))\n"
    "pyarrow.csv.write_csv(pyarrow.table(p), sys.stdout.buffer)",
    "evaluate": "from sklearn.model_selection import cross_val_predict\n"
    "cross_val_predict(load(blank), X, y, cv=10, method='predict_proba', n_jobs=2)",
    "inspect": "steps, bayes = (model := load(fitted))[:-1], model[-1]\n"
    "weights = bayes.theta_ if hasattr(bayes, 'theta_') else bayes.feature_log_prob_\n"
    "print(steps.get_feature_names_out()[(weights - weights.mean(0)).argsort()[:, -10:]])",
}


def run(bench):
    if bench.only in "start-up":
        start_up(bench)
    for name, (kind, large, write, read) in INPUTS.items():
        if bench.only in name:
            sizes = (1000, 1, max(bench.size(large), 2000))
            X, y = (shapes.texts if kind == "text" else shapes.mixed)(sizes[-1])
            table = (pd.DataFrame({"text": X}) if kind == "text" else X).assign(label=y)
            with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
                race = Race(bench, Path(folder), kind, read)
                for n_rows in sizes:
                    write(table[:n_rows], path := race.folder / f"{n_rows}.data")
                    race.on(name, path, n_rows)
                if name.endswith("in CSV"):
                    race.other_commands(path)


class Race:
    """Our commands and the peer's script, each keeping its model in `folder`.

    For text the peer counts single words and does not calibrate, as `--textbook` does.
    """

    def __init__(self, bench, folder, kind, read):
        self.bench, self.folder, self.kind, self.read = bench, folder, kind, read
        self.model = folder / "model.bayes"
        (folder / "blank").write_bytes(pickle.dumps(getattr(peers, f"{kind}_pipeline")()))

    def on(self, name, path, n_rows):
        self.title, self.path, self.costs = f"{name}, {counted(n_rows, 'row')}", path, {}
        self.stdin = path if "standard input" in name else None
        data = ["-"] if self.stdin else sorted(path.iterdir()) if "feeds" in name else [path]
        if n_rows > 1:
            self.compare("train", ["train", *data, "-o", self.model], "train")
        self.compare("predict", ["predict", self.model, *data], "predict")

    def other_commands(self, path):
        model, cell = self.model, "text=a" if self.kind == "text" else "number0=1"
        other = shutil.copy(model, self.folder / "other.bayes")
        self.compare("explain one row", ["explain", model, "--set", cell], "inspect")
        self.compare("inspect", ["inspect", model], "inspect")
        # The peer cannot add or take back words and categories, so it trains again.
        self.compare("merge", ["merge", model, other, "-o", self.folder / "sum.bayes"], "train")
        self.compare("learn", ["learn", model, path], "train")
        self.compare("forget", ["forget", model, path], "train")
        self.compare("textbook train", ["train", path, "--textbook", "-o", model], "train")
        self.compare("textbook predict", ["predict", model, path], "predict")
        self.compare("textbook evaluate", ["evaluate", path, "--textbook"], "evaluate")

    def compare(self, job, args, their_job):
        """A process that takes over 1.2 seconds is run once, and a shorter one twice."""
        if their_job not in self.costs:
            script = START + READ.format(self.read) * (their_job != "inspect") + JOBS[their_job]
            files = self.path, self.folder / "blank", self.folder / "fitted"
            peer = Command([sys.executable, "-c", script, *files], self.stdin)
            self.costs[their_job] = measure(peer, seconds=0.15)
        ours = measure(Command([*COMMAND, *args], self.stdin), seconds=0.15)
        row = Row(f"{self.title}: {job}", "scikit-learn", ours, self.costs[their_job], 1.0)
        self.bench.add(row)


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
    subprocess.run(train, check=True, capture_output=True)  # fills the usual cache of kernels
    bench.compare("start-up: predict", Command(predict), "importing scikit-learn", imported)
