"""Sum features' evidence over the rows that hold them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array
from bayesic.kernels import i64, inline, kernel, prefetch, u64
from bayesic.lanes import LANES, fma, load, load_some, spread, store
from bayesic.linear import add_scaled
from bayesic.text.bag import Bag

_HELD = 3 * LANES  # classes
_NO_CLASSES = np.zeros(0, np.int32)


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
    """Add `rows @ table` to `out`, for a table of shape (n_features, n_classes)."""
    nothing = np.zeros((1, table.shape[1]))  # with no heads, no lengths are written
    add_evidence(*rows, None, _NO_CLASSES, table.ravel(), None, nothing, out, nothing[0])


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
    narrow = cell_offsets is None and width == 2  # the commonest case, which one pass serves
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        shared = length = first = second = 0.0
        for t in range(start, stop if narrow or heads is not None else start):
            feature = i64(ids[u64(t)])
            if feature < 0:
                continue
            amount = 1.0 if amounts is None else amounts[u64(t)]
            if heads is not None:
                shared += amount * heads[u64(feature), 0]
                length += amount * heads[u64(feature), 1]
            if cell_offsets is not None:
                prefetch(gain, cell_offsets[u64(feature)])
                prefetch(classes, cell_offsets[u64(feature)])
            elif narrow:
                first += amount * gain[u64(2 * feature)]
                second += amount * gain[u64(2 * feature + 1)]
        scores, base = out[row], per_class[min(row, len(per_class) - 1)]
        if heads is not None:
            lengths[row] += length
        if narrow:
            scores[0] += first + shared + length * base[0]
            scores[1] += second + shared + length * base[1]
            continue
        for c in range(0, width, _HELD):
            a, b, d = _full_rows(ids, amounts, start, stop, cell_offsets, gain, width, c)
            for at, sums in (c, a), (c + LANES, b), (c + 2 * LANES, d):
                if at < width:
                    rest = fma(spread(length), load(base, at), spread(shared))
                    store(scores, at, load(scores, at) + sums + rest)
        if cell_offsets is not None:
            _add_cells(ids, amounts, start, stop, cell_offsets, classes, gain, scores)


@inline
def _add_cells(
    ids: Array,
    amounts: Array | None,
    start: int,
    stop: int,
    cell_offsets: Array,
    classes: Array,
    gain: Array,
    out: Array,
) -> None:
    """Add the gains that `_full_rows` passes over."""
    for t in range(start, stop):
        if ids[u64(t)] < 0:
            continue
        at, end = cell_offsets[u64(ids[u64(t)])], cell_offsets[u64(ids[u64(t)] + 1)]
        amount = 1.0 if amounts is None else amounts[u64(t)]
        if end - at < len(out):
            for k in range(u64(at), u64(end)):
                out[u64(classes[k])] += amount * gain[k]
        elif len(out) > _HELD:
            add_scaled(out, amount, gain[at:end], 0)


@inline
def _full_rows(
    ids: Array,
    amounts: Array | None,
    start: int,
    stop: int,
    cell_offsets: Array | None,
    gain: Array,
    width: int,
    first: int,
) -> tuple[Any, Any, Any]:
    """For `_HELD` classes from `first` on, the summed gains of features that have all classes."""
    a = b = c = spread(0.0)
    left = width - first
    for t in range(start, stop if cell_offsets is None or width <= _HELD else start):
        feature = i64(ids[u64(t)])
        if feature < 0:
            continue
        at, times = feature * width + first, 1.0 if amounts is None else amounts[u64(t)]
        if cell_offsets is not None:  # by the mask, since a branch would often be mispredicted
            at = cell_offsets[u64(feature)]
            left = width * (cell_offsets[u64(feature + 1)] - at == width)
        a = fma(spread(times), load_some(gain, at, left), a)
        if width - first > LANES:
            b = fma(spread(times), load_some(gain, at + LANES, left - LANES), b)
        if width - first > 2 * LANES:
            c = fma(spread(times), load_some(gain, at + 2 * LANES, left - 2 * LANES), c)
    return a, b, c
