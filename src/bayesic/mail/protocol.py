"""Requests and replies of the spamd protocol, version 1.5."""

import re
import zlib
from dataclasses import dataclass
from typing import IO

from bayesic.mail.marking import marked, status
from bayesic.mail.verdicts import REQUIRED, Verdict

# From sysexits.h.
EX_DATAERR, EX_UNAVAILABLE, EX_TEMPFAIL, EX_PROTOCOL = 65, 69, 75, 76

PONG = b"SPAMD/1.5 0 PONG\r\n"
_MOST_HEADERS, _LINE_BYTES = 64, 8192
_COMMAND = re.compile(
    rb"(CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL|PING|SKIP) SPAMC/(\d)\.(\d\d?)\s*"
)
_SEPARATOR = re.compile(rb"\r\n\r\n|\n\n")


class Refusal(Exception):
    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.reply = f"SPAMD/1.1 {code} {reason}\r\n".encode()


@dataclass
class Request:
    command: str
    version: tuple[int, int]
    headers: dict[str, str]

    @classmethod
    def read(cls, stream: IO[bytes]) -> "Request":
        """The command and its headers."""
        if not (found := _COMMAND.fullmatch(stream.readline(_LINE_BYTES))):
            raise Refusal(EX_PROTOCOL, "Bad header line")
        request = cls(found[1].decode(), (int(found[2]), int(found[3])), {})
        # No blank line follows these.
        if request.command == "SKIP" or (request.command == "PING" and request.version < (1, 5)):
            return request
        for _ in range(_MOST_HEADERS):
            if not (line := stream.readline(_LINE_BYTES)).strip():
                return request
            name, colon, value = line.decode("latin-1").lower().partition(":")
            if not colon or not value.endswith("\n"):
                raise Refusal(EX_PROTOCOL, "Bad header line")
            request.headers[name.strip()] = value.strip()
        raise Refusal(EX_PROTOCOL, "Too many headers")

    def length(self, most: int) -> int | None:
        """The size of the body, which old clients do not give."""
        if (given := self.headers.get("content-length")) is None:
            return None
        if not re.fullmatch(r"[0-9]{1,18}", given):
            raise Refusal(EX_PROTOCOL, "Bad Content-length")
        _check_size(int(given), most)
        return int(given)

    def read_message(self, stream: IO[bytes], most: int) -> bytes:
        length = self.length(most)
        body = stream.read(most + 1 if length is None else length)
        if length not in (None, len(body)):
            raise Refusal(EX_PROTOCOL, "Content-length mismatch")
        _check_size(len(body), most)
        if "compress" not in self.headers:
            return body
        if self.headers["compress"] != "zlib":
            raise Refusal(EX_PROTOCOL, "Unknown compression")
        packed = zlib.decompressobj()
        try:
            raw = packed.decompress(body, most + 1)
        except zlib.error:
            raise Refusal(EX_DATAERR, "Damaged compressed message") from None
        _check_size(len(raw), most)
        if not packed.eof:
            raise Refusal(EX_DATAERR, "Damaged compressed message")
        return raw

    def lesson(self) -> str | None:
        """TELL's class; "" to forget; None if it is only about remote databases."""
        learn, forget = ("local" in self.headers.get(name, "") for name in ("set", "remove"))
        if learn and forget:
            raise Refusal(EX_PROTOCOL, "Cannot both set and remove local")
        if learn and self.headers.get("message-class") not in ("ham", "spam"):
            raise Refusal(EX_PROTOCOL, "Message-class must be ham or spam")
        return self.headers["message-class"] if learn else "" if forget else None

    def reply(self, raw: bytes, verdict: Verdict) -> bytes:
        is_spam = verdict.name == "spam"
        summary = f"Spam: {is_spam} ; {verdict.score:.1f} / {REQUIRED:.1f}"
        if self.command == "CHECK":
            return _ok([summary])
        rewrites = self.command in ("PROCESS", "HEADERS")
        if rewrites:
            body = marked(raw, verdict)
            # The client appends what follows the first double newline of its own copy.
            if self.command == "HEADERS" and (separator := _SEPARATOR.search(raw)):
                body = body[: len(body) - (len(raw) - separator.end())]
        elif self.command == "SYMBOLS":
            body = f"BAYESIC_{verdict.name.upper()}".encode()
        else:
            wanted = is_spam or self.command == "REPORT"
            body = f"Bayesic: {status(verdict)}\n".encode() * wanted
        length = f"Content-length: {len(body)}"
        # Before version 1.3 a reply has one header.
        headers = [length, summary] if self.version >= (1, 3) else [length if rewrites else summary]
        return _ok(headers) + body


def told(lesson: str | None, changed: bool) -> bytes:
    return _ok([f"{'DidSet' if lesson else 'DidRemove'}: local"] if changed else [])


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise Refusal(EX_DATAERR, f"Message is over the limit of {most} bytes")


def _ok(headers: list[str]) -> bytes:
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *headers, "", ""]).encode()
