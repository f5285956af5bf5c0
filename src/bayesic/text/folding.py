"""Normalise text (NFKC, case folded) into a form that one ASCII-minded scanner can cut.

In folded text every byte above 127 belongs to a word. Characters that stand alone, such as
Chinese ones, emoji and dashes, get a space on each side.
"""

import functools
import unicodedata

import numpy as np

from bayesic.arrays import Array, read_only, scratch
from bayesic.kernels import i64, inline, kernel, load_word, store_word, u64
from bayesic.text.strings import Strings, bytes_at
from bayesic.threads import building

# Kernels read whole blocks, so they may look this far past the end of folded text.
PADDING = 128

_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x2E80, 0x312F),  # radicals, kana, bopomofo
    (0x31A0, 0x9FFF),  # Han
    (0xF900, 0xFAFF),
    (0x20000, 0x3FFFF),
)
_PAGE = 128
_ENTRY = 40  # bytes: the longest replacement (U+FDFA) has 33
_LENGTH, _ORDER = _ENTRY - 2, _ENTRY - 1
_COMPOSES = 255
_HIGH_BITS = np.uint64(0x8080808080808080)
# A digit for each first half of a byte: how many bytes the character that starts with it has.
_WIDTHS = 0x4322222211111111
_DONE, _NO_ROOM, _NEEDS_COMPOSING = -1, -2, -3

# Tabulating all of Unicode takes seconds, so each page is made when a text first needs it.
_page_at = np.zeros(0x200000 // _PAGE, np.int32)
_entries = np.zeros((0x110000 + 2 * _PAGE) * _ENTRY, np.uint8)


def fold(texts: Strings) -> Strings:
    """Fold each text. The results lie in order, with a space after each, then `PADDING`.

    They last until this thread next folds.
    """
    n = len(texts.starts)
    offsets = np.zeros(n + 1, np.int64)
    out = scratch("folded", int((texts.ends - texts.starts).sum()) * 2 + n + 2 * PADDING, np.uint8)
    row = 0
    while row < n:
        row, out, status = _fold_from(row, texts, out, offsets, composed=False)
        if status == _NEEDS_COMPOSING:
            (text,) = texts.take(slice(row, row + 1)).decode()
            one = Strings.of([unicodedata.normalize("NFKC", text)])
            _, out, _ = _fold_from(0, one, out, offsets[row:], composed=True)
            row += 1
    return Strings(read_only(out), offsets[:-1], offsets[1:] - 1)


def _fold_from(
    row: int, texts: Strings, out: Array, offsets: Array, composed: bool
) -> tuple[int, Array, int]:
    while True:
        row, status = _fold(*texts, row, composed, _page_at, _entries, out, offsets)
        if status == _NO_ROOM:
            out = np.resize(out, 2 * len(out))
        elif status >= 0:
            _tabulate(status)
        else:
            return row, out, status


def _tabulate(page: int) -> None:
    entries = bytearray(_PAGE * _ENTRY)
    for i in range(_PAGE):
        point = page * _PAGE + i
        character = chr(point) if point < 0x110000 else " "
        plain = unicodedata.normalize("NFKC", character)
        folded = unicodedata.normalize("NFKC", plain.casefold())
        replacement = "".join(map(_spaced, folded)).encode()[:_LENGTH]
        at = i * _ENTRY
        entries[at : at + len(replacement)] = replacement
        entries[at + _LENGTH] = len(replacement)
        entries[at + _ORDER] = _COMPOSES if _composes(plain[0]) else unicodedata.combining(plain[0])
    with building:
        # Pages past the end of Unicode come only from broken UTF-8, and share one place.
        first = min(page * _PAGE, 0x110000) + _PAGE  # 0 is for a page that is not made yet
        _entries[first * _ENTRY : (first + _PAGE) * _ENTRY] = np.frombuffer(entries, np.uint8)
        _page_at[page] = first


def _spaced(character: str) -> str:
    point, category = ord(character), unicodedata.category(character)
    if point < 128:
        return character
    if character == "\u2019":  # the typographic apostrophe
        return "'"
    if category[0] == "Z" or category in ("Cc", "Cs") or character == "\u200b":
        return " "
    if category == "Cf" or 0xFE00 <= point <= 0xFE0F or 0xE0100 <= point <= 0xE01EF:
        return ""  # invisible: joiners, soft hyphens, variation selectors
    if category[0] in "LMN" and not any(low <= point <= high for low, high in _UNSPACED):
        return character
    return f" {character} "


def _composes(character: str) -> bool:
    """Can this character merge with the one before it?"""
    if "\u1161" <= character <= "\u11c2":  # Hangul vowels and finals
        return True
    return unicodedata.category(character)[0] == "M" and character in _second_halves()


@functools.cache
def _second_halves() -> frozenset[str]:
    parts = (unicodedata.decomposition(chr(point)).split() for point in range(0x12000))
    return frozenset(chr(int(p[1], 16)) for p in parts if len(p) == 2 and p[0][0] != "<")


@inline
def _lower(byte: int) -> int:
    return byte + 32 * (np.uint8(byte - 65) < 26)  # type: ignore[return-value]


@inline
def _decode(word: int) -> tuple[int, int]:
    """The first character of some UTF-8 and its width, with no branch on the script."""
    lead = i64(word) & 0xFF
    width = (_WIDTHS >> (lead >> 4 << 2)) & 7
    tail = (i64(word) << 4 & 0x3F000) | (i64(word) >> 10 & 0xFC0) | (i64(word) >> 24 & 0x3F)
    return ((lead & (0xFF >> width)) << 18 | tail) >> (24 - 6 * width) & 0x1FFFFF, width


@kernel
def _fold(
    data: Array,
    starts: Array,
    ends: Array,
    first: int,
    composed: bool,
    page_at: Array,
    entries: Array,
    out: Array,
    offsets: Array,
) -> tuple[int, int]:
    """Fold texts from `first` on. Returns the text at which it stopped, and a page or status."""
    room = len(out) - PADDING
    for row in range(first, len(starts)):
        i, end, at = starts[row], ends[row], offsets[row]
        order = 0
        while i < end:
            if at + end - i + _ENTRY >= room:
                return row, _NO_ROOM
            word = bytes_at(data, i, end - i)
            if not word & _HIGH_BITS:  # a few ASCII bytes amid others go by the table too
                run = min(8, end - i)
                while i + run + 8 <= end and not load_word(data, i + run) & _HIGH_BITS:
                    run += 8
                if i + run < end < i + run + 8 and not load_word(data, end - 8) & _HIGH_BITS:
                    run = end - i
                for k in range(run):
                    out[u64(at + k)] = _lower(data[u64(i + k)])
                i, at, order = i + run, at + run, 0
                continue
            point, width = _decode(word)
            page = page_at[u64(point >> 7)]
            if page == 0:
                return row, point >> 7
            entry = (page + (point & 127)) * _ENTRY
            previous, order = order, i64(entries[u64(entry + _ORDER)])
            if order and not composed and (order == _COMPOSES or order < previous):
                return row, _NEEDS_COMPOSING
            length = i64(entries[u64(entry + _LENGTH)])
            store_word(out, at, load_word(entries, entry))
            if length > 8:
                for k in range(8, length):
                    out[u64(at + k)] = entries[u64(entry + k)]
            i, at = i + width, at + length
        out[u64(at)] = 32
        offsets[row + 1] = at + 1
    return len(starts), _DONE
