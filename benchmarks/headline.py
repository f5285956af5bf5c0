"""Fitting and predicting on real text and tables, from Python."""

from itertools import cycle

from bayesic import NaiveBayes
from benchmarks import peers


def run(bench):
    for name in ("imdb", "20newsgroups"):
        train, test = bench.load(f"text/{name}"), bench.load(f"text/{name}", "test")
        for ngrams in (1, 2):
            textbook(bench, name, ngrams, list(train.text), list(train.label), list(test.text))
    imdb = bench.load("text/imdb")
    default_text(bench, list(imdb.text), list(imdb.label))
    one_at_a_time(bench, imdb, bench.load("text/imdb", "test").sample(4000, random_state=0))
    adult = bench.load("tables/adult")
    X, y = adult.drop(columns="label"), adult.label
    for peer, fit, target in (("Khiops", peers.khiops, 10), ("boosting", peers.boosting, 3)):
        bench.compare("adult: default fit", lambda: NaiveBayes().fit(X, y), peer, fit(X, y), target)


def textbook(bench, name, ngrams, X, y, unseen):
    ours, theirs = NaiveBayes(textbook=True, ngrams=ngrams), peers.text_pipeline(ngrams)
    job = f"{name}, {'words' if ngrams == 1 else 'pairs'}: textbook"
    bench.compare(
        f"{job} fit", lambda: ours.fit(X, y), "scikit-learn", lambda: theirs.fit(X, y), 30
    )
    if hasattr(ours, "classes_"):
        predict = (lambda: ours.predict_proba(unseen)), (lambda: theirs.predict_proba(unseen))
        bench.compare(f"{job} predict_proba", predict[0], "scikit-learn", predict[1], 20)


def default_text(bench, X, y):
    def fit(**options):
        return lambda: NaiveBayes(**options).fit(X, y)

    job = "imdb: default fit"
    bench.compare(job, fit(), "fastText", peers.fasttext(X, y, bench.scratch), 4)
    bench.compare(job, fit(), "scikit-learn", lambda: peers.text_pipeline(2).fit(X, y), 15)
    job = "imdb: refined fit"
    bench.compare(job, fit(refine=True), "TF-IDF SVM", lambda: peers.tfidf_svm().fit(X, y), 5)


def one_at_a_time(bench, learned, unseen):
    job = "imdb: learn and predict 200 documents, one at a time"
    if bench.only not in job:
        return
    ours, theirs = NaiveBayes().fit(list(learned.text), list(learned.label)), peers.river_text()
    for text, label in zip(learned.text, learned.label, strict=True):
        theirs.learn_one(text, label)

    def alternate(learn, predict):
        rows = cycle(zip(unseen.text, unseen.label, strict=True))

        def steps():
            for _ in range(200):
                learn(*next(rows))
                predict(next(rows)[0])

        return steps

    steps = alternate(lambda x, y: ours.partial_fit([x], [y]), lambda x: ours.predict_proba([x]))
    bench.compare(job, steps, "river", alternate(theirs.learn_one, theirs.predict_proba_one), 2)
