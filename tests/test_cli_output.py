"""What reaches a pipe, a spreadsheet or a terminal."""

import csv
import io
import json
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesic import display
from bayesic.cli import console, encoding, output
from bayesic.cli.options import Format
from bayesic.sources.arrow import strings

HOSTILE = "\x1b]0;title\x07\x9b2J\u202eb\rc"


def as_text(encode, names, *batches):
    return b"".join(encode(names, batches)).decode()


def parsed(names, *batches):
    return list(csv.reader(io.StringIO(as_text(encoding.as_csv, names, *batches), newline="")))


@pytest.mark.parametrize("cell", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", " =A1", "\tx", '=A("a,b")'])
def test_formulas_stay_text(cell):
    assert parsed([cell], [strings([cell])], [[cell]]) == [[f"'{cell}"]] * 3


@pytest.mark.parametrize("cell", ["-1", "+", "-", "++", "+0.5", "-1e-5", "<=50K", "a=b", "-5%"])
def test_signs_and_numbers_are_unchanged(cell):
    assert parsed([cell], [strings([cell])]) == [[cell]] * 2


@given(st.lists(st.tuples(st.text(), st.floats(allow_nan=False, allow_infinity=False)), max_size=9))
def test_cells_survive_csv_and_json(rows):
    texts, numbers = [f"a{text}" for text, _ in rows], [number for _, number in rows]
    batch, expected = (
        [strings(texts), np.array(numbers)],
        list(zip(texts, numbers, strict=True)) * 2,
    )
    assert [(t, float(x)) for t, x in parsed("tx", batch, batch)[1:]] == expected
    found = json.loads(as_text(encoding.as_json, "tx", batch, batch))
    assert [(row["t"], float(row["x"])) for row in found] == expected


def test_many_rows_keep_their_order():
    numbers = np.arange(300_000)
    assert as_text(encoding.as_csv, "n", [numbers]).split() == ["n", *map(str, numbers)]


def test_json_is_strict(capsys):
    output.write_rows(["x"], [[np.inf], [None], [np.int64(3)]], Format.json)
    assert json.loads(capsys.readouterr().out) == [{"x": None}, {"x": None}, {"x": 3}]


@pytest.mark.parametrize("format", list(Format))
def test_control_characters_never_reach_a_terminal(capsys, monkeypatch, format):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output.write_rows([HOSTILE], [[HOSTILE]], format)
    console.say(HOSTILE)
    for written in capsys.readouterr():
        assert "title" in written
        assert written.replace("\n", "").isprintable()


def test_columns_line_up_whatever_the_script():
    lines = display.aligned([["好瓜", 1], ["e\u0301", 100]], right={1})
    assert list(lines) == ["好瓜    1", "e\u0301     100"]


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.parametrize("long", [False, True])
def test_a_bar_shows_only_for_long_work_on_a_terminal(capsys, monkeypatch, terminal, long):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(console, "_PATIENCE", 0 if long else 1e9)
    with console.progress("Training") as progress:
        progress(0.5)
    written = capsys.readouterr().err
    assert "50%" in written if terminal and long else written == ""
