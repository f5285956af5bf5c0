"""How near a model grown in 100 batches, or merged from 8 shards, comes to a single fit."""

import numpy as np

import bayesic
from benchmarks.accuracy import figures


def run(bench):
    for folder in sorted(path.parent for path in bench.data.glob("*/*/train.csv.gz")):
        rows = bench.load(f"{folder.parent.name}/{folder.name}").sample(frac=1, random_state=0)
        if len(rows) < 4000 or bench.only not in f"{folder.parent.name}/{folder.name}":
            continue

        def parts(n, rows=rows):
            return [rows.iloc[part] for part in np.array_split(np.arange(len(rows)), n)]

        def grown(rows):
            model = bayesic.NaiveBayes()
            for batch in parts(100, rows):
                model.partial_fit(batch, "label")
            return model

        shards = [bayesic.NaiveBayes().fit(shard, "label") for shard in parts(8)]
        models = {
            "grown": grown(rows),
            "grown class by class": grown(rows.sort_values("label", kind="stable")),
            "merged": bayesic.merge(shards),
            "merged and tuned": bayesic.merge(shards).tune(rows, "label"),
        }
        whole = figures(bayesic.NaiveBayes().fit(rows, "label"), folder / "test.csv.gz")
        line = f"{folder.name}: {whole['accuracy']:.2f}, {whole['log_loss']:.3f}"
        for name, model in models.items():
            found = figures(model, folder / "test.csv.gz")
            line += f"; {name} {found['accuracy'] - whole['accuracy']:+.2f} points, "
            line += f"{found['log_loss'] / whole['log_loss'] - 1:+.0%}"
        bench.report(line)
