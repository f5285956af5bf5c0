"""Pieces of the report's HTML. Whatever comes from the user goes through `escaped`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from bayesic.arrays import Array
from bayesic.display import short, width
from bayesic.model.explain.sheets import escaped


def card(title: str, body: str, note: str = "") -> str:
    small = f" <small>{escaped(note)}</small>" if note else ""
    return f'<div class="card"><h3>{escaped(title)}{small}</h3>{body}</div>'


def section(title: str, note: str, body: str) -> str:
    return f"<h2>{escaped(title)}</h2><p class=note>{escaped(note)}</p>{body}" if body else ""


def grid(cards: Iterable[str]) -> str:
    inside = "".join(cards)
    return inside and f'<div class="grid">{inside}</div>'


def chip(label: str, detail: str = "", kind: str = "") -> str:
    small = f" <small>{escaped(detail)}</small>" if detail else ""
    return f'<span class="chip {kind}"><bdi>{escaped(short(label, 50))}</bdi>{small}</span> '


def heat_map(
    down: Sequence[str], across: Sequence[str], shares: Array, written: Callable[[int, int], str]
) -> str:
    """A table shaded by `shares`, from 0 to 1. `written` gives a cell's text."""
    n, widths = len(across), [width(name) for name in across]
    upright = n > 2 and sum(widths) > 32 and max(widths) > 2
    kinds = "heat" + " upright" * upright + " wide" * (n > 6) + " dense" * (n > 30)

    def head(name: str) -> str:
        return f'<th title="{escaped(name[:200])}"><span>{escaped(short(name, 36))}</span></th>'

    def cell(i: int, j: int) -> str:
        if not shares[i, j]:
            return "<td></td>"
        shade = 0.06 + 0.94 * shares[i, j] ** 0.7
        style = f"background:rgb(42 111 187/{shade:.2f})" + ";color:#fff" * int(shade > 0.6)
        hint = escaped(f"{short(down[i])} / {short(across[j])}: {written(i, j)}")
        return f'<td style="{style}" title="{hint}">{written(i, j)}</td>'

    rows = (
        f"<tr>{head(name)}{''.join(cell(i, j) for j in range(len(across)))}</tr>"
        for i, name in enumerate(down)
    )
    top = f"<thead><tr><th></th>{''.join(map(head, across))}</tr></thead>"
    return f'<div class="scroll"><table class="{kinds}">{top}{"".join(rows)}</table></div>'
