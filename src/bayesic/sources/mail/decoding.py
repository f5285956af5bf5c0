"""Mail's encodings. Senders break them all, so nothing here raises."""

import binascii
import functools
import re
from encodings import aliases, normalize_encoding

_ASCII = bytes(range(128))
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64))
_WORD = re.compile(rb"=\?([^?\s*]*)[^?\s]{0,20}\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?))?")

# Mail programs write these supersets under the older name.
_SUPERSETS = {
    "big5": "cp950",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "iso2022_jp": "iso2022_jp_ext",
    "iso2022_jp_2": "iso2022_jp_ext",  # its own codec raises on some bytes
    "latin_1": "cp1252",
    "shift_jis": "cp932",
}
# Python's own look-up would remember every name that a sender makes up, and it knows codecs that
# are not character sets. Text that is labelled ASCII and is not has no useful label.
_CODECS = {
    name: _SUPERSETS.get(codec, codec)
    for alias, codec in aliases.aliases.items()
    if not codec.endswith("_codec") and codec not in ("ascii", "mbcs", "rot_13")
    for name in (alias, codec)
}


@functools.lru_cache(64)
def _codec(charset: str) -> str | None:
    return _CODECS.get(normalize_encoding(charset.lower()))


def text(data: bytes, charset: str = "") -> str:
    codec = _codec(charset)
    if codec in (None, "cp1252") and data.isascii():  # most mail, and far quicker
        return data.decode()
    if codec is None:
        import chardet

        # An ASCII start says nothing.
        sample, era = data.lstrip(_ASCII)[:1000], chardet.EncodingEra.MODERN_WEB
        codec = chardet.detect(sample, prefer_superset=True, encoding_era=era)["encoding"]
    return data.decode(codec or "utf-8", "replace")


def transferred(data: bytes, encoding: str) -> bytes:
    """Undo a Content-Transfer-Encoding."""
    if encoding == "quoted-printable":
        return binascii.a2b_qp(data)
    if encoding != "base64":
        return data
    # Padding may be missing, or come in the middle. One letter alone holds no whole byte.
    runs = data.translate(None, _NOT_BASE64).split(b"=")
    whole = (run[:-1] if len(run) % 4 == 1 else run for run in runs if run)
    return b"".join(binascii.a2b_base64(run + b"==") for run in whole)


def header_text(value: bytes, charset: str = "") -> str:
    """Decode RFC 2047 words, and take bare bytes to be in `charset`."""
    if b"=?" not in value:
        return value.decode() if value.isascii() and b"\x1b" not in value else text(value, charset)
    found = _WORD.split(value)
    runs = [(found[0], charset)]
    for at in range(1, len(found), 4):
        label, kind, word, after = found[at : at + 4]
        name = label.decode("latin-1")
        data = transferred(word, "base64") if kind in b"bB" else binascii.a2b_qp(word, header=True)
        # A character may be split between two words.
        runs.append((runs.pop()[0] + data if runs[-1][1] == name else data, name))
        if after:
            runs.append((after, charset))
    return "".join(text(*run) for run in runs)
