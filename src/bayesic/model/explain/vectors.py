"""Texts as a sparse matrix, with a column for each word and pair that a model knows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.families.counts import Counts
from bayesic.families.features import Words
from bayesic.messages import BayesicError
from bayesic.model.data import Data
from bayesic.model.explain.features import by_spelling
from bayesic.model.model import Model


class _Lexicon(NamedTuple):
    """One table's known features, in the order of their spelling."""

    ids: Array
    # For each id its place here, or -1. One more -1 at the end serves the unknown id.
    places: Array


def _lexicon(family: Counts, order: int) -> _Lexicon:
    if ("lexicon", order) not in family.cache:
        ids = np.flatnonzero(family.known(family.tables[order].view(), order))
        _, ids = by_spelling(family.features, order, ids)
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

    texts = _texts(model)
    width = sum(len(_lexicon(f, order).ids) for f in texts for order in range(len(f.tables)))
    parts = [sparse.csr_matrix((0, width), dtype=np.int64)]
    for batch in data.unlabelled(model.schema):
        for _, piece in batch.table.pieces():
            blocks = []
            for family in texts:
                for order, bag in enumerate(family.encode(piece).bags):
                    known = _lexicon(family, order)
                    bag = bag._replace(ids=known.places[bag.ids]).counted(len(known.ids))
                    cells = bag.amounts.astype(np.int64), bag.ids, bag.offsets
                    blocks.append(sparse.csr_matrix(cells, (piece.n_rows, len(known.ids))))
            parts.append(sparse.hstack(blocks, "csr"))
    matrix = sparse.vstack(parts, "csr")
    matrix.sort_indices()
    return matrix
