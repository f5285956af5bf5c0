"""The measures against scikit-learn's and SciPy's, on the same predictions."""

import json

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.datasets import make_classification

from bayesic import NaiveBayes, evaluate


def evaluated(n_classes, **options):
    X, y = make_classification(
        400, 8, n_informative=4, n_classes=n_classes, flip_y=0.1, class_sep=2, random_state=0
    )
    # Repeated columns make some probabilities exactly 0 and 1.
    return evaluate(NaiveBayes(textbook=True), np.tile(X.round(), 9), y, **options)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("method", ["kfold", "bootstrap"])
def test_measures_equal_scikit_learns(n_classes, method):
    result = evaluated(n_classes, method=method)
    _, _, y, predicted, p = result.predictions
    assert result.accuracy == pytest.approx(metrics.accuracy_score(y, predicted))
    assert result.error_rate == pytest.approx(metrics.zero_one_loss(y, predicted))
    assert result.baseline == np.bincount(y).max() / len(y)
    assert (result.confusion_matrix == metrics.confusion_matrix(y, predicted)).all()
    assert result.macro_f1 == pytest.approx(metrics.f1_score(y, predicted, average="macro"))
    assert result.log_loss == pytest.approx(metrics.log_loss(y, p))
    area = metrics.roc_auc_score(y, p[:, 1] if n_classes == 2 else p, multi_class="ovr")
    assert result.roc_auc == pytest.approx(area)

    found = np.array(list(result.per_class.values()))
    tn, fp, fn, tp = metrics.multilabel_confusion_matrix(y, predicted).reshape(-1, 4).T
    *shares, rows = metrics.precision_recall_fscore_support(y, predicted, average=None)
    np.testing.assert_allclose(found.T[1:9], [rows, tp, fp, tn, fn, *shares])

    precision, recall, _ = metrics.precision_recall_curve(y == 1, p[:, 1])
    curve = result.curve(1)
    np.testing.assert_allclose([curve.precision, curve.recall], [precision[::-1], recall[::-1]])

    right, sure = calibration_curve(y == predicted, p.max(1), n_bins=10, strategy="uniform")
    sizes = np.histogram(p.max(1), 10, (0, 1))[0]
    gap = np.average(np.abs(right - sure), weights=sizes[sizes > 0])
    assert result.calibration_error == pytest.approx(gap)


def test_the_interval_is_wilsons_and_repeats_do_not_shrink_it():
    once, often = evaluated(2), evaluated(2, test_size=0.5, repeats=40)
    expected = binomtest(round(once.accuracy * 400), 400).proportion_ci(method="wilson")
    assert once.accuracy_interval == pytest.approx(tuple(expected))
    assert 0.95 < np.ptp(often.accuracy_interval) / np.ptp(once.accuracy_interval) < 1.15


def test_mistakes_lead_with_a_wrong_label():
    texts = ["good fine"] * 20 + ["bad poor"] * 20 + ["bad poor bad poor", "good bad bad"]
    labels = ["yes"] * 20 + ["no"] * 20 + ["yes", "yes"]
    first, second = evaluate(NaiveBayes(textbook=True), texts, labels, repeats=3).mistakes
    assert first[:4] == (40, "row 40", "yes", "no")
    assert first.cells == {"text": "bad poor bad poor"}
    assert second.row == 41 and second.probability < first.probability


def test_a_result_is_plain_json():
    result = evaluated(5)
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert found["accuracy"] == result.accuracy
    assert found["per_class"][3]["recall"] == result.per_class[3].recall
