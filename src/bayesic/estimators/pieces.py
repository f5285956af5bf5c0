"""Work through an array or a CSR matrix on all cores, in pieces that fit the processor's cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bayesic import threads
from bayesic.arrays import Array
from bayesic.text.bag import Bag

Piece = Array | Bag

_CELLS = 1 << 18
# Kernels are compiled for these. Other types are converted, a piece at a time.
NATIVE = frozenset(map(np.dtype, (np.float64, np.float32, np.int64, np.int32)))


def native(values: Array) -> Array:
    return values if values.dtype in NATIVE else values.astype(np.float64)


def piece_of(X: Any, start: int, stop: int) -> Piece:
    """Some rows of an array, or of a CSR matrix as a bag."""
    if isinstance(X, np.ndarray):
        return X[start:stop]
    offsets = X.indptr[start : stop + 1].astype(np.int64)
    first, last = offsets.item(0), offsets.item(-1)
    if first:
        offsets -= first
    return Bag(offsets, X.indices[first:last].astype(np.int32, copy=False), X.data[first:last])


def pieces(X: Any, span: tuple[int, int], step: int = 0) -> Iterator[tuple[slice, Piece]]:
    """Cut a span of rows into pieces of `step` rows."""
    step = step or _step(X, 0)
    for start in range(*span, step):
        stop = min(start + step, span[1])
        yield slice(start, stop), piece_of(X, start, stop)


def _step(X: Any, n_out: int) -> int:
    # However wide the rows, a piece needs enough of them to be worth a pass over the model.
    return max(128, _CELLS // (X.size // X.shape[0] + n_out + 1))


def map_rows(function: Callable[[Piece], Array], X: Any, n_out: int, threaded: bool) -> Array:
    """The results of `function`, which computes `n_out` numbers a row, for all pieces of `X`.

    If it has threads of its own, as BLAS has, it is not `threaded` and is given larger pieces.
    """
    n_rows = X.shape[0]
    if n_rows < 8:
        return function(piece_of(X, 0, n_rows))
    step = _step(X, n_out) * (1 if threaded else 16)
    spans = threads.spans(n_rows, (X.size + n_rows) * (1 + n_out // 4) if threaded else 0)
    if len(spans) == 1 and n_rows <= step:
        return function(piece_of(X, 0, n_rows))
    first = function(piece_of(X, 0, 1))  # also builds any tables, before threads ask for them
    out = np.empty((n_rows, *first.shape[1:]), first.dtype)

    def fill(span: tuple[int, int]) -> None:
        for rows, piece in pieces(X, span, step):
            out[rows] = function(piece)

    threads.each(fill, spans)
    return out
