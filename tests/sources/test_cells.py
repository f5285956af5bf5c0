import math
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesic.messages import BayesicError
from bayesic.sources import limits
from bayesic.sources.column_types import parse_strings
from bayesic.sources.contract import ColumnType
from bayesic.sources.files import TypedSource
from bayesic.sources.labels import check_labels
from bayesic.sources.raw import Options


def table(cells, separator="\t"):
    return f"x{separator}label\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)


def moment(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "12,34,567"], [1234.5, 12, 1234567]),
        (["1.234,5", "1.234", "-0,5"], [1234.5, 1234, -0.5]),
        (["1\xa0234,5", "1'234"], [1234.5, 1234]),
        (["$1,200.50", "($3.00)", "-$4"], [1200.5, -3, -4]),
        (["7", "(1,375.21)", "12.5-"], [7, -1375.21, -12.5]),
        (["12 kg", "3.5 kg"], [12, 3.5]),
        (["100 руб.", "3 353,19 руб.", "1 200 руб.", "7 руб"], [100, 3353.19, 1200, 7]),
        (["１２", "−3", "1e3", "inf"], [12, -3, 1000, math.inf]),
        (["1", "?", "NA", " ", "-", "#DIV/0!", "nan"], [1, *[None] * 6]),
        (["02134", "10001"], ["02134", "10001"]),
        (["1", "2", "3+"], ["1", "2", "3+"]),
        (["EU", "NA", "?", "None"], ["EU", "NA", None, "None"]),
        (["male", "NA", " female "], ["male", None, "female"]),
        (["TRUE", "False"], ["true", "false"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["00:07", "13:05:09", "9:30", "NA"], [420, 47109, 34200, None]),
        (["12:30 AM", "1:15 pm"], [1800, 47700]),
        (["1:10", "1:20", "1:50"], ["1:10", "1:20", "1:50"]),
        (["2:1", "10:05"], ["2:1", "10:05"]),
        (["25:23", "21:09"], ["25:23", "21:09"]),
        (["01/02/2024", "13/02/2024"], [moment(2024, 2, 1), moment(2024, 2, 13)]),
        (["1/2/24", "2/13/24 1:05 PM"], [moment(2024, 1, 2), moment(2024, 2, 13, 13, 5)]),
        (["01.02.2024", "2024年3月4日"], [moment(2024, 2, 1), moment(2024, 3, 4)]),
        (["March 3rd, 2024", "4-Mar-24"], [moment(2024, 3, 3), moment(2024, 3, 4)]),
        (["Tue, 2 Jan 2024 10:00:00 +0130"], [moment(2024, 1, 2, 8, 30)]),
        (["2024-01-02T10:00:00-05:00", "2024-01-02"], [moment(2024, 1, 2, 15), moment(2024, 1, 2)]),
    ],
)
def test_cells_are_read_alike_in_every_pass(load, cells, values):
    first = load(table(cells))
    assert first.columns["x"] == values
    assert load(table(cells), types=first.types, closed=True).columns["x"] == values


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_grouped_numbers_come_back(load, cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert load(table(cells, ";")).columns["x"] == [n / 100 for n in cents]


@pytest.mark.parametrize(
    ("cell", "option", "options", "value"),
    [
        ("1,234", "--decimal", {"decimal": ","}, 1.234),
        ("1.234", "--decimal", {"decimal": ","}, 1234),
        ("01/02/2024", "--day-first", {"day_first": False}, moment(2024, 1, 2)),
    ],
)
def test_doubt_is_refused_until_an_option_settles_it(load, cell, option, options, value):
    with pytest.raises(BayesicError, match=f"row 2, column 'x'.*{option}"):
        load(table([cell], ";"))
    assert load(table([cell], ";"), options=options).columns["x"] == [value]


def test_other_columns_settle_doubt(load):
    assert load("x;y;label\n1.234;0,5;a\n").columns["x"] == [1234]


def test_later_blocks_settle_empty_and_doubtful_columns(load, small_blocks):
    got = load("d,x,label\n" + "01/02/2024,,a\n" * 99 + "13/02/2024,2.5,b\n")
    assert (got.columns["d"][0], got.columns["x"][-1]) == (moment(2024, 2, 1), 2.5)


def test_the_training_spelling_settles_a_later_file_unless_it_has_its_own(load):
    def again(trained, cell):
        return load(table([cell]), types=load(table(trained)).types, closed=True).columns["x"]

    assert again(["13/02/2024"], "01/02/2024") == [moment(2024, 2, 1)]
    assert again(["13/02/2024"], "02/14/2024") == [moment(2024, 2, 14)]
    assert again(["0,5"], "1,234") == [1.234]
    assert again(["0,5"], "1.5") == [1.5]
    assert again(["02134"], "2134") == ["02134"]
    for trained, cell in [("0,5", "1.234"), ("0.5", "50%"), ("$5", "€5"), ("2024-01-02", "45293")]:
        with pytest.raises(BayesicError, match="row 2, column 'x'"):
            again([trained], cell)


def test_a_point_after_training_on_decimal_commas(load, collect):
    asked = {"types": load(table(["1.000,00"], ";")).types, "closed": True}
    assert load(table(["3.500"], ";"), **asked).columns["x"] == [3500]
    assert load(table(["3.500"], ","), **asked).columns["x"] == [3.5]
    with pytest.raises(BayesicError, match="--decimal"):
        load("x\n3.500\n", **asked)
    with pytest.raises(BayesicError, match="--decimal"):
        collect(TypedSource({"x": "3.500"}, Options()), **asked)
    assert collect(TypedSource({"x": "3.500"}, Options(decimal=",")), **asked).columns["x"] == [
        3500
    ]


def test_times_and_plain_numbers_do_not_stand_for_each_other(load):
    for trained, cell in [("09:30", "9.30"), ("09:30", "9:75"), ("90", "01:30")]:
        with pytest.raises(BayesicError, match=f"row 2, column 'x': '{cell}' is not a"):
            load(table([cell]), types=load(table([trained])).types, closed=True)


def test_a_column_of_times_takes_durations(load, small_blocks):
    early = [f"{2 + i // 60}:{i % 60:02}" for i in range(420)]
    late = {"23:59": 86340, "24:00": 86400, "25:10": 90600, "100:00:01.5": 360001.5, "NA": None}
    got = load(table([*early, *late]))
    assert got.columns["x"][420:] == list(late.values())
    assert load(table(late), types={"x": ColumnType("number")}).columns["x"] == list(late.values())
    with pytest.raises(BayesicError, match=r"'25:61' is not a time.* categorical"):
        load(table(["25:61"]), types=got.types, closed=True)


def test_a_column_set_to_numbers_may_hold_any_times(load):
    types = load(table(["9:30"]), types={"x": ColumnType("number")}).types
    assert load(table(["1:10"]), types=types, closed=True).columns["x"] == [4200]


def test_a_cell_in_another_unit_is_told_the_columns_unit(load):
    with pytest.raises(BayesicError, match="'1000 g' is not a number in 'kg', which is the col"):
        load(table(["1000 g"]), types=load(table(["1 kg"])).types, closed=True)


def test_a_late_change_is_read_right_or_refused(load, small_blocks):
    assert load(table([*range(200), 2.7])).columns["x"][-1] == 2.7
    for cell in ("many", "1,234"):
        with pytest.raises(BayesicError, match=f"row 202, column 'x': '{cell}'"):
            load(table([*range(200), cell]))


def test_one_slip_does_not_turn_measurements_into_categories(load):
    with pytest.raises(BayesicError, match="row 2, column 'x': 'about 3'"):
        load(table(["about 3", *range(50)]))


def test_nothing_in_free_text_means_missing(load):
    cells = ["?", "NA", "see you at noon", "win big money now"]
    assert load(table(cells)).columns["x"] == cells


@pytest.mark.parametrize(
    ("written", "classes", "labels"),
    [
        (["Spam", "spam ", "spam ", "ham", ""], [], ["spam", "spam", "spam", "ham", None]),
        (["SPAM", "ham."], ["Spam", "ham"], ["Spam", "ham"]),
        (["1.0", "1", "-1", "NA"], [], ["1", "1", "-1", None]),
        (["NA", "None", "EU", "?"], [], ["NA", "None", "EU", None]),
        (["+", "-", "?"], [], ["+", "-", "?"]),
    ],
)
def test_labels(load, written, classes, labels):
    content = "Class,x\n" + "".join(f"{label},1\n" for label in written)
    assert load(content, classes=classes).labels == labels


def test_merged_labels_are_noted(load, caplog):
    load("x,label\n1,ham\n2,ham\n3,HAM\n")
    assert "'HAM' was read as 'ham'" in caplog.text


def test_the_wrong_label_column(load, caplog):
    content = "kind,name\n" + "".join(f"a,n{i}\n" for i in range(30))
    with pytest.raises(BayesicError, match="probably the wrong column"):
        load(content)
    assert len(load(content, label="name").labels) == 30
    assert "probably the wrong column" in caplog.text
    with pytest.raises(BayesicError, match="Its columns are 'kind', 'name'"):
        load(content, label="knid")
    with pytest.raises(BayesicError, match="limit on classes"):
        check_labels(limits.MAX_CLASSES + 1, 10**7)


def test_typed_values(collect):
    types = {"age": ColumnType("number"), "day": ColumnType("date"), "job": ColumnType("string")}
    got = collect(TypedSource({"AGE": " 1,5", "job": "nurse"}, Options()), types=types, closed=True)
    assert got.columns == {"age": [1.5], "day": [None], "job": ["nurse"]}
    with pytest.raises(BayesicError, match="Its columns are 'age', 'day', 'job'"):
        collect(TypedSource({"aeg": "1"}, Options()), types=types, closed=True)


def test_strings_in_memory():
    values, kind = parse_strings(
        pa.array(["x", "2 Jan 2024", None], pa.large_string())[1:], None, "d"
    )
    assert (values.to_pylist(), kind.cells) == ([moment(2024, 1, 2), None], "date")


def test_names_match_with_spaces_for_underscores(load):
    types = {"bill_length": ColumnType("number")}
    found = load("Id,Bill Length\n7,1.5\n", types=types, closed=True)
    assert found.columns == {"bill_length": [1.5]}
