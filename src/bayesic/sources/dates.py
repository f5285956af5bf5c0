"""Dates in their usual spellings, as seconds since 1970 (UTC)."""

import contextlib
import math
import re
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesic.sources.arrow import as_numbers, as_seconds, booleans, floats, strings
from bayesic.sources.masks import blank_out, matches

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_YEAR = r"(?P<y>\d{4}|\d\d)"
_AT = "(?:T|,? +| at )"
_DAY_AND_TIME = rf"(?is)^(?P<day>.*?)(?P<time>{_AT}\d\d?:\d\d.*|)$"
_TIME = (
    rf"(?:{_AT}(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zH>\d\d):?(?P<zM>\d\d)?)?)?"
)
_CLOCK = r"\d\d?:[0-5]\d(:[0-5]\d([.,]\d+)?)?( ?[AaPp][Mm])?"
_FORMS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{form}{_TIME}", re.IGNORECASE)
    for form in (
        r"(?P<y>\d{4})[-/.年년] ?(?P<m>\d\d?)[-/.月월] ?(?P<d>\d\d?)[日일]?",
        # With dots, 1.2.10 is a version and 01.02.10 a date.
        rf"(?!\d\.\d+\.\d\d\b|\d+\.\d\.\d\d\b)(?P<a>\d\d?)(?P<by>[-/.])(?P<b>\d\d?)(?P=by){_YEAR}",
        rf"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<m>[a-z]{{3,9}})\.?,?[-/ ]?{_YEAR}",
        rf"(?P<m>[a-z]{{3,9}})\.?[- ](?P<d>\d\d?)(?:st|nd|rd|th)?(?:, ?|[- ]){_YEAR}",
    )
]


def seconds(cell: str, order: str) -> float:
    """NaN if `cell` is not a date, or if it is like 01/02/2024 and `order` is not given."""
    found = next(filter(None, (form.fullmatch(cell) for form in _FORMS)), None)
    if not found:
        return math.nan
    part = found.groupdict("")
    if "a" in part:
        if not order and int(part["a"]) != int(part["b"]):
            return math.nan
        part["d"], part["m"] = (
            found.group("a", "b") if order == DAY_FIRST else found.group("b", "a")
        )
    year, hour = int(part["y"]), int(part["H"] or 0)
    if len(part["y"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX has it
    if part["half"]:
        hour = hour % 12 + 12 * (part["half"].lower() == "pm")
    try:
        month = _MONTH.get(part["m"].lower()) or int(part["m"])
        moment = datetime(year, month, int(part["d"]), hour, int(part["M"] or 0), tzinfo=UTC)
    except ValueError:
        return math.nan
    zone = (3600 * int(part["zH"] or 0) + 60 * int(part["zM"] or 0)) * int(part["sign"] + "1")
    return moment.timestamp() + float(part["S"].replace(",", ".") or 0) - zone


def from_typed(cells: pa.Array) -> pa.Array:
    """Arrow dates, timestamps or durations as float64."""
    return floats(as_seconds(cells))


def iso(cells: pa.Array) -> pa.Array | None:
    """The cells as float64, if all are ISO 8601."""
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:64].cast(pa.timestamp("us", zone))  # a cast that fails is slow
            return from_typed(cells.cast(pa.timestamp("us", zone)))
    return None


def parse(cells: pa.Array, order: str) -> pa.Array:
    """Tidy cells as float64, with null for any that is not a date."""
    if (values := iso(cells)) is not None:
        return values
    # Days recur, and so do times of day, far more than the two together.
    days, clocks = pc.extract_regex(cells, _DAY_AND_TIME).flatten()
    return pc.add(_each_once(days, "", order), _each_once(clocks, "1970-01-01", order))


def times_of_day(cells: pa.Array) -> pa.Array:
    """Tidy cells as seconds since midnight, with null for any that is not a time of day."""
    cells = blank_out(cells, booleans(~matches(cells, _CLOCK))).cast(pa.string())
    day, space = strings(["1970-01-01", " "])
    return parse(pc.binary_join_element_wise(day, cells, space), "")


def times(cells: pa.Array) -> pa.Array:
    """Like `times_of_day`, but hours may pass 23, as those of durations do."""
    values = times_of_day(cells)
    if values.null_count == cells.null_count:
        return values
    (hours,) = pc.extract_regex(cells, r"^(?P<hours>\d{1,9}):[\d:.,]+$").flatten()
    rest = times_of_day(pc.replace_substring_regex(cells, r"^\d+:", "0:"))
    return pc.coalesce(values, pc.add(floats(3600 * as_numbers(hours.cast(pa.float64()))), rest))


def _each_once(cells: pa.Array, prefix: str, order: str) -> pa.Array:
    coded = cells.dictionary_encode()
    distinct = [seconds(prefix + cell, order) for cell in coded.dictionary.to_pylist()]
    return floats(np.array(distinct, float)).take(coded.indices)
