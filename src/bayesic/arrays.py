"""Small helpers for NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def with_room(array: Array, length: int) -> Array:
    """`array`, or a zero-padded copy of at least `length` rows, grown in ever larger steps."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def read_only(array: Array) -> Array:
    """A view that cannot be written. Kernels then compile once for users' arrays, not twice."""
    view = array.view()
    view.setflags(write=False)
    return view


def offsets_of(lengths: Array) -> Array:
    """Where each of some consecutive runs starts, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets
