"""Clean tables on disk."""

from __future__ import annotations

import sys
from collections.abc import Iterator

import pyarrow as pa
from pyarrow import csv, json, parquet

from bayesic.messages import BayesicError
from bayesic.sources.contract import Chunk, ColumnType, Reading, Request, Source


class FileSource(Source):
    def __init__(self, paths: list[str], label: str | None) -> None:
        self.paths, self.label = paths, label
        self.piped = sys.stdin.buffer.read() if "-" in paths else b""

    def _table(self, path: str) -> pa.Table:
        if path.endswith(".parquet"):
            return parquet.ParquetFile(path).read()
        if ".jsonl" in path:
            return json.read_json(path)
        return csv.read_csv(
            pa.BufferReader(self.piped) if path == "-" else path,
            parse_options=csv.ParseOptions(
                delimiter="\t" if ".tsv" in path else ",", newlines_in_values=True
            ),
            convert_options=csv.ConvertOptions(strings_can_be_null=True, null_values=[""]),
        )

    def open(self, request: Request) -> Reading:
        table = pa.concat_tables(map(self._table, self.paths))
        names = table.column_names
        label = None
        if request.labelled:
            label = request.label or self.label or ("label" if "label" in names else names[-1])
        for name in [*request.types, *request.keep, *([label] if label else [])]:
            if name not in names and name not in request.optional:
                raise BayesicError(f"No column {name!r}. The columns are {', '.join(names)}.")
        types = {n: t for n, t in request.types.items() if n not in request.optional}
        if not request.closed:
            numeric = (pa.int64(), pa.float64())
            types = {
                f.name: types.get(f.name, ColumnType("number" if f.type in numeric else "string"))
                for f in table.schema
                if f.name != label
            }

        def column(name: str, number: bool = False) -> pa.Array:
            return table[name].cast(pa.float64() if number else pa.string()).combine_chunks()

        def chunks() -> Iterator[Chunk]:
            yield Chunk(
                {name: column(name, t.cells == "number") for name, t in types.items()},
                table.num_rows,
                lambda row: f"{self.paths[0]}, row {row + 2}",
                column(label) if label else None,
                {name: column(name) for name in request.keep},
            )

        return Reading(types, label, chunks())
