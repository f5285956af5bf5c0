"""Decide each column's kind from some of its cells. Labels play no part."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayesic.messages import BayesicError, log
from bayesic.model.matching import conform
from bayesic.model.schema import SURE_OF_KINDS, Column, Schema
from bayesic.model.settings import NUMBER_KINDS, TEXT_KINDS, Settings
from bayesic.sources.cells import PROSE
from bayesic.sources.contract import ColumnType
from bayesic.sources.frames import CATEGORIES, NUMBER, STRING, TEXT, Frame, arrow_cells
from bayesic.sources.raw import listed, match
from bayesic.sources.table import Cells, Table, converted
from bayesic.text.strings import Strings
from bayesic.text.vocabulary import Vocabulary

_PROBED_ROWS = 500
_FEWEST_IDS = 4
_FIGURE = re.compile(r"\s*[-+]?\.?\d")
_ID_NAME = re.compile(r"(?i:(^|[ _.-])id)$|[a-z]I[dD]$")
# Thai, Lao, Myanmar, Khmer, kana and Han, where about two characters make a word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def chosen_kinds(settings: Settings, names: Sequence[str]) -> list[str | None]:
    """The kind that the user gave each column, by its name or its position."""
    if not isinstance(settings.columns, dict):
        return [settings.columns] * len(names)
    kinds: list[str | None] = [None] * len(names)
    found, index = match(settings.columns, names), {name: i for i, name in enumerate(names)}
    for name, kind in settings.columns.items():
        numbered = name.isdigit() and int(name) < len(names)
        if name in found:
            kinds[index[found[name]]] = kind
        else:
            kinds[int(name) if numbered else position(name, names)] = kind
    return kinds


def position(name: str, names: Sequence[str]) -> int:
    found = match([name], names)
    if not found:
        raise BayesicError(f"There is no column {name!r}. The columns are {listed(names)}.")
    return names.index(found[name])


def type_for(kind: str | None) -> ColumnType | None:
    """How a file's column must be read to be of this kind, if the kind says."""
    if kind in NUMBER_KINDS:
        return NUMBER
    return {"categorical": ColumnType("string", "?"), "ignore": TEXT}.get(kind or "")


def infer_schema(rows: Frame, label: str | None, settings: Settings) -> tuple[Schema, Table]:
    """The schema of a frame in memory, and the frame as a table of that schema."""
    if not rows.width:
        raise BayesicError(
            f"X has 0 feature(s) (shape=({rows.n_rows}, 0)) while a minimum of 1 is required."
        )
    table = Table(rows.n_rows, matrix=rows.matrix)
    # A sparse matrix is counts, unless the user says otherwise.
    if table.sparse and (kind := settings.columns or "multinomial") in TEXT_KINDS:
        counts = Column("counts", NUMBER, kind, bool(settings.columns))
        return Schema((counts,), False, None, rows.width), table
    names = rows.names or (["text"] if rows.texts else [f"x{i}" for i in range(rows.width)])
    if len(set(names)) < len(names):
        twice = next(name for name, times in Counter(names).items() if times > 1)
        raise BayesicError(f"X has two columns named {twice!r}. Rename or drop one.")
    types = [NUMBER] * rows.width
    if rows.matrix is None:
        kinds = enumerate(chosen_kinds(settings, names))
        read = [_read(rows, index, names[index], kind) for index, kind in kinds]
        table, types = Table(rows.n_rows, [cells for cells, _ in read]), [kind for _, kind in read]
    columns = infer_columns(table, names, types, settings, rows.names is not None, from_file=False)
    if rows.matrix is None:
        pairs = zip(table.columns, columns, strict=True)
        table.columns = [None if c.kind == "ignore" else conform(cells, c) for cells, c in pairs]
    return Schema(columns, rows.names is not None, label), table


def _read(rows: Frame, index: int, name: str, kind: str | None) -> tuple[Cells, ColumnType]:
    """A column's cells. Numbers and dates that came as strings are read as a file's would be."""
    if kind == "ignore":
        return None, TEXT
    cells, found = rows.cells(index)
    if kind is None and found == STRING and not isinstance(cells, np.ndarray):
        some = cells[:: rows.n_rows // 100 + 1]
        some = some if isinstance(some, list) else some.to_pylist()
        if sum(bool(_FIGURE.match(str(cell))) for cell in set(some)) > 10:
            from bayesic.sources.column_types import parse_strings

            parsed, kind_found = parse_strings(converted(cells), None, name)
            if kind_found.cells in ("number", "date"):
                return arrow_cells(parsed)[0], kind_found
    return cells, found


def infer_columns(
    table: Table,
    names: Sequence[str],
    types: Sequence[ColumnType],
    settings: Settings,
    named: bool,
    from_file: bool,
    among_others: bool = False,
) -> tuple[Column, ...]:
    chosen = chosen_kinds(settings, names)
    text, number = _text_kind(settings), "binned" if settings.tuned else "gaussian"
    alone = not among_others and sum(kind != "ignore" for kind in chosen) == 1
    columns, ids = [], []
    for position, (name, cells, given) in enumerate(zip(names, types, chosen, strict=True)):
        kind, any_case, empty = given, False, False
        if cells.cells == "string" and kind in (None, "categorical"):
            declared = cells == CATEGORIES and not from_file
            values = [] if declared else _probe(table, position)
            # A file's reader looks further ahead for a column that starts empty.
            wordy = _is_text(values, alone) if values else cells.spelling == PROSE
            kind = kind or (text if wordy else "categorical")
            empty = not (given or values or declared) and _is_empty(table, position)
            any_case = from_file and kind == "categorical" and not _case_matters(values)
            if (
                named
                and not given
                and kind == "categorical"
                and _are_codes(values, table, position, name)
            ):
                ids.append(position)
        elif kind is None:
            kind = text if cells.cells == "text" else number
            if named and cells.cells == "number" and _counts_rows(table.cells(position), name):
                ids.append(position)
        if cells.cells in ("string", "text") and kind in NUMBER_KINDS:
            cells = NUMBER
        elif cells.cells == "string" and kind in TEXT_KINDS and not from_file:
            cells = TEXT
        columns.append(Column(name, cells, kind, given is not None, any_case, empty))
    if len(ids) < sum(kind != "ignore" for kind in chosen):
        for position in ids:
            log.warning(
                f"Column {names[position]!r} looks like an id, so it is ignored. "
                "To use it, give it a kind."
            )
            columns[position] = Column(names[position], types[position], "ignore")
    if all(column.kind == "ignore" for column in columns):
        raise BayesicError("No column is left to learn from. Give one besides the label.")
    return tuple(columns)


def widened(
    schema: Schema,
    rows: Frame,
    settings: Settings,
    few: Mapping[str, list[str]],
    types: Mapping[str, ColumnType] | None = None,
) -> Schema:
    """`schema`, with kinds for the columns that `rows` are the first to settle.

    Those are keys that no earlier dict had, columns with no values so far, and categories whose
    `few` values so far now turn out to be short texts. `types` are a file's, if the rows are.
    """
    known = match(rows.names or (), schema.names)
    columns = {column.name: column for column in schema.columns}
    unnamed = replace(settings, columns=None) if isinstance(settings.columns, dict) else settings
    for index, given in enumerate(rows.names or ()):
        name = known.get(given, given)
        if few.get(name) == [] if given in known else rows.ragged and name != schema.label:
            cells, kind = (
                (rows.cells(index)[0], types[name]) if types else _read(rows, index, name, None)
            )
            if not _is_empty(table := Table(rows.n_rows, [cells]), 0):
                (column,) = infer_columns(table, [name], [kind], unnamed, False, bool(types), True)
                columns[name] = replace(column, late=True)
        elif name in few:
            cells, kind = rows.cells(index)
            values = _probe(Table(rows.n_rows, [cells]), 0) if kind == STRING else []
            if values and _is_text(few[name] + values, len(schema.used) == 1):
                # A file's cells are cleaned as before, or the first rows could not be forgotten.
                columns[name] = Column(
                    name, columns[name].type if types else TEXT, _text_kind(settings)
                )
    changed = tuple(columns.values())
    return schema if changed == schema.columns else replace(schema, columns=changed)


def _text_kind(settings: Settings) -> str:
    return "presence" if settings.tuned else "multinomial"


def _is_empty(table: Table, position: int) -> bool:
    cells = table.cells(position)
    return bool(
        (cells != cells).all() if isinstance(cells, np.ndarray) else cells.null_count == len(cells)
    )


def _probe(table: Table, position: int) -> list[str]:
    """Strings from rows spread over the table, since files are often sorted."""
    step = table.n_rows // _PROBED_ROWS + 1
    cells = table.columns[position]
    if isinstance(cells, np.ndarray):
        return []
    if isinstance(cells, list):
        return [cell[:200] for cell in cells[::step] if isinstance(cell, str) and cell]
    strings = Strings.from_arrow(cells).take(np.arange(0, table.n_rows, step))
    short = strings._replace(ends=np.minimum(strings.ends, strings.starts + 200))
    distinct = Vocabulary()
    ids = distinct.ids(short.take(short.ends > short.starts), grow=True)
    return np.array(distinct.strings.decode(), object)[ids].tolist()  # type: ignore[no-any-return]


def _is_text(values: list[str], alone: bool) -> bool:
    distinct = set(values)
    joined = "\n".join(distinct)
    unspaced = 0 if joined.isascii() else len(_UNSPACED.findall(joined))
    words = max(len(joined.split()), unspaced / 2) / len(distinct)
    varied = len(distinct) > len(values) / 2
    if alone:  # a row or two show nothing, and as a text a category still counts
        return words > 1.2 or len(values) < _FEWEST_IDS or (varied and len(distinct) > 20)
    if len(values) == 1:
        return words > 1
    # Links and mail addresses have no spaces, but their parts recur.
    links = varied and sum("://" in v or "@" in v for v in distinct) > len(distinct) / 2
    if len(distinct) > 50:
        return links or words >= (1.5 if varied else 2.5)
    return links or words >= (2.5 if varied else 6)


def _case_matters(values: list[str]) -> bool:
    """Short codes that come in both cases, such as a to z and A to Z, are different codes."""
    distinct = set(values)
    collisions = len(distinct) - len({value.casefold() for value in distinct})
    return collisions >= 4 and max(map(len, distinct)) <= 2


def _are_codes(values: list[str], table: Table, position: int, name: str) -> bool:
    """Does each row have a one-word string of its own?"""
    if len(set(values)) < max(len(values), _FEWEST_IDS) or any(" " in v.strip() for v in values):
        return False
    # In a few rows, colours or countries all differ by chance.
    numbered = all(any(map(str.isdigit, value)) for value in values)
    if table.n_rows < SURE_OF_KINDS and not (numbered or _ID_NAME.search(name)):
        return False
    distinct = Vocabulary()
    distinct.ids(Strings.from_arrow(table.cells(position)), grow=True)
    return distinct.size == table.n_rows


def _counts_rows(cells: Cells, name: str) -> bool:
    """Do integers rise by one down the rows, or, in a column named as an id, all differ?"""
    named, start = bool(_ID_NAME.search(name)), cells[:2].tolist()
    if len(start) < 2 or (not named and abs(start[1] - start[0] - 1) > 0):  # most columns
        return False
    # A few cells may be missing, as in a row of units or of subtotals.
    rows = np.flatnonzero(cells == cells)
    ids = cells[rows]
    if len(ids) < max(_FEWEST_IDS, 0.9 * len(cells)) or (np.floor(ids) != ids).any():
        return False
    if named:
        return len(np.unique(ids)) == len(ids)
    steps = np.diff(ids.astype(np.float64))
    return bool(((steps == 1) | (steps == np.diff(rows))).all())
