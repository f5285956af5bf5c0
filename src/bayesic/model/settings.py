"""The choices that a user makes for a model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from bayesic.messages import BayesicError, checked_number

TEXT_KINDS = ("presence", "multinomial", "bernoulli", "complement")
NUMBER_KINDS = ("gaussian", "student_t", "poisson", "binned")
KINDS = (*TEXT_KINDS, "categorical", *NUMBER_KINDS, "ignore")

# For each numeric setting: its type, and its least and greatest value.
_RANGES: dict[str, tuple[type, float, float]] = {
    "alpha": (float, 0, math.inf),
    "prior_alpha": (float, 0, math.inf),
    "ddof": (float, 0, math.inf),
    "ngrams": (int, 1, 8),
    "min_token_length": (int, 1, math.inf),
    "drop_frequent": (int, 0, math.inf),
    "min_count": (int, 1, math.inf),
    "max_features": (int, 1, math.inf),
    "random_state": (int, 0, 2**63),
    "n_jobs": (int, -math.inf, math.inf),
}


@dataclass
class Settings:
    """The parameters of `NaiveBayes`, checked, in forms that JSON can hold."""

    textbook: bool = False
    refine: bool = False
    alpha: float | None = None
    prior_alpha: float = 0.0
    class_prior: Any = None
    ddof: float = 0.0
    columns: Any = None
    ngrams: int | None = None
    min_token_length: int = 1
    stop_words: Any = None
    drop_frequent: int = 0
    min_count: int = 1
    max_features: int | None = None
    random_state: int = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        self.textbook, self.refine = bool(self.textbook), bool(self.refine)
        for field in fields(self):
            if field.name in _RANGES:
                value = getattr(self, field.name)
                if value is not None:
                    value = checked_number(field.name, value, *_RANGES[field.name])
                setattr(self, field.name, field.default if value is None else value)
        if self.refine and not self.tuned:
            raise BayesicError("refine builds on tuning, which textbook and alpha=0 turn off.")
        self.columns = _kinds(self.columns)
        self.stop_words = _stop_words(self.stop_words)
        self.class_prior = _class_prior(self.class_prior)

    @property
    def tuned(self) -> bool:
        """Maximum likelihood gives infinite evidence, which cannot be weighed."""
        return not self.textbook and self.alpha != 0

    @property
    def bounded(self) -> bool:
        """Are rare words thrown away?"""
        return self.min_count > 1 or self.max_features is not None

    def difference(self, other: Settings) -> str | None:
        """The first setting that keeps two models from being merged, in words."""
        for field in fields(self):
            mine, theirs = getattr(self, field.name), getattr(other, field.name)
            if mine != theirs and field.name not in ("columns", "random_state", "n_jobs"):
                return f"{field.name} is {mine!r:.60} in one and {theirs!r:.60} in the other"
        return None


def _kinds(columns: Any) -> Any:
    if columns is None:
        return None
    if not isinstance(columns, str | Mapping):
        raise BayesicError("columns must be one kind, or a dict from column names to kinds.")
    for kind in [columns] if isinstance(columns, str) else columns.values():
        if kind not in KINDS:
            raise BayesicError(f"There is no kind {kind!r}. The kinds are {', '.join(KINDS)}.")
    return columns if isinstance(columns, str) else {str(k): kind for k, kind in columns.items()}


def _stop_words(words: Any) -> list[str] | None:
    if isinstance(words, str):
        if words != "english":
            raise BayesicError(
                f"stop_words is {words!r}, but must be a list of words or 'english'."
            )
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        words = ENGLISH_STOP_WORDS
    return None if words is None else sorted({str(word) for word in words})


def _class_prior(prior: Any) -> Any:
    from bayesic.sources.table import spell

    if prior is None or (isinstance(prior, str) and prior == "uniform"):
        return prior
    named = isinstance(prior, Mapping)
    try:
        shares = [float(share) for share in (prior.values() if named else prior)]
    except (TypeError, ValueError):
        shares = []
    if not shares or min(shares) < 0 or not math.isclose(sum(shares), 1, abs_tol=1e-3):
        raise BayesicError(
            "class_prior must be 'uniform', or shares that sum to 1: a dict by class, "
            "or a list in the order of the sorted classes."
        )
    return dict(zip(map(spell, prior), shares, strict=True)) if named else shares
