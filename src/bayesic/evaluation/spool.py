"""A list that overflows to disk."""

from __future__ import annotations

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Generic, TypeVar

from bayesic.messages import BayesicError

T = TypeVar("T")

MEMORY_BYTES = 32 << 20


class Spool(Generic[T]):
    """Keeps its first items in memory and, if it may `spill`, the others in a temporary file.

    The file has no name, so nobody else can read or change it, and it goes with the process.
    """

    def __init__(self, spill: bool) -> None:
        self._room = MEMORY_BYTES if spill else float("inf")
        self._held: list[T] = []
        self._offsets: list[int] = []
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return len(self._held) + len(self._offsets)

    def append(self, item: T, n_bytes: int) -> None:
        self._room -= n_bytes
        if self._room >= 0:
            self._held.append(item)
            return
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._offsets.append(self._file.seek(0, 2))
            pickle.dump(item, self._file, 5)
            self._file.flush()
        except OSError as error:
            raise BayesicError(
                f"Cannot keep the rows in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None

    def __getitem__(self, index: int) -> T:
        if self._file is None or index < len(self._held):
            return self._held[index]
        self._file.seek(self._offsets[index - len(self._held)])
        return pickle.load(self._file)  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))
