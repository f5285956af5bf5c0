"""Small titled tables, written for a terminal or a notebook; and results as plain data."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from bayesic.display import aligned, safe, width

_LINE = 100


class Sheet(NamedTuple):
    """`rows` starts with the header, and ends with `n_sums` rows that sum up the others."""

    title: str
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    right: Collection[int] = ()
    n_sums: int = 0

    def lines(self) -> Iterator[str]:
        yield from _wrapped(self.title, "")
        table = list(aligned(self.rows, self.right))
        if self.n_sums:
            table.insert(-self.n_sums, "-" * max(map(width, table)))
        yield from (line and f"  {line}" for line in table)
        for note in self.notes:
            yield from _wrapped(note, "  ")

    def html(self) -> str:
        def line(index: int, row: Sequence[str]) -> str:
            tag = "td" if 0 < index < len(self.rows) - self.n_sums else "th"
            sides = ("right" if i in self.right else "left" for i in range(len(row)))
            cells = (
                f'<{tag} style="text-align:{side}">{escaped(cell)}</{tag}>'
                for side, cell in zip(sides, row, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        table = "".join(line(index, row) for index, row in enumerate(self.rows))
        notes = "".join(f"<p>{escaped(note)}</p>" for note in self.notes)
        return f"<p><b>{escaped(self.title)}</b></p>{table and f'<table>{table}</table>'}{notes}"


def escaped(text: object) -> str:
    """HTML that shows just this text, in an element or in a quoted attribute."""
    return escape(safe(text))


def _wrapped(text: str, indent: str) -> Iterator[str]:
    """Break at spaces by the width on screen, which `textwrap` does not know."""
    line, *words = safe(text).split(" ")
    for word in words:
        if width(f"{indent}{line} {word}") > _LINE:
            yield indent + line
            line = f"  {word}"
        else:
            line += f" {word}"
    yield indent + line


class Shown(ABC):
    """Something that prints as sheets."""

    @abstractmethod
    def sheets(self, top: int | None = None) -> list[Sheet]:
        """With at most `top` lines of detail in each; 0 for all, or None for the usual number."""

    def to_text(self, top: int | None = None) -> str:
        return "\n\n".join("\n".join(sheet.lines()) for sheet in self.sheets(top))

    def to_html(self, top: int | None = None) -> str:
        # The classes keep notebooks from reading a text's dollar signs as mathematics.
        sheets = "".join(sheet.html() for sheet in self.sheets(top))
        return f'<div class="bayesic tex2jax_ignore mathjax_ignore">{sheets}</div>'

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


def number(value: float, digits: int = 4) -> str:
    """A count in full, or a measure to so many significant digits."""
    whole = abs(value) < 1e12 and (abs(value) >= 10**digits or value == round(value))
    return f"{value + 0.0:,.0f}" if whole else f"{value:.{digits}g}"


def plain(value: Any) -> Any:
    """`value` in the types of JSON. Infinities are spelled as Python and JavaScript parse them."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "biuf" and np.isfinite(value).all():
            return value.tolist()
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return plain(value._asdict()) if hasattr(value, "_asdict") else list(map(plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value if value is None or isinstance(value, str | int | float) else str(value)
