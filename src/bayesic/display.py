"""Users' text, made safe and tidy for a terminal."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

# Characters that move the cursor, start an escape sequence or reorder the line, and surrogates.
UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def safe(text: object) -> str:
    r"""`text` on one line, with control characters spelled out as in `\n` and `\x1b`."""
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def width(text: str) -> int:
    """How many cells of a terminal `text` takes."""
    if text.isascii():
        return len(text)
    shown = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in shown)


def short(text: object, limit: int = 60) -> str:
    """Like `safe`, but at most `limit` characters long."""
    shown = safe(str(text)[: limit + 1])
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def counted(n: float, noun: str, plural: str = "") -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{n:,.0f} {noun if n == 1 else plural or noun + 's'}"


def listing(names: Sequence[str], most: int | None, show: Callable[[str], str] = short) -> str:
    """Such as "a, b and 3 more"."""
    shown = [show(name) for name in names[:most]]
    return ", ".join(shown) + f" and {len(names) - len(shown):,} more" * (len(names) > len(shown))


def aligned(
    rows: Iterable[Sequence[object]], right: Collection[int] = (), widths: list[int] | None = None
) -> Iterator[str]:
    """Safe lines with the cells in columns, of which those in `right` are aligned right.

    `widths` grows to fit, so that a table can be written in several calls.
    """
    table = [[safe(cell) for cell in row] for row in rows]
    widths = [] if widths is None else widths
    for row in table:
        widths += [0] * (len(row) - len(widths))
        widths[: len(row)] = map(max, widths, map(width, row))
    for row in table:
        gaps = (" " * (room - width(cell)) for cell, room in zip(row, widths, strict=False))
        cells = enumerate(zip(row, gaps, strict=True))
        yield "  ".join(gap + c if i in right else c + gap for i, (c, gap) in cells).rstrip()
