"""The bytes behind a path, and the text in those bytes."""

import codecs
import contextlib
import importlib
import io
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from bayesic.messages import BayesicError
from bayesic.sources import limits
from bayesic.sources.raw import Job

# The first block, on which types are settled. Later ones are half of it, since several are
# in flight at once, each with its parsed copy.
BLOCK_BYTES = 8 << 20
Block = bytes | bytearray

_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh\d(1AY&SY|\x17rE8P)": "bz2", rb"\xfd7zXZ": "lzma"}


class Input:
    """A path that can be read any number of times, and its name in messages."""

    def __init__(self, given: str) -> None:
        self.name = "standard input" if given == "-" else given
        self.path = Path(given)
        self.is_url = given.lower().startswith(("http://", "https://"))
        self.downloaded: tuple[bytes, str] | None = None
        with explained(self.name):
            if given == "-":
                self._spool(sys.stdin.buffer if sys.stdin else io.BytesIO())
            elif not self.is_url and not os.path.isdir(given):
                with open(given, "rb") as file:
                    # /dev/stdin and /dev/fd/N mean something else in another process.
                    if not file.seekable() or given.startswith(("/dev/stdin", "/dev/fd/")):
                        self._spool(file)
        self.path = self.path.absolute()

    def _spool(self, pipe: IO[bytes]) -> None:
        handle, name = tempfile.mkstemp(prefix="bayesic-")
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        with open(handle, "wb") as copy:
            shutil.copyfileobj(pipe, copy, 1 << 20)

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    def blocks(self, size: int | None = None) -> Iterator[tuple[bytearray, float]]:
        """The decompressed bytes, each block with the share read so far: 1 for the last alone."""
        with explained(self.name), open(self.path, "rb") as file:
            total, start = os.fstat(file.fileno()).st_size, file.peek(10)
            stream: Any = file
            for magic, module in _COMPRESSIONS.items():
                if re.match(magic, start):
                    stream = importlib.import_module(module).open(file)
            room = min(size or BLOCK_BYTES, (total if stream is file else 8 * total) + 4096)
            while n_read := stream.readinto(block := bytearray(room)):
                del block[n_read:]
                # Ending on a whole line spares most files a copy to join two blocks.
                block += stream.readline(1 << 16)
                room = (size or BLOCK_BYTES // 2) if stream.peek(1) else 0
                yield block, min(file.tell() / (total + 1), 0.999) if room else 1.0

    def start(self) -> bytes:
        """The first few thousand bytes."""
        return next((bytes(block) for block, _ in self.blocks(4096)), b"")

    def text(self, job: Job) -> Iterator[tuple[Block, float]]:
        """Like `blocks`, in UTF-8 and without a byte-order mark."""
        encoding, decoder, start = job.options.encoding, None, 0
        for block, done in self.blocks():
            text: Block = block
            if encoding or not is_ascii(block):
                encoding = encoding or self._guess(block, job)
                decoder = decoder or codecs.getincrementaldecoder(encoding)()
                try:
                    # Whole, valid UTF-8 needs no copy, and Arrow checks it far faster.
                    if encoding != "utf-8" or decoder.getstate()[0] or not _is_utf8(block):
                        text = decoder.decode(block, final=done == 1).encode()
                except UnicodeError as error:
                    raise self._undecodable(encoding, start + getattr(error, "start", 0)) from None
            if not start and text.startswith(codecs.BOM_UTF8):
                text = text[3:]
            start += len(block)
            yield text, done

    def _guess(self, block: Block, job: Job) -> str:
        encoding = guess_encoding(block)
        if encoding is None:
            raise BayesicError(
                f"{self.name} is not text, nor a kind of table that bayesic reads. "
                "If it is text, name its encoding with --encoding."
            )
        if not encoding.startswith("utf"):
            job.notes.warn(f"Reading {self.name} as {encoding}; --encoding changes that.")
        return encoding

    def _undecodable(self, encoding: str, place: int) -> BayesicError:
        line = 1
        for block, _ in self.blocks():
            line += block.count(b"\n", 0, place)
            if (place := place - len(block)) <= 0:
                break
        return BayesicError(
            f"{self.name}, line {line}: this is not {encoding} text. "
            "Name the file's encoding with --encoding, or save it again as UTF-8."
        )


def bytes_to_parse(n_columns: int, unfinished: int = 0) -> int:
    """The least that is worth parsing at once.

    Each column has a fixed cost, which needs rows to repay it. A row of which there are already
    `unfinished` bytes is parsed from its start each time, so it waits until it has doubled.
    """
    return min(max(n_columns * BLOCK_BYTES // 2048, 2 * unfinished), limits.MAX_ROW_BYTES)


def suffix_of(name: str) -> str:
    """The extension, in lower case, under that of any compression."""
    return os.path.splitext(re.sub(r"\.(gz|bz2|xz)$", "", name.lower()))[1]


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failure to read a file into one line."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        damaged = isinstance(error, EOFError | zlib.error | pa.ArrowException)
        if damaged or type(error).__name__ in ("LZMAError", "BadGzipFile", "BadZipFile"):
            detail = str(error).partition("\n")[0]
            raise BayesicError(f"{name} is damaged or cut short ({detail}).") from None
        if isinstance(error, OSError):
            raise BayesicError(f"Cannot read {name}: {error.strerror or error}.") from None
        raise


def is_ascii(block: Block) -> bool:
    """Whether there is nothing to decode. UTF-16 spells ASCII with a NUL beside each letter."""
    return block.isascii() and 0 not in block[:2]


def guess_encoding(block: Block) -> str | None:
    """The encoding of some bytes, or None if they are not text."""
    import chardet

    # ASCII tells chardet nothing, and a few hundred other bytes are enough. With more, one damaged
    # byte would have it garble a whole UTF-8 file, where it should be refused by line.
    telling = np.frombuffer(block, np.uint8) > 127
    start = int(telling.argmax()) // 1024 * 1024
    size = int(telling[start : start + 200_000].cumsum().searchsorted(400)) + 1
    return chardet.detect(
        block[start : start + size + 1],
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=size,
        prefer_superset=True,
        compat_names=False,
    )["encoding"]


def _is_utf8(block: Block) -> bool:
    buffers = [None, pa.py_buffer(np.array([0, len(block)], np.int64)), pa.py_buffer(block)]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
