"""What ails a sneezing builder? Categories and three classes, without and with smoothing."""

from pathlib import Path

import bayesic

patients = bayesic.read(Path(__file__).parent / "data/patients.csv")
builder = [{"symptom": "sneezing", "occupation": "builder"}]

for smoothing in (0, 1):
    model = bayesic.NaiveBayes(textbook=True, alpha=smoothing, prior_alpha=smoothing)
    model.fit(patients, "diagnosis")
    print(f"alpha={smoothing}")
    print(model.explain(builder))
