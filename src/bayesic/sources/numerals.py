"""Numbers as people write them: 1,234.5 and 1.234,5, $12 and 12 kg, and no number at all."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bayesic.sources.arrow import as_bytes, booleans, strings
from bayesic.sources.masks import blank_out, matches

SHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
# These mean "missing" among categories too.
MARKERS = ("?", "n/a", "nan", "null", "<na>", "\\n", *SHEET_ERRORS)
# These could be categories, but not numbers or dates.
MISSING = (*MARKERS, "", "na", "n.a.", "none", "nil", "nat", "missing", "-", "--", "–", "—", ".")
_MISSING = strings(MISSING)
SPACES = " \t\r\n\x0b\x0c\0\xa0\u2009\u202f\u3000\ufeff"


def _pattern(mark: str, group: str) -> str:
    grouped = rf"[1-9]\d?\d?(?:[{group} '’]\d\d\d)+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d\d\d"
    digits = rf"(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"[+-]?(?:(?:{digits})(?:[eE][+-]?\d+)?|(?i:inf|infinity))"


# By decimal mark. With no mark settled, a comma could be either, so it is not accepted.
PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", "."), "": _pattern(".", " ")}
_MONEY = "(?:[A-Z]{0,2}[$€£¥₹₩₽₺])"
_UNITS = rf"{_MONEY}|%|°[CF]?|[kmc]?m|[km]?g|m?l|lbs?|oz|ms|min|[元円]"
_WITH_UNIT = re.compile(
    rf"[+-]?({_MONEY}) ?-?[\d.,][\d.,' ]*|[+-]?[\d.,' ]*\d(?: ?({_UNITS})| ([^\W\d]{{1,8}}))\.?"
)


class Notation(NamedTuple):
    """How a column's numbers are written."""

    mark: str = ""
    unit: str = ""

    @classmethod
    def of(cls, spelling: str) -> "Notation":
        mark, _, unit = spelling.partition(" ")
        return cls(mark, unit)

    def __str__(self) -> str:
        return f"{self.mark} {self.unit}".rstrip()


def tidy(cells: pa.Array) -> pa.Array:
    """Cells meant as numbers or dates: trimmed, in ASCII digits, null where missing."""
    if pc.string_is_ascii(cells).false_count:
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    cells = pc.utf8_trim(cells, SPACES)
    # Accountants write -12 as (12), and some ledgers as 12-.
    for end, negative in ((")", r"^\((\D{0,3}[\d.,][^()]*)\)$"), ("-", r"^(.*\d)-$")):
        if pc.ends_with(cells, end).true_count:
            cells = pc.replace_substring_regex(cells, negative, r"-\1")
    return blank_out(cells, pc.is_in(pc.ascii_lower(cells), _MISSING))


def plain(cells: pa.Array, mark: str = ".") -> pa.Array | None:
    """The cells as float64, if all are written as a program would write them."""
    if mark == ",":
        data, edges = as_bytes(cells)
        if (data[edges[0] : edges[-1]] == ord(".")).any():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        cells[:64].cast(pa.float64())  # a cast that fails is slow, so try a few first
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def find_unit(cells: pa.Array) -> str:
    """The unit that most of the first tidy cells carry, if any."""
    sample = [cell for cell in cells[:50].to_pylist() if cell and len(cell) < 50]
    found = [m[m.lastindex or 0] for cell in sample if (m := _WITH_UNIT.fullmatch(cell))]
    return max(found, key=found.count) if 2 * len(found) > len(sample) else ""


def without_unit(cells: pa.Array, unit: str) -> pa.Array:
    if not unit:
        return cells
    return pc.replace_substring_regex(cells, rf"^([+-]?)\Q{unit}\E ?| ?\Q{unit}\E\.?$", r"\1")


def parse(cells: pa.Array, notation: Notation) -> pa.Array:
    """Tidy cells as float64, with null for any that is not a number in this notation."""
    cells = without_unit(cells, notation.unit)
    good = matches(cells, PATTERNS[notation.mark])
    cells = blank_out(cells, pc.invert(booleans(good)))
    cells = pc.replace_substring_regex(cells, "[. '’]" if notation.mark == "," else "[, '’]", "")
    return pc.replace_substring(cells, ",", ".").cast(pa.float64())
