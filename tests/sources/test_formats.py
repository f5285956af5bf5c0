import bz2
import gzip
import json
import lzma
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesic.messages import BayesicError
from bayesic.sources import read
from bayesic.sources.contract import ColumnType

DAY = datetime(2024, 1, 2, tzinfo=UTC).timestamp()
RECORDS = [
    {"n": i / 4, "day": "2024-01-02", "ok": i % 2 == 0, "label": "ab"[i % 2]} for i in range(40)
]
COLUMNS = {"n": [i / 4 for i in range(40)], "day": [DAY] * 40, "ok": ["true", "false"] * 20}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "content",
    [
        lines(RECORDS),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        lines(RECORDS).encode("utf-16"),
    ],
    ids=["lines", "array", "indented", "utf-16"],
)
def test_json_in_small_blocks(load, small_blocks, content):
    got = load(content, "piped")
    assert (got.columns, got.labels) == (COLUMNS, ["a", "b"] * 20)


@given(
    st.lists(st.text('a },{]"\n\\é', min_size=1), min_size=1, max_size=40),
    st.sampled_from([lines, json.dumps, partial(json.dumps, indent=1, ensure_ascii=False)]),
)
def test_what_the_json_module_writes_comes_back(load, small_blocks, texts, write):
    content = write([{"label": "a", "text": text} for text in texts])
    assert load(content, "a.json", types={"text": ColumnType("text")}).columns == {"text": texts}


@pytest.mark.parametrize("end", ["", "\n"])
def test_records_wrapped_in_an_object(load, end):
    by_column = {key: [record[key] for record in RECORDS] for key in RECORDS[0]}
    numbered = {key: dict(enumerate(cells)) for key, cells in by_column.items()}
    split = {"columns": list(by_column), "data": [list(record.values()) for record in RECORDS]}
    by_id = {f"id{i}": record for i, record in enumerate(RECORDS)}
    for wrapped in ({"count": 40, "data": RECORDS}, by_column, numbered, split, by_id):
        assert load(json.dumps(wrapped) + end, "a.json").columns == COLUMNS


def test_nested_and_absent_keys(load):
    records = [{"a": {"b": 1}, "tags": ["x", "y"], "label": 1}, {"a": {"b": "2"}, "label": 1.0}]
    got = load(lines(records), "a.jsonl")
    assert (got.columns, got.labels) == ({"a.b": [1, 2], "tags": ["x y", None]}, ["1", "1"])


def test_a_key_that_the_model_needs_may_first_appear_late(load, small_blocks):
    content = lines([*RECORDS, {"late": 7}])
    got = load(content, "a.jsonl", types={"late": ColumnType("number")}, closed=True)
    assert got.columns["late"] == [None] * 40 + [7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines([*RECORDS, {"n": "many", "label": "a"}]), "record 41, column 'n'"),
        (lines(RECORDS) + '{"n": oops}\n', "record 41 is not valid JSON"),
        (json.dumps(RECORDS)[:-1], "never closed"),
        ('{"a":' * 40 + "1" + "}" * 40, "nested more than"),
        ('{"a":' + "[" * 100_000, "nested more than"),
        ("[1, 2]", "must be an object"),
        ("[]", "no records"),
    ],
    ids=range(7),
)
def test_bad_json(load, small_blocks, content, message):
    with pytest.raises(BayesicError, match=message):
        load(content, "a.json")


@pytest.mark.parametrize("rates", [[0.35, 0, 0, 1], [1.2, 0.95]])
def test_fractions_are_not_taken_for_percentages(tmp_path, load, collect, rates):
    types = load("rate,label\n35%,a\n0.5%,b\n").types
    book = openpyxl.Workbook()
    book.active.append(["rate"])
    for row, rate in enumerate(rates, 2):
        book.active.cell(row, 1, rate).number_format = "0%"
    book.save(tmp_path / "a.xlsx")
    pq.write_table(pa.table({"rate": rates}), tmp_path / "a.parquet")
    (tmp_path / "a.csv").write_text("\n".join(map(str, ["rate", *rates])))
    for name in ("a.xlsx", "a.parquet", "a.csv"):
        with pytest.raises(BayesicError, match=f"column 'rate': '{rates[0]}' has no % sign"):
            collect(read(tmp_path / name), types=types, closed=True)
    for content in ("rate\n35\n0.5\n7\n", "rate\n35%\n0.5%\n7%\n"):
        assert load(content, types=types, closed=True).columns == {"rate": [35, 0.5, 7]}


def test_parquet(tmp_path, collect, small_blocks):
    stored = {
        "n": [Decimal("1.5"), None],
        "f": [float("nan"), 2.0],
        "day": [date(2024, 1, 2), None],
        "ok": [True, None],
        "c": pa.array([" x", "y"]).dictionary_encode(),
        "v": pa.array(["p", "q"], pa.string_view()),
        "s": [{"k": 1}, {"k": 2}],
        "label": [1, 0],
    }
    path = tmp_path / "a.parquet"
    pq.write_table(pa.concat_tables([pa.table(stored)] * 9), path)
    got = collect(read(path))
    assert len(got.chunks) > 1
    assert got.labels == ["1", "0"] * 9
    assert [cells[-2:] for cells in got.columns.values()] == [
        [1.5, None], [None, 2], [DAY, None], ["true", None], ["x", "y"], ["p", "q"], [1, 2]
    ]  # fmt: skip
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(BayesicError, match="damaged"):
        collect(read(path))


def test_texts_that_parquet_stores_once_still_come_in_blocks(tmp_path, collect, small_blocks):
    pq.write_table(pa.table({"text": ["word " * 20] * 60, "label": ["a"] * 60}), tmp_path / "a")
    assert max(chunk.n_rows for chunk in collect(read(tmp_path / "a")).chunks) <= 3


def test_workbook(tmp_path, collect):
    book = openpyxl.Workbook()
    book.active.append(["Some notes"])
    sheet = book.create_sheet("Data")
    for row in (
        ["Report"],
        [],
        [None, "n", "day", "zip", "label"],
        [None, 1.25e-12, date(2024, 1, 2), "02134", 1],
        [None, "#DIV/0!", None, "10001", 0],
    ):
        sheet.append(row)
    book.save(path := tmp_path / "a.xlsx")
    got = collect(read(path))
    assert got.columns == {"n": [1.25e-12, None], "day": [DAY, None], "zip": ["02134", "10001"]}
    assert got.chunks[0].where(1).endswith("sheet 'Data', row 5")
    with pytest.raises(BayesicError, match="It has 'Sheet', 'Data'"):
        collect(read(path, sheet="Dta"))
    sheet["XFD1000000"] = 1
    book.save(path)
    with pytest.raises(BayesicError, match="over the limit"):
        collect(read(path))


def test_a_folder_of_classes(tmp_path, collect):
    french, russian = "Le café est très bon à Noël.", "Сегодня очень хорошая погода, не правда ли?"
    for name, content in {
        "a/1.txt": french.encode("cp1252"),
        "a/deep/2.txt": russian.encode("cp1251"),
        "a/.hidden": b"no",
        "b/3.txt": french.encode("utf-16"),
        "b/4.html": b"<script>no</script>y<b>e</b>s",
        "b/5.png": b"\x89PNG\r\n\x1a\n" + bytes(99),
        ".git/config": b"no",
        "README": b"no",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(content)
    got = collect(read(tmp_path), keep=["path"])
    assert got.columns == {"text": [french, russian, french, "yes"]}
    assert got.labels == ["a", "a", "b", "b"]
    assert got.kept["path"][0] == str(tmp_path / "a" / "1.txt")
    unlabelled = collect(read(tmp_path / "b"), types={"body": ColumnType("text")}, closed=True)
    assert unlabelled.columns == {"body": [french, "yes"]}
    with pytest.raises(BayesicError, match="no subfolders"):
        collect(read(tmp_path / "b"))


def test_a_folder_of_tables(tmp_path, collect):
    for i in (1, 2):
        (tmp_path / f"part{i}.csv").write_text(f"x,label\n{i},a\n")
    assert collect(read(tmp_path)).columns == {"x": [1, 2]}
    (tmp_path / "README").write_text("These are not documents.")
    with pytest.raises(BayesicError, match="Name the tables"):
        collect(read(tmp_path), types={"text": ColumnType("text")}, closed=True)


def test_a_folder_of_compressed_tables(tmp_path, collect):
    for i, (suffix, module) in enumerate({"gz": gzip, "bz2": bz2, "xz": lzma}.items()):
        (tmp_path / f"{i}.csv.{suffix}").write_bytes(module.compress(b"x,label\n%d,a\n" % i))
    assert collect(read(tmp_path)).columns == {"x": [0, 1, 2]}


def test_a_path_that_is_not_there(tmp_path):
    with pytest.raises(BayesicError, match="No such file"):
        read(tmp_path / "gone.csv")
