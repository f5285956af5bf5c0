"""Is a post abusive? A bag of words from six short posts."""

from pathlib import Path

import bayesic

posts = bayesic.read(Path(__file__).parent / "data/posts.csv")
model = bayesic.NaiveBayes(textbook=True).fit(posts, "label")

for text in ("love my dalmation", "stupid garbage"):
    print(f"{text}: {model.predict([text])[0]}, {model.predict_proba([text]).max():.6f}")
print(model.explain(["stupid garbage"]))
