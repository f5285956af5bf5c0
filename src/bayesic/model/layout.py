"""Which of the tuned numbers is which."""

from __future__ import annotations

from collections import Counter

import numpy as np

from bayesic.arrays import Array
from bayesic.model.sample import MOST_ROWS
from bayesic.model.statistics import Statistics

MOST_WEIGHTS = _MOST_BIASES = 400


class Layout:
    """Weights, then length powers, then biases. In a wide table, neighbours share a weight."""

    def __init__(self, statistics: Statistics) -> None:
        families = statistics.families
        sizes = [len(family.weights) for family in families]
        self.with_length = [index for index, family in enumerate(families) if family.has_length]
        self.joint_widths = {i: len(f.names) for i, f in enumerate(families) if f.n_joint}
        n_signals = sum(sizes) - len(self.joint_widths)
        # A weight that many columns share says little of any, and fewer weights are fitted better.
        most = MOST_WEIGHTS if n_signals <= 4 * MOST_WEIGHTS else MOST_WEIGHTS // 4
        together = -(-n_signals // most)
        seen: Counter[str] = Counter()
        keys, groups, firmness, columns = [], [], [], []
        for index, family in enumerate(families):
            size = sizes[index] - family.n_joint
            each = size if family.has_length else size // len(family.names)
            column, signal = np.divmod(np.arange(size), each)
            # Columns of one kind are numbered through all families, but a text stays apart.
            kind = f"{family.kind}{index if family.has_length else ''}"
            column, seen[kind] = (seen[kind] + column) // together, seen[kind] + size // each
            keys.append((list(seen).index(kind) << 40) + column * each + signal)
            keys.append(np.full(family.n_joint, (1 << 60) + index))
            groups.append(self.with_length.index(index) if family.has_length else -1)
            firmness.append(family.firmness)
            columns += [1 / each] * size + [0.0] * family.n_joint
        # Each signal's weight, for all families end to end and for each.
        _, firsts, self.shared = np.unique(np.concatenate(keys), True, True)
        self.places = np.split(self.shared, np.cumsum(sizes[:-1], dtype=int))
        self.groups, self.firmness = (np.repeat(a, sizes)[firsts] for a in (groups, firmness))
        # How many columns each weight stands for.
        self.columns = np.bincount(self.shared, columns)
        self.n_weights, self.n_classes = len(firsts), len(statistics.classes)
        self.n_biases = self.n_classes if self.n_classes <= _MOST_BIASES else 0
        self.biases_from = self.n_weights + len(self.with_length)
        self.size = self.biases_from + self.n_biases

    def places_in(self, old: Layout, families: dict[int, int]) -> Array:
        """Where each number is in `old`, or -1, given the `families` here and their index there."""
        source = np.full(self.size, -1)
        source[self.biases_from :] = np.arange(old.biases_from, old.size)
        for index, was in families.items():
            source[self.places[index]] = old.places[was]
            if index in self.with_length:
                power = self.n_weights + self.with_length.index(index)
                source[power] = old.n_weights + old.with_length.index(was)
        return source

    @property
    def row_cost(self) -> int:
        """About how many numbers the signals of one left-out row take."""
        return self.n_classes * max(self.n_weights, len(self.shared) // 8)

    def sample_size(self) -> int:
        """As many rows as tuning gains from, and can afford."""
        enough = 8000 if self.with_length else MOST_ROWS
        return max(min(enough, 3_000_000 // self.row_cost), 300)
