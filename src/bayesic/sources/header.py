"""Which row names the columns, and what they are called if none does."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bayesic.messages import BayesicError
from bayesic.sources import dates
from bayesic.sources.cells import PROSE
from bayesic.sources.column_types import is_prose
from bayesic.sources.numerals import MISSING
from bayesic.sources.raw import Job, fold, fold_name, listed, quoted

TopRows = list[list[str]]

_TITLE_ROWS = 30
_FIGURE = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d[-\d.,'’/:\s]{0,40}(?:[eE][-+]?\d+)?[%$€£)]?")
# Two words, or a run of a script without spaces: Thai and Lao, or kana and Han.
_PHRASE = re.compile(r"\S\s+\S|[\u0e00-\u0eff]{9}|[\u3040-\u9fff]{4}")
_TAGS, _WORDS, _RECURRING_PHRASES, _PHRASES = range(4)


@dataclass(frozen=True)
class Heading:
    skip: int  # rows above the data
    names: dict[int, str]  # by position; empty columns have none
    header: Sequence[str]
    label: str | None
    ends_in_prose: bool


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    if len(cell) > 50 or not re.search(r"\d", cell):
        return False
    return bool(_FIGURE.fullmatch(cell)) or dates.seconds(cell, dates.DAY_FIRST) > -1e18


def holds_classes(cells: Sequence[str], job: Job) -> bool:
    classes = {fold(label) for label in job.request.classes}
    return 2 * sum(fold(cell[:200]) in classes for cell in cells) > len(cells)


def find_heading(name: str, sample: TopRows, job: Job) -> Heading:
    top, headed = _find_top(sample, job)
    if above := sum(map(any, sample[:top])):
        job.notes.warn(f"{name}: skipped {above} row(s) of titles above the table.")
    skip, header = top + headed, sample[top] if headed else []
    body = [row for row in sample[skip:] if any(row)]
    if headed and body and all(re.fullmatch(r"[-:=]{3,}|", cell) for cell in body[0]):
        skip = sample.index(body.pop(0), skip) + 1  # the rule under a Markdown table's header
    if headed and len(body) > 2 and _is_units(body[0], body[1:]):
        skip = sample.index(body.pop(0), skip) + 1
        job.notes.warn(f"{name}, row {skip} holds units, not data, and was left out.")
    columns = [[row[i] for row in body if row[i]] for i in range(len(sample[0]))]
    if headed:
        names = _named(name, header, columns, len(body), job)
        is_pair = len(names) == 2 and not job.request.closed
        label = names[_likely_label(list(names), columns)] if is_pair else None
    else:
        names, label = _unnamed(name, columns, job)
    return Heading(skip, names, header, label, is_prose(columns[max(names)]) and len(names) > 1)


def _find_top(sample: TopRows, job: Job) -> tuple[int, bool]:
    """The table's first row, and whether it is a header."""
    told, known = job.options.header, job.known_names
    filled = [i for i, row in enumerate(sample) if any(row)]
    lower = [sample[i] for i in filled[len(filled) // 2 :]]
    used = [
        i
        for i, cells in enumerate(zip(*lower, strict=True))
        if 2 * sum(map(bool, cells)) > len(lower)
    ]

    def is_known(i: int) -> bool:
        # A label such as "target" is no name: it comes again further down.
        below = [row for row in sample[i + 1 :] if row != sample[i]]
        return any(
            len(cell) < 500
            and fold_name(cell) in known
            and sum(row[j] == cell for row in below) < 2
            for j, cell in enumerate(sample[i])
        )

    def score(i: int) -> float:
        return _header_score(sample[i], sample[i + 1 :])

    first = filled[0]
    if len(sample[0]) > 1 and told is not False:
        # An index column often has no name, so a full row need not fill the first.
        must = used[1:] if len(used) > 2 else used
        full = [i for i in filled[:_TITLE_ROWS] if all(sample[i][j] for j in must)]
        full = [i for i in full if sum(map(bool, sample[i])) >= min(2, len(used))]
        for i in filter(is_known, full):
            if i == first or (score(i) > 0 and not (is_known(first) and first in full)):
                return i, True
        if full and full[0] != first and score(full[0]) >= 0.5 * max(1, len(used) / 2):
            return full[0], True
    if len(used) > 1:
        for first, following in zip(filled, [*filled[1:], None], strict=True):
            cells = [cell for cell in sample[first] if cell]
            apart = len(used) > 2 or following != first + 1 or cells[0].startswith(("#", "```"))
            if len(cells) > 1 or not sample[first][used[0]] or not apart or is_known(first):
                break
            if is_figure(cells[0]) or following is None:
                break
    if told is not None:
        return first, told
    if is_known(first):
        return first, True
    evidence = score(first)
    return first, evidence > 0 or (evidence == 0 and not job.request.closed and len(used) > 1)


def _header_score(row: Sequence[str], below: TopRows) -> float:
    """Positive if the cells of `row` differ in kind from those under them, negative if alike."""
    years = [int(cell) for cell in row if re.fullmatch("[0-9]{1,4}", cell)]
    numbered = len(years) > 2 and years == list(range(years[0], years[0] + len(years)))
    score = 0.0
    for i, cell in enumerate(row):
        if fold(cell[:20]) in MISSING:
            continue
        column = [r[i] for r in below if r[i] and r[i][:20].lower() not in MISSING]
        counts = Counter(map(str.casefold, column))
        if column and sum(map(is_figure, column[:30])) >= 0.8 * len(column[:30]):
            if not is_figure(cell):
                score += 2
            else:
                score += 1 if numbered and cell not in counts else -1
        elif cell.casefold() in counts or is_figure(cell):
            score -= 1
        elif is_prose(column) or not column:
            usual = statistics.median(map(len, column or [""]))
            if is_prose([cell]) and 3 * len(cell) > usual:
                score -= 1
            elif column and re.fullmatch(r"[^\W\d][\w.-]{0,30}", cell) and 2 * len(cell) < usual:
                score += 0.5
        else:
            # Good-Turing: the chance that a cell of this column repeats one already seen.
            score += 1 - sum(n == 1 for n in counts.values()) / len(column)
    return score


def _is_units(row: Sequence[str], below: TopRows) -> bool:
    """Whether a row holds only short words, all over columns of numbers."""
    filled = [i for i, cell in enumerate(row) if cell]
    if all(row[i].lower() in MISSING for i in filled) or len(filled) == len(row) == 1:
        return False
    return all(
        len(row[i]) < 12
        and not re.search(r"^\W*\d|^[+-]?inf", row[i], re.IGNORECASE)
        and any(r[i] for r in below[:20])
        and all(is_figure(r[i]) for r in below[:20] if r[i])
        for i in filled
    )


def _generated(position: int) -> str:
    return f"column_{position + 1}"


def _named(
    name: str, header: Sequence[str], columns: TopRows, n_rows: int, job: Job
) -> dict[int, str]:
    cells = [" ".join(cell.split()) for cell in header]
    cells[0] = cells[0].removeprefix("# ")
    last = max(i for i, cell in enumerate(cells) if cell)
    # R writes no name, and no place for one, over its first column of row numbers.
    counts_rows = n_rows > 1 and columns[0] == [str(i + 1) for i in range(n_rows)]
    if counts_rows and all(cells[:-1]) and not cells[-1] and len(columns[-1]) == n_rows:
        cells, last = ["", *cells[:-1]], last + 1
    names: dict[int, str] = {}
    seen: Counter[str] = Counter()
    for i, cell in enumerate(cells):
        # After a text, a column without a name is the rest of that text.
        stray = i > last and (2 * len(columns[i]) <= n_rows or is_prose(columns[last]))
        if cell or (columns[i] and not stray):
            names[i] = cell = cell or _generated(i)
            while seen[names[i]]:
                seen[cell] += 1
                names[i] = f"{cell}_{seen[cell]}"
            if names[i] != cell:
                job.notes.warn(f"{name}: a second column {quoted(cell)} is now {quoted(names[i])}.")
            seen[names[i]] += 1
    # A model that never saw names has none to match these with.
    nameless = all(re.fullmatch(r"column_\d+", column) for column in job.request.types)
    if job.request.closed and nameless and not set(job.needed) <= set(names.values()):
        kept = {i: column for i, column in names.items() if column in job.request.keep}
        return _by_position(name, [i for i in names if i not in kept], columns, job)[0] | kept
    return names


def _unnamed(name: str, columns: TopRows, job: Job) -> tuple[dict[int, str], str | None]:
    filled = [i for i, cells in enumerate(columns) if cells] or [0]
    places = list(range(filled[0], filled[-1] + 1))
    if job.request.closed:
        # Columns at either edge may be empty in this file and still be the model's.
        wide = len(places) < len(job.request.types) <= len(columns)
        return _by_position(name, list(range(len(columns))) if wide else places, columns, job)
    if len(places) == 1:
        return {places[0]: "text" if is_prose(columns[places[0]]) else _generated(0)}, None
    job.notes.info(f"{name} has no header, so its columns are column_1 to column_{len(places)}.")
    names = {place: _generated(i) for i, place in enumerate(places)}
    return names, names[_likely_label(places, columns)]


def _likely_label(places: Sequence[int], columns: TopRows) -> int:
    first, last = columns[places[0]], columns[places[-1]]
    return places[0] if is_prose(last) and len(set(first)) < len(set(last)) else places[-1]


def _text_likeness(cells: Sequence[str], free: bool, job: Job) -> int:
    """How much a column looks like texts, and not like labels or ids."""
    if holds_classes(cells, job) or (free and all(map(is_figure, cells))):
        return _TAGS
    if 4 * sum(bool(_PHRASE.search(c[:200])) and not is_figure(c) for c in cells) <= len(cells):
        return _WORDS
    if 2 * len(set(cells)) > len(cells):
        return _PHRASES
    return _RECURRING_PHRASES if free else _WORDS


def _by_position(
    name: str, places: list[int], columns: TopRows, job: Job
) -> tuple[dict[int, str], str | None]:
    """Give a model's names to columns that have none, with or without a label among them."""
    request, text = job.request, job.sole_text
    # The training data may show that the one column is free text, and not perhaps a category.
    free = bool(
        text and (request.types[text].cells == "text" or request.types[text].spelling == PROSE)
    )
    text = text if free or not request.optional else None
    likeness = {i: _text_likeness(columns[i], free, job) if text else _WORDS for i in places}
    wordiest = max(likeness.values(), default=_WORDS)

    def has_the_text(found: dict[int, str]) -> bool:
        return all(likeness[i] == wordiest for i in found if found[i] == text)

    for names in (list(request.types), job.needed):
        if len(places) == len(names) and not request.labelled:
            if has_the_text(found := dict(zip(places, names, strict=True))):
                return found, None
            if any(request.types[ignored].cells == "text" for ignored in request.optional):
                break  # the wordier column may be one that the model ignores
        elif len(places) == len(names) + 1:
            gaps = [p for i, p in enumerate(places) if _generated(i) not in request.types]
            usual = gaps[0] if len(gaps) == 1 else _likely_label(places, columns)
            spare = [i for i in places if not free or likeness[i] < wordiest] or places
            at = max(places, key=lambda i: (holds_classes(columns[i], job), i in spare, i == usual))
            label = request.label or "label"
            label += "_" * (label in names)
            found = dict(zip([place for place in places if place != at], names, strict=True))
            # Phrases can be labels only beside sentences. Otherwise either column may be the text.
            prose = [i for i in places if is_prose(columns[i])]
            if has_the_text(found) and (likeness[at] < _PHRASES or (prose and at not in prose)):
                return found | {at: label}, label
    raise BayesicError(
        f"{name} has {len(places)} column(s) and no header that names the model's: "
        f"{listed(list(request.types))}{', and a label' * request.labelled}. "
        "Add a header row, or give --separator if the columns were not told apart"
        f"{' (none, for one text a line)' * bool(text)}."
    )
