"""`compare`: how well words tell some sources apart, and which words mark each."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesic.display import counted, short
from bayesic.evaluation import summary
from bayesic.evaluation.result import Evaluation
from bayesic.evaluation.running import resample
from bayesic.evaluation.splits import Plan
from bayesic.messages import BayesicError, checked_number
from bayesic.model.data import Data
from bayesic.model.explain.sheets import Sheet, Shown, number, plain
from bayesic.model.explain.telling import Telling
from bayesic.model.schema import Column, Schema
from bayesic.model.settings import Settings
from bayesic.sources import read
from bayesic.sources.arrow import strings
from bayesic.sources.contract import Chunk, ColumnType, Reading, Request, Source
from bayesic.sources.raw import listed
from bayesic.sources.table import Table
from bayesic.text.strings import Strings

_TEXT = Column("text", ColumnType("text"), "multinomial")
_ROOM_FOR_PUNCTUATION = 100


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    words: dict[str, list[Telling]]
    entries: int  # taken from each source
    evaluation: Evaluation

    @property
    def error_rate(self) -> float:
        return self.evaluation.error_rate

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold."""
        found = {"entries": self.entries, "error_rate": self.error_rate, "words": plain(self.words)}
        return found | {"evaluation": self.evaluation.to_dict()}

    def sheets(self, top: int | None = None) -> list[Sheet]:
        result = self.evaluation
        rows = [
            ["measure", "value", "95% interval"],
            ["Error rate", f"{self.error_rate:.2%}", summary.interval(result.error_rate_interval)],
            ["By guessing", f"{1 - 1 / len(self.words):.2%}", ""],
        ]
        title = f"{counted(self.entries, 'entry', 'entries')} from each. {result.description}"
        found = [Sheet(title, rows, right={1})]
        for name, words in self.words.items():
            rows = [[short(w.word), *map(number, w[2:])] for w in words[: top or None]]
            table = [["word", "here", "elsewhere"], *rows] if rows else ()
            notes = () if rows else ["None: too few words are left, or none recurs."]
            found.append(Sheet(f"Words that mark {name}", table, notes, {1, 2}))
        return found


def compare(
    sources: Iterable[Any] | Mapping[str, Any],
    *,
    column: str | None = None,
    entries: int | None = None,
    drop_frequent: int = 30,
    test_size: float | None = None,
    repeats: int = 50,
    top: int = 15,
    random_state: int = 0,
) -> Comparison:
    """Treat each source as a class, for a textbook bag-of-words model.

    Parameters
    ----------
    sources : list or dict
        Paths or addresses of feeds, folders or files of texts. A dict gives them names, and may
        also hold lists of texts, or sources from `bayesic.read`.
    column : str
        The column that holds a table's texts, unless it is "text" or the only one of strings.
    entries : int
        How many to take from each source, at random. By default, as many as the smallest has.
    drop_frequent : int
        How many of the commonest words to drop.
    test_size : float or int
        The fraction or number of entries held out. By default 20, or a fifth if that is more,
        but at most two fifths.
    repeats : int
        How often to hold entries out.
    top : int
        How many words to give for each source.
    """
    top = checked_number("top", top, low=1)
    entries = None if entries is None else checked_number("entries", entries, low=2)
    settings = Settings(textbook=True, drop_frequent=drop_frequent, random_state=random_state)
    taken = _Entries(_named(sources), column, entries, settings.random_state)
    if test_size is None:
        n = taken.n_each * len(taken.sources)
        test_size = min(max(20, n // 5), 2 * n // 5)
    plan = Plan.checked("holdout", settings.random_state, test_size=test_size, repeats=repeats)
    evaluation = resample(settings, Data(taken), plan)
    # Punctuation is evidence too, but it is not what a source is about.
    marks = evaluation.inspect(top + _ROOM_FOR_PUNCTUATION)[_TEXT.name].words
    words = {
        str(name): [mark for mark in found if any(map(str.isalnum, mark.word))][:top]
        for name, found in marks.items()
    }
    return Comparison({name: words[name] for name in taken.sources}, taken.n_each, evaluation)


def distinct(paths: Sequence[str]) -> Sequence[str]:
    if twice := [path for path, times in Counter(paths).items() if times > 1]:
        raise BayesicError(f"{twice[0]} is given twice. Give each source once.")
    return paths


def _named(sources: Any) -> dict[str, Data]:
    if isinstance(sources, str | os.PathLike | Source):
        sources = [sources]
    if not isinstance(sources, Mapping):
        given = list(sources)
        names = [
            os.fspath(source) if isinstance(source, str | os.PathLike) else f"source {place}"
            for place, source in enumerate(given, 1)
        ]
        sources = dict(zip(distinct(names), given, strict=True))
    if len(sources) < 2:
        raise BayesicError("There is nothing to compare with. Give two sources or more.")
    # Names become labels, which are UTF-8 even where a path is not.
    names = [str(name).encode(errors="backslashreplace").decode() for name in sources]
    return {
        name: Data(read(source) if isinstance(source, str | os.PathLike) else source)
        for name, source in zip(names, sources.values(), strict=True)
    }


def _text_column(source: Any) -> str:
    """Feeds, folders and plain lines answer to any name. A table may have its own."""
    if not isinstance(source, Source):
        return _TEXT.name
    try:
        source.open(Request(types={_TEXT.name: _TEXT.type}, closed=True))
    except BayesicError:
        types = source.open(Request()).types  # a source that cannot be read fails here too
        if _TEXT.name in types:
            raise
        found = [name for name, kind in types.items() if kind.cells in ("string", "text")]
        if len(found) != 1:
            raise BayesicError(
                f"Which of the columns {listed(list(types))} holds the texts? Give --column."
            ) from None
        return found[0]
    return _TEXT.name


class _Entries(Source):
    """As many texts from each source, labelled with its name."""

    def __init__(
        self, sources: dict[str, Data], column: str | None, n_each: int | None, seed: int
    ) -> None:
        self.sources, self._seed = sources, seed
        self._columns = {name: column or _text_column(data.X) for name, data in sources.items()}
        self._sizes = {name: sum(table.n_rows for table in self._texts(name)) for name in sources}
        smallest = min(sources, key=self._sizes.__getitem__)
        self.n_each = n_each or max(self._sizes[smallest], 2)
        if self.n_each > self._sizes[smallest]:
            raise BayesicError(
                f"{smallest} has {counted(self._sizes[smallest], 'entry', 'entries')} with text, "
                f"but {self.n_each:,} are needed. "
                + ("Ask for fewer." if n_each else "Give a larger source.")
            )

    def _texts(self, name: str) -> Iterator[Table]:
        schema = Schema((replace(_TEXT, name=self._columns[name]),), named=True)
        for batch in self.sources[name].unlabelled(schema):
            if batch.table.n_rows:
                texts = Strings.from_arrow(batch.table.cells(0))
                yield batch.table.take(np.flatnonzero(texts.ends > texts.starts))

    def open(self, request: Request) -> Reading:
        private = any(data.private for data in self.sources.values())
        return Reading({_TEXT.name: _TEXT.type}, "source", self._chunks(), private)

    def _chunks(self) -> Iterator[Chunk]:
        random = np.random.default_rng(self._seed)
        for name, size in self._sizes.items():
            taken = np.arange(size) < self.n_each
            random.shuffle(taken)
            for table in self._texts(name):
                rows, taken = np.flatnonzero(taken[: table.n_rows]), taken[table.n_rows :]
                if n := len(rows):
                    part = table.take(rows)
                    yield Chunk({_TEXT.name: part.cells(0)}, n, part.where, strings([name] * n))
