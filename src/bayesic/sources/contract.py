"""What a model asks of a source, and what it gets back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pyarrow as pa

CellType = Literal["number", "date", "string", "text"]


@dataclass(frozen=True)
class ColumnType:
    """How a column is read. Saved with the model, so that later files are read alike.

    Numbers arrive as float64, dates as float64 seconds since 1970 (UTC), the others as strings.
    `text` is a string known to be free text: nothing in it means "missing".
    `spelling` settles what a later file may leave ambiguous, such as day-first dates.
    """

    cells: CellType
    spelling: str = ""


# Times of day, as seconds since midnight.
CLOCK = ColumnType("number", " h:mm")


@dataclass(frozen=True)
class Request:
    """What the caller knows before the first row is read."""

    labelled: bool = False
    label: str | None = None
    # Types to read these columns with. Other columns are inferred, unless `closed`.
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    # `types` lists a model's columns in their order: all must be present, and no other is read.
    closed: bool = False
    # Columns of the training data that the model ignores, so they may be absent.
    optional: frozenset[str] = frozenset()
    # Columns of a closed request that have had no value yet, so their types are inferred.
    unsettled: frozenset[str] = frozenset()
    # A model's labels, whose spelling wins over another letter case in the file.
    classes: Sequence[str] = ()
    # Columns to hand back as they were written, such as an id.
    keep: Sequence[str] = ()


@dataclass(frozen=True)
class Chunk:
    """Some rows of a source."""

    # One array for each of `Reading.types`, under that name. Missing cells are null.
    columns: Mapping[str, pa.Array]
    n_rows: int
    # Names the place of this chunk's row i for an error: "train.csv, row 1207".
    where: Callable[[int], str]
    # Strings, if labels were asked for. Missing labels are null.
    labels: pa.Array | None = None
    kept: Mapping[str, pa.Array] = field(default_factory=dict)
    # The share of the source read so far, if known.
    done: float | None = None


@dataclass(frozen=True)
class Reading:
    """One pass over a source."""

    # The columns other than the label, in order.
    types: Mapping[str, ColumnType]
    label: str | None
    chunks: Iterator[Chunk]
    # Are the rows private, so that only its owner may read a model of them?
    private: bool = False


class Source(ABC):
    """Rows that are read lazily, in chunks, as often as needed."""

    @abstractmethod
    def open(self, request: Request) -> Reading:
        """Start a pass over the rows."""
