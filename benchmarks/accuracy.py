"""Accuracy, log loss and calibration on each set's test file, beside the folder's peers.csv."""

import numpy as np
import pandas as pd

import bayesic

MODELS = {"textbook": {"textbook": True}, "default": {}, "refined": {"refine": True}}


def figures(model, test):
    """Accuracy in percent, log loss, and expected calibration error over 10 bins."""
    p = model.predict_proba(bayesic.read(test))
    labels = pd.read_csv(test, usecols=["label"], dtype=str, keep_default_na=False).label
    truth = pd.Index(model.classes_.astype(str)).get_indexer(labels)
    right, sure = p.argmax(1) == truth, p.max(1)
    p_truth = np.where(truth < 0, 0, p[np.arange(len(p)), truth])
    gaps = np.bincount((sure * 10).astype(int).clip(0, 9), right - sure)
    error = np.abs(gaps).sum() / len(p) if len(p) >= 1000 else np.nan
    return {
        "accuracy": 100 * right.mean(),
        "log_loss": -np.log(p_truth.clip(1e-15)).mean(),
        "calibration": error,
    }


def run(bench):
    rows = []
    for folder in sorted(path.parent for path in bench.data.glob("*/*/train.csv.gz")):
        for name, options in MODELS.items():
            if bench.only in f"{folder.parent.name}/{folder.name} {name}":
                model = bayesic.NaiveBayes(**options)
                model.fit(bayesic.read(folder / "train.csv.gz"), "label")
                about = {"kind": folder.parent.name, "set": folder.name, "peer": name}
                rows.append(about | figures(model, folder / "test.csv.gz"))
    table = pd.DataFrame(rows)
    if (bench.data / "peers.csv").exists():
        table = pd.concat([table, pd.read_csv(bench.data / "peers.csv")])
    for kind, part in table.groupby("kind"):
        for measure, digits in (("accuracy", 2), ("log_loss", 3), ("calibration", 3)):
            wide = part.pivot(index="set", columns="peer", values=measure)[part.peer.unique()]
            wide.loc["mean"] = wide.mean()
            bench.report(
                f"\n{kind}: {measure}\n{wide.dropna(axis=1, how='all').round(digits).to_string()}"
            )
