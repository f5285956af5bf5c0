"""Texts as a sparse matrix, with a column for each word and pair that a model knows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.families.counts import Counts
from bayesic.families.features import Words
from bayesic.kernels import kernel
from bayesic.messages import BayesicError
from bayesic.model.data import Data
from bayesic.model.model import Model
from bayesic.text.bag import Bag


class _Lexicon(NamedTuple):
    """One table's known features, in the order of their spelling."""

    ids: Array
    # For each id its place here, or -1. One more -1 at the end serves the unknown id.
    places: Array


def _lexicon(family: Counts, order: int) -> _Lexicon:
    if ("lexicon", order) not in family.cache:
        assert isinstance(family.features, Words)
        ids = family.features.ngrams.by_spelling(order)
        ids = ids[np.isin(ids, family.known_ids(order), kind="table")]
        places = np.full(family.tables[order].n_features + 1, -1, np.int32)
        places[ids] = np.arange(len(ids))
        family.cache["lexicon", order] = _Lexicon(ids, places)
    return family.cache["lexicon", order]  # type: ignore[no-any-return]


def _texts(model: Model) -> list[Counts]:
    counted = (family for family in model.statistics.families if isinstance(family, Counts))
    if texts := [family for family in counted if isinstance(family.features, Words)]:
        return texts
    raise BayesicError(
        "This model has no text column, so it has no words to make vectors of. "
        "To read a column as text, give it a kind such as presence or multinomial."
    )


def feature_names(model: Model) -> Array:
    """For each text column its words, then its pairs. With several, as "column: word"."""
    texts, names = _texts(model), list[str]()
    for family in texts:
        prefix = f"{family.names[0]}: " if len(texts) > 1 else ""
        for order in range(len(family.tables)):
            names += [prefix + n for n in family.features.names(order, _lexicon(family, order).ids)]
    return np.array(names, object)


def vectorize(model: Model, data: Data) -> Any:
    """A CSR matrix of counts; of ones, for the kinds that count a word once a row."""
    from scipy import sparse

    texts = [(f, [_lexicon(f, order) for order in range(len(f.tables))]) for f in _texts(model)]
    width, parts = sum(len(one.ids) for _, known in texts for one in known), list[Bag]()
    for batch in model.unlabelled(data):
        for _, piece in batch.table.pieces():
            bags, first = [], 0
            for family, lexicons in texts:
                for bag, known in zip(family.encode(piece).bags, lexicons, strict=True):
                    bags.append((Bag(bag.offsets, known.places.take(bag.ids)), first))
                    first += len(known.ids)
            parts.append(_side_by_side(bags).counted(width))
    if not parts:
        return sparse.csr_matrix((0, width), dtype=np.int64)
    offsets, ids, amounts = parts[0] if len(parts) == 1 else Bag.end_to_end(parts)
    matrix = sparse.csr_matrix((amounts.astype(np.int64), ids, offsets), (len(offsets) - 1, width))
    matrix.sort_indices()
    return matrix


def _side_by_side(bags: list[tuple[Bag, int]]) -> Bag:
    """The same rows' entries in several bags, each with the number that its ids start from."""
    if len(bags) == 1:
        return bags[0][0]
    offsets = sum((bag.offsets for bag, _ in bags[1:]), bags[0][0].offsets)
    ids, ends = np.empty(offsets[-1], np.int32), offsets[:-1].copy()
    for bag, first in bags:
        _append(bag.offsets, bag.ids, first, ends, ids)
    return Bag(offsets, ids)


@kernel
def _append(offsets: Array, ids: Array, first: int, ends: Array, out: Array) -> None:
    for row in range(len(ends)):
        for t in range(offsets[row], offsets[row + 1]):
            out[ends[row]] = first + ids[t] if ids[t] >= 0 else -1
            ends[row] += 1
