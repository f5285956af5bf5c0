"""Columns as the bytes of CSV or JSON, a whole batch at a time."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesic.cli.output import to_json
from bayesic.display import safe
from bayesic.sources.ahead import mapped
from bayesic.sources.arrow import as_bytes, from_numpy, strings
from bayesic.sources.masks import blank_out

# What a spreadsheet would run, and what only starts like it: signs alone, and plain numbers.
_FORMULA = r"^(?:\s*[-+=@－＋＝＠]|[\t\r])"
_HARMLESS = r"^ *(?:[-+=@]+|[-+][\d.,]+(?:[eE][-+]?\d+)?%?) *$"
_CELLS_AT_ONCE = 1 << 18


def as_csv(names: Sequence[str], batches: Iterable[Sequence[Any]]) -> Iterator[Any]:
    header: bytes | memoryview = _csv_lines([[name] for name in names])
    for lines in mapped(_csv_lines, _pieces(batches)):
        yield from (header, lines)
        header = b""
    yield header


def as_json(names: Sequence[str], batches: Iterable[Sequence[Any]]) -> Iterator[Any]:
    """An array of objects, one a line."""
    keys = [f"{', ' if i else ',' + chr(10) + '{'}{to_json(n)}: " for i, n in enumerate(names)]
    started = False
    for lines in mapped(partial(_json_lines, keys), _pieces(batches)):
        yield from [lines] if started else [b"[", lines[1:]]
        started = True
    yield b"\n]\n" if started else b"[]\n"


def _pieces(batches: Iterable[Sequence[Any]]) -> Iterator[list[Any]]:
    for columns in batches:
        step = _CELLS_AT_ONCE // len(columns) + 1
        for start in range(0, len(columns[0]), step):
            yield [column[start : start + step] for column in columns]


def _csv_lines(columns: Sequence[Any]) -> memoryview:
    parts = [part for column in columns for part in (_cells(column, _csv_cells), ",")]
    return _joined([*parts[:-1], "\n"], missing="")


def _json_lines(keys: Sequence[str], columns: Sequence[Any]) -> memoryview:
    cells = [_cells(column, _json_cells) for column in columns]
    return _joined([*(p for pair in zip(keys, cells, strict=True) for p in pair), "}"], "null")


def _cells(column: Any, spell: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """A column as the strings that stand for it in the output."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        column = from_numpy(column)
    if isinstance(column, pa.DictionaryArray):
        return _cells(column.dictionary, spell).take(column.indices)
    if isinstance(column, pa.Array):
        return spell(column)
    if spell is _json_cells:
        return strings(map(_json_cell, column))
    return spell(strings(None if cell is None or cell != cell else str(cell) for cell in column))


def _csv_cells(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        return blank_out(cells, pc.is_nan(cells)).cast(pa.string())
    cells = cells.cast(pa.string())
    if (formulas := pc.match_substring_regex(cells, _FORMULA)).true_count:
        formulas = pc.and_not(formulas, pc.match_substring_regex(cells, _HARMLESS))
        cells = pc.if_else(formulas, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
    if sys.stdout.isatty():
        cells = strings(cell and safe(cell) for cell in cells.to_pylist())
    # A spreadsheet may be set to split at semicolons and tabs too.
    if (special := pc.match_substring_regex(cells, r'[",;\t\r\n]')).true_count:
        quote, nothing = strings(['"', ""])
        inside = pc.replace_substring(cells, '"', '""')
        cells = pc.if_else(
            special, pc.binary_join_element_wise(quote, inside, quote, nothing), cells
        )
    return cells


def _json_cells(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        cells = blank_out(cells, pc.invert(pc.is_finite(cells)))
    elif not pa.types.is_integer(cells.type):
        return strings(map(_json_cell, cells.to_pylist()))
    return cells.cast(pa.string())


def _json_cell(cell: Any) -> str:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return to_json(None if isinstance(cell, float) and not math.isfinite(cell) else cell)


def _joined(parts: Sequence[pa.Array | str], missing: str) -> memoryview:
    """For each row in turn, its element of each array and all of each string."""
    fixed = {part: strings([part])[0] for part in {"", *(p for p in parts if isinstance(p, str))}}
    lines = pc.binary_join_element_wise(
        *(fixed[part] if isinstance(part, str) else part for part in [*parts, ""]),
        null_handling="replace",
        null_replacement=missing,
    )
    data, offsets = as_bytes(lines)
    return data[: offsets[-1]].data
