"""Sum features' evidence over the rows that hold them."""

from __future__ import annotations

from typing import Any, NamedTuple

from bayesic.arrays import Array
from bayesic.kernels import i64, kernel, u64


class Evidence(NamedTuple):
    """What one occurrence of each feature adds to each class's score.

    That is `gain[cell] + shared + known * per_class[c]`, where a class with no cell gains nothing.

    offsets, classes : the layout of `gain`, as in a `View`; `offsets` is None for full rows
    heads            : (n_features, 2): `shared`, and 1 or 0 for `known`; None for 0 and 1
    """

    offsets: Any
    classes: Array
    gain: Array
    heads: Any = None


@kernel
def add_evidence(
    offsets: Array,
    ids: Array,
    amounts: Array | None,
    cell_offsets: Array | None,
    classes: Array,
    gain: Array,
    heads: Array | None,
    per_class: Array,
    out: Array,
    lengths: Array,
) -> None:
    """Add a `Bag`'s `Evidence` to `out`, and the amount of its known features to `lengths`.

    per_class : (n_rows or 1, n_classes)
    """
    width = out.shape[1]
    for row in range(len(offsets) - 1):
        shared = length = first = second = 0.0
        for t in range(offsets[row], offsets[row + 1]):
            feature = i64(ids[u64(t)])
            if feature < 0:
                continue
            amount = 1.0 if amounts is None else amounts[u64(t)]
            if heads is None:
                length += amount
            else:
                shared += amount * heads[u64(feature), 0]
                length += amount * heads[u64(feature), 1]
            if cell_offsets is None:
                start, size = feature * width, width
            else:
                start = cell_offsets[u64(feature)]
                size = cell_offsets[u64(feature + 1)] - start
            if size < width:
                for k in range(start, start + size):
                    out[row, u64(classes[u64(k)])] += amount * gain[u64(k)]
            elif width == 2:  # the commonest case, kept in registers
                first += amount * gain[u64(start)]
                second += amount * gain[u64(start + 1)]
            else:
                for c in range(width):
                    out[row, c] += amount * gain[u64(start + c)]
        out[row, 0] += first
        out[row, width - 1] += second
        for c in range(width):
            out[row, c] += shared + length * per_class[min(row, len(per_class) - 1), c]
        lengths[row] += length
