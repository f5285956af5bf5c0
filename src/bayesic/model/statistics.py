"""All that a model has counted."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayesic.arrays import Array
from bayesic.families.categorical import Categorical
from bayesic.families.counts import Counts
from bayesic.families.family import ROUNDING, NeverLearned, State, class_sums
from bayesic.families.features import Words
from bayesic.messages import BayesicError
from bayesic.model import labels
from bayesic.model.schema import SURE_OF_KINDS, Schema
from bayesic.model.settings import Settings
from bayesic.sources.table import Table, arrow_strings

# A table's rows as each family encoded them.
Encoded = list[Any]


class Statistics:
    """Class weights and families, for a fixed, sorted set of classes."""

    def __init__(self, schema: Schema, settings: Settings, classes: Array) -> None:
        self.schema, self.settings, self.classes = schema, settings, classes
        self.class_weights = np.zeros(len(classes))
        self.n_rows = 0
        self.families = schema.families(settings, len(classes))

    def encode(self, table: Table, grow: bool = False) -> Encoded:
        return [family.encode(table, grow) for family in self.families]

    def add(self, encoded: Encoded, y: Array, weight: Array) -> None:
        """Count rows; with weights that are all negative, take them back unchecked."""
        for family, rows in zip(self.families, encoded, strict=True):
            family.add(rows, y, weight)
        self._add_weights(y, weight)

    def count(self, table: Table, y: Array, weight: Array) -> None:
        """Encode and add. If that raises, the statistics are spoilt."""
        for family in self.families:
            family.count(table, y, weight)
        self._add_weights(y, weight)

    def _add_weights(self, y: Array, weight: Array) -> None:
        change = class_sums(y, weight, len(self.classes))
        self._add_rows(change, -len(y) if len(y) and weight[0] < 0 else len(y))

    def _add_rows(self, change: Array, n_rows: int) -> None:
        total = self.class_weights + change
        self.class_weights = total * (total > -ROUNDING * change)
        self.n_rows = max(self.n_rows + n_rows, 0)

    def plus(self, other: Statistics) -> Statistics:
        """Add `other`, in place unless it brings new classes. Returns the sum."""
        total = self.including(other.classes)
        total._merge(other, 1.0)
        return total

    def including(self, classes: Array) -> Statistics:
        """These statistics if they have all `classes`; otherwise a copy that has."""
        classes = labels.united(self.classes, classes)
        return self if classes is self.classes else self.copy(classes)

    def check_holds(self, other: Statistics, outcome: str) -> None:
        """Raise, with `outcome` in the message, unless `other` could be a part of these."""
        places = labels.places(other.classes, self.classes)
        lacking = other.class_weights * (1 - ROUNDING) > self.class_weights[places] * (places >= 0)
        advice = f"{outcome}. Pass rows and labels exactly as they were learned."
        emptied = self.emptied(other)
        any_emptied = emptied.any()
        try:
            if lacking.any():
                raise NeverLearned(f"class {labels.spelled(other.classes)[lacking.argmax()]!r}")
            mine: Any
            for mine, theirs in zip(self.families, other.families, strict=True):
                if not (self.settings.bounded and _is_text(mine)):  # rare words are gone already
                    mine.check_holds(theirs, places.clip(0))
                    at_risk = any_emptied and isinstance(mine, Counts)
                    if at_risk and (mine.beyond(theirs, places) & emptied).any():
                        raise BayesicError(
                            "These rows were not all learned: they are as many as a class has, but "
                            f"lack some of its counts in column {mine.names[0]!r}. {advice}"
                        )
        except NeverLearned as what:
            raise BayesicError(
                f"These rows were not all learned: they hold more of {what} than the model does. "
                f"{advice}"
            ) from None

    def emptied(self, other: Statistics) -> Array:
        """Which classes of `other` have all the weight that they have here."""
        mine = self.class_weights[labels.places(other.classes, self.classes)]
        return other.class_weights >= mine * (1 - ROUNDING)  # type: ignore[no-any-return, unused-ignore]

    def minus(self, other: Statistics) -> Statistics | None:
        """Subtract `other` in place, unchecked. Returns the rest, without emptied classes."""
        self._merge(other, -1.0)
        left = self.class_weights > 0
        return self if left.all() else self.copy(self.classes[left]) if left.any() else None

    def _merge(self, other: Statistics, sign: float, wanted: dict[int, Any] | None = None) -> None:
        # A class that has no place here has no counts either.
        places = labels.places(other.classes, self.classes).clip(0)
        for index, (mine, theirs) in enumerate(zip(self.families, other.families, strict=True)):
            mine.merge(
                theirs, places, sign, *([wanted[index]] if wanted and index in wanted else [])
            )
        change = np.bincount(places, other.class_weights, len(self.classes))
        self._add_rows(sign * change, int(sign) * other.n_rows)

    def copy(
        self, classes: Array | None = None, wanted: dict[int, Any] | None = None
    ) -> Statistics:
        """A copy without the words and values that are no longer counted."""
        copy = Statistics(self.schema, self.settings, self.classes if classes is None else classes)
        copy._merge(self, 1.0, wanted)
        return copy

    def few_values(self) -> dict[str, list[str]]:
        """The cells of each column that has had none, or too few to tell categories from texts."""
        found = {}
        for family in self.families:
            column = self.schema.columns[family.positions[0]]
            if not isinstance(family, Categorical) or column.chosen:
                continue
            if self.n_rows < SURE_OF_KINDS or (column.empty and family.features.sizes[0] < 2):
                values, _, counts = family.counted()
                times = np.ceil(counts.clip(0, SURE_OF_KINDS)).astype(int)
                found[column.name] = [v for v in np.array(values, object).repeat(times) if v]
        return found

    def widened(self, schema: Schema) -> Statistics:
        """These statistics under a schema with new columns, or with texts that were categories."""
        wide = Statistics(schema, self.settings, self.classes)
        wide._add_rows(self.class_weights, self.n_rows)
        kept = {family.positions[0]: family for family in self.families}
        for index, family in enumerate(wide.families):
            first = family.positions[0]
            old, y = kept.get(first), np.arange(len(self.classes), dtype=np.int32)
            if old and schema.columns[first] == self.schema.columns[first]:
                wide.families[index] = old
                continue
            cells, weight = np.full(len(y), np.nan), self.class_weights
            if isinstance(old, Categorical) and any(old.counted()[0]):
                values, y, weight = old.counted()
                cells = arrow_strings([value or None for value in values])
            family.add(family.encode(Table(len(y), [cells] * schema.width), grow=True), y, weight)
        return wide

    def bounded(self, final: bool) -> Statistics:
        """Without rare words, as the settings ask.

        While rows still arrive, `min_count` waits and the vocabulary may reach twice its size,
        so that a new word has time to become common.
        """
        most, wanted = self.settings.max_features, {}
        for index, family in enumerate(self.families if self.settings.bounded else ()):
            if isinstance(family, Counts) and _is_text(family):
                due = final or (most is not None and sum(family.features.sizes) > 2 * most)
                if due and (
                    kept := family.commonest(self.settings.min_count if final else 0, most)
                ):
                    wanted[index] = kept
        return self.copy(wanted=wanted) if wanted else self

    def state(self) -> State:
        counted = (f for f in self.families if isinstance(f, Counts) and f.features.open)
        stale = any(
            t.n_live < n for f in counted for t, n in zip(f.tables, f.features.sizes, strict=True)
        )
        state = {"class_weights": self.class_weights, "n_rows": np.array(self.n_rows)}
        for index, family in enumerate((self.copy() if stale else self).families):
            state |= {f"family{index}/{name}": array for name, array in family.state().items()}
        return state

    def restore(self, state: State) -> None:
        self._add_rows(
            state["class_weights"].reshape(len(self.classes)) + 0.0, int(state["n_rows"])
        )
        parts = sections(state)
        for index, family in enumerate(self.families):
            family.restore(parts[f"family{index}"])


def sections(state: State) -> dict[str, State]:
    """Group arrays by the part of their names before the first slash."""
    groups: dict[str, State] = {}
    for name, array in state.items():
        head, _, rest = name.partition("/")
        groups.setdefault(head, {})[rest] = array
    return groups


def _is_text(family: Any) -> bool:
    return isinstance(getattr(family, "features", None), Words)
