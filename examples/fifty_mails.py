"""Spam or ham? A set of words, tested on ten mails held out at random, 300 times over."""

import argparse

import bayesic

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", help="holds the folders ham/ and spam/, with a text file a mail")
mails = bayesic.read(parser.parse_args().folder)

model = bayesic.NaiveBayes(textbook=True, columns="presence", min_token_length=3)
result = bayesic.evaluate(model, mails, method="holdout", test_size=10, repeats=300)
print(f"Mean error: {result.error_rate:.1%}")
