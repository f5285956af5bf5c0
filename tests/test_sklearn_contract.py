"""All six estimators keep scikit-learn's contract."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Binarizer, KBinsDiscretizer
from sklearn.utils.estimator_checks import check_estimator

from bayesic import NaiveBayes, naive_bayes

DROP_INS = [getattr(naive_bayes, name)() for name in naive_bayes.__all__]
ESTIMATORS = [*DROP_INS, NaiveBayes(), NaiveBayes(textbook=True), NaiveBayes(refine=True)]
X, y = load_iris(return_X_y=True)


def pipeline(model):
    bins = KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform")
    return Pipeline([("bins", bins), ("model", clone(model))])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_check_estimator(model):
    results = check_estimator(model, on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_grid_search_in_two_processes():
    models = [clone(model) for model in ESTIMATORS]
    search = GridSearchCV(pipeline(models[0]), {"model": models}, cv=2, n_jobs=2).fit(X, y)
    alone = [cross_val_score(pipeline(model), X, y, cv=2).mean() for model in models]
    assert_allclose(search.cv_results_["mean_test_score"], alone)
    assert min(alone) > 0.7


@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_pickle_keeps_what_was_learned_and_clone_does_not(model):
    fitted = clone(model).fit(X, y)
    wanted = fitted.predict_proba(X)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), wanted)
    assert clone(fitted).get_params() == model.get_params()
    assert not hasattr(clone(fitted), "classes_")


@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_weights_are_routed_through_a_pipeline(model):
    weight = np.where(y == 0, 3.0, 1.0)
    with sklearn.config_context(enable_metadata_routing=True):
        asking = clone(model).set_fit_request(sample_weight=True)
        Pipeline([("bits", Binarizer(threshold=2)), ("model", asking)]).fit(
            X, y, sample_weight=weight
        )
    assert_allclose(asking.class_count_, [150, 50, 50])
