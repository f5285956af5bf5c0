"""What the likelihoods over counted features share."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Callable, Sequence
from operator import call
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from bayesic.arrays import Array
from bayesic.families.count_table import SLICE, CountTable, View
from bayesic.families.evidence import Evidence, add_evidence
from bayesic.families.family import (
    ROUNDING,
    Family,
    NeverLearned,
    Own,
    Smoothing,
    State,
    class_sums,
)
from bayesic.families.features import Features, Rows
from bayesic.text.bag import Bag
from bayesic.threads import building, deal

T = TypeVar("T")

# With no `alpha` given, tuning mixes the evidence under each of these.
ALPHAS = (1.0, 0.1, 0.01)


class Totals(NamedTuple):
    """Sums over the features in use, with a row for each left-out row, or one row for all."""

    counts: Array  # (n_tables, n, n_classes)
    n_features: Array  # (n_tables, n, 1)
    rows: Array  # (n, n_classes): the weight of rows whose cell is not missing


class Counts(Family):
    """Counts by feature and class. A subclass is a formula for one occurrence's evidence.

    The formula has a part for each cell, a part that all classes share and a part for each class,
    so scoring never visits a count of zero.
    """

    has_length = True
    firmness = 0.5
    binary = False

    def __init__(
        self,
        positions: Sequence[int],
        names: Sequence[str],
        n_classes: int,
        features: Features,
        alphas: Sequence[Any] = (1.0,),
        drop_frequent: int = 0,
    ) -> None:
        self.features, self.alphas, self.drop_frequent = features, alphas, drop_frequent
        self.tables = [CountTable(n_classes, size) for size in features.sizes]
        self.class_rows = np.zeros(n_classes)
        super().__init__(positions, names, n_classes)
        self.changed()

    @abstractmethod
    def _gain(self, view: View, smooth: Smoothing) -> tuple[Array, Any]:
        """Per cell, its evidence beyond that of a zero count; per entry, the shared part."""

    @abstractmethod
    def _per_class(self, totals: Totals, smooth: Smoothing) -> Array:
        """The part of any known feature's evidence that depends on the class alone."""

    def start(self, share: float, plain: bool) -> Array:
        return np.eye(1, len(self.alphas)).ravel()

    def changed(self) -> None:
        self.cache: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"cache": {}}

    def encode(self, table: Any, grow: bool = False) -> Rows:
        rows = self.features.encode(table, self.positions, grow, self.binary)
        if grow:
            self._reserve()
        return rows

    def _reserve(self) -> None:
        for table, size in zip(self.tables, self.features.sizes, strict=True):
            table.reserve(size)
        self.changed()

    def add(self, rows: Rows, y: Array, weight: Array) -> None:
        for table, bag in zip(self.tables, rows.bags, strict=True):
            table.add(bag, y, weight)
        counted = weight if rows.present is None else weight * rows.present
        self._add_rows(class_sums(y, counted, self.n_classes))

    def _add_rows(self, change: Array) -> None:
        total = self.class_rows + change
        self.class_rows = total * (total > -ROUNDING * change)
        self.changed()

    def _cells_of(
        self, other: Self, places: Array, grow: bool, wanted: Sequence[Array] | None = None
    ) -> list[tuple[Array, Array, Array]]:
        """`other`'s cells, numbered as here. Features that it no longer counts are left behind."""
        live = wanted or [table.totals() > 0 for table in other.tables]
        jobs: list[Callable[[], Any]] = [
            lambda: self.features.translate(other.features, live, grow),
            lambda: [table.cells() for table in other.tables],
        ]
        ids, cells = deal(call, jobs, other._work(), self.n_jobs)
        return [(i.take(f), places.take(c), n) for i, (f, c, n) in zip(ids, cells, strict=True)]

    def _work(self) -> int:
        return sum(table.n_cells for table in self.tables)

    def merge(
        self, other: Self, places: Array, sign: float = 1.0, wanted: Sequence[Array] | None = None
    ) -> None:
        cells = self._cells_of(other, places, sign > 0, wanted)
        self._reserve()

        def add(order: int) -> None:
            features, classes, counts = cells[order]
            self.tables[order].add_cells(features, classes, counts if sign > 0 else -counts)

        deal(add, range(len(cells)), other._work(), self.n_jobs)
        self._add_rows(sign * np.bincount(places, other.class_rows, self.n_classes))

    def check_holds(self, other: Self, places: Array) -> None:
        for table, cells in zip(self.tables, self._cells_of(other, places, False), strict=True):
            if not table.holds(*cells).all():
                raise NeverLearned(f"some words or values of column {self.names[0]!r}")

    def beyond(self, other: Self, places: Array) -> Array:
        """For each class of `other`, whether it has more counts here."""
        mine, theirs = (sum(table.class_totals for table in f.tables) for f in (self, other))
        return np.asarray(mine)[places] * (1 - ROUNDING) > theirs  # type: ignore[no-any-return]

    def commonest(self, min_count: float, most: int | None) -> list[Array] | None:
        """For `merge`: the features within these bounds, or None if all of them are."""
        everything = np.concatenate([table.totals() for table in self.tables])
        wanted = (everything >= min_count) & (everything > 0)
        if most is not None and wanted.sum() > most:
            # On a tie, words come before the pairs that are made of them.
            wanted[np.argsort(-everything, kind="stable")[most:]] = False
        return None if wanted.all() else np.split(wanted, np.cumsum(self.features.sizes)[:-1])

    def dropped(self) -> Array:
        """The features of the first table that scoring passes over."""
        return self._frequent()[0] if self.drop_frequent else _NONE

    def _frequent(self) -> tuple[Array, float]:
        """The `drop_frequent` commonest words, ties going by spelling, and the next one's count."""
        if "frequent" not in self.cache:
            totals, n = self.tables[0].totals(), self.drop_frequent
            runner_up = np.partition(totals, -n - 1)[-n - 1] if n < len(totals) else 0.0
            ids = np.flatnonzero((totals >= runner_up) & (totals > 0)).astype(np.int32)
            order = np.lexsort((np.array(self.features.names(0, ids), object), -totals[ids]))
            self.cache["frequent"] = ids[order[:n]], float(runner_up)
        return self.cache["frequent"]  # type: ignore[no-any-return]

    def needs_refit(self, rows: Rows, own: Own) -> Array | None:
        if not self.drop_frequent:
            return None
        frequent, runner_up = self._frequent()
        view, bag = self.tables[0].view_for(self.once(rows.bags[0], 0), own)
        overtaken = np.isin(view.features, frequent) & (view.totals <= runner_up)
        return bag.row_sums(overtaken[bag.ids]) > 0

    def once(self, bag: Bag, order: int) -> Bag:
        return bag if self.binary else bag.counted(self.tables[order].n_features)

    def known_ids(self, order: int) -> Array:
        """The features of one table that give evidence."""
        table = self.tables[order]
        return np.flatnonzero(self._known(table.features(), table.totals(), order)).astype(np.int32)

    def known(self, view: View, order: int) -> Array:
        """Which of a view's entries give evidence."""
        return self._known(view.features, view.totals, order)

    def _known(self, ids: Array, totals: Array, order: int) -> Array:
        known = totals > 0 if self.features.open else np.ones(len(totals), bool)
        if order == 0 and len(self.dropped()):
            known &= ~np.isin(ids, self.dropped())
        return known

    def totals(self) -> Totals:
        if "totals" not in self.cache:
            counts = np.array([table.class_totals for table in self.tables])
            sizes = [t.n_live if self.features.open else t.n_features for t in self.tables]
            if len(self.dropped()):
                dropped = self.tables[0].matrix(self.dropped())
                counts[0] = np.maximum(counts[0] - dropped.sum(0), 0)
                sizes[0] -= int(dropped.any(1).sum()) if self.features.open else len(dropped)
            n_features = np.array(sizes, np.float64)[:, None, None]
            self.cache["totals"] = Totals(counts[:, None], n_features, self.class_rows[None])
        return self.cache["totals"]  # type: ignore[no-any-return]

    def _left_out(self, rows: Rows, own: Own) -> tuple[list[tuple[View, Bag]], Totals]:
        """Each row's counts and totals without that row."""
        whole, spread = self.totals(), own.spread(self.n_classes)
        views, counts, n_features = [], [], []
        for order, (table, bag) in enumerate(zip(self.tables, rows.bags, strict=True)):
            if order == 0 and len(self.dropped()):
                bag = bag.keep(~np.isin(bag.ids, self.dropped()))
            bag = self.once(bag, order)
            view, bag = table.view_for(bag, own)
            views.append((view, bag))
            left = whole.counts[order] - spread * bag.row_sums()[:, None]
            counts.append(left * (left > ROUNDING * whole.counts[order]))
            alone = (view.totals == 0) & self.features.open
            lost = bag.row_sums(alone.take(bag.ids)) if alone.any() else np.zeros(bag.n_rows)
            n_features.append(whole.n_features[order] - lost[:, None])
        left = whole.rows - (spread if rows.present is None else spread * rows.present[:, None])
        return views, Totals(np.array(counts), np.array(n_features), np.maximum(left, 0))

    def _smoothings(self, weights: Array, zeros: bool) -> list[tuple[float, Smoothing]]:
        pairs = zip(weights.tolist(), self.alphas, strict=True)
        return [(weight, Smoothing(alpha, zeros)) for weight, alpha in pairs if weight]

    def _weighted_gain(
        self, view: View, order: int, weights: Array, zeros: bool
    ) -> tuple[Any, Any]:
        gain: Any = None
        shared: Any = 0.0
        for weight, smooth in self._smoothings(weights, zeros):
            cells, entries = self._gain(view, smooth)
            cells *= weight
            gain, shared = cells if gain is None else gain + cells, shared + weight * entries
        return gain, shared

    def weighted_per_class(self, totals: Totals, order: int, weights: Array, zeros: bool) -> Array:
        per_class = np.zeros((1, self.n_classes))
        for weight, smooth in self._smoothings(weights, zeros):
            per_class = per_class + weight * self._per_class(totals, smooth)
        return per_class

    def evidence(self, view: View, order: int, weights: Array, zeros: bool) -> Evidence:
        gain, shared = self._weighted_gain(view, order, weights, zeros)
        known = self.known(view, order)
        if gain is None:
            gain = np.zeros(len(view.counts))
        elif view.own is not None or len(self.dropped()):
            gain *= known.take(view.entries)
        heads = np.empty((len(known), 2))
        heads[:, 1] = known
        np.multiply(shared, heads[:, 1], heads[:, 0])
        return Evidence(
            None if self.tables[order].dense else view.offsets, view.classes, gain, heads
        )

    def _whole(self, order: int, n_entries: int) -> tuple[Evidence, Array] | None:
        """The evidence of every feature, once enough has been scored to pay for it."""
        cache, table = self.cache, self.tables[order]
        if order not in cache:
            cache["scored", order] = scored = cache.get(("scored", order), 0) + n_entries
            if 16 * scored < table.n_cells:
                return None
            with building:
                if order not in cache:
                    cache[order] = (
                        self._all_evidence(order),
                        self.weighted_per_class(self.totals(), order, self.weights, False),
                    )
        return cache[order]  # type: ignore[no-any-return]

    def in_slices(self, order: int, function: Callable[[View], T]) -> list[T]:
        """Call `function` on all of a table. At once, temporaries would be several times it."""
        table = self.tables[order]
        self.totals()  # before the threads ask for it
        return deal(
            lambda ids: function(table.view(ids)), table.slices(), table.n_cells, self.n_jobs
        )

    def _all_evidence(self, order: int) -> Evidence:
        table = self.tables[order]
        if table.n_cells <= SLICE:
            return self.evidence(table.view(), order, self.weights, False)
        offsets = table.offsets(table.features())
        classes = np.empty(0 if table.dense else offsets[-1], np.int32)
        gain, heads = np.empty(offsets[-1]), np.empty((table.n_features, 2))

        def fill(view: View) -> None:
            part, first = self.evidence(view, order, self.weights, False), view.features[0]
            cells = slice(offsets[first], offsets[first] + len(part.gain))
            gain[cells], heads[first : first + len(part.heads)] = part.gain, part.heads
            if not table.dense:
                classes[cells] = part.classes

        self.in_slices(order, fill)
        return Evidence(None if table.dense else offsets, classes, gain, heads)

    def snapshot(self) -> Self:
        """A copy to read from. It shares the vocabulary, in which an id keeps its meaning."""
        twin = copy.copy(self)
        twin.tables = copy.deepcopy(self.tables)
        return twin

    def _sum(
        self, rows: Rows, own: Own | None, mixes: Sequence[Array], outs: Any, zeros: bool = False
    ) -> Array:
        """Add the evidence under each mix of signals to its array in `outs`. Returns lengths."""
        views, totals = self._left_out(rows, own) if own else ([], self.totals())
        for weights, out in zip(mixes, outs, strict=True):
            lengths = np.zeros(len(out))
            for order, bag in enumerate(rows.bags):
                # The last mix visits every table, for the lengths.
                if weights is not mixes[-1] and not self._weighs(weights, order):
                    continue
                usual = weights is self.weights and not own
                if not (usual and (found := self._whole(order, len(bag.ids)))):
                    view, bag = views[order] if own else self.tables[order].view_for(bag, None)
                    found = (
                        self.evidence(view, order, weights, zeros),
                        self.weighted_per_class(totals, order, weights, zeros),
                    )
                add_evidence(*bag, *found[0], found[1], out, lengths)
            self.add_per_row(rows, own, totals, weights, zeros, out)
        return lengths

    def _weighs(self, weights: Array, order: int) -> bool:
        """Might one table give any evidence under these weights?"""
        return True

    def add_per_row(
        self, rows: Rows, own: Own | None, totals: Totals, weights: Array, zeros: bool, out: Array
    ) -> None:
        """Add evidence that a row gets whatever it holds. Most likelihoods have none."""

    def score(self, rows: Rows, out: Array, own: Own | None = None) -> None:
        if self.power:
            evidence = np.zeros(out.shape)
            lengths = self._sum(rows, own, [self.weights], [evidence])
            out += evidence * self.length_factor(lengths)[:, None]
        else:
            self._sum(rows, own, [self.weights], [out])

    def length_factor(self, lengths: Array) -> Array:
        return np.maximum(lengths, 1.0) ** -self.power

    def signals(self, rows: Rows, own: Own | None = None) -> tuple[Array, Array | None]:
        signals = np.zeros((len(self.weights), rows.bags[0].n_rows, self.n_classes))
        lengths = self._sum(rows, own, list(np.eye(len(signals))), signals)
        return signals.transpose(1, 0, 2), lengths if self.has_length else None

    def count_zeros(self, rows: Rows, out: Array, own: Own | None = None) -> None:
        self._sum(rows, own, [np.ones(1)], [out], zeros=True)

    def state(self) -> State:
        state = self.features.state() | {"class_rows": self.class_rows}
        for order, table in enumerate(self.tables):
            state |= {f"{name}{order + 1}": array for name, array in table.state().items()}
        return state

    def restore(self, state: State) -> None:
        self.features.restore(state)
        self._reserve()
        self._add_rows(state["class_rows"].reshape(self.n_classes))
        for order, table in enumerate(self.tables):
            names = ("sizes", "classes", "counts")
            table.restore({name: state[f"{name}{order + 1}"] for name in names})


_NONE = np.zeros(0, np.int32)
