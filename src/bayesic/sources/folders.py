"""Folders of documents: one a file, and one subfolder a class."""

import os
from collections.abc import Iterator
from pathlib import Path

from bayesic.display import counted
from bayesic.messages import BayesicError
from bayesic.sources import inputs
from bayesic.sources.arrow import strings
from bayesic.sources.inputs import Input, explained, guess_encoding, is_ascii, suffix_of
from bayesic.sources.raw import Job, RawRows, RawTable, check_row_size, quoted

NEVER_DOCUMENTS = (".csv", ".tsv", ".parquet", ".xlsx")
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "_success"}


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_FILES


def files_in(folder: Path) -> list[str]:
    """The files under a folder, but for hidden ones: in order, and relative to it."""
    found: list[str] = []
    visited: set[str] = set()

    def visit(directory: str, prefix: str) -> None:
        if (real := os.path.realpath(directory)) in visited:
            return
        visited.add(real)
        with explained(directory):
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        for entry in entries:
            if is_hidden(entry.name):
                continue
            if entry.is_dir():
                visit(entry.path, prefix + entry.name + os.sep)
            elif entry.is_file():
                found.append(prefix + entry.name)

    visit(str(folder), "")
    return found


def read_folder(folder: Input, job: Job, is_class: bool) -> RawTable:
    """`is_class` lets a folder with no subfolders be one class, named after itself."""
    paths = files_in(folder.path)
    loose = [path for path in paths if os.sep not in path]
    if not paths:
        raise BayesicError(f"The folder {folder.name} holds no files.")
    if 2 * sum(suffix_of(path) in NEVER_DOCUMENTS for path in paths) >= len(paths):
        raise BayesicError(
            f"The folder {folder.name} holds tables in subfolders, or among other files. "
            "Name the tables themselves."
        )
    if job.request.labelled and len(loose) == len(paths) and not is_class:
        raise BayesicError(
            f"The folder {folder.name} has no subfolders. Put the documents of each class in a "
            "subfolder named after it."
        )
    if job.request.labelled and 0 < len(loose) < len(paths):
        job.notes.warn(
            f"{folder.name}: left out {counted(len(loose), 'file')} in no class's subfolder, "
            f"such as {quoted(loose[0])}."
        )
        paths = [path for path in paths if os.sep in path]
    column, own_name = job.sole_text or "text", folder.path.resolve().name
    root, shown = os.path.join(folder.path, ""), os.path.join(folder.name, "")

    def batch(documents: dict[str, str], done: float) -> RawRows:
        places = [shown + path for path in documents]
        labels = (path.split(os.sep)[0] if os.sep in path else own_name for path in documents)
        columns = {"label": strings(labels), "path": strings(places)}
        columns[column] = strings(documents.values())
        return RawRows(columns, len(places), places.__getitem__, done)

    def rows() -> Iterator[RawRows]:
        documents: dict[str, str] = {}
        size = 0
        for count, path in enumerate(paths, 1):
            if (text := _document(root + path, shown + path, job)) is None:
                note = f"{shown}{path} is not text; such files were left out."
                job.notes.warn(note, f"{shown} is not all text")
            else:
                documents[path] = text
                size += len(text) + 200
            if documents and (size > inputs.BLOCK_BYTES or count == len(paths)):
                yield batch(documents, count / len(paths))
                documents, size = {}, 0

    names = [column, "path", "label"]
    return RawTable(folder.name, names, rows(), "label", [column], extras=["path", "label"])


def _document(path: str, name: str, job: Job) -> str | None:
    with explained(name), open(path, "rb", buffering=0) as file:
        check_row_size(os.fstat(file.fileno()).st_size, name)
        content = file.read()
    encoding = job.options.encoding or ("ascii" if is_ascii(content) else guess_encoding(content))
    if encoding is None or content.startswith(b"%PDF-"):
        return None
    text = content.decode(encoding, "replace").removeprefix("\ufeff")
    if "\ufffd" in text:
        note = f"{name} has bytes that are not {encoding}; such bytes were replaced."
        job.notes.warn(note, f"Not all is {encoding}")
    if path.lower().endswith((".html", ".htm")):
        from bayesic.sources.markup import text_and_tags

        return text_and_tags(text)[0]
    return text
