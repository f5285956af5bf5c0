"""Exact tables that number things in order of arrival: strings, and 64-bit keys.

Both use open addressing. Slots hold an id plus one, and are never saved: each table hashes with
a seed of its own, so no prepared input can make its keys collide.
"""

import os
from typing import Any

import numpy as np

from bayesic.arrays import Array, offsets_of, read_only, with_room
from bayesic.kernels import i64, inline, kernel, load_word, prefetch, u64
from bayesic.text.strings import Strings, bytes_at

UNKNOWN = -1
NO_KEY = np.uint64(2**64 - 1)
BLOCK = 256
# For each length below 16, the bits that it fills of two words.
_MASKS = np.array([divmod(2 ** (8 * length) - 1, 2**64)[::-1] for length in range(16)], np.uint64)


def new_seed() -> Any:
    return np.uint64(int.from_bytes(os.urandom(8)) | 1)


def _slots_for(capacity: int, spread: int) -> Array:
    return np.zeros(1 << (spread * capacity - 1).bit_length(), np.int32)


class Vocabulary:
    """Numbers strings by their bytes."""

    def __init__(self) -> None:
        self.size = 0
        self._seed = new_seed()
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
        done, block = 0, np.empty((3, BLOCK), np.uint64)
        while True:
            tables = self._slots, self._keys, self._text, self._offsets, block
            done, size = _find_strings(*strings, done, grow, self._seed, self.size, *tables, out)
            if grow:
                self.size = size
            if done == len(out):
                return out
            needed = self._offsets[size] + strings.ends[done] - strings.starts[done]
            self._text = with_room(self._text, needed)
            if size == len(self._keys):
                self._reserve(size * (16 if size < 1 << 14 else 4 if size < 1 << 18 else 2))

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
        self._slots = _slots_for(capacity, 4 if capacity < 1 << 17 else 2)
        if self.size:
            known, self.size = self.strings, 0
            self.ids(known, grow=True)


class KeyTable:
    """Numbers 64-bit keys. `NO_KEY` is never added."""

    def __init__(self) -> None:
        self.size = 0
        self._seed = new_seed()
        self._keys = np.empty(0, np.uint64)
        self.reserve(64)

    @property
    def keys(self) -> Array:
        return self._keys[: self.size]

    def ids(self, keys: Array, grow: bool = False) -> Array:
        """Each key's id. A new one is added if `grow`, and is `UNKNOWN` otherwise."""
        out = np.empty(len(keys), np.int32)
        done, block = 0, np.empty(BLOCK, np.uint64)
        while True:
            tables = self._slots, self._keys, block
            done, size = find_keys(keys, done, grow, self._seed, self.size, *tables, out)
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
def _hash_bytes(data: Array, start: int, end: int, seed: int) -> int:
    hashed = u64(end - start)
    while start + 8 <= end:
        hashed = _mix(hashed, seed) + load_word(data, start)
        start += 8
    return _mix(_mix(hashed, seed) + bytes_at(data, start, end - start), seed)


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


# Lookups go through a block in several short loops. The processor then overlaps the loads of
# dozens of items, where one long loop would keep only a few in flight: twice as fast.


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
    block: Array,
    out: Array,
) -> tuple[int, int]:
    """Look strings up from `first` on, until a table is full. Returns how far, and the size.

    A key of two words holds a string of up to 15 bytes whole, with its length. For a longer
    string it holds a hash, and the bytes are compared as well.
    """
    mask = u64(len(slots) - 1)
    lows, highs, homes = block[0], block[1], block[2]
    for base in range(first, len(starts), BLOCK):
        n = min(BLOCK, len(starts) - base)
        for j in range(n):
            start = starts[u64(base + j)]
            length = ends[u64(base + j)] - start
            if length >= 16:
                low, high = _hash_bytes(data, start, start + length, seed), u64(length)
                length = 255
            elif start + 16 <= len(data):
                low = load_word(data, start) & _MASKS[u64(length), 0]
                high = load_word(data, start + 8) & _MASKS[u64(length), 1]
            else:
                low, high = bytes_at(data, start, length), bytes_at(data, start + 8, length - 8)
            lows[j], highs[j] = low, high | (u64(length) << u64(56))
        for j in range(n):
            homes[j] = (_mix(lows[j] + highs[j] * seed, seed) >> u64(32)) & mask
        for j in range(n):
            prefetch(keys, 2 * (slots[homes[j]] - 1))
        for j in range(n):
            slot, low, high, i = homes[j], lows[j], highs[j], u64(base + j)
            while True:
                found = i64(slots[slot]) - 1
                if found < 0:
                    break
                differs = (keys[u64(found), 0] ^ low) | (keys[u64(found), 1] ^ high)
                if not differs and high >> u64(63):
                    for k in range(ends[i] - starts[i]):
                        differs |= u64(text[u64(offsets[found] + k)] ^ data[u64(starts[i] + k)])
                if not differs:
                    break
                slot = (slot + u64(1)) & mask
            if found < 0 and grow:
                at, length = offsets[size], ends[i] - starts[i]
                if size == len(keys) or at + length > len(text):
                    return base + j, size
                for k in range(length):
                    text[u64(at + k)] = data[u64(starts[i] + k)]
                keys[size, 0], keys[size, 1], offsets[size + 1] = low, high, at + length
                found = size
                size += 1
                slots[slot] = size
            out[i] = found
    return len(starts), size


@kernel
def find_keys(
    wanted: Array,
    first: int,
    grow: bool,
    seed: int,
    size: int,
    slots: Array,
    keys: Array,
    homes: Array,
    out: Array,
) -> tuple[int, int]:
    """Look keys up from `first` on, until the table is full. Returns how far, and the size."""
    mask = u64(len(slots) - 1)
    for base in range(first, len(wanted), BLOCK):
        n = min(BLOCK, len(wanted) - base)
        for j in range(n):
            homes[j] = (_mix(wanted[u64(base + j)], seed) >> u64(32)) & mask
        if len(slots) > 1 << 16:  # a smaller table is in the cache already
            for j in range(n):
                prefetch(slots, homes[j])
            for j in range(n):
                prefetch(keys, slots[homes[j]] - 1)
        for j in range(n):
            key, slot = wanted[u64(base + j)], homes[j]
            found = i64(slots[slot]) - 1
            while found >= 0 and keys[u64(found)] != key:
                slot = (slot + u64(1)) & mask
                found = i64(slots[slot]) - 1
            if found < 0 and grow and key != NO_KEY:
                if size == len(keys):
                    return base + j, size
                keys[u64(size)] = key
                found = size
                size += 1
                slots[slot] = size
            out[u64(base + j)] = found
    return len(wanted), size
