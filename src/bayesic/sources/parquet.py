"""Parquet files."""

import contextlib
import json
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq

from bayesic.messages import BayesicError
from bayesic.sources import inputs
from bayesic.sources.arrow import is_period, period_starts, whole
from bayesic.sources.inputs import Input, explained
from bayesic.sources.raw import Job, RawRows, RawTable, check_width, quoted


def read_parquet(file: Input, job: Job) -> RawTable:
    with explained(file.name), _opened(file) as stored:
        n_rows = stored.metadata.num_rows
        check_width(stored.metadata.num_columns, file.name)
        names = list(_flat(pa.Table.from_batches([], stored.schema_arrow)))
        step = _rows_at_once(stored)

    def rows() -> Iterator[RawRows]:
        start = 0
        with explained(file.name), _opened(file) as stored:
            for batch in stored.iter_batches(step):

                def where(row: int, start: int = start) -> str:
                    return f"{file.name}, row {start + row + 1}"

                start += batch.num_rows
                columns = _flat(pa.Table.from_batches([batch]))
                yield RawRows(columns, batch.num_rows, where, start / n_rows)

    # pandas stores a shuffled index as a column, which says where a row once stood.
    extras = [name for name in names if name.startswith("__index_level_")]
    return RawTable(file.name, names, rows(), extras=extras)


@contextlib.contextmanager
def _opened(file: Input) -> Iterator[pq.ParquetFile]:
    with pa.OSFile(str(file.path)) as handle:
        yield pq.ParquetFile(handle, buffer_size=1 << 20, pre_buffer=False)


def _rows_at_once(stored: pq.ParquetFile) -> int:
    about = stored.metadata
    n_bytes = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    row_bytes = max(n_bytes // max(1, about.num_rows), 8 * about.num_columns, 1)
    # A text that recurs is stored once, so the file's own figure can be far too low.
    for batch in islice(stored.iter_batches(min(64, inputs.BLOCK_BYTES // row_bytes + 1)), 1):
        row_bytes = max(row_bytes, batch.nbytes // max(1, batch.num_rows))
    return max(inputs.BLOCK_BYTES, inputs.bytes_to_parse(about.num_columns)) // row_bytes + 1


def _flat(table: pa.Table) -> dict[str, pa.Array]:
    """Structs become columns with dotted names."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    pairs = zip(table.schema, table.columns, strict=True)
    return {field.name.strip(): _cells(field, whole(column)) for field, column in pairs}


def _cells(field: pa.Field, cells: pa.Array) -> pa.Array:
    # Arrow gives periods as bare counts until pandas has told it of their type.
    about = field.metadata or {}
    if about.get(b"ARROW:extension:name") == b"pandas.period":
        try:
            import pandas as pd
        except ImportError:
            raise BayesicError(
                f"Column {quoted(field.name)} holds pandas periods. Install pandas to read them."
            ) from None
        freq = json.loads(about[b"ARROW:extension:metadata"])["freq"]
        cells = pa.array(pd.PeriodDtype(freq).__from_arrow__(cells))
    return period_starts(cells) if is_period(cells.type) else cells
