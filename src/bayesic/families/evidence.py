"""Sum features' evidence over the rows that hold them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.kernels import i64, inline, kernel, u64
from bayesic.lanes import LANES, fma, load, spread, store
from bayesic.text.bag import Bag

_HELD = 3 * LANES  # classes
_NO_CLASSES, _NO_LENGTHS = np.zeros(0, np.int32), np.zeros(0)


class Evidence(NamedTuple):
    """What one occurrence of each feature adds to each class's score.

    That is `gain[cell] + shared + known * per_class[c]`, where a class with no cell gains nothing.

    offsets, classes : the layout of `gain`, as in a `View`; `offsets` is None for full rows
    heads            : (n_features, 2): `shared`, and 1 or 0 for `known`; None for zeros
    """

    offsets: Any
    classes: Array
    gain: Array
    heads: Any = None


def add_product(rows: Bag, table: Array, out: Array) -> None:
    """Add `rows @ table` to `out`, for a float64 table of shape (n_features, n_classes)."""
    add_evidence(*rows, None, _NO_CLASSES, table.ravel(), None, out, out, _NO_LENGTHS)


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
    narrow = cell_offsets is None and width <= 2  # the commonest case, which one pass serves
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        if not narrow:
            _add_full_rows(ids, amounts, start, stop, cell_offsets, gain, out[row])
            if heads is None:
                continue
        shared = length = first = second = 0.0
        for t in range(start, stop):
            feature = i64(ids[u64(t)])
            if feature < 0:
                continue
            amount = 1.0 if amounts is None else amounts[u64(t)]
            if heads is not None:
                shared += amount * heads[u64(feature), 0]
                length += amount * heads[u64(feature), 1]
            if cell_offsets is not None:
                at, end = cell_offsets[u64(feature)], cell_offsets[u64(feature + 1)]
                for k in range(at, end if end - at < width else at):
                    out[row, u64(classes[u64(k)])] += amount * gain[u64(k)]
                for c in range(width if end - at == width > _HELD else 0):
                    out[row, c] += amount * gain[u64(at + c)]
            elif narrow:
                first += amount * gain[u64(feature * width)]
                second += amount * gain[u64(feature * width + width - 1)]
        out[row, 0] += first
        out[row, width - 1] += second if width > 1 else 0.0
        if heads is not None:
            for c in range(width):
                out[row, c] += shared + length * per_class[min(row, len(per_class) - 1), c]
            lengths[row] += length


@inline
def _add_full_rows(
    ids: Array,
    amounts: Array | None,
    start: int,
    stop: int,
    cell_offsets: Array | None,
    gain: Array,
    out: Array,
) -> None:
    """Add the gains of the features that have a cell for every class, summing them in registers."""
    for first in range(0, len(out) if cell_offsets is None or len(out) <= _HELD else 0, _HELD):
        a = b = c = spread(0.0)
        second, third = first + LANES, first + 2 * LANES
        for t in range(start, stop):
            feature = i64(ids[u64(t)])
            if feature < 0:
                continue
            at, times = feature * len(out), 1.0 if amounts is None else amounts[u64(t)]
            if cell_offsets is not None:  # a product, since a branch would often be mispredicted
                full = cell_offsets[u64(feature + 1)] - cell_offsets[u64(feature)] == len(out)
                at, times = cell_offsets[u64(feature)] * full, times * full
            a = fma(spread(times), load(gain, at + first), a)  # lanes past `out` are not stored
            if second < len(out):
                b = fma(spread(times), load(gain, at + second), b)
            if third < len(out):
                c = fma(spread(times), load(gain, at + third), c)
        store(out, first, load(out, first) + a)
        if second < len(out):
            store(out, second, load(out, second) + b)
            store(out, third, load(out, third) + c)
