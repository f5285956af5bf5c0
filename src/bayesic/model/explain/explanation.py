"""Why a row scored as it did: items of evidence that add up to its scores."""

from __future__ import annotations

import copy
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, overload

import numpy as np

from bayesic.arrays import Array, offsets_of
from bayesic.display import counted
from bayesic.model import scores
from bayesic.model.data import Data
from bayesic.model.explain.sheets import Sheet, Shown, plain
from bayesic.model.explain.terms import FIRST, LAST, Terms, terms_of
from bayesic.model.model import Model
from bayesic.model.statistics import Encoded
from bayesic.model.tuning import is_tiny
from bayesic.sources.table import Table

_IDLE = ("unknown", "missing", "dropped", "ignored")
_ROWS_SHOWN = 5
# Up to this many blocks cost less to work out at once than a model may cost to copy.
_EAGER_BLOCKS = 8


class Item(NamedTuple):
    """One addend of a row's scores.

    kind     : prior, bias, word, pair, cell, absent or joint (two columns); or unknown, missing,
               dropped or ignored, which add nothing (but a tuned model may learn from missing)
    value    : the word, the pair or the cell's value
    count    : how many times it was counted; for `absent`, how many words the row lacks
    evidence : what it adds to each class's log score, all its occurrences together
    in_text  : is the column one of text?
    working  : for a model that scores by the textbook, the numbers that went into its formula
    """

    kind: str
    column: str | None
    value: Any
    count: float  # type: ignore[assignment]
    evidence: Array
    working: dict[str, Array]
    in_text: bool = False

    @property
    def idle(self) -> bool:
        """Was it passed over?"""
        return self.kind in _IDLE and not self.evidence.any()

    @property
    def label(self) -> str:
        """The item in a few words."""
        if self.kind == "absent":
            return counted(self.count, "absent word" if self.column else "absent feature")
        if self.kind == "rest":
            return f"{self.count:,.0f} more"
        if self.value is None:
            return f"{self.column} ({self.kind})" if self.column else self.kind
        if self.in_text:
            return str(self.value)
        value = f"{self.value:.7g}" if isinstance(self.value, float) else self.value
        return f"{self.column} = {value}"

    def to_dict(self) -> dict[str, Any]:
        names = ("kind", "column", "value", "count", "evidence", *["working"] * bool(self.working))
        return {name: plain(getattr(self, name)) for name in names}


@dataclass(eq=False, repr=False)
class Explanation(Shown):
    """One row. Arrays are in the order of `classes`, and `evidence.sum(0)` equals `scores`."""

    row: int
    classes: Array
    scores: Array
    probabilities: Array
    prediction: Any
    # A line for each of `items`.
    evidence: Array
    _block: _Block
    _span: slice
    # Columns of the source that were asked to be carried over, such as an id.
    kept: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def items(self) -> list[Item]:
        """The prior, the bias if any applies, then each column's words or cell."""
        return self._block.items(self._span)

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


class _Block:
    """The explanations of some rows, as flat arrays. It keeps nothing of the model."""

    def __init__(self, model: Model, table: Table, encoded: Encoded) -> None:
        self.classes, self.n_rows = model.classes, table.n_rows
        self.textbook = not model.settings.tuned or is_tiny(model.statistics)
        self._names = None if model.schema.sparse_width else model.schema.names
        self._texts = {i for i, column in enumerate(model.schema.columns) if column.is_text}
        self.scores = np.zeros((table.n_rows, len(self.classes)))
        zeros = model.score(encoded, self.scores)
        decisive = self.scores.copy() if zeros is None else scores.limit(self.scores, zeros)
        self.predictions = self.classes[decisive.argmax(1)].tolist()
        self.probabilities = scores.to_probabilities(decisive)
        terms = terms_of(model, table, encoded)
        self._arrange([_prior(model, table.n_rows), *_bias(model, terms, table.n_rows), *terms])
        self.evidence = self._joined("evidence", np.float64, len(self.classes))
        if zeros is not None:
            self.scores = scores.joint_at_zero(self.scores, zeros)
            powers = self._joined("zeros", np.float64, len(self.classes))
            # Complement evidence can be infinite, and so cancel a zero in another column.
            net = np.where(np.isinf(self.scores), -np.sign(self.scores), 0)[self._rows]
            self.evidence = scores.joint_at_zero(self.evidence, powers * (powers * net > 0))

    def _arrange(self, terms: list[Terms]) -> None:
        """Put the terms in the order of rows, and within a row in that of columns."""
        self._terms, sizes = terms, [len(part.rows) for part in terms]
        rows = np.concatenate([part.rows for part in terms])
        self._order = np.arange(len(rows))
        positions = self._joined("position", np.int64)
        self._order = np.lexsort((positions, rows))
        self._rows, self._positions = rows[self._order], positions[self._order]
        self._source = np.repeat(np.arange(len(terms)), sizes)[self._order]
        self._index = self._order - offsets_of(np.array(sizes))[self._source]
        self._fields = [self._joined(name, object) for name in ("kind", "value", "count")]
        self.offsets = offsets_of(np.bincount(rows))
        for part in terms:
            shape = len(part.rows), len(self.classes)
            part.working = {name: np.broadcast_to(x, shape) for name, x in part.working.items()}

    def _joined(self, name: str, dtype: Any, *width: int) -> Array:
        out, start = np.empty((len(self._order), *width), dtype), 0
        for part in self._terms:
            out[start : start + len(part.rows)] = getattr(part, name)
            start += len(part.rows)
        return out[self._order]

    def explanation(self, row: int, number: int) -> Explanation:
        span = slice(*self.offsets[row : row + 2].tolist())
        outcome = self.scores[row], self.probabilities[row], self.predictions[row]
        return Explanation(number, self.classes, *outcome, self.evidence[span], self, span)

    def items(self, span: slice) -> list[Item]:
        kinds, values, counts = (column[span].tolist() for column in self._fields)
        positions, names = self._positions[span].tolist(), self._names
        sources = [self._terms[part] for part in self._source[span].tolist()]
        columns = [
            terms.column if i in (FIRST, LAST) else names[i] if names else f"x{i}"
            for i, terms in zip(positions, sources, strict=True)
        ]
        workings = [
            {name: x[i] for name, x in terms.working.items() if kind != "missing"}
            for kind, terms, i in zip(kinds, sources, self._index[span].tolist(), strict=True)
        ]
        texts = map(self._texts.__contains__, positions)
        return list(map(Item, kinds, columns, values, counts, self.evidence[span], workings, texts))


def _prior(model: Model, n_rows: int) -> Terms:
    terms = Terms(np.arange(n_rows), FIRST, "prior", evidence=model.log_prior())
    settings, counts = model.settings, model.statistics.class_weights
    if settings.class_prior is None and (not settings.tuned or is_tiny(model.statistics)):
        terms.working = {"count": counts, "total": counts.sum()}
        terms.working |= {"alpha": settings.prior_alpha, "slots": float(np.count_nonzero(counts))}
    return terms


def _bias(model: Model, terms: list[Terms], n_rows: int) -> Iterator[Terms]:
    """The tuning's bias, for the rows that scoring gives it to."""
    if model.tuning.bias is None or is_tiny(model.statistics):
        return
    evidence = np.zeros((n_rows, len(model.classes)))
    for part in terms:
        np.add.at(evidence, part.rows, part.evidence)
    marked, width = evidence.copy(), evidence.shape[1]
    scores.add_prior(marked, np.zeros(width), np.full(width, np.inf))
    yield Terms(np.flatnonzero(marked[:, 0] == np.inf), FIRST, "bias", evidence=model.tuning.bias)


class Explanations(Sequence[Explanation], Shown):
    """An `Explanation` for each row. Many rows are worked out a block at a time, on demand.

    They stay those of the model and the rows as they were, whatever later happens to either.
    """

    def __init__(self, model: Model, tables: Sequence[Table]) -> None:
        pieces = [piece for table in tables for piece in _pieces(model, table)]
        self._starts = [0, *accumulate(piece.n_rows for piece in pieces)]
        self._lazy = len(pieces) > _EAGER_BLOCKS
        if self._lazy:
            model, pieces = copy.deepcopy(model), [p.take(np.arange(p.n_rows)) for p in pieces]
        self._model = model
        self._pieces = [(piece, model.statistics.encode(piece)) for piece in pieces]
        eager = () if self._lazy else self._pieces
        self._blocks = {at: _Block(model, *piece) for at, piece in enumerate(eager)}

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
        block = self._blocks.get(at) or _Block(self._model, *self._pieces[at])
        if self._lazy:
            self._blocks = {at: block}
        return block.explanation(rows - self._starts[at], rows)

    def to_dict(self, top: int = 0) -> list[dict[str, Any]]:
        return [explanation.to_dict(top) for explanation in self]

    def sheets(self, top: int | None = None) -> list[Sheet]:
        sheets = [sheet for first in self[:_ROWS_SHOWN] for sheet in first.sheets(top)]
        if len(self) > _ROWS_SHOWN:
            sheets.append(
                Sheet(f"… {len(self):,} rows in all. Index this sequence for the others.")
            )
        return sheets or [Sheet("No rows.")]


def _pieces(model: Model, table: Table) -> Iterator[Table]:
    """Blocks whose terms, with a number for each class, take some megabytes."""
    n_terms = 2 + len(model.schema.columns) + table.text_size() // (2 * table.n_rows + 1)
    return (piece for _, piece in table.pieces(n_terms * max(len(model.classes), 16)))


def explain(model: Model, data: Data) -> Explanations:
    return Explanations(model, [batch.table for batch in data.unlabelled(model.schema)])


def stream(model: Model, data: Data, number: int = 0) -> Iterator[Explanation]:
    """As `explain`, in bounded memory, with rows numbered from `number`."""
    for batch in data.unlabelled(model.schema):
        first, kept = number, {name: cells.to_pylist() for name, cells in batch.kept.items()}
        for piece in _pieces(model, batch.table):
            block = _Block(model, piece, model.statistics.encode(piece))
            for row in range(piece.n_rows):
                explanation = block.explanation(row, number)
                explanation.kept = {name: cells[number - first] for name, cells in kept.items()}
                yield explanation
                number += 1
