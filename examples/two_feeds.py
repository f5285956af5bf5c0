"""Which feed is an entry from, and which words tell? A bag of words without the 30 commonest."""

import argparse

import bayesic

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("feeds", nargs=2, metavar="feed", help="an RSS or Atom feed: a file or a URL")
print(bayesic.compare(parser.parse_args().feeds, drop_frequent=30, test_size=20))
