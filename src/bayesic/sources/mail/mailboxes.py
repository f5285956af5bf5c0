"""Find the messages in files, mboxes, Maildirs and folders of them."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path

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
_MBOX_STARTS = (b"From ", BOM_UTF8 + b"From ")
_PACKED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")


def looks_like_mail(start: bytes, usual_headers: int = 1) -> bool:
    """Does it begin with headers, this many of them mail's own?"""
    if not _FIRST_LINE.match(start, 0, _START_BYTES):
        return False
    names = set()
    for line in _LINE.finditer(start, 3 * start.startswith(BOM_UTF8), _START_BYTES):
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
    files = [file for file, _ in mail_files(str(path))]
    some = [file for file in files[:: len(files) // 9 + 1] if os.path.getsize(file)]
    return 2 * sum(is_mail(Path(file)) for file in some) > len(some)


def is_maildir(folder: Path) -> bool:
    return (folder / "cur").is_dir() and ((folder / "new").is_dir() or (folder / "tmp").is_dir())


def mail_files(folder: str, above: tuple[str, ...] = ()) -> Iterator[tuple[str, bool]]:
    """The files that may hold mail, each with whether it is a Maildir's, and so one message.

    A Maildir's indexes, its unfinished deliveries and its dotted subfolders are passed over.
    """
    if (real := os.path.realpath(folder)) in above:  # a link back to a folder above
        return
    with explained(folder), os.scandir(folder) as listing:
        entries = sorted(listing, key=attrgetter("name"))
    if is_maildir(Path(folder)):
        entries = [entry for entry in entries if entry.is_dir() and entry.name != "tmp"]
    single = os.path.basename(real) in ("cur", "new") and is_maildir(Path(real).parent)
    for entry in entries:
        # Thunderbird keeps an index beside each mbox.
        if entry.name.startswith(".") or entry.name.endswith(".msf"):
            continue
        if entry.is_file():
            yield entry.path, single
        elif entry.is_dir():
            yield from mail_files(entry.path, (*above, real))


def messages_in(path: str, name: str, single: bool) -> Iterator[tuple[bytes, float]]:
    """A file's messages, each with the share of the file that has been read."""
    try:
        file = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            data, is_whole = os.read(file, _START_BYTES), not os.read(file, 1)
        finally:
            os.close(file)
    except OSError as error:
        if single and isinstance(error, FileNotFoundError):  # a mail reader has just moved it
            return iter([])
        with explained(name):
            raise
    if is_whole and not data.startswith(_PACKED):
        return _split([(data, 1.0)], name, single)
    return _split(Input(path).blocks(), name, single)


def _split(
    blocks: Iterable[tuple[bytes | bytearray, float]], name: str, single: bool
) -> Iterator[tuple[bytes, float]]:
    rest: bytes | bytearray = b""
    for block, done in blocks:
        start, searched = 0, max(len(rest) - _SEPARATOR_BYTES, 0)
        if rest:
            rest += block  # in place, since a file of several blocks comes in bytearrays
        else:
            rest = block
        if not single and rest.startswith(_MBOX_STARTS):
            for separator in _SEPARATOR.finditer(rest, searched):
                yield bytes(rest[start : separator.start() + 1]), done
                start = separator.start() + 1
        rest = rest[start:] if start else rest
        check_row_size(len(rest), name)
    if rest and not rest.isspace():
        yield bytes(rest), 1.0
