"""The other tools, each set up as well as we know how."""

import os
import pickle

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC


def text_pipeline(ngrams=1, **options):
    return make_pipeline(CountVectorizer(ngram_range=(1, ngrams), **options), MultinomialNB())


def tfidf_svm():
    return make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())


def table_pipeline():
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include=np.number)),
        (encoder, make_column_selector(dtype_exclude=np.number)),
    )
    return make_pipeline(columns, GaussianNB())


def boosting(X, y):
    """A fit, with the conversion to categories done beforehand."""
    strings = X.select_dtypes(exclude=np.number).columns
    ready = X.astype(dict.fromkeys(strings, "category"))
    return lambda: HistGradientBoostingClassifier().fit(ready, y)


def fasttext(texts, labels, folder):
    """A fit, with its input file written beforehand."""
    import fasttext

    path = folder / "fasttext.txt"
    lines = (
        f"__label__{y} {' '.join(x.lower().split())}\n" for x, y in zip(texts, labels, strict=True)
    )
    path.write_text("".join(lines), encoding="utf-8")
    options = {"wordNgrams": 2, "dim": 10, "epoch": 5, "thread": 2, "verbose": 0}
    return lambda: fasttext.train_supervised(str(path), **options)


def khiops(X, y):
    from khiops.sklearn import KhiopsClassifier

    return lambda: KhiopsClassifier(n_trees=0).fit(X, y)


def river_text():
    from river import feature_extraction, naive_bayes

    return feature_extraction.BagOfWords(strip_accents=False) | naive_bayes.MultinomialNB()


def calibrated(estimator):
    """The nearest that scikit-learn has to the default model, at its cheapest."""
    if isinstance(estimator, Pipeline):
        return make_pipeline(*estimator[:-1].named_steps.values(), calibrated(estimator[-1]))
    return CalibratedClassifierCV(estimator, method="temperature", cv=2, ensemble=False)


def category_pipeline():
    return make_pipeline(OneHotEncoder(handle_unknown="ignore"), MultinomialNB())


def save(model, path):
    """Pickle, as safely as bayesic saves: written out, put in place, and the name synced."""
    draft = path.with_suffix(".tmp")
    with draft.open("wb") as file:
        pickle.dump(model, file, protocol=5)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
