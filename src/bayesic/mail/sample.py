"""The learned messages that a mail model is tuned on.

Tuning needs both classes side by side, but people teach one at a time, so the sample is saved with
the model. It holds no text: only, for each message, the sorted numbers of its words and pairs.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import chain, pairwise
from typing import Any

import numpy as np

from bayesic import threads
from bayesic.arrays import Array, offsets_of
from bayesic.families.family import Own, State
from bayesic.families.features import Rows
from bayesic.mail.ledger import CLASSES, packed, unpacked
from bayesic.model.model import Model
from bayesic.model.newton import Trials
from bayesic.model.statistics import Statistics
from bayesic.model.tuning import Tuning
from bayesic.sources.mail.columns import COLUMNS, Message
from bayesic.sources.mail.source import table
from bayesic.text.bag import Bag

# Of each class, the messages with the lowest identities: the order of teaching plays no part.
SIZE = 2000
# Each column numbers its words, and its pairs, in a table of their own.
_TABLES = 2 * len(COLUMNS)
_PIECE = 250


class Sample:
    """A message's row is the number of its features in each table, then those features."""

    def __init__(self, state: State) -> None:
        self._rows: dict[bytes, Array] = {}
        self._waiting: dict[bytes, Message] = {}
        if "sampled" in state:
            rows = _cut(state["features"].astype(np.int32), state["offsets"])
            self._rows = dict(zip(unpacked(state["sampled"]), rows, strict=True))

    def state(self) -> State:
        offsets = offsets_of(np.array([len(row) for row in self._rows.values()], np.int64))
        features = np.concatenate([np.zeros(0, np.int32), *self._rows.values()])
        return {"sampled": packed(list(self._rows)), "offsets": offsets, "features": features}

    def add(self, message: Message, labels: Mapping[bytes, str]) -> None:
        self._waiting[message.identity] = message
        if len(self._waiting) > 4 * SIZE:
            self._trim(labels)

    def remove(self, identity: bytes) -> None:
        self._rows.pop(identity, None)

    def _trim(self, labels: Mapping[bytes, str]) -> None:
        for name in CLASSES:
            held = [known for known in (*self._rows, *self._waiting) if labels[known] == name]
            for identity in sorted(held)[SIZE:]:
                self._rows.pop(identity, None)
                self._waiting.pop(identity, None)

    def settle(self, old: Statistics | None, new: Statistics, labels: Mapping[bytes, str]) -> None:
        """Number all rows as `new` does, which has learned those that were added."""
        self._trim(labels)
        if self._rows and old and old is not new:
            pairs: Any = zip(old.families, new.families, strict=True)
            numbers = []
            for was, now in pairs:
                everything = [np.ones(size, bool) for size in was.features.sizes]
                numbers += now.features.translate(was.features, everything, False)
            bags = zip(_bags(list(self._rows.values())), numbers, strict=True)
            rows = _rows([Bag(bag.offsets, ids[bag.ids]) for bag, ids in bags])
            self._rows = dict(zip(self._rows, rows, strict=True))
        messages, self._waiting = list(self._waiting.values()), {}

        def encode(span: tuple[int, int]) -> list[Array]:
            pieces = (new.encode(piece) for _, piece in table(messages[slice(*span)]).pieces())
            return [row for some in pieces for row in _rows([b for r in some for b in r.bags])]

        if messages:
            parts = threads.each(encode, threads.spans(len(messages), 4000 * len(messages)))
            identities = (message.identity for message in messages)
            self._rows |= zip(identities, (row for part in parts for row in part), strict=True)

    def tune(self, model: Model, labels: Mapping[bytes, str]) -> None:
        """Fit the model's tuning afresh, with each message scored as if it were not learned."""
        # Copies of a mass mailing would vouch for each other, so they are left out together.
        copies = Counter((CLASSES.index(labels[i]), r.tobytes()) for i, r in self._rows.items())
        rows = [np.frombuffer(row, np.int32) for _, row in copies]
        y = np.array([label for label, _ in copies], np.int32)
        counts, statistics = np.array(list(copies.values()), float), model.statistics
        weight = counts * statistics.class_weights[y] / np.bincount(y, counts)[y]
        weight *= len(weight) / weight.sum()
        tuning = Tuning.none(statistics)
        model.adopt(statistics, tuning)

        def score(span: tuple[int, int]) -> list[Trials]:
            found = []
            for start in range(*span, _PIECE):
                some = slice(start, min(start + _PIECE, span[1]))
                bags = _bags(rows[some])
                encoded = [Rows(bags[first : first + 2]) for first in range(0, _TABLES, 2)]
                own = Own(y[some], counts[some])
                found.append(tuning.trials(statistics, encoded, own, weight[some]))
            return found

        if rows:
            parts = threads.each(score, threads.spans(len(rows), 4000 * len(rows)))
            fields = zip(*(trials for part in parts for trials in part), strict=True)
            tuning.observe(statistics, Trials(*map(np.concatenate, fields)), now=True)
            model.adopt(statistics)


def _cut(values: Array, offsets: Array) -> list[Array]:
    return [values[start:end] for start, end in pairwise(offsets.tolist())]


def _rows(bags: list[Bag]) -> list[Array]:
    sizes = np.array([bag.lengths for bag in bags], np.int32).T
    runs = [_cut(bag.ids, bag.offsets) for bag in bags]
    for run in chain.from_iterable(runs):
        run.sort()  # in place; the order of the words is not kept
    return [np.concatenate(row) for row in zip(sizes, *runs, strict=True)]


def _bags(rows: list[Array]) -> list[Bag]:
    """One bag for each table."""
    sizes = np.array([[_TABLES, *row[:_TABLES].tolist()] for row in rows], np.int64)
    runs = Bag(offsets_of(sizes.ravel()), np.concatenate(rows))
    firsts = np.arange(len(rows)) * (1 + _TABLES) + 1
    return [runs.take(firsts + i) for i in range(_TABLES)]
