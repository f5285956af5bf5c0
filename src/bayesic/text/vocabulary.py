"""Exact tables that number things in order of arrival: strings, and 64-bit keys.

Both use open addressing. Slots hold an id plus one, and are never saved: each table hashes with
a seed of its own, so no prepared input can make its keys collide.
"""

import os

import numpy as np

from bayesic.arrays import Array, offsets_of, read_only, with_room
from bayesic.kernels import i64, inline, kernel, load_word, prefetch, u64
from bayesic.text.strings import Strings

UNKNOWN = -1
NO_KEY = np.uint64(2**64 - 1)
_AHEAD = 16


def _seed() -> np.uint64:
    return np.uint64(int.from_bytes(os.urandom(8)) | 1)


def _slots_for(capacity: int, spread: int) -> Array:
    return np.zeros(1 << (spread * capacity - 1).bit_length(), np.int32)


class Vocabulary:
    """Numbers strings by their bytes."""

    def __init__(self) -> None:
        self.size = 0
        self._seed = _seed()
        self._text = np.zeros(256, np.uint8)
        self._offsets = np.zeros(1, np.int64)
        self._reserve(16)

    @property
    def strings(self) -> Strings:
        n = self.size
        return Strings(read_only(self._text), self._offsets[:n], self._offsets[1 : n + 1])

    def ids(self, strings: Strings, grow: bool = False) -> Array:
        """Each string's id. A new one is added if `grow`, and is `UNKNOWN` otherwise."""
        out = np.empty(len(strings.starts), np.int32)
        done = 0
        while True:
            tables = self._slots, self._keys, self._text, self._offsets
            done, size = _find_strings(*strings, done, grow, self._seed, self.size, *tables, out)
            if grow:
                self.size = size
            if done == len(out):
                return out
            needed = self._offsets[size] + strings.ends[done] - strings.starts[done]
            self._text = with_room(self._text, needed)
            if size == len(self._keys):
                self._reserve(size * (8 if size < 1 << 14 else 2))

    def state(self) -> dict[str, Array]:
        offsets = self._offsets[: self.size + 1]
        return {"text": self._text[: offsets[-1]], "lengths": np.diff(offsets)}

    def restore(self, state: dict[str, Array]) -> None:
        text, lengths = state["text"].astype(np.uint8), state["lengths"].astype(np.uint32)
        if lengths.sum() != len(text):
            raise ValueError("the words' lengths do not match their text")
        self._text = with_room(self._text, len(text))
        self._reserve(len(lengths) + 16)
        self.ids(Strings.packed(text, offsets_of(lengths)), grow=True)

    def _reserve(self, capacity: int) -> None:
        self._offsets = with_room(self._offsets, capacity + 1)
        self._keys = np.empty((capacity, 2), np.uint64)
        self._slots = _slots_for(capacity, 4)
        if self.size:
            known, self.size = self.strings, 0
            self.ids(known, grow=True)


class KeyTable:
    """Numbers 64-bit keys. `NO_KEY` is never added."""

    def __init__(self) -> None:
        self.size = 0
        self._seed = _seed()
        self._keys = np.empty(0, np.uint64)
        self.reserve(64)

    @property
    def keys(self) -> Array:
        return self._keys[: self.size]

    def ids(self, keys: Array, grow: bool = False) -> Array:
        """Each key's id. A new one is added if `grow`, and is `UNKNOWN` otherwise."""
        out = np.empty(len(keys), np.int32)
        done = 0
        while True:
            done, size = _find_keys(
                keys, done, grow, self._seed, self.size, self._slots, self._keys, out
            )
            if grow:
                self.size = size
            if done == len(out):
                return out
            self.reserve(size * (8 if size < 1 << 16 else 4 if size < 1 << 20 else 2))

    def reserve(self, capacity: int) -> None:
        if capacity > len(self._keys):
            known, self.size = self.keys, 0
            self._slots = _slots_for(capacity, 8 if capacity < 1 << 14 else 2)
            self._keys = np.empty(1 << (capacity - 1).bit_length(), np.uint64)
            if len(known):
                self.ids(known, grow=True)


def distinct_numbers(numbers: Array) -> tuple[Array, Array]:
    """The different numbers in order of arrival, and each number's place among them."""
    floats = numbers.dtype.kind == "f"
    wide = np.add(numbers, 0.0, dtype=np.float64) if floats else numbers.astype(np.int64)
    flip = np.uint64(1 << 62)  # or the integer -1 would be `NO_KEY`
    keys, table = wide.view(np.uint64), KeyTable()
    keys ^= flip
    ids = table.ids(keys, grow=True)
    return (table.keys ^ flip).view(wide.dtype).astype(numbers.dtype), ids


def hash_strings(strings: Strings) -> Array:
    """A 64-bit hash of each string, the same in every process."""
    out = np.empty(len(strings.starts), np.uint64)
    _hash_strings(*strings, out)
    return out


def hash_rows(hashes: Array, words: Array) -> None:
    """Stir each row of a matrix of unsigned integers into its running hash, in place."""
    _hash_rows(hashes, read_only(words))


@inline
def _mix(key: int, seed: int) -> int:
    key = (key ^ (key >> u64(32))) * seed
    return u64((key ^ (key >> u64(29))) * u64(0x9E3779B97F4A7C15))  # type: ignore[no-any-return]


@inline
def _word(data: Array, at: int, length: int) -> int:
    """The first `length` bytes from `at`, for a length of 0 to 8."""
    if at + 8 <= len(data):
        half = u64(4 * length)
        return u64(load_word(data, at) & ~((~u64(0) << half) << half))  # type: ignore[no-any-return]
    word = u64(0)
    for k in range(length):
        word |= u64(data[u64(at + k)]) << u64(8 * k)
    return word  # type: ignore[no-any-return]


@inline
def _hash_bytes(data: Array, start: int, end: int, seed: int) -> int:
    hashed = u64(end - start)
    while start + 8 < end:
        hashed = _mix(hashed, seed) + load_word(data, start)
        start += 8
    return _mix(_mix(hashed, seed) + _word(data, start, end - start), seed)


@kernel
def _hash_strings(data: Array, starts: Array, ends: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = _hash_bytes(data, starts[i], ends[i], u64(0xD6E8FEB86659FD93))


@kernel
def _hash_rows(hashes: Array, words: Array) -> None:
    seed = u64(0xD6E8FEB86659FD93)
    for i in range(len(hashes)):
        total = hashes[i]
        for j in range(words.shape[1]):
            total += _mix(u64(words[i, j]) + u64(j + 1) * seed, seed)
        hashes[i] = _mix(total, seed)


@kernel
def _find_strings(
    data: Array,
    starts: Array,
    ends: Array,
    first: int,
    grow: bool,
    seed: int,
    size: int,
    slots: Array,
    keys: Array,
    text: Array,
    offsets: Array,
    out: Array,
) -> tuple[int, int]:
    """Look strings up from `first` on, until a table is full. Returns how far, and the size.

    A key of two words holds a string of up to 15 bytes whole, with its length. For a longer
    string it holds a hash, and the bytes are compared as well.
    """
    mask = u64(len(slots) - 1)
    for i in range(first, len(starts)):
        start = starts[u64(i)]
        length = ends[u64(i)] - start
        if length < 16:
            head = min(length, 8)
            low = _word(data, start, head)
            high = _word(data, start + 8, length - head) | (u64(length) << u64(56))
        else:
            low = _hash_bytes(data, start, start + length, seed)
            high = u64(length) | (u64(255) << u64(56))
        slot = _mix(low + high * seed, seed) >> u64(32)
        while True:
            slot &= mask
            found = i64(slots[slot]) - 1
            if found < 0:
                break
            if keys[u64(found), 0] == low and keys[u64(found), 1] == high:
                if length < 16:
                    break
                at, differs = offsets[u64(found)], 0
                for k in range(length):
                    differs |= text[u64(at + k)] ^ data[u64(start + k)]
                if not differs:
                    break
            slot += u64(1)
        if found < 0 and grow:
            at = offsets[size]
            if size == len(keys) or at + length > len(text):
                return i, size
            for k in range(length):
                text[u64(at + k)] = data[u64(start + k)]
            keys[size, 0], keys[size, 1], offsets[size + 1] = low, high, at + length
            found = size
            size += 1
            slots[slot] = size
        out[u64(i)] = found
    return len(starts), size


@kernel
def _find_keys(
    wanted: Array,
    first: int,
    grow: bool,
    seed: int,
    size: int,
    slots: Array,
    keys: Array,
    out: Array,
) -> tuple[int, int]:
    """Look keys up from `first` on, until the table is full. Returns how far, and the size."""
    mask = u64(len(slots) - 1)
    # Only a table that outgrows the processor's nearer caches gains from prefetching.
    prefetch_until = len(wanted) - 2 * _AHEAD if len(slots) > 1 << 17 else 0
    for i in range(first, len(wanted)):
        if i < prefetch_until:
            prefetch(slots, (_mix(wanted[u64(i + 2 * _AHEAD)], seed) >> u64(32)) & mask)
            prefetch(keys, slots[(_mix(wanted[u64(i + _AHEAD)], seed) >> u64(32)) & mask] - 1)
        key = wanted[u64(i)]
        slot = (_mix(key, seed) >> u64(32)) & mask
        found = i64(slots[slot]) - 1
        while found >= 0 and keys[u64(found)] != key:
            slot = (slot + u64(1)) & mask
            found = i64(slots[slot]) - 1
        if found < 0 and grow and key != NO_KEY:
            if size == len(keys):
                return i, size
            keys[u64(size)] = key
            found = size
            size += 1
            slots[slot] = size
        out[u64(i)] = found
    return len(wanted), size
