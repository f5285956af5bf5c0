"""A model's columns, and the families that they call for."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bayesic.families.bernoulli import Bernoulli
from bayesic.families.binned import Binned
from bayesic.families.categorical import Categorical, TunedCategorical
from bayesic.families.complement import Complement
from bayesic.families.counts import ALPHAS, Counts
from bayesic.families.family import Family
from bayesic.families.features import Categories, Columns, Words
from bayesic.families.gaussian import Gaussian, StudentT
from bayesic.families.multinomial import Multinomial, Presence
from bayesic.families.poisson import Poisson
from bayesic.families.tuned_text import TunedText
from bayesic.model.settings import NUMBER_KINDS, TEXT_KINDS, Settings
from bayesic.sources.contract import ColumnType
from bayesic.sources.numerals import Notation
from bayesic.text.ngrams import NGrams

# Fewer rows than this may not show a column's kind.
SURE_OF_KINDS = 100
_COUNTS: dict[str, type[Counts]] = {
    family.kind: family for family in (Presence, Multinomial, Bernoulli, Complement)
}


@dataclass
class Column:
    name: str
    type: ColumnType
    kind: str
    # Did the user choose the kind?
    chosen: bool = False
    # For categories from a file: do spellings in another letter case mean the same?
    any_case: bool = False
    # Had the first rows no value, so that its kind may be open? Did it get its kind after others?
    empty: bool = False
    late: bool = False

    @property
    def is_text(self) -> bool:
        return self.kind in TEXT_KINDS and self.type.cells in ("string", "text")


@dataclass(frozen=True)
class Schema:
    """Settled from the first rows, without labels. Only a column that they left open changes."""

    columns: tuple[Column, ...]
    # False if the data had no names, so that columns are matched by position.
    named: bool
    label: str | None = None
    # For a sparse matrix of counts: its width. One `Column` then stands for all of them.
    sparse_width: int = 0
    # In files, labels that differ in letter case are one class.
    from_file: bool = False

    @property
    def width(self) -> int:
        return self.sparse_width or len(self.columns)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def used(self) -> list[int]:
        return [i for i, column in enumerate(self.columns) if column.kind != "ignore"]

    @cached_property
    def one_text(self) -> bool:
        return len(self.used) == 1 and self.columns[self.used[0]].is_text

    @cached_property
    def all_numbers(self) -> bool:
        return all(self.columns[i].type.cells in ("number", "date") for i in self.used)

    @cached_property
    def _blocks(self) -> list[list[int]]:
        blocks: dict[Any, list[int]] = {}
        for position in self.used:
            column = self.columns[position]
            # A Bernoulli column stands alone because it must count its own missing cells.
            alone = column.late or column.is_text or column.kind in ("categorical", "bernoulli")
            key = position if alone else (column.kind, column.kind == "binned" and column.chosen)
            blocks.setdefault(key, []).append(position)
        return list(blocks.values())

    def families(self, settings: Settings, n_classes: int) -> list[Family]:
        """Empty families: one for each text or category column, one for each kind of numbers."""
        families = [self._family(positions, settings, n_classes) for positions in self._blocks]
        for family in families:
            family.n_jobs = settings.n_jobs
        return families

    def _family(self, positions: list[int], settings: Settings, n_classes: int) -> Family:
        column, names = self.columns[positions[0]], [self.names[i] for i in positions]
        kind, basics = column.kind, (positions, names, n_classes)
        tunes_alpha = settings.tuned and settings.alpha is None
        alpha = 1.0 if settings.alpha is None else settings.alpha
        if kind in ("gaussian", "student_t"):
            return (Gaussian if kind == "gaussian" else StudentT)(*basics, settings.ddof)
        if kind == "poisson":
            return Poisson(*basics, alpha)
        if kind == "binned":
            return Binned(*basics, column.chosen)
        if kind == "categorical":
            categories = Categories(column.any_case, count_missing=tunes_alpha)
            return (TunedCategorical if tunes_alpha else Categorical)(*basics, categories, (alpha,))
        alphas = ALPHAS if tunes_alpha else (alpha,)
        if self.sparse_width:
            return _COUNTS[kind](
                *basics, Columns(self.sparse_width), alphas, settings.drop_frequent
            )
        if not column.is_text:
            return _COUNTS[kind](*basics, Columns(len(names), names), alphas)
        default = tunes_alpha and kind == "presence"
        longest = settings.ngrams or (2 if settings.tuned and kind == "presence" else 1)
        ngrams = NGrams(longest, settings.min_token_length, settings.stop_words or (), default)
        family = TunedText if default else _COUNTS[kind]
        return family(*basics, Words(ngrams), alphas, settings.drop_frequent)

    def difference(self, other: Schema) -> str | None:
        """The first thing that keeps two models from being merged, in words."""
        if self.width != other.width or self.names != other.names:
            odd = sorted(set(self.names) ^ set(other.names))
            if odd:
                return f"only one has the column {odd[0]!r}"
            return f"their columns differ in {'order' if self.width == other.width else 'number'}"
        for mine, theirs in zip(self.columns, other.columns, strict=True):
            if vars(mine) == vars(theirs):
                continue
            a, b = (f"{c.kind}{' text' * c.is_text}" for c in (mine, theirs))
            if a == b == "binned" and mine.chosen != theirs.chosen:
                return f"column {mine.name!r} was set to binned in only one"
            if a == b and mine.late != theirs.late and mine.type.cells in ("number", "date"):
                return f"column {mine.name!r} was in the first rows of only one"
            if a != b:
                return f"column {mine.name!r} is {a} in one and {b} in the other"
            if mine.kind in NUMBER_KINDS and (units := _clashing_units(mine.type, theirs.type)):
                return f"column {mine.name!r} holds {units[0]} in one and {units[1]} in the other"
        return None

    def to_json(self) -> dict[str, Any]:
        columns = [vars(c) | {"type": vars(c.type)} for c in self.columns]
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self)} | {
            "columns": columns
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Schema:
        columns = (Column(**c | {"type": ColumnType(**c["type"])}) for c in saved["columns"])
        return dataclasses.replace(cls(**saved), columns=tuple(columns))


def _clashing_units(*types: ColumnType) -> list[str]:
    """The units in words, if they clash. Bare numbers go with any but percentages and dates."""
    units = ["dates" if t.cells == "date" else Notation.of(t.spelling).unit.lower() for t in types]
    clash = len(set(units)) > 1 and (all(units) or {"%", "dates"} & set(units))
    return [repr(unit) if unit else "bare numbers" for unit in units] if clash else []
