"""The extra evidence of a refined model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.counts import Counts
from bayesic.families.family import State
from bayesic.model.model import Model
from bayesic.model.refine.pairs import PairWeights
from bayesic.model.refine.words import WordWeights
from bayesic.model.statistics import Encoded, sections


@dataclass
class Refinement:
    """Weights for the features of some families, by their index, and for a table's cells.

    `n_rows` distinct rows were kept. On held-out ones, log loss fell by `gain` a row.
    """

    names: list[str]  # of the schema's columns
    words: dict[int, WordWeights]
    pairs: PairWeights | None
    n_rows: int
    gain: float = 0.0

    def add(self, encoded: Encoded, out: Array) -> None:
        """Add the rows' extra evidence to `out`. Unknown words and categories give none."""
        for index, words in self.words.items():
            out += words.evidence(*words.selection.bags(encoded[index]))
        if self.pairs:
            out += self.pairs.evidence(self.pairs.cells.locate(encoded))

    def cell_terms(self, encoded: Encoded) -> dict[tuple[int, ...], Array]:
        """By the positions of one column or two, its evidence: shape (n_rows, n_classes)."""
        return self.pairs.terms(self.pairs.cells.locate(encoded)) if self.pairs else {}

    def describe(self) -> dict[str, Any]:
        """What was fitted, in forms that JSON can hold. The most promising terms come first."""
        terms = dict.fromkeys(self.pairs.columns()) if self.pairs else {}
        named = [[self.names[position] for position in term] for term in terms]
        return {
            "rows": self.n_rows,
            "held_out_gain": self.gain,
            "features": {w.selection.name: w.selection.size for w in self.words.values()},
            "columns": [names[0] for names in named if len(names) == 1],
            "pairs": [names for names in named if len(names) == 2],
        }

    def state(self) -> State:
        # Ids are stable: a refined model never forgets, so saving has no features to drop.
        parts = {f"words{index}": words.state() for index, words in self.words.items()}
        parts["fit"] = {"n_rows": np.array(self.n_rows), "gain": np.array(self.gain)}
        if self.pairs:
            parts["pairs"] = self.pairs.state()
        return {f"{part}/{name}": a for part, state in parts.items() for name, a in state.items()}

    @classmethod
    def restore(cls, model: Model, state: State) -> Refinement:
        """Raises ValueError or LookupError if the arrays do not fit the model."""
        parts, families = sections(state), model.statistics.families
        words = {
            index: WordWeights.restore(family, parts[f"words{index}"])
            for index, family in enumerate(families)
            if isinstance(family, Counts) and f"words{index}" in parts
        }
        pairs = PairWeights.restore(families, parts["pairs"]) if "pairs" in parts else None
        fit = parts["fit"]
        return cls(model.schema.names, words, pairs, int(fit["n_rows"]), float(fit["gain"]))
