"""Cells as feature ids: the words of a text, a category, or the columns of a count matrix."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bayesic.arrays import Array
from bayesic.families.family import State
from bayesic.families.numbers import check_numbers
from bayesic.kernels import kernel, u64
from bayesic.sources.arrow import present
from bayesic.sources.cells import one_spelling
from bayesic.sources.table import Table, arrow_strings, as_strings, sparse_rows, spell
from bayesic.text.bag import Bag
from bayesic.text.folding import fold
from bayesic.text.keys import distinct_numbers
from bayesic.text.ngrams import NGrams
from bayesic.text.strings import Strings, bytes_at
from bayesic.text.vocabulary import Vocabulary

_SPACE, _POINT, _ZERO, _E, _T, _F = b" .0etf"
_TRUE, _FALSE = (int.from_bytes(word, "little") for word in (b"true", b"false"))


class Rows(NamedTuple):
    """Encoded rows: one bag for each table of features, and which cells were not missing."""

    bags: list[Bag]
    present: Any = None  # None: all

    def take(self, rows: Array) -> Rows:
        bags = [bag.take(rows) for bag in self.bags]
        return Rows(bags, None if self.present is None else self.present[rows])


class Features(ABC):
    """Numbers features, in one or more tables (words and pairs have one each)."""

    # Are the features only those that were seen, as opposed to a matrix's columns?
    open = True

    @property
    @abstractmethod
    def sizes(self) -> list[int]: ...

    @abstractmethod
    def encode(self, table: Table, positions: Sequence[int], grow: bool, binary: bool) -> Rows:
        """The rows' features; if `binary`, each once."""

    @abstractmethod
    def translate(self, other: Self, wanted: Sequence[Array], grow: bool) -> list[Array]:
        """For each table, the ids here of `other`'s features; unknown where not `wanted`."""

    @abstractmethod
    def names(self, order: int, ids: Array) -> list[str]: ...

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...


class Words(Features):
    def __init__(self, ngrams: NGrams) -> None:
        self.ngrams = ngrams

    @property
    def sizes(self) -> list[int]:
        return self.ngrams.sizes

    @staticmethod
    def texts(table: Table, position: int) -> Any:
        return as_strings(table.cells(position))

    def encode(self, table: Table, positions: Sequence[int], grow: bool, binary: bool) -> Rows:
        texts = self.texts(table, positions[0])
        bags = self.ngrams.encode(texts, grow)
        if binary:
            bags = [bag.distinct(size) for bag, size in zip(bags, self.sizes, strict=True)]
        return Rows(bags, present(texts) if texts.null_count else None)

    def translate(self, other: Self, wanted: Sequence[Array], grow: bool) -> list[Array]:
        return self.ngrams.translate(other.ngrams, wanted, grow)

    def names(self, order: int, ids: Array) -> list[str]:
        return self.ngrams.names(order, ids)

    def state(self) -> State:
        return self.ngrams.state()

    def restore(self, state: State) -> None:
        self.ngrams.restore(state)


class Categories(Features):
    """One feature a row. A missing cell is the category "" if `count_missing`, else unknown.

    If `any_case`, spellings that fold alike are one category, shown as it was first spelled.
    """

    def __init__(self, any_case: bool, count_missing: bool) -> None:
        self.count_missing = count_missing
        self._spellings = Vocabulary()
        self._folded = Vocabulary() if any_case else None

    @property
    def sizes(self) -> list[int]:
        return [self._spellings.size]

    @staticmethod
    def values(table: Table, position: int, booleans: Callable[[], bool] = bool) -> Strings:
        """The cells, spelled as a file's would be. If `booleans()`, 0 and 1 are false and true."""
        cells = table.cells(position)
        if isinstance(cells, np.ndarray):
            found, ids = distinct_numbers(cells)
            names = ["" if value != value else spell(value) for value in found]
            if set(names) <= {"0", "1", ""} and booleans():
                names = [{"0": "false", "1": "true"}.get(name, name) for name in names]
            return Strings.of(names).take(ids)
        if not _may_be_odd(*(strings := Strings.from_arrow(cells))):
            return strings
        distinct = Vocabulary()
        ids = distinct.ids(strings, grow=True)
        return Strings.from_arrow(one_spelling(arrow_strings(distinct.strings.decode()))).take(ids)

    def _holds_booleans(self) -> bool:
        known = set(self._spellings.strings.decode()) if self._spellings.size <= 3 else set()
        return bool(known - {""}) and known <= {"true", "false", ""}

    def ids(self, values: Strings, grow: bool = False) -> Array:
        if self._folded is None:
            return self._spellings.ids(values, grow)
        before = self._folded.size
        data, starts, ends = fold(values)
        # A full stop after a word, as in "Biscoe.", makes no other category.
        stop = (data.take(ends - 1) == ord(".")) & (ends - starts > 3)
        stop &= data.take(ends - 2) >= ord("a")
        ids = self._folded.ids(Strings(data, starts, ends - stop), grow)
        if self._folded.size > before:
            new = np.flatnonzero(ids >= before)
            _, first = np.unique(ids[new], return_index=True)
            self._spellings.ids(values.take(new[first]), grow=True)
        return ids

    def encode(self, table: Table, positions: Sequence[int], grow: bool, binary: bool) -> Rows:
        values = self.values(table, positions[0], self._holds_booleans)
        ids = self.ids(values, grow)
        # Only in scoring, since what is counted must not depend on the order of the rows.
        if (
            not grow
            and self._spellings.size <= 3
            and ids.min(initial=0) < 0
            and self._holds_booleans()
        ):
            digits = Vocabulary()
            digits.ids(Strings.of("01"), grow=True)
            meant = np.append(self.ids(Strings.of(["false", "true"])), np.int32(-1))
            ids = np.maximum(ids, meant[digits.ids(values)])
        if not self.count_missing:
            ids[values.starts == values.ends] = -1
        return Rows([Bag.one_each(ids)])

    def translate(self, other: Self, wanted: Sequence[Array], grow: bool) -> list[Array]:
        ids = np.full(other.sizes[0], -1, np.int32)
        ids[wanted[0]] = self.ids(other._spellings.strings.take(wanted[0]), grow)
        return [ids]

    def names(self, order: int, ids: Array) -> list[str]:
        return self._spellings.strings.take(ids).decode()

    def state(self) -> State:
        return self._spellings.state()

    def restore(self, state: State) -> None:
        saved = Vocabulary()
        saved.restore(state)
        self.ids(saved.strings, grow=True)


@kernel
def _may_be_odd(data: Array, starts: Array, ends: Array) -> bool:
    """Might `one_spelling`, which is slow, change any of these strings?"""
    for i in range(len(starts)):
        start, length = starts[i], ends[i] - starts[i]
        if length == 0:
            continue
        # Joined without branches, each condition is rare enough for the processor to foresee.
        first, last = data[u64(start)], data[u64(start + length - 1)]
        before = data[u64(start + max(length - 2, 0))]
        if (min(first, last) <= _SPACE) | ((before == _POINT) & (last == _ZERO)):
            return True
        if (last | _SPACE == _E) & (first | _SPACE == (_T if length == 4 else _F)) & (length < 6):
            word = bytes_at(data, start, length)
            lower = word | (u64(0x2020202020) >> u64(40 - 8 * length))
            if lower != word and lower in (u64(_TRUE), u64(_FALSE)):
                return True
    return False


class Columns(Features):
    """Columns of counts: some of a table's, or all `width` of a sparse matrix, given no names."""

    open = False

    def __init__(self, width: int, names: Sequence[str] = ()) -> None:
        self.width, self._names = width, names

    @property
    def sizes(self) -> list[int]:
        return [self.width]

    def encode(self, table: Table, positions: Sequence[int], grow: bool, binary: bool) -> Rows:
        if table.sparse and table.matrix.shape[1] == self.width:
            offsets, ids, amounts = table.matrix.indptr, table.matrix.indices, table.matrix.data
        else:
            block = table.numbers(positions if self._names else range(self.width))
            offsets, ids, amounts = sparse_rows(block)
        bag = Bag(offsets.astype(np.int64), ids.astype(np.int32, copy=False), amounts)
        present = None
        if len(amounts) and not 0 <= amounts.min() <= amounts.max() <= 1e100:
            check_numbers(
                amounts.astype(np.float64)[:, None],
                lambda t, _: (
                    table.where(int(np.searchsorted(offsets, t, "right")) - 1),
                    self.names(0, ids[t : t + 1])[0],
                ),
                counts=True,
            )
            filled = ~np.isnan(amounts)
            present = bag.row_sums(~filled) < self.width
            bag = bag.keep(filled)
        return Rows([bag.keep(bag.amounts > 0).distinct(self.width) if binary else bag], present)

    def translate(self, other: Self, wanted: Sequence[Array], grow: bool) -> list[Array]:
        return [np.arange(self.width, dtype=np.int32)]

    def names(self, order: int, ids: Array) -> list[str]:
        return [self._names[i] if self._names else f"x{i}" for i in ids.tolist()]

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass
