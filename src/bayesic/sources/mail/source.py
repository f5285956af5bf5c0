"""Messages as the rows of a table."""

import os
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bayesic.arrays import Array
from bayesic.messages import BayesicError
from bayesic.sources.arrow import strings
from bayesic.sources.contract import Chunk, ColumnType, Reading, Request, Source
from bayesic.sources.inputs import Input
from bayesic.sources.labels import LabelCleaner
from bayesic.sources.mail.columns import COLUMNS, Message
from bayesic.sources.mail.mailboxes import is_maildir, looks_like_mail, mail_files, messages_in
from bayesic.sources.mail.workers import parsed
from bayesic.sources.raw import Notes, listed
from bayesic.sources.table import Table

TYPES = dict.fromkeys(COLUMNS, ColumnType("text"))
BATCH_BYTES = 4 << 20


def end_to_end(messages: Sequence[Message]) -> tuple[bytes, Array]:
    """The text of all cells, column after column, and their offsets in it."""
    columns = zip(*[message.columns for message in messages], strict=True)
    texts = list(chain.from_iterable(columns))
    return b"".join(texts), np.array([0, *accumulate(map(len, texts))], np.int64)


def cells(messages: Sequence[Message]) -> dict[str, pa.Array]:
    n, (data, offsets) = len(messages), end_to_end(messages)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    every = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
    return {name: every.slice(i * n, n) for i, name in enumerate(COLUMNS)}


def table(messages: Sequence[Message]) -> Table:
    return Table(len(messages), list(cells(messages).values()))


class Post(NamedTuple):
    """Some messages, where each was found, its class, and the share of the source read so far."""

    messages: Sequence[Message]
    paths: Sequence[str]
    labels: Sequence[str]
    done: float | None = None

    def chunk(self) -> Chunk:
        labels, where = strings(self.labels), self.paths.__getitem__
        return Chunk(cells(self.messages), len(self.messages), where, labels, done=self.done)


class _File(NamedTuple):
    path: str
    name: str
    label: str
    single: bool = False
    in_folder: bool = False


class MailSource(Source):
    """Messages, mboxes, Maildirs and folders of them.

    With labels, several paths are a class each, and so is each mailbox inside one folder.
    """

    def __init__(self, inputs: Sequence[Input], notes: Notes | None = None) -> None:
        self.inputs, self.notes = inputs, notes or Notes()

    def open(self, request: Request) -> Reading:
        wanted = [name for name in request.types if name not in request.optional]
        # A model of plain texts reads a message as its subject and body.
        plain = request.closed and len(wanted) == 1 and wanted[0] not in COLUMNS
        offered = [*COLUMNS, "path", *["label"] * request.labelled]
        needed = [*(wanted if request.closed and not plain else ()), *request.keep]
        if absent := [name for name in needed if name not in offered]:
            raise BayesicError(
                f"Mail has no column {listed(absent)}. Its columns are {listed(offered)}."
            )
        labels = LabelCleaner("label", request.classes, False, self.notes)

        def chunk(post: Post) -> Chunk:
            whole = post.chunk()
            written = {**whole.columns, "path": strings(post.paths), "label": whole.labels}
            columns = whole.columns
            if plain:
                texts = (m.columns[0] + b"\n" + m.columns[2] for m in post.messages)
                columns = {wanted[0]: strings(map(bytes.decode, texts))}
            clean = labels.clean(whole.labels) if request.labelled else None
            kept = {name: written[name] for name in request.keep}
            return Chunk(columns, whole.n_rows, whole.where, clean, kept, post.done)

        chunks = map(chunk, self._posts(self._classes() if request.labelled else self._files()))
        types = {wanted[0]: ColumnType("text")} if plain else TYPES
        return Reading(types, "label" if request.labelled else None, chunks, private=True)

    def posts(self, labels: Sequence[str] = ()) -> Iterator[Post]:
        """All messages in order, with the class in `labels` of the path that each is under."""
        return self._posts(self._files(labels))

    def _files(self, labels: Sequence[str] = ()) -> list[_File]:
        pairs = zip(self.inputs, labels or [""] * len(self.inputs), strict=True)
        return [file for given, label in pairs for file in _under(given, label)]

    def _classes(self) -> list[_File]:
        given = self.inputs[0]
        if len(self.inputs) > 1 or not given.path.is_dir():
            return self._files([_class_name(given.path) for given in self.inputs])
        if is_maildir(given.path):
            inner = [box for box in sorted(given.path.glob(".*")) if is_maildir(box)]
            files = _under(given, "INBOX" if inner else _class_name(given.path))
            for box in inner:
                files += _under(Input(os.path.join(given.name, box.name)), box.name[1:])
            return files
        files, skip = _under(given, _class_name(given.path)), len(os.path.join(given.path, ""))
        classed = []
        for file in files:
            top, is_nested, _ = file.path[skip:].partition(os.sep)
            if is_nested or _is_mbox(file.path):
                classed.append(file._replace(label=top if is_nested else _class_name(Path(top))))
        if 0 < len(classed) < len(files):
            lone = len(files) - len(classed)
            self.notes.warn(f"{given.name}: left out {lone} file(s) in no class's mailbox.")
        return classed or files

    def _posts(self, files: list[_File]) -> Iterator[Post]:
        for post, messages in parsed(self._batches(files)):
            yield post._replace(messages=messages)

    def _batches(self, files: list[_File]) -> Iterator[tuple[Post, list[bytes]]]:
        raws: list[bytes] = []
        paths, labels, size = [], [], 0
        for index, file in enumerate(files):
            for raw, path, done in self._read(file):
                raws.append(raw)
                paths.append(path)
                labels.append(file.label)
                if (size := size + len(raw) + 500) > BATCH_BYTES:
                    yield Post([], paths, labels, (index + done) / len(files)), raws
                    raws, paths, labels, size = [], [], [], 0
        if raws:
            yield Post([], paths, labels, 1.0), raws

    def _read(self, file: _File) -> Iterator[tuple[bytes, str, float]]:
        found = messages_in(file.path, file.name, file.single)
        first = list(islice(found, 2))
        if first and not file.single and not looks_like_mail(first[0][0]):
            if not file.in_folder:
                raise BayesicError(
                    f"{file.name} is not mail: it does not begin with headers. "
                    "Give a whole message, an mbox, a Maildir or a folder of them."
                )
            self.notes.warn(f"{file.name} is not mail; such files were left out.", "not mail")
            return
        for number, (raw, done) in enumerate(chain(first, found), 1):
            yield raw, f"{file.name}:{number}" if len(first) > 1 else file.name, done


def _under(given: Input, label: str) -> list[_File]:
    if given.is_url:
        raise BayesicError(
            f"{given.name} is an address, but mail is read from files. Save it first."
        )
    if not given.path.is_dir():
        return [_File(str(given.path), given.name, label)]
    prefix, skip = os.path.join(given.name, ""), len(os.path.join(given.path, ""))
    return [
        _File(path, prefix + path[skip:], label, single, True)
        for path, single in mail_files(str(given.path))
    ]


def _class_name(path: Path) -> str:
    name = os.path.basename(os.path.abspath(path)).lstrip(".")
    for ending in (".gz", ".bz2", ".xz", ".mbox", ".mbx", ".eml"):
        name = name.removesuffix(ending)
    return name


def _is_mbox(path: str) -> bool:
    """One message may begin with "From " too, so it takes a second one, or the name."""
    if ".mbox" in Path(path).suffixes:
        return True
    return len(list(islice(messages_in(path, path, single=False), 2))) > 1
