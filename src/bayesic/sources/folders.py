"""Folders of documents: one a file, and one subfolder a class."""

import os
from collections.abc import Iterator
from pathlib import Path

from bayesic.messages import BayesicError
from bayesic.sources import inputs
from bayesic.sources.arrow import strings
from bayesic.sources.inputs import Input, explained, guess_encoding
from bayesic.sources.raw import Job, RawRows, RawTable, check_row_size, quoted

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "_success"}


def files_in(folder: Path) -> list[Path]:
    """The files under a folder, in order, but for hidden ones."""
    found: list[Path] = []
    visited: set[str] = set()

    def visit(directory: Path) -> None:
        if (real := os.path.realpath(directory)) in visited:
            return
        visited.add(real)
        with explained(str(directory)):
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        for entry in entries:
            if entry.name.startswith((".", "~$")) or entry.name.lower() in _SYSTEM_FILES:
                continue
            if entry.is_dir():
                visit(directory / entry.name)
            elif entry.is_file():
                found.append(directory / entry.name)

    visit(folder)
    return found


def read_folder(folder: Input, job: Job, is_class: bool) -> RawTable:
    """`is_class` lets a folder with no subfolders be one class, named after itself."""
    paths = [path.relative_to(folder.path) for path in files_in(folder.path)]
    nested = [path for path in paths if len(path.parts) > 1]
    if not paths:
        raise BayesicError(f"The folder {folder.name} holds no files.")
    if job.request.labelled and not (nested or is_class):
        raise BayesicError(
            f"The folder {folder.name} has no subfolders. Put the documents of each class in a "
            "subfolder named after it."
        )
    if job.request.labelled and 0 < len(nested) < len(paths):
        loose = next(path for path in paths if len(path.parts) == 1)
        job.notes.warn(
            f"{folder.name}: left out {len(paths) - len(nested)} file(s) in no class's "
            f"subfolder, such as {quoted(loose)}."
        )
        paths = nested
    column, own_name = job.sole_text or "text", folder.path.resolve().name

    def batch(documents: dict[Path, str | None], done: float) -> RawRows:
        places = [os.path.join(folder.name, path) for path in documents]
        labels = (path.parts[0] if len(path.parts) > 1 else own_name for path in documents)
        columns = {"label": strings(labels), "path": strings(places)}
        columns[column] = strings(documents.values())
        return RawRows(columns, len(places), places.__getitem__, done)

    def rows() -> Iterator[RawRows]:
        documents: dict[Path, str | None] = {}
        size = 0
        for count, path in enumerate(paths, 1):
            name = os.path.join(folder.name, path)
            if (text := _document(folder.path / path, name, job)) is None:
                job.notes.warn(f"{name} is not text; such files were left out.", f"{folder.name} 0")
            else:
                documents[path] = text
                size += len(text) + 200
            if documents and (size > inputs.BLOCK_BYTES or count == len(paths)):
                yield batch(documents, count / len(paths))
                documents, size = {}, 0

    names = [column, "path", "label"]
    return RawTable(folder.name, names, rows(), "label", [column], extras=["path", "label"])


def _document(path: Path, name: str, job: Job) -> str | None:
    with explained(name):
        check_row_size(path.stat().st_size, name)
        content = path.read_bytes()
    encoding = job.options.encoding or guess_encoding(content)
    if encoding is None or content.startswith(b"%PDF-"):
        return None
    try:
        text = content.decode(encoding)
    except UnicodeError:
        job.notes.warn(f"{name} has bytes that are not {encoding}; they were replaced.")
        text = content.decode(encoding, "replace")
    text = text.removeprefix("\ufeff")
    if path.suffix.lower() in (".html", ".htm"):
        from bayesic.sources.markup import text_and_tags

        return text_and_tags(text)[0]
    return text
