"""scikit-learn's five Naive Bayes classes, faster. Changing the import is the whole migration."""

from bayesic.estimators.categorical_nb import CategoricalNB
from bayesic.estimators.count_nb import BernoulliNB, ComplementNB, MultinomialNB
from bayesic.estimators.gaussian_nb import GaussianNB

__all__ = ["BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB"]
