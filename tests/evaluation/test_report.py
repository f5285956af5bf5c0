import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bayesic.evaluation
from bayesic import NaiveBayes, evaluate
from bayesic.cli.app import run

ATTACK = "\"><script>alert(1)</script><img src='x'>$\\x$"
STARTS = np.datetime64("2024-01-01")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


def noisy(n=80, n_classes=2):
    random = np.random.default_rng(0)
    y = np.arange(n) % n_classes
    seen = np.where(random.random(n) < 0.2, random.integers(n_classes, size=n), y)
    columns = {
        "text": [f"some words w{c} and n{random.integers(9)} more" for c in seen],
        "kind": [f"k{c}" for c in seen],
        "size": random.normal(seen, 0.5),
    }
    return pd.DataFrame(columns), y


def report(result, tmp_path, **options):
    result.report(tmp_path / "report.html", **options)
    return (tmp_path / "report.html").read_text("utf-8")


def test_users_text_stays_text_and_nothing_is_requested(tmp_path):
    X, y = noisy()
    X = X.assign(text=X.text + ATTACK, kind=X.kind + ATTACK).add_suffix(ATTACK)
    result = evaluate(NaiveBayes(), X, np.array(["好瓜", ATTACK])[y], folds=3)
    html = report(result, tmp_path, title=ATTACK)
    for page in Page(html), Page(result._repr_html_()):
        assert not {"script", "img", "iframe", "object", "image", "a"} & set(page.tags)
        assert "<script>alert(1)</script>" in page.text and "好瓜" in page.text
        for name, value in page.attributes:
            assert not name.startswith("on")
            assert not name.endswith(("href", "src")) or value.startswith(("#", "data:"))
    assert f"size{ATTACK}" in Page(html).text and Page(html).tags.count("svg") == 4
    assert "default-src 'none'" in html and "@import" not in html
    assert html.count("url(") == html.count("url(#")


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({"textbook": True}, "loo"),
        ({"textbook": True}, "bootstrap"),
        ({}, "kfold"),
        ({}, "loo"),
        ({"refine": True}, "holdout"),
    ],
)
def test_evidence_comes_from_the_model_that_made_the_mistake(options, method):
    result = evaluate(NaiveBayes(**options), *noisy(), method=method)
    explanations = result.explain_mistakes()
    assert len(explanations) == len(result.mistakes) > 2
    # Approximate leave-one-out scores with a prior and bins that differ a little.
    tolerance = 0.05 if result.approximate else 1e-7
    for mistake, explanation in zip(result.mistakes, explanations, strict=True):
        assert explanation.row == mistake.row
        found = explanation.probabilities[mistake.prediction]
        assert found == pytest.approx(mistake.probability, abs=tolerance)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda X: sparse.csr_array(pd.get_dummies(X.kind).to_numpy(float)), "Telling words"),
        (lambda X: X.text.str.split().tolist(), "w1"),
        (lambda X: X[["size"]].to_numpy(), "x0"),
        (lambda X: X[["kind"]].assign(empty=np.nan, same=1e18), "No values"),
        (lambda X: pd.DataFrame({"day": STARTS + (X["size"] * 90).to_numpy(int)}), "2024-"),
    ],
    ids=["sparse", "tokens", "array", "degenerate", "dates"],
)
@pytest.mark.parametrize("n_classes", [2, 30])
def test_any_input_gets_a_report(make, expected, n_classes, tmp_path):
    X, y = noisy(120, n_classes)
    result = evaluate(NaiveBayes(textbook=True), make(X), y, folds=2)
    assert expected in Page(report(result, tmp_path)).text


def test_a_report_on_labels_that_the_model_never_learned(tmp_path):
    X, y = noisy()
    model = NaiveBayes().fit(X, y)
    y[0] = 5
    assert "no row with this label" in report(evaluate(model, X[:30], y[:30]), tmp_path)


def test_without_matplotlib_the_command_says_how_to_get_it(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "bayesic.evaluation.plots", raising=False)
    monkeypatch.delitem(sys.modules, "bayesic.evaluation.report", raising=False)
    monkeypatch.delattr(bayesic.evaluation, "plots", raising=False)
    assert run(["evaluate", "examples/data/posts.csv", "--report", str(tmp_path / "r.html")]) == 1
    assert 'pip install ".[plot]"' in capsys.readouterr().err
