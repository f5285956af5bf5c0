"""An exact table that numbers 64-bit keys in order of arrival, and the hashing behind it.

It uses open addressing. Slots hold an id plus one, and are never saved: each table hashes with
a seed of its own, so no prepared input can make its keys collide.
"""

import os
from typing import Any

import numpy as np

from bayesic.arrays import Array, read_only
from bayesic.kernels import i64, inline, kernel, prefetch, u64

NO_KEY = np.uint64(2**64 - 1)
# For hashes that must be the same in every process.
FIXED_SEED: Any = np.uint64(0xD6E8FEB86659FD93)
# Lookups go through a block in several short loops. The processor then overlaps the loads of
# dozens of items, where one long loop would keep only a few in flight: twice as fast.
BLOCK = 256


def new_seed() -> Any:
    return np.uint64(int.from_bytes(os.urandom(8)) | 1)


def slots_for(capacity: int, spread: int) -> Array:
    return np.zeros(1 << (spread * capacity - 1).bit_length(), np.int32)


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
        """Each key's id. A new one is added if `grow`, and is -1 otherwise."""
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
            self._slots = slots_for(capacity, 8 if capacity < 1 << 14 else 2)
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


def hash_rows(hashes: Array, words: Array) -> None:
    """Stir each row of a matrix of unsigned integers into its running hash, in place."""
    _hash_rows(hashes, read_only(words))


@inline
def mix(key: int, seed: int) -> int:
    key = (key ^ (key >> u64(32))) * seed
    return u64((key ^ (key >> u64(29))) * u64(0x9E3779B97F4A7C15))  # type: ignore[no-any-return]


@kernel
def _hash_rows(hashes: Array, words: Array) -> None:
    seed = FIXED_SEED
    for i in range(len(hashes)):
        total = hashes[i]
        for j in range(words.shape[1]):
            total += mix(u64(words[i, j]) + u64(j + 1) * seed, seed)
        hashes[i] = mix(total, seed)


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
            homes[j] = (mix(wanted[u64(base + j)], seed) >> u64(32)) & mask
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
