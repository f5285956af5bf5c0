"""The report's picture of each column of a table, class by class."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from bayesic.arrays import Array
from bayesic.evaluation import markup, plots
from bayesic.evaluation.rows import StoredRows
from bayesic.model.explain.columns import ColumnSummary
from bayesic.model.explain.inspection import Inspection
from bayesic.model.explain.sheets import number
from bayesic.model.labels import spelled

_MOST_COLUMNS, _MOST_VALUES, _MOST_ROWS = 30, 12, 50_000


def cards(inspection: Inspection, rows: StoredRows) -> Iterator[str]:
    """For the columns that give most evidence."""
    columns = [c for c in inspection.columns.values() if c.kind != "ignore" and not c.words]
    columns = sorted(columns, key=lambda column: -column.importance)[:_MOST_COLUMNS]
    numeric = [column.name for column in columns if column.kind != "categorical"]
    y, values = _sample(rows, numeric)
    for column in columns:
        if column.name in numeric:
            picture = _numbers(values[:, numeric.index(column.name)], y, rows, column.is_date)
        else:
            picture = _categories(column, inspection)
        note = f"{column.kind}, {column.importance:.0%} of the evidence"
        yield markup.card(column.name, picture, note)


def _sample(rows: StoredRows, names: list[str]) -> tuple[Array, Array]:
    """The classes, and the numbers in these columns, of a bounded number of rows."""
    positions, random = [rows.schema.names.index(name) for name in names], np.random.default_rng(0)
    y, values = [np.zeros(0, np.int32)], [np.zeros((0, len(names)))]
    for block in rows.blocks if names else ():
        # As many from each class, so that a rare one keeps its shape.
        room = _MOST_ROWS / len(rows.classes) / rows.class_sizes[block.y]
        kept = np.flatnonzero(random.random(len(room)) < room)
        y.append(block.y[kept])
        values.append(rows.tables[block.number].take(kept).numbers(positions))
    return np.concatenate(y), np.concatenate(values)


def _categories(column: ColumnSummary, inspection: Inspection) -> str:
    if not column.size:
        return "<p>No values.</p>"
    found = column.tables(_MOST_VALUES)
    names = [name or "(missing)" for name in found.vocabulary]
    return _shares(names, spelled(inspection.classes), found.counts / inspection.class_counts)


def _shares(values: list[str], classes: list[str], shares: Array) -> str:
    sign = "%" if len(classes) <= len(plots.COLOURS) else ""
    return markup.heat_map(values, classes, shares, lambda i, j: f"{100 * shares[i, j]:.0f}{sign}")


def _numbers(values: Array, y: Array, rows: StoredRows, is_date: bool) -> str:
    y, values = y[~np.isnan(values)], values[~np.isnan(values)]
    if not len(values):
        return "<p>No values.</p>"
    few = len(rows.classes) <= len(plots.COLOURS)
    edges = _edges(values, min(max(round(len(values) ** 0.5), 6), 30) if few else _MOST_VALUES)
    bins = np.searchsorted(edges[1:-1], values, "right")
    counts = np.zeros((len(edges) - 1, len(rows.classes)))
    np.add.at(counts, (bins, y), 1)
    shares = counts / counts.sum(0).clip(1)
    marks = edges.astype("datetime64[s]") if is_date else edges
    if few:
        return plots.histograms(marks, shares)
    names = [str(mark)[:10] if is_date else number(mark, 3) for mark in marks]
    return _shares([f"{a} to {b}" for a, b in pairwise(names)], spelled(rows.classes), shares)


def _edges(values: Array, n_bins: int) -> Array:
    """Even bins, of which the outer two also take the extreme values."""
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    if (values % 1 == 0).all():  # bins that held unequal numbers of integers would look spiky
        step = np.ceil((high - low + 1) / n_bins)
        return low - 0.5 + step * np.arange((high - low) // step + 2)  # type: ignore[no-any-return]
    return np.linspace(low, high if high > low else low + 1, n_bins + 1)
