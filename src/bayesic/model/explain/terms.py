"""Take the scores of a block of rows apart, into a term for each word and cell."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.bernoulli import Bernoulli
from bayesic.families.binned import Binned
from bayesic.families.counts import Counts
from bayesic.families.family import Family
from bayesic.families.features import Categories, Columns, Rows, Words
from bayesic.families.gaussian import Gaussian
from bayesic.families.poisson import Poisson
from bayesic.model.explain import features
from bayesic.model.model import Model
from bayesic.model.statistics import Encoded
from bayesic.sources.table import Table
from bayesic.text.bag import Bag
from bayesic.text.ngrams import NGrams
from bayesic.text.vocabulary import Vocabulary

# The positions of terms that belong to no one column.
FIRST, LAST = -1, 1 << 62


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
    working: dict[str, Any] = field(default_factory=dict)
    column: str | None = None  # a name, if no position gives it


def terms_of(model: Model, table: Table, encoded: Encoded) -> list[Terms]:
    """All that the columns add to the rows' scores, and all that they hold to no effect."""
    at_zero, every_row = model.settings.alpha == 0, np.arange(table.n_rows)
    extra = model.refinement.terms(encoded) if model.refinement else None
    cells, others = list[Terms](), list[Terms]()
    for index, (family, rows) in enumerate(zip(model.statistics.families, encoded, strict=True)):
        if not isinstance(family, Counts):
            dates = [model.schema.columns[i].type.cells == "date" for i in family.positions]
            cells.append(_numbers(family, rows, np.array(dates), at_zero))
        elif isinstance(family.features, Categories):
            cells += _categories(family, table, rows, at_zero)
        else:
            found = _features(family, rows, at_zero)
            for order, (terms, ids) in enumerate(found):
                if extra and (index, order) in extra.features:
                    _refine_features(terms, ids, *extra.features[index, order])
                others.append(terms)
            if isinstance(family, Bernoulli):
                others.append(_absent(family, rows, found, at_zero))
            idle = _idle_words if isinstance(family.features, Words) else _idle_counts
            others += idle(family, table, rows)
    for position, column in enumerate(model.schema.columns):
        if column.kind == "ignore":
            others.append(Terms(every_row, position, "ignored"))
    if extra:
        others += _refine_cells(cells, extra.columns, model.schema.names)
    return cells + others


def _refine_features(terms: Terms, ids: Array, bag: Bag, evidence: Array) -> None:
    """Add a refinement's evidence for some of the rows' known features to their terms."""
    keys = terms.rows << 32 | ids
    order = np.argsort(keys)
    terms.evidence[order[np.searchsorted(keys[order], _row_of_each(bag) << 32 | bag.ids)]] += (
        evidence
    )


def _refine_cells(
    cells: list[Terms], extra: dict[tuple[int, ...], Array], names: list[str]
) -> Iterator[Terms]:
    """Add a refinement's evidence for one column to its cells. That for two makes new terms."""
    for (first, *more), evidence in extra.items():
        if more:
            rows, name = np.flatnonzero(evidence.any(1)), f"{names[first]} & {names[more[0]]}"
            yield Terms(rows, LAST, "joint", evidence=evidence[rows], column=name)
        for terms in () if more else cells:
            mine = np.broadcast_to(terms.position == first, terms.rows.shape)
            if mine.any():
                terms.evidence = terms.evidence + evidence[terms.rows] * mine[:, None]


def cell_evidence(family: Family, rows: Array) -> Array:
    """A numeric family's weighted signals, shape (n_rows, n_columns, n_classes)."""
    if isinstance(family, Binned) and not family.stand_in():
        return family.bin_evidence()[family.bins().grid.locate(rows)]
    weighted = family.signals(rows)[0] * family.weights[:, None]
    weighted = weighted[:, : len(family.weights) - family.n_joint]
    return weighted.reshape(*rows.shape, -1, family.n_classes).sum(2)  # type: ignore[no-any-return]


def cell_zeros(family: Family, rows: Array) -> Any:
    """With `alpha=0`: the power of `alpha` in each cell's likelihood."""
    return family.zeros(rows) if isinstance(family, Poisson) else np.zeros((*rows.shape, 1))


def parameters(family: Family) -> dict[str, Array]:
    """The parameters of a family's densities, each (n_columns, n_classes). Bins have none."""
    if isinstance(family, Binned):
        return parameters(student) if (student := family.stand_in()) else {}
    if isinstance(family, Poisson):
        return {"rate": family.rates().T}
    assert isinstance(family, Gaussian)
    centre, squared_scale, freedom = family.parameters().transpose(0, 2, 1)
    if family.student:
        return {"centre": centre, "scale": np.sqrt(squared_scale), "freedom": freedom}
    return {"mean": centre, "deviation": np.sqrt(squared_scale)}


def date_of(seconds: float) -> Any:
    """A date column's number as ISO text, if the calendar reaches it."""
    try:
        moment = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    except (OverflowError, ValueError):
        return seconds
    return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")


def _numbers(family: Family, block: Array, dates: Array, at_zero: bool) -> Terms:
    rows, columns = np.indices(block.shape).reshape(2, -1)
    missing, values = np.isnan(block).ravel(), block.ravel().astype(object)
    values[dates[columns]] = [date_of(seconds) for seconds in values[dates[columns]]]
    values[missing] = None
    terms = Terms(rows, positions(family, columns), np.where(missing, "missing", "cell"), values)
    terms.evidence = cell_evidence(family, block).reshape(len(rows), -1)
    if at_zero:
        terms.zeros = cell_zeros(family, block).reshape(len(rows), -1)
    if family.plain:
        terms.working = {name: table[columns] for name, table in parameters(family).items()}
        if isinstance(family, Binned) and not terms.working:
            bins = family.bins()
            terms.working = {"in_bin": bins.counts[bins.grid.locate(block).ravel()]}
    return terms


def positions(family: Family, columns: Array) -> Array:
    """Where some of a family's columns are in the input. It may hold all of a sparse matrix."""
    found = getattr(family, "features", None)
    if isinstance(found, Columns) and found.width > len(family.positions):
        return columns
    return np.asarray(family.positions).take(columns)


def _row_of_each(bag: Bag) -> Array:
    return np.repeat(np.arange(bag.n_rows), bag.lengths)


def _known(family: Counts, bag: Bag, order: int, at_zero: bool) -> tuple[Terms, Array]:
    """A term for each feature of a row that gives evidence, and the features' ids."""
    table = family.tables[order]
    view, bag = table.view_for(family.once(bag, order), None)
    bag = bag.keep(family.known(view, order)[bag.ids])
    amounts = np.ones(len(bag.ids)) if bag.amounts is None else bag.amounts.astype(np.float64)
    terms = Terms(_row_of_each(bag), family.positions[0], "cell", count=amounts)
    terms.evidence = features.presence(family, view, order).dense(bag.ids) * amounts[:, None]
    if at_zero:
        terms.zeros = features.presence(family, view, order, True).dense(bag.ids) * amounts[:, None]
    ids = view.features[bag.ids]
    if family.plain:
        terms.working = features.fraction(family, table.matrix(ids))
    if isinstance(family.features, Words):
        terms.kind = "pair" if order else "word"
        terms.value = np.array(family.features.names(order, view.features), object)[bag.ids]
    elif isinstance(family.features, Columns):
        terms.position, terms.value = positions(family, ids), amounts
    return terms, ids


def _categories(family: Counts, table: Table, rows: Rows, at_zero: bool) -> Iterator[Terms]:
    values = np.array(Categories.values(table, family.positions[0]).decode(), object)
    missing = values == ""
    values[missing] = None
    terms, _ = _known(family, rows.bags[0], 0, at_zero)
    terms.kind, terms.value = np.where(missing[terms.rows], "missing", "cell"), values[terms.rows]
    yield terms
    rest = np.setdiff1d(np.arange(len(values)), terms.rows, assume_unique=True)
    yield Terms(rest, terms.position, np.where(missing[rest], "missing", "unknown"), values[rest])


def _features(family: Counts, rows: Rows, at_zero: bool) -> list[tuple[Terms, Array]]:
    """As `_known`, for each table of a text or of a count matrix, with length allowed for."""
    found = [_known(family, rows.bags[i], i, at_zero) for i in features.scoring_tables(family)]
    factors = family.length_factor(_lengths(found, rows))
    for terms, _ in found:
        terms.evidence *= factors[terms.rows, None]
    return found


def _lengths(found: list[tuple[Terms, Array]], rows: Rows) -> Array:
    return np.sum([np.bincount(t.rows, t.count, rows.bags[0].n_rows) for t, _ in found], 0)  # type: ignore[no-any-return]


def _absent(
    family: Bernoulli, rows: Rows, found: list[tuple[Terms, Array]], at_zero: bool
) -> Terms:
    """All that each row lacks: the evidence of every feature's absence, less that of its own."""

    def evidence(zeros: bool) -> Array:
        out = np.zeros((rows.bags[0].n_rows, family.n_classes))
        family.add_per_row(rows, None, family.totals(), family.weights, zeros, out)
        for order, (terms, ids) in enumerate(found):
            own = features.absence(family, family.tables[order].view(ids), order, zeros)
            np.subtract.at(out, terms.rows, own.dense())
        return out[some]

    counts = family.totals().n_features.sum() - _lengths(found, rows)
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


def _idle_words(family: Counts, table: Table, rows: Rows) -> Iterator[Terms]:
    """Missing texts, and the words that give no evidence."""
    position, words, distinct = family.positions[0], family.features, Vocabulary()
    assert isinstance(words, Words)
    if rows.present is not None:
        yield Terms(np.flatnonzero(~rows.present), position, "missing")
    texts = words.texts(table, position)
    tokens, offsets = NGrams(1, 1, (), False).tokens(texts)
    bag = Bag(offsets, distinct.ids(tokens, grow=True)).counted(distinct.size)
    ids = words.ngrams.words.ids(distinct.strings)
    known, dropped = ids >= 0, np.ones(len(ids), bool)
    known[ids >= 0] = family.known(family.tables[0].view(ids[ids >= 0]), 0)
    dropped[distinct.ids(words.ngrams.tokens(texts)[0])] = False
    dropped |= np.isin(ids, family.dropped())
    bag = bag.keep(~known[bag.ids])
    kinds = np.where(dropped[bag.ids], "dropped", "unknown")
    names = np.array(distinct.strings.take(bag.ids).decode(), object)
    yield Terms(_row_of_each(bag), position, kinds, names, bag.amounts)
