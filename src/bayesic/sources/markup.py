"""The text and the tags of HTML from a stranger.

No tree is built: a standard HTML parser can be made to spend seconds, or gigabytes, on a small page
with many attributes or unclosed tags. This takes linear time.
"""

import html
import re

_MARKUP = re.compile(
    r"""<(?:
        (?=(/?[a-z][^\s/>]*+)) (?:
            s(?:cript|tyle)[\s/>] .*? (?:</s(?:cript|tyle)[^>]*+|\Z)
            | [^>=]*+ (?: =\s*+ (?:"[^"]*+"|'[^']*+')?+ [^>=]*+ )*+
        ) >?
        | !-- (?:-?>|.*?(?:--!?>|\Z))
        | [!?/][^>]*+>?
    )""",
    re.ASCII | re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_BLOCK = re.compile(r"(?i)/?(?:p|br|div|li|t[dhr]|h[1-6r]|title|blockquote|pre|d[dt]|img)")
_ENDLESS_NUMBER = re.compile(r"&#\d{100,}")  # which `html.unescape` would refuse


def text_and_tags(page: str) -> tuple[str, list[str]]:
    """Blocks are set apart, while comments and inline tags such as <b> split no word."""
    pieces = _MARKUP.split(page)
    names = pieces[1::2]
    gaps = {name: " " if name and _BLOCK.fullmatch(name) else "" for name in dict.fromkeys(names)}
    pieces[1::2] = map(gaps.__getitem__, names)
    text = _ENDLESS_NUMBER.sub("", "".join(pieces).replace("&nbsp;", " "))
    return html.unescape(text), [n for n in gaps if n and n.isalnum() and len(n) <= 12]
