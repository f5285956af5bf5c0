"""Find the table in a grid of cells: under any title, with or without a header."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesic.arrays import Array
from bayesic.messages import BayesicError
from bayesic.sources.ahead import put_back
from bayesic.sources.arrow import as_mask, booleans, strings
from bayesic.sources.header import Heading, TopRows, find_heading, is_figure
from bayesic.sources.raw import Job, RawRows, RawTable, check_width, quoted

_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum(me)?:?|gesamt|合计|总计|合計")


@dataclass(frozen=True)
class RawGrid:
    """Consecutive rows of a sheet or a delimited file. Empty cells are null strings."""

    columns: list[pa.Array]
    first_row: int = 1
    done: float = 1.0
    last: bool = True
    # Whether empty rows were written as rows, like ",,", rather than as blank lines.
    spells_empty_rows: Callable[[], bool] = lambda: False

    def sample(self, start: int = 0, stop: int = 200) -> TopRows:
        columns = [column[start:stop].to_pylist() for column in self.columns]
        return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]


def table_of(name: str, grids: Iterator[RawGrid], job: Job, separator: str = "") -> RawTable:
    first = next(grids, None)
    sample = first.sample(stop=max(40, 200_000 // max(1000, len(first.columns)))) if first else []
    if first is None or not any(map(any, sample)):
        raise BayesicError(f"{name} is empty.")
    check_width(len(first.columns), name)
    heading = find_heading(name, sample, job)
    rows = (_rows(name, grid, heading, job, separator) for grid in put_back(first, grids))
    names = list(heading.names.values())
    return RawTable(name, names, rows, heading.label, separator=separator)


def _rows(name: str, grid: RawGrid, heading: Heading, job: Job, separator: str) -> RawRows:
    numbers = grid.first_row + np.arange(len(grid.columns[0]))
    keep = numbers > heading.skip
    empty = _empty(grid.columns)
    filled = np.flatnonzero(keep & ~empty)
    end = int(filled[-1]) + 1 if len(filled) else 0
    if grid.last and len(filled) > 2 and _is_total(grid, end - 1, int(filled[-2])):
        job.notes.warn(f"{name}, row {numbers[end - 1]} holds totals, and was left out.")
        end -= 1
    if grid.last:
        keep[end:] = False
    if (keep & empty).any():
        # Predictions must line up with the rows that they are for.
        predicting = job.request.closed and not job.request.labelled
        if not (predicting and (len(heading.names) == 1 or grid.spells_empty_rows())):
            keep &= ~empty
    if (repeats := keep & _repeats(grid.columns, heading.header)).any():
        place = f"{name}, row {numbers[repeats][0]}"
        job.notes.warn(f"{place} repeats the header; such rows were left out.", f"{name} repeats")
        keep &= ~repeats

    start, numbers = int(np.argmax(keep)), numbers[keep]
    run = keep[start : start + len(numbers)].all()
    mask = booleans(keep)
    cut = [c.slice(start, len(numbers)) if run else c.filter(mask) for c in grid.columns]

    # Callers may keep `where` for long, so it holds no array if it can do without.
    places = range(numbers[0], numbers[-1] + 1) if run and len(numbers) else numbers

    def where(row: int) -> str:
        return f"{name}, row {places[row]}"

    columns = {column: cut[i] for i, column in heading.names.items() if i < len(cut)}
    for i, cells in enumerate(cut):
        if i in heading.names or (stray := ~_empty([cells])).sum() == 0:
            continue
        row, last = int(np.argmax(stray)), max(heading.names)
        if not (heading.ends_in_prose and separator and i > last):
            raise BayesicError(
                f"{where(row)} has {quoted(cells[row].as_py())} in column {i + 1}, which has no "
                "name. Name that column, or put quotes around cells that hold the separator."
            )
        text = heading.names[last]
        columns[text] = _joined(columns[text], cells, separator)
        note = f"{where(row)} runs on past column {quoted(text)}; such rows were joined up again."
        job.notes.warn(note, f"{name} runs on")
    return RawRows(columns, len(numbers), where, grid.done)


def _joined(text: pa.Array, rest: pa.Array, separator: str) -> pa.Array:
    joined = pc.binary_join_element_wise(text, rest, strings([separator])[0])
    return pc.coalesce(joined, text, rest)


def _empty(columns: Sequence[pa.Array]) -> Array:
    """Which rows hold nothing but space. The first column usually settles it."""
    empty = np.ones(len(columns[0]), bool)
    for column in columns:
        if column.null_count < len(column):
            empty &= as_mask(column.is_null()) | as_mask(pc.ascii_is_space(column))
        if not empty.any():
            break
    return empty


def _repeats(columns: Sequence[pa.Array], header: Sequence[str]) -> Array:
    """Which rows are the header again, as in files that were joined end to end."""
    named = [(column, cell) for column, cell in zip(columns, header, strict=False) if cell]
    same = np.full(len(columns[0]), len(named) > 1)
    for column, cell in reversed(named):
        if not same.any():
            break
        same &= as_mask(pc.equal(column, strings([cell])[0]))
    return same


def _is_total(grid: RawGrid, row: int, above: int) -> bool:
    """Whether a row is the word Total and some numbers, unlike the row above it."""
    (cells,), (before,) = grid.sample(row, row + 1), grid.sample(above, above + 1)
    word, *rest = filter(None, cells)
    if not (rest and _TOTAL.fullmatch(word) and all(map(is_figure, rest))):
        return False
    column = grid.columns[cells.index(word)]
    unlike = len(rest) + 1 < sum(map(bool, before)) or is_figure(before[cells.index(word)])
    return unlike and pc.is_in(column, strings([word])).true_count <= 1
