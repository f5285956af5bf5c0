import json

import numpy as np
import pytest

from bayesic import BayesicError, compare
from bayesic.cli.app import run


def texts(topic, n, seed=0):
    """Thirty words that all texts share, a few of no meaning, and the topic."""
    random, common = np.random.default_rng(seed), " ".join(f"c{i} c{i}" for i in range(30))
    return [f"{common} {topic} ! n{random.integers(40)} n{random.integers(40)}" for _ in range(n)]


def feed(path, entries):
    items = "".join(f"<item><title>t</title><description>{e}</description></item>" for e in entries)
    path.write_text(f'<rss version="2.0"><channel>{items}</channel></rss>')
    return str(path)


def test_feeds_folders_and_files_are_classes(tmp_path):
    (tmp_path / "sea").mkdir()
    for number, text in enumerate(texts("boats", 20, 1)):
        (tmp_path / "sea" / f"{number}.txt").write_text(text)
    (tmp_path / "hills.txt").write_text("\n".join(texts("goats", 40, 2)))
    paths = [feed(tmp_path / "town.rss", texts("trams", 25)), tmp_path / "sea"]
    found = compare([*paths, tmp_path / "hills.txt"], top=3)
    assert found.entries == 20 and found.evaluation.n_predictions == 20 * 50
    assert found.error_rate < 0.05
    words = [[mark.word for mark in marks] for marks in found.words.values()]
    assert ["trams" in words[0], words[1][0], words[2][0]] == [True, "boats", "goats"]
    assert not any(word[0] in "c!" for marks in words for word in marks)


def test_a_table_gives_its_only_column_of_strings_or_the_named_one(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    paths[0].write_text("id,body\n7,boats are here\n9,boats again\n")
    paths[1].write_text("review\ngoats are here\ngoats again\n")
    assert compare(paths, drop_frequent=0).words[str(paths[1])][0].word == "goats"
    paths[1].write_text("who,body\nann,goats are here\nbo,goats again\n")
    with pytest.raises(BayesicError, match=r"'who', 'body'.*--column"):
        compare(paths)
    assert compare(paths, column="body", drop_frequent=0).words[str(paths[1])][0].word == "goats"


def test_sources_that_are_alike_cannot_be_told_apart():
    found = compare({"a": texts("same", 300, 1), "b": texts("same", 400, 2)}, repeats=10)
    low, high = found.evaluation.error_rate_interval
    assert low < 0.5 < high


def test_each_number_is_an_option():
    sources = {"1": texts("boats", 30), "2": texts("goats", 30)}
    found = compare(sources, entries=10, drop_frequent=33, test_size=4, repeats=3, top=1)
    assert (found.entries, found.evaluation.n_predictions) == (10, 12)
    assert [len(marks) for marks in found.words.values()] <= [1, 1]
    assert "boats" not in str(found)


def test_two_entries_each_are_enough():
    found = compare([["red apples", "red plums", ""], ["blue sea", "blue sky"]], drop_frequent=0)
    assert found.entries == 2 and found.error_rate == 0
    assert found.words["source 2"][0].word == "blue"


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ("a.rss", {}, "two sources or more"),
        (["a.rss", "a.rss"], {}, "given twice"),
        ({"a": ["x"], "b": ["y", "z"]}, {}, "a has 1 entry with text"),
        ({"a": ["x", "y"], "b": ["y", "z"]}, {"entries": 5}, "Ask for fewer"),
    ],
)
def test_refusals(sources, options, message):
    with pytest.raises(BayesicError, match=message):
        compare(sources, **options)


def test_the_command(tmp_path, capsys):
    paths = [feed(tmp_path / f"{topic}.rss", texts(topic, 12)) for topic in ("boats", "goats")]
    assert run(["compare", *paths, "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out) == compare(paths).to_dict()
    assert run(["compare", *paths, "--format", "csv", "--top", "1"]) == 0
    assert [line.split(",")[1] for line in capsys.readouterr().out.splitlines()] == [
        "word",
        "boats",
        "goats",
    ]
    assert run(["compare", *paths]) == 0
    assert "Error rate" in capsys.readouterr().out


def test_names_that_are_not_utf8_stay_apart():
    topics = [("b\udce9", "boats"), ("b\udce8", "goats")]
    found = compare({name: texts(topic, 20) for name, topic in topics}, repeats=2)
    first = {name: words[0].word for name, words in found.words.items()}
    assert first == {r"b\udce9": "boats", r"b\udce8": "goats"}
