"""The label column: which it is, and which of its spellings are one class."""

import re
import unicodedata
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from bayesic.messages import BayesicError, log
from bayesic.sources import limits
from bayesic.sources.arrow import strings
from bayesic.sources.cells import as_written
from bayesic.sources.numerals import MISSING, SHEET_ERRORS, SPACES
from bayesic.sources.raw import Notes, fold, quoted


def check_labels(n_classes: int, n_rows: int, name: str | None = None) -> None:
    """Refuse too many classes, and warn of labels that are nearly all different."""
    subject = f"Column {quoted(name)} has" if name else "The labels have"
    if n_classes > limits.MAX_CLASSES:
        raise BayesicError(
            f"{subject} more than {limits.MAX_CLASSES:,} different values, which is the limit "
            "on classes. Is it the right column? Name the labels' column with --label."
        )
    if _nearly_distinct(n_classes, n_rows):
        log.warning("%s", _wrong_column(subject, n_classes, n_rows))


def _nearly_distinct(n_classes: int, n_rows: int) -> bool:
    return n_rows >= 20 and n_classes > 0.9 * n_rows


def _wrong_column(subject: str, n_classes: int, n_rows: int) -> str:
    return (
        f"{subject} {n_classes:,} different values in {n_rows:,} rows, so it is probably the "
        "wrong column for labels. Name the right one with --label."
    )


def _tidy(label: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFC", label.strip(SPACES)))


def _key(label: str) -> str:
    key = fold(unicodedata.normalize("NFKC", _tidy(label)))
    return key[:-1] if re.search(r"\w\.$", key) else key


def respelled(labels: Sequence[str], known: Sequence[str], notes: Notes) -> list[str | None]:
    """Labels as a pass over a file would spell them after the `known` classes."""
    return list(LabelCleaner("", known, False, notes).clean(strings(labels)).to_pylist())


class LabelCleaner:
    """Gives each class one spelling, through all the chunks of a pass."""

    def __init__(self, name: str, classes: Sequence[str], guessed: bool, notes: Notes) -> None:
        self.name, self.guessed, self.notes = name, guessed, notes
        self.by_key = {_key(label): label for label in reversed(classes)}
        self.spelling: dict[str, str | None] = {label: label for label in classes}
        self.checked = bool(classes)

    def clean(self, cells: pa.Array) -> pa.Array:
        cells = as_written(cells)
        counted = pc.value_counts(cells)
        distinct = counted.field("values")
        written, counts = distinct.to_pylist(), counted.field("counts").to_pylist()
        self._check(len(written), len(cells) - cells.null_count)
        commonest = sorted(zip(written, counts, strict=True), key=lambda pair: -pair[1])
        new = [label for label, _ in commonest if label is not None and label not in self.spelling]
        missing = self._missing([*self.by_key, *map(_key, new)]) if new else set()
        for label in new:
            self.spelling[label] = None if _key(label) in missing else self._class_of(label)
        check_labels(len(self.by_key), 0, self.name)
        clean = [self.spelling.get(label) for label in written]
        return cells if clean == written else strings(clean).take(pc.index_in(cells, distinct))

    def _check(self, n_classes: int, n_rows: int) -> None:
        if self.checked:
            return
        self.checked = True
        if _nearly_distinct(n_classes, n_rows) and (
            self.guessed or n_classes <= limits.MAX_CLASSES
        ):
            message = _wrong_column(f"Column {quoted(self.name)} has", n_classes, n_rows)
            if self.guessed:
                raise BayesicError(message)
            self.notes.warn(message)
        check_labels(n_classes, 0, self.name)

    def _missing(self, keys: list[str]) -> set[str]:
        """NA and None can be classes among words, and ? among other punctuation."""
        others = [key for key in keys if key not in MISSING]
        if others and all(re.fullmatch(r"[+-]?[\d.]*\d", key) for key in others):
            return set(MISSING) - {"none"} - set(self.by_key)
        question = ["?"] if all(re.search(r"\w", key) for key in others) else []
        return {"", *question, *SHEET_ERRORS} - set(self.by_key)

    def _class_of(self, label: str) -> str:
        tidy = _tidy(label)
        chosen = self.spelling.get(tidy) or self.by_key.setdefault(_key(label), tidy)
        # Spaces around every cell of a file are not worth a note; two spellings of a class are.
        if _tidy(chosen) != tidy or (chosen in self.spelling and label.strip(SPACES) != label):
            self.notes.warn(f"The label {quoted(label)} was read as {quoted(chosen)}.")
        return chosen
