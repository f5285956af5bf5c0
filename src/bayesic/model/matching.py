"""Find a model's columns among those of a frame in memory, and read them with its types."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bayesic.messages import BayesicError
from bayesic.model.schema import Column, Schema
from bayesic.sources.frames import Frame, arrow_cells
from bayesic.sources.raw import listed, match
from bayesic.sources.table import Cells, Table, as_strings


def table_for(rows: Frame, schema: Schema) -> Table:
    if rows.matrix is not None and rows.width == schema.width:
        in_order = rows.names is None or not schema.named or rows.names == schema.names
        if in_order and schema.all_numbers:
            return Table(rows.n_rows, matrix=rows.matrix)
    if not rows.n_rows:
        return Table(0)
    places = _places(rows, schema)
    if schema.sparse_width:
        counts = [conform(rows.cells(i)[0], schema.columns[0]) for i in range(rows.width)]
        return Table(rows.n_rows, matrix=np.column_stack(counts))
    columns: list[Cells] = [None] * schema.width
    for position, place in zip(schema.used, places, strict=True):
        cells = [None] * rows.n_rows if place is None else rows.cells(place)[0]
        columns[position] = conform(cells, schema.columns[position])
    return Table(rows.n_rows, columns)


def _places(rows: Frame, schema: Schema) -> Sequence[int | None]:
    """Where each column in use is: by name if both sides have names, else by position."""
    if schema.named and rows.names is not None:
        wanted = [schema.names[position] for position in schema.used]
        found, index = match(wanted, rows.names), {n: i for i, n in enumerate(rows.names)}
        lacking = [name for name in wanted if name not in found]
        # A dict may leave cells out, but a key that is new beside one that is absent is a typo.
        strangers = set(rows.names) - set(found.values()) - {*schema.names, schema.label}
        if lacking and (not rows.ragged or (strangers and _typo(lacking, strangers, found))):
            raise BayesicError(
                f"X lacks the model's column {listed(lacking)}. It has {listed(rows.names)}."
            )
        return [index[found[name]] if name in found else None for name in wanted]
    if rows.width == schema.width:
        return schema.used
    if rows.width == len(schema.used) and not schema.sparse_width:
        return range(rows.width)
    if schema.one_text and rows.names is not None and "text" in rows.names:
        return [rows.names.index("text")]
    raise BayesicError(
        f"X has {rows.width} features, but NaiveBayes is expecting {schema.width} features as "
        "input. Pass the columns that it learned from."
    )


def _typo(lacking: list[str], strangers: set[str], found: dict[str, str]) -> bool:
    from difflib import get_close_matches

    return not found or any(get_close_matches(name, strangers, 1, 0.8) for name in lacking)


def conform(cells: Cells, column: Column) -> Cells:
    """Parse strings that stand where numbers or dates belong, and give codes their zeros back."""
    if hasattr(getattr(cells, "type", None), "value_type") and not column.is_text:
        raise BayesicError(
            f"Column {column.name!r} holds lists, but is {column.kind}. Give one value a cell."
        )
    codes = column.type.cells == "string" and column.type.spelling.startswith("0")  # such as 02134
    if not codes and (isinstance(cells, np.ndarray) or column.type.cells in ("string", "text")):
        return cells
    from bayesic.sources.column_types import parse_strings

    return arrow_cells(parse_strings(as_strings(cells), column.type, column.name)[0])[0]
