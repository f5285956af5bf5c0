"""Naive Bayes for raw text, mail, feeds and mixed tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesic.estimators.classifier import NaiveBayes, load, merge, save
    from bayesic.evaluation import compare, evaluate
    from bayesic.messages import BayesicError
    from bayesic.sources import read

__all__ = ["BayesicError", "NaiveBayes", "compare", "evaluate", "load", "merge", "read", "save"]
__version__ = "0.1.0"

# Names are imported when first used, so that the command starts without scikit-learn.
_HOMES = {
    "BayesicError": "messages",
    "compare": "evaluation",
    "evaluate": "evaluation",
    "read": "sources",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bayesic' has no attribute {name!r}")
    home = import_module(f"bayesic.{_HOMES.get(name, 'estimators.classifier')}")
    return globals().setdefault(name, getattr(home, name))


def __dir__() -> list[str]:
    return __all__
