"""Memory and time as data grows tenfold, bytes for each token, and bytes that a cluster moves."""

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import bayesic
from bayesic.model.parcel import Parcel
from benchmarks.harness import COMMAND, Command, measure


def run(bench):
    for name, part in [
        ("text", _text),
        ("table", _table),
        ("vocabulary", _vocabulary),
        ("growth", _growth),
        ("cluster", _cluster),
    ]:
        if bench.only in name:
            part(bench)


def _cost(*args):
    return measure(Command([*COMMAND, *args]), seconds=0)


def _reviews(bench):
    parts = [bench.load("text/imdb", part) for part in ("train", "test")]
    return pd.concat(parts).sample(frac=1, random_state=0)


def _features(model):
    return sum(model._fitted.statistics.families[0].features.sizes)


def _text(bench):
    _tenfold(bench, "imdb", _reviews(bench), bench.size(100_000))


def _table(bench):
    _tenfold(bench, "adult", bench.load("tables/adult"), bench.size(2_000_000))


def _tenfold(bench, name, rows, n):
    """Run each command on `n` rows, repeated as needed, and on ten copies of those."""
    small, large, model = (bench.scratch / file for file in ("small.csv", "large.csv", "m.bayes"))
    rows.iloc[np.arange(n) % len(rows)].to_csv(small, index=False)
    header, body = small.read_bytes().split(b"\n", 1)
    with large.open("wb") as file:
        file.writelines([header + b"\n", *[body] * 10])
    commands = {
        "train": lambda path: ["train", path, "-o", model],
        "predict": lambda path: ["predict", model, path],
        "evaluate": lambda path: ["evaluate", path],
    }
    for command, args in commands.items():
        _cost(*args(small))  # compiles the kernels
        tenth, whole = _cost(*args(small)), _cost(*args(large))
        bench.report(
            f"{command} {name}, {10 * n:,} rows, {large.stat().st_size / 1e6:,.0f} MB: "
            f"peak {whole.memory / 1e6:.0f} MB, {whole.memory / tenth.memory:.2f}x that of a "
            f"tenth; {whole.best:.1f} s, {whole.best / tenth.best:.1f}x"
        )
    large.unlink()


def _vocabulary(bench):
    """Texts of 20 random words of 8 letters, so that nearly every word and pair is new."""
    data, model = bench.scratch / "new_words.csv", bench.scratch / "m.bayes"
    for name, ngrams in ("word", 1), ("word or pair", 2):
        figures = []
        for n in 100, bench.size(100_000), bench.size(250_000):
            letters = np.random.default_rng(0).integers(97, 123, (n, 180), np.uint8)
            letters[:, 8::9] = ord(" ")
            texts = letters.view("S180").ravel().astype(str)
            pd.DataFrame({"text": texts, "label": np.arange(n) % 2}).to_csv(data, index=False)
            training = _cost("train", data, "--ngrams", ngrams, "-o", model)
            scoring = _cost("predict", model, "--text", texts[0])
            sizes = training.memory, scoring.memory, model.stat().st_size
            figures.append(np.array([_features(bayesic.load(model)), *sizes]))
        for added in figures[1:] - figures[0]:
            training, scoring, file = added[1:] / added[0]
            bench.report(
                f"bytes for each {name}, at {added[0]:,.0f}: {training:.0f} at the peak of train, "
                f"{scoring:.0f} at the peak of predict, {file:.1f} in the file"
            )


def _growth(bench):
    """How real text's vocabulary grows, and with it what one worker sends."""
    rows, points = _reviews(bench), []
    for n in (bench.size(len(rows)) // part for part in (16, 4, 1)):
        model = bayesic.NaiveBayes().fit(rows[:n], "label")
        points.append((n, _features(model)))
        sent = len(Parcel(model._fitted.statistics).packed)
        bench.report(
            f"imdb, {n:,} reviews: {points[-1][1]:,} words and pairs, sent in {sent / 1e6:.1f} MB"
        )
    bench.report(f"They grow as reviews to the power {np.polyfit(*np.log(points).T, 1)[0]:.2f}")


def _cluster(bench):
    """What two workers send, to each other and to the client, for 8 files."""
    local = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=str(bench.scratch),
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with local, Client(local) as client:

        def sent():
            counts = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
            return np.array([counts[worker] for worker in sorted(counts)])

        for name, rows in ("imdb", _reviews(bench)), ("adult", bench.load("tables/adult")):
            n = bench.size(50_000 if name == "imdb" else 800_000)
            paths = [bench.scratch / f"part{number}.csv" for number in range(8)]
            for path, part in zip(paths, np.array_split(np.arange(n), 8), strict=True):
                rows.iloc[part % len(rows)].to_csv(path, index=False)
            before = sent()
            model = bench.scratch / "m.bayes"
            _cost("train", *paths, "-o", model, "--scheduler", local.scheduler_address)
            each = " and ".join(f"{count / 1e6:.1f}" for count in sent() - before)
            size = sum(path.stat().st_size for path in paths)
            bench.report(f"{name}, 8 files of {size / 1e6:.0f} MB in all: workers sent {each} MB")
