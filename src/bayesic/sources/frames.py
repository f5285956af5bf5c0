"""Data frames, arrays and lists, as columns that a model can pick from."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, count, filterfalse, repeat
from numbers import Number
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
import pyarrow as pa

from bayesic.arrays import Array
from bayesic.messages import BayesicError
from bayesic.sources.arrow import as_numbers, as_seconds, is_period, is_string, period_starts
from bayesic.sources.contract import CLOCK, ColumnType
from bayesic.sources.raw import quoted
from bayesic.sources.table import Cells, arrow_strings, is_missing

NUMBER, DATE = ColumnType("number"), ColumnType("date")
STRING, TEXT = ColumnType("string"), ColumnType("text")
# Strings that their owner declared to be categories.
CATEGORIES = ColumnType("string", "?")
_TEMPORAL: dict[str, tuple[type, ...]] = {
    "dates": (datetime.date, np.datetime64),
    "times": (datetime.time,),
    "durations": (datetime.timedelta, np.timedelta64),
}


@dataclass(slots=True)
class Frame:
    """Columns in the user's own form. Only those that are asked for get converted."""

    n_rows: int
    width: int
    column: Callable[[int], Any]
    names: list[str] | None = None
    matrix: Any = None  # all columns at once, if all are numbers
    texts: bool = False  # a bare sequence of texts
    ragged: bool = False  # rows are dicts, which may leave any column out

    def cells(self, index: int) -> tuple[Cells, ColumnType]:
        try:
            cells, kind = to_cells(self.column(index))
        except (BayesicError, TypeError, pa.ArrowException) as error:
            column = f"Column {self.names[index] if self.names else index!r}"
            if isinstance(error, BayesicError):
                raise BayesicError(f"{column}, {error}") from None
            raise TypeError(
                f"{column}: each argument must be a string or a number, a date or a list of "
                f"tokens ({error}). Leave the column out."
            ) from None
        return cells, TEXT if self.texts else kind

    def without(self, index: int) -> Frame:
        kept = [i for i in range(self.width) if i != index]
        names = self.names and [self.names[i] for i in kept]
        matrix = None if self.matrix is None else np.delete(self.matrix, index, 1)
        return Frame(
            self.n_rows,
            len(kept),
            lambda i: self.column(kept[i]),
            names,
            matrix,
            False,
            self.ragged,
        )


def frame(X: Any, rows_of_strings: bool) -> Frame:
    """Look at `X`. Lists of strings within a list are rows if `rows_of_strings`, else tokens."""
    if isinstance(X, list | tuple):
        return _from_list(X if isinstance(X, list) else list(X), rows_of_strings)
    if isinstance(X, np.ndarray):
        return _from_array(np.asarray(X), rows_of_strings)
    if isinstance(X, str | bytes):
        raise BayesicError(
            "X is one string, where a list of texts belongs. Pass [text] for one text, "
            "or bayesic.read(path) for a file."
        )
    if is_dask(X):
        raise BayesicError(
            "X is a Dask collection, which only NaiveBayes' fit and predict methods take. "
            "Pass X.compute(), or one computed partition at a time."
        )
    if hasattr(X, "tocsr"):
        return _from_matrix(X.tocsr() if X.ndim == 2 else X.toarray())
    if hasattr(X, "iloc") and X.ndim == 2:
        return _from_pandas(X)
    if isinstance(X, Mapping):
        return _from_columns(X)
    if isinstance(X, pa.Array | pa.ChunkedArray) or (hasattr(X, "dtype") and hasattr(X, "name")):
        return Frame(len(X), 1, lambda _: X, texts=to_cells(X[:1])[1] in (STRING, TEXT))
    if hasattr(X, "__arrow_c_stream__"):
        table = X.to_arrow() if hasattr(X, "to_arrow") else pa.table(X)
        return Frame(table.num_rows, table.num_columns, table.column, table.column_names)
    if hasattr(X, "__array__"):
        return _from_array(np.asarray(X), rows_of_strings)
    if hasattr(X, "__iter__"):
        return _from_list(list(X), rows_of_strings)
    raise BayesicError(f"X is {type(X).__name__}. Pass texts, rows, a table, an array or a source.")


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "npartitions")


def _from_matrix(matrix: Any) -> Frame:
    if matrix.ndim != 2:
        raise BayesicError(
            f"X has {matrix.ndim} dimension(s), where rows and columns belong. Reshape your data: "
            "X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )
    if matrix.dtype.kind == "c":
        raise BayesicError("Complex data not supported. Pass real and imaginary parts as columns.")
    n_rows, width = matrix.shape
    return Frame(n_rows, width, lambda index: matrix[:, index], matrix=matrix)


def _from_array(array: Array, rows_of_strings: bool) -> Frame:
    if array.dtype.kind in "biufc" or array.ndim not in (1, 2):
        return _from_matrix(array)
    if array.ndim == 1:
        return _from_list(array.tolist(), rows_of_strings)
    return Frame(len(array), array.shape[1], lambda index: array[:, index])


def _from_pandas(table: Any) -> Frame:
    names = [str(name) for name in table.columns.tolist()]
    plain = all(isinstance(t, np.dtype) and t.kind in "iuf" for t in set(table.dtypes.tolist()))
    matrix = table.to_numpy() if plain else None
    labels = table.columns if table.columns.is_unique else None

    def column(index: int) -> Any:
        return table.iloc[:, index] if labels is None else table[labels[index]]

    return Frame(len(table), len(names), column, names, matrix)


def _from_columns(columns: Mapping[Any, Any]) -> Frame:
    values = list(columns.values())
    if any(isinstance(v, str) or not hasattr(v, "__len__") for v in values):
        return _from_list([columns], True)
    lengths = sorted({len(column) for column in values})
    if len(lengths) > 1:
        raise BayesicError(f"The columns of X have different lengths: {lengths}. Make them equal.")
    return Frame(sum(lengths), len(values), values.__getitem__, [str(name) for name in columns])


def _from_list(rows: list[Any], rows_of_strings: bool) -> Frame:
    first = _first(rows)
    if first is None or isinstance(first, str | bytes):
        return Frame(len(rows), 1, lambda _: rows, texts=True)
    if isinstance(first, Mapping):
        return _from_dicts(rows)
    if not hasattr(first, "__len__"):
        return _from_matrix(np.zeros(len(rows)))
    some = list(filterfalse(is_missing, rows[:1000]))
    if not rows_of_strings and all(map(_are_strings, some)):
        return Frame(len(rows), 1, lambda _: rows, texts=True)
    for index, row in enumerate(rows):
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) != len(first):
            raise BayesicError(
                f"Row {index} of X is not a row of {len(first)} cells like the first. "
                "Write None for a missing cell."
            )
    if isinstance(first, np.ndarray) and first.dtype.kind in "biufc":
        return _from_array(np.array(rows), True)
    return Frame(len(rows), len(first), lambda index: [row[index] for row in rows])


def _are_strings(row: Any) -> bool:
    return hasattr(row, "__len__") and all(map(isinstance, row, repeat(str)))


def _from_dicts(rows: list[Any]) -> Frame:
    if not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
        raise BayesicError("X mixes dicts with other rows. Make every row a dict.")
    keys = list(rows[0])
    if len(set().union(*rows)) > len(keys):
        keys = list(dict.fromkeys(chain.from_iterable(rows)))
    whole = sum(map(len, rows)) == len(rows) * len(keys)

    def column(index: int) -> list[Any]:
        return list(
            map(itemgetter(keys[index]) if whole else methodcaller("get", keys[index]), rows)
        )

    return Frame(len(rows), len(keys), column, [str(key) for key in keys], ragged=True)


def _first(values: Sequence[Any]) -> Any:
    return next(filterfalse(is_missing, values), None)


def to_cells(column: Any) -> tuple[Cells, ColumnType]:
    """One column of any library in a form that a `Table` holds, and its type."""
    if isinstance(column, list | tuple | range):
        return _list_cells(column if isinstance(column, list) else list(column))
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return arrow_cells(column)
    if hasattr(column, "to_arrow"):
        return arrow_cells(column.to_arrow())
    if hasattr(column, "sparse"):
        return to_cells(column.sparse.to_dense())
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind in "mM":
        return arrow_cells(pa.array(column, from_pandas=True))
    column = np.asarray(column)
    if column.dtype.kind in "biuf":
        return column, STRING if column.dtype.kind == "b" else NUMBER
    return _list_cells(column.tolist())


def _list_cells(values: list[Any]) -> tuple[Cells, ColumnType]:
    first = _first(values)
    if first is None or isinstance(first, str | bytes | bool | np.bool_):
        return values, STRING
    if isinstance(first, float | int | Number):  # the abstract class is slow to check
        try:
            return _floats(values), NUMBER
        except ValueError:  # strings among the numbers
            return values, STRING
    for noun, kinds in _TEMPORAL.items():
        if isinstance(first, kinds):
            _check_all(values, kinds, noun)
            return arrow_cells(pa.array(values, from_pandas=True))
    if type(first).__name__ == "Period":
        return _list_cells([getattr(value, "start_time", value) for value in values])
    if isinstance(first, list | tuple | set | frozenset | np.ndarray):
        try:
            return pa.array(values, pa.large_list(pa.large_string()), from_pandas=True), TEXT
        except UnicodeError:
            mended = [row and arrow_strings(list(row)).to_pylist() for row in values]
            return _list_cells(mended)
    if isinstance(first, Mapping):
        raise TypeError("it holds a dict")
    return values, STRING


def _floats(values: list[Any]) -> Array:
    try:
        return np.array(values, np.float64)
    except (TypeError, OverflowError):
        return np.array(list(map(_float, values)))


def _float(value: Any) -> float:
    try:
        return np.nan if is_missing(value) else float(value)
    except OverflowError:  # the model refuses infinity, by row and column
        return np.inf if value > 0 else -np.inf


def _check_all(values: list[Any], kinds: tuple[type, ...], noun: str) -> None:
    """Arrow's own error names no row, and it takes a number among dates for a date."""
    if others := {kind for kind in set(map(type, values)) if not issubclass(kind, kinds)}:
        for row in compress(count(), map(others.__contains__, map(type, values))):
            if not is_missing(values[row]):
                raise BayesicError(
                    f"row {row}: {quoted(values[row])} is of type {type(values[row]).__name__}, "
                    f"and the column holds {noun}. Correct the cell, or write None."
                )


def arrow_cells(array: Any) -> tuple[Cells, ColumnType]:
    if isinstance(array, pa.ChunkedArray):
        wide = array.cast(pa.large_string()) if array.type == pa.string() else array
        array = array.chunk(0) if array.num_chunks == 1 else wide.combine_chunks()
    kind, types = array.type, pa.types
    if is_string(array):
        return array, STRING
    if types.is_float64(kind):
        return as_numbers(array), NUMBER
    if types.is_dictionary(kind):  # declared as categories, even if they are numbers
        names = array.dictionary
        if isinstance(names.type, pa.BaseExtensionType):  # such as the intervals of pandas.cut
            names = arrow_strings(names.to_pandas().tolist())
        return names.cast(pa.large_string()).take(array.indices), CATEGORIES
    if types.is_integer(kind) and not array.null_count:
        return array.to_numpy(), NUMBER
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return as_numbers(array.cast(pa.float64(), safe=False)), NUMBER
    if is_period(kind):
        return arrow_cells(period_starts(array))
    if types.is_temporal(kind):
        dated = types.is_date(kind) or types.is_timestamp(kind)
        return as_seconds(array), DATE if dated else CLOCK if types.is_time(kind) else NUMBER
    if types.is_nested(kind):
        if not hasattr(kind, "value_type") or types.is_floating(kind.value_type):
            raise TypeError(f"it holds {kind}")
        return array.cast(pa.large_list(pa.large_string())), TEXT
    return array.cast(pa.large_string()), STRING
