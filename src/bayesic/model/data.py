"""Whatever the user passed as X and y, as batches in the order of a model's columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.display import counted
from bayesic.messages import BayesicError, log
from bayesic.model import inference, matching
from bayesic.model.labels import Labels, booleans_like, encode_labels, file_labels, spelled
from bayesic.model.schema import Schema
from bayesic.model.settings import TEXT_KINDS, Settings
from bayesic.sources.ahead import put_back
from bayesic.sources.contract import Chunk, ColumnType, Reading, Request, Source
from bayesic.sources.frames import Frame, arrow_cells, frame
from bayesic.sources.table import Table


@dataclass(slots=True)
class Batch:
    table: Table
    # For labelled data. Rows with no label or no weight are gone; `rows` says which are left.
    classes: Any = None
    y: Any = None
    weight: Any = None
    rows: Array | None = None
    n_read: int = 0
    # For a source: columns carried over as they were written.
    kept: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Data:
    """Rows, with or without labels, that can be read any number of times.

    `y` is the labels or the name of their column. `progress` hears what share has been read.
    """

    X: Any
    y: Any = None
    weight: Any = None
    keep: Sequence[str] = ()
    progress: Callable[[float | None], None] | None = None
    private: bool = False  # set once a source has been opened
    _noted: bool = False

    def __post_init__(self) -> None:
        if hasattr(self.X, "__next__"):
            self.X = list(self.X)

    def settle(self, settings: Settings) -> tuple[Schema, Iterator[Batch]]:
        """Infer a schema from the first rows, and start a labelled pass with it."""
        if isinstance(self.X, Source):
            reading = self._open_new(settings)
            self.private = reading.private
            first = next(reading.chunks, None)
            if first is None:
                raise no_rows()
            names, types = list(reading.types), list(reading.types.values())
            table = _chunk_table(first, names)
            columns = inference.infer_columns(table, names, types, settings, True, from_file=True)
            schema = Schema(columns, True, reading.label, from_file=True)
            return schema, self._from_chunks(put_back(first, reading.chunks), schema, True)
        as_rows = settings.columns is not None and settings.columns not in TEXT_KINDS
        rows, labels, label = self._split(frame(self.X, as_rows), None)
        if not rows.n_rows:
            raise no_rows()
        schema, table = inference.infer_schema(rows, label, settings)
        return schema, iter([self._labelled_table(table, labels)])

    def labelled(self, schema: Schema, classes: Array | None = None) -> Iterator[Batch]:
        """A pass over labelled rows. Their labels follow the spelling of `classes`."""
        batches = self._labelled(schema, classes)
        return batches if classes is None else (_with_booleans(b, classes) for b in batches)

    def _labelled(self, schema: Schema, classes: Array | None) -> Iterator[Batch]:
        if isinstance(self.X, Source):
            reading = self.X.open(self._labelled_request(schema, classes))
            self.private = reading.private
            return self._from_chunks(reading.chunks, schema, True)
        rows, labels, _ = self._split(frame(self.X, not schema.one_text), schema)
        return iter([self._labelled_table(matching.table_for(rows, schema), labels)])

    def _labelled_request(self, schema: Schema, classes: Array | None) -> Request:
        label = self._label_name() or getattr(self.X, "label", None) or schema.label
        request = _request(schema, classes)
        return replace(request, labelled=self._in_source(), label=label, keep=self.keep)

    def widen(
        self, schema: Schema, settings: Settings, classes: Array, few: Mapping[str, list[str]]
    ) -> Schema:
        """`schema`, or a new one if these rows are the first to settle some columns' kinds."""
        if not (schema.named and (few or isinstance(self.X, list | dict))):
            return schema
        if not isinstance(self.X, Source):
            rows = self._split(frame(self.X, not schema.one_text), schema)[0]
            return inference.widened(schema, rows, settings, few)
        empty = frozenset(name for name, values in few.items() if not values)
        reading = self.X.open(replace(self._labelled_request(schema, classes), unsettled=empty))
        for chunk in reading.chunks:
            cells = {name: chunk.columns[name] for name in few}
            schema = inference.widened(schema, frame(cells, True), settings, few, reading.types)
            few = {n: [] for n in few if n in empty and cells[n].null_count == chunk.n_rows}
            if not few:
                break
        return schema

    def unlabelled(self, schema: Schema, classes: Array | None = None) -> Iterator[Batch]:
        """A pass without labels. In a file with no header, `classes` tell labels from texts."""
        if isinstance(self.X, Source):
            reading = self.X.open(replace(_request(schema, classes), keep=self.keep))
            self.private = reading.private
            return self._from_chunks(reading.chunks, schema, False)
        return iter([Batch(matching.table_for(frame(self.X, not schema.one_text), schema))])

    def _label_name(self) -> str | None:
        return self.y if isinstance(self.y, str) else None

    def _in_source(self) -> bool:
        return self.y is None or isinstance(self.y, str)

    def _open_new(self, settings: Settings) -> Reading:
        """Open a source, reading columns as the kinds that the user gave them require."""
        request = Request(self._in_source(), self._label_name(), keep=self.keep)
        by_name = settings.columns.items() if isinstance(settings.columns, dict) else ()
        types = {n: t for n, kind in by_name if not n.isdigit() and (t := inference.type_for(kind))}
        reading: Reading = self.X.open(replace(request, types=types))
        kinds = inference.chosen_kinds(settings, list(reading.types))
        wanted = {name: inference.type_for(k) for name, k in zip(reading.types, kinds, strict=True)}
        more = {
            name: kind
            for name, kind in wanted.items()
            if kind and kind.cells != reading.types[name].cells.replace("date", "number")
        }
        return self.X.open(replace(request, types=types | more)) if more else reading

    def _split(self, rows: Frame, schema: Schema | None) -> tuple[Frame, Any, str | None]:
        """The other columns, the labels, and the name of their column if they are one."""
        if not self._in_source():
            return rows, self.y, None
        name = self.y or (schema.label if schema else None)
        if name is None or rows.names is None:
            raise BayesicError(
                "Learning requires y to be passed, but the target y is None or names no column. "
                "Pass the labels, or the name of their column in a table."
            )
        index = inference.position(name, rows.names)
        return rows.without(index), rows.column(index), rows.names[index]

    def _labelled_table(self, table: Table, labels: Any) -> Batch:
        encoded = encode_labels(labels)
        if len(encoded.classes) > 18:
            from bayesic.sources.labels import check_labels

            check_labels(len(encoded.classes), 0 if self._noted else len(encoded.y))
        batch = _labelled(table, encoded, _weights(self.weight, len(encoded.y)))
        self._note(int((encoded.y < 0).sum()) if batch.rows is not None else 0)
        return batch

    def _from_chunks(
        self, chunks: Iterator[Chunk], schema: Schema, labelled: bool
    ) -> Iterator[Batch]:
        given = None if not labelled or self._in_source() else encode_labels(self.y)
        weights = None if self.weight is None else _weights(self.weight, len(self.weight))
        start = unlabelled = 0
        for chunk in chunks:
            table, rows = _chunk_table(chunk, schema.names), slice(start, start + chunk.n_rows)
            start += chunk.n_rows
            batch = Batch(table)
            if labelled:
                labels = given._replace(y=given.y[rows]) if given else file_labels(chunk.labels)
                unlabelled += int((labels.y < 0).sum())
                weight = np.ones(chunk.n_rows) if weights is None else weights[rows]
                batch = _labelled(table, labels, weight)
            batch.kept = chunk.kept
            yield batch
            if self.progress:
                self.progress(chunk.done)
        for name, values in (("labels", given and given.y), ("weights", weights)):
            if values is not None and len(values) != start:
                raise BayesicError(f"The source has {start:,} rows, but {len(values):,} {name}.")
        self._note(unlabelled)

    def _note(self, n_unlabelled: int) -> None:
        if not self._noted:
            note_unlabelled(n_unlabelled)
        self._noted = True


def note_unlabelled(n_rows: int) -> None:
    if n_rows:
        log.warning(f"Skipped {counted(n_rows, 'row')} with no label.")


def no_rows() -> BayesicError:
    return BayesicError("There are no rows to learn from. Give at least one labelled row.")


def _with_booleans(batch: Batch, known: Array) -> Batch:
    batch.classes = booleans_like(batch.classes, known)
    return batch


def _request(schema: Schema, classes: Array | None) -> Request:
    if schema.sparse_width:
        raise BayesicError("This model learned from a sparse matrix, so it cannot read files.")
    types: dict[str, ColumnType] = {column.name: column.type for column in schema.columns}
    ignored = frozenset(column.name for column in schema.columns if column.kind == "ignore")
    known = () if classes is None else spelled(classes)
    return Request(types=types, closed=True, optional=ignored, classes=known)


def _chunk_table(chunk: Chunk, names: Sequence[str]) -> Table:
    columns = [arrow_cells(chunk.columns[n])[0] if n in chunk.columns else None for n in names]
    return Table(chunk.n_rows, columns, None, chunk.where)


def _weights(given: Any, n_rows: int) -> Array:
    if given is None:
        return np.ones(n_rows)
    weight = np.full(n_rows, given, np.float64) if np.isscalar(given) else np.asarray(given)
    if weight.shape != (n_rows,):
        raise BayesicError(f"sample_weight has shape {weight.shape}, but there are {n_rows} rows.")
    weight = weight.astype(np.float64)
    if not (good := (weight >= 0) & (weight < 1e100)).all():
        row = int(good.argmin())
        raise BayesicError(f"sample_weight is {weight[row]} at row {row}, but must be 0 or more.")
    if n_rows and not weight.any():
        raise BayesicError("Every sample_weight is zero. Give at least one row some weight.")
    return weight


def _labelled(table: Table, labels: Labels, weight: Array) -> Batch:
    classes, y = labels
    if not table.n_rows == len(y) == len(weight):
        raise BayesicError(
            f"X and y have inconsistent numbers of samples: {table.n_rows:,} rows and "
            f"{min(len(y), len(weight)):,} labels or weights. Give one for each row."
        )
    # For a row or two, argmin is several times as fast as min.
    if not len(y) or (y[y.argmin()] >= 0 and weight[weight.argmin()] > 0):
        return Batch(table, classes, y, weight, None, len(y))
    rows = np.flatnonzero((y >= 0) & (weight > 0))
    seen, renumbered = np.unique(y[rows], return_inverse=True)
    return Batch(
        table.take(rows), classes[seen], renumbered.astype(np.int32), weight[rows], rows, len(y)
    )
