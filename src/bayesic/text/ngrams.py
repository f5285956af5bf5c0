"""Texts as the ids of their words, pairs of words, and longer runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesic.arrays import Array, offsets_of, scratch
from bayesic.kernels import kernel, u64
from bayesic.sources.arrow import present
from bayesic.text.bag import Bag
from bayesic.text.keys import NO_KEY, KeyTable
from bayesic.text.strings import Strings
from bayesic.text.tokenizer import tokenize
from bayesic.text.vocabulary import Vocabulary

# Stands for the start of a text, in the place of a pair's first word.
_START = 2**31 - 1
START_MARK = "<start>"


class NGrams:
    """One table for each length of run. A longer run is a shorter run's id and a word's id."""

    def __init__(
        self, longest: int, min_length: int, stop_words: Sequence[str], mark_start: bool
    ) -> None:
        self.words = Vocabulary()
        self.runs = [KeyTable() for _ in range(longest - 1)]
        self._min_length = min_length
        self._mark_start = mark_start
        self._stop_words = Vocabulary()
        self._stop_phrases: _Phrases | None = None
        if stop_words:
            # As given, for users' own tokens, and as our tokenizer spells them.
            given = Strings.of(stop_words)
            tokens, offsets = tokenize(given)
            self._stop_words.ids(given, grow=True)
            self._stop_words.ids(tokens.take(offsets[:-1][np.diff(offsets) == 1]), grow=True)
            if np.diff(offsets).max() > 1:
                self._stop_phrases = _Phrases(tokens, offsets)

    @property
    def sizes(self) -> list[int]:
        return [self.words.size, *(table.size for table in self.runs)]

    def tokens(self, texts: Any) -> tuple[Strings, Array]:
        """The tokens that count in Arrow texts or token lists, and each row's offset."""
        if hasattr(texts, "flatten"):
            flat = texts.flatten()
            tokens = Strings.from_arrow(flat)
            offsets = offsets_of(np.where(present(texts), np.diff(texts.offsets.to_numpy()), 0))
            wanted = [present(flat)]
        else:
            tokens, offsets = tokenize(Strings.from_arrow(texts))
            wanted = [~self._stop_phrases.cover(tokens, offsets)] if self._stop_phrases else []
        if self._min_length > 1:
            characters = offsets_of(tokens.data[: tokens.ends.max(initial=0)] & 0xC0 != 0x80)
            wanted.append(characters[tokens.ends] - characters[tokens.starts] >= self._min_length)
        if self._stop_words.size:
            wanted.append(self._stop_words.ids(tokens) < 0)
        if wanted:
            kept = np.logical_and.reduce(wanted)
            return tokens.take(kept), offsets_of(kept)[offsets]
        return tokens, offsets

    def encode(self, texts: Any, grow: bool) -> list[Bag]:
        return self.bags(*self.tokens(texts), grow)

    def bags(self, tokens: Strings, offsets: Array, grow: bool) -> list[Bag]:
        """One bag for each length, with an entry for each token: the run that ends there."""
        words = ids = self.words.ids(tokens, grow)
        bags = [Bag(offsets, words)]
        for table in self.runs:
            keys = scratch("keys", len(words), np.uint64)[: len(words)]
            _extend(offsets, ids, words, self._mark_start and ids is words, keys)
            ids = table.ids(keys, grow)
            bags.append(Bag(offsets, ids))
        return bags

    def translate(self, other: "NGrams", wanted: Sequence[Array], grow: bool) -> list[Array]:
        """The ids here of `other`'s features, where `wanted`; elsewhere unknown."""
        ids = [np.full(size, -1, np.int32) for size in other.sizes]
        ids[0][wanted[0]] = self.words.ids(other.words.strings.take(wanted[0]), grow)
        for order, table in enumerate(self.runs):
            keys = other.runs[order].keys.copy()
            _translate(keys, wanted[order + 1], ids[order], ids[0])
            if grow:
                table.reserve(len(keys))
            ids[order + 1] = table.ids(keys, grow)
        return ids

    def names(self, order: int, ids: Array) -> list[str]:
        """The text of some runs of `order + 1` tokens."""
        if order == 0:
            return self.words.strings.take(ids).decode()
        keys = self.runs[order - 1].keys[ids]
        heads, last = (keys >> 32).astype(np.int64), (keys & 0xFFFFFFFF).astype(np.int64)
        named = iter(self.names(order - 1, heads[heads != _START]))
        return [
            f"{START_MARK if head == _START else next(named)} {word}"
            for head, word in zip(heads.tolist(), self.names(0, last), strict=True)
        ]

    def by_spelling(self, order: int) -> Array:
        """The ids of the runs of `order + 1` tokens, sorted word by word."""
        names = [*self.words.strings.decode(), START_MARK]
        ids = np.array(sorted(range(len(names)), key=names.__getitem__))
        ranks = word_ranks = ids.argsort()
        for table in self.runs[:order]:
            heads = ranks.take((table.keys >> 32).astype(np.int64), mode="clip")  # `_START` is last
            last = word_ranks.take((table.keys & 0xFFFFFFFF).astype(np.int64))
            ranks = (ids := (heads << 32 | last).argsort()).argsort()
        return ids[ids < self.sizes[order]]

    def state(self) -> dict[str, Array]:
        runs = {f"runs{order + 2}": table.keys for order, table in enumerate(self.runs)}
        return self.words.state() | runs

    def restore(self, state: dict[str, Array]) -> None:
        self.words.restore(state)
        for order, table in enumerate(self.runs):
            keys = state[f"runs{order + 2}"].astype(np.uint64)
            heads = keys >> 32
            if ((heads >= self.sizes[order]) & (heads != _START)).any() or (
                keys & 0xFFFFFFFF >= self.words.size
            ).any():
                raise ValueError("a pair names a word that is not there")
            table.reserve(len(keys))
            table.ids(keys, grow=True)


class _Phrases:
    """Runs of several tokens to look for, such as the characters of a Chinese word."""

    def __init__(self, tokens: Strings, offsets: Array) -> None:
        lengths = np.diff(offsets)
        several = lengths > 1
        tokens, offsets = tokens.take(several.repeat(lengths)), offsets_of(lengths[several])
        self._runs = NGrams(int(lengths.max()), 1, (), False)
        bags = self._runs.bags(tokens, offsets, grow=True)
        # For each length, which runs are whole phrases. The last place is for unknown runs.
        self._whole = [np.zeros(size + 1, bool) for size in self._runs.sizes]
        for order, bag in enumerate(bags):
            self._whole[order][bag.ids[offsets[1:][lengths[several] == order + 1] - 1]] = True

    def cover(self, tokens: Strings, offsets: Array) -> Array:
        """Which tokens are part of a phrase."""
        covered = np.zeros(len(tokens.starts), bool)
        for order, bag in enumerate(self._runs.bags(tokens, offsets, grow=False)):
            ends = np.flatnonzero(self._whole[order][bag.ids])
            covered[ends[:, None] - np.arange(order + 1)] = True
        return covered


@kernel
def _extend(offsets: Array, runs: Array, words: Array, mark_start: bool, keys: Array) -> None:
    """Key each word with the run that ends just before it."""
    for row in range(len(offsets) - 1):
        before = _START if mark_start else -1
        for t in range(offsets[row], offsets[row + 1]):
            word = words[u64(t)]
            keys[u64(t)] = NO_KEY if (before | word) < 0 else (u64(before) << u64(32)) | u64(word)
            before = runs[u64(t)]


@kernel
def _translate(keys: Array, wanted: Array, runs: Array, words: Array) -> None:
    for i in range(len(keys)):
        head = keys[i] >> u64(32)
        before, word = _START if head == _START else runs[head], words[keys[i] & u64(0xFFFFFFFF)]
        lost = (before | word) < 0 or not wanted[i]
        keys[i] = NO_KEY if lost else (u64(before) << u64(32)) | u64(word)
