"""Small helpers for NumPy arrays."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_scratch = threading.local()


def with_room(array: Array, length: int) -> Array:
    """`array`, or a zero-padded copy of at least `length` rows, grown in ever larger steps."""
    if length <= len(array):
        return array
    # Pages that are never touched cost nothing, while each copy touches new ones.
    factor = 8 if 1 << 16 < array.nbytes < 1 << 24 else 2
    larger = np.zeros((max(length, factor * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def scratch(name: str, length: int, dtype: Any) -> Array:
    """Space that is this thread's until it asks for the same name again.

    Fresh memory from the system can cost more than the work that is done in it. The space holds
    zeros at first, and then what its last user left.
    """
    held = getattr(_scratch, name, None)
    if held is None or len(held) < length:
        held = np.zeros(length + length // 2, dtype)
        if length <= 1 << 22:
            setattr(_scratch, name, held)
    return held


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
