"""Between Arrow, NumPy and lists, by routes that do not make pyarrow import pandas."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from bayesic.arrays import Array, offsets_of

_LARGE_STRING = pa.large_string()
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def _bits(mask: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def _mask(array: pa.Array, buffer: int) -> Array:
    bits = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)[array.offset // 8 :]
    skip = array.offset % 8
    return np.unpackbits(bits, count=skip + len(array), bitorder="little")[skip:].view(bool)


def utf8(texts: Iterable[str]) -> tuple[bytes, Array]:
    """The texts' bytes, end to end, and their offsets."""
    encoded = [text.encode(errors="replace") for text in texts]
    return b"".join(encoded), offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))


def strings(values: Iterable[str | None]) -> pa.Array:
    cells = list(values)
    data, offsets = utf8([cell or "" for cell in cells])
    valid = _bits(np.array([cell is not None for cell in cells], bool))
    buffers = [valid, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(cells), buffers)


def floats(values: Array) -> pa.Array:
    """NaN becomes null."""
    buffers = [_bits(~np.isnan(values)), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.float64(), len(values), buffers)


def from_numpy(values: Array) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def booleans(mask: Array) -> pa.Array:
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, _bits(mask)])


def present(array: pa.Array) -> Array:
    """Which cells are not null."""
    return _mask(array, 0) if array.null_count else np.ones(len(array), bool)


def as_mask(flags: pa.Array) -> Array:
    """Null counts as false."""
    return _mask(flags, 1) & _mask(flags, 0) if flags.null_count else _mask(flags, 1)


def as_numbers(array: pa.Array, stored: Any = np.float64) -> Array:
    """The cells of an array whose NumPy type is `stored`. Null becomes NaN."""
    start = array.offset * array.type.byte_width
    values = np.frombuffer(array.buffers()[1] or b"", stored, len(array), start)
    return np.where(present(array), values, np.nan) if array.null_count else values


def as_seconds(array: pa.Array) -> Array:
    """Dates and timestamps, counted from 1970 (UTC); or times and durations."""
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("s"), safe=False)
    stored = np.int32 if array.type.bit_width == 32 else np.int64
    ticks = as_numbers(array.view(pa.from_numpy_dtype(stored)), stored)
    return ticks / _PER_SECOND[array.type.unit]


def is_period(kind: pa.DataType) -> bool:
    return getattr(kind, "extension_name", None) == "pandas.period"


def period_starts(periods: pa.Array) -> pa.Array:
    """When each of pandas' periods begins. They are stored as counts of days, say, or months."""
    return pa.array(periods.to_pandas().dt.start_time)


def as_bytes(cells: pa.Array) -> tuple[Array, Array]:
    """The buffer of some strings, and their offsets in it. Neither is copied."""
    _, offsets, data = cells.buffers()
    width = np.int64 if cells.type == _LARGE_STRING else np.int32
    edges = np.frombuffer(offsets, width)[cells.offset : cells.offset + len(cells) + 1]
    return np.frombuffer(data or b"", np.uint8), edges


def whole(column: pa.ChunkedArray) -> pa.Array:
    if not column.num_chunks:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


def is_string(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), _LARGE_STRING)
