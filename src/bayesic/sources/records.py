"""JSON Lines, and a JSON array of records."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.json as arrow_json

from bayesic.messages import BayesicError
from bayesic.sources import inputs, limits
from bayesic.sources.arrow import strings, whole
from bayesic.sources.cells import spelled
from bayesic.sources.inputs import Block, Input
from bayesic.sources.raw import Job, RawRows, RawTable, check_row_size, check_width, match, quoted

Batch = tuple[dict[str, pa.Array], int, float]

_GAP = re.compile(r"(?:[\s,]+|//.*|```\w*)*")
_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def read_json(file: Input, job: Job) -> RawTable:
    batches = _Reader(file, job).batches()
    first = next(batches, None)
    if first is None:
        raise BayesicError(f"{file.name} holds no records.")
    names = list(first[0])
    # Records may leave out keys, so one that is asked for can first appear far down.
    label = [job.request.label] if job.request.labelled and job.request.label else []
    wanted = {*job.needed, *job.request.keep, *label}
    if len(match(wanted, names)) < len(wanted):
        for columns, _, _ in _Reader(file, job).batches():
            names = list(dict.fromkeys([*names, *match(wanted, list(columns)).values()]))
            if len(match(wanted, names)) == len(wanted):
                break

    def rows() -> Iterator[RawRows]:
        start = 1
        for columns, n_rows, done in chain([first], batches):
            for name in () if job.request.closed else columns.keys() - set(names):
                job.notes.warn(
                    f"{file.name}: the key {quoted(name)} first appears after record "
                    f"{first[1]:,}, and was left out. Put it in the first record to use it."
                )
            yield RawRows(columns, n_rows, _namer(file.name, start), done)
            start += n_rows

    return RawTable(file.name, names, rows())


def _namer(name: str, start: int) -> Callable[[int], str]:
    return lambda row: f"{name}, record {start + row}"


class _Reader:
    """Reads records a block at a time, whether they stand in an array or one after another."""

    def __init__(self, file: Input, job: Job) -> None:
        self.name, self.blocks = file.name, file.text(job)
        self.text_name = job.sole_text or "text"
        self.n_records = 0
        self.in_array = self.had_array = False

    def batches(self) -> Iterator[Batch]:
        rest = ""
        following = next(self.blocks, None)
        while following:
            (block, done), following = following, next(self.blocks, None)
            if not rest and not self.in_array and (table := _regular_lines(block)) is not None:
                columns = dict(zip(table.column_names, map(whole, table.columns), strict=True))
                n_rows = table.num_rows
            else:
                records, rest = self._decode(rest + block.decode(), last=following is None)
                check_row_size(len(rest), f"{self.name}, record {self.n_records + 1}")
                if len(records) == 1 and not (following or self.n_records or self.had_array):
                    records = _unwrapped(records[0])
                columns, n_rows = self._columns(records), len(records)
            check_width(len(columns), self.name)
            self.n_records += n_rows
            if n_rows:
                yield columns, n_rows, done
        if self.in_array:
            raise BayesicError(f"{self.name} is cut short: its array is never closed.")

    def _decode(self, text: str, last: bool) -> tuple[list[Any], str]:
        """The whole records at the start of `text`, and what is left."""
        decode, records, place = json.JSONDecoder(strict=False).raw_decode, list[Any](), 0
        while (gap := _GAP.match(text, place)) and (place := gap.end()) < len(text):
            if text[place] == ("]" if self.in_array else "["):
                self.in_array, self.had_array = not self.in_array, True
                place += 1
                continue
            try:
                record, place = decode(text, place)
            except RecursionError:
                raise self._too_deep(len(records)) from None
            except ValueError as error:
                reason = getattr(error, "msg", "a number is too long")
                cut = reason.startswith("Unterminated") or getattr(error, "pos", 0) > len(text) - 16
                if cut and not last:
                    break
                raise BayesicError(
                    f"{self._where(len(records))} is not valid JSON: {reason}, "
                    f"near {quoted(text[getattr(error, 'pos', place) :][:30])}."
                ) from None
            records.append(record)
        return records, text[place:]

    def _where(self, row: int) -> str:
        return f"{self.name}, record {self.n_records + row + 1}"

    def _too_deep(self, row: int) -> BayesicError:
        return BayesicError(
            f"{self._where(row)} is nested more than {limits.MAX_NESTING} deep, which is the limit."
        )

    def _columns(self, records: list[Any]) -> dict[str, pa.Array]:
        columns: dict[str, list[Any]] = {}
        for row, record in enumerate(records):
            if isinstance(record, str):
                record = {self.text_name: record}
            if not isinstance(record, dict):
                raise BayesicError(
                    f"{self._where(row)} is {quoted(spelled(record))}, but a record must be an "
                    'object, like {"text": "...", "label": "..."}.'
                )
            for name, value in self._flat(record, "", 1, row):
                if name not in columns:
                    # Keys that are data, such as ids, would make a square of empty cells.
                    check_width(len(columns) + 1, self.name)
                    if len(columns) * len(records) > 8 * inputs.BLOCK_BYTES:
                        raise BayesicError(
                            f"{self.name}: its records have few keys in common, so they do not "
                            "make a table. Give each record the same keys."
                        )
                    columns[name] = [None] * len(records)
                columns[name][row] = value
        return {name: _array(values) for name, values in columns.items()}

    def _flat(self, record: Any, prefix: str, depth: int, row: int) -> Iterator[tuple[str, Any]]:
        """Nested objects become columns with dotted names."""
        if depth > limits.MAX_NESTING:
            raise self._too_deep(row)
        for key, value in record.items():
            if isinstance(value, dict):
                yield from self._flat(value, f"{prefix}{key}.", depth + 1, row)
                continue
            if isinstance(value, list) and any(isinstance(item, list | dict) for item in value):
                level: list[Any] = [value]
                for _ in range(limits.MAX_NESTING - depth):
                    level = [i for box in level for i in _items(box) if isinstance(i, list | dict)]
                if level:
                    raise self._too_deep(row)
            yield prefix + key.strip(), value


def _items(box: Any) -> Any:
    return box.values() if isinstance(box, dict) else box


def _array(values: list[Any]) -> pa.Array:
    cells = strings(map(spelled, values))
    # Typed numbers stay typed, so that no decimal comma elsewhere changes how they are read.
    kinds = set(map(type, values)) - {type(None)}
    return cells.cast(pa.float64()) if float in kinds and kinds <= {int, float} else cells


def _unwrapped(record: Any) -> list[Any]:
    """The records in a lone object: {"data": [...]}, or a column under each key."""
    values = list(record.values()) if isinstance(record, dict) else []
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1:
        return lists[0]
    if len(values) > 1 and all(isinstance(value, list | dict) for value in values):
        shapes = {tuple(v) if isinstance(v, dict) else len(v) for v in values}
        if len(shapes) == 1:
            rows = zip(*map(_items, values), strict=True)
            return [dict(zip(record, row, strict=True)) for row in rows]
    return [record]


def _regular_lines(block: Block) -> pa.Table | None:
    """Parse flat records, one a line and all like the first few, at Arrow's speed."""
    with contextlib.suppress(ValueError, KeyError, AttributeError, RecursionError):
        kinds: dict[str, type] = {}
        for line in block[: 1 << 20].split(b"\n", 100)[:-1]:
            for key, value in json.loads(line).items():
                if kinds.get(key, type(None)) in (type(None), int) and value is not None:
                    kinds[key] = type(value)
                kinds.setdefault(key, type(None))
        types = {k: pa.null() if t is type(None) else _ARROW_TYPES[t] for k, t in kinds.items()}
        if types and all(key == key.strip() for key in types):
            return arrow_json.read_json(
                pa.BufferReader(block),
                arrow_json.ReadOptions(use_threads=False, block_size=len(block) + 1),
                arrow_json.ParseOptions(pa.schema(types), unexpected_field_behavior="error"),
            )
    return None
