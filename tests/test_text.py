"""The tokenizer and vocabularies, against plain Python."""

import re
import unicodedata
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from bayesic import NaiveBayes, load
from bayesic.text.keys import KeyTable
from bayesic.text.strings import Strings
from bayesic.text.tokenizer import tokenize
from bayesic.text.vocabulary import Vocabulary


def tokens(*texts):
    found, offsets = tokenize(Strings.of(texts))
    return [found.decode()[start:stop] for start, stop in pairwise(offsets)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("今天天气很好", list("今天天气很好")),
        ("ภาษา", list("ภาษา")),
        ("café cafe\u0301", ["café", "café"]),
        ("ＦＲＥＥ free", ["free", "free"]),
        ("Straße ΟΔΟΣ Привет", ["strasse", "οδοσ", "привет"]),
        ("Don’t 'quote'", ["don't", "'", "quote", "'"]),
        ("win£5!!❤️", ["win", "£", "5", "!", "!", "❤"]),
        ("soft\u00adware\u00a0x\0y", ["software", "x", "y"]),
        ("ｶﾞ 한국어 \u1112\u1161\u11ab", ["ガ", "한국어", "한"]),
    ],
)
def test_tokens(text, expected):
    assert tokens(text) == [expected]


@settings(max_examples=150)
@given(st.lists(st.text("abZ9_'' .,\n\téЖ\u0301", max_size=200), max_size=4))
def test_tokens_match_a_regular_expression(texts):
    letter = r"[\w\u0301]"
    pattern = re.compile(rf"{letter}+(?:'{letter}+)*|\S")
    assert tokens(*texts) == [
        pattern.findall(unicodedata.normalize("NFKC", t).casefold()) for t in texts
    ]


@settings(max_examples=150)
@given(st.text(max_size=30))
def test_equivalent_spellings_give_the_same_tokens(text):
    assert (
        tokens(text)
        == tokens(unicodedata.normalize("NFD", text))
        == tokens(unicodedata.normalize("NFKC", text))
    )


@given(
    st.lists(
        st.builds(lambda n, end: "x" * n + end, st.integers(0, 40), st.text("a\0é", max_size=2)),
        max_size=300,
    )
)
def test_vocabulary_is_a_dict(words):
    expected = {word: i for i, word in enumerate(dict.fromkeys(words))}
    vocabulary = Vocabulary()
    assert vocabulary.ids(Strings.of(words), grow=True).tolist() == [expected[w] for w in words]
    assert vocabulary.strings.decode() == list(expected)
    assert vocabulary.ids(Strings.of(["y"])).tolist() == [-1]


def test_key_table_grows():
    keys = np.random.default_rng(0).integers(0, 200_000, 400_000).astype(np.uint64) << np.uint64(30)
    table = KeyTable()
    ids = table.ids(keys, grow=True)
    assert (table.keys[ids] == keys).all()
    assert table.size == len(np.unique(keys))


@pytest.mark.parametrize("n_classes", [2, 9, 70])
@pytest.mark.parametrize("ngrams", [1, 2, 3])
@pytest.mark.parametrize("kind", ["multinomial", "presence"])
def test_the_textbook_model_matches_scikit_learn(kind, ngrams, n_classes):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{i}" for i in rng.zipf(1.3, n) % 900) for n in rng.integers(0, 60, 3000)]
    y = rng.integers(0, n_classes, 2500)
    options = {"stop_words": ["w1", "W20"], "min_token_length": 3} if ngrams == 2 else {}
    ours = NaiveBayes(textbook=True, columns=kind, ngrams=ngrams, **options).fit(texts[:2500], y)
    vectorizer = CountVectorizer(ngram_range=(1, ngrams), binary=kind == "presence")
    if options:
        vectorizer.set_params(stop_words=["w20"], token_pattern=r"\w{3,}")
    theirs = MultinomialNB().fit(vectorizer.fit_transform(texts[:2500]), y)
    # One row is scored from the raw counts, and many from a table of all features.
    for asked in (texts[-1:], texts):
        expected = theirs.predict_joint_log_proba(vectorizer.transform(asked))
        np.testing.assert_allclose(ours.predict_joint_log_proba(asked), expected, rtol=1e-11)


@pytest.mark.parametrize("textbook", [True, False])
def test_a_stop_word_of_several_tokens_is_dropped_where_it_is_whole(textbook, tmp_path):
    texts, y = ["我们去为什么", "他们为我", "们 in New York", "new 什么的 york"], [0, 1, 0, 1]
    left = ["去", "他们为我", "们 in", "new 什么 york"]
    stop_words = ["我们", "为什么", "的", "New York", ""]
    NaiveBayes(textbook=textbook, stop_words=stop_words).fit(texts, y).save(tmp_path / "m")
    dropped, removed = load(tmp_path / "m"), NaiveBayes(textbook=textbook).fit(left, y)
    np.testing.assert_allclose(
        dropped.predict_proba([*texts, ""]), removed.predict_proba([*left, ""])
    )


def test_drop_frequent_equals_removing_the_words():
    texts, y = ["the cat the of", "of the dog", "the bird of cat"], [0, 1, 1]
    dropped = NaiveBayes(textbook=True, drop_frequent=2).fit(texts, y)
    removed = NaiveBayes(textbook=True).fit(["cat", "dog", "bird cat"], y)
    np.testing.assert_allclose(dropped.predict_proba(texts), removed.predict_proba(texts))
