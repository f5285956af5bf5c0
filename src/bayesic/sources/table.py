"""Rows in memory, with their columns in a model's order: what families read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bayesic.arrays import Array, offsets_of, read_only
from bayesic.sources.arrow import from_numpy

# A column: Arrow strings, Arrow lists of tokens, a 1-D array of numbers in which NaN is missing,
# a list of Python strings that is converted piece by piece, or None if the model ignores it.
Cells = Any


def _row(index: int) -> str:
    return f"row {index}"


@dataclass(slots=True)
class Table:
    """Either separate `columns`, or one `matrix` of numbers (a 2-D array or a SciPy CSR)."""

    n_rows: int
    columns: Sequence[Cells] = ()
    matrix: Any = None
    where: Callable[[int], str] = _row

    def cells(self, position: int) -> Cells:
        if self.matrix is not None:
            return self._dense([position])[:, 0]
        return converted(self.columns[position])

    def numbers(self, positions: Sequence[int]) -> Array:
        """A read-only float matrix of these columns, in row-major or column-major order."""
        if self.matrix is None:
            block = np.array([self.columns[position] for position in positions], np.float64).T
        else:
            block = self._dense(positions)
        if block.dtype != np.float64 and block.dtype != np.float32:
            block = block.astype(np.float64)
        return read_only(block if block.flags.forc else block.copy("K"))

    def _dense(self, positions: Sequence[int]) -> Array:
        block = self.matrix if len(positions) == self.matrix.shape[1] else self.matrix[:, positions]
        return block if isinstance(block, np.ndarray) else block.toarray()

    @property
    def sparse(self) -> bool:
        return self.matrix is not None and not isinstance(self.matrix, np.ndarray)

    def slice(self, start: int, stop: int) -> Table:
        if stop - start == self.n_rows:
            return self
        columns = [None if cells is None else cells[start:stop] for cells in self.columns]
        if self.sparse:  # SciPy's own slicing copies
            source, matrix = self.matrix, type(self.matrix)((stop - start, self.matrix.shape[1]))
            first, last = source.indptr[start], source.indptr[stop]
            matrix.indptr = source.indptr[start : stop + 1] - first
            matrix.indices, matrix.data = source.indices[first:last], source.data[first:last]
        else:
            matrix = None if self.matrix is None else self.matrix[start:stop]
        return Table(stop - start, columns, matrix, lambda row: self.where(start + row))

    def pieces(self, cells_per_row: int = 1) -> Iterator[tuple[int, Table]]:
        """Cut into tables whose work fits the processor's cache, each with its first row.

        `cells_per_row` is how many numbers the caller will make for a row.
        """
        n = step = self.n_rows
        if n > 1:
            # Many narrow calls cost more than they save, so wide tables keep thousands of rows.
            step = min(max((1 << 20) // max(self._width(), 1), 8192), 65536)
            step = min(step, (1 << 21) // cells_per_row, (n << 19) // (self.text_size() + 1)) + 1
        for start in range(0, n, max(step, 1)):
            piece = self.slice(start, min(start + step, n))
            columns = [converted(cells) for cells in piece.columns]
            yield start, Table(piece.n_rows, columns, piece.matrix, piece.where)

    def take(self, rows: Array) -> Table:
        """A copy of some rows."""
        columns = [_take(cells, rows) for cells in self.columns]
        matrix = None if self.matrix is None else self.matrix[rows]
        where = self.where
        return Table(len(rows), columns, matrix, lambda row: where(int(rows[row])))

    @staticmethod
    def join(tables: Sequence[Table]) -> Table:
        """Tables of one shape, end to end."""
        first, n_rows = tables[0], sum(table.n_rows for table in tables)
        if len(tables) == 1:
            return first
        if first.sparse:
            from scipy.sparse import vstack

            return Table(n_rows, matrix=vstack([table.matrix for table in tables], "csr"))
        if all(table.matrix is not None for table in tables):
            return Table(n_rows, matrix=np.concatenate([table.matrix for table in tables]))
        columns = (t.columns if t.matrix is None else t.matrix.T for t in tables)
        return Table(n_rows, [_join(parts) for parts in zip(*columns, strict=True)])

    def text_size(self) -> int:
        """Roughly how many bytes of strings, or stored cells of a sparse matrix, the rows hold."""
        size = len(self.matrix.data) if self.sparse else 0
        for cells in self.columns:
            if isinstance(cells, list):
                probe = cells[:: len(cells) // 128 + 1]
                probed = sum(len(cell) for cell in probe if isinstance(cell, str))
                size += probed * len(cells) // max(len(probe), 1)
            elif isinstance(cells, pa.Array):
                size += cells.nbytes
        return size

    def size(self) -> int:
        """Roughly how much work the rows are, in bytes of strings plus cells."""
        return self.text_size() + self.n_rows * self._width()

    def _width(self) -> int:
        dense = isinstance(self.matrix, np.ndarray)
        return int(self.matrix.shape[1]) if dense else len(self.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.n_rows, self.columns, self.matrix)


def converted(cells: Cells) -> Cells:
    return arrow_strings(cells) if isinstance(cells, list) else cells


def as_strings(cells: Cells) -> Cells:
    """Like `converted`, with numbers written out too."""
    return converted(cells.tolist() if isinstance(cells, np.ndarray) else cells)


def arrow_strings(cells: Sequence[Any]) -> Any:
    """Python strings as Arrow's. None and NaN are null, and other objects are written out."""
    try:
        array = pa.array(cells, pa.large_string(), from_pandas=True)
    except (pa.ArrowException, UnicodeError):
        written = (None if is_missing(cell) else spell(cell) for cell in cells)
        # A lone surrogate has no UTF-8 form.
        texts = [text and text.encode(errors="ignore").decode() for text in written]
        array = pa.array(texts, pa.large_string())
    return array


def is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def spell(value: Any) -> str:
    """A value as a category or label, alike for 1 and 1.0."""
    if type(value) is str:
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 1e18:
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _take(cells: Cells, rows: Array) -> Cells:
    if isinstance(cells, list):
        return [cells[row] for row in rows.tolist()]
    if isinstance(cells, pa.Array):
        return cells.take(from_numpy(np.asarray(rows, np.int64)))
    return None if cells is None else cells[rows]


def _join(parts: Sequence[Cells]) -> Cells:
    if any(part is None for part in parts):
        return None
    if all(isinstance(part, list) for part in parts):
        return [cell for part in parts for cell in part]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    # Partitions of one frame may hold a column of categories as different types.
    arrays = [as_strings(part) for part in parts]
    return pa.concat_arrays([array.cast(arrays[0].type) for array in arrays])


def sparse_rows(block: Array) -> tuple[Array, Array, Array]:
    """A dense matrix as the offsets, columns and values of its non-zero cells."""
    filled = block != 0
    columns = np.broadcast_to(np.arange(block.shape[1], dtype=np.int32), block.shape)
    return offsets_of(filled.sum(1)), columns[filled], block[filled]
