"""What `inspect`, `vectorize` and `feature_importances_` say of a model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, sparse, stats
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

import bayesic
from bayesic import BayesicError, NaiveBayes
from bayesic.model.settings import NUMBER_KINDS, TEXT_KINDS

DATA = Path(__file__).parents[1] / "examples" / "data"
POSTS = pd.read_csv(DATA / "posts.csv")


def reviews(n_rows=2000, n_classes=2):
    """Each class has a word of its own, and says "the" and "and" a little more or less often."""
    random, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    texts = [
        " ".join(
            ["the"] * random.poisson(8 + 3 * (c % 2))
            + ["and"] * (random.random() < 0.7 + 0.2 * (c % 2))
            + [f"mark{c}"] * (random.random() < 0.2)
            + [f"once{row}", f"rare{random.integers(n_rows // 3)}"]
        )
        for row, c in enumerate(y.tolist())
    ]
    return texts, y


def people(n_rows=3000):
    random, y = np.random.default_rng(0), np.arange(n_rows) % 3 // 2
    columns = {
        "noise": random.normal(size=n_rows),
        "strong": random.poisson(2 + 6 * y).astype(float),
        "weak": np.where(random.random(n_rows) < 0.3 + 0.3 * y, "yes", "no"),
        "note": [f"said w{random.integers(40)} w{random.integers(40)}" for _ in y],
    }
    return pd.DataFrame(columns), y


def test_the_watermelon_tables_are_those_of_the_data():
    melons = pd.read_csv(DATA / "watermelon.csv")
    found = NaiveBayes(textbook=True, alpha=0, ddof=1).fit(melons, "好瓜").inspect()
    assert found.priors == pytest.approx([9 / 17, 8 / 17])
    assert [column.kind for column in found.columns.values()][:2] == ["ignore", "categorical"]
    counts = pd.crosstab(melons["纹理"], melons["好瓜"])
    assert found["纹理"].vocabulary == counts.index.tolist()
    assert found["纹理"].counts.tolist() == counts.to_numpy().tolist()
    assert found["纹理"].probabilities == pytest.approx((counts / counts.sum()).to_numpy())
    density = melons.groupby("好瓜")["密度"]
    assert found["密度"].parameters["mean"] == pytest.approx(density.mean().to_numpy())
    assert found["密度"].parameters["deviation"] == pytest.approx(density.std().to_numpy())
    assert max(found.columns.values(), key=lambda column: column.importance).name == "纹理"
    json.dumps(found.to_dict(), allow_nan=False)
    with pytest.raises(KeyError, match="密度"):
        found["density"]


@pytest.mark.parametrize(
    ("kind", "reference", "sign"),
    [
        ("multinomial", MultinomialNB, 1),
        ("bernoulli", BernoulliNB, 1),
        ("complement", ComplementNB, -1),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 6])
def test_word_probabilities_match_scikit_learn(kind, reference, sign, n_classes):
    texts, y = reviews(120, n_classes)
    vectorizer = CountVectorizer()
    expected = reference().fit(vectorizer.fit_transform(texts), y)
    column = NaiveBayes(textbook=True, columns=kind).fit(texts, y).inspect()["text"]
    assert column.vocabulary == vectorizer.get_feature_names_out().tolist()
    assert column.counts == pytest.approx(expected.feature_count_.T)
    assert column.probabilities == pytest.approx(np.exp(sign * expected.feature_log_prob_.T))


@pytest.mark.parametrize(
    "options", [{}, {"textbook": True}, {"alpha": 0}, {"columns": "bernoulli"}]
)
@pytest.mark.parametrize("n_classes", [2, 8])
def test_telling_words_are_neither_rare_nor_everywhere(options, n_classes):
    model = NaiveBayes(**options).fit(*reviews(n_classes=n_classes))
    for label, words in model.inspect(top=5)["text"].words.items():
        assert words[0].word == f"mark{label}" and words[0].elsewhere == 0
        assert len(words) == 5 and min(word.count for word in words) > 1


def test_telling_words_do_not_depend_on_the_scale_of_weights():
    texts, y = reviews(300)
    lists = [
        NaiveBayes(textbook=True).fit(texts, y, weight).inspect()["text"].words[0]
        for weight in (1.0, 1 / 300)
    ]
    assert [word.word for word in lists[0]] == [word.word for word in lists[1]]


def test_tuning_is_shown_and_reproduces_the_scores():
    table, y = people()
    model = NaiveBayes().fit(table[["weak"]], y)
    found = model.inspect()
    assert (found.tuning, found.tuned_at) == ("tuned", 3000)
    rebuilt = np.log(found.priors) + found.bias + found["weak"].evidence
    asked = pd.DataFrame({"weak": found["weak"].vocabulary})
    assert rebuilt == pytest.approx(model.predict_joint_log_proba(asked))
    found = NaiveBayes().fit(table, y).inspect()
    assert set(found["strong"].tuning) == {"shape", "trend", "overlap"}
    assert {"rare words", "common pairs", "length power"} < set(found["note"].tuning)
    assert "Tuned on left-out rows" in str(found) and "length power" in str(found)


def test_an_untuned_model_says_so():
    table, y = people()
    halves = [NaiveBayes().fit(table[y == c], y[y == c]) for c in (0, 1)]
    models = {
        "textbook": NaiveBayes(textbook=True).fit(table, y),
        "tiny": NaiveBayes().fit(POSTS.text, POSTS.label),
        "untuned": bayesic.merge(halves),
    }
    for state, model in models.items():
        found = model.inspect()
        assert (found.tuning, found.bias) == (state, None) and "Not tuned" in str(found)


def test_bins_hold_the_rows_of_their_ranges():
    values = np.append(np.arange(1000.0) ** 2, [np.nan] * 10)
    y = np.arange(1010) // 505
    column = NaiveBayes().fit(values[:, None], y).inspect()["x0"]
    assert column.counts.sum(0).tolist() == [505, 505]
    names, counts, _, _ = column.tables(4)
    assert names[0] == "" and counts[0].tolist() == [0, 10]
    edges = [-np.inf, *(float(name.split()[-1]) for name in names[1:-1]), np.inf]
    assert counts[1:].sum(1).tolist() == np.histogram(values[:1000], edges)[0].tolist()


@pytest.mark.parametrize("options", [{}, {"alpha": 0}, {"textbook": True}])
@pytest.mark.parametrize("kind", [*NUMBER_KINDS, *TEXT_KINDS, "categorical"])
def test_every_kind_ranks_the_telling_column_first(kind, options):
    table, y = people(600)
    table["strong"] *= table["strong"] > 4
    model = NaiveBayes(columns={"strong": kind}, **options).fit(table, y)
    shares = model.feature_importances_
    assert shares.sum() == pytest.approx(1) and shares.min() >= 0
    if kind in (
        "multinomial",
        "presence",
        "complement",
    ):  # a lone count has nothing to be a share of
        assert shares[1] == pytest.approx(0, abs=1e-9)
    else:
        assert shares[1] > shares[2] > shares[0]
    found = model.inspect()
    assert [column.importance for column in found.columns.values()] == pytest.approx(shares)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["columns"][1]["kind"] == kind
    assert f"strong: {kind}" in str(found)


def test_importance_is_mutual_information():
    random, y = np.random.default_rng(0), np.arange(30000) % 6
    table = pd.DataFrame({f"c{n}": (y + random.integers(n, size=len(y))) % 9 for n in (2, 4, 8)})
    gains = [mutual_info_score(y, table[name]) for name in table]
    table["x"] = random.normal(2.0 * (y % 2))

    def density(x):
        return stats.norm.pdf(x, [0, 2]).mean()

    entropy = integrate.quad(lambda x: -density(x) * np.log(density(x)), -8, 10)[0]
    gains.append(entropy - stats.norm.entropy())
    kinds = dict.fromkeys(["c2", "c4", "c8"], "categorical")
    shares = NaiveBayes(alpha=0, columns=kinds).fit(table, y).feature_importances_
    assert shares == pytest.approx(np.array(gains) / sum(gains), abs=0.005)


def test_the_importance_of_a_bernoulli_column_counts_its_absence():
    random, y = np.random.default_rng(0), np.arange(20000) % 5
    X = random.random((20000, 2)) < np.column_stack([0.99 - 0.02 * y, 0.4 + 0.03 * y])
    gains = np.array([mutual_info_score(y, column) for column in X.T])
    shares = NaiveBayes(alpha=0, columns="bernoulli").fit(X * 1.0, y).feature_importances_
    assert shares == pytest.approx(gains / gains.sum())


def test_a_sparse_matrix_has_an_importance_for_each_column():
    random, y = np.random.default_rng(0), np.arange(600) % 30
    X = random.poisson(0.2, (600, 50))
    X[:, 7] += 5 * (y < 10)
    model = NaiveBayes().fit(sparse.csr_array(X), y)
    assert model.feature_importances_.shape == (50,) and model.feature_importances_.argmax() == 7
    assert model.inspect()["counts"].words[0][0].word == "x7"


def test_a_model_with_no_evidence_has_no_importances():
    model = NaiveBayes().fit(*people(30)[:1], ["only"] * 30)
    assert not model.feature_importances_.any()
    assert "30 rows of 1 class" in str(model.inspect())
    with pytest.raises(BayesicError, match="top is 0"):
        model.inspect(0)


@pytest.mark.parametrize("kind", ["multinomial", "presence"])
def test_vectors_match_scikit_learn(kind):
    texts, y = reviews(200)
    model = NaiveBayes(textbook=True, columns=kind, ngrams=2).fit(texts[:150], y[:150])
    names = model.get_feature_names_out()
    reference = CountVectorizer(ngram_range=(1, 2), binary=kind == "presence").fit(texts[:150])
    assert sorted(names) == reference.get_feature_names_out().tolist()
    expected = reference.transform(texts)[:, [reference.vocabulary_[name] for name in names]]
    assert (model.vectorize(texts) != expected).nnz == 0
    assert model.vectorize([]).shape == (0, len(names))


def test_vectors_follow_the_vocabulary_not_its_history():
    model = NaiveBayes(textbook=True).fit(POSTS.text[::-1], POSTS.label[::-1])
    before = model.get_feature_names_out().tolist()
    assert before == sorted(set(" ".join(POSTS.text).lower().split()))
    assert model.partial_fit(["aardvark"], ["normal"]).get_feature_names_out()[0] == "aardvark"
    assert model.forget(["aardvark"], ["normal"]).get_feature_names_out().tolist() == before
    assert model.vectorize(["aardvark ate", None]).toarray().sum(1).tolist() == [1, 0]


def test_vectors_name_their_column_and_need_a_text():
    table = pd.DataFrame({"title": ["a b", "b c"], "size": [1.0, 2.0], "body": ["c d", "d d"]})
    kinds = dict.fromkeys(["title", "body"], "multinomial")
    model = NaiveBayes(textbook=True, columns=kinds).fit(table, [0, 1])
    assert model.get_feature_names_out()[2:].tolist() == ["title: c", "body: c", "body: d"]
    assert model.vectorize(table).toarray().tolist() == [[1, 1, 0, 1, 1], [0, 1, 1, 0, 2]]
    with pytest.raises(BayesicError, match="no text column"):
        NaiveBayes().fit(table[["size"]], [0, 1]).vectorize(table)
