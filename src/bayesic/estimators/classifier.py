"""`NaiveBayes`: the model as a scikit-learn classifier."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from bayesic.arrays import Array
from bayesic.messages import BayesicError
from bayesic.model import file, labels, scores
from bayesic.model.data import Data
from bayesic.model.model import REFINED, Model
from bayesic.model.settings import Settings
from bayesic.sources.frames import is_dask

if TYPE_CHECKING:
    from bayesic.model.explain.explanation import Explanations
    from bayesic.model.explain.inspection import Inspection
    from bayesic.model.file import PathLike


class _Unavailable(BayesicError, AttributeError):
    pass


class _unless_refined:
    """Hides a method from a refined model, as scikit-learn expects, and says why."""

    def __init__(self, method: Any) -> None:
        self.method = method

    def __get__(self, estimator: Any, owner: Any = None) -> Any:
        if estimator is not None and estimator.refine:
            raise _Unavailable(REFINED.format("learn more"))
        return self.method.__get__(estimator, owner)


class NaiveBayes(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Naive Bayes for any mix of text, categories and numbers.

    `X` is a list of texts, token lists, rows or dicts; a pandas, Polars, Arrow or Dask table; an
    array; a sparse matrix; or a source from `bayesic.read`. `y` is the labels, or the name of
    their column in `X`.

    Parameters
    ----------
    textbook : bool
        No tuning, and the classic defaults: Gaussian numbers, counted words, `alpha=1`.
    refine : bool
        Make further passes over the rows for more accuracy. The model then cannot learn more,
        forget or merge.
    alpha : float, optional
        Smoothing of counts. 0 is maximum likelihood, which is not tuned.
    prior_alpha : float
        Smoothing of the class prior.
    class_prior : "uniform", dict or list, optional
        The classes' shares, in place of the counted ones.
    ddof : float
        A Gaussian's variance is divided by the number of rows less this.
    columns : str or dict, optional
        The kind of all columns, or of some by name or position: "presence", "multinomial",
        "bernoulli", "complement", "categorical", "gaussian", "student_t", "poisson", "binned"
        or "ignore".
    ngrams : int, optional
        The longest run of words that is a feature: 2 is words and pairs.
    min_token_length : int
        Shorter tokens are dropped.
    stop_words : list or "english", optional
        Tokens to drop.
    drop_frequent : int
        How many of the commonest words give no evidence.
    min_count, max_features : int
        Keep only words and pairs counted this often, and at most this many in a column.
    random_state : int
        Seeds the sample of rows that tuning uses.
    n_jobs : int, optional
        Threads to use. By default, all cores.
    """

    def __init__(
        self,
        *,
        textbook: bool = False,
        refine: bool = False,
        alpha: float | None = None,
        prior_alpha: float = 0.0,
        class_prior: Any = None,
        ddof: float = 0.0,
        columns: str | Mapping[Any, str] | None = None,
        ngrams: int | None = None,
        min_token_length: int = 1,
        stop_words: Iterable[str] | None = None,
        drop_frequent: int = 0,
        min_count: int = 1,
        max_features: int | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.textbook = textbook
        self.refine = refine
        self.alpha = alpha
        self.prior_alpha = prior_alpha
        self.class_prior = class_prior
        self.ddof = ddof
        self.columns = columns
        self.ngrams = ngrams
        self.min_token_length = min_token_length
        self.stop_words = stop_words
        self.drop_frequent = drop_frequent
        self.min_count = min_count
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def set_params(self, **params: Any) -> Self:
        """Parameters take effect at the next `fit`."""
        if "_model" in self.__dict__:
            self._reset = True
        return cast(Self, super().set_params(**params))

    def _settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in Settings.__dataclass_fields__})

    @classmethod
    def _of(cls, model: Model) -> Self:
        estimator = cls(**vars(model.settings))
        estimator._model = model
        return estimator

    @property
    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                "This NaiveBayes holds no rows yet. Call fit or partial_fit first."
            )
        return self._model

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__ and not self._model.is_empty

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @property
    def classes_(self) -> Array:
        """The labels, sorted, in the order of the columns of probabilities."""
        return self._fitted.classes

    @property
    def class_count_(self) -> Array:
        return self._fitted.statistics.class_weights.copy()

    @property
    def n_features_in_(self) -> int:
        return self._fitted.schema.width

    @property
    def feature_names_in_(self) -> Array:
        if not self._fitted.schema.named:
            raise AttributeError("The model learned from columns without names.")
        return np.array(self._model.schema.names, object)

    @property
    def kinds_(self) -> dict[str, str]:
        """Each column's kind."""
        return {column.name: column.kind for column in self._fitted.schema.columns}

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from these rows alone. A weight counts like that many copies of its row."""
        model = Model(self._settings())
        if is_dask(X):
            from bayesic.model import cluster

            cluster.fit_frame(model, X, y, sample_weight)
        else:
            model.fit(_data(X, y, sample_weight))
        self._model = model
        return self

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn more rows, with any new words, categories and classes. `classes` is not needed."""
        model = self.__dict__.get("_model") or Model(self._settings())
        model.refuse_mail()
        if self.__dict__.get("_reset") and (change := model.settings.difference(self._settings())):
            raise BayesicError(f"The model and its new parameters differ: {change}. Call fit.")
        model.learn(_data(X, y, sample_weight))
        model.note_tuning(rows_per_class=30)  # before that, a mix of all classes may yet come
        self._model = model
        return self

    if not TYPE_CHECKING:
        partial_fit = _unless_refined(partial_fit)

    def forget(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take back rows that were learned, with the same labels and weights."""
        self._fitted.refuse_mail()
        self._fitted.forget(_data(X, y, sample_weight))
        return self

    def tune(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the tuning afresh, on some or all of the rows that were learned."""
        self._fitted.tune(_data(X, y, sample_weight))
        return self

    def _scores(self, X: Any, then: Callable[[Array], Array] | None, joint: bool = False) -> Array:
        model = self._fitted
        if is_dask(X):
            from bayesic.model import cluster

            return cast(Array, cluster.score_frame(model, X, then, joint))
        parts = [model.scores(b.table, then, joint) for b in model.unlabelled(Data(X))]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([np.zeros((0, len(model.classes))), *parts])

    def predict(self, X: Any) -> Array:
        """Each row's likeliest label."""
        if is_dask(X):
            from bayesic.model import cluster

            return cast(Array, cluster.predict_frame(self._fitted, X))
        return self.classes_[self._scores(X, None).argmax(1)]  # type: ignore[no-any-return, unused-ignore]

    def predict_proba(self, X: Any) -> Array:
        """Shape (n_rows, n_classes)."""
        return self._scores(X, scores.to_probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        return self._scores(X, scores.to_log_probabilities)

    def predict_joint_log_proba(self, X: Any) -> Array:
        """The scores before they are normalised: log P(row, class) for a textbook model."""
        return self._scores(X, None, joint=True)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of labelled rows that are predicted right."""
        model, right, total = self._fitted, 0.0, 0.0
        for batch in _data(X, y, sample_weight).labelled(model.schema, model.classes):
            truth = labels.places(batch.classes, model.classes)[batch.y]
            right += batch.weight @ (model.scores(batch.table).argmax(1) == truth)
            total += batch.weight.sum()
        return float(right / total)

    def explain(self, X: Any) -> Explanations:
        """For each row, the prior and each word's or cell's evidence, which add up to its score."""
        from bayesic.model.explain.explanation import explain

        return explain(self._fitted, Data(X))

    def inspect(self, top: int = 10) -> Inspection:
        """Classes, priors, tuning, and each column's kind, table or `top` most telling words."""
        from bayesic.model.explain.inspection import inspect

        return inspect(self._fitted, top)

    def vectorize(self, X: Any) -> Any:
        """Texts as a sparse matrix of counts or presence; see `get_feature_names_out`."""
        from bayesic.model.explain.vectors import vectorize

        return vectorize(self._fitted, Data(X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The words and pairs that are the columns of `vectorize`."""
        from bayesic.model.explain.vectors import feature_names

        return feature_names(self._fitted)

    @property
    def feature_importances_(self) -> Array:
        """Each input column's share of the evidence."""
        model = self._fitted
        from bayesic.model.explain.importance import importances

        return importances(model)

    def save(self, path: PathLike) -> None:
        """Write the model to a file, which is replaced in one step or not at all."""
        file.save(self.__dict__.get("_model") or Model(self._settings()), path)


def _data(X: Any, y: Any, sample_weight: Any) -> Data:
    if getattr(y, "shape", ())[1:] == (1,):
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
            DataConversionWarning,
            stacklevel=3,
        )
        y = np.asarray(y).ravel()
    return Data(X, y, sample_weight)


def save(model: NaiveBayes, path: PathLike) -> None:
    """The same as `model.save(path)`."""
    model.save(path)


def load(path: PathLike) -> NaiveBayes:
    """Read a model that `save` or the command wrote. The file is data: no code in it is run."""
    return NaiveBayes._of(file.load(path))


def merge(models: Iterable[NaiveBayes | PathLike]) -> NaiveBayes:
    """A new model that has learned the rows of all these models, or model files."""
    parts = [model if isinstance(model, NaiveBayes) else load(model) for model in models]
    merged = Model.merged(
        [part.__dict__.get("_model") or Model(part._settings()) for part in parts]
    )
    merged.note_tuning()
    return NaiveBayes._of(merged)
