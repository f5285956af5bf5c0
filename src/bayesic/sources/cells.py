"""Convert a column, as it was written or stored, to the type that a model reads."""

import json
import unicodedata
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesic.messages import BayesicError
from bayesic.sources import dates, numerals
from bayesic.sources.arrow import as_bytes, is_string, present, strings
from bayesic.sources.contract import CLOCK, ColumnType
from bayesic.sources.masks import blank_out
from bayesic.sources.numerals import MARKERS, SPACES, Notation
from bayesic.sources.raw import quoted

# The spellings of a string column. With none, the file is left to show which it uses.
PROSE = "prose"  # may turn out to be free text, so cells are only trimmed
MARKED = "?"  # the MARKERS mean missing
MARKED_NA = "? NA"  # and so does NA
# Besides these, "00000" is for codes of five digits, whose leading zeros a spreadsheet drops.


def is_numeric(cells: pa.Array) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
    return any(kind(cells.type) for kind in kinds)


def is_date(cells: pa.Array) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def as_written(cells: pa.Array) -> pa.Array:
    """Any column as plain strings."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if is_string(cells):
        return cells
    if pa.types.is_nested(cells.type):
        return strings(map(spelled, cells.to_pylist()))
    if pa.types.is_floating(cells.type):
        cells = blank_out(cells, pc.is_nan(cells))
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:  # raw bytes, such as a UUID
        return strings(None if cell is None else str(cell) for cell in cells.to_pylist())


def spelled(value: object) -> str | None:
    """A Python value as a cell. A list, such as of tags or tokens, is its items as one text."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list):
        return " ".join(filter(None, map(spelled, value)))
    return json.dumps(value, ensure_ascii=False, default=str)


def convert(cells: pa.Array, kind: ColumnType, name: str, where: Callable[[int], str]) -> pa.Array:
    """Column `name` as `kind`, or an error for the first cell that is something else."""
    if kind.cells == "number" and is_numeric(cells):
        if pa.types.is_duration(cells.type):
            return dates.from_typed(cells)
        values = cells.cast(pa.float64(), safe=False)
        return blank_out(values, pc.is_nan(values))
    if kind.cells == "date" and is_date(cells):
        return dates.from_typed(cells)
    cells = as_written(cells)
    if kind.cells == "text":
        return cells
    if kind.cells == "string":
        return trimmed(cells) if kind.spelling == PROSE else _categories(cells, kind.spelling)
    notation = Notation.of(kind.spelling)
    read_plain = dates.iso if kind.cells == "date" else partial(numerals.plain, mark=notation.mark)
    # Among times, a bare 9 or 9.30 does not count seconds.
    if kind != CLOCK and (values := read_plain(cells)) is not None:
        return blank_out(values, pc.is_nan(values))
    cells = numerals.tidy(cells)
    if kind == CLOCK:
        values = dates.times(cells)
    elif kind.cells == "date":
        values = dates.parse(cells, kind.spelling)
    elif (values := read_plain(cells)) is None:
        values = numerals.parse(cells, notation)
    if values.null_count > cells.null_count:
        row = int(np.argmax(present(cells) & ~present(values)))
        raise _misfit(cells[row : row + 1], kind, f"{where(row)}, column {quoted(name)}")
    return values


def _misfit(cell: pa.Array, kind: ColumnType, place: str) -> BayesicError:
    start = f"{place}: {quoted(cell[0].as_py())} is not"
    if kind == CLOCK:
        return BayesicError(
            f"{start} a time, and the column holds times. Write it like 13:05, empty it, "
            "or train with this column set to categorical."
        )
    if kind.cells == "date":
        other = any(dates.parse(cell, o)[0].is_valid for o in (dates.DAY_FIRST, dates.MONTH_FIRST))
        option = "--day-first or --month-first"
    else:
        unit = Notation.of(kind.spelling).unit
        other = any(numerals.parse(cell, Notation(mark, unit))[0].is_valid for mark in ".,")
        option = "--decimal"
        if unit and not other:
            return BayesicError(
                f"{start} a number in {quoted(unit)}, which is the column's unit. "
                "Write it in that unit, or empty the cell."
            )
    if other:
        return BayesicError(
            f"{start} written like the column's other {kind.cells}s. "
            f"Write them all alike, or say how they are written with {option}."
        )
    return BayesicError(
        f"{start} a {kind.cells}, and the column holds {kind.cells}s. Correct or empty the cell, "
        "or train with this column set to categorical."
    )


def trimmed(cells: pa.Array) -> pa.Array:
    """Strings without the space around them. They are copied only if one of them needs it."""
    data, edges = as_bytes(cells)
    filled = np.flatnonzero(np.diff(edges))
    ends = data[np.append(edges[filled], edges[filled + 1] - 1)]
    if len(filled) == len(cells) - cells.null_count and (ends > 32).all():
        return cells
    cells = pc.utf8_trim(cells, SPACES)
    return blank_out(cells, pc.is_in(cells, strings([""])))


def one_spelling(cells: pa.Array) -> pa.Array:
    """One program writes 1 and true where another writes 1.0 and TRUE, or pads them."""
    cells = pc.replace_substring_regex(pc.ascii_trim_whitespace(cells), r"^(-?\d+)\.0$", r"\1")
    lower = pc.ascii_lower(cells)
    return pc.if_else(pc.is_in(lower, strings(["true", "false"])), lower, cells)


def _categories(cells: pa.Array, spelling: str) -> pa.Array:
    distinct = cells.unique()
    clean = pc.utf8_trim(distinct, SPACES)
    if pc.string_is_ascii(clean).false_count:
        clean = strings(cell and unicodedata.normalize("NFC", cell) for cell in clean.to_pylist())
    lower = pc.ascii_lower(clean := one_spelling(clean))
    missing = ["", *MARKERS] if spelling == MARKED else ["", "na", *MARKERS]
    clean = blank_out(clean, pc.is_in(lower, strings(missing)))
    if spelling.startswith("0"):
        clean = pc.if_else(
            pc.ascii_is_decimal(clean), pc.ascii_lpad(clean, len(spelling), "0"), clean
        )
    return cells if clean.equals(distinct) else clean.take(pc.index_in(cells, distinct))
