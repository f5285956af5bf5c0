"""Six rows of random counts, each a class of its own: a multinomial knows a row again."""

import numpy as np

from bayesic.naive_bayes import MultinomialNB

X = np.random.RandomState(1).randint(5, size=(6, 100))
model = MultinomialNB().fit(X, [1, 2, 3, 4, 5, 6])
print(f"Row 2 is of class {model.predict(X[2:3])[0]}")
