"""Standard output: results as a table, CSV or JSON."""

import json
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from bayesic.cli.options import Format
from bayesic.display import UNSAFE, aligned, safe, short


def chosen(format: Format | None, in_a_pipe: Format = Format.csv) -> Format:
    """The format that was asked for, or else the one that suits where the output goes."""
    return format or (Format.table if sys.stdout.isatty() else in_a_pipe)


def write_lines(lines: Iterable[str]) -> None:
    """Write text for a person to read. Control characters in a line are spelled out."""
    sys.stdout.writelines(f"{safe(line)}\n" for line in lines)


def write_result(result: Any, format: Format | None) -> None:
    """Write something that has `to_dict` and `to_text`, as one JSON document or as tables."""
    if format == Format.json:
        sys.stdout.write(to_json(result.to_dict(), indent=2) + "\n")
    else:
        write_lines(result.to_text().split("\n"))


def with_kept(keep: Sequence[str], names: Sequence[str]) -> list[str]:
    """A header that starts with the columns carried over, renamed where they would clash."""
    return [*(f"input_{name}" if name in names else name for name in keep), *names]


def to_json(value: Any, indent: int | None = None) -> str:
    """Plain data as strict JSON that is safe to show."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent)
    return UNSAFE.sub(lambda c: "\n" if c[0] == "\n" else f"\\u{ord(c[0]):04x}", text)


def write_rows(names: Sequence[str], rows: Iterable[Sequence[Any]], format: Format | None) -> None:
    """Write rows of strings, numbers and None, as they come."""
    remaining = iter(rows)
    batches = iter(lambda: list(zip(*islice(remaining, 10_000), strict=True)), [])
    write_columns(names, batches, format)


def write_columns(
    names: Sequence[str], batches: Iterable[Sequence[Any]], format: Format | None
) -> None:
    """Write rows that come as batches of columns: Arrow arrays, NumPy arrays or sequences.

    Nothing is written before the first batch is ready, so an early error leaves no output.
    """
    from bayesic.cli import encoding

    format = chosen(format)
    if format == Format.table:
        _write_table(names, batches)
        return
    sys.stdout.flush()
    encode = encoding.as_json if format == Format.json else encoding.as_csv
    for part in encode(names, batches):
        sys.stdout.buffer.write(part)
        sys.stdout.buffer.flush()


def _write_table(names: Sequence[str], batches: Iterable[Sequence[Any]]) -> None:
    header, widths = [[short(name) for name in names]], [0]
    for batch in batches:
        columns = [c.tolist() if hasattr(c, "tolist") else c for c in batch]
        numbers = {i for i, column in enumerate(columns) if any(map(_is_number, column[:100]))}
        rows = zip(*(map(_shown, column) for column in columns), strict=True)
        write_lines(aligned([*header, *rows], numbers, widths))
        header = []
    write_lines(aligned(header))


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _shown(cell: Any) -> str:
    if cell is None or cell != cell:
        return ""
    return f"{cell:.4f}" if isinstance(cell, float) else short(cell)
