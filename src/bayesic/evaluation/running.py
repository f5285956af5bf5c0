"""`evaluate`: read the rows, choose a method, and run it."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from typing import Any

import numpy as np

from bayesic.display import counted
from bayesic.evaluation.learners import Training
from bayesic.evaluation.methods import (
    MOST_REFITS,
    LeaveOneOut,
    Method,
    Progress,
    Resampling,
    Testing,
)
from bayesic.evaluation.result import Evaluation
from bayesic.evaluation.rows import StoredRows
from bayesic.evaluation.splits import Plan
from bayesic.messages import BayesicError, log
from bayesic.model import file, labels
from bayesic.model.data import Data
from bayesic.model.model import Model
from bayesic.model.settings import Settings
from bayesic.model.tally import tally
from bayesic.sources.contract import Source
from bayesic.sources.raw import listed


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    method: str | None = None,
    folds: int | None = None,
    test_size: float | None = None,
    repeats: int | None = None,
    random_state: int | None = None,
) -> Evaluation:
    """Measure a model on rows that it has not learned. The model itself is not changed.

    Parameters
    ----------
    model : NaiveBayes, or the path of a saved one
    X, y : as for `NaiveBayes.fit`
    method : "kfold", "holdout", "bootstrap", "loo" or "test"
        "test" scores a trained model as it is, and is the default for one. The others train on
        parts of the rows with the model's settings; "kfold" is the default.
    folds : int
        For "kfold". 10 by default.
    test_size : float or int
        For "holdout": the fraction or the number of rows held out. 0.2 by default.
    repeats : int
        By default 1 for "kfold", 10 for "holdout" and 20 for "bootstrap".
    random_state : int
        Seeds the splits. By default, the model's own.
    """
    settings, trained = _taken_apart(model)
    if trained and (method, folds, test_size, repeats) == (None,) * 4:
        method = "test"
    seed = settings.random_state if random_state is None else random_state
    plan = Plan.checked(method, seed, folds=folds, test_size=test_size, repeats=repeats)
    if plan.method != "test":
        return resample(settings, Data(X, y), plan)
    if trained is None:
        raise BayesicError("The method test needs a trained model. Fit it, or use another method.")
    return score_trained(trained, Data(X, y))


def _taken_apart(model: Any) -> tuple[Settings, Model | None]:
    if isinstance(model, str | os.PathLike):
        loaded = file.load(model)
        return loaded.settings, loaded
    if isinstance(model, type) or not hasattr(model, "_settings"):
        raise BayesicError(
            f"evaluate takes a bayesic.NaiveBayes() or the path of a saved one, not {model!r:.60}."
        )
    return model._settings(), model._fitted if model.__sklearn_is_fitted__() else None


def resample(
    settings: Settings, data: Data, plan: Plan, progress: Progress = lambda done: None
) -> Evaluation:
    """Train on parts of the rows, and score the others."""
    if plan.method == "loo" and settings.refine:
        raise BayesicError(
            "A refined model cannot leave one row out: its weights are fitted to all rows "
            "together. Use the method kfold, holdout or bootstrap."
        )
    subtracts = not (settings.refine or settings.bounded)
    rows = StoredRows(
        *data.settle(settings), isinstance(data.X, Source), settings if subtracts else None
    )
    if len(rows.classes) < 2:
        raise BayesicError(
            f"All rows have the label {listed(labels.spelled(rows.classes))}, so there is "
            "nothing to tell apart. Give rows of two classes or more."
        )
    if plan.folds > rows.n_rows:
        log.warning(f"There are only {rows.n_rows} rows, so there are {rows.n_rows} folds.")
        plan = replace(plan, folds=rows.n_rows)
    if plan.method == "loo" and not subtracts:
        if rows.n_rows > MOST_REFITS:
            raise BayesicError(
                "With min_count or max_features, leave-one-out takes a fit for each row, which is "
                f"limited to {MOST_REFITS:,} rows. Use the method kfold."
            )
        plan = replace(plan, folds=rows.n_rows)
    in_one_pass = plan.method == "loo" and subtracts
    method = (LeaveOneOut if in_one_pass else Resampling)(rows, plan, settings)
    result = _run(method, progress, data.private)
    if plan.method == "loo" and result.accuracy < 1 / len(rows.classes):
        log.warning(
            "The accuracy is below chance. Where columns say little, leaving a row out tips the "
            "counts against its own class; the method kfold does not."
        )
    return result


def score_trained(model: Model, data: Data) -> Evaluation:
    """Score a trained model on labelled rows."""
    batches = data.labelled(model.schema, model.classes)
    rows = StoredRows(model.schema, batches, isinstance(data.X, Source), None)
    places = labels.places(rows.classes, model.classes)
    if (places < 0).all():
        raise BayesicError(
            f"The model knows none of the labels {listed(labels.spelled(rows.classes)[:8])}. Its "
            f"classes are {listed(labels.spelled(model.classes)[:8])}. Is this the right column?"
        )
    alike = np.array_equal(model.statistics.class_weights[places], rows.class_sizes)
    if alike and model.statistics.n_rows == rows.n_rows and _has_learned(model, rows):
        log.warning(
            "These are the rows that the model learned, so the figures flatter it. "
            "Give it other rows, or use the method kfold."
        )
    return _run(
        Testing(rows, Plan("test"), model), lambda done: None, data.private or model.private
    )


def _has_learned(model: Model, rows: StoredRows) -> bool:
    batches = Training(rows, np.ones(rows.n_rows, np.uint8)).labelled(model.schema)
    found = tally(batches, model.schema, model.settings, sampled=False)
    with contextlib.suppress(BayesicError):
        # Rare words are gone from a bounded model, so its texts prove nothing.
        if found and not model.settings.bounded:
            model.statistics.check_holds(found.statistics, "")
            return True
    return False


def _run(method: Method, progress: Progress, private: bool) -> Evaluation:
    method.run(progress)
    if not method.log.n_rows:
        raise BayesicError("No row was left out of any sample. Give more rows of each class.")
    if method.n_unlearned:
        log.warning(
            f"{counted(method.n_unlearned, 'prediction')} could not be right, since the model had "
            "learned no row of the class. They count as mistakes, with probability 0."
        )
    return Evaluation(method, private)
