"""The commands, run in this process."""

import csv
import io
import json
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import bayesic
from bayesic.cli.app import command, run
from bayesic.cli.options import ModelOptions
from bayesic.model.settings import Settings

ROOT = Path(__file__).parents[1]
POSTS, MELONS = (ROOT / "examples/data" / name for name in ("posts.csv", "watermelon.csv"))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command that must end with `status`, and return what it wrote."""
    monkeypatch.chdir(tmp_path)

    def cli(*arguments, status=0):
        found = run([str(argument) for argument in arguments])
        written = capsys.readouterr()
        assert found == status, written.err
        return written

    return cli


def rows(written):
    return list(csv.reader(io.StringIO(written.out, newline="")))


def shares(written):
    return np.array([row[1:] for row in rows(written)[1:]], float)


def write(name, table):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table)
    return name


def mixed_rows(n, seed=0):
    rng = np.random.default_rng(seed)
    table = [["note", "size", "colour", "label"]]
    for y in rng.integers(0, 3, n):
        note = " ".join(f"w{word}" for word in rng.integers(3 * y, 3 * y + 30, 6))
        colour = ["red", "green", "blue"][(y + (rng.random() < 0.4)) % 3]
        table.append([note, round(rng.normal(y, 1), 3), colour, "abc"[y]])
    return table


@pytest.mark.parametrize("textbook", [False, True])
def test_python_and_the_command_give_the_same_probabilities(cli, textbook):
    import pandas as pd

    train, test = write("train.csv", mixed_rows(400)), write("test.csv", mixed_rows(50, 1))
    cli("train", train, "-o", "m", *["--textbook"] * textbook)
    written = cli("predict", "m", test)
    model = bayesic.NaiveBayes(textbook=textbook).fit(pd.read_csv(train), "label")
    assert rows(written)[0] == ["prediction", "p_a", "p_b", "p_c"]
    assert [row[0] for row in rows(written)[1:]] == list(model.predict(pd.read_csv(test)))
    np.testing.assert_allclose(shares(written), model.predict_proba(pd.read_csv(test)), atol=1e-9)
    # Not a digit is lost in printing.
    assert (shares(written) == bayesic.load("m").predict_proba(bayesic.read(test))).all()


def test_tuning_is_the_same_however_a_file_is_cut_into_blocks(cli, monkeypatch):
    monkeypatch.setattr("bayesic.sources.inputs.BLOCK_BYTES", 5000)
    monkeypatch.setattr("bayesic.model.sample._MOST_BYTES", 5000)
    texts, _, _, labels = zip(*mixed_rows(1000)[1:], strict=True)
    texts = [f" {text}{' and on' * (row // 400)} " for row, text in enumerate(texts)]
    data = write("d.csv", [("text", "label"), *zip(texts, labels, strict=True)])
    cli("train", data, "-o", "m")
    expected = bayesic.NaiveBayes().fit(texts, labels).predict_proba(texts)
    np.testing.assert_allclose(shares(cli("predict", "m", data)), expected, atol=1e-9)


def test_train_names_the_label_and_the_kinds(cli):
    written = cli("train", MELONS, "-o", "m", "--column", "密度=gaussian")
    assert written.out == ""
    for line in ("17 rows, 2 classes", "label +好瓜", "ignore +编号", "gaussian +密度\n"):
        assert re.search(line, written.err)


def test_a_wide_table_is_summed_up(cli):
    numbers = np.random.default_rng(0).random((8, 500))
    table = [[f"x{i}" for i in range(500)] + ["label"], *([*row, "a"] for row in numbers)]
    said = cli("train", write("wide.csv", table), "-o", "m", "--column", "gaussian").err
    assert re.search("gaussian +x0, x1, .* and 488 more", said)


def test_every_setting_is_an_option(cli):
    assert {field.name for field in fields(ModelOptions)} == {f.name for f in fields(Settings)}
    Path("stop.txt").write_text("# pets\ndog, my\nhim", encoding="utf-16")
    priors = "--class-prior", "normal=0.9", "--class-prior", "abusive=0.1"
    cli("train", POSTS, "-o", "m", "--textbook", "--alpha=.5", "--stop-words=stop.txt", *priors)
    saved = bayesic.load("m")
    assert (saved.textbook, saved.alpha, saved.stop_words) == (True, 0.5, ["dog", "him", "my"])
    assert shares(cli("predict", "m", "--text", "my dog")) == pytest.approx(np.array([[0.1, 0.9]]))


def test_typed_and_piped_rows_equal_a_file(cli, monkeypatch):
    cli("train", write("train.csv", mixed_rows(300)), "-o", "m")
    one = write("one.csv", [["colour", "size", "note"], ["red", "", "w1 w2=w40"]])
    expected = cli("predict", "m", one).out
    assert cli("predict", "m", "--text", "w1 w2=w40", "--set", "colour=red").out == expected
    assert cli("predict", "m", "--set", "note=w1 w2=w40", "--set", "Colour=red").out == expected
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(one).read_bytes())))
    assert cli("predict", "m").out == expected


def test_typed_values_follow_the_options_for_reading(cli):
    days = [["day", "label"], *([f"2024-0{1 + i % 2}-0{2 - i % 2}", "ab"[i % 2]] for i in range(8))]
    cli("train", write("days.csv", days), "--textbook", "-o", "m")
    for option, label in (("--month-first", "a"), ("--day-first", "b")):
        assert rows(cli("predict", "m", "--set", "day=1/2/2024", option))[1][0] == label


def test_kept_columns_come_first_as_written(cli):
    cli("train", POSTS, "-o", "m")
    table = [["id", "text", "prediction"], ["007", "stupid", "x"], ["008", "", "y"]]
    found = rows(cli("predict", "m", write("new.csv", table), "--keep=id", "--keep=prediction"))
    assert found[0][:3] == ["id", "input_prediction", "prediction"]
    assert [row[:2] for row in found[1:]] == [["007", "x"], ["008", "y"]]


def test_json_keeps_the_types_of_labels(cli):
    data = write("d.csv", [["x", "label"], [0.1, -1], [0.2, -1], [5.1, 1], [5.2, 1]])
    cli("train", data, "-o", "m")
    found = json.loads(cli("predict", "m", data, "--format", "json").out)
    assert [row["prediction"] for row in found] == [-1, -1, 1, 1]
    assert [row["p_1"] for row in found] == list(shares(cli("predict", "m", data))[:, 1])


def test_a_table_of_many_classes_shows_the_two_likeliest(cli):
    table = [["text", "label"], *([f"about topic t{i % 9} t{i % 9}", i % 9] for i in range(45))]
    cli("train", write("d.csv", table), "-o", "m", "--textbook", "--column", "multinomial")
    header, line = cli("predict", "m", "--text", "t4 t4 t7", "--format=table").out.splitlines()
    assert header.split() == ["prediction", "probability", "runner_up", "its_probability"]
    assert line.split()[::2] == ["4", "7"]


def test_learn_merge_and_forget_agree_with_train(cli):
    header, *table = mixed_rows(200)
    a, b = write("a.csv", [header, *table[:120]]), write("b.csv", [header, *table[120:]])

    def predicted(model):
        return pytest.approx(shares(cli("predict", model, a)), abs=1e-12)

    cli("train", a, b, "-o", "whole", "--textbook")
    cli("train", a, "-o", "a", "--textbook")
    cli("train", b, "-o", "b", "--like", "a")
    cli("learn", "grown", a, "--textbook")
    cli("learn", "grown", b, "--textbook")
    cli("merge", "a", "b", "-o", "b")
    whole = shares(cli("predict", "whole", a))
    assert whole == predicted("grown")
    assert whole == predicted("b")
    cli("forget", "grown", b)
    assert shares(cli("predict", "a", a)) == predicted("grown")
    assert "no rows" in cli("forget", "grown", a).err


def test_shards_of_one_class_each_are_tuned_on_request(cli):
    header, *table = mixed_rows(600)
    whole = write("whole.csv", [header, *table])
    cli("train", whole, "-o", "whole")
    for label in "abc":
        shard = write("shard.csv", [header, *(row for row in table if row[-1] == label)])
        cli("train", shard, "--like", "whole", "-o", label)
    assert "could not be tuned" in cli("merge", *"abc", "-o", "m").err
    assert "could not be tuned" not in cli("merge", *"abc", "-o", "m", "--tune", whole).err
    expected = shares(cli("predict", "whole", whole))
    assert shares(cli("predict", "m", whole)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("train posts.csv -o m --label lable", 1, "'lable'. Its columns are 'text', 'label'"),
        ("train absent.csv -o m", 1, "absent.csv: No such file"),
        ("train posts.csv -o posts.csv", 1, "one of the inputs"),
        ("train posts.csv -o unseen.csv", 1, "not a model"),
        ("train posts.csv -o nowhere/m", 1, "no folder"),
        ("train posts.csv -o .", 1, "not a regular file"),
        ("train posts.csv -o m --alpha -1", 1, "alpha is -1.0"),
        ("train posts.csv -o m --column text=normal", 1, "no kind 'normal'"),
        ("train posts.csv -o m --like m --ngrams 3", 1, "ngrams=None"),
        ("train posts.csv -o m --alpha much", 2, "--alpha"),
        ("train posts.csv", 2, "--output"),
        ("trian", 2, "train"),
        ("predict posts.csv posts.csv", 1, "posts.csv"),
        ("predict absent --text hi", 1, "absent"),
        ("predict m --set txet=hi", 1, "no column 'txet'"),
        ("predict m --set hi", 2, "NAME=VALUE"),
        ("predict m posts.csv --text hi", 2, "either"),
        ("predict m posts.csv --keep id", 1, "no column 'id'"),
        ("learn m posts.csv --textbook", 1, "textbook=False"),
        ("learn m posts.csv absent.csv", 1, "absent.csv"),
        ("forget m unseen.csv", 1, "Nothing was forgotten"),
        ("merge m posts.csv -o m", 1, "posts.csv"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(cli, arguments, status, cause):
    Path("posts.csv").write_bytes(POSTS.read_bytes())
    write("unseen.csv", [["text", "label"], ["words that were never learned", "normal"]])
    cli("train", "posts.csv", "-o", "m")
    before = {path: path.read_bytes() for path in Path().glob("[!.]*")}
    written = cli(*arguments.split(), status=status)
    assert written.out == ""
    assert re.fullmatch(f"bayesic: .*{re.escape(cause)}.*", written.err.splitlines()[-1])
    assert {path: path.read_bytes() for path in Path().glob("[!.]*")} == before


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (MemoryError, 1)])
def test_a_run_that_stops_while_saving_leaves_the_old_model(cli, monkeypatch, error, status):
    def stop(_):
        raise error

    cli("train", POSTS, "-o", "m")
    before = Path("m").read_bytes()
    monkeypatch.setattr("os.fsync", stop)
    assert cli("train", MELONS, "-o", "m", status=status).err.count("bayesic: ") == 1
    assert Path("m").read_bytes() == before
    assert not list(Path().glob(".*tmp"))


def test_version(cli):
    assert cli("--version").out == f"bayesic {bayesic.__version__}\n"


def commands(parent, path="bayesic"):
    for name, child in parent.commands.items():
        if hasattr(child, "commands"):
            yield from commands(child, f"{path} {name}")
        else:
            yield f"{path} {name}", child


def test_every_command_and_option_is_documented(cli):
    manual = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    page = (ROOT / "docs/commands.md").read_text("utf-8")
    for name, found in commands(command()):
        assert name in page
        assert f"Usage: {name}" in cli(*name.split()[1:], "--help").out
        options = [o for p in found.params for o in p.opts + p.secondary_opts if o[0] == "-"]
        assert [option for option in options if option not in manual] == []


def test_only_a_model_is_replaced_whatever_its_name(cli):
    path = Path("data.bayes")
    path.write_text("x,label\n1,a\n")
    assert "not a model" in cli("train", POSTS, "-o", path, status=1).err
    for start in (b"", b"BAY", b"BAYESIC\n\1"):
        path.write_bytes(start)
        cli("train", POSTS, "-o", path)
