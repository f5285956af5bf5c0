"""Explanations add up to the scores, and their items are the ones worked out by hand."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from bayesic import BayesicError, NaiveBayes
from bayesic.model.explain import explanation
from bayesic.model.settings import NUMBER_KINDS, TEXT_KINDS

DATA = Path(__file__).parents[1] / "examples" / "data"
POSTS = pd.read_csv(DATA / "posts.csv")
MODES = {
    "tuned": {},
    "given alpha": {"alpha": 0.3},
    "textbook": {"textbook": True, "prior_alpha": 1},
    "maximum likelihood": {"alpha": 0},
}
seeds = st.integers(0, 2**32 - 1)


def mixed(seed, n_rows, n_classes, n_words=30):
    """A table of every sort of column, each with gaps."""
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    words = [(random.integers(n_words, size=random.integers(7)) // 2 + 2 * c) for c in y]
    table = pd.DataFrame(
        {
            "text": [" ".join(f"w{word}" for word in row) for row in words],
            "colour": [f"c{value}" for value in random.integers(n_words // 8, size=n_rows) + y],
            "size": random.normal(y, 1.5),
            "visits": random.poisson(y).astype(float),
            "calls": random.poisson(1 + y).astype(float),
        }
    )
    return table.mask(random.random(table.shape) < 0.1), y


def check_adds_up(model, X):
    explanations, joint = model.explain(X), model.predict_joint_log_proba(X)
    sums = [sum(item.evidence for item in one.items) for one in explanations]
    np.testing.assert_allclose(sums, joint, rtol=1e-9, atol=1e-9, equal_nan=False)
    np.testing.assert_allclose([one.scores for one in explanations], joint)
    np.testing.assert_allclose([one.probabilities for one in explanations], model.predict_proba(X))
    assert [one.prediction for one in explanations] == model.predict(X).tolist()
    return explanations


def items(one):
    return {item.label: item for item in one.items}


@pytest.mark.parametrize("mode", MODES)
@given(
    seed=seeds,
    n_rows=st.sampled_from([8, 60]),
    n_classes=st.sampled_from([1, 2, 3, 6]),
    text=st.sampled_from(TEXT_KINDS),
    number=st.sampled_from(NUMBER_KINDS),
    counts=st.sampled_from([*TEXT_KINDS, "poisson", "categorical", "ignore"]),
    options=st.sampled_from([{}, {"ngrams": 3}, {"drop_frequent": 1, "stop_words": ["w3"]}]),
)
def test_items_add_up_to_the_scores(mode, seed, n_rows, n_classes, text, number, counts, options):
    kinds = {"text": text, "colour": "categorical", "visits": number, "calls": counts}
    model = NaiveBayes(columns=kinds, **MODES[mode], **options).fit(*mixed(seed, n_rows, n_classes))
    explanations = check_adds_up(model, mixed(seed + 1, 7, 7, n_words=60)[0])
    json.dumps(explanations.to_dict(), allow_nan=False)
    assert "nan" not in str(explanations)
    for one in explanations:
        np.testing.assert_allclose(sum(item.evidence for item in one.summary(2)), one.scores)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", TEXT_KINDS)
def test_a_sparse_matrix_is_explained_by_column(kind, mode):
    X = sparse.csr_array(np.random.default_rng(0).poisson(0.3, (80, 12)))
    model = NaiveBayes(columns=kind, **MODES[mode]).fit(X[:60], np.arange(60) % 5)
    for one, row in zip(check_adds_up(model, X[60:]), X[60:].toarray(), strict=True):
        cells = {item.column for item in one.items if item.kind == "cell"}
        assert cells == {f"x{j}" for j in np.flatnonzero(row)}


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_refined_model_adds_up_with_its_words_and_joint_columns(n_classes):
    table, y = mixed(0, 1500, n_classes, n_words=300)
    table["left"] = np.random.default_rng(1).integers(n_classes, size=len(y))
    table["right"] = np.where(np.arange(len(y)) % 7, (table["left"] + y) % n_classes, 0)
    model = NaiveBayes(refine=True).fit(table, y)
    first = check_adds_up(model, table[:200])[1]
    assert ("joint", "left & right") in [item[:2] for item in first.items]
    assert ["left", "right"] in model.inspect().refinement["pairs"]
    assert "left & right" in str(first) and "left & right" in str(model.inspect())


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_refinement_of_words_is_part_of_their_items(n_classes):
    random, y = np.random.default_rng(0), np.arange(1200) % n_classes
    # Words that come together are what Naive Bayes counts too often, and a refinement mends.
    echoes = np.where(random.random(1200) < 0.6, y, random.integers(n_classes, size=1200))
    texts = [
        " ".join(f"e{echo}x{k}" for k in random.integers(12, size=12)) + f" k{c}x{i % 7} n{i % 53}"
        for i, (echo, c) in enumerate(zip(echoes, y, strict=True))
    ]
    model = NaiveBayes(refine=True, columns="multinomial", ngrams=2).fit(texts, y)
    assert model.inspect().refinement["features"]
    first = check_adds_up(model, [*texts[:50], "", "unheard of"])[0]
    assert {item.kind for item in first.items} == {"prior", "bias", "word", "pair"}


def test_the_watermelon_is_worked_as_in_the_book():
    melons = pd.read_csv(DATA / "watermelon.csv")
    model = NaiveBayes(textbook=True, alpha=0, ddof=1).fit(melons, "好瓜")
    (melon,) = model.explain(melons[:1])
    assert np.exp(melon.evidence.sum(0)) == pytest.approx([6.85842403e-5, 0.0523787189])
    assert np.exp(items(melon)["色泽 = 青绿"].evidence) == pytest.approx([3 / 9, 3 / 8])
    density, good = items(melon)["密度 = 0.697"], melons["密度"][melons["好瓜"] == "是"]
    assert density.working["mean"][1] == pytest.approx(good.mean())
    assert density.evidence[1] == pytest.approx(stats.norm(good.mean(), good.std()).logpdf(0.697))
    for step in ("8/17 = 0.4706", "3/8 = 0.375", "0.1292²) = 1.959", "0.05238", "6.858e-05"):
        assert step in str(melon)
    assert "Ignored, so no evidence: 编号" in str(melon)


def test_a_zero_count_rules_a_class_out():
    model = NaiveBayes(alpha=0).fit(pd.read_csv(DATA / "patients.csv"), "diagnosis")
    (builder,) = model.explain([{"symptom": "sneezing", "occupation": "builder"}])
    assert np.exp(builder.scores) == pytest.approx([0, 1 / 9, 0])
    assert all(step in str(builder) for step in ("3/6 = 0.5", "2/3 = 0.6667", "0/2 = 0", "0.1111"))
    assert [float(score) for score in builder.to_dict()["scores"]] == builder.scores.tolist()


def test_a_row_that_no_class_allows_says_how_it_was_decided():
    model = NaiveBayes(alpha=0).fit(POSTS.text, POSTS.label)
    (post,) = check_adds_up(model, ["stupid garbage dalmation"])
    assert np.isneginf(post.scores).all() and post.prediction == "abusive"
    assert "limit" in str(post)


def test_posts_show_counts_and_unknown_words():
    model = NaiveBayes(textbook=True, stop_words=["the"]).fit(POSTS.text, POSTS.label)
    post, repeated = model.explain(["the stupid garbage zebra", "stupid stupid"])
    assert post.probabilities[0] == pytest.approx(0.906064, abs=1e-6)
    assert [(item.kind, item.value) for item in post.items[1:]] == [
        ("word", "stupid"),
        ("word", "garbage"),
        ("dropped", "the"),
        ("unknown", "zebra"),
    ]
    assert not post.evidence[3:].any()
    assert [item.value for item in post.strongest()] == ["stupid", "garbage"]
    assert "(3+1)/(19+32) = 0.07843" in str(post) and "(0+1)/(24+32)" in str(post)
    assert items(repeated)["stupid"].count == 2
    assert "((3+1)/(19+32))^2 = 0.006151" in str(repeated)


def test_bernoulli_parts_present_words_from_absent_ones():
    model = NaiveBayes(textbook=True, columns="bernoulli").fit(POSTS.text, POSTS.label)
    holds = POSTS.text.str.get_dummies(" ").groupby(POSTS.label).sum()
    chances = (holds + 1) / (3 + 2)
    found = items(model.explain(["stupid dog"])[0])
    assert np.exp(found["dog"].evidence) == pytest.approx(chances["dog"].to_numpy())
    absent = (1 - chances.drop(columns=["stupid", "dog"])).prod(axis=1)
    assert np.exp(found["30 absent words"].evidence) == pytest.approx(absent.to_numpy())


def test_a_bernoulli_column_has_an_item_for_zero_too():
    X = [[1, 0, 0], [1, 0, 1], [0, 1, 0]]
    model = NaiveBayes(textbook=True, columns="bernoulli").fit(X, [0, 0, 1])
    (row,) = check_adds_up(model, [[1, 0, np.nan]])
    assert [item.label for item in row.items] == ["prior", "x0 = 1", "x1 = 0", "x2 (missing)"]
    assert np.exp(row.items[2].evidence) == pytest.approx([3 / 4, 1 / 3])
    assert "2  0.750" in str(model.inspect())


@pytest.mark.parametrize("textbook", [True, False])
@pytest.mark.parametrize("text", TEXT_KINDS)
@pytest.mark.parametrize("number", ["gaussian", "student_t", "poisson", "bernoulli"])
def test_the_working_gives_the_evidence(text, number, textbook):
    table, y = mixed(3, 18, 3)
    kinds = {"text": text, "colour": "categorical", "calls": number}
    model = NaiveBayes(textbook=textbook, columns=kinds, drop_frequent=1).fit(table, y)
    for item in (item for one in model.explain(table) for item in one.items if not item.idle):
        w = item.working
        if "total" in w:
            above, sign = (w["count"], 1) if "count" in w else (w["others"], -1)
            share = (above + w["alpha"]) / (w["total"] + w["slots"] * w["alpha"])
            expected = sign * item.count * np.log(share)
        elif "rate" in w:
            expected = stats.poisson(w["rate"]).logpmf(item.value)
        elif "freedom" in w:
            expected = stats.t(w["freedom"], w["centre"], w["scale"]).logpdf(item.value)
        elif item.kind != "absent":
            expected = stats.norm(w["mean"], w["deviation"]).logpdf(item.value)
        else:
            continue
        assert item.evidence == pytest.approx(expected)


def test_only_a_row_with_evidence_gets_the_bias():
    table, y = mixed(0, 300, 2)
    model = NaiveBayes().fit(table.text.fillna("w1").tolist(), y)
    known, unknown, missing = check_adds_up(model, ["w1 w2", "zebra", None])
    assert [item.kind for item in known.items[:3]] == ["prior", "bias", "word"]
    assert [item.kind for item in unknown.items] == ["prior", "unknown"]
    assert [item.kind for item in missing.items] == ["prior", "missing"]


def test_unknown_missing_and_ignored_cells_are_listed():
    table, y = mixed(0, 40, 2)
    table["day"] = pd.date_range("2024-02-28", periods=40)
    model = NaiveBayes(textbook=True, columns={"text": "ignore"}).fit(table, y)
    (row,) = model.explain(table[1:2].assign(colour="teal", size=np.nan, visits=2, calls=1))
    assert [item[:3] for item in row.items[1:]] == [
        ("ignored", "text", None),
        ("unknown", "colour", "teal"),
        ("missing", "size", None),
        ("cell", "visits", 2),
        ("cell", "calls", 1),
        ("cell", "day", "2024-02-29"),
    ]


def test_token_lists_are_explained_as_given():
    model = NaiveBayes().fit([["New York", "a"], ["b"]], [0, 1])
    (row,) = check_adds_up(model, [["New York", "Old York"]])
    assert [item[::2][:2] for item in row.items[1:]] == [
        ("word", "New York"),
        ("unknown", "Old York"),
    ]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("number", NUMBER_KINDS)
def test_items_read_after_more_learning_are_those_of_the_time(mode, number):
    kinds = {"text": "multinomial", "colour": "categorical", "visits": number}
    model = NaiveBayes(columns=kinds, drop_frequent=1, **MODES[mode]).fit(*mixed(0, 60, 3))
    table, y = mixed(1, 90, 3, n_words=200)
    expected, unread = model.explain(table).to_dict(), model.explain(table)
    model.partial_fit(table, y).forget(*mixed(0, 60, 3))
    assert model.explain(table).to_dict() != expected
    assert pickle.loads(pickle.dumps(unread)).to_dict() == expected == unread.to_dict()


def test_a_refinement_of_flags_is_part_of_their_items():
    X = np.random.default_rng(0).integers(2, size=(1000, 3)).astype(float)
    y = (X[:, 0] != X[:, 1]) | (X[:, 2] > 0)
    X[::9, 2] = np.nan
    model = NaiveBayes(refine=True, columns="bernoulli").fit(X, y)
    assert model.inspect().refinement["columns"]
    check_adds_up(model, X[:50])


@pytest.mark.parametrize("n_rows", [3, 5000, 40000])
def test_explanations_outlast_changes_to_the_model_and_the_rows(n_rows, monkeypatch):
    monkeypatch.setattr(explanation, "_EAGER_BLOCKS", 4)
    X, y = np.random.default_rng(0).normal(size=(40000, 30)), np.arange(40000) % 2
    model = NaiveBayes(textbook=True).fit(X, y)
    explanations, joint = model.explain(X[:n_rows]), model.predict_joint_log_proba(X[:n_rows])
    model.partial_fit(X[:5] + 50, y[:5])
    X[:] = 0
    assert len(explanations) == n_rows and explanations[-1].row == n_rows - 1
    for row in (-1, 0, n_rows // 2):
        assert explanations[row].evidence.sum(0) == pytest.approx(joint[row])
    assert [one.row for one in explanations[1:3]] == [1, 2]
    with pytest.raises(IndexError):
        explanations[n_rows]


def test_bad_rows_are_refused_at_once_and_no_rows_are_fine():
    X = np.random.default_rng(0).normal(size=(40000, 30))
    model = NaiveBayes(textbook=True).fit(X, np.arange(40000) % 2)
    assert list(model.explain(X[:0])) == []
    X[39999, 4] = np.inf
    with pytest.raises(BayesicError, match=r"'x4' holds inf at row 39999"):
        model.explain(X)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("textbook", [True, False])
def test_a_class_with_no_prior_is_ruled_out_by_it(textbook):
    table, y = mixed(0, 60, 2)
    model = NaiveBayes(textbook=textbook, class_prior=[0, 1]).fit(table, y)
    (row,) = check_adds_up(model, table[:1])
    assert row.items[0].evidence.tolist() == [-np.inf, 0] and "with probability 1\n" in str(row)
