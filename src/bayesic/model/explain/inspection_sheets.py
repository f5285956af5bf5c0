"""An inspection as tables, cut down to what a person can read."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesic.display import counted, listing, short
from bayesic.model import labels
from bayesic.model.explain import terms
from bayesic.model.explain.columns import ColumnSummary
from bayesic.model.explain.sheets import Sheet, number
from bayesic.model.explain.telling import Telling
from bayesic.model.tuning import FEWEST_ROWS

if TYPE_CHECKING:
    from bayesic.model.explain.inspection import Inspection

# Lists of classes and of columns may be this many times as long as `top`.
_LONGER = 3
_SIDE_BY_SIDE = 4
_RETUNE = "Call tune, or merge with --tune, on a sample of the learned rows."
_TUNING = {
    "tuned": "Tuned on left-out rows: each column's evidence is weighted as shown below.",
    "textbook": "Not tuned: this is the textbook model.",
    "tiny": f"Not tuned: with under {FEWEST_ROWS} rows, it scores by the textbook.",
    "untuned": f"Not tuned, so its probabilities are rough and its weights the usual. {_RETUNE}",
    "stale": f"Much changed since it was tuned, so its probabilities may be rough. {_RETUNE}",
}


def sheets_of(inspection: Inspection, top: int) -> Iterator[Sheet]:
    most = _LONGER * top or None
    classes = np.sort(np.argsort(-inspection.class_counts, kind="stable")[:most]).tolist()
    names = [short(name, 40) for name in labels.spelled(inspection.classes)]
    yield _classes(inspection, classes, names)
    if inspection.settings.get("refine"):
        yield Sheet("Refinement", notes=list(_refinement(inspection.refinement, most)))
    columns = list(inspection.columns.values())
    shown = sorted(columns, key=lambda column: -column.importance)[:most]
    if len(columns) > 1:
        rows = [[short(c.name, 40), c.kind, f"{c.importance:.1%}"] for c in shown]
        if rest := len(columns) - len(shown):
            left = sum(c.importance for c in columns) - sum(c.importance for c in shown)
            rows.append([f"{rest:,} more", "", f"{left:z.1%}"])
        yield Sheet("Columns", [["column", "kind", "importance"], *rows], right=[2])
    for column in shown:
        if column.kind != "ignore":
            yield _column(column, inspection, classes, names, top)


def _classes(inspection: Inspection, classes: list[int], names: list[str]) -> Sheet:
    counts, priors, bias = inspection.class_counts, inspection.priors, inspection.bias
    rows = [["class", "rows", "prior", "" if bias is None else "bias"]]
    for c in classes:
        shift = "" if bias is None else f"{bias[c]:+z.3f}"
        rows.append([names[c], number(counts[c]), number(priors[c]), shift])
    if rest := len(names) - len(classes):
        sums = (number(np.delete(values, classes).sum()) for values in (counts, priors))
        rows.append([f"{rest:,} smaller", *sums, ""])
    notes = [_TUNING[inspection.tuning]]
    if inspection.settings:
        given = (f"{name}={short(value)}" for name, value in inspection.settings.items())
        notes.append(f"Settings: {', '.join(given)}")
    title = f"{counted(inspection.n_rows, 'row')} of {counted(len(names), 'class', 'classes')}"
    return Sheet(title, rows, notes, right=[1, 2, 3])


def _refinement(fitted: dict[str, Any] | None, most: int | None) -> Iterator[str]:
    if fitted is None:
        yield "None was kept, since it did not help on held-out rows."
        return
    gain, rows = number(fitted["held_out_gain"], 3), counted(fitted["rows"], "row")
    yield f"Fitted on {rows}. On held-out ones it lowered the log loss by {gain}."
    lists = {
        "Features weighted": [f"{n:,} of {name}" for name, n in fitted["features"].items()],
        "Columns weighted": fitted["columns"],
        "Joint columns": [" & ".join(pair) for pair in fitted["pairs"]],
    }
    yield from (f"{what}: {listing(names, most)}" for what, names in lists.items() if names)


def _column(
    column: ColumnSummary, inspection: Inspection, classes: list[int], names: list[str], top: int
) -> Sheet:
    noun = "bin" if column.kind == "binned" else "feature" if column.words else "value"
    title = f"{short(column.name)}: {column.kind}" + f", {counted(column.size, noun)}" * (
        column.size > 0
    )
    weights = ", ".join(f"{name} {number(weight, 3)}" for name, weight in column.tuning.items())
    notes = [f"Tuning: {weights}"] if weights else []
    if column.parameters:
        rows = [
            [names[c], *(_parameter(column, key, c) for key in column.parameters)] for c in classes
        ]
        rows.insert(0, ["class", *column.parameters])
    elif column.words:
        return _words(
            column,
            title,
            notes,
            inspection.classes[classes].tolist(),
            [names[c] for c in classes],
            top,
        )
    else:
        largest = np.sort(np.argsort(-inspection.class_counts, kind="stable")[: 6 if top else None])
        values, counts, shares, _ = column.tables(top or None)
        rows = [["count, P(· | class)", *(short(names[c], 20) for c in largest)]]
        for value, count, share in zip(values, counts, shares, strict=True):
            cells = (f"{number(count[c])}  {share[c]:.3f}" for c in largest)
            rows.append([short(value, 44) or "(missing)", *cells])
        if noun == "value" and (rest := column.size - len(values)):
            notes.append(f"Not shown: {counted(rest, 'rarer value')}.")
        if rest := len(names) - len(largest):
            notes.append(f"Not shown: {counted(rest, 'smaller class', 'smaller classes')}.")
    return Sheet(title, rows, notes, right=range(1, len(rows[0])))


def _parameter(column: ColumnSummary, name: str, c: int) -> str:
    value = float(column.parameters[name][c])
    if column.is_date and name in ("mean", "centre"):
        return str(terms.date_of(value))
    if column.is_date and name in ("deviation", "scale"):
        return f"{number(value / 86400)} days"
    return number(value)


def _words(
    column: ColumnSummary,
    title: str,
    notes: list[str],
    classes: list[Any],
    names: list[str],
    top: int,
) -> Sheet:
    """A few classes side by side, with each word's lift; or many, a line each."""
    lists = [
        [found[label][: top or None] for label in classes]
        for found in (column.words, column.pairs)
        if any(found.values())
    ]
    if not lists:
        return Sheet(title, notes=["No word seen twice marks a class.", *notes])
    if len(classes) > _SIDE_BY_SIDE:
        rows = [["class", "most telling first"]]
        for name, *found in zip(names, *lists, strict=True):
            for heading, words in zip((name, ""), found, strict=False):
                rows.append([heading, " · ".join(_word(word)[0] for word in words)])
        return Sheet(title, rows, notes)
    rows = [[cell for name in names for cell in (name, "lift")]]
    for by_class in lists:
        rows += [[""]] * (len(rows) > 1)
        rows += [[cell for word in line for cell in _word(word)] for line in zip_longest(*by_class)]
    return Sheet(title, rows, notes, right=range(1, len(rows[0]), 2))


def _word(word: Telling | None) -> tuple[str, str]:
    return (short(word.word, 24), f"{word.lift:.1f}") if word else ("", "")
