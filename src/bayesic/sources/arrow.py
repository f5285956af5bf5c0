"""Between Arrow, NumPy and lists, by routes that do not make pyarrow import pandas."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesic.arrays import Array, offsets_of


def _bits(mask: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def strings(values: Iterable[str | None]) -> pa.Array:
    cells = list(values)
    encoded = [(cell or "").encode(errors="replace") for cell in cells]
    offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(cells))).astype(np.int32)
    valid = _bits(np.array([cell is not None for cell in cells], bool))
    buffers = [valid, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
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


def as_mask(flags: pa.Array) -> Array:
    """Null counts as false."""
    known = pc.and_kleene(flags, flags.is_valid())
    bits = np.frombuffer(known.buffers()[1] or b"", np.uint8)
    return np.unpackbits(bits, bitorder="little")[known.offset :][: len(flags)].view(bool)


def matches(cells: pa.Array, pattern: str) -> Array:
    """Which cells match `pattern` from end to end."""
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def blank_out(cells: pa.Array, flags: pa.Array) -> pa.Array:
    """`cells`, with null where `flags` is true."""
    return pc.if_else(flags, pa.nulls(1, cells.type)[0], cells) if flags.true_count else cells


def whole(column: pa.ChunkedArray) -> pa.Array:
    if not column.num_chunks:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


def is_string(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), pa.large_string())
