"""Cut delimited text into runs of whole rows, and make their quotes regular."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesic.sources.inputs import Block, bytes_to_parse
from bayesic.sources.raw import check_row_size

_INSIDE = rb'"[^"]*+(?:""[^"]*+)*+'


class Run(NamedTuple):
    """Whole rows."""

    data: Block | memoryview
    # False where quotes are ordinary characters.
    quoted: bool = True
    # The row after these has a quote that is never closed.
    broken: bool = False
    done: float = 1.0


def runs(
    name: str, blocks: Iterator[tuple[Block, float]], separator: str, quoted: bool
) -> Iterator[Run]:
    rest, least = bytearray(), 0
    for block, done in blocks:
        # A run is a view of its block, so only `rest` can grow in place.
        if rest or len(block) <= least:
            rest += block
            block = rest
        if done == 1 or len(block) > least:
            run, used = _cut(block, separator.encode(), quoted, last=done == 1)
            rest = bytearray(block[used:])
            check_row_size(len(rest), name)
            if used or run.broken:
                yield run._replace(done=done)
            least = bytes_to_parse(_width(block[: 1 << 18], separator), len(rest))


def _width(text: Block, separator: str) -> int:
    """Roughly how many cells a line has."""
    return text.count(separator.encode()) // (1 + max(text.count(b"\n"), text.count(b"\r")))


def _line_end(block: Block, start: int, stop: int) -> int:
    """The place after the last line end in a range, or 0. A final CR may be half of a CRLF."""
    return block.rfind(b"\n", start, stop) + 1 or (
        block.rfind(b"\r", start, min(stop, len(block) - 1)) + 1
    )


def _cut(block: Block, separator: bytes, quoted: bool, last: bool) -> tuple[Run, int]:
    """The whole rows at the start of `block`, and how many of its bytes they take."""
    end = len(block) if last else _line_end(block, 0, len(block))
    if not quoted or block.find(b'"', 0, end) < 0:
        return Run(memoryview(block)[:end], quoted=False), end
    data = np.frombuffer(block, np.uint8)[:end]
    step = 1 << 18  # stays in the cache
    quotes = np.concatenate(
        [np.flatnonzero(data[i : i + step] == ord('"')) + i for i in range(0, end, step)]
    )
    # In regular CSV, quotes take turns to open and close, each beside a cell's edge or a quote.
    edge = np.zeros(256, bool)
    edge[list(b'\r\n"' + separator)] = True
    outside = np.append(quotes[::2] - 1, quotes[1::2] + 1).clip(0, end - 1)
    if not edge[data[outside]].all() or (last and len(quotes) % 2):
        return _mend(bytes(block[:end]), separator, last)
    while (n_before := int(np.searchsorted(quotes, end))) % 2:
        end = _line_end(block, 0, int(quotes[n_before - 1]))
    return Run(memoryview(block)[:end]), end


def _mend(block: bytes, separator: bytes, last: bool) -> tuple[Run, int]:
    """Rewrite the cells that hold quotes, as typed by hand or by a careless program."""
    edges = re.escape(separator) + rb"\r\n"
    spaces = b"" if separator == b" " else b" *+"
    pattern = re.compile(
        rb'(?<![^%b])(?:%b(%b")%b(?![^%b])|%b(%b)\Z|([^%b"]*+"[^%b]*+))'
        % (edges, spaces, _INSIDE, spaces, edges, spaces, _INSIDE, edges, edges)
    )

    def is_unclosed(cell: re.Match[bytes]) -> bool:
        if cell.lastindex == 3:
            return cell[3].lstrip().startswith(b'"') and cell[3].count(b'"') % 2 == 1
        return cell.lastindex == 2 and last

    cells = list(pattern.finditer(block))
    if b'\\"' in block and any(c.lastindex == 3 and c[3].startswith(b'"') for c in cells):
        doubled = block.replace(b'\\"', b'""')  # databases escape quotes with a backslash
        if all(cell.lastindex != 3 for cell in pattern.finditer(doubled)):
            block, cells = doubled, list(pattern.finditer(doubled))
    # A program that quotes cells leaves no quote outside them.
    loose = sum(cell.lastindex == 3 or is_unclosed(cell) for cell in cells)
    if 2 * loose > len(cells) and separator not in b",;":
        return Run(block, quoted=False), len(block)

    parts: list[bytes] = []
    place, row_start = 0, (0, 0, 0)
    for cell in cells:
        if end := _line_end(block, place, cell.start()):
            row_start = len(parts), place, end
        if cell.lastindex == 2 or is_unclosed(cell):
            n_parts, place, end = row_start
            return Run(b"".join([*parts[:n_parts], block[place:end]]), True, is_unclosed(cell)), end
        parts += block[place : cell.start()], cell[1] or b'"%b"' % cell[3].replace(b'"', b'""')
        place = cell.end()
    return Run(b"".join([*parts, block[place:]])), len(block)
