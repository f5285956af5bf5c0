"""Find the messages in files, mboxes, Maildirs and folders of them."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from bayesic.sources.folders import files_in
from bayesic.sources.inputs import Input, explained
from bayesic.sources.raw import check_row_size

_START_BYTES = 1 << 16
_FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?(?:From .*\n)?(?:>From |[!-9;-~]+[ \t]*:)")
_LINE = re.compile(rb"([\w-]*+(?= *:)|).*\n?")
_USUAL_HEADERS = frozenset(
    b"from to subject date message-id received return-path mime-version content-type".split()
)
# Not every writer quotes "From " in a body, so a separator must also hold a time, or nothing, and
# come before a header.
_SEPARATOR = re.compile(
    rb"\nFrom (?=(?:[^\n]{0,300} \d\d?:\d\d[^\n]{0,40}|[- \r]{0,3})\n(?:>From |[!-9;-~]{1,80}:))"
)
_SEPARATOR_BYTES = 512
_PACKED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")


def looks_like_mail(start: bytes, usual_headers: int = 1) -> bool:
    """Does it begin with headers, this many of them mail's own?"""
    if not _FIRST_LINE.match(start, 0, _START_BYTES):
        return False
    names = set()
    for line in _LINE.finditer(start, 3 * start.startswith(b"\xef\xbb\xbf"), _START_BYTES):
        if (name := line[1].lower()) in _USUAL_HEADERS:
            names.add(name)
        if len(names) >= usual_headers or line[0] in (b"\n", b"\r\n"):
            break
    return len(names) >= usual_headers


def is_mail(path: Path) -> bool:
    """Is it a message, an mbox, a Maildir, or a folder in which most files are mail?"""
    if not path.is_dir():
        start = next((block for block, _ in Input(str(path)).blocks(_START_BYTES)), b"")
        return looks_like_mail(bytes(start), usual_headers=2)
    if is_maildir(path):
        return True
    files = [file for file, _ in mail_files(path)]
    some = [file for file in files[:: len(files) // 9 + 1] if file.stat().st_size]
    return 2 * sum(map(is_mail, some)) > len(some)


def is_maildir(folder: Path) -> bool:
    return (folder / "cur").is_dir() and ((folder / "new").is_dir() or (folder / "tmp").is_dir())


def mail_files(folder: Path) -> Iterator[tuple[Path, bool]]:
    """The files that may hold mail, each with whether it is a Maildir's, and so one message.

    A Maildir's indexes, its unfinished deliveries and its dotted subfolders are passed over.
    """

    @functools.cache
    def role(directory: str) -> str:
        parent = Path(directory)
        if is_maildir(parent):
            return "tmp"
        return parent.name if is_maildir(parent.parent) else ""

    for file in files_in(folder):
        # Thunderbird keeps an index beside each mbox.
        if (kind := role(os.path.dirname(file))) != "tmp" and not file.name.endswith(".msf"):
            yield file, kind in ("cur", "new")


def messages_in(path: Path, name: str, single: bool) -> Iterator[tuple[bytes, float]]:
    """A file's messages, each with the share of the file that has been read."""
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.read(_START_BYTES)
            is_whole = not file.read(1)
    except OSError as error:
        if single and isinstance(error, FileNotFoundError):  # a mail reader has just moved it
            return iter([])
        with explained(name):
            raise
    if is_whole and not data.startswith(_PACKED):
        return _split(iter([(data, 1.0)]), name, single)
    return _split(Input(str(path)).blocks(), name, single)


def _split(
    blocks: Iterator[tuple[bytes | bytearray, float]], name: str, single: bool
) -> Iterator[tuple[bytes, float]]:
    rest = b""
    for block, done in blocks:
        start, searched = 0, max(len(rest) - _SEPARATOR_BYTES, 0)
        rest += block
        if not single and rest.startswith(b"From "):
            for separator in _SEPARATOR.finditer(rest, searched):
                yield rest[start : separator.start() + 1], done
                start = separator.start() + 1
        rest = rest[start:]
        check_row_size(len(rest), name)
    if rest and not rest.isspace():
        yield rest, 1.0
