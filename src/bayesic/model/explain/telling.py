"""The words that most mark each class."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.families.count_table import View
from bayesic.families.counts import Counts

# Both of a word's counts are raised by this share of the class's rows before they are compared.
_CAUTION = 0.01
_MOST_TIES = 1000


class Telling(NamedTuple):
    """`lift` is how many times commoner a word is in the class than elsewhere, on the safe side."""

    word: str
    lift: float
    count: float  # type: ignore[assignment]
    elsewhere: float


def telling(family: Counts, order: int, top: int, row_weight: float = 1.0) -> list[list[Telling]]:
    """For each class, its `top` features of one table.

    A bare ratio of rates would favour rare words, and a test of significance words like "the".
    A ratio with a constant added above and below asks for a word that is both common and uneven.
    """

    def repeated(view: View) -> tuple[Array, ...]:
        often = view.counts > row_weight * (1 + 1e-9) if family.features.open else view.counts != 1
        cells = np.flatnonzero(often & family.known(view, order)[view.entries])
        entries = view.entries[cells]
        return view.features[entries], view.classes[cells], view.counts[cells], view.totals[entries]

    parts = zip(*family.in_slices(order, repeated), strict=True)
    ids, classes, counts, totals = map(np.concatenate, parts)
    sizes, elsewhere = family.totals().counts[order, 0], np.maximum(totals - counts, 0)
    expected = elsewhere * (sizes / np.maximum(sizes.sum() - sizes, 1e-300))[classes]
    caution = np.maximum(_CAUTION * family.class_rows, row_weight)[classes]
    # Rounded, so that the order in which rows were added cannot break a tie.
    lifts = ((counts + caution) / (expected + caution)).round(9)
    marked = np.flatnonzero((lifts > 1) & (sizes[classes] < sizes.sum()))
    marked = marked[np.argsort(classes[marked], kind="stable")]
    found = []
    for own in np.split(marked, np.searchsorted(classes[marked], np.arange(1, family.n_classes))):
        if len(own) > top:
            least = np.partition(lifts[own], -top)[-top]
            own = np.append(own[lifts[own] > least], own[lifts[own] == least][: top + _MOST_TIES])
        names = family.features.names(order, ids[own])
        words = map(Telling, names, *(part[own].tolist() for part in (lifts, counts, elsewhere)))
        found.append(sorted(words, key=lambda word: (-word.lift, word.word))[:top])
    return found
