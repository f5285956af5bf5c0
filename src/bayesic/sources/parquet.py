"""Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from bayesic.sources import inputs
from bayesic.sources.arrow import whole
from bayesic.sources.inputs import Input, explained
from bayesic.sources.raw import Job, RawRows, RawTable, check_width


def read_parquet(file: Input, job: Job) -> RawTable:
    with explained(file.name), pq.ParquetFile(pa.OSFile(str(file.path))) as stored:
        about = stored.metadata
        check_width(about.num_columns, file.name)
        names = list(_flat(pa.Table.from_batches([], stored.schema_arrow)))
    n_bytes = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    row_bytes = max(n_bytes // max(1, about.num_rows), 8 * len(names), 1)

    def rows() -> Iterator[RawRows]:
        start = 0
        with explained(file.name), pa.OSFile(str(file.path)) as handle:
            stored = pq.ParquetFile(handle, buffer_size=1 << 20, pre_buffer=False)
            for batch in stored.iter_batches(max(1, inputs.BLOCK_BYTES // row_bytes)):

                def where(row: int, start: int = start) -> str:
                    return f"{file.name}, row {start + row + 1}"

                start += batch.num_rows
                columns = _flat(pa.Table.from_batches([batch]))
                yield RawRows(columns, batch.num_rows, where, start / about.num_rows)

    # pandas stores a shuffled index as a column, which says where a row once stood.
    extras = [name for name in names if name.startswith("__index_level_")]
    return RawTable(file.name, names, rows(), extras=extras)


def _flat(table: pa.Table) -> dict[str, pa.Array]:
    """Structs become columns with dotted names."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return {n.strip(): whole(c) for n, c in zip(table.column_names, table.columns, strict=True)}
