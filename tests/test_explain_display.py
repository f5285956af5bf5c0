"""Explanations and inspections as a person sees them, and as the commands write them."""

import csv
import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

import bayesic
from bayesic import NaiveBayes
from bayesic.cli.app import run

DATA = Path(__file__).parents[1] / "examples" / "data"
NASTY = "<script>\x1b[2J\n$x$"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def command(capsys):
    def call(*arguments, status=0):
        assert run(list(map(str, arguments))) == status
        out, err = capsys.readouterr()
        return err if status else out

    return call


@pytest.fixture
def melons(command, tmp_path):
    command("train", DATA / "watermelon.csv", "--alpha", "0", "-o", tmp_path / "melons.bayes")
    return tmp_path / "melons.bayes"


def long_texts(n_classes):
    random, y = np.random.default_rng(0), np.arange(400) % n_classes
    return [" ".join(f"w{w}" for w in random.integers(500, size=300) + 3 * c) for c in y], y


def test_chinese_columns_line_up(command, melons):
    text = command("explain", melons, DATA / "watermelon.csv", "--format", "table")
    lines = [line for line in text.split("\n\n")[0].splitlines() if re.search(r"\d/[89] =", line)]
    assert len(lines) == 6 and text.count("Row ") == 17 and text.startswith("Row 1: 是")
    prior = next(line for line in text.splitlines() if "8/17" in line)
    assert {cell_len(re.split(r"\d/8", line)[0]) for line in lines} == {prior.index("8/17")}


@pytest.mark.parametrize("n_classes", [2, 77])
def test_what_is_shown_of_a_long_text_still_adds_up(n_classes):
    texts, y = long_texts(n_classes)
    (one,) = NaiveBayes().fit(texts, y).explain(texts[:1])
    lines = str(one).splitlines()
    assert len(lines) < 32 and max(map(len, lines)) <= 100 and " more " in str(one)
    numbers = [re.findall(r" ([-+]?\d+\.\d{3})(?!\d)", line) for line in lines[2:26]]
    score = next(line for line in lines if line.startswith("  score")).split()[1:]
    shown = np.array([row for row in numbers if row], float).sum(0)
    assert shown == pytest.approx(np.array(score, float), abs=0.012)
    assert ("Not shown: 74 classes" in str(one)) == (n_classes == 77)
    assert len(one.to_text(top=0).splitlines()) > len(one.items)


def test_a_product_too_small_for_a_float_is_still_written():
    texts, y = long_texts(2)
    (one,) = NaiveBayes(textbook=True).fit(texts, y).explain(texts[:1])
    digits, exponent = re.search(r"product +([\d.]+)e(-\d+)", str(one)).groups()
    assert int(exponent) < -700
    assert np.log(float(digits)) + int(exponent) * np.log(10) == pytest.approx(
        one.scores.max(), abs=1e-3
    )


def test_many_rows_classes_and_columns_are_cut_short():
    X, y = np.random.default_rng(0).normal(size=(400, 200)), np.arange(400) % 100
    model = NaiveBayes(textbook=True).fit(X, y)
    assert str(model.explain(X[:50])).count("Row ") == 5
    text = str(model.inspect(top=2))
    assert "94 smaller" in text and "194 more" in text and len(text.splitlines()) < 100


@pytest.mark.parametrize("textbook", [True, False])
def test_users_text_stays_text(textbook):
    rows = [{NASTY: NASTY * (i % 2) + "a", "tokens": [NASTY, f"t{i % 2}"]} for i in range(40)]
    kinds = {NASTY: "categorical", "tokens": "presence"}
    model = NaiveBayes(textbook=textbook, columns=kinds).fit(rows, [f"{NASTY}b", "c"] * 20)
    for shown in (model.explain([rows[1], {NASTY: NASTY, "tokens": [NASTY * 2]}]), model.inspect()):
        assert "\x1b" not in str(shown) and r"<script>\x1b[2J\n$x$" in str(shown)
        page = Page(shown._repr_html_())
        assert page.tags == {"div", "p", "b", "table", "tr", "th", "td"}
        assert r"<script>\x1b[2J\n$x$" in page.text


def test_explain_writes_json_and_csv_that_add_up(command, melons):
    data = DATA / "watermelon.csv"
    joint = bayesic.load(melons).predict_joint_log_proba(bayesic.read(data))
    assert np.isneginf(joint).any()
    text = command("explain", melons, data, "--format", "json", "--keep", "编号", "--top", 2)
    rows = json.loads(text, parse_constant=pytest.fail)
    assert [(row["row"], row["kept"]["编号"]) for row in rows[:2]] == [(1, "1"), (2, "2")]
    assert [item["kind"] for item in rows[0]["items"]] == [
        "prior",
        "ignored",
        "cell",
        "cell",
        "rest",
    ]
    sums = [np.array([item["evidence"] for item in row["items"]], float).sum(0) for row in rows]
    np.testing.assert_allclose(sums, joint)
    table = pd.read_csv(io.StringIO(command("explain", melons, data)))
    np.testing.assert_allclose(table.groupby("row")[["e_否", "e_是"]].sum(), joint)


def test_explain_takes_one_text_and_keeps_formulas_from_a_spreadsheet(command, tmp_path):
    model = tmp_path / "posts.bayes"
    command("train", DATA / "posts.csv", "--textbook", "-o", model)
    assert "0.9236" in command("explain", model, "--text", "love my dalmation", "--format", "table")
    command("train", DATA / "patients.csv", "-o", model)
    rows = csv.DictReader(io.StringIO(command("explain", model, "--set", "symptom==1+1")))
    assert [(row["kind"], row["value"]) for row in rows][1:] == [
        ("unknown", "'=1+1"),
        ("missing", ""),
    ]


def test_inspect_writes_each_format(command, melons):
    assert command("inspect", melons) == f"{bayesic.load(melons).inspect()}\n"
    found = json.loads(command("inspect", melons, "--format", "json", "--column", "触感"))
    assert [column["counts"] for column in found["columns"]] == [[[6, 6], [3, 2]]]
    rows = list(csv.reader(io.StringIO(command("inspect", melons, "--format", "csv"))))
    assert ["触感", "categorical", "硬滑", "是", "probability", "0.75"] in [
        [*row[:5], row[5][:4]] for row in rows
    ]
    assert "no column 'taste'" in command("inspect", melons, "--column", "taste", status=1)
