"""An exact table that numbers strings in order of arrival, as a `KeyTable` does keys."""

import numpy as np

from bayesic.arrays import Array, offsets_of, read_only, with_room
from bayesic.kernels import i64, inline, kernel, load_word, prefetch, u64
from bayesic.text.keys import BLOCK, FIXED_SEED, mix, new_seed, slots_for
from bayesic.text.strings import Strings, bytes_at

# For each length below 16, the bits that it fills of two words.
_MASKS = np.array([divmod(2 ** (8 * length) - 1, 2**64)[::-1] for length in range(16)], np.uint64)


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
        """Each string's id. A new one is added if `grow`, and is -1 otherwise."""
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
        self._slots = slots_for(capacity, 4 if capacity < 1 << 17 else 2)
        if self.size:
            known, self.size = self.strings, 0
            self.ids(known, grow=True)


def hash_strings(strings: Strings) -> Array:
    """A 64-bit hash of each string, the same in every process."""
    out = np.empty(len(strings.starts), np.uint64)
    _hash_strings(*strings, out)
    return out


@inline
def _hash_bytes(data: Array, start: int, end: int, seed: int) -> int:
    hashed, rest = u64(end - start), (end - start) & 7
    for at in range(start, end - 7, 8):
        hashed = mix(hashed, seed) + load_word(data, at)
    if end - start < 8:
        return mix(mix(hashed, seed) + bytes_at(data, start, rest), seed)
    last = load_word(data, end - 8) >> u64(8) >> u64(56 - 8 * rest)
    return mix(mix(hashed, seed) + last, seed)


@inline
def _differ(a: Array, a_start: int, b: Array, b_start: int, length: int) -> int:
    """Zero if these bytes, at least eight of them, are the same."""
    differs = load_word(a, a_start + length - 8) ^ load_word(b, b_start + length - 8)
    for k in range(0, length - 8, 8):
        differs |= load_word(a, a_start + k) ^ load_word(b, b_start + k)
    return differs  # type: ignore[no-any-return]


@kernel
def _hash_strings(data: Array, starts: Array, ends: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = _hash_bytes(data, starts[i], ends[i], FIXED_SEED)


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
            homes[j] = (mix(lows[j] + highs[j] * seed, seed) >> u64(32)) & mask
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
                    differs = _differ(text, offsets[found], data, starts[i], ends[i] - starts[i])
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
