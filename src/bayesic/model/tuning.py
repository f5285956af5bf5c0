"""The few numbers that are fitted on left-out scores: weights, length powers and class biases."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from bayesic import lanes, threads
from bayesic.arrays import Array
from bayesic.families.binned import Binned
from bayesic.families.family import Own, State
from bayesic.families.overlap import Overlap
from bayesic.kernels import kernel
from bayesic.lanes import LANES
from bayesic.model import balance, labels, newton
from bayesic.model.layout import MOST_WEIGHTS, Layout
from bayesic.model.newton import Quadratic, Trials
from bayesic.model.sample import Drawn
from bayesic.model.statistics import Encoded, Statistics
from bayesic.sources.table import Table

# With fewer rows than this nothing is tuned, and the model scores by the textbook.
FEWEST_ROWS = 20
_POWER, _POWER_FIRMNESS, _BIAS_FIRMNESS = 0.5, 50.0, 0.5
_ALIKE = 0.12
# Class shares this far apart, in sum, are another kind of model's. Text is sensitive to them.
_FAR, _FAR_FOR_TEXT = 0.5, 0.1


@dataclass
class Tuning:
    """What left-out rows have shown so far, in a form that later rows and other models add to.

    `summary` is the quadratic that matches those rows' loss. Rows scored by a much smaller model
    say less about this one, so it fades as the model grows. The signals of rows that arrive a few
    at a time wait in `pending` until there are enough of them.
    """

    layout: Layout
    classes: Array
    class_weights: Array  # the model's when `values` were fitted
    values: Array | None = None
    summary: Quadratic | None = None
    copies: Array | None = None  # for each weight, how many signals are the same as its own
    tuned_at: float = 0.0  # the model's number of rows when `values` were fitted
    unit: float = 1.0  # the usual weight of a row together with its copies
    pending: list[Trials] = field(default_factory=list)
    pending_shares: Array | None = None
    overlaps: dict[int, Overlap] = field(default_factory=dict)  # by the index of their family
    # Set by `apply`: the biases in use, and how far the class shares have moved since the fit.
    bias: Array | None = None
    drift: float = 0.0
    _usual: Array | None = None

    @classmethod
    def none(cls, statistics: Statistics) -> Tuning:
        return cls(Layout(statistics), statistics.classes, statistics.class_weights)

    def is_current(self, statistics: Statistics) -> bool:
        near = self.drift <= _FAR and _size(statistics) <= 4 * self.tuned_at
        return self.values is not None and near

    def apply(self, statistics: Statistics) -> None:
        """Hand the families their weights."""
        layout, families, self.bias = self.layout, statistics.families, None
        for index, family in enumerate(families):
            if isinstance(family, Binned):
                family.overlap = self.overlaps.get(index)
                family.count_in(self.unit)
        if is_tiny(statistics) or not statistics.settings.tuned:
            for family in families:
                if not family.plain:
                    family.weigh(family.start(1.0, plain=True), 0.0, plain=True)
            return
        if self.values is None:
            values = self._prior(statistics)[0]
        else:
            values, self.drift = self._moved(self.values, statistics)
            self.bias = values[layout.biases_from :] if layout.n_biases else None
        powers = dict(zip(layout.with_length, values[layout.n_weights :].tolist(), strict=False))
        for index, (family, places) in enumerate(zip(families, layout.places, strict=True)):
            family.weigh(values[places], powers.get(index, 0.0), plain=False)

    def _moved(self, values: Array, statistics: Statistics) -> tuple[Array, float]:
        if self._usual is None:  # only texts need it, and it is slow for a wide table
            self._usual = self._prior(statistics)[0] if self.layout.with_length else values
        weights = self.class_weights, statistics.class_weights
        return balance.moved(values, self._usual, self.layout, *weights)

    def _shown(self, statistics: Statistics) -> tuple[Quadratic, Array] | None:
        """The summary and the values, for the class sizes of `statistics`."""
        if self.values is None or self.summary is None:
            return None
        values, (curvature, _) = self._moved(self.values, statistics)[0], self.summary
        return Quadratic(curvature, -self.summary.slope(self.values - values)), values

    def _prior(self, statistics: Statistics) -> tuple[Array, Quadratic]:
        layout = self.layout
        copies = np.ones(layout.n_weights) if self.copies is None else self.copies
        # Columns overlap, so the more there are, the less each should count.
        share = min(1.0, 1.5 / math.sqrt(layout.columns @ (1 / copies)))
        centre, firmness = np.zeros(layout.size), np.full(layout.size, _BIAS_FIRMNESS)
        centre[layout.shared] = np.concatenate([f.start(share, False) for f in statistics.families])
        centre[: layout.n_weights] /= copies
        firmness[: layout.n_weights] = layout.firmness * copies
        centre[layout.n_weights : layout.biases_from] = _POWER
        texts = [copies[layout.groups == group].max() for group in range(len(layout.with_length))]
        firmness[layout.n_weights : layout.biases_from] = _POWER_FIRMNESS / np.array(texts)
        # A text's usual weights suit one that stands alone, so several start as their mean.
        n_texts, of_texts = sum(1 / same for same in texts), np.flatnonzero(layout.groups >= 0)
        centre[of_texts] /= n_texts
        firmness[of_texts] *= n_texts
        # Among many columns some look good by luck, so their weights are held to each other,
        # while all of them together stay free to rise or fall.
        curvature, cells = np.diag(firmness), np.flatnonzero((layout.groups < 0) & (copies == 1))
        along = centre[cells] / max(math.sqrt(centre[cells] @ centre[cells]), 1e-300)
        n_signals = int(np.bincount(layout.shared)[cells].sum())
        apart = np.eye(len(cells)) - np.outer(along, along)
        curvature[np.ix_(cells, cells)] += _ALIKE * min(n_signals, MOST_WEIGHTS) * apart
        return centre, Quadratic(curvature, firmness * centre)

    def _bounds(self) -> tuple[Array, Array]:
        # Leaving a row out tilts the counts against its class: a negative weight would learn that.
        low, high = np.zeros(self.layout.size), np.full(self.layout.size, np.inf)
        low[self.layout.biases_from :] = -np.inf
        high[self.layout.n_weights : self.layout.biases_from] = 1.0
        return low, high

    def correlate(self, statistics: Statistics, table: Table, y: Array, weight: Array) -> None:
        """Note how the numbers of learned rows vary together. Do so before their trials."""
        for index, family in _overlapping(statistics):
            self._add_scatter(index, family.scatter(family.encode(table), y, weight))
            family.overlap = self.overlaps[index]

    def _add_scatter(self, index: int, scatter: Array) -> None:
        before = self.overlaps.get(index)
        self.overlaps[index] = Overlap(before.scatter + scatter if before else scatter)

    def trials(self, statistics: Statistics, encoded: Encoded, own: Own, weight: Array) -> Trials:
        """The signals of learned rows, each left out."""
        layout = self.layout
        signals = np.zeros((len(weight), layout.n_classes, layout.n_weights))
        parts = zip(statistics.families, encoded, layout.places, strict=True)
        lengths = [family.add_signals(rows, own, places, signals) for family, rows, places in parts]
        strongest = np.empty(len(weight))
        _less_own(signals, own.y, strongest)
        log_lengths = np.empty((len(weight), len(layout.with_length)))
        for group, index in enumerate(layout.with_length):
            log_lengths[:, group] = np.log(np.maximum(lengths[index], 1.0))  # type: ignore[arg-type]
        # A row with no evidence gets the class prior whatever the tuning is.
        return Trials(signals, log_lengths, own.y, weight * (strongest > 1e-9))

    def trials_of(self, statistics: Statistics, drawn: Drawn) -> Trials:
        cells = len(self.layout.shared) * self.layout.n_classes

        def work(span: tuple[int, int]) -> list[Trials]:
            found = []
            for start, piece in drawn.table.slice(*span).pieces(self.layout.row_cost):
                rows = slice(span[0] + start, span[0] + start + piece.n_rows)
                own = Own(drawn.own.y[rows], drawn.own.weight[rows])
                found.append(
                    self.trials(statistics, statistics.encode(piece), own, drawn.weight[rows])
                )
            return found

        n, n_jobs = drawn.table.n_rows, statistics.settings.n_jobs
        parts = threads.each(work, threads.spans(n, drawn.table.size() + n * cells, n_jobs))
        return _joined([trials for part in parts for trials in part])

    def observe(self, statistics: Statistics, trials: Trials, now: bool = False) -> bool:
        """Take in left-out rows. Refit, and say so, if enough of all classes are waiting."""
        shares = statistics.class_weights / statistics.class_weights.sum()
        far = _FAR_FOR_TEXT if self.layout.with_length else _FAR
        if self.pending_shares is None or np.abs(shares - self.pending_shares).sum() > far:
            self.pending, self.pending_shares = [], shares
        self.pending.append(trials)
        if len(self.pending) > 32:
            self.pending = [_joined(self.pending)]
        most = max(100_000 // trials.signals[0].size, 2 * FEWEST_ROWS)
        wanted = max(min(_size(statistics), self.layout.sample_size(), 5 * most) // 10, FEWEST_ROWS)
        n_pending = sum(len(part.y) for part in self.pending)
        if not now and (n_pending < wanted or (len(trials.y) == 1 and n_pending % 4)):
            return False
        trials = _joined(self.pending)
        weight = _representative(trials, shares) if trials.weight.sum() >= FEWEST_ROWS else None
        if weight is None:
            self.pending = [_newest(trials, most // len(shares) + 1)]
        else:
            self.pending, self.pending_shares = [], None
            self._refit(statistics, trials._replace(weight=weight), np.log(shares.clip(1e-300)))
        return weight is not None

    def _refit(self, statistics: Statistics, trials: Trials, offset: Array) -> None:
        layout, size = self.layout, _size(statistics)
        if self.copies is None:
            self.copies = _copies(trials.signals)
        start, prior = self._prior(statistics)
        if shown := self._shown(statistics):
            (summary, start), fade = shown, min(self.tuned_at / size, 1.0) ** 2
            self.summary = Quadratic(fade * summary.curvature, fade * summary.pull)
            prior = prior.plus(self.summary)
            # New rows make up for the faded ones, or the prior would count for ever more.
            boost = (size - fade * self.tuned_at) / max(size - self.tuned_at, 1.0)
            trials = trials._replace(weight=trials.weight * np.clip(boost, 1.0, 3.0))
        else:  # Newton's method is lost among scores that are far too sure
            damping = np.exp(-_POWER * trials.log_lengths.mean(0))
            scale = np.append(damping, 1.0)[layout.groups] * start[: layout.n_weights]
            spread = np.abs((trials.signals[:256] * scale).sum(2)).mean()
            start[: layout.n_weights] *= min(1.0, 3 / max(spread, 1e-9))
        self.values, near = newton.fit(
            trials, layout.groups, offset, prior, start, *self._bounds(), statistics.settings.n_jobs
        )
        if self.summary is not None:
            near = near.plus(newton.carried(self.summary, start, self.values, layout.groups))
        self.summary, self.tuned_at, self.class_weights = near, size, statistics.class_weights

    def for_classes(self, statistics: Statistics) -> Tuning:
        """This tuning, carried over to statistics whose classes may be others."""
        if statistics.classes is self.classes:
            return self
        same = len(statistics.classes) == self.layout.n_classes
        places = labels.places(statistics.classes, self.classes)
        weights = np.append(self.class_weights, 0.0)[places]
        new = Tuning(self.layout if same else Layout(statistics), statistics.classes, weights)
        new.copies, new.overlaps = self.copies, dict(self.overlaps)
        first, biased = self.layout.biases_from, (places >= 0) & (self.layout.n_biases > 0)
        biases = np.where(biased, first + places, -1)[: new.layout.n_biases]
        return new._filled(self, np.append(np.arange(first), biases), np.zeros(new.layout.size))

    def widened(self, statistics: Statistics, wide: Statistics) -> Tuning:
        """This tuning of `statistics`, carried over to the families that `wide` has kept."""
        new = replace(Tuning.none(wide), class_weights=self.class_weights)
        before = {id(family): index for index, family in enumerate(statistics.families)}
        kept = {i: before[id(f)] for i, f in enumerate(wide.families) if id(f) in before}
        new.overlaps = {i: self.overlaps[was] for i, was in kept.items() if was in self.overlaps}
        source = new.layout.places_in(self.layout, kept)
        if self.copies is not None:
            new.copies = np.append(self.copies, 1.0)[source[: new.layout.n_weights]]
        return new._filled(self, source, new._prior(wide)[0])

    def _filled(self, old: Tuning, source: Array, others: Array) -> Tuning:
        """Take each number from its `source` in `old`, or where that is -1, from `others`."""
        if old.values is not None and old.summary is not None:
            curvature, pull = (np.pad(part, (0, 1)) for part in old.summary)
            self.summary = Quadratic(curvature[source][:, source], pull[source])
            self.values = np.where(source < 0, others, old.values[source])
            self.tuned_at = old.tuned_at
        self.unit = old.unit
        return self

    @classmethod
    def merged(cls, tunings: list[Tuning], statistics: Statistics) -> Tuning:
        """The tuning that suits the left-out rows of all the parts."""
        total, found = cls.none(statistics), []
        tuned = (tuning for tuning in tunings if tuning.summary or tuning.overlaps)
        for part in (tuning.for_classes(statistics) for tuning in tuned):
            for index, overlap in part.overlaps.items():
                total._add_scatter(index, overlap.scatter)
            if shown := part._shown(statistics):
                found.append(shown)
                total.copies, total.tuned_at = part.copies, total.tuned_at + part.tuned_at
                total.unit = max(total.unit, part.unit)
        if found:
            prior, groups = total._prior(statistics)[1], total.layout.groups
            total.values, total.summary = newton.agree(found, groups, prior, *total._bounds())
        return total

    def state(self) -> State:
        state: State = {}
        if self.values is not None and self.summary is not None and self.copies is not None:
            state = {"values": self.values, "copies": self.copies, **self.summary._asdict()}
            state |= {"tuned_at": np.array(self.tuned_at), "class_weights": self.class_weights}
        if self.unit != 1:
            state["unit"] = np.array(self.unit)
        if self.pending and self.pending_shares is not None:
            state |= {"shares": self.pending_shares, **_joined(self.pending)._asdict()}
        return state | {f"scatter{i}": overlap.scatter for i, overlap in self.overlaps.items()}

    def restore(self, state: State) -> None:
        state, layout = (
            {name: array.astype(np.float64) for name, array in state.items()},
            self.layout,
        )
        for index, width in layout.joint_widths.items():
            if (scatter := state.get(f"scatter{index}")) is not None:
                self._add_scatter(index, scatter.reshape(width, width))
        self.unit = float(state.get("unit", 1.0))
        if "values" in state:
            n = layout.size
            self.values, self.copies = state["values"].reshape(n), state["copies"]
            self.summary = Quadratic(state["curvature"].reshape(n, n), state["pull"].reshape(n))
            self.tuned_at = float(state["tuned_at"])
            weights = state.get("class_weights", self.class_weights)
            self.class_weights = weights.reshape(layout.n_classes)
        if "shares" in state:
            n = len(y := state["y"].astype(np.int32).clip(0, layout.n_classes - 1))
            signals = state["signals"].reshape(n, layout.n_classes, layout.n_weights)
            log_lengths = state["log_lengths"].reshape(n, len(layout.with_length))
            self.pending = [Trials(signals, log_lengths, y, state["weight"].reshape(n))]
            self.pending_shares = state["shares"]


def _overlapping(statistics: Statistics) -> list[tuple[int, Binned]]:
    families = enumerate(statistics.families)
    return [(i, family) for i, family in families if isinstance(family, Binned) and family.n_joint]


def _size(statistics: Statistics) -> float:
    """The number of rows, whether they were repeated or given as weights."""
    return max(math.fsum(statistics.class_weights.tolist()), statistics.n_rows)


def is_tiny(statistics: Statistics) -> bool:
    return statistics.n_rows < FEWEST_ROWS and _size(statistics) < FEWEST_ROWS


def _joined(parts: list[Trials]) -> Trials:
    return parts[0] if len(parts) == 1 else Trials(*map(np.concatenate, zip(*parts, strict=True)))


def _newest(trials: Trials, per_class: int) -> Trials:
    classes = np.unique(trials.y)
    rows = np.sort(np.concatenate([np.flatnonzero(trials.y == c)[-per_class:] for c in classes]))
    return Trials(*(array[rows] for array in trials))


def _representative(trials: Trials, shares: Array) -> Array | None:
    """Weights under which the rows stand for the model's classes, or None if they cannot."""
    n_classes = np.count_nonzero(shares)
    found = np.bincount(trials.y, trials.weight, len(shares))
    expected = shares * found.sum()
    if n_classes < 2:
        return None
    surprise = 2 * found @ np.log((found + 1e-12) / (expected + 1e-12))  # about chi-squared
    if surprise < n_classes + 4 * np.sqrt(2 * n_classes) or np.allclose(found, expected, rtol=0.2):
        return trials.weight
    if (np.bincount(trials.y, trials.weight > 0, len(shares)) < np.minimum(expected - 2, 5)).any():
        return None
    return trials.weight * (expected / np.maximum(found, 1e-300))[trials.y]  # type: ignore[no-any-return, unused-ignore]


def _copies(signals: Array) -> Array:
    """For each signal, how many are the same as it, itself included."""
    some = signals[:512].reshape(-1, signals.shape[2])
    prints = np.einsum("i,ij->j", np.cos(np.arange(len(some))), some)
    same = np.isclose(prints[:, None], prints, rtol=1e-9, atol=0) & (np.abs(prints) > 1e-9)
    return np.maximum(same.sum(1), 1.0)  # type: ignore[no-any-return, unused-ignore]


@kernel
def _less_own(signals: Array, y: Array, strongest: Array) -> None:
    """Take each row's own class's signals from all classes', and bound what is left."""
    for i in range(len(y)):
        own, sizes = signals[i, y[i]], lanes.spread(0.0)
        for s in range(0, len(own), LANES):
            mine = lanes.load(own, s)
            for c in range(signals.shape[1]):
                row = signals[i, c]
                above = lanes.maximum(lanes.load(row, s) - mine, lanes.spread(-1e6))
                value = -lanes.maximum(-above, lanes.spread(-1e6))
                lanes.store(row, s, value)
                sizes = lanes.maximum(sizes, lanes.maximum(value, -value))
        strongest[i] = lanes.total(sizes)
