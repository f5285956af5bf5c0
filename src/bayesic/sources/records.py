"""JSON Lines, and a JSON array of records."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from bayesic.messages import BayesicError
from bayesic.sources import limits
from bayesic.sources.ahead import put_back
from bayesic.sources.arrow import floats, strings, whole
from bayesic.sources.cells import spelled
from bayesic.sources.inputs import Block, Input, bytes_to_parse
from bayesic.sources.raw import Job, RawRows, RawTable, check_row_size, check_width, match, quoted

Columns = dict[str, pa.Array]

_GAP = re.compile(r"(?:[\s,]+|//.*|```\w*)*")
_OPENING = re.compile(rb"\s*(\[)?[\s,]*")
_NONE = type(None)
_ARROW_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    _NONE: pa.null(),
}


def read_json(file: Input, job: Job) -> RawTable:
    batches = _Reader(file, job).batches()
    first = next(batches, None)
    if first is None:
        raise BayesicError(f"{file.name} holds no records.")
    names, n_first = list(first.columns), first.n_rows
    # Records may leave out keys, so one that is asked for can first appear far down.
    label = [job.request.label] if job.request.labelled and job.request.label else []
    wanted = {*job.needed, *job.request.keep, *label}
    if len(match(wanted, names)) < len(wanted):
        for rows in _Reader(file, job).batches():
            names = list(dict.fromkeys([*names, *match(wanted, list(rows.columns)).values()]))
            if len(match(wanted, names)) == len(wanted):
                break

    def noting_late_keys(rows: RawRows) -> RawRows:
        for name in () if job.request.closed else rows.columns.keys() - set(names):
            job.notes.warn(
                f"{file.name}: the key {quoted(name)} first appears after record "
                f"{n_first:,}, and was left out. Put it in the first record to use it."
            )
        return rows

    return RawTable(file.name, names, map(noting_late_keys, put_back(first, batches)))


class _Reader:
    """Reads records a block at a time, whether they stand in an array or one after another."""

    def __init__(self, file: Input, job: Job) -> None:
        self.name, self.blocks = file.name, file.text(job)
        self.text_name = job.sole_text or "text"
        self.n_records = 0
        self.in_array = self.had_array = False
        self.unread = bytearray()

    def batches(self) -> Iterator[RawRows]:
        least = 0
        for block, done in self.blocks:
            self.unread += block
            if done == 1 or len(self.unread) > least:
                columns, n_rows = self._regular(done == 1) or self._any(done == 1)
                check_width(len(columns), self.name)
                if n_rows:
                    yield RawRows(columns, n_rows, self._namer(), done)
                self.n_records += n_rows
                check_row_size(len(self.unread), self._namer()(0))
                least = bytes_to_parse(len(columns), len(self.unread))
        if self.in_array:
            raise BayesicError(f"{self.name} is cut short: its array is never closed.")

    def _namer(self) -> Callable[[int], str]:
        """Names the records that are now being read."""
        name, start = self.name, self.n_records + 1
        return lambda row: f"{name}, record {start + row}"

    def _regular(self, last: bool) -> tuple[Columns, int] | None:
        """Take flat records that are all like the first few, at Arrow's speed."""
        opening, end = _OPENING.match(self.unread), self.unread.rfind(b"}") + 1
        if not opening or (opening[1] and self.in_array):
            return None
        in_array = self.in_array or bool(opening[1])
        if last and self.unread[end:].strip() != b"]" * in_array:
            return None
        try:
            table = _parsed(self.unread[opening.end() : end], in_array)
        except (ValueError, KeyError, AttributeError):
            return None
        self.in_array, self.unread = in_array and not last, self.unread[end:]
        return dict(zip(table.column_names, map(whole, table.columns), strict=True)), len(table)

    def _any(self, last: bool) -> tuple[Columns, int]:
        """Take the whole records, whatever they hold."""
        try:
            records = self._decoded(last)
            if len(records) == 1 and last and not (self.n_records or self.had_array):
                records = _unwrapped(records[0])
            cells: dict[str, list[Any]] = {}
            self._spread([self._as_object(*pair) for pair in enumerate(records)], "", 1, cells)
            return {name: _array(values) for name, values in cells.items()}, len(records)
        except RecursionError:
            raise BayesicError(
                f"{self.name} is nested more than {limits.MAX_NESTING} deep, which is the limit."
            ) from None

    def _decoded(self, last: bool) -> list[Any]:
        text, decode = self.unread.decode(), json.JSONDecoder(strict=False).raw_decode
        records, place = list[Any](), 0
        while (gap := _GAP.match(text, place)) and (place := gap.end()) < len(text):
            if text[place] == ("]" if self.in_array else "["):
                self.in_array, self.had_array = not self.in_array, True
                place += 1
                continue
            try:
                record, place = decode(text, place)
            except ValueError as error:
                reason = getattr(error, "msg", "a number is too long")
                cut = reason.startswith("Unterminated") or getattr(error, "pos", 0) > len(text) - 16
                if cut and not last:
                    break
                raise BayesicError(
                    f"{self._namer()(len(records))} is not valid JSON: {reason}, "
                    f"near {quoted(text[getattr(error, 'pos', place) :][:30])}."
                ) from None
            records.append(record)
        self.unread = bytearray(text[place:].encode())
        return records

    def _as_object(self, row: int, record: Any) -> dict[str, Any]:
        if isinstance(record, dict):
            return record
        if isinstance(record, str):
            return {self.text_name: record}
        raise BayesicError(
            f"{self._namer()(row)} is {quoted(spelled(record))}, but a record must be an "
            'object, like {"text": "...", "label": "..."}.'
        )

    def _spread(
        self, objects: list[dict[str, Any]], prefix: str, depth: int, cells: dict[str, list[Any]]
    ) -> None:
        """Add a column to `cells` for each key. Those of nested objects get dotted names."""
        if depth > limits.MAX_NESTING:
            raise RecursionError
        keys = dict.fromkeys(chain.from_iterable(objects))
        check_width(len(cells) + len(keys), self.name)
        # Keys that are data, such as ids, would make a square of empty cells.
        if (len(cells) + len(keys)) * len(objects) > limits.MAX_SHEET_CELLS:
            raise BayesicError(
                f"{self.name}: its records have few keys in common, so they do not make a table. "
                "Give each record the same keys."
            )
        for key in keys:
            name, values = prefix + key.strip(), [record.get(key) for record in objects]
            kinds = set(map(type, values))
            if dict in kinds:
                inner = [value if type(value) is dict else {} for value in values]
                self._spread(inner, f"{name}.", depth + 1, cells)
                if kinds <= {dict, _NONE}:
                    continue
                values = [None if type(value) is dict else value for value in values]
            if name in cells:  # the key is spelled two ways
                values = [a if b is None else b for a, b in zip(cells[name], values, strict=True)]
            cells[name] = values


def _array(values: list[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {_NONE}
    # Typed numbers stay typed, so that no decimal comma elsewhere changes how they are read.
    if float in kinds and kinds <= {int, float}:
        with contextlib.suppress(OverflowError):
            return floats(np.array(values, np.float64))
    if kinds == {int}:
        return strings(None if value is None else str(value) for value in values)
    return strings(values if kinds == {str} else map(spelled, values))


def _unwrapped(lone: Any) -> list[Any]:
    """The records in a lone object, as web services and pandas write them."""
    values = list(lone.values()) if isinstance(lone, dict) else []
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1:  # {"data": [{...}, ...]}
        return lists[0]
    match lone:
        case {"columns": list(keys), "data": list(rows)} if all(
            isinstance(row, list) and len(row) == len(keys) for row in rows
        ):
            return [dict(zip(map(str, keys), row, strict=True)) for row in rows]
    if len(values) < 2 or not all(isinstance(value, list | dict) for value in values):
        return [lone]
    if len({tuple(v) if isinstance(v, dict) else len(v) for v in values}) > 1:
        return [lone]
    # Each key holds a record or a column. Rows are numbered, or else outnumber the columns.
    if isinstance(first := values[0], dict) and _row_like(lone) > _row_like(first):
        return values
    cells = zip(*(v.values() if isinstance(v, dict) else v for v in values), strict=True)
    return [dict(zip(lone, row, strict=True)) for row in cells]


def _row_like(keys: dict[str, Any]) -> tuple[bool, int]:
    return all(map(str.isdigit, keys)), len(keys)


def _parsed(records: Block, in_array: bool) -> pa.Table:
    """Whole records, with the types of the first few. Arrow would take some strings for dates."""
    head, decode = records[: 1 << 20].decode(errors="ignore"), json.JSONDecoder().raw_decode
    kinds: dict[str, type] = {}
    place = 0
    with contextlib.suppress(json.JSONDecodeError, RecursionError):
        for _ in range(100):
            record, place = decode(head, max(head.find("{", place), place))
            for key, value in record.items():
                if key not in kinds or (kinds[key] in (_NONE, int) and value is not None):
                    kinds[key] = type(value)
    if not kinds or any(key != key.strip() for key in kinds):
        raise ValueError
    schema = pa.schema({key: _ARROW_TYPES[kind] for key, kind in kinds.items()})
    if in_array:
        # A line end is not valid in a string or between items, so a wrong match is an error.
        records = re.sub(rb"\}\s*,\s*\{", b"}\n{", records)
    return arrow_json.read_json(
        pa.BufferReader(records),
        arrow_json.ReadOptions(use_threads=False, block_size=len(records) + 1),
        arrow_json.ParseOptions(schema, unexpected_field_behavior="error"),
    )
