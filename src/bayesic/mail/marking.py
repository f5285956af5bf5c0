"""Put a verdict into a message. This must work even when nothing else can be imported."""

import re

from bayesic.mail.verdicts import REQUIRED, Verdict

# What has to stay first: a byte-order mark, an mbox's separator, and indented lines, which would
# otherwise continue our last header.
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?(?:From (?![ \t]*:).*\n)?(?:[ \t].*\n)*+")
_BLANK_LINE = re.compile(rb"\n\r?\n")
# A lone CR ends a forged header too, or a message with no LF in it would vanish whole.
_FORGED = re.compile(
    rb"(?im)^(?:X-Spam-(?:Flag|Status)[ \t]*:(?:[^\r\n]*+(?:\r*+\n|\r++)[ \t])*+"
    rb"[^\r\n]*+\r*+\n?)++"
)
_STATUS = {"spam": "Yes", "ham": "No", "unsure": "Unsure"}


def marked(raw: bytes, verdict: Verdict) -> bytes:
    """The message with our two headers on top, in the place of any that it had."""
    opening = _OPENING.match(raw)
    start = opening.end() if opening else 0
    rest = raw[start:]
    blank = _BLANK_LINE.search(b"\n" + rest)
    end = blank.start() if blank else len(rest)
    head = rest[:end]
    if b"x-spam-" in head.lower():  # far quicker than the pattern
        head = _FORGED.sub(b"", head)
    # An mbox separator may end in LF on top of mail in CRLF, so the line after it decides.
    newline = "\r\n" if rest[: rest.find(b"\n") + 1].endswith(b"\r\n") else "\n"
    ours = (
        f"X-Spam-Flag: {'YES' if verdict.name == 'spam' else 'NO'}{newline}"
        f"X-Spam-Status: {status(verdict)}{newline}"
    )
    return b"".join([raw[:start], ours.encode(), head, rest[end:]])


def status(verdict: Verdict) -> str:
    return (
        f"{_STATUS[verdict.name]}, score={verdict.score:.1f} required={REQUIRED:.1f} "
        f"p_spam={verdict.p_spam:.6f}"
    )
