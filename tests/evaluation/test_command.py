import csv
import json
from pathlib import Path

import pytest

from bayesic.cli.app import run

MELONS = "examples/data/watermelon.csv"
LEAVE_ONE_OUT = ["evaluate", MELONS, "--textbook", "--method", "loo"]


def printed(capsys, *arguments):
    assert run([str(argument) for argument in arguments]) == 0
    return capsys.readouterr().out


def test_each_format_gives_the_watermelon_counts(capsys):
    assert "70.59%" in printed(capsys, *LEAVE_ONE_OUT)
    found = json.loads(printed(capsys, *LEAVE_ONE_OUT, "--format", "json"))
    assert found["confusion_matrix"] == [[6, 3], [2, 6]]
    assert "是,8,6,3,6,2," in printed(capsys, *LEAVE_ONE_OUT, "--format", "csv")


def test_predictions(capsys):
    rows = list(csv.DictReader(printed(capsys, *LEAVE_ONE_OUT, "--predictions").splitlines()))
    assert [int(row["row"]) for row in rows] == list(range(1, 18))
    assert sum(row["label"] == row["prediction"] for row in rows) == 12


def test_a_saved_model_and_a_report(tmp_path, capsys):
    model, test, page = tmp_path / "m.bayes", tmp_path / "test.csv", tmp_path / "r.html"
    test.write_text("text,label\nstupid garbage,abusive\nlove my \x1b[2Jdalmation,abusive\n")
    printed(capsys, "train", "examples/data/posts.csv", "-o", model)
    table = printed(capsys, "evaluate", test, "--model", model, "--report", page)
    assert "50.00%" in table and "dalmation" in table and "\x1b" not in table
    assert "dalmation" in page.read_text("utf-8")


@pytest.mark.parametrize("name", ["first.csv", "mine.html"])
@pytest.mark.parametrize("content", ["x,label\n1,a\n", "<!doctype html>\n<html><head><title>Mine"])
def test_a_report_replaces_no_other_kind_of_file(tmp_path, capsys, name, content):
    other = tmp_path / name
    other.write_text(content)
    assert run([*LEAVE_ONE_OUT, "--report", str(other)]) == 1
    assert "not a report" in capsys.readouterr().err
    assert other.read_text() == content


@pytest.fixture
def documents(tmp_path, monkeypatch):
    """Work in a folder of two classes, of which one is a link."""
    for folder in ("docs/a", "docs/.out", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "docs")
    Path("b").symlink_to("../elsewhere")
    for label in "ab":
        for i in range(3):
            Path(label, f"{i}.html").write_text(f"<p>{label} text {i}")


@pytest.mark.parametrize(
    "line",
    [
        "evaluate . --report a/1.html",
        "evaluate . --report a/new.html",
        "evaluate . --report b/new.html",
        "evaluate a b --report a/new.html",
        "compare . a --report new.html",
    ],
)
def test_a_report_is_not_put_among_the_documents(documents, capsys, line):
    assert run(line.split()) == 1
    assert "would be read" in capsys.readouterr().err


@pytest.mark.parametrize("page", ["r.html", ".out/r.html", "../r.html"])
def test_a_report_beside_the_classes_replaces_an_older_one(documents, capsys, page):
    arguments = "evaluate", ".", "--folds", 2, "--report", page
    assert printed(capsys, *arguments) == printed(capsys, *arguments)


def test_only_its_owner_may_read_a_report_on_mail(tmp_path, capsys):
    letter = "From a@b.example Mon Jan  1 00:00:00 2024\nFrom: a@b.example\nSubject: {}\n\n{}\n\n"
    for label, words in {"ham": "lunch at noon", "spam": "cheap pills"}.items():
        (tmp_path / f"{label}.mbox").write_text("".join(letter.format(i, words) for i in range(9)))
    page = tmp_path / "r.html"
    page.touch(0o644)
    printed(capsys, "evaluate", *sorted(tmp_path.glob("*.mbox")), "--folds", 3, "--report", page)
    assert "pills" in page.read_text("utf-8")
    assert page.stat().st_mode & 0o777 == 0o600
    printed(capsys, "evaluate", tmp_path, "--folds", 3, "--report", page)  # beside the mailboxes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "m.bayes", "--folds", "3"], "as it is"),
        (["--refine", "--method", "loo"], "refined"),
        (["--report", MELONS], "one of the inputs"),
    ],
)
def test_refusals(options, message, capsys):
    assert run(["evaluate", MELONS, *options]) > 0
    assert message in capsys.readouterr().err
