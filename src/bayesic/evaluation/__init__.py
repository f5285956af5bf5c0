"""How good a model is: resampling, metrics, the report, and the comparison of sources."""

from bayesic.evaluation.comparison import Comparison, compare
from bayesic.evaluation.result import Evaluation
from bayesic.evaluation.running import evaluate

__all__ = ["Comparison", "Evaluation", "compare", "evaluate"]
