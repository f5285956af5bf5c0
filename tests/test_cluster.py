"""A fit on Dask equals a fit on one machine."""

import io
import os
import socket
import sys
from pathlib import Path

import dask
import dask.array
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import bayesic
from bayesic import BayesicError, NaiveBayes
from bayesic.cli.app import run
from bayesic.model import cluster


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        dask.config.set({"temporary-directory": str(tmp_path_factory.mktemp("dask"))}),
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as local,
        Client(local) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def rows():
    """Sorted by label, so that most partitions hold one class."""
    random = np.random.default_rng(0)
    y = np.sort(random.integers(0, 3, 600))
    texts = [" ".join(f"w{word}" for word in random.zipf(1.5, 8) % 300 + c) for c in y]
    return pd.DataFrame(
        {
            "text": texts,
            "colour": np.array(["red", "green", "blue", "grey"])[y + random.integers(0, 2, 600)],
            "size": np.where(random.random(600) < 0.1, np.nan, random.normal(y).round(3)),
            "visits": random.poisson(1 + y),
            "label": np.array(["ham", "news", "spam"])[y],
        }
    )


def counted(model):
    """Every word's and pair's counts, by name, since ids depend on who met them first."""
    return {
        (family.names[0], order, name): counts.tolist()
        for family in model._fitted.statistics.families
        for order, table in enumerate(getattr(family, "tables", ()))
        for name, counts in zip(
            family.features.names(order, np.arange(table.n_features)), table.matrix(), strict=True
        )
    }


def assert_same(model, local, rows):
    assert model.classes_.tolist() == local.classes_.tolist()
    assert model.kinds_ == local.kinds_
    assert model.class_count_.tolist() == local.class_count_.tolist()
    assert counted(model) == counted(local)
    np.testing.assert_allclose(
        model.predict_joint_log_proba(rows), local.predict_joint_log_proba(rows), atol=1e-6
    )


def write(folder, parts):
    paths = [str(folder / f"part{number}.csv") for number in range(len(parts))]
    for path, part in zip(paths, parts, strict=True):
        part.to_csv(path, index=False)
    return paths


def train(client, folder, *arguments):
    output, address = str(folder / "model.bayes"), client.scheduler.address
    assert run(["train", *map(str, arguments), "-o", output, "--scheduler", address]) == 0
    return bayesic.load(output)


@pytest.mark.parametrize(
    "settings", [{}, {"min_count": 3}, {"textbook": True, "columns": {"visits": "poisson"}}]
)
def test_a_frame_gives_the_local_model(client, rows, settings):
    model = NaiveBayes(**settings).fit(dd.from_pandas(rows, npartitions=11), "label")
    assert_same(model, NaiveBayes(**settings).fit(rows, "label"), rows)
    assert model._fitted.statistics.settings.n_jobs is None


def test_a_killed_worker_changes_nothing(client, rows, tmp_path, monkeypatch):
    def read(start):
        # The schema comes from the first partitions, so this one is reached while tallying.
        if start == 500 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return rows[start : start + 50]

    monkeypatch.setattr(cluster, "_SCHEMA_ROWS", 300)
    frame = dd.from_map(read, range(0, 600, 50), meta=rows[:0])
    before = set(client.run(os.getpid).values())
    model = NaiveBayes().fit(frame, "label")
    client.wait_for_workers(2, timeout=60)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert_same(model, NaiveBayes().fit(rows, "label"), rows)


def test_empty_unlabelled_and_weightless_partitions(client, rows, caplog):
    rows = rows.assign(weight=np.where(rows.index < 480, rows.index % 3, 0))
    rows.loc[120:199, "label"] = None
    frame = dd.from_pandas(rows, npartitions=10)
    frame, rows = frame[frame.index.to_series() >= 118], rows[118:]
    columns = ["text", "colour", "size"]
    model = NaiveBayes().fit(frame[columns], frame["label"], frame["weight"])
    assert caplog.messages == ["Skipped 80 rows with no label."]
    assert_same(model, NaiveBayes().fit(rows[columns], rows["label"], rows["weight"]), rows)


def test_a_series_of_texts_needs_no_cluster(rows):
    frame = dd.from_pandas(rows, npartitions=4)
    with dask.config.set(scheduler="threads"):
        model = NaiveBayes().fit(frame["text"], frame["visits"] > 1)
    assert_same(model, NaiveBayes().fit(rows["text"], rows["visits"] > 1), rows["text"])


def test_predictions_are_lazy_and_keep_the_model_as_it_was(client, rows):
    model = NaiveBayes().fit(rows, "label")
    frame = dd.from_pandas(rows, npartitions=5)
    frame, rest = frame[frame.index.to_series() >= 130], rows[130:]
    methods = [model.predict, model.predict_proba, model.predict_joint_log_proba]
    lazy, expected = [method(frame) for method in methods], [method(rest) for method in methods]
    model.forget(rows[:100], "label")
    labels, probabilities, joint = dask.compute(*lazy)
    assert labels.to_dict() == dict(zip(rest.index, expected[0], strict=True))
    assert probabilities.columns.tolist() == ["ham", "news", "spam"]
    np.testing.assert_allclose(probabilities, expected[1])
    np.testing.assert_allclose(joint, expected[2])


def test_frames_that_cannot_be_learned_are_refused(client, rows):
    frame = dd.from_pandas(rows, npartitions=3)
    shifted = dd.from_pandas(rows.set_index(rows.index + 1), npartitions=3)
    for X, y, message in [
        (frame, rows["label"], "y must be a Dask Series"),
        (frame, frame["label"].repartition(npartitions=2), "the same partitions"),
        (frame, shifted["label"], "different indexes"),
        (frame[frame["visits"] < 0], "label", "no rows"),
        (frame.assign(size=1 / (frame.index.to_series() - 450)), "label", "Partition 2: .*size"),
        (dask.array.zeros((4, 2)), None, "from_dask_array"),
    ]:
        with pytest.raises(BayesicError, match=message):
            NaiveBayes().fit(X, y)
    with pytest.raises(BayesicError, match="without refine"):
        NaiveBayes(refine=True).fit(frame, "label")
    with pytest.raises(BayesicError, match=r"X\.compute\(\)"):
        NaiveBayes().partial_fit(frame, "label")


def test_files_and_standard_input_give_the_local_model(client, rows, tmp_path, monkeypatch):
    parts = [rows[:100].assign(size=None), rows[:0], rows[100:300], rows[300:]]
    paths = write(tmp_path, parts)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(paths[2]).read_bytes())))
    model = train(client, tmp_path, *paths[:2], "-", paths[3])
    assert_same(model, NaiveBayes().fit(bayesic.read(*paths)), rows)


@pytest.mark.parametrize(
    ("spellings", "classes"),
    [
        (["ham", "Spam", "HAM", "spam"], ["Spam", "ham"]),
        ([10, 9, "other", 10.0], ["10", "9", "other"]),
        ([10, 9, "NA", 2], [2, 9, 10]),
    ],
)
def test_labels_are_spelled_alike_in_all_files(client, rows, tmp_path, capsys, spellings, classes):
    paths = write(tmp_path, [rows[i::4].assign(label=label) for i, label in enumerate(spellings)])
    model = train(client, tmp_path, *paths)
    notes = sorted(capsys.readouterr().err.splitlines())
    assert model.classes_.tolist() == classes
    assert run(["train", *paths, "-o", str(tmp_path / "model.bayes")]) == 0
    assert notes == sorted(capsys.readouterr().err.splitlines())
    assert_same(model, bayesic.load(tmp_path / "model.bayes"), rows)


def test_folders_are_read_as_on_one_machine(client, rows, tmp_path):
    for number, row in rows[::10].iterrows():
        (tmp_path / row["label"]).mkdir(exist_ok=True)
        (tmp_path / row["label"] / f"{number}.txt").write_text(row["text"])
    (tmp_path / "tables").mkdir()
    write(tmp_path / "tables", [rows[::2], rows[1::2]])
    for folders in [tmp_path / "ham", tmp_path / "spam"], [tmp_path / "tables"]:
        local = NaiveBayes().fit(bayesic.read(*folders))
        assert_same(train(client, tmp_path, *folders), local, rows)


def test_like_keeps_the_schema(client, rows, tmp_path):
    local = NaiveBayes(columns={"visits": "categorical"}).fit(rows, "label")
    local.save(tmp_path / "like.bayes")
    paths = write(tmp_path, [rows[::2], rows[1::2]])
    model = train(client, tmp_path, *paths, "--like", tmp_path / "like.bayes")
    assert model.kinds_["visits"] == "categorical"
    assert model.class_count_.tolist() == local.class_count_.tolist()


def test_a_bad_file_is_named(client, rows, tmp_path, capsys):
    paths = write(tmp_path, [rows, rows.drop(columns="colour")])
    output = tmp_path / "model.bayes"
    assert run(["train", *paths, "-o", str(output), "--scheduler", client.scheduler.address])
    assert "part1.csv has no column 'colour'" in capsys.readouterr().err
    assert not output.exists()


def test_a_missing_scheduler_or_extra_is_explained(rows, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        arguments = [*write(tmp_path, [rows]), "-o", str(tmp_path / "m"), "--scheduler", address]
        for _ in "refusing", "listening":
            assert run(["train", *arguments])
            assert f"No Dask scheduler answers at '{address}'" in capsys.readouterr().err
            silent.listen()
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert run(["train", *arguments])
        assert 'pip install ".[dask]"' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("first", "second"),
    [([True, False], [True, None]), ([None, None], [0.5, 7.25]), ([1.0, 2.0], ["1", "3"])],
)
def test_partitions_may_hold_a_column_as_different_types(first, second, monkeypatch):
    monkeypatch.setattr("bayesic.model.cluster._SCHEMA_ROWS", 100)
    parts = [
        pd.DataFrame({"v": cells * 50, "w": np.arange(100.0) % 7, "label": [0, 1] * 50})
        for cells in (first, second)
    ]
    parts = [part.assign(row=np.arange(100) + 100 * i) for i, part in enumerate(parts)]
    with dask.config.set({"dataframe.convert-string": False, "scheduler": "threads"}):
        frame = dd.from_map(lambda i: parts[i], [0, 1], enforce_metadata=False)
        model = NaiveBayes().fit(frame, "label")
    whole = pd.concat(parts)
    local = NaiveBayes().fit(whole, "label")
    assert (model.kinds_, model.kinds_["row"]) == (local.kinds_, "ignore")
    np.testing.assert_allclose(model.predict_proba(whole), local.predict_proba(whole), atol=0.01)
