"""Seeded data of every kind, and a model's statistics in a form that can be compared."""

import numpy as np
import pandas as pd

from bayesic.families.binned import Binned
from bayesic.families.counts import Counts

WORDS = np.array([f"w{i}" for i in range(40)] + ["好", "é", "!", "a-very-long-token" * 2])
# Each is a kind, and the column of `table` that it models.
FAMILIES = [
    *((kind, "text") for kind in ("presence", "multinomial", "bernoulli", "complement")),
    *((kind, "count") for kind in ("multinomial", "bernoulli", "complement", "poisson")),
    *((kind, "number") for kind in ("gaussian", "student_t", "binned")),
    ("categorical", "colour"),
]


def table(seed, n_rows=60, n_classes=3):
    """A table whose columns all say something about the labels, with some missing cells."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    sizes = rng.integers(0, 9, n_rows)
    texts = [
        " ".join(WORDS[(rng.zipf(1.4, n) + 5 * c) % len(WORDS)])
        for n, c in zip(sizes, y, strict=True)
    ]
    X = pd.DataFrame(
        {
            "text": texts,
            "count": rng.poisson(1 + y).astype(float),
            "number": rng.normal(y, 1 + y / 2),
            "colour": [f"c{value}" for value in rng.poisson(1 + y)],
        }
    )
    return X.mask(rng.random(X.shape) < 0.1), y


def counted(estimator):
    """Every statistic by name, whatever order its words and values were met in."""
    statistics = estimator._fitted.statistics
    labels = statistics.classes.tolist()
    found = {("rows", c): n for c, n in zip(labels, statistics.class_weights, strict=True)}
    for family in statistics.families:
        if isinstance(family, Counts):
            for order, counts in enumerate(family.tables):
                features, classes, values = counts.cells()
                names = family.features.names(order, features)
                for name, c, n in zip(names, classes, values, strict=True):
                    found[family.names[0], order, name, labels[c]] = n
        elif isinstance(family, Binned):
            cells = family.state()
            names, bits = np.repeat(family.names, cells["sizes"]), cells["values"].view(np.uint64)
            for name, key, c, n in zip(names, bits, cells["classes"], cells["counts"], strict=True):
                found[name, int(key), labels[c]] = n
        else:
            for (part, c, j), value in np.ndenumerate(np.array(family.summary()[0])):
                found[family.names[j], part, labels[c]] = value
    return found
