"""From tables of cells as written to what a model asked for: names, types and labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from bayesic.messages import BayesicError
from bayesic.sources.ahead import one_ahead, put_back
from bayesic.sources.cells import MARKED_NA, as_written, convert
from bayesic.sources.column_types import settle
from bayesic.sources.contract import CLOCK, Chunk, ColumnType, Reading
from bayesic.sources.labels import LabelCleaner
from bayesic.sources.raw import LABEL_NAMES, Job, RawRows, RawTable, listed, match, quoted

Opener = Callable[[], RawTable]


@dataclass(frozen=True)
class _Part:
    """One file, ready to be read."""

    rows: Iterator[RawRows]
    # This file's name for each column, and how it spells each. Empty columns may have no type.
    names: Mapping[str, str]
    types: Mapping[str, ColumnType]
    label: str | None


def read_tables(openers: Sequence[Opener], job: Job) -> Reading:
    """One pass over several tables as one. The first gives the columns."""
    request, table = job.request, openers[0]()
    label, guessed = _choose_label(table, job) if request.labelled else (None, False)
    wanted: dict[str, ColumnType | None]
    if request.closed:
        wanted = {n: None if n in request.unsettled else request.types[n] for n in job.needed}
    else:
        forced = {actual: name for name, actual in _find(job.needed, table).items()}
        forced |= {actual: name for name, actual in match(request.types, table.names).items()}
        wanted = {
            forced.get(name, name): request.types.get(forced.get(name, name))
            or (ColumnType("text") if name in table.texts else None)
            for name in table.names
            if name != label and name not in table.extras
        }
        if not wanted:
            raise BayesicError(
                f"{table.name} has only the column {listed(table.names)}, and labels need another "
                "to be learned from. If it has more, give --separator."
            )
    first = _prepare(table, openers[0], wanted, label, job)
    wanted = {name: kind or first.types.get(name) for name, kind in wanted.items()}
    # A column that was only asked to be numbers may have turned out to be times.
    wanted |= {name: kind for name, kind in first.types.items() if kind == CLOCK}
    for opener in openers[1:]:
        if not all(wanted.values()):
            later = _prepare(opener(), opener, wanted, label, job)
            wanted = {name: kind or later.types.get(name) for name, kind in wanted.items()}
    types = {name: kind or ColumnType("string", MARKED_NA) for name, kind in wanted.items()}
    labels = LabelCleaner(label, request.classes, guessed, job.notes) if label else None

    def chunks() -> Iterator[Chunk]:
        others = (_prepare(opener(), opener, types, label, job) for opener in openers[1:])
        for i, part in enumerate(chain([first], others)):
            for rows in part.rows:
                if rows.n_rows:
                    done = None if rows.done is None else (i + rows.done) / len(openers)
                    yield _chunk(replace(rows, done=done), part, types, labels, job)

    return Reading(types, label, one_ahead(chunks()))


def _choose_label(table: RawTable, job: Job) -> tuple[str, bool]:
    """The label column, and whether that is a guess."""
    if table.label and table.label in table.extras:
        return table.label, False
    if name := job.request.label:
        return _find([name], table)[name], False
    inputs = set(match(job.request.types, table.names).values()) if job.request.closed else set()
    free = [name for name in table.names if name not in inputs and name not in table.extras]
    if not free:
        raise BayesicError(f"{table.name} has no column of labels, only {listed(table.names)}.")
    named = next(iter(match(LABEL_NAMES, free).values()), None)
    label = named or table.label or free[-1]
    job.notes.info(f"Taking column {quoted(label)} as the label; --label picks another.")
    return label, named is None


def _find(wanted: Sequence[str], table: RawTable) -> dict[str, str]:
    found = match(wanted, table.names)
    if absent := [name for name in wanted if name not in found]:
        raise BayesicError(
            f"{table.name} has no column {listed(absent)}. Its columns are {listed(table.names)}."
        )
    return found


def _prepare(
    table: RawTable,
    reopen: Opener,
    wanted: Mapping[str, ColumnType | None],
    label: str | None,
    job: Job,
) -> _Part:
    if label:
        label = table.label if table.label in table.extras else _find([label], table)[label]
    names = _find(list(wanted), table) | _find(job.request.keep, table)
    used = {*names.values(), *table.extras, label}
    if not job.request.closed and (unused := [name for name in table.names if name not in used]):
        job.notes.warn(f"{table.name}: left out {listed(unused)}, which the first file lacks.")
    head = next(table.rows, None)

    def batches() -> Iterator[RawRows]:
        if head:
            yield head
        # Looking further ahead takes a pass of its own, so that memory stays bounded.
        if head and head.done != 1:
            yield from islice(reopen().rows, 1, None)

    settled = settle(batches(), {names[n]: t for n, t in wanted.items()}, job, table.separator)
    types = {name: settled[names[name]] for name in wanted if names[name] in settled}
    return _Part(put_back(head, table.rows) if head else table.rows, names, types, label)


def _chunk(
    rows: RawRows,
    part: _Part,
    types: Mapping[str, ColumnType],
    labels: LabelCleaner | None,
    job: Job,
) -> Chunk:
    columns = {
        name: convert(rows.column(part.names[name]), part.types.get(name, kind), name, rows.where)
        for name, kind in types.items()
    }
    kept = {name: as_written(rows.column(part.names[name])) for name in job.request.keep}
    clean = labels.clean(rows.column(part.label)) if labels and part.label else None
    return Chunk(columns, rows.n_rows, rows.where, clean, kept, rows.done)
