"""The classic exercises give the figures worked out by hand, and the likelihoods SciPy's."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import bayesic
from bayesic import NaiveBayes

EXAMPLES = Path(__file__).parents[1] / "examples"
BUILDER = [{"symptom": "sneezing", "occupation": "builder"}]


def table(name):
    return bayesic.read(EXAMPLES / "data" / f"{name}.csv")


@pytest.mark.parametrize(
    ("smoothing", "ddof", "good", "bad"),
    [
        (0, 0, 0.0445523103, 4.36587668e-5),
        (0, 1, 0.0523787189, 6.85842403e-5),
        (1, 0, 0.0218012464, 4.91583402e-5),
        (1, 1, 0.0256310245, 7.72236062e-5),
    ],
)
def test_watermelons(smoothing, ddof, good, bad):
    model = NaiveBayes(textbook=True, alpha=smoothing, prior_alpha=smoothing, ddof=ddof)
    joint = model.fit(table("watermelon"), "好瓜").predict_joint_log_proba(table("watermelon"))
    assert model.classes_.tolist() == ["否", "是"]
    assert_allclose(np.exp(joint[0]), [bad, good], rtol=1e-8)


def test_patients_by_maximum_likelihood():
    model = NaiveBayes(textbook=True, alpha=0).fit(table("patients"), "diagnosis")
    assert model.classes_.tolist() == ["allergy", "cold", "concussion"]
    assert_allclose(np.exp(model.predict_joint_log_proba(BUILDER)), [[0, 1 / 9, 0]])
    assert model.predict_proba(BUILDER).tolist() == [[0, 1, 0]]


def test_patients_with_smoothing():
    model = NaiveBayes(textbook=True, prior_alpha=1).fit(table("patients"), "diagnosis")
    assert_allclose(model.predict_proba(BUILDER), [[0.221782, 0.570297, 0.207921]], atol=5e-7)


def test_posts_whose_unknown_words_give_no_evidence():
    model = NaiveBayes(textbook=True).fit(table("posts"), "label")
    abusive = model.predict_proba(["love my dalmation", "stupid garbage", "stupid new garbage"])
    assert_allclose(abusive[:, 0], [1 - 0.923580, 0.906064, 0.906064], atol=5e-7)


@pytest.fixture
def run(monkeypatch, capsys):
    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("watermelons.py", "6 true and 3 false positives, 6 true and 2 false negatives"),
        ("patients.py", "cold, with probability 0.5703"),
        ("posts.py", "love my dalmation: normal, 0.923580"),
        ("iris.py", "Accuracy: 0.946667"),
        ("counts.py", "Row 2 is of class 3"),
    ],
)
def test_scripts(run, script, line):
    assert line in run(script)


def test_the_mail_script_on_mails_that_are_easy_to_tell_apart(run, tmp_path):
    for label, text in {"ham": "See you at lunch", "spam": "Cheap pills for you"}.items():
        (tmp_path / label).mkdir()
        for n in range(12):
            (tmp_path / label / f"{n}.txt").write_text(f"{text}, number {n}.")
    assert run("fifty_mails.py", tmp_path) == "Mean error: 0.0%\n"


def test_the_feed_script_finds_the_word_that_marks_each_feed(run, tmp_path):
    common = " ".join(f"word{n}" for n in range(30))
    for topic in ("cricket", "opera"):
        items = "".join(f"<item><title>{common} {topic} {n}</title></item>" for n in range(25))
        (tmp_path / f"{topic[0]}.rss").write_text(
            f"<rss version='2.0'><channel>{items}</channel></rss>"
        )
    _, first, second = run("two_feeds.py", tmp_path / "c.rss", tmp_path / "o.rss").split(
        "Words that"
    )
    assert "cricket" in first
    assert "opera" in second


def joint_of(kind, x, y, weight, asked, **settings):
    model = NaiveBayes(textbook=True, columns=kind, class_prior="uniform", **settings)
    return model.fit(x[:, None], y, weight).predict_joint_log_proba(asked[:, None]) - np.log(0.5)


@given(seed=st.integers(0, 999), alpha=st.sampled_from([0, 0.5, 1]))
def test_poisson_matches_scipy(seed, alpha):
    rng, y = np.random.default_rng(seed), np.arange(20) % 2
    x, weight, asked = rng.poisson(3 + 4 * y), rng.uniform(0.5, 2, 20), np.array([0, 1, 7, 300])
    rates = (np.bincount(y, weight * x) + alpha) / (np.bincount(y, weight) + alpha)
    found = joint_of("poisson", x, y, weight, asked, alpha=alpha)
    assert_allclose(found, stats.poisson.logpmf(asked[:, None], rates), rtol=1e-11)


@given(seed=st.integers(0, 999), n_rows=st.integers(2, 20))
def test_student_t_matches_scipy_after_updating_the_prior_row_by_row(seed, n_rows):
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    x, asked = rng.normal(5 * y, 1 + y), rng.normal(0, 30, 4)
    found = joint_of("student_t", x, y, None, asked)
    for c in (0, 1):
        centre, rows, scatter, freedom = x.mean(), 0.01, x.var(), 1
        for value in x[y == c]:
            scatter += rows / (rows + 1) * (value - centre) ** 2
            centre, rows, freedom = centre + (value - centre) / (rows + 1), rows + 1, freedom + 1
        scale = np.sqrt(scatter / freedom * (1 + 1 / rows))
        assert_allclose(found[:, c], stats.t.logpdf(asked, freedom, centre, scale), rtol=1e-10)
