import csv
import json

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
