"""What every file format is first read into: named columns of cells, not yet typed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from bayesic.display import listing
from bayesic.messages import BayesicError, log
from bayesic.sources import limits
from bayesic.sources.contract import Request

LABEL_NAMES = ("label", "class", "target")


@dataclass(frozen=True)
class Options:
    """What the user says about the files. None leaves it to be inferred."""

    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    day_first: bool | None = None
    sheet: str | int | None = None


@dataclass
class Notes:
    """Says each thing once, however many passes are made over a source."""

    said: set[str] = field(default_factory=set)

    def warn(self, message: str, topic: str = "") -> None:
        if self._is_new(topic or message):
            log.warning("%s", message)

    def info(self, message: str) -> None:
        if self._is_new(message):
            log.info("%s", message)

    def _is_new(self, topic: str) -> bool:
        new = topic not in self.said
        self.said.add(topic)
        return new


@dataclass(frozen=True)
class Job:
    """One pass: what was asked for, and how."""

    request: Request
    options: Options
    notes: Notes

    @property
    def needed(self) -> list[str]:
        """The typed columns that a file must have."""
        return [name for name in self.request.types if name not in self.request.optional]

    @property
    def sole_text(self) -> str | None:
        """The model's column, if all that it reads is one text."""
        if self.request.closed and len(self.needed) == 1:
            (name,) = self.needed
            if self.request.types[name].cells in ("text", "string"):
                return name
        return None

    @property
    def known_names(self) -> set[str]:
        """Folded names that mark a row as the header."""
        names = [*self.request.types, *self.request.keep, self.request.label, *LABEL_NAMES, "text"]
        return {fold_name(name) for name in names if name}


@dataclass(frozen=True)
class RawRows:
    """Some rows, as written. A column that none of them fills may be absent."""

    columns: Mapping[str, pa.Array]
    n_rows: int
    where: Callable[[int], str]
    done: float | None = None

    def column(self, name: str) -> pa.Array:
        return self.columns[name] if name in self.columns else pa.nulls(self.n_rows, pa.string())


@dataclass(frozen=True)
class RawTable:
    """One pass over one file, folder or feed."""

    name: str
    names: Sequence[str]
    rows: Iterator[RawRows]
    # Where the form itself says which column holds the labels.
    label: str | None = None
    # Columns that are free text whatever they hold, and columns that are only there to be kept.
    texts: Sequence[str] = ()
    extras: Sequence[str] = ()
    separator: str = ""


def fold(name: str) -> str:
    return " ".join(name.split()).casefold()


def fold_name(name: str) -> str:
    """A column's name, such that "Bill Length" is bill_length."""
    return fold(name.replace("_", " ")) or name


def quoted(cell: object) -> str:
    """A user's value, short and printable, for a message."""
    text = str(cell)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(names: Sequence[str]) -> str:
    return listing(names, 40, quoted)


def match(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """For each wanted name that is among `names`, in whatever case, its spelling there."""
    wanted, exact = list(wanted), set(names)
    taken = exact.intersection(wanted)
    loose = {fold_name(name): name for name in reversed(names) if name not in taken}
    found = {name: name if name in exact else loose.get(fold_name(name)) for name in wanted}
    return {name: actual for name, actual in found.items() if actual is not None}


def check_width(n_columns: int, name: str) -> None:
    if n_columns > limits.MAX_COLUMNS:
        raise BayesicError(
            f"{name} has more than {limits.MAX_COLUMNS:,} columns, which is the limit. "
            "From Python, wider data can be given as an array or a sparse matrix."
        )


def check_row_size(n_bytes: int, place: str) -> None:
    if n_bytes > limits.MAX_ROW_BYTES:
        raise BayesicError(
            f"{place}: one row or document is over {limits.MAX_ROW_BYTES >> 20} MB, which is "
            "the limit. Look for a quote that is never closed, or split the text."
        )
