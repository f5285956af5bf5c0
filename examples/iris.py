"""Which iris is it? Four measurements, each a Gaussian."""

from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

from bayesic.naive_bayes import GaussianNB

X, y = load_iris(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=1028)
print(f"Accuracy: {GaussianNB().fit(X_train, y_train).score(X_test, y_test):.6f}")
