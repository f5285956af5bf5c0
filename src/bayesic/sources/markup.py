"""The text that a reader sees in HTML."""

import re

from selectolax.lexbor import LexborHTMLParser

_BREAK = re.compile(r"(?i)<(?=/?(?:p|br|div|li|t[dhr]|h[1-6r]|title|blockquote|pre|d[dt]|img)\b)")


def visible_text(html: str) -> str:
    """Blocks are set apart, while inline tags such as <b> split no word."""
    page = LexborHTMLParser(_BREAK.sub(" <", html))
    page.strip_tags(["script", "style"])
    return page.root.text() if page.root else ""
