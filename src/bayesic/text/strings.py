"""Many strings in one buffer, as kernels read them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bayesic.arrays import Array, offsets_of, read_only
from bayesic.kernels import kernel, u64
from bayesic.sources.frames import present

_LARGE = pa.large_string()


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
        encoded = [text.encode(errors="replace") for text in texts]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls.packed(np.frombuffer(b"".join(encoded), np.uint8), offsets_of(lengths))

    @classmethod
    def from_arrow(cls, array: Any) -> "Strings":
        """Share the buffers of an Arrow string array. A null is an empty string."""
        _, offsets, data = array.buffers()
        width = np.int64 if array.type == _LARGE else np.int32
        offsets = np.frombuffer(offsets, width)[array.offset : array.offset + len(array) + 1]
        strings = cls.packed(np.frombuffer(data or b"", np.uint8), offsets)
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


@kernel
def copy_runs(source: Array, starts: Array, offsets: Array, out: Array) -> None:
    """Fill `out[offsets[i]:offsets[i + 1]]` from `source[starts[i]:]`."""
    for i in range(len(starts)):
        start, target = starts[i], offsets[i]
        for k in range(offsets[i + 1] - target):
            out[u64(target + k)] = source[u64(start + k)]
