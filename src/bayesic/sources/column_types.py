"""Decide what each column holds, and how this file spells it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesic.arrays import Array
from bayesic.messages import BayesicError
from bayesic.sources import dates, numerals
from bayesic.sources.arrow import as_mask, booleans, present, strings
from bayesic.sources.cells import MARKED, MARKED_NA, PROSE, as_written, convert, is_date, is_numeric
from bayesic.sources.contract import CLOCK, ColumnType, Request
from bayesic.sources.dates import DAY_FIRST, MONTH_FIRST
from bayesic.sources.masks import matches
from bayesic.sources.numerals import PATTERNS, Notation
from bayesic.sources.raw import Job, Notes, Options, RawRows, quoted

_SAMPLE = 2048
_NOT_CODES = {"NA", "NO", "YES", "MALE", "TRUE", "NULL", "HIGH", "LOW"}


@dataclass(frozen=True)
class _Finding:
    kind: ColumnType
    # A cell that reads two ways, such as 1,234 or 01/02/2024, if no other cell says which.
    doubt: str = ""
    place: str = ""


def is_prose(cells: Sequence[str]) -> bool:
    """Whether these filled cells read like sentences rather than categories."""
    starts = (cell[:200].strip() for cell in cells)
    wordy = sum(start.count(" ") >= 2 or len(start.encode()) > 24 for start in starts)
    return 4 * wordy > len(cells) and 4 * len(set(cells)) > len(cells)


def settle(
    batches: Iterable[RawRows],
    known: Mapping[str, ColumnType | None],
    job: Job,
    separator: str = "",
) -> dict[str, ColumnType]:
    """The types to read these columns of one file with, leaving out any that is empty.

    A type that is known stays, but the file may spell it its own way. The first batch
    usually decides; more are read only for columns that are still empty or in doubt.
    """
    found = {n: _Finding(t) for n, t in known.items() if t and _is_complete(t)}
    unsettled = [name for name in known if name not in found]
    types: dict[str, ColumnType | None] = dict(known)
    for rows in batches:
        for name in unsettled:
            earlier = found[name].kind if name in found else known[name]
            if finding := _examine(rows, name, earlier, job):
                stays = name in found and not (finding.doubt or finding.kind.spelling)
                found[name] = found[name] if stays else finding
        proven = {_way(f.kind) for f in found.values() if not f.doubt}
        types = {n: _resolve(f, known[n], proven, job, separator) for n, f in found.items()}
        unsettled = [n for n in unsettled if not (types.get(n) if n in found else known[n])]
        if not unsettled:
            break
    for name in unsettled:
        if name in found:
            types[name] = _last_resort(found[name], name, job, separator)
    return {name: kind for name in known if (kind := types.get(name) or known[name])}


def parse_strings(
    cells: pa.Array, kind: ColumnType | None, name: str
) -> tuple[pa.Array, ColumnType]:
    """A column held in memory, read as it would be from a file, and its type.

    Without `kind`, the type is inferred. Errors count rows from 0.
    """
    rows = RawRows({name: cells}, len(cells), lambda row: f"Row {row}", 1.0)
    found = settle([rows], {name: kind}, Job(Request(), Options(), Notes()))
    spelled = found.get(name, ColumnType("string"))
    return convert(cells, spelled, name, rows.where), kind or spelled


def _is_complete(kind: ColumnType) -> bool:
    """Times are read as in training. So are strings, if that was from a file."""
    return kind == CLOCK or kind.cells == "text" or (kind.cells == "string" and bool(kind.spelling))


def _way(kind: ColumnType) -> str:
    """The part of a spelling that columns of one file share: the decimal mark or date order."""
    if kind.cells == "number":
        return Notation.of(kind.spelling).mark
    return kind.spelling if kind.cells == "date" else ""


def _with_way(kind: ColumnType, way: str) -> ColumnType:
    if kind.cells == "number":
        way = str(Notation.of(kind.spelling)._replace(mark=way))
    return replace(kind, spelling=way)


def _resolve(
    finding: _Finding, known: ColumnType | None, proven: set[str], job: Job, separator: str
) -> ColumnType | None:
    """The option decides; then the column, the file's other columns, and the training data."""
    kind, doubt, options = finding.kind, finding.doubt, job.options
    if kind.cells == "number" and kind != CLOCK:
        told, ways = options.decimal, proven & {".", ","}
    elif kind.cells == "date":
        told = (
            None if options.day_first is None else DAY_FIRST if options.day_first else MONTH_FIRST
        )
        ways = proven & {DAY_FIRST, MONTH_FIRST}
    else:
        return kind
    way = told or _way(kind) or (ways.pop() if len(ways) == 1 else "")
    trained = _way(known) if known else ""
    if way or not doubt:
        return _with_way(kind, way or trained)
    if kind.cells == "date":
        # No country puts the month first with dots.
        way = trained or (DAY_FIRST if re.match(r"\d+\.\d+\.\d+", doubt) else "")
    elif separator == ";":
        # These are the files that use decimal commas, whatever the training data did.
        way = trained if trained == "," or "," not in doubt else ""
    elif "," in doubt:
        way = trained
    elif separator == "," or trained != ",":
        return kind
    return _with_way(kind, way) if way else None


def _last_resort(finding: _Finding, name: str, job: Job, separator: str) -> ColumnType:
    start = f"{finding.place}, column {quoted(name)}: {quoted(finding.doubt)}"
    if finding.kind.cells == "date":
        raise BayesicError(
            f"{start} could have the day or the month first, and no other date says which. "
            "Give --day-first or --month-first."
        )
    if separator != ",":
        raise BayesicError(
            f"{start} could hold a decimal mark or a thousands mark, and no other number says "
            "which. Name the decimal mark: --decimal . or --decimal ,"
        )
    job.notes.warn(f"{start} was read with a thousands comma; --decimal , changes that.")
    return _with_way(finding.kind, ".")


def _examine(rows: RawRows, name: str, known: ColumnType | None, job: Job) -> _Finding | None:
    """What one batch shows about a column, or None if it is empty there."""
    column = rows.column(name)
    as_strings = known is not None and known.cells == "string"
    if known and known.cells == "number" and Notation.of(known.spelling).unit == "%":
        _refuse_fractions(rows, name)
    if is_numeric(column) or is_date(column):
        kind = known or ColumnType("date" if is_date(column) else "number")
        return _Finding(replace(kind, spelling=""))
    column = as_written(column)
    head = column[:_SAMPLE].drop_null()
    if (as_strings or not known) and _may_be_text(head[:200].to_pylist()):
        return _Finding(ColumnType("string", PROSE))
    if as_strings:
        return _Finding(_category_type(column))
    is_plain = numerals.plain(column) is not None or dates.iso(column) is not None
    cells = numerals.tidy(head if is_plain and len(head) > 100 else column)
    filled = np.flatnonzero(present(cells))
    if not len(filled):
        return None
    if len(cells) < len(column):
        filled = np.flatnonzero(present(column[:_SAMPLE]))[filled]
    cells = cells.drop_null()
    asked = not job.request.closed and job.request.types.get(name) == ColumnType("number")
    if (asked or not known) and not is_plain and _are_times(cells, asked):
        return _Finding(CLOCK)
    for cells_type, study in (("number", _as_numbers), ("date", _as_dates)):
        if known.cells != cells_type if known else study(cells[:200], None)[1].mean() < 0.5:
            continue
        kind, fits, doubts = study(cells, known)
        if not known and (codes := _code_type(cells)):
            return _Finding(codes)
        if known or fits.all() or _is_measured(cells, fits):
            if not doubts.any():
                return _Finding(kind)
            first = int(np.argmax(doubts))
            return _Finding(kind, cells[first].as_py(), rows.where(int(filled[first])))
        if fits.mean() >= 0.8:
            first = int(np.argmin(fits))
            job.notes.warn(
                f"{rows.where(int(filled[first]))}: {quoted(cells[first].as_py())} is not a "
                f"{cells_type}, so all of column {quoted(name)} was read as categories."
            )
    return _Finding(_category_type(column))


def _refuse_fractions(rows: RawRows, name: str) -> None:
    """Where percentages belong, a bare 35 is 35%, but 0.35 or 1.2 may be a hundredth of one."""
    cells = numerals.tidy(as_written(rows.column(name)))
    telling = present(cells) & ~matches(cells, "[+-]?[0.,]+")
    small = telling & matches(cells, r"[+-]?(1|\d?[.,]\d+)([eE]-\d+)?")
    if 2 * small.sum() > telling.sum():
        row = int(small.argmax())
        raise BayesicError(
            f"{rows.where(row)}, column {quoted(name)}: {quoted(cells[row].as_py())} has no % "
            "sign, and the column holds percentages, so it could be a fraction (0.35 for 35%). "
            "Write the sign. A workbook stores percentages as fractions: save it as CSV."
        )


def _may_be_text(cells: Sequence[str]) -> bool:
    if 2 * sum(map(_looks_typed, cells[:40])) >= len(cells[:40]):
        return False
    phrases = sum(bool(re.search(r"\S \S|@|://", cell[:100])) for cell in cells)
    varied = 2 * phrases > len(cells) and len(set(cells)) > max(20, len(cells) / 2)
    return varied or is_prose(cells)


def _category_type(column: pa.Array) -> ColumnType:
    return ColumnType("string", MARKED if _na_is_real(column) else MARKED_NA)


def _looks_typed(cell: str) -> bool:
    if len(cell := cell.strip()) > 50:
        return False
    number = re.fullmatch(r"\W*\d[\W\d]*(\w{1,8}\.?)?", cell)
    return bool(number) or not np.isnan(dates.seconds(cell, DAY_FIRST))


def _as_numbers(cells: pa.Array, known: ColumnType | None) -> tuple[ColumnType, Array, Array]:
    """The type as numbers, which cells fit it, and which leave the decimal mark in doubt."""
    is_plain = numerals.plain(cells) is not None
    unit = "" if is_plain else numerals.find_unit(cells)
    if known:
        # 12% may be another file's 12 or its 0.12, and dollars are not euros.
        trained = Notation.of(known.spelling).unit
        unit = trained or ("" if unit == "%" else unit)
    if is_plain and (mark := _evident_mark(cells)) is not None:
        fits = np.ones(len(cells), bool)
        return ColumnType("number", str(Notation(mark, unit))), fits, ~fits
    cells = numerals.without_unit(cells, unit)
    point, comma = matches(cells, PATTERNS["."]), matches(cells, PATTERNS[","])
    lead = int(point.sum()) - int(comma.sum())
    mark = "." if lead > 0 or (lead == 0 and (point != comma).any()) else "," if lead else ""
    doubts = point & (not mark) & matches(cells, ".*[.,].*")
    return ColumnType("number", str(Notation(mark, unit))), point | comma, doubts


def _evident_mark(cells: pa.Array) -> str | None:
    """The decimal mark of plain numbers, where that takes no patterns, which are slow to build."""
    if not pc.ascii_is_decimal(cells).false_count:
        return ""
    return "." if any(re.search(r"\.\d\d?$|\.\d{4}", c) for c in cells[:20].to_pylist()) else None


def _as_dates(cells: pa.Array, known: ColumnType | None) -> tuple[ColumnType, Array, Array]:
    """The type as dates, which cells fit it, and which leave their order in doubt."""
    day, month = dates.parse(cells, DAY_FIRST), dates.parse(cells, MONTH_FIRST)
    lead = month.null_count - day.null_count
    fits = present(day) | present(month)
    order = DAY_FIRST if lead > 0 else MONTH_FIRST if lead else ""
    return ColumnType("date", order), fits, as_mask(pc.not_equal(day, month)) & (not order)


def _are_times(cells: pa.Array, numbers_asked: bool) -> bool:
    """Whether these are times of day, and not ratios such as 1:20 or scores such as 25:23."""
    if not any(":" in cell for cell in cells[:20].to_pylist()):
        return False
    fits = present(dates.times(cells) if numbers_asked else dates.times_of_day(cells))
    if not (fits.all() or _is_measured(cells, fits)) or matches(cells, r"[\d:]+")[~fits].any():
        return False
    # Only a clock has leading zeros, seconds, or am and pm.
    return numbers_asked or bool(matches(cells, r"0\d:.*|.*:0\d|.*:.*:.*|.*[Mm]").any())


def _code_type(cells: pa.Array) -> ColumnType | None:
    """Digits with leading zeros, such as postcodes, name things rather than measure them."""
    if not pc.ascii_is_decimal(cells).false_count and matches(cells, r"0\d+").any():
        shortest, longest = pc.min_max(pc.binary_length(cells)).as_py().values()
        return ColumnType("string", "0" * longest if shortest == longest else MARKED_NA)
    return None


def _is_measured(cells: pa.Array, fits: Array) -> bool:
    """Whether the cells that do not fit are slips among measurements, to be refused.

    The other possibilities are a few grades such as 1, 2, 3+, and codes such as 5364, C5379.
    """
    values = cells.filter(booleans(fits))
    if fits.mean() < 0.9 or len(values.unique()) <= 20:
        return False
    digits_only = not pc.ascii_is_decimal(values).false_count
    return not (digits_only and matches(cells.filter(booleans(~fits)), r"[A-Z\d/-]*\d[A-Z]*").all())


def _na_is_real(column: pa.Array) -> bool:
    """NA is North America or Namibia among such codes, or where blanks mean missing."""
    distinct = pc.utf8_trim(column.unique(), numerals.SPACES)
    codes = distinct.filter(booleans(matches(distinct, "[A-Z]{2,4}|[A-Z][a-z]"))).to_pylist()
    if {code.upper() for code in codes} - _NOT_CODES:
        return True
    blanks = distinct.null_count or pc.is_in(distinct, strings(["", "?"])).true_count
    return bool(blanks) and "NA" in codes
