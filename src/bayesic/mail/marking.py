"""Put a verdict into a message. This must work even when nothing else can be imported."""

import re

from bayesic.mail.verdicts import REQUIRED, Verdict

# What has to stay first: a byte-order mark, an mbox's separator, and indented lines, which would
# otherwise continue our last header.
_OPENING = rb"(?:\xef\xbb\xbf)?(?:From (?![ \t]*:).*\n)?(?:[ \t].*\n)*+"
_TOP = re.compile(rb"(%b)((?:(?!\r?\n).++\n?)*+)" % _OPENING)
# A lone CR ends a forged header too, or a message with no LF in it would vanish whole.
_FORGED = re.compile(
    rb"(?im)^(?:X-Spam-(?:Flag|Status)[ \t]*:(?:[^\r\n]*+(?:\r*+\n|\r++)[ \t])*+"
    rb"[^\r\n]*+\r*+\n?)++"
)
_STATUS = {"spam": "Yes", "ham": "No", "unsure": "Unsure"}


def marked(raw: bytes, verdict: Verdict) -> bytes:
    """The message with our two headers on top, in the place of any that it had."""
    top = _TOP.match(raw)
    assert top  # both parts may be empty
    opening, head = top.groups()
    # An mbox separator may end in LF on top of mail in CRLF, so the line after it decides.
    line = raw[len(opening) : raw.find(b"\n", len(opening)) + 1]
    newline = "\r\n" if line.endswith(b"\r\n") else "\n"
    if b"x-spam-" in head.lower():  # far quicker than the pattern
        head = _FORGED.sub(b"", head)
    ours = (
        f"X-Spam-Flag: {'YES' if verdict.name == 'spam' else 'NO'}{newline}"
        f"X-Spam-Status: {status(verdict)}{newline}"
    )
    return b"".join([opening, ours.encode(), head, memoryview(raw)[top.end() :]])


def status(verdict: Verdict) -> str:
    return (
        f"{_STATUS[verdict.name]}, score={verdict.score:.1f} required={REQUIRED:.1f} "
        f"p_spam={verdict.p_spam:.6f}"
    )
