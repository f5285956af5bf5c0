"""Many strings in one buffer, as kernels read them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bayesic.arrays import Array, offsets_of, read_only
from bayesic.kernels import inline, kernel, load_word, u64
from bayesic.sources.arrow import as_bytes, present, utf8


class Strings(NamedTuple):
    """String i is the UTF-8 bytes `data[starts[i]:ends[i]]`. `data` is read-only."""

    data: Array
    starts: Array
    ends: Array

    @classmethod
    def packed(cls, data: Array, offsets: Array) -> "Strings":
        offsets = offsets.astype(np.int64)
        return cls(read_only(data), offsets[:-1], offsets[1:])

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Strings":
        data, offsets = utf8(texts)
        return cls.packed(np.frombuffer(data, np.uint8), offsets)

    @classmethod
    def from_arrow(cls, array: Any) -> "Strings":
        """Share the buffers of an Arrow string array. A null is an empty string."""
        strings = cls.packed(*as_bytes(array))
        if array.null_count:
            return strings._replace(ends=np.where(present(array), strings.ends, strings.starts))
        return strings

    def take(self, rows: Array | slice) -> "Strings":
        return Strings(self.data, self.starts[rows], self.ends[rows])

    def pack(self) -> tuple[Array, Array]:
        """The strings' bytes, copied end to end, and their offsets."""
        offsets = offsets_of(self.ends - self.starts)
        data = np.empty(offsets[-1], np.uint8)
        copy_runs(self.data, self.starts, offsets, data)
        return data, offsets

    def decode(self) -> list[str]:
        data = self.data.data
        return [
            str(data[start:end], "utf-8", "replace")
            for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        ]


@inline
def bytes_at(data: Array, at: int, length: int) -> int:
    """The first eight of `length` bytes from `at` as one word, filled up with zeros."""
    if length >= 8:
        return load_word(data, at)  # type: ignore[no-any-return]
    word = u64(0)
    for k in range(length):
        word |= u64(data[u64(at + k)]) << u64(8 * k)
    return word  # type: ignore[no-any-return]


@kernel
def copy_runs(source: Array, starts: Array, offsets: Array, out: Array) -> None:
    """Fill `out[offsets[i]:offsets[i + 1]]` from `source[starts[i]:]`."""
    for i in range(len(starts)):
        start, target = starts[i], offsets[i]
        for k in range(offsets[i + 1] - target):
            out[u64(target + k)] = source[u64(start + k)]
