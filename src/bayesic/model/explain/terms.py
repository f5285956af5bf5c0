"""Take the scores of a block of rows apart, into a term for each word and cell.

Evidence is worked out at once. Saying what it is evidence of costs more, so that waits until it is
read. By then the model and the rows may have changed, so it uses only copies and vocabularies,
in which an id keeps its meaning.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.bernoulli import Bernoulli
from bayesic.families.binned import Binned
from bayesic.families.counts import Counts
from bayesic.families.family import Family
from bayesic.families.features import Categories, Columns, Rows, Words
from bayesic.families.gaussian import Gaussian
from bayesic.families.numbers import Numbers
from bayesic.families.poisson import Poisson
from bayesic.model.explain import features
from bayesic.model.model import Model
from bayesic.model.schema import Schema
from bayesic.model.statistics import Encoded
from bayesic.sources.table import Table
from bayesic.text.bag import Bag
from bayesic.text.ngrams import NGrams
from bayesic.text.strings import Strings
from bayesic.text.vocabulary import Vocabulary

# The positions of terms that belong to no one column.
FIRST, LAST = -1, 1 << 31
_CELL_OR_MISSING = np.array(["cell", "missing"], object)
_NO_ROWS = np.zeros(0, np.int64)


@dataclass
class Terms:
    """Some terms of some rows. Each field has an entry for each term, or one for all."""

    rows: Array
    position: Any  # of the column
    kind: Any
    value: Any = None
    count: Any = 1.0
    # These have a last axis for the classes. With `alpha=0`, evidence is the logarithm of a
    # coefficient, and `zeros` the power of `alpha` beside it.
    evidence: Any = 0.0
    zeros: Any = 0.0
    # Tables with a column for each class, or one line for all terms; and each term's line in them.
    working: dict[str, Any] = field(default_factory=dict)
    line: Any = 0
    column: str | None = None  # a name, if no position gives it


Later = Callable[[], Iterable[Terms]]


def terms_of(model: Model, table: Table, encoded: Encoded) -> list[Later]:
    """All that the families add to the rows' scores, and all that the rows hold to no effect."""
    at_zero, found = model.settings.alpha == 0, list[Later]()
    for index, (family, rows) in enumerate(zip(model.statistics.families, encoded, strict=True)):
        if isinstance(family, Numbers):
            found.append(_numbers(family, rows, model.schema, at_zero))
            continue
        assert isinstance(family, Counts)
        if isinstance(family.features, Categories):
            known = _Known(family, rows.bags[0], 0, at_zero)
            found.append(partial(_categories, known, Categories.values(table, family.positions[0])))
        else:
            weights = model.refinement and model.refinement.words.get(index)
            found += _features(family, table, rows, at_zero, weights.terms(rows) if weights else [])
    return found


def cell_zeros(family: Family, rows: Array) -> Any:
    """With `alpha=0`: the power of `alpha` in each cell's likelihood."""
    return family.zeros(rows) if isinstance(family, Poisson) else np.zeros((*rows.shape, 1))


def parameters(family: Family) -> dict[str, Array]:
    """The parameters of a family's densities, each (n_columns, n_classes). Bins have none."""
    found = family.stand_in() if isinstance(family, Binned) else family
    return found.named_parameters() if isinstance(found, Gaussian | Poisson) else {}


def date_of(seconds: float) -> Any:
    """A date column's number as ISO text, if the calendar reaches it."""
    try:
        moment = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    except (OverflowError, ValueError):
        return seconds
    return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")


def _numbers(family: Numbers, block: Array, schema: Schema, at_zero: bool) -> Later:
    terms = Terms(_NO_ROWS, None, None, evidence=family.cells(block).reshape(block.size, -1))
    if at_zero:
        terms.zeros = cell_zeros(family, block).reshape(block.size, -1)
    if family.plain:
        terms.working = parameters(family)
        if isinstance(family, Binned) and not terms.working:
            bins = family.bins()
            terms.working = {"in_bin": bins.counts[bins.grid.locate(block).ravel()]}
    return partial(_named_numbers, terms, block.copy(), family.positions, schema)


def _named_numbers(terms: Terms, block: Array, places: Any, schema: Schema) -> Iterator[Terms]:
    values, missing = block.astype(object), np.isnan(block)
    for j, place in enumerate(places):
        if schema.columns[place].type.cells == "date":
            values[:, j] = [date_of(seconds) for seconds in values[:, j]]
    values[missing] = None
    rows, columns = np.indices(block.shape).reshape(2, -1)
    where = rows, np.asarray(places).take(columns), _CELL_OR_MISSING.take(missing.ravel())
    line = np.arange(len(rows)) if "in_bin" in terms.working else columns
    yield Terms(*where, values.ravel(), 1.0, terms.evidence, terms.zeros, terms.working, line)


def positions(family: Family, columns: Array) -> Array:
    """Where some of a family's columns are in the input. It may hold all of a sparse matrix."""
    found = getattr(family, "features", None)
    if isinstance(found, Columns) and found.width > len(family.positions):
        return columns
    return np.asarray(family.positions).take(columns)


def _row_of_each(bag: Bag) -> Array:
    return np.repeat(np.arange(bag.n_rows), bag.lengths)


class _Known:
    """The features of one table that give evidence. `bag` holds places in `ids`."""

    def __init__(self, family: Counts, bag: Bag, order: int, at_zero: bool) -> None:
        self.family, self.order = family, order
        view, bag = family.tables[order].view_for(family.once(bag, order), None)
        self.bag = bag = bag.keep(family.known(view, order)[bag.ids])
        self.ids, self.zeros, self.working = view.features.copy(), np.zeros(1), dict[str, Any]()
        self.evidence = features.presence(family, view, order).dense(bag.ids, bag.amounts)
        if at_zero:
            self.zeros = features.presence(family, view, order, True).dense(bag.ids, bag.amounts)
        if family.plain:
            counts = features.counts_of(view, family.n_classes).dense()
            self.working = features.fraction(family, counts)

    def keys(self) -> Array:
        """A number for each pair of a row and a feature."""
        return _keys(self.bag._replace(ids=self.ids[self.bag.ids]))

    def __call__(self) -> list[Terms]:
        family, (_, entries, amounts) = self.family, self.bag
        count = 1.0 if amounts is None else amounts
        terms = Terms(_row_of_each(self.bag), family.positions[0], "cell", None, count)
        terms.evidence, terms.zeros = self.evidence, self.zeros
        terms.working, terms.line = self.working, entries
        if isinstance(family.features, Words):
            terms.kind = "pair" if self.order else "word"
            terms.value = np.array(family.features.names(self.order, self.ids), object)[entries]
        elif isinstance(family.features, Columns):
            terms.position, terms.value = positions(family, self.ids[entries]), count
        return [terms]


def _keys(bag: Bag) -> Array:
    return _row_of_each(bag) << 32 | bag.ids  # type: ignore[no-any-return]


def _categories(known: _Known, cells: Strings) -> Iterator[Terms]:
    values, missing = np.array(cells.decode(), object), cells.starts == cells.ends
    values[missing] = None
    (terms,) = known()
    terms.kind, terms.value = _CELL_OR_MISSING.take(missing[terms.rows]), values[terms.rows]
    yield terms
    rest = np.flatnonzero(known.bag.lengths == 0)
    yield Terms(rest, terms.position, np.where(missing[rest], "missing", "unknown"), values[rest])


def _features(
    family: Counts, table: Table, rows: Rows, at_zero: bool, refined: list[tuple[Bag, Array]]
) -> list[Later]:
    """For a text or a matrix of counts. A refinement's evidence joins that of its features."""
    found = [_Known(family, rows.bags[i], i, at_zero) for i in features.scoring_tables(family)]
    for known in found if family.power else ():
        known.evidence *= family.length_factor(_lengths(found)).repeat(known.bag.lengths)[:, None]
    for known, (bag, evidence) in zip(found, refined, strict=False):
        order = np.argsort(keys := known.keys())
        known.evidence[order[np.searchsorted(keys[order], _keys(bag))]] += evidence
    others = [_absent(family, rows, found, at_zero)] if isinstance(family, Bernoulli) else []
    if not isinstance(family.features, Words):
        others += _idle_counts(family, table, rows)
        return [*found, others.copy]
    position, words = family.positions[0], family.features
    if rows.present is not None:
        others.append(Terms(np.flatnonzero(~rows.present), position, "missing"))
    texts = words.texts(table, position)
    return [*found, others.copy, partial(_idle_words, found[0], words, texts, family.dropped())]


def _lengths(found: list[_Known]) -> Array:
    return sum((known.bag.row_sums() for known in found[1:]), found[0].bag.row_sums())


def _absent(family: Bernoulli, rows: Rows, found: list[_Known], at_zero: bool) -> Terms:
    """All that each row lacks: the evidence of every feature's absence, less that of its own."""

    def evidence(zeros: bool) -> Array:
        out = np.zeros((rows.bags[0].n_rows, family.n_classes))
        family.add_per_row(rows, None, family.totals(), family.weights, zeros, out)
        for order, known in enumerate(found):
            view = family.tables[order].view(known.ids)
            out -= features.absence(family, view, order, zeros).summed(known.bag)
        return out[some]

    counts = family.totals().n_features.sum() - _lengths(found)
    some = np.flatnonzero((counts > 0) & (True if rows.present is None else rows.present))
    terms = Terms(some, LAST, "absent", None, counts[some], evidence(False))
    terms.zeros = evidence(True) if at_zero else 0.0
    if family.features.open:
        terms.position = family.positions[0]
    elif family.features.sizes == [1]:  # a column of its own, whose zero is a cell like any other
        terms.position, terms.kind, terms.value = family.positions[0], "cell", 0.0
        if family.plain:
            terms.working = features.fraction(family, family.class_rows - family.tables[0].matrix())
    return terms


def _idle_counts(family: Counts, table: Table, rows: Rows) -> Iterator[Terms]:
    """The cells of a count matrix that give no evidence, zeros aside."""
    bag = rows.bags[0].keep(np.isin(rows.bags[0].ids, family.dropped()))
    yield Terms(_row_of_each(bag), positions(family, bag.ids), "dropped")
    if family.features.sizes == [1] and rows.present is not None:
        yield Terms(np.flatnonzero(~rows.present), family.positions[0], "missing")
    elif not table.sparse and not isinstance(family, Bernoulli):
        every = positions(family, np.arange(family.features.sizes[0]))
        at, columns = np.nonzero(np.isnan(table.numbers(every.tolist())))
        yield Terms(at, every[columns], "missing")


def _idle_words(known: _Known, words: Words, texts: Any, frequent: Array) -> Iterator[Terms]:
    """The words that give no evidence."""
    distinct, learned = Vocabulary(), words.ngrams.words.strings
    tokens, offsets = NGrams(1, 1, (), False).tokens(texts)
    bag = Bag(offsets, distinct.ids(tokens, grow=True)).counted(distinct.size)

    def among(strings: Strings) -> Array:
        found = np.zeros(distinct.size + 1, bool)  # the last is for those that no text holds
        found[distinct.ids(strings)] = True
        return found

    bag = bag.keep(~among(learned.take(known.ids[known.bag.ids]))[bag.ids])
    dropped = ~among(words.ngrams.tokens(texts)[0]) | among(learned.take(frequent))
    kinds = np.where(dropped[bag.ids], "dropped", "unknown")
    names = np.array(distinct.strings.take(bag.ids).decode(), object)
    yield Terms(_row_of_each(bag), known.family.positions[0], kinds, names, bag.amounts)
