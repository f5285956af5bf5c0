"""The headers and parts of a message.

The `email` package reads every line of every attachment in Python, and nests without limit.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bayesic.sources.mail.decoding import header_text

MAX_NESTING = 20
MAX_PARTS = 200
_HEAD_BYTES, _HEADER_BYTES, _BODY_BYTES = 1_000_000, 4000, 10_000_000

# On text with many lines, these two patterns are twice as fast as the methods of `bytes`.
_BLANK_LINE, _FOLD = re.compile(rb"\n\n"), re.compile(rb"\n[ \t]")
# A line that is no header has an empty name.
_FIELD = re.compile(rb"\n(?:([!-9;-~]++)[ \t]*+:|(?!From |$))(.*+)")
_PARAMETER = re.compile(rb';\s*([\w-]+)(\*[*\d]{0,3}|)\s*=\s*(?:"([^"]*)|([^;\s]*))')
_TYPE = re.compile(rb"[\w.+-]+/[\w.+-]+")


class Format(NamedTuple):
    """What the Content headers say. `type` is like "text/plain"; `name` is an attachment's."""

    type: str
    charset: str
    encoding: str
    name: str | None
    boundary: bytes


@dataclass(slots=True, init=False)
class Part:
    """Some data whose lines end in LF. Header names are in lower case and in their order."""

    headers: dict[bytes, list[bytes]]
    body: bytes
    format: Format

    def __init__(self, data: bytes) -> None:
        if data[:1] == b"\n":
            head, self.body = b"", data[1:]
        elif blank := _BLANK_LINE.search(data):
            head, self.body = data[: blank.start()], data[blank.end() :]
        else:
            head, self.body = data, b""
        self.headers = {}
        for name, value in _FIELD.findall(b"\n" + _FOLD.sub(b" ", head[:_HEAD_BYTES])):
            self.headers.setdefault(name.lower(), []).append(value)
        if b"" in self.headers:  # mail readers show text that has no blank line before it
            self.body = b"\n".join([*self.headers.pop(b""), self.body])
        self.format = _format(
            self.header(b"content-type"),
            self.header(b"content-disposition"),
            self.header(b"content-transfer-encoding"),
        )

    def header(self, name: bytes) -> bytes:
        """The first of that name."""
        return self.headers[name][0].strip()[:_HEADER_BYTES] if name in self.headers else b""

    def every(self, name: bytes) -> list[bytes]:
        return [value.strip()[:_HEADER_BYTES] for value in self.headers.get(name, ())]

    def joined(self, names: tuple[bytes, ...]) -> bytes:
        return b" ".join([self.header(name) for name in names if name in self.headers])


@functools.lru_cache(64)  # most mail comes in a few formats
def _format(content: bytes, disposition: bytes, encoding: bytes) -> Format:
    parameters: dict[bytes, bytes] = {}
    for name, continued, quoted, bare in _PARAMETER.findall(content + b";" + disposition):
        if continued or name.lower() not in parameters:  # RFC 2231 sends a long value in pieces
            parameters[name.lower()] = parameters.get(name.lower(), b"") + (quoted or bare)
    kind, name = _TYPE.match(content), parameters.get(b"filename") or parameters.get(b"name")
    return Format(
        kind[0].decode().lower() if kind else "text/plain",
        parameters.get(b"charset", b"").decode("latin-1"),
        encoding.lower().decode("latin-1").strip('";'),
        header_text(name[-200:], "utf-8") if name else None,
        parameters.get(b"boundary", b"").rstrip(),
    )


def walk(part: Part, depth: int = 0) -> Iterator[tuple[Part, bool]]:
    """The part and those inside it, each with whether it is a leaf."""
    inner: list[bytes] = []
    if depth < MAX_NESTING and part.format.type == "message/rfc822":
        inner = [part.body[:_BODY_BYTES]]
    elif depth < MAX_NESTING and part.format.type.startswith("multipart/"):
        inner = _between(part.body[:_BODY_BYTES], part.format.boundary)
    yield part, not inner
    while inner:
        yield from walk(Part(inner.pop(0)), depth + 1)


def _between(body: bytes, boundary: bytes) -> list[bytes]:
    if not boundary:
        return []
    mark = b"\n--" + boundary
    parts: list[list[bytes]] = []
    for piece in (b"\n" + body).split(mark, 10 * MAX_PARTS)[1:]:
        rest_of_line, _, content = piece.partition(b"\n")
        if (rest_of_line := rest_of_line.rstrip()) == b"--":
            break
        if not rest_of_line:
            parts.append([content])
        elif parts:  # a longer boundary that starts like this one
            parts[-1].append(piece)
    return [mark.join(pieces) for pieces in parts]
