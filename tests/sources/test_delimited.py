import bz2
import csv
import gzip
import io
import lzma
import os
import pickle
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesic.messages import BayesicError
from bayesic.sources import limits, read
from bayesic.sources.contract import ColumnType

CLEAN = """size,city,kind
1.5,Zürich,a
2.25,Köln,b
3,Zürich,a
4.5,Köln,b
5,München,a
6.5,München,b
"""
SIZES = [1.5, 2.25, 3, 4.5, 5, 6.5]
CITIES = ["Zürich", "Köln", "Zürich", "Köln", "München", "München"]
BODY = CLEAN.partition("\n")[2]
RULED = CLEAN.replace("kind\n", "kind\n---:,---,---\n")
TEXT = {"text": ColumnType("text")}
MIXED = {"size": ColumnType("number"), "city": ColumnType("string")}

FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",Köln,", ', "Köln" ,'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Sales report\n\n" + CLEAN,
    "title with separators": "Sales report,,\n,,\n" + CLEAN,
    "export details": "# From: shop\nExported,2024-01-02\n" + CLEAN,
    "units": CLEAN.replace("kind\n", "kind\ncm,,\n"),
    "totals": CLEAN + ",Total,22.75\n",
    "empty rows": CLEAN.replace("b\n", "b\n\n  \n") + ",,\n,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "fence": f"```csv\n{CLEAN}```\n",
    "markdown": "".join(f"| {line.replace(',', ' | ')} |\n" for line in RULED.splitlines()),
    "repeated header": CLEAN.replace("3,Z", "size,city,kind\n3,Z"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    **{module.__name__: module.compress(CLEAN.encode()) for module in (gzip, bz2, lzma)},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_like_the_clean_file(load, form):
    got = load(FORMS[form], "data")
    assert (got.label, got.labels) == ("kind", list("ababab"))
    assert got.columns == {"size": SIZES, "city": CITIES}
    assert load(FORMS[form], "data", types=MIXED, closed=True).columns == got.columns


@given(
    st.lists(st.text('ab ,;"\n\r\té好', min_size=1), min_size=1, max_size=60),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_what_the_csv_module_writes_comes_back(load, small_blocks, texts, separator, encoding):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([("text", "label"), *((t, "x") for t in texts)])
    assert load(out.getvalue().encode(encoding), types=TEXT).columns["text"] == texts


def test_a_cell_may_span_many_blocks(load, small_blocks):
    cell = 'one ""line""\n' * 500
    got = load(f'text,label\nshort,a\n"{cell}",b\nshort,a\n', types=TEXT)
    assert got.columns["text"] == ["short", cell.replace('""', '"'), "short"]


def test_unquoted_tabs_keep_every_row_and_the_label_comes_first(load):
    texts = ['"so it goes on', 'and he said "no" to me', 'this is the end"', "a, b and c"] * 2
    rows = [f"{'spam' if i % 3 else 'ham'}\t{text} {i}\n" for i, text in enumerate(texts)]
    got = load("".join(rows), "messages")
    assert got.label == "column_1"
    assert got.columns["column_2"] == [f"{text} {i}" for i, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("cell", "text"),
    [('a 5" nail', 'a 5" nail'), ('"Great" film', '"Great" film'), (r'"a \"b\", c"', 'a "b", c')],
)
def test_irregular_quotes(load, cell, text):
    got = load(f'text,label\n"x,\ny",a\n{cell},b\n', types=TEXT)
    assert got.columns["text"] == ["x,\ny", text]


def test_a_text_that_spills_into_unnamed_columns_is_joined_up(load):
    got = load("v1,v2,,\nham,see you at noon,,\nspam,win big money,now,friend\n", label="v1")
    assert got.columns == {"v2": ["see you at noon", "win big money,now,friend"]}


def test_chinese_without_a_header(load):
    rows = ["青绿,蜷缩,浊响,清晰,0.69,是", "乌黑,蜷缩,沉闷,模糊,0.77,否"] * 4
    got = load("\r\n".join(rows).encode("gbk"), "melons.txt")
    assert got.labels == ["是", "否"] * 4


def test_an_accent_after_many_ascii_blocks(load, small_blocks):
    late = "le café est très bon à Noël"
    content = "text,label\n" + "some plain words,a\n" * 100 + f"{late},b\n"
    for encoding in ("utf-8", "cp1252"):
        assert load(content.encode(encoding)).columns["text"][-1] == late


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('text,label\nfine,a\n"never closed,b\nlost,a\n', "row 3: a cell opens with"),
        ('text,label\n"never closed,b\n"next",a\n', "row 2: a cell opens with"),
        ("text,label\nfine,a\nfine,a\nhello, world,b\n", "row 4 has 'b' in column 3"),
        ((CLEAN + BODY * 40).encode() + b"7,K\xf6ln,a\n", "line 248: this is not utf-8"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) + bytes(99), "is not text"),
        ("just one column\nof some words\n", "only the column"),
        ("a," * limits.MAX_COLUMNS + "label\n", "100,000 columns"),
    ],
    ids=range(9),
)
def test_refusals_name_the_cause(load, content, message):
    with pytest.raises(BayesicError, match=message):
        load(content)


def test_a_row_past_the_limit_is_refused(load, small_blocks, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 1000)
    with pytest.raises(BayesicError, match="the limit"):
        load('text,label\n"' + "word\n" * 1000 + '",a\n')


def test_a_short_row_is_noted(load, caplog):
    assert load(CLEAN + "7,Köln\n").labels[-1] is None
    assert "row 8 has too few cells" in caplog.text


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("0,1,2,3\n5.5,7,9,a\n6.5,8,9,b\n", ["0", "1", "2"]),
        (",x,y\n0,1.5,a\n1,2.5,b\n", ["column_1", "x"]),
        ("x,y\n1,1.5,a\n2,2.5,b\n", ["column_1", "x"]),
        ("x,x,y\n1,2,a\n3,4,b\n", ["x", "x_2"]),
        ("colour,fruit\nred,apple\ngreen,pear\n", ["colour"]),
        ("red,apple\ngreen,pear\nred,apple\n", ["column_1"]),
        ("1,target\n2,other\n3,target\n4,target\n", ["column_1"]),
    ],
)
def test_column_names(load, content, names):
    assert list(load(content).columns) == names


def test_of_a_text_and_one_other_column_the_other_is_the_label(load):
    rows = "".join(f"{'ab'[i % 2]},some words about thing {i}\n" for i in range(30))
    assert load("mood,review\n" + rows).label == "mood"


def test_options_overrule_inference(load):
    got = load("a:b\n1:c\n", options={"separator": ":", "header": False})
    assert got.labels == ["b", "c"]


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        BODY.replace(",a\n", "\n").replace(",b\n", "\n"),
        "".join(f"{line[-1]},{line[:-2]}\n" for line in BODY.splitlines()),
        CLEAN.replace("size,city", " SIZE ,City"),
    ],
)
def test_a_prediction_file_is_matched_by_name_or_position(load, content):
    got = load(content, types=MIXED, closed=True, classes=["a", "b"])
    assert got.columns == {"size": SIZES, "city": CITIES}


def test_one_row_without_a_header_and_an_ignored_id(load):
    types = {"id": ColumnType("number"), **MIXED}
    for content in ("7,1.5,Köln\n", "1.5,Köln\n"):
        got = load(content, types=types, closed=True, optional=frozenset({"id"}))
        assert got.columns == {"size": [1.5], "city": ["Köln"]}


@pytest.mark.parametrize(
    "lines",
    [
        ["hello, world", None, '"quoted', 'over two lines"', "a;b"],
        ["well, yes", "oh, no"],
        ["hi"],
        ["12 3", "4 56"],
    ],
)
def test_one_text_a_line_keeps_its_rows(load, lines):
    content = "".join(f"{line or ''}\n" for line in lines) + "\n"
    assert load(content, "texts.txt", types=TEXT, closed=True).columns["text"] == lines


@pytest.mark.parametrize("name", ["new.csv", "piped"])
@pytest.mark.parametrize("texts", [["good nice film", "bad film"], ["很好看的电影", "太难看了"]])
@pytest.mark.parametrize("row", ["{t},{c}", "{c},{t}", "{i},{t}", "{t},{i}", "{i:032x},{t}"])
@pytest.mark.parametrize("types", [TEXT, {"id": ColumnType("number"), **TEXT}])
def test_the_text_is_found_beside_a_label_or_an_id(load, name, texts, row, types):
    content = "".join(row.format(t=t, c="pn"[i], i=i + 10) + "\n" for i, t in enumerate(texts))
    got = load(content, name, types=types, closed=True, optional=frozenset({"id"}))
    assert got.columns == {"text": texts}


@pytest.mark.parametrize(
    ("content", "classes", "first"),
    [
        ("good,pos\nbad,neg\n", [], "good"),
        ("pos,good\nneg,bad\n", ["neg", "pos"], "good"),
        ("1,good\n2,bad\n", [], "good"),
        ("good nice film, pos\nbad awful film, neg\n", [], "good nice film"),
        ("pos, good film\nneg, bad film\n", ["neg", "pos"], "good film"),
        ("good nice film,very good\nbad awful film,very bad\n", [], "good nice film"),
        ("".join(f"film {i},not at all good\n" for i in range(4)), [], "film 0"),
    ],
)
def test_short_texts_and_wordy_labels_are_told_apart(load, content, classes, first):
    got = load(content, types=TEXT, closed=True, classes=classes)
    assert got.columns["text"][0].strip() == first


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize(
    "lines",
    [
        ["Hello, good film", "Well, bad film", "Oh, so good"],
        ["good film,fine cast", "too long,no plot"],
    ],
)
def test_a_text_is_not_cut_at_its_comma(load, lines, labelled):
    content = "\n".join(lines)
    with pytest.raises(BayesicError, match=r"none.* for one text a line"):
        load(content, types=TEXT, closed=True, labelled=labelled)
    got = load(content, options={"separator": "none"}, types=TEXT, closed=True)
    assert got.columns["text"] == lines


def test_lines_to_learn_may_end_with_new_classes(load):
    content = "win a free prize now, phish\nconfirm your account today, phish\n"
    asked = {"types": TEXT, "closed": True, "classes": ["ham", "spam"]}
    assert load(content, labelled=True, **asked).labels == ["phish", "phish"]
    with pytest.raises(BayesicError, match="one text a line"):
        load(content, **asked)


def test_an_ignored_column_of_phrases_is_not_taken_for_the_models(load):
    content, asked = "Ann Lee,red\nBo Wu,blue\n", {"closed": True, "optional": frozenset({"name"})}
    name = {"name": ColumnType("text")}
    got = load(content, types=name | {"colour": ColumnType("string", "?")}, **asked)
    assert got.columns == {"colour": ["red", "blue"]}
    with pytest.raises(BayesicError, match="Add a header row"):
        load(content, types=name | TEXT, **asked)


def test_one_line_without_a_comma_does_not_make_a_table(load):
    lines = [*(f"Well, film {i}" for i in range(40)), "no comma"]
    assert load("\n".join(lines), "new.txt", types=TEXT, closed=True).columns["text"] == lines


def test_rows_with_nothing_in_them_still_get_a_prediction(load):
    assert load('text\na\n""\nb\n""\n', types=TEXT, closed=True).columns["text"] == [
        "a",
        None,
        "b",
        None,
    ]
    assert load("size,city\n1,x\n,\n2,y\n", types=MIXED, closed=True).columns["size"] == [
        1,
        None,
        2,
    ]


@pytest.mark.parametrize("name", ["data.csv", "piped"])
def test_a_table_with_other_names_is_not_taken_for_lines(load, name):
    with pytest.raises(BayesicError, match=r"no column 'text'\. Its columns are 'id', 'message'"):
        load("id,message\n1,see you at noon\n2,win big money\n", name, types=TEXT, closed=True)


def test_kept_columns_are_as_written(load):
    got = load("ID,size,city\n007,1,x\n1.50,2,y\n", types=MIXED, closed=True, keep=["id"])
    assert got.kept == {"id": ["007", "1.50"]}


def test_several_files_are_matched_by_name_and_never_globbed(tmp_path, collect):
    (tmp_path / "d[1].csv").write_text("x,y,label\n1.5,,a\n")
    (tmp_path / "d1.csv").write_text("Label;Y;X\nb;7;2,5\n")
    source = pickle.loads(pickle.dumps(read(tmp_path / "d[1].csv", tmp_path / "d1.csv")))
    assert collect(source).columns == {"x": [1.5, 2.5], "y": [None, 7]}


def test_a_pipe_can_be_read_twice(collect, monkeypatch):
    reader, writer = os.pipe()
    os.write(writer, CLEAN.encode())
    os.close(writer)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    for source in (read("-"), read(f"/dev/fd/{reader}")):
        assert collect(source).columns["size"] == collect(source).columns["size"] == SIZES
    os.close(reader)


def test_reading_does_not_import_pandas(tmp_path):
    (tmp_path / "a.csv").write_text('T\n\nn;d;c;label\n1,5;31.01.2024; x;A\n?;;"y";a\n')
    (tmp_path / "a.jsonl").write_text('{"n": 1.5, "d": "2024-01-02", "c": true, "label": 1}\n')
    script = (
        "import sys; from bayesic.sources import read, contract\n"
        "list(read(*sys.argv[1:]).open(contract.Request(True)).chunks)\n"
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, *sorted(tmp_path.iterdir())], check=True)
