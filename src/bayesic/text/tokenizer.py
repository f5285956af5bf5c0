"""Cut texts into tokens: words, and single marks of punctuation."""

import numpy as np

from bayesic.arrays import Array, scratch
from bayesic.kernels import bytes_between, count_bits, inline, kernel, lowest_bit, u64
from bayesic.text.folding import fold
from bayesic.text.strings import Strings


def tokenize(texts: Strings) -> tuple[Strings, Array]:
    """All the texts' tokens in order, and the offsets at which each text's tokens start.

    The tokens last until this thread next folds or tokenizes.
    """
    folded = fold(texts)
    size = int(folded.ends[-1]) + 1 if len(folded.ends) else 0
    starts, ends = scratch("starts", size + 64, np.int64), scratch("ends", size + 64, np.int64)
    offsets = np.zeros(len(folded.ends) + 1, np.int64)
    n = _scan(folded.data, size, folded.ends, starts, ends, offsets)
    return Strings(folded.data, starts[:n], ends[:n]), offsets


@inline
def _letters(data: Array, at: int) -> int:
    ascii_letters = bytes_between(data, at, 97, 122) | bytes_between(data, at, 48, 57)
    return u64(ascii_letters | bytes_between(data, at, 95, 95) | bytes_between(data, at, 128, 255))  # type: ignore[no-any-return]


@inline
def _positions(bits: int, base: int, out: Array, n: int) -> int:
    """Append the positions of the set bits. Writing some spare ones saves a mispredicted exit."""
    end = n + count_bits(bits)
    while n < end:
        for k in range(20):
            out[u64(n + k)] = base + lowest_bit(bits)
            bits &= bits - u64(1)
        n += 20
    return end  # type: ignore[no-any-return]


@kernel
def _scan(
    data: Array, size: int, text_ends: Array, starts: Array, ends: Array, offsets: Array
) -> int:
    """Find tokens in `data[:size]`, 64 bytes at a time, with one bit standing for each byte."""
    one, top = u64(1), u64(63)
    n_starts = n_ends = row = 0
    last_letter = last_word = last_solid = u64(0)
    for at in range(0, size, 64):
        inside = ~u64(0) >> u64(max(0, at + 64 - size))
        letter = _letters(data, at) & inside
        # An apostrophe between two letters is part of the word, as in Unicode's word boundaries.
        between = ((letter << one) | last_letter) & _letters(data, at + 1)
        word = letter | (bytes_between(data, at, 39, 39) & between & inside)
        solid = (bytes_between(data, at, 33, 126) & inside) | letter
        continues = word & ((word << one) | last_word)
        firsts = solid & ~continues
        while row < len(text_ends) and text_ends[row] < at + 64:
            before = (one << u64(text_ends[row] - at)) - one
            offsets[row + 1] = n_starts + count_bits(firsts & before)
            row += 1
        n_starts = _positions(firsts, at, starts, n_starts)
        n_ends = _positions(((solid << one) | last_solid) & ~continues, at, ends, n_ends)
        last_letter, last_word, last_solid = letter >> top, word >> top, solid >> top
    return n_starts
