"""What a model knows of each column."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.families.binned import Binned
from bayesic.families.bins import Bins
from bayesic.families.counts import Counts
from bayesic.families.family import Family
from bayesic.families.features import Words
from bayesic.families.grid import cuts
from bayesic.families.moments import Moments
from bayesic.families.tuned_text import TunedText
from bayesic.model import scores
from bayesic.model.explain import features, terms
from bayesic.model.explain.importance import row_weight
from bayesic.model.explain.sheets import plain
from bayesic.model.explain.telling import Telling, telling
from bayesic.model.model import Model

_LISTED = 100


class ValueTables(NamedTuple):
    """Some words, values or bins, with a line for each in tables of (n, n_classes)."""

    vocabulary: list[str]
    counts: Array
    probabilities: Array
    evidence: Array


def _no_tables(most: int | None) -> ValueTables:
    return ValueTables([], *np.zeros((3, 0, 0)))


@dataclass(eq=False)
class ColumnSummary:
    """One column; or, for a matrix of counts, all of its columns.

    tuning     : the weight of each signal, and whatever else was chosen from the data
    parameters : for a density, each of its parameters by class
    words      : for each class, its most telling words; `pairs` has those of two or more words
    size       : how many words, values or bins the tables have
    """

    name: str
    kind: str
    importance: float = 0.0
    tuning: dict[str, float] = field(default_factory=dict)
    parameters: dict[str, Array] = field(default_factory=dict)
    words: dict[Any, list[Telling]] = field(default_factory=dict, repr=False)
    pairs: dict[Any, list[Telling]] = field(default_factory=dict, repr=False)
    size: int = 0
    is_date: bool = field(default=False, repr=False)
    # Makes the tables for so many of the commonest words or values, or for all.
    tables: Callable[[int | None], ValueTables] = field(default=_no_tables, repr=False)

    @cached_property
    def _whole(self) -> ValueTables:
        return self.tables(None)

    @property
    def vocabulary(self) -> list[str]:
        """The words and pairs, values or bins. A missing cell is the empty string."""
        return self._whole.vocabulary

    @property
    def counts(self) -> Array:
        """Shape (len(vocabulary), n_classes)."""
        return self._whole.counts

    @property
    def probabilities(self) -> Array:
        """P(word, value or bin | class): as the textbook smooths it, or if tuned, unsmoothed."""
        return self._whole.probabilities

    @property
    def evidence(self) -> Array:
        """What one occurrence adds to each class's score, before a text's length is allowed for."""
        return self._whole.evidence

    def listed(self, top: int) -> ValueTables:
        """The tables as they are written out: for the commonest words or values."""
        return self.tables(max(top, _LISTED))

    def to_dict(self, top: int = 0) -> dict[str, Any]:
        details = ("tuning", "parameters", "words", "pairs", "size")
        names = ("name", "kind", "importance", *(name for name in details if getattr(self, name)))
        tables = self.listed(top)._asdict() if self.size else {}
        return plain({name: getattr(self, name) for name in names} | tables)  # type: ignore[no-any-return]


def summaries(model: Model, importances: Array, top: int) -> list[ColumnSummary]:
    """In the order of the columns."""
    columns = model.schema.columns
    found = {i: ColumnSummary(c.name, c.kind) for i, c in enumerate(columns) if c.kind == "ignore"}
    for family in model.statistics.families:
        if isinstance(family, Counts):
            summary = found[family.positions[0]] = _of_counts(model, family, top)
            places = slice(None) if model.schema.sparse_width else list(family.positions)
            summary.importance = float(importances[places].sum())
            continue
        dates = [columns[position].type.cells == "date" for position in family.positions]
        for position, summary in zip(family.positions, _of_numbers(family, dates), strict=True):
            found[position], summary.importance = summary, float(importances[position])
    return [found[position] for position in sorted(found)]


def _of_numbers(family: Family, dates: list[bool]) -> Iterator[ColumnSummary]:
    moments = (family.stand_in() or family) if isinstance(family, Binned) else family
    each, joint = np.split(family.weights, [len(family.weights) - family.n_joint])
    weights = [[*mine, *joint.tolist()] for mine in each.reshape(len(dates), -1).tolist()]
    if isinstance(moments, Moments):
        parameters = {"rows": moments.summary()[0].n.T} | terms.parameters(moments)
    else:
        assert isinstance(family, Binned)
        bins, evidence = family.bins(), family.bin_evidence()
    for j, name in enumerate(family.names):
        summary = ColumnSummary(name, moments.kind, is_date=dates[j])
        if isinstance(moments, Moments):
            summary.parameters = {key: table[j].copy() for key, table in parameters.items()}
            tuning = {"weight": weights[j][0]}
        else:
            summary.tables = _BinTables(bins, evidence, j, dates[j])
            summary.size = int(np.count_nonzero(bins.sizes[bins.grid.span(j)]))
            tuning = dict(zip(("shape", "trend", "overlap"), weights[j], strict=False))
        summary.tuning = {} if family.plain else tuning
        yield summary


@dataclass
class _BinTables:
    bins: Bins
    evidence: Array
    column: int
    is_date: bool

    def __call__(self, most: int | None) -> ValueTables:
        """With more bins than `most`, neighbours are joined, and their evidence is averaged."""
        span = self.bins.grid.span(self.column)
        sizes, edges = self.bins.sizes[span], self.bins.grid.edges(self.column)
        last = cuts(sizes[1:], most or len(sizes))
        starts = np.concatenate([[0, 1], last + 2])
        counts = np.add.reduceat(self.bins.counts[span], starts)
        evidence = np.add.reduceat(self.evidence[span] * sizes[:, None], starts)
        names = np.array(["", *_ranges(edges[last].tolist(), self.is_date)], object)
        filled = counts.any(1)
        counts, evidence = counts[filled], evidence[filled]
        shares = counts / self.bins.class_rows.clip(1e-300)
        return ValueTables(
            names[filled].tolist(), counts, shares, evidence / counts.sum(1)[:, None]
        )


def _ranges(edges: list[float], is_date: bool) -> list[str]:
    """Names for the bins between some edges, with as many digits as tell the edges apart."""
    for digits in (6, 10, 17):
        spelled = [f"{terms.date_of(edge)}" if is_date else f"{edge:.{digits}g}" for edge in edges]
        if len(set(spelled)) == len(spelled):
            break
    if not spelled:
        return ["any"]
    return [f"≤ {spelled[0]}", *(f"{a} to {b}" for a, b in pairwise(spelled)), f"> {spelled[-1]}"]


def _of_counts(model: Model, family: Counts, top: int) -> ColumnSummary:
    names = family.names
    name = names[0] if len(names) == 1 else f"{names[0]} … {names[-1]}"
    summary = ColumnSummary(name, family.kind)
    summary.tables = tables = _CountTables(family, model.settings.alpha == 0)
    summary.size = sum(map(len, tables.known))
    if not family.plain:
        summary.tuning = dict(zip(_signal_names(family), family.weights.tolist(), strict=True))
        summary.tuning |= {"length power": family.power} if family.has_length else {}
    if isinstance(family.features, Words) or (not family.features.open and summary.size > 1):
        classes, orders = model.classes.tolist(), features.scoring_tables(family)
        words, *runs = (telling(family, order, top, row_weight(model)) for order in orders)
        summary.words = dict(zip(classes, words, strict=True))
        for label, *found in zip(classes, *runs, strict=True) if runs else ():
            pooled = (pair for pairs in found for pair in pairs)
            summary.pairs[label] = sorted(pooled, key=lambda pair: -pair.lift)[:top]
    return summary


def _signal_names(family: Counts) -> list[str]:
    if isinstance(family, TunedText):
        runs = ["words", "pairs", *(f"runs of {n}" for n in range(3, 9))][: len(family.tables)]
        return ["textbook", *(f"{a} {run}" for run in runs for a in ("rare", "middling", "common"))]
    return ["weight"] if len(family.weights) == 1 else [f"alpha {a:g}" for a in family.alphas]


class _CountTables:
    """A copy of a family, whose counts and evidence are made dense for the features asked for."""

    def __init__(self, family: Counts, at_zero: bool) -> None:
        self._family, self._at_zero = family.snapshot(), at_zero
        self.known = [family.known_ids(order) for order in features.scoring_tables(family)]

    def __call__(self, most: int | None) -> ValueTables:
        """Words before pairs, each in the order of spelling, as in `vectorize`."""
        family, known = self._family, self.known
        totals = np.concatenate([family.tables[i].totals()[ids] for i, ids in enumerate(known)])
        chosen = np.zeros(len(totals), bool)
        chosen[np.argsort(-totals, kind="stable")[:most] if most else slice(None)] = True
        vocabulary, counts, evidence = list[str](), [], []
        for order, mine in enumerate(np.split(chosen, np.cumsum([*map(len, known)])[:-1])):
            names, ids = features.by_spelling(family.features, order, known[order][mine])
            vocabulary += names
            view = family.tables[order].view(ids)
            counts.append(features.counts_of(view, family.n_classes).dense())
            found = features.presence(family, view, order).dense()
            if self._at_zero:
                found = scores.joint_at_zero(
                    found, features.presence(family, view, order, True).dense()
                )
            evidence.append(found)
        every, logs = np.concatenate(counts), np.concatenate(evidence)
        if family.plain:
            shares = np.exp(-logs if family.kind == "complement" else logs)
        else:
            shares = every / features.totals(family)[0].clip(1e-300)
        return ValueTables(vocabulary, every, shares, logs)
