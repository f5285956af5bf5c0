"""Excel and OpenDocument workbooks."""

import re
import zipfile

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from bayesic.messages import BayesicError
from bayesic.sources import limits, numerals
from bayesic.sources.arrow import booleans
from bayesic.sources.inputs import Input, explained
from bayesic.sources.layout import RawGrid, table_of
from bayesic.sources.masks import blank_out, matches
from bayesic.sources.raw import Job, RawTable, fold, fold_name, listed, quoted


def read_workbook(file: Input, job: Job) -> RawTable:
    with explained(file.name):
        if zipfile.is_zipfile(file.path):
            _check_size(file)
        content = file.path.read_bytes()
    try:
        book = fastexcel.read_excel(content)
        sheet = _choose(book, file.name, job)
        grid = _grid(book, sheet)
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise BayesicError(
            f"{file.name} is not a workbook that can be read ({reason}). "
            "Unpack it if it is an archive, or save it again as xlsx or CSV."
        ) from None
    name = f"{file.name}, sheet {quoted(sheet)}" if len(book.sheet_names) > 1 else file.name
    return table_of(name, iter([grid] if grid.columns else []), job)


def _check_size(file: Input) -> None:
    """A sheet is loaded whole, as the rectangle around its cells."""
    with zipfile.ZipFile(file.path) as archive:
        too_big = sum(part.file_size for part in archive.infolist()) > limits.MAX_WORKBOOK_BYTES
        for part in archive.namelist():
            if part.startswith("xl/worksheets/") and part.endswith(".xml"):
                with archive.open(part) as sheet:
                    corner = re.search(
                        rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})', sheet.read(4096)
                    )
                if corner:
                    width = sum((c - 64) * 26**i for i, c in enumerate(reversed(corner[1])))
                    too_big |= width * int(corner[2]) > limits.MAX_SHEET_CELLS
    if too_big:
        raise BayesicError(
            f"{file.name} is over the limit of {limits.MAX_SHEET_CELLS:,} cells a sheet or "
            f"{limits.MAX_WORKBOOK_BYTES >> 30} GB unpacked. Save the table as CSV."
        )


def _choose(book: fastexcel.ExcelReader, name: str, job: Job) -> str:
    """The sheet asked for; else the first with the most names that we know; else the largest."""
    sheets, told = book.sheet_names, job.options.sheet
    if told is not None:
        by_name = {str(i): s for i, s in enumerate(sheets, 1)} | {fold(s): s for s in sheets}
        if fold(str(told)) not in by_name:
            raise BayesicError(f"{name} has no sheet {quoted(told)}. It has {listed(sheets)}.")
        return by_name[fold(str(told))]
    if len(sheets) == 1:
        return sheets[0]

    def promise(title: str) -> tuple[bool, int, int]:
        sheet = book.load_sheet(title, header_row=None, n_rows=30, dtypes="string")
        cells = {
            fold_name(c) for column in sheet.to_arrow().columns for c in column.to_pylist() if c
        }
        known = len(cells & job.known_names)
        return sheet.visible == "visible", known, 0 if known else sheet.width * sheet.total_height

    chosen = max(sheets, key=promise)
    job.notes.warn(
        f"{name} has {len(sheets)} sheets; read {quoted(chosen)}. --sheet picks another."
    )
    return chosen


def _grid(book: fastexcel.ExcelReader, sheet: str) -> RawGrid:
    texts, numbers = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_arrow().columns
        for kind in ("string", "float")
    )
    return RawGrid([_exact(text, number) for text, number in zip(texts, numbers, strict=True)])


def _exact(text: pa.Array, number: pa.Array) -> pa.Array:
    """As text, numbers come rounded to nine decimals. Put the lost digits back."""
    digits = blank_out(text, booleans(~matches(text, r"-?\d+(\.\d+)?")))
    rounded = pc.not_equal(numerals.plain(digits), number)
    text = pc.coalesce(pc.if_else(rounded, number.cast(pa.string()), text), text)
    # A time of day comes with the day before a workbook's calendar starts.
    if pc.starts_with(text, "1899-12-31 ").true_count:
        text = pc.replace_substring_regex(text, r"^1899-12-31 ([\d:.]+)$", r"\1")
    return blank_out(text, booleans(matches(text, "")))
