"""Sources for paths and for typed-in values. Each format's reader is imported when needed."""

import codecs
import copy
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bayesic.messages import BayesicError
from bayesic.sources.arrow import strings
from bayesic.sources.contract import Reading, Request, Source
from bayesic.sources.folders import NEVER_DOCUMENTS, files_in, is_hidden, read_folder
from bayesic.sources.inputs import Input, explained, suffix_of
from bayesic.sources.mail.mailboxes import is_mail, is_maildir
from bayesic.sources.raw import Job, Notes, Options, RawRows, RawTable, listed, match, quoted
from bayesic.sources.reading import read_tables

_JSON = (".json", ".jsonl", ".ndjson")
_TABLES = (*NEVER_DOCUMENTS, *_JSON)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "none": ""}


class FileSource(Source):
    """Files, folders and feeds, read as one table."""

    def __init__(self, paths: Sequence[str], label: str | None, options: Options) -> None:
        if not paths:
            raise BayesicError("There is nothing to read: give at least one path.")
        self.label, self.options, self.notes = label, _checked(options), Notes()
        self.inputs = [Input(path) for path in paths]
        self.among_others = False

    def __repr__(self) -> str:
        return f"read({', '.join(repr(given.name) for given in self.inputs)})"

    def open(self, request: Request) -> Reading:
        request = replace(request, label=request.label or self.label)
        if mail := self._mail():
            return mail.open(request)
        job = Job(request, self.options, self.notes)
        openers = [partial(_open, part.inputs[0], job, part.among_others) for part in self.split()]
        return read_tables(openers, job)

    def split(self) -> list["FileSource"]:
        """A source for each file or folder of documents, which reads it as this one does."""
        inputs = [part for given in self.inputs for part in _parts(given)]
        parts = [copy.copy(self) for _ in inputs]
        for part, given in zip(parts, inputs, strict=True):
            part.inputs, part.among_others = [given], self.among_others or len(inputs) > 1
        return parts

    def _mail(self) -> Source | None:
        if any(given.is_url or given.suffix in _TABLES for given in self.inputs):
            return None
        if not all(is_mail(given.path) for given in self.inputs):
            return None
        from bayesic.sources.mail.source import MailSource

        return MailSource(self.inputs, self.notes)


class TypedSource(Source):
    """One row, typed in as names and values. The model's other columns are missing."""

    def __init__(self, values: Mapping[str, str], options: Options) -> None:
        self.values, self.options = dict(values), _checked(options)

    def open(self, request: Request) -> Reading:
        known = [*request.types, *request.keep] if request.closed else list(self.values)
        names = match(self.values, known)
        if unknown := [name for name in self.values if name not in names]:
            raise BayesicError(
                f"The model has no column {listed(unknown)}. Its columns are {listed(known)}."
            )
        columns = {names[name]: strings([value]) for name, value in self.values.items()}
        rows = RawRows(columns, 1, lambda row: "The values given", 1.0)
        job = Job(request, self.options, Notes())
        return read_tables([lambda: RawTable("The values given", known, iter([rows]))], job)


def words_in(path: str) -> list[str]:
    """A list of words, set apart by spaces, commas or line ends. A line may be a # comment."""
    blocks = Input(path).text(Job(Request(), Options(), Notes()))
    text = b"".join(block for block, _ in blocks).decode()
    return re.sub(r"(?m)^#[ \t].*|,", " ", text).split()


def would_read(paths: Sequence[str], file: Path, labelled: bool) -> bool:
    """Whether a folder among `paths` would take in `file`, once that is written."""
    real = Path(os.path.realpath(file))
    for folder in map(Path, filter(os.path.isdir, paths)):
        with explained(str(folder)):
            roots = [sub for sub in folder.iterdir() if not is_hidden(sub.name) and sub.is_dir()]
        # Files beside the classes' subfolders or mailboxes are left out.
        has_classes = len(paths) == 1 if is_mail(folder) else any(map(files_in, roots))
        if not ((labelled and has_classes) or is_maildir(folder)):
            roots.append(folder)
        for root in map(Path.resolve, roots):
            if root in real.parents and not any(map(is_hidden, real.relative_to(root).parts)):
                return True
    return False


def _checked(options: Options) -> Options:
    separator, encoding = options.separator, options.encoding
    if separator:
        separator = _SEPARATOR_NAMES.get(separator.lower(), separator)
        if len(separator.encode()) > 1 or separator in ('"', "\r", "\n"):
            raise BayesicError(
                f"The separator must be one ASCII character, tab, space or none, "
                f"not {quoted(separator)}."
            )
    if options.decimal not in (None, ".", ","):
        raise BayesicError(f"The decimal mark must be '.' or ',', not {quoted(options.decimal)}.")
    if encoding is not None:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise BayesicError(
                f"{quoted(encoding)} is not a known encoding. Try utf-8, cp1252, gbk or utf-16."
            ) from None
        encoding = codecs.lookup(encoding).name
    return replace(options, separator=separator, encoding=encoding)


def _parts(given: Input) -> list[Input]:
    """A folder that holds only tables stands for those tables."""
    if not given.is_url and given.path.is_dir():
        paths = files_in(given.path)
        if paths and all(os.sep not in path and suffix_of(path) in _TABLES for path in paths):
            return [Input(os.path.join(given.name, path)) for path in paths]
    return [given]


def _open(given: Input, job: Job, among_others: bool) -> RawTable:
    """The content decides the format, since pipes have no extension and others may lie."""
    if not given.is_url and given.path.is_dir():
        return read_folder(given, job, is_class=among_others)
    start = b"" if given.is_url else given.start()
    # Dropping NULs and byte-order marks lets the patterns below see through UTF-16.
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if start.startswith(b"PAR1\x15"):
        from bayesic.sources.parquet import read_parquet

        return read_parquet(given, job)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from bayesic.sources.workbook import read_workbook

        return read_workbook(given, job)
    if given.is_url or re.match(rb"(?i)<(\?xml|rss\b|feed\b|rdf:|!doctype|html\b|!--)", text):
        from bayesic.sources.feeds import read_feed

        return read_feed(given, job)
    looks_like_json = re.match(rb'(\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*"[^\n]*",\s*"', text)
    if given.suffix in _JSON or (looks_like_json and job.options.separator is None):
        from bayesic.sources.records import read_json

        return read_json(given, job)
    from bayesic.sources.delimited import read_delimited

    return read_delimited(given, job)
