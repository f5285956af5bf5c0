"""The items of evidence of a block of rows, in the order of the rows and their columns."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array, offsets_of
from bayesic.display import counted
from bayesic.kernels import kernel
from bayesic.model import scores
from bayesic.model.explain.sheets import plain
from bayesic.model.explain.terms import FIRST, LAST, Terms, terms_of
from bayesic.model.model import Model
from bayesic.model.statistics import Encoded
from bayesic.model.tuning import is_tiny
from bayesic.sources.table import Table

_IDLE = ("unknown", "missing", "dropped", "ignored")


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


class Block:
    """Some rows' scores and all their evidence, which is sorted and named when first read."""

    def __init__(self, model: Model, table: Table, encoded: Encoded) -> None:
        statistics, settings = model.statistics, model.settings
        self.classes, self.schema = statistics.classes, statistics.schema
        self.textbook = not settings.tuned or is_tiny(statistics)
        self._coefficients = np.zeros((table.n_rows, len(self.classes)))
        self._zeros = model.score(encoded, self._coefficients)
        self._later = terms_of(model, table, encoded)
        self._refined = model.refinement.cell_terms(encoded) if model.refinement else {}
        # A model that changes replaces these arrays, so they need no copy.
        self._log_prior, self._class_weights = model.log_prior(), statistics.class_weights
        self._bias, self._settings = None if self.textbook else model.tuning.bias, settings

    def __getstate__(self) -> dict[str, Any]:
        """With the names that the rows need, in place of the model's vocabularies."""
        return self.__dict__ | {"lines": self.lines, "_later": []}

    @cached_property
    def scores(self) -> Array:
        found, zeros = self._coefficients, self._zeros
        return found if zeros is None else scores.joint_at_zero(found, zeros)

    @cached_property
    def outcomes(self) -> tuple[list[Any], Array]:
        """Predictions and probabilities."""
        found, zeros = self._coefficients, self._zeros
        decisive = found.copy() if zeros is None else scores.limit(found, zeros)
        return self.classes[decisive.argmax(1)].tolist(), scores.to_probabilities(decisive)

    @cached_property
    def lines(self) -> Lines:
        terms = [part for later in self._later for part in later()]
        lines = Lines([*self._first(terms), *terms, *self._last()], self)
        if alone := sorted(columns for columns in self._refined if len(columns) == 1):
            # Each of these columns has one item in each row.
            extra = np.stack([self._refined[column] for column in alone], 1)
            lines.evidence[np.isin(lines.positions, alone)] += extra.reshape(-1, extra.shape[2])
        if self._zeros is not None:
            powers = lines.joined("zeros", np.float64, len(self.classes))
            # Complement evidence can be infinite, and so cancel a zero in another column.
            net = np.where(np.isinf(self.scores), -np.sign(self.scores), 0)
            net = net.repeat(np.diff(lines.offsets), 0)
            lines.evidence = scores.joint_at_zero(lines.evidence, powers * (powers * net > 0))
        return lines

    def _first(self, terms: list[Terms]) -> Iterator[Terms]:
        """The prior; and the tuning's bias, for the rows that scoring gives it to."""
        (n_rows, width), counts = self._coefficients.shape, self._class_weights
        prior = Terms(np.arange(n_rows), FIRST, "prior", evidence=self._log_prior)
        if self.textbook and self._settings.class_prior is None:
            prior.working = {"count": counts, "total": counts.sum()}
            prior.working["alpha"] = self._settings.prior_alpha
            prior.working["slots"] = float(np.count_nonzero(counts))
        yield prior
        if self._bias is not None:
            marked = sum(self._refined.values(), np.zeros((n_rows, width)))
            for part in terms:
                if np.ndim(part.evidence):
                    _add_by_row(part.rows, part.evidence, marked)
            scores.add_prior(marked, np.zeros(width), np.full(width, np.inf))
            yield Terms(np.flatnonzero(marked[:, 0] == np.inf), FIRST, "bias", evidence=self._bias)

    def _last(self) -> Iterator[Terms]:
        """The columns that no family reads, and a refinement's pairs of columns."""
        for position, column in enumerate(self.schema.columns):
            if column.kind == "ignore":
                yield Terms(np.arange(len(self._coefficients)), position, "ignored")
        for columns, evidence in self._refined.items():
            if len(columns) == 2:
                rows = np.flatnonzero(evidence.any(1))
                name = " & ".join(self.schema.names[position] for position in columns)
                yield Terms(rows, LAST, "joint", evidence=evidence[rows], column=name)


class Lines:
    """Terms as flat arrays with a line for each item. Row i has `offsets[i]:offsets[i + 1]`."""

    def __init__(self, terms: list[Terms], block: Block) -> None:
        self._terms, self._schema, self._width = terms, block.schema, len(block.classes)
        rows = np.concatenate([part.rows for part in terms])
        positions = np.concatenate([np.full(len(part.rows), part.position) for part in terms])
        order = np.argsort((rows << 32) + positions, kind="stable")
        self.offsets, self.positions = offsets_of(np.bincount(rows)), positions[order]
        self._places = np.empty_like(order)
        self._places[order] = np.arange(len(order))
        self.evidence = self.joined("evidence", np.float64, self._width)

    def joined(self, name: str, dtype: Any, *width: int) -> Array:
        """One field of all the terms."""
        out, start = np.empty((len(self._places), *width), dtype), 0
        for part in self._terms:
            out[self._places[start : start + len(part.rows)]] = getattr(part, name)
            start += len(part.rows)
        return out

    def span(self, row: int) -> slice:
        return slice(*self.offsets[row : row + 2].tolist())

    @cached_property
    def _fields(self) -> list[Array]:
        sizes = [len(part.rows) for part in self._terms]
        parts = np.empty_like(self._places)
        parts[self._places] = np.repeat(np.arange(len(sizes)), sizes)
        shown = (self.joined(name, object) for name in ("kind", "value", "count"))
        return [*shown, self.positions, parts, self.joined("line", np.int64)]

    @cached_property
    def _workings(self) -> list[dict[str, Array]]:
        """Each part's tables, all of one shape."""
        found = []
        for part in self._terms:
            shape = np.broadcast_shapes((1, self._width), *map(np.shape, part.working.values()))
            found.append({name: np.broadcast_to(x, shape) for name, x in part.working.items()})
        return found

    @cached_property
    def _texts(self) -> set[int]:
        return {i for i, column in enumerate(self._schema.columns) if column.is_text}

    def items(self, row: int) -> list[Item]:
        span, names = self.span(row), None if self._schema.sparse_width else self._schema.names
        kinds, values, counts, positions, parts, lines = (x[span].tolist() for x in self._fields)
        columns = [
            self._terms[part].column if i in (FIRST, LAST) else names[i] if names else f"x{i}"
            for i, part in zip(positions, parts, strict=True)
        ]
        workings = [
            {name: x[line] for name, x in self._workings[part].items() if kind != "missing"}
            for kind, part, line in zip(kinds, parts, lines, strict=True)
        ]
        texts = map(self._texts.__contains__, positions)
        return list(map(Item, kinds, columns, values, counts, self.evidence[span], workings, texts))


@kernel
def _add_by_row(rows: Array, evidence: Array, out: Array) -> None:
    for t in range(len(rows)):
        for c in range(out.shape[1]):
            out[rows[t], c] += evidence[t, c]
