"""Seeded, stratified splits.

A split says how often each row is learned, with rows in the order of their classes.
Rows that are learned zero times are scored.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from bayesic.arrays import Array, offsets_of
from bayesic.messages import BayesicError, checked_number

# The options that each method takes, with their defaults.
METHODS: dict[str, dict[str, Any]] = {
    "kfold": {"folds": 10, "repeats": 1},
    "holdout": {"test_size": 0.2, "repeats": 10},
    "bootstrap": {"repeats": 20},
    "loo": {},
    "test": {},
}
_DRAWS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Plan:
    """How rows are to be split. `checked` makes one from a user's options."""

    method: str
    folds: int = 1
    repeats: int = 1
    test_size: float = 0
    seed: int = 0

    @classmethod
    def checked(cls, method: str | None, seed: int, **options: Any) -> Plan:
        given = {name: value for name, value in options.items() if value is not None}
        method = method or ("holdout" if "test_size" in given else "kfold")
        if method not in METHODS:
            raise BayesicError(f"There is no method {method!r}. Use {', '.join(METHODS)}.")
        for name in given.keys() - METHODS[method].keys():
            fitting = " or ".join(other for other, names in METHODS.items() if name in names)
            raise BayesicError(f"{name} belongs to the method {fitting}, not to {method}.")
        plan = cls(method, seed=seed, **METHODS[method] | given)
        checked_number("folds", plan.folds, low=2 if method == "kfold" else 1)
        checked_number("repeats", plan.repeats, low=1)
        checked_number("random_state", seed, low=0)
        size = plan.test_size
        usable = isinstance(size, Real) and (0 < size < 1 or (size >= 1 and size % 1 == 0))
        if method == "holdout" and not usable:
            raise BayesicError(
                f"test_size is {size!r}, but must be a fraction below 1 or a number of rows."
            )
        return plan

    def n_held_out(self, n_rows: int) -> int:
        if self.test_size < 1:
            return min(max(round(self.test_size * n_rows), 1), n_rows - 1)
        if self.test_size >= n_rows:
            raise BayesicError(
                f"Holding out {self.test_size:,.0f} of {n_rows:,} rows leaves none to learn from. "
                "Give a smaller test size."
            )
        return int(self.test_size)


class Splits:
    """A plan's splits of rows with these class sizes. Each can be made again at any time."""

    def __init__(self, plan: Plan, class_sizes: Array) -> None:
        self.plan, self._bounds = plan, offsets_of(class_sizes)
        self.n_rows = int(self._bounds[-1])
        self._dealt: tuple[int, Array] | None = None

    def __len__(self) -> int:
        return self.plan.repeats * self.plan.folds

    def __getitem__(self, index: int) -> Array:
        if index >= len(self):
            raise IndexError(index)
        repeat, fold = divmod(index, self.plan.folds)
        if self._dealt is None or self._dealt[0] != repeat:
            self._dealt = repeat, self._deal(np.random.default_rng([self.plan.seed, repeat]))
        dealt = self._dealt[1]
        return dealt if self.plan.folds == 1 else (dealt != fold).view(np.uint8)

    def _deal(self, random: np.random.Generator) -> Array:
        """Each row's fold or, if there are no folds, the split itself."""
        plan, n = self.plan, self.n_rows
        if plan.method == "bootstrap":
            return self._draw(random)
        if plan.method == "holdout":
            # Evenly spaced rows from a random start: every row has the same chance, even in a
            # class too small to be owed a whole one.
            dealt = np.ones(n, np.uint8)
            owed = (self._bounds * plan.n_held_out(n) + random.integers(n)) // n
            for start, size in zip(self._bounds, np.diff(owed), strict=False):
                dealt[start : start + size] = 0
        else:
            folds = np.arange(plan.folds, dtype=np.min_scalar_type(plan.folds))
            dealt = np.tile(folds, n // plan.folds + 1)[:n]
        for start, stop in pairwise(self._bounds):
            random.shuffle(dealt[start:stop])
        return dealt

    def _draw(self, random: np.random.Generator) -> Array:
        times = np.zeros(self.n_rows, np.uint8)
        for start, stop in pairwise(self._bounds):
            for done in range(start, stop, _DRAWS_AT_ONCE):
                drawn = random.integers(start, stop, min(stop - done, _DRAWS_AT_ONCE))
                np.add.at(times, drawn, np.uint8(1))
        return times
