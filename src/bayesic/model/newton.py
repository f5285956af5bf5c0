"""Fit the weights of signals by softmax regression, with bounds and a quadratic prior."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayesic import threads
from bayesic.arrays import Array
from bayesic.kernels import kernel

# Fixed, so that sums are taken in the same order on any number of threads.
_PARTS = 4


class Trials(NamedTuple):
    """Left-out rows. A row's score for class c is

        offset[c] + bias[c] + sum over s of weight[s] * signals[c, s] / length[group[s]] ** power[group[s]]

    and parameters are ordered as weights, powers, biases (if any).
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
        return float(x @ (self.curvature @ x / 2 - self.pull))

    def plus(self, other: Quadratic, times: float = 1.0) -> Quadratic:
        return Quadratic(self.curvature + times * other.curvature, self.pull + times * other.pull)

    def lowest(self, low: Array, high: Array) -> Array:
        """Its minimum within bounds, by guessing and correcting which bounds bind."""
        x = np.zeros(len(low))
        at_low = at_high = np.zeros(len(low), bool)
        for _ in range(20):
            free = ~(at_low | at_high)
            x = np.where(at_low, low, np.where(at_high, high, 0.0))
            rest = (self.pull - self.curvature @ x)[free]
            x[free] = np.linalg.solve(self.curvature[free][:, free], rest)
            slope = self.curvature @ x - self.pull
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
        if whole.at(x) - whole.at(x + step) < 0.01:
            break
        for _ in range(30):
            new_loss, new_near = expand(trials, groups, offset, x + step, n_jobs)
            if new_loss + prior.at(x + step) < loss + prior.at(x):
                break
            step /= 3
        else:
            break
        x, loss, near = x + step, new_loss, new_near
    return x, near


def expand(
    trials: Trials, groups: Array, offset: Array, x: Array, n_jobs: int | None = None
) -> tuple[float, Quadratic]:
    """The rows' summed log loss at `x`, and its Gauss-Newton expansion there."""
    n_rows, n_classes, n_weights = trials.signals.shape
    n_parts = _PARTS if trials.signals.size > 50_000 else 1
    slopes, curvatures = np.zeros((n_parts, len(x))), np.zeros((n_parts, len(x), len(x)))
    losses = np.zeros(n_parts)

    def work(span: tuple[int, int]) -> None:
        scratch = np.empty((n_classes + 2, n_weights + trials.log_lengths.shape[1]))
        for part in range(*span):
            rows = slice(n_rows * part // n_parts, n_rows * (part + 1) // n_parts)
            some = (array[rows] for array in trials)
            spare = np.empty(n_classes), np.empty(n_classes, np.int64)
            outs = slopes[part], curvatures[part]
            losses[part] = _expand(*some, groups, offset, x, scratch, *spare, *outs)

    threads.each(work, threads.spans(n_parts, trials.signals.size * 4, n_jobs))
    lower = np.tril(curvatures.sum(0))
    curvature = lower + lower.T - np.diag(lower.diagonal() * (1 - 1e-9))
    return float(losses.sum()), Quadratic(curvature, curvature @ x - slopes.sum(0))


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
    p: Array,
    likely: Array,
    slope: Array,
    curvature: Array,
) -> float:
    """Add up the loss, its slope, and the lower triangle of its curvature."""
    _, n_classes, n_weights = signals.shape
    n = scratch.shape[1]  # weights and powers
    biased = len(x) > n
    scale, mean, loss = scratch[n_classes], scratch[n_classes + 1], 0.0
    for i in range(len(y)):
        w, top = weight[i], -math.inf
        for s in range(n_weights, n):
            scale[s] = math.exp(-x[s] * log_lengths[i, s - n_weights])
        for s in range(n_weights):
            scale[s] = 1.0 if groups[s] < 0 else scale[n_weights + groups[s]]
        for c in range(n_classes):
            score = offset[c] + (x[n + c] if biased else 0.0)
            for s in range(n_weights):
                scratch[c, s] = signals[i, c, s] * scale[s]
                score += x[s] * scratch[c, s]
            p[c], top = score, max(top, score)
        own, total = p[y[i]] - top, 0.0
        for c in range(n_classes):
            p[c] = math.exp(p[c] - top) if p[c] - top > -20 else 0.0
            total += p[c]
        loss += w * (math.log(total) - own)
        for s in range(n):
            mean[s] = 0.0
        n_likely = 0
        for c in range(n_classes):
            p[c] /= total
            if p[c] == 0 and c != y[i]:
                continue
            row, error = scratch[c], w * (p[c] - (c == y[i]))
            for s in range(n_weights, n):
                row[s] = 0.0
            for s in range(n_weights if n > n_weights else 0):
                if groups[s] >= 0:
                    row[n_weights + groups[s]] -= log_lengths[i, groups[s]] * x[s] * row[s]
            for s in range(n):
                mean[s] += p[c] * row[s]
                slope[s] += error * row[s]
            if biased:
                slope[n + c] += error
            likely[n_likely] = c
            n_likely += p[c] > 1e-4  # the others add next to nothing to the curvature
        for k in range(n_likely if n_likely > 1 else 0):
            c = likely[k]
            row, share = scratch[c], w * p[c]
            for s in range(n):
                row[s] -= mean[s]
            for s in range(n):
                factor = share * row[s]
                for t in range(s + 1):
                    curvature[s, t] += factor * row[t]
            if biased:
                for s in range(n):
                    curvature[n + c, s] += share * row[s]
                curvature[n + c, n + c] += share
                for other in range(k + 1):
                    curvature[n + c, n + likely[other]] -= share * p[likely[other]]
    return loss
