"""The headers and parts of a message.

The `email` package reads every line of every attachment in Python, and nests without limit.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MAX_NESTING = 20
MAX_PARTS = 200
_HEAD_BYTES, _HEADER_BYTES, _BODY_BYTES = 1_000_000, 4000, 10_000_000

_FIELD = re.compile(rb"\n([!-9;-~]++)[ \t]*+:(.*+)")
_STRAY = re.compile(rb"\n(?![!-9;-~]++[ \t]*+:|From )(.++)")
_PARAMETER = re.compile(rb';\s*([\w-]+)(\*[*\d]{0,3}|)\s*=\s*(?:"([^"]*)|([^;\s]*))')
_TYPE = re.compile(rb"[\w.+-]+/[\w.+-]+")


@dataclass(slots=True)
class Part:
    """Names are in lower case and in their order. `type` is like "text/plain"."""

    headers: dict[bytes, list[bytes]]
    body: bytes
    type: str
    parameters: dict[bytes, bytes]

    def header(self, name: bytes) -> bytes:
        return self.headers[name][0] if name in self.headers else b""

    def joined(self, names: tuple[bytes, ...]) -> bytes:
        return b" ".join([self.headers[name][0] for name in names if name in self.headers])

    @property
    def charset(self) -> str:
        return self.parameters.get(b"charset", b"").decode("latin-1")

    @property
    def encoding(self) -> str:
        return self.header(b"content-transfer-encoding").lower().decode("latin-1").strip('";')


def read_part(data: bytes, known: frozenset[bytes]) -> Part:
    """Split data whose lines end in LF. Only the headers in `known` are kept."""
    head, _, body = (b"", b"", data[1:]) if data[:1] == b"\n" else data.partition(b"\n\n")
    head = b"\n" + head[:_HEAD_BYTES].replace(b"\n\t", b" ").replace(b"\n ", b" ")
    headers: dict[bytes, list[bytes]] = {}
    fields = _FIELD.findall(head)
    for name, value in fields:
        if (name := name.lower()) in known:
            headers.setdefault(name, []).append(value.strip()[:_HEADER_BYTES])
    # Mail readers show text that has no blank line before it.
    if head.count(b"\n") > len(fields) + head.startswith(b"\nFrom "):
        body = b"\n".join([*_STRAY.findall(head), body])
    content = headers.get(b"content-type", [b""])[0]
    described = content + b";" + headers.get(b"content-disposition", [b""])[0]
    parameters: dict[bytes, bytes] = {}
    for name, continued, quoted, bare in _PARAMETER.findall(described):
        if continued or name.lower() not in parameters:  # RFC 2231 sends a long value in pieces
            parameters[name.lower()] = parameters.get(name.lower(), b"") + (quoted or bare)
    kind = _TYPE.match(content)
    return Part(headers, body, kind[0].decode().lower() if kind else "text/plain", parameters)


def walk(part: Part, known: frozenset[bytes], depth: int = 0) -> Iterator[tuple[Part, bool]]:
    """The part and those inside it, each with whether it is a leaf."""
    inner: list[bytes] = []
    if depth < MAX_NESTING and part.type == "message/rfc822":
        inner = [part.body[:_BODY_BYTES]]
    elif depth < MAX_NESTING and part.type.startswith("multipart/"):
        inner = _between(part.body[:_BODY_BYTES], part.parameters.get(b"boundary", b"").rstrip())
    yield part, not inner
    while inner:
        yield from walk(read_part(inner.pop(0), known), known, depth + 1)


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
