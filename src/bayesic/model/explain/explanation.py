"""Why a row scored as it did: items of evidence that add up to its scores."""

from __future__ import annotations

import copy
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, overload

import numpy as np

from bayesic.arrays import Array
from bayesic.model.data import Data
from bayesic.model.explain.items import Block, Item
from bayesic.model.explain.sheets import Sheet, Shown, plain
from bayesic.model.model import Model
from bayesic.model.statistics import Encoded
from bayesic.sources.table import Table

_ROWS_SHOWN = 5
# Up to this many blocks cost less to work out at once than a model may cost to copy.
_EAGER_BLOCKS = 32


@dataclass(eq=False, repr=False)
class Explanation(Shown):
    """One row. Arrays are in the order of `classes`, and `evidence.sum(0)` equals `scores`."""

    row: int
    _block: Block
    _place: int
    # Columns of the source that were asked to be carried over, such as an id.
    kept: dict[str, Any] = field(default_factory=dict)

    @property
    def classes(self) -> Array:
        return self._block.classes

    @property
    def scores(self) -> Array:
        return self._block.scores[self._place, :]

    @property
    def prediction(self) -> Any:
        return self._block.outcomes[0][self._place]

    @property
    def probabilities(self) -> Array:
        return self._block.outcomes[1][self._place, :]

    @cached_property
    def evidence(self) -> Array:
        """A line for each of `items`."""
        return self._block.lines.evidence[self._block.lines.span(self._place)]

    @cached_property
    def items(self) -> list[Item]:
        """The prior, the bias if any applies, then each column's words or cell."""
        return self._block.lines.items(self._place)

    @property
    def textbook(self) -> bool:
        """Are the scores plain log P(row, class), with no tuning?"""
        return self._block.textbook

    @cached_property
    def ranking(self) -> Array:
        """The places of the classes, likeliest first."""
        return np.lexsort((-self.scores, -self.probabilities))

    def margin(self, evidence: Array) -> Array:
        """Evidence for the prediction less that for the runner-up, along the last axis."""
        first, second = evidence[..., self.ranking[0]], evidence[..., self.ranking[:2][-1]]
        return np.subtract(first, second, out=np.zeros(first.shape), where=first != second)

    def _ranked(self) -> Array:
        """The places of the words and cells that give evidence, by the size of their margin."""
        places = np.flatnonzero(
            [i.kind not in ("prior", "bias") and not i.idle for i in self.items]
        )
        return places[np.argsort(-np.abs(self.margin(self.evidence[places])), kind="stable")]

    def strongest(self, top: int | None = None) -> list[Item]:
        """The words and cells that do most to part the two likeliest classes, strongest first."""
        return [self.items[i] for i in self._ranked()[:top]]

    def summary(self, top: int) -> list[Item]:
        """`items`, with all but the `top` strongest summed as one of kind `rest`. 0 keeps all."""
        rest = self._ranked()[top:] if top else ()
        if len(rest) < 2:
            return self.items
        kept = np.delete(np.arange(len(self.items)), rest).tolist()
        total = Item("rest", None, None, float(len(rest)), self.evidence[rest].sum(0), {})
        return [*(self.items[i] for i in kept), total]

    def to_dict(self, top: int = 0) -> dict[str, Any]:
        """Plain data that JSON can hold, with the items of `summary`. Lists follow `classes`."""
        names = ("row", "kept", "prediction", "classes", "probabilities", "scores")
        head = {name: plain(getattr(self, name)) for name in names if name != "kept" or self.kept}
        return head | {"items": [item.to_dict() for item in self.summary(top)]}

    def sheets(self, top: int | None = None) -> list[Sheet]:
        from bayesic.model.explain.explanation_sheets import sheet_of

        return [sheet_of(self, top)]


class Explanations(Sequence[Explanation], Shown):
    """An `Explanation` for each row. Many rows are worked out a block at a time, on demand.

    They stay those of the model and the rows as they were, whatever later happens to either.
    """

    def __init__(self, model: Model, tables: Sequence[Table]) -> None:
        pieces = [piece for table in tables for piece in _pieces(model, table)]
        self._starts = [0, *accumulate([piece.n_rows for piece in pieces])]
        self._waiting: list[tuple[Model, Table, Encoded]] = []
        self._blocks: dict[int, Block] = {}
        if len(pieces) <= _EAGER_BLOCKS:
            for at, piece in enumerate(pieces):
                self._blocks[at] = Block(model, piece, model.statistics.encode(piece))
        else:
            model, pieces = copy.deepcopy(model), [p.take(np.arange(p.n_rows)) for p in pieces]
            self._waiting = [(model, piece, model.statistics.encode(piece)) for piece in pieces]

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> Explanation: ...
    @overload
    def __getitem__(self, index: slice) -> list[Explanation]: ...
    def __getitem__(self, index: int | slice) -> Explanation | list[Explanation]:
        rows = range(len(self))[index]
        if isinstance(rows, range):
            return [self[row] for row in rows]
        at = bisect_right(self._starts, rows) - 1
        block = self._blocks.get(at) or Block(*self._waiting[at])
        if self._waiting:
            self._blocks = {at: block}
        return Explanation(rows, block, rows - self._starts[at])

    def to_dict(self, top: int = 0) -> list[dict[str, Any]]:
        return [explanation.to_dict(top) for explanation in self]

    def sheets(self, top: int | None = None) -> list[Sheet]:
        sheets = [sheet for first in self[:_ROWS_SHOWN] for sheet in first.sheets(top)]
        if len(self) > _ROWS_SHOWN:
            sheets.append(
                Sheet(f"… {len(self):,} rows in all. Index this sequence for the others.")
            )
        return sheets or [Sheet("No rows.")]


def _pieces(model: Model, table: Table) -> list[Table]:
    """Blocks whose terms, with a number for each class, take some megabytes."""
    if table.n_rows < 2:
        return [table] * table.n_rows
    columns = model.schema.columns
    texts = [cells for cells, c in zip(table.columns, columns, strict=False) if c.is_text]
    # A byte of text counts for two terms, since finding its words takes memory too.
    n_bytes = Table(table.n_rows, texts, table.matrix).text_size()
    n_terms = 2 + len(columns) + 2 * n_bytes // table.n_rows
    return [piece for _, piece in table.pieces(n_terms * max(len(model.classes), 16))]


def explain(model: Model, data: Data) -> Explanations:
    return Explanations(model, [batch.table for batch in model.unlabelled(data)])


def stream(model: Model, data: Data, number: int = 0) -> Iterator[Explanation]:
    """As `explain`, in bounded memory, with rows numbered from `number`."""
    for batch in model.unlabelled(data):
        first, kept = number, {name: cells.to_pylist() for name, cells in batch.kept.items()}
        for piece in _pieces(model, batch.table):
            block = Block(model, piece, model.statistics.encode(piece))
            for row in range(piece.n_rows):
                mine = {name: cells[number - first] for name, cells in kept.items()}
                yield Explanation(number, block, row, mine)
                number += 1
