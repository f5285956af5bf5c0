"""Pick out and blank out cells. Unlike `arrow`, this needs pyarrow.compute, a slow import."""

import pyarrow as pa
import pyarrow.compute as pc

from bayesic.arrays import Array
from bayesic.sources.arrow import as_mask


def matches(cells: pa.Array, pattern: str) -> Array:
    """Which cells match `pattern` from end to end."""
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def blank_out(cells: pa.Array, flags: pa.Array) -> pa.Array:
    """`cells`, with null where `flags` is true."""
    return pc.if_else(flags, pa.nulls(1, cells.type)[0], cells) if flags.true_count else cells
