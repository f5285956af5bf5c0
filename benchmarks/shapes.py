"""Generated inputs of many shapes. Each function takes a number of rows and returns X and y."""

import numpy as np
import pandas as pd

LATIN = "etaoinshrdlucmfwypvbgk"
CYRILLIC = "оеаинтсрвлкмдпуяыьгзбч"


def texts(n_rows, length=40, n_classes=4, letters=LATIN):
    """Words with a Zipf distribution that shifts with the class. No letters means Chinese."""
    rng = np.random.default_rng(0)
    if letters:
        spellings = rng.choice(list(letters), (50_000, 12))
        words = ["".join(w[: 2 + int(np.log(i + 1) * 0.7)]) for i, w in enumerate(spellings)]
    else:
        words = [chr(0x4E00 + i) for i in range(5000)]
    y = rng.integers(0, n_classes, n_rows)
    ranks = (len(words) ** rng.random((n_rows, length))).astype(int)
    ranks += y[:, None] * (rng.random(ranks.shape) < 0.2)
    drawn = np.array(words, object)[ranks % len(words)]
    return [(" " if letters else "").join(row) for row in drawn.tolist()], y


def numbers(n_rows, n_columns=50, n_classes=10):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    X = rng.standard_normal((n_rows, n_columns))
    X += rng.normal(0, 0.3, (n_classes, n_columns))[y]
    return X, y


def mixed(n_rows, n_values=8):
    """Six columns of numbers, one with gaps, and six of strings; string labels."""
    X, y = numbers(n_rows, 12, 3)
    table = pd.DataFrame(X[:, :6].round(3), columns=[f"number{i}" for i in range(6)])
    table.loc[table.number0 > 2, "number0"] = np.nan
    names = np.array([f"value{i}" for i in range(n_values)], object)
    for i in range(6):
        table[f"category{i}"] = names[((X[:, 6 + i] + 3) * n_values / 6).astype(int) % n_values]
    return table, pd.Series(np.array(["low", "middle", "high"])[y])


def categories(n_rows):
    """About half as many categories as rows."""
    rng = np.random.default_rng(0)
    users = rng.integers(0, n_rows * 5 // 8 + 1, n_rows)
    return pd.DataFrame({"user": [f"user{i}" for i in users]}), (
        users + rng.poisson(0.2, n_rows)
    ) % 2
