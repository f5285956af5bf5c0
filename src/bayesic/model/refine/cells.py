"""A table's numbers and categories as a few cells each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.counts import Counts
from bayesic.families.family import Family, State
from bayesic.families.features import Rows
from bayesic.families.grid import Grid, cuts
from bayesic.families.numbers import Numbers
from bayesic.model.statistics import Encoded

# Coarse cells learn from few rows, and fine ones add detail.
_RESOLUTIONS = (4, 12)
_MOST_CATEGORIES = 31


class Cells:
    """A *view* cuts one column into cells. A number has a coarse and a fine one, a category one.

    Views are numbered: coarse numbers, categories, fine numbers, and last a blank view with
    a single cell, which is the partner of a column that stands alone.
    """

    def __init__(self, families: Sequence[Family], edges: list[Array], groups: list[Array]) -> None:
        """`edges` are those of the numbers' views; `groups` give each category's cell."""
        self._numbers, self._categories = _sorts(families)
        self._families, self._edges, self._groups = families, edges, groups
        n_numbers = len(edges) // 2
        views = (edges[:n_numbers], edges[n_numbers:]) if edges else ()
        self._grids = [Grid.of(np.concatenate(v), np.array([*map(len, v)])) for v in views]
        tabular = [families[index] for index in self._numbers + self._categories]
        positions = [position for family in tabular for position in family.positions]
        self.n_columns, self.blank = len(positions), len(positions) + n_numbers
        self.positions = np.array([*positions, *positions[:n_numbers], -1])
        self.finer = np.arange(self.blank + 1)
        self.finer[:n_numbers] += self.n_columns
        bins = [len(column) + 2 for column in edges]
        kinds = [int(group.max(initial=0)) + 1 for group in groups]
        self.sizes = np.array([*bins[:n_numbers], *kinds, *bins[n_numbers:], 1])

    @classmethod
    def of(cls, families: Sequence[Family], pieces: Sequence[Encoded], weight: Array) -> Cells:
        """Cells that suit these rows, whatever their labels."""
        numbers, categories = _sorts(families)
        blocks = (np.concatenate([piece[index] for piece in pieces]) for index in numbers)
        edges = [_edges(column, weight) for block in blocks for column in block.T]
        groups = []
        for index in categories:
            ids = np.concatenate([_category_ids(families[index], piece[index]) for piece in pieces])
            groups.append(_groups(ids, weight, _n_categories(families[index])))
        return cls(families, [pair[side] for side in (0, 1) for pair in edges], groups)

    def locate(self, encoded: Encoded) -> Array:
        """Each row's cell in each view, or -1 for an unknown category: int8 (n_rows, n_views)."""
        views = [
            np.append(group, -1).take(_category_ids(self._families[index], encoded[index]))[:, None]
            for index, group in zip(self._categories, self._groups, strict=True)
        ]
        if self._numbers:
            block = np.hstack([encoded[index] for index in self._numbers], dtype=np.float64)
            coarse, fine = (grid.locate(block) - grid.bin_offsets[:-1] for grid in self._grids)
            views = [coarse, *views, fine]
        blank = np.zeros((len(views[0]), 1), np.int8)
        return np.ascontiguousarray(np.hstack([*views, blank], dtype=np.int8, casting="unsafe"))

    def state(self) -> State:
        return {
            "n_edges": np.array([len(column) for column in self._edges], np.int64),
            "edges": np.concatenate([np.zeros(0), *self._edges]),
            "groups": np.concatenate([np.zeros(0, np.int8), *self._groups]),
        }

    @classmethod
    def restore(cls, families: Sequence[Family], state: State) -> Cells:
        numbers, categories = _sorts(families)
        n_edges = state["n_edges"].reshape(2 * sum(len(families[i].names) for i in numbers))
        groups = state["groups"].astype(np.uint8)
        if (n_edges >= max(_RESOLUTIONS)).any() or (groups > _MOST_CATEGORIES).any():
            raise ValueError("a column has too many cells")
        edges = _split(state["edges"].astype(np.float64), n_edges.astype(np.uint8).tolist())
        sizes = [_n_categories(families[index]) for index in categories]
        return cls(families, edges, _split(groups.view(np.int8), sizes))


def is_tabular(family: Family) -> bool:
    """Does it hold one value for each row and column, as opposed to a bag of features?"""
    return not isinstance(family, Counts) or family.kind == "categorical" or _is_flag(family)


def _is_flag(family: Counts) -> bool:
    return family.kind == "bernoulli" and family.features.sizes == [1]


def _sorts(families: Sequence[Family]) -> tuple[list[int], list[int]]:
    """Which families hold numbers, and which a category or a flag."""
    numbers = [index for index, family in enumerate(families) if isinstance(family, Numbers)]
    counted = (index for index, family in enumerate(families) if isinstance(family, Counts))
    return numbers, [index for index in counted if is_tabular(families[index])]


def _n_categories(family: Any) -> int:
    return 2 if _is_flag(family) else int(family.features.sizes[0])


def _category_ids(family: Any, rows: Rows) -> Array:
    if not _is_flag(family):
        return rows.bags[0].ids
    return np.where(True if rows.present is None else rows.present, rows.bags[0].lengths, -1)


def _edges(column: Array, weight: Array) -> list[Array]:
    present = column == column
    values, which = np.unique(column[present].astype(np.float64), return_inverse=True)
    counts = np.bincount(which, weight[present])
    return [(values[at] + values[at + 1]) / 2 for at in (cuts(counts, n) for n in _RESOLUTIONS)]


def _groups(ids: Array, weight: Array, n_categories: int) -> Array:
    """The commonest categories get a cell each, and the others share cell 0."""
    known = ids >= 0
    found, first, which = np.unique(ids[known], return_index=True, return_inverse=True)
    # Ties go by the kept rows' order, since ids depend on how the data was read.
    top = found[np.lexsort((first, -np.bincount(which, weight[known])))[:_MOST_CATEGORIES]]
    groups = np.zeros(n_categories, np.int8)
    groups[top] = np.arange(1, len(top) + 1)
    return groups


def _split(values: Array, sizes: list[int]) -> list[Array]:
    return np.split(values.reshape(sum(sizes)), np.cumsum(sizes, dtype=np.int64))[:-1]
