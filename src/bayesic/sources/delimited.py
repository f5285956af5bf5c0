"""CSV, TSV and their kin, and plain files of one text a line."""

import contextlib
import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.csv as arrow_csv

from bayesic.messages import BayesicError
from bayesic.sources.ahead import mapped, put_back
from bayesic.sources.arrow import whole
from bayesic.sources.header import holds_classes, is_figure
from bayesic.sources.inputs import Block, Input
from bayesic.sources.layout import RawGrid, table_of
from bayesic.sources.quoting import Run, runs
from bayesic.sources.raw import Job, RawTable, check_width, fold_name

# In order of preference: a comma is the likeliest to be part of a cell.
_SEPARATORS = "\t;|,"
# Stands in where there is only one column.
_NONE = "\x1f"
_AS_STRINGS = arrow_csv.ConvertOptions(
    default_column_type=pa.string(), strings_can_be_null=True, null_values=[""], check_utf8=False
)


def read_delimited(file: Input, job: Job) -> RawTable:
    blocks = file.text(job)
    block, done = next(blocks, (b"", 1.0))
    separator = job.options.separator
    # Excel's hint, or the code fence of a table copied from a web page. Rows keep their numbers.
    if line := re.match(rb'"?sep=([ -~\t])"?(?=[\r\n])|```\w*(?=[\r\n])', block):
        block = re.sub(rb"(?<=[\r\n])```\s*\Z", b"", block[line.end() :])
        separator = separator or (line[1] or b"").decode() or None
    if separator is None:
        separator = _find_separator(block[: 1 << 18].decode(errors="ignore"), file, job)
    blocks = put_back((block, done), blocks)
    if separator == " ":
        blocks = ((re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", text), done) for text, done in blocks)
    quoted = True
    if not separator and file.suffix not in (".csv", ".tsv") and not job.options.header:
        # A file of texts has a header only if its first line is a name that we know.
        top = re.match(rb'\s*"?([^\r\n"]{0,500})', block)
        known = top and fold_name(top[1].decode(errors="ignore")) in job.known_names
        quoted = headed = bool(known) and job.options.header is None
        job = replace(job, options=replace(job.options, header=headed))
    grids = _grids(file.name, runs(file.name, blocks, separator or _NONE, quoted), separator, job)
    return table_of(file.name, grids, job, separator)


def _find_separator(head: str, file: Input, job: Job) -> str:
    """The separator, or "" for a single column."""
    known, suffix = job.known_names, file.suffix
    for line in re.split(r"[\r\n]+", head, maxsplit=30)[:30]:
        hits = {
            s: sum(fold_name(c.strip(' "')) in known for c in line.split(s)) for s in _SEPARATORS
        }
        best = max(hits, key=lambda s: (hits[s] * (s in line), line.count(s)))
        if best in line and hits[best] >= (1 if head.startswith(line) else 2):
            return best
        if head.startswith(line) and hits[best] and not job.request.labelled:
            return ""
    # The sniffer is misled by what quoted cells hold, and is slow on them.
    masked = re.sub(r'(?<![^\t;|,\r\n ])"[^"]*+(?:""[^"]*+)*+"(?![^\t;|,\r\n ])', "x", head)
    lines = [line for line in re.split(r"[\r\n]", masked) if line.strip() and line[0] != "#"]
    lines = lines[: -1 if len(head) > 1 << 16 and len(lines) > 1 else None][:60]
    # Titles are at the top, so judge by the lower rows. Letters only slow the sniffer down.
    sample = re.sub(r"[^\t;|,\n]+", "x", "\n".join(lines[len(lines) // 3 :]))
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    one_column = job.sole_text or not (job.request.labelled or job.request.closed)
    with contextlib.suppress(csv.Error):
        found = sniffer.sniff(sample, _SEPARATORS).delimiter
        in_sentences = found != "\t" and all(f"{found} " in line for line in lines if found in line)
        if (
            in_sentences
            and suffix == ".csv"
            and job.sole_text
            and not _is_tagged(lines, found, job)
        ):
            raise BayesicError(
                f"{file.name} has no header that names {job.sole_text!r}, and its {found!r} could "
                "be part of the texts. Give --separator none for one text a line, "
                f"or --separator {found!r} for a table."
            )
        if not one_column or (found in lines[0] and not (in_sentences and suffix != ".csv")):
            return found
        if suffix in (".csv", ".tsv") and not in_sentences:
            return found
    if not any(s in sample for s in _SEPARATORS) and not job.sole_text:
        widths = {len(line.split()) for line in lines}
        if len(widths) == 1 and min(widths) > 1 and re.search(r"(^| )-?[\d.]+( |$)", lines[-1]):
            return " "
    if one_column or not lines or (len(job.needed) == 1 and not job.request.labelled):
        return ""
    # Rows of uneven length: their first has no texts to mislead, if it is a header.
    return max(_SEPARATORS, key=lambda s: (lines[0].count(s) * (1 + 9 * (s == "\t")), s == ","))


def _is_tagged(lines: list[str], separator: str, job: Job) -> bool:
    """Whether these lines start with an id or a label, or end with a label."""
    firsts = [line.partition(separator)[0].strip() for line in lines]
    lasts = [line.rpartition(separator)[2].strip() for line in lines]
    if all(map(is_figure, firsts[1:] or firsts)):
        return True
    if holds_classes(firsts, job) or holds_classes(lasts, job):
        return True
    # Rows that must have labels may bring new classes.
    any_label = job.request.labelled or not job.request.classes
    return any_label and not any(" " in cell for cell in lasts)


def _grids(name: str, parts: Iterator[Run], separator: str, job: Job) -> Iterator[RawGrid]:
    row = 1
    for run, columns, lengths in mapped(partial(_parse, name, separator or _NONE), parts):
        if columns:
            _note_short_rows(name, row, columns, lengths, job)
            spells = partial(_spells_empty_rows, run.data, separator)
            # In a single column, "" is a row that was written on purpose, even at the end.
            ends_empty = len(columns) == 1 and re.search(rb'\n""\s*$', run.data[-9:])
            yield RawGrid(columns, row, run.done, run.done == 1 and not ends_empty, spells)
            row += len(columns[0])
        if run.broken:
            raise BayesicError(
                f'{name}, row {row}: a cell opens with " and is not closed. Close it, and write '
                'any " inside a quoted cell as "".'
            )


def _spells_empty_rows(data: Block | memoryview, separator: str) -> bool:
    mark = re.escape(separator.encode())
    return bool(re.search(rb'[\r\n][" ]*%b[" %b]*[\r\n]+[^\r\n" %b]' % (mark, mark, mark), data))


def _note_short_rows(
    name: str, first_row: int, columns: list[pa.Array], lengths: dict[int, int], job: Job
) -> None:
    """A row that ends early may have been broken in two."""
    if lengths:
        full = sum(2 * column.null_count < len(column) for column in columns)
        short = [row for row, length in lengths.items() if length < full]
        if short:
            note = (
                f"{name}, row {first_row + short[0]} has too few cells; the rest count as missing."
            )
            job.notes.warn(note, f"{name} has short rows")


def _parse(name: str, separator: str, run: Run) -> tuple[Run, list[pa.Array], dict[int, int]]:
    """The run's columns, and the lengths of any rows that differ from its first."""
    lengths: dict[int, int] = {}
    widest = 0

    def measure(row: arrow_csv.InvalidRow) -> str:
        nonlocal widest
        widest = max(widest, row.actual_columns, row.expected_columns)
        if row.text.strip():
            lengths[row.number - 1] = row.actual_columns
        return "skip"

    def read(width: int) -> pa.Table:
        names = [str(i) for i in range(width)]
        reading = arrow_csv.ReadOptions(
            use_threads=False,
            block_size=len(data) + 1,
            column_names=names,
            autogenerate_column_names=not width,
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=separator,
            quote_char=run.quoted and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=None if width else measure,
            pad_short_rows=bool(width),
        )
        return arrow_csv.read_csv(pa.BufferReader(data), reading, parsing, _AS_STRINGS)

    data = run.data
    if not data:
        return run, [], {}
    line = re.match(rb'[^\r\n"]*', data)
    check_width(line[0].count(separator.encode()) + 1 if line else 0, name)
    if not re.search(rb"[\r\n]", data[-1:]):
        data = b"".join([data, b"\n"])
    table = read(0)
    if widest:
        check_width(widest, name)
        if widest * (table.num_rows + len(lengths)) > 50 * len(data) + 10**6:
            raise BayesicError(
                f"{name} has a row of {widest:,} cells among much shorter ones. "
                "Put quotes around cells that hold the separator, or give --separator."
            )
        table = read(widest)
    return run, [whole(column) for column in table.columns], lengths
