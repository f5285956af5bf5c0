"""Is a watermelon good? Categories and numbers in one table, worked as in the book."""

from pathlib import Path

import numpy as np

import bayesic

melons = bayesic.read(Path(__file__).parent / "data/watermelon.csv")
# The row number happens to sort the labels, so it must not be evidence.
columns = {"编号": "ignore"}

for smoothing in (0, 1):
    for ddof in (0, 1):
        model = bayesic.NaiveBayes(
            textbook=True, alpha=smoothing, prior_alpha=smoothing, ddof=ddof, columns=columns
        ).fit(melons, "好瓜")
        bad, good = np.exp(model.predict_joint_log_proba(melons)[0])
        print(f"alpha={smoothing} ddof={ddof}: P(row 1, 是)={good:.6g} P(row 1, 否)={bad:.6g}")

model = bayesic.NaiveBayes(textbook=True, alpha=1, columns=columns)
good = bayesic.evaluate(model, melons, "好瓜", method="loo").per_class["是"]
print(
    f"Leaving one out: {good.true_positives} true and {good.false_positives} false positives, "
    f"{good.true_negatives} true and {good.false_negatives} false negatives"
)
