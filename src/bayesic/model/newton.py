"""Fit the weights of signals by softmax regression, with bounds and a quadratic prior."""

from __future__ import annotations

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from bayesic import lanes, threads
from bayesic.arrays import Array
from bayesic.kernels import inline, kernel
from bayesic.lanes import LANES
from bayesic.linear import add_scaled, product, solve

# Fixed, so that sums are taken in the same order on any number of threads.
_PARTS = 4
_HELD = 32


class Trials(NamedTuple):
    """Left-out rows. A row's score for class c is

        offset[c] + bias[c] + sum over s of weight[s] * signals[c, s] / length ** power

    with the length and power of the signal's group, if it has one.
    Parameters are ordered as weights, powers, biases (if any).
    """

    signals: Array  # (n_rows, n_classes, n_weights)
    log_lengths: Array  # (n_rows, n_powers)
    y: Array
    weight: Array


class Quadratic(NamedTuple):
    """The function x @ curvature @ x / 2 - pull @ x."""

    curvature: Array
    pull: Array

    def at(self, x: Array) -> float:
        return float(x @ (self.slope(x) - self.pull)) / 2

    def slope(self, x: Array) -> Array:
        return np.einsum("ij,j->i", self.curvature, x) - self.pull  # type: ignore[no-any-return]

    def plus(self, other: Quadratic) -> Quadratic:
        return Quadratic(self.curvature + other.curvature, self.pull + other.pull)

    def lowest(self, low: Array, high: Array) -> Array:
        """Its minimum within bounds, by guessing and correcting which bounds bind."""
        x = np.zeros(len(low))
        at_low = at_high = np.zeros(len(low), bool)
        for _ in range(20):
            free = ~(at_low | at_high)
            x = np.where(at_low, low, np.where(at_high, high, 0.0))
            inner = self.curvature if free.all() else self.curvature[np.ix_(free, free)]
            x[free] = solve(inner, -self.slope(x)[free])
            slope = self.slope(x)
            guess = (x < low) | (at_low & (slope > 0)), (x > high) | (at_high & (slope < 0))
            if (guess[0] == at_low).all() and (guess[1] == at_high).all():
                break
            at_low, at_high = guess
        return x.clip(low, high)


def fit(
    trials: Trials,
    groups: Array,
    offset: Array,
    prior: Quadratic,
    start: Array,
    low: Array,
    high: Array,
    n_jobs: int | None = None,
) -> tuple[Array, Quadratic]:
    """The best parameters, and a quadratic that matches the rows' loss around them.

    `groups` gives each weight's power, or -1.
    """
    x = start
    loss, near = expand(trials, groups, offset, x, n_jobs)
    for _ in range(50):
        whole = prior.plus(near)
        step = whole.lowest(low, high) - x
        # Strict, since a signal with a few huge values leaves a weight of zero by tiny steps.
        if whole.at(x) - whole.at(x + step) < 0.01:
            return x + step, near
        step = (x + step * _stretch(-near.slope(x) @ step / max(loss, 1e-9))).clip(low, high) - x
        for _ in range(30):
            new_loss, new_near = expand(trials, groups, offset, x + step, n_jobs)
            if new_loss + prior.at(x + step) < loss + prior.at(x):
                break
            step /= 3
        else:
            break
        x, loss, near = x + step, new_loss, new_near
    return x, near


def agree(
    parts: list[tuple[Quadratic, Array]], groups: Array, prior: Quadratic, low: Array, high: Array
) -> tuple[Array, Quadratic]:
    """What `fit` gives for the rows of all the parts, from each one's quadratic and its point."""
    near = reduce(Quadratic.plus, (part for part, _ in parts))
    x = prior.plus(near).lowest(low, high)
    for _ in range(3 if (groups >= 0).any() else 0):  # one round can overshoot
        near = reduce(Quadratic.plus, (carried(part, old, x, groups) for part, old in parts))
        x = prior.plus(near).lowest(low, high)
    return x, near


def carried(near: Quadratic, old: Array, new: Array, groups: Array) -> Quadratic:
    """`near`, which matches some loss around `old`, made to match it around `new`.

    The loss follows weight / length ** power, so its valleys bend. Quadratics left at different
    points of one would together pin the powers where they started.
    """
    weights = np.flatnonzero(groups >= 0)
    if not len(weights):
        return near
    powers = len(groups) + groups[weights]
    # Raising a power acts as shrinking its weights by the log length, so the curvature tells that.
    alone = near.curvature[np.ix_(weights, weights)] * (powers[:, None] == powers)
    crossed = np.bincount(powers, old[weights] * near.curvature[powers, weights])
    squared = np.bincount(powers, old[weights] * (alone @ old[weights]))
    logs = (-crossed / np.maximum(squared, 1e-12)).clip(0, 20)[powers]
    change, n = new[powers] - old[powers], powers.max() + 1
    ratio, alike, turn = np.exp(-logs * change), new.copy(), np.eye(n)
    # `alike` is where the tangent at `old` has the loss of `new`, and `turn` its derivative.
    alike[weights] = ratio * new[weights] + logs * old[weights] * change
    turn[weights, weights] = ratio
    turn[weights, powers] = logs * (old[weights] - ratio * new[weights])
    curvature, slope = near.curvature.copy(), near.slope(alike)
    curvature[:n] = product(turn.T, curvature[:n])
    curvature[:, :n] = product(curvature[:, :n], turn)
    slope[:n] = slope[:n] @ turn
    return Quadratic(curvature, Quadratic(curvature, slope).slope(new))


def _stretch(share: float) -> float:
    """How far to go along a step whose slope promises to remove this share of the loss.

    Near zero a log loss flattens like an exponential, and Newton's step falls short.
    """
    return -math.log(1 - share) / share if 1e-3 < share < 0.9 else 1 / max(share, 1.0)


def expand(
    trials: Trials, groups: Array, offset: Array, x: Array, n_jobs: int | None = None
) -> tuple[float, Quadratic]:
    """The rows' summed log loss at `x`, and its Gauss-Newton expansion there."""
    n_rows, n_classes, n_weights = trials.signals.shape
    n_parts = _PARTS if trials.signals.size > 50_000 else 1
    slopes, curvatures = np.zeros((n_parts, len(x))), np.zeros((n_parts, len(x), len(x)))
    losses = np.zeros(n_parts)
    n = n_weights + trials.log_lengths.shape[1]
    padded = -(-n // LANES) * LANES
    grams = np.zeros((n_parts, padded, padded))

    def work(span: tuple[int, int]) -> None:
        scratch, held = np.zeros((n_classes + 2, padded)), np.zeros((_HELD, padded))
        spare = np.empty(n_classes), np.empty(n_classes, np.int64)
        for part in range(*span):
            rows = slice(n_rows * part // n_parts, n_rows * (part + 1) // n_parts)
            some = Trials(*(array[rows] for array in trials))
            outs = slopes[part], grams[part], curvatures[part]
            losses[part] = _expand(*some, groups, offset, x, scratch, held, *spare, *outs)

    threads.each(work, threads.spans(n_parts, trials.signals.size * 2, n_jobs))
    lower = curvatures.sum(0)
    lower[:n, :n] = grams.sum(0)[:n, :n]
    lower = np.tril(lower)
    curvature = lower + lower.T - np.diag(lower.diagonal() * (1 - 1e-9))
    return float(losses.sum()), Quadratic(curvature, Quadratic(curvature, slopes.sum(0)).slope(x))


@inline
def _add_squares(rows: Array, n_rows: int, gram: Array) -> None:
    """Add the lower triangle of rows.T @ rows, four of its lines at a time."""
    for s in range(0, len(gram), 4):
        for t in range(0, s + 4, LANES):
            a, b = lanes.load(gram[s], t), lanes.load(gram[s + 1], t)
            c, d = lanes.load(gram[s + 2], t), lanes.load(gram[s + 3], t)
            for k in range(n_rows):
                row, at = rows[k], np.uint64(s)
                values = lanes.load(row, t)
                a = lanes.fma(lanes.spread(row[at]), values, a)
                b = lanes.fma(lanes.spread(row[at + np.uint64(1)]), values, b)
                c = lanes.fma(lanes.spread(row[at + np.uint64(2)]), values, c)
                d = lanes.fma(lanes.spread(row[at + np.uint64(3)]), values, d)
            lanes.store(gram[s], t, a)
            lanes.store(gram[s + 1], t, b)
            lanes.store(gram[s + 2], t, c)
            lanes.store(gram[s + 3], t, d)


@kernel
def _expand(
    signals: Array,
    log_lengths: Array,
    y: Array,
    weight: Array,
    groups: Array,
    offset: Array,
    x: Array,
    scratch: Array,
    held: Array,
    p: Array,
    likely: Array,
    slope: Array,
    gram: Array,
    curvature: Array,
) -> float:
    """Add up the loss, its slope, and the lower triangle of its curvature.

    The part for weights and powers goes to `gram`, by way of `held`; the rest to `curvature`.
    """
    _, n_classes, n_weights = signals.shape
    n = n_weights + log_lengths.shape[1]
    biased, loss, n_held = len(x) > n, 0.0, 0
    scale, mean = scratch[n_classes], scratch[n_classes + 1]
    for s in range(n_weights):
        scale[s] = 1.0
    for i in range(len(y)):
        w, top = weight[i], -math.inf
        for s in range(n_weights, n):
            scale[s] = math.exp(-x[s] * log_lengths[i, s - n_weights])
        for s in range(n_weights if n > n_weights else 0):
            scale[s] = 1.0 if groups[s] < 0 else scale[n_weights + groups[s]]
        for c in range(n_classes):
            sums = lanes.spread(0.0)
            for s in range(0, len(scale), LANES):
                scaled = lanes.load(signals[i, c], s) * lanes.load(scale, s)
                lanes.store(scratch[c], s, scaled)
                sums = lanes.fma(scaled, lanes.load(x, s), sums)
            score = offset[c] + (x[n + c] if biased else 0.0) + lanes.total(sums)
            p[c], top = score, max(top, score)
        own, total = p[y[i]] - top, 0.0
        for c in range(n_classes):
            p[c] = 1.0 if p[c] == top else math.exp(p[c] - top) if p[c] - top > -20 else 0.0
            total += p[c]
        loss += w * (math.log(total) - own)
        for s in range(0, len(mean), LANES):
            lanes.store(mean, s, lanes.spread(0.0))
        n_likely = 0
        for c in range(n_classes):
            p[c] /= total
            if p[c] == 0 and c != y[i]:
                continue
            row, error = scratch[c], w * (p[c] - (c == y[i]))
            for s in range(n_weights if n > n_weights else 0):
                if groups[s] >= 0:
                    row[n_weights + groups[s]] -= log_lengths[i, groups[s]] * x[s] * row[s]
            add_scaled(mean, p[c], row, 0)
            add_scaled(slope, error, row, 0)
            if biased:
                slope[n + c] += error
            likely[n_likely] = c
            n_likely += p[c] > 1e-4  # the others add next to nothing to the curvature
        for k in range(n_likely if n_likely > 1 else 0):
            c = likely[k]
            share, root = w * p[c], math.sqrt(w * p[c])
            for s in range(0, len(mean), LANES):
                centred = lanes.load(scratch[c], s) - lanes.load(mean, s)
                lanes.store(held[n_held], s, centred * lanes.spread(root))
            if biased:
                add_scaled(curvature[n + c, :n], root, held[n_held], 0)
                curvature[n + c, n + c] += share
                for other in range(k + 1):
                    curvature[n + c, n + likely[other]] -= share * p[likely[other]]
            n_held += 1
            if n_held == len(held):
                _add_squares(held, n_held, gram)
                n_held = 0
    _add_squares(held, n_held, gram)
    return loss
