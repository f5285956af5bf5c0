"""The `train` command on large clean CSV files: what careful reading costs."""

import gzip

import pyarrow.csv as arrow_csv

from bayesic import NaiveBayes
from benchmarks.harness import COMMAND, Command, Row, measure

PEER = "read_csv, fit"


def run(bench):
    for name in ("text/imdb", "tables/adult"):
        against_read_csv(bench, name)


def repeated(bench, name, n_bytes):
    """A CSV file of about this size, made of whole copies of a set's rows."""
    content = gzip.decompress((bench.data / name / "train.csv.gz").read_bytes())
    header, _, rows = content.partition(b"\n")
    path = bench.scratch / "rows.csv"
    with path.open("wb") as file:
        file.writelines([header + b"\n", *[rows] * max(1, round(n_bytes / len(rows)))])
    return path


def train(bench, path):
    return Command([*COMMAND, "train", path, "--label", "label", "-o", bench.scratch / "m.bayes"])


def start_up(bench):
    """The command's time on a file of a few rows."""
    path = bench.scratch / "few.csv"
    path.write_text("text,n,label\nsome kind words,1.5,a\nsome other words,2.5,b\n")
    return measure(train(bench, path)).best


def against_read_csv(bench, name):
    job = f"{name}, repeated: train on a CSV, less start-up"
    if bench.only not in job:
        return
    path = repeated(bench, name, bench.size(300_000_000))
    parsing = arrow_csv.ParseOptions(newlines_in_values=name.startswith("text/"))

    def in_memory():
        NaiveBayes().fit(arrow_csv.read_csv(path, parse_options=parsing), "label")

    floor, whole = start_up(bench), measure(train(bench, path), seconds=5)
    ours = whole._replace(first=whole.first - floor, best=whole.best - floor)
    bench.add(Row(job, PEER, ours, measure(in_memory, seconds=5), target=1 / 1.5))
