"""RSS and Atom, from a file or an http(s) address."""

import html
import http.client
import io
import re
import string
import time
import urllib.error
import urllib.parse
import urllib.request
import zlib
from typing import Any

import feedparser

from bayesic.messages import BayesicError
from bayesic.sources import limits
from bayesic.sources.arrow import strings
from bayesic.sources.inputs import Input
from bayesic.sources.markup import text_and_tags
from bayesic.sources.raw import Job, RawRows, RawTable, match

_END = re.compile(rb"(?i)</(\w+:)?(rss|feed|rdf)\s*>")


def read_feed(feed: Input, job: Job) -> RawTable:
    if feed.is_url:
        # Fetched once, so that every pass sees the same entries.
        content, content_type = feed.downloaded = feed.downloaded or _download(feed.name)
    else:
        content, content_type = b"", ""
        for block, _ in feed.blocks():
            content += block
            _check_size(len(content), feed.name)
    if job.options.encoding:
        content_type = f"application/xml; charset={job.options.encoding}"
    parsed = feedparser.parse(
        io.BytesIO(content),  # given bytes, it would open them as a path or an address
        response_headers={"content-type": content_type} if "charset" in content_type else None,
        resolve_relative_uris=False,
        sanitize_html=False,
    )
    if not parsed.get("version"):
        raise BayesicError(
            f"{feed.name} is not an RSS or Atom feed. For a web page, give the address of its "
            "feed; for a table, save it as a CSV file first."
        )
    # Many whole feeds are ill-formed too. Dropping NULs sees through UTF-16.
    if parsed.bozo and not _END.search(content.replace(b"\0", b"")):
        job.notes.warn(f"The feed {feed.name} is cut short, so entries may be missing or partial.")
    entries = parsed.entries
    if not entries:
        raise BayesicError(f"The feed {feed.name} has no entries.")
    titles = [_text(entry.get("title_detail")) for entry in entries]
    summaries = [_text(e.get("summary_detail") or (e.get("content") or [None])[0]) for e in entries]
    columns = {"title": strings(titles), "summary": strings(summaries)}
    if job.sole_text and not match([job.sole_text], list(columns)):
        columns[job.sole_text] = strings(map("{}\n{}".format, titles, summaries))
    texts = list(columns)
    columns["link"] = strings(entry.get("link") for entry in entries)
    columns["label"] = strings([feed.name] * len(entries))
    rows = RawRows(columns, len(entries), lambda row: f"{feed.name}, entry {row + 1}", 1.0)
    return RawTable(feed.name, list(columns), iter([rows]), "label", texts, ["link", "label"])


def _text(detail: Any) -> str:
    if not detail:
        return ""
    text = text_and_tags(detail.value)[0] if "html" in detail.type else html.unescape(detail.value)
    return " ".join(text.split())


def _check_size(n_bytes: int, name: str) -> None:
    if n_bytes > limits.MAX_FEED_BYTES:
        raise BayesicError(f"{name} is over the {limits.MAX_FEED_BYTES >> 20} MB limit on feeds.")


def _download(url: str) -> tuple[bytes, str]:
    """The body and its content type."""
    # The default opener would also follow a redirect to ftp.
    opener = urllib.request.OpenerDirector()
    for handler in (
        urllib.request.ProxyHandler(),
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(),
        urllib.request.HTTPRedirectHandler(),
        urllib.request.HTTPErrorProcessor(),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.UnknownHandler(),
    ):
        opener.add_handler(handler)
    opener.addheaders = [("User-Agent", "bayesic")]
    deadline, body = time.monotonic() + limits.FEED_SECONDS, bytearray()
    try:
        address = urllib.parse.quote(url, safe=string.punctuation)
        with opener.open(address, timeout=limits.FEED_SECONDS) as response:
            while part := response.read1(1 << 16):
                body += part
                _check_size(len(body), url)
                if time.monotonic() > deadline:
                    raise TimeoutError
            if response.length:
                raise ConnectionError("the answer was cut short")
        if body.startswith(b"\x1f\x8b"):
            body[:] = zlib.decompressobj(31).decompress(body, limits.MAX_FEED_BYTES + 1)
            _check_size(len(body), url)
    except BayesicError:
        raise
    except urllib.error.HTTPError as error:
        error.close()
        raise BayesicError(
            f"{url} answered with HTTP error {error.code}. Check the address."
        ) from None
    except (OSError, ValueError, zlib.error, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        if isinstance(reason, TimeoutError):
            reason = f"no full answer in {limits.FEED_SECONDS} seconds"
        raise BayesicError(f"Cannot fetch {url}: {' '.join(str(reason).split())}.") from None
    return bytes(body), response.headers.get("Content-Type", "")
