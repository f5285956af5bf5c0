"""Files, folders, mail, feeds and data frames, as Arrow batches."""

import os

from bayesic.sources.contract import Source


def read(
    *paths: str | os.PathLike[str],
    label: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | int | None = None,
) -> Source:
    """A lazy, re-readable source of the rows in some files, folders or feeds.

    "-" is standard input. The columns of several paths are matched by name.
    Options left at None are inferred; where a file leaves one in doubt, the error names it.

    label     : the column of labels
    encoding  : such as "utf-8" or "cp1252"
    separator : one character, or "none" for one text a line
    header    : whether a row names the columns
    decimal   : "." or ","
    day_first : whether 01/02/2024 is in February
    sheet     : a workbook's sheet, by name or by number from 1
    """
    from bayesic.sources.files import FileSource
    from bayesic.sources.raw import Options

    options = Options(encoding, separator, header, decimal, day_first, sheet)
    return FileSource([os.fspath(path) for path in paths], label, options)
