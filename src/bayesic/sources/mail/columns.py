"""What of a message is evidence, and which message it is."""

import functools
import hashlib
import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from bayesic.sources.mail.decoding import header_text, text, transferred
from bayesic.sources.mail.mime import MAX_PARTS, Format, Part, walk
from bayesic.sources.markup import text_and_tags

COLUMNS = ("subject", "sender", "body", "links", "routing", "structure")
IDENTITY_BYTES = 16

# What is read of one part as it was sent, and of all parts; then what is kept of their text.
_PART_BYTES, _MESSAGE_BYTES = 500_000, 1_000_000
_PART_TEXT, _BODY_TEXT, _OTHER_TEXT = 20_000, 40_000, 4000

# Only the headers named here are read. Filters and mailboxes write the label into others, under
# more names than any list of exceptions could hold.
_SENDER = (b"from", b"reply-to", b"sender", b"organization")
_ROUTING = (b"to", b"cc", b"list-id")
_STYLE = (b"x-mailer", b"user-agent", b"x-mimeole", b"precedence", b"x-priority")
_PRESENT = (
    b"subject date message-id in-reply-to references mime-version content-type "
    b"content-transfer-encoding content-disposition content-language errors-to list-unsubscribe "
    b"list-post mail-followup-to auto-submitted x-msmail-priority thread-index dkim-signature"
)
_MARKS = {
    name: f"has_{name.decode().replace('-', '_')}"
    for name in (*_SENDER, *_ROUTING, *_STYLE, *_PRESENT.split())
}

_QUOTED_FROM = re.compile(rb"\n>++From ")
_VERDICT_WORD = re.compile("spam|junk|bulk|unsure")
_VERDICT = rf"(?:(?:possible|probable|probably|suspected|likely) )?(?:{_VERDICT_WORD.pattern})"
_TAG = re.compile(
    rf"(?i)(?:[\[{{(<]|(?<![*+])[*+])[*+? ]{{0,9}}{_VERDICT}(?![a-z])"
    rf"(?:[^\]}})>*+]{{0,20}}[\]}})>*+]|[*+])[\]}})*+]*:?|^\s*{_VERDICT}\s*:"
)
# A hop's date belongs after a semicolon. Queue ids are dates in disguise.
_DATE = re.compile(rb" (?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? |\d\d? [A-Z][a-z]{2} |\d\d:\d\d).*")
_QUEUE_ID = re.compile(rb" id \S+")
_LOCAL_HOP = re.compile(rb"by |\(|from .{0,100}?[\[(](?:127\.0\.0\.1|(?:IPv6:)?::1)[\])]")
_HOST = re.compile(r"://(?:[^\s/@\"'<>]{0,100}+@|)([\w.%-]{1,100})")
_SPACED = bytes.maketrans(b".,;:<>()[]@\"'=/-", b" " * 16)


class Message(NamedTuple):
    """The identity covers the columns, so what was learned under it can be taken back exactly."""

    identity: bytes
    columns: tuple[bytes, ...]  # in UTF-8


def parse(raw: bytes) -> Message:
    """Any bytes are a message. Line ends and mbox quoting make no difference."""
    top = Part(_as_sent(raw))
    body, hosts, structure = _content(top)
    charset = top.format.charset
    cells = (
        _tidy(_untagged(header_text(top.header(b"subject"), charset))),
        _tidy(_names(header_text(top.joined(_SENDER), charset).encode(errors="replace"))),
        body,
        _tidy(" ".join(hosts).replace(".", " ")),
        _tidy(_routing(top)),
        _tidy(" ".join([*filter(None, map(_MARKS.get, top.headers)), *structure])),
    )
    columns = tuple([cell.encode(errors="replace") for cell in cells])
    marks = top.header(b"message-id"), top.header(b"date")
    digest = hashlib.sha256(b"\n".join([*columns, *marks, b""]))
    digest.update(top.body.strip())
    return Message(digest.digest()[:IDENTITY_BYTES], columns)


def _as_sent(raw: bytes) -> bytes:
    """Without what saving it in a file may have added."""
    data = raw.removeprefix(BOM_UTF8)
    if b"\r" in data:  # far quicker than looking for both bytes
        data = data.replace(b"\r\n", b"\n")
    if (unquoted := data.lstrip(b">")).startswith(b"From "):
        data = unquoted
    return _QUOTED_FROM.sub(b"\nFrom ", data).rstrip()


def _tidy(cell: str, most: int = _OTHER_TEXT) -> str:
    """Padding with spaces must not push text past the limit."""
    return cell.strip() if len(cell) <= most else " ".join(cell.split())[:most]


def _untagged(subject: str) -> str:
    if _VERDICT_WORD.search(subject.lower()):  # far quicker than the whole pattern
        subject = _TAG.sub(" ", subject)
    return " ".join(subject.split())


def _names(value: bytes) -> str:
    """Without punctuation, a pair of words is a domain or half of an IP address."""
    return value.translate(_SPACED).decode(errors="replace")


def _routing(top: Part) -> str:
    hops = top.every(b"received")[:50]
    # The last hops stay on the recipient's machine, and a pass through a filter adds to them.
    while hops and (_LOCAL_HOP.match(hops[0]) or b" with LMTP" in hops[0]):
        del hops[0]
    origin = top.header(b"message-id").partition(b"@")[2]
    route = b"\n".join([hop.rpartition(b";")[0] or _DATE.sub(b"", hop) for hop in hops])
    return _names(b" ".join([top.joined(_ROUTING)[:1000], origin, _QUEUE_ID.sub(b"", route)]))


def _content(top: Part) -> tuple[str, Iterable[str], list[str]]:
    """The text that a reader sees, the hosts that it links to, and how it is put together."""
    texts, hosts, room = [], [], _MESSAGE_BYTES
    structure = [_names(top.joined(_STYLE))]
    for part, is_leaf in islice(walk(top), MAX_PARTS):
        form = part.format
        structure.append(_described(form))
        # A multipart is a leaf if its boundary never appears, or it lies too deep.
        if is_leaf and form.type.startswith(("text/", "multipart/", "message/rfc822")):
            sent = part.body[: min(room, _PART_BYTES)]
            room -= len(sent)
            content = text(transferred(sent, form.encoding), form.charset)
            hosts += _HOST.findall(content)
            if form.type == "text/html":
                content, tags = text_and_tags(content)
                structure += [f"html_{tag}" for tag in tags]
            texts.append(_tidy(content, _PART_TEXT))
    return " ".join(filter(None, texts))[:_BODY_TEXT], dict.fromkeys(hosts), structure


@functools.lru_cache(64)
def _described(form: Format) -> str:
    extension = "" if form.name is None else "file_" + form.name.rpartition(".")[2][:8]
    words = " ".join(filter(None, (form.type, form.charset, form.encoding, extension)))
    return words[:200].replace("/", "_").replace("-", "_")
