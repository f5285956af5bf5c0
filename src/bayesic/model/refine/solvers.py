"""The loops that fit a refinement. Callers check bounds; `rows`, `y` and `weight` are `Lessons`."""

import math

import numpy as np

from bayesic.arrays import Array
from bayesic.kernels import kernel, u64

# The square of the constant feature that gives an SVM its intercept.
_INTERCEPT = 0.1
# Rows added to a cell's curvature, so that a nearly empty cell promises little.
_DAMPING = 5.0


@kernel
def count_ids(ids: Array, counts: Array) -> None:
    for t in range(len(ids)):
        if ids[t] >= 0:
            counts[u64(ids[t])] += 1


@kernel
def count_classes(
    offsets: Array, ids: Array, rows: Array, y: Array, weight: Array, counts: Array
) -> None:
    """Add each row's weight to `counts[feature, class]` for its features."""
    for i in range(len(rows)):
        c, w = u64(y[i]), np.float32(weight[i])
        for t in range(offsets[rows[i]], offsets[rows[i] + 1]):
            counts[u64(ids[u64(t)]), c] += w


@kernel
def add_squares(
    offsets: Array, ids: Array, amounts: Array | None, squares: Array, out: Array
) -> None:
    """Add each row's squared length, with features scaled by the roots of `squares`."""
    for row in range(len(out)):
        total = 0.0
        for t in range(offsets[row], offsets[row + 1]):
            amount = 1.0 if amounts is None else amounts[u64(t)]
            total += amount * amount * squares[u64(ids[u64(t)])]
        out[row] += total


@kernel
def svm_pass(
    offsets: Array,
    ids: Array,
    amounts: Array | None,
    factors: Array,
    squares: Array,
    rows: Array,
    y: Array,
    weight: Array,
    order: Array,
    duals: Array,
    bias: Array,
    scores: Array,
    weights: Array,
) -> None:
    """One pass of dual coordinate descent on the squared hinge loss, for all classes at once.

    A feature's value is `amount * factors[row] * sqrt(squares[feature])`. `weights` have that
    root multiplied in, so that scoring need not look it up.
    """
    width = len(scores)
    for i in order:
        start, stop, factor = offsets[rows[i]], offsets[rows[i] + 1], factors[rows[i]]
        first = 0.0
        for c in range(width):
            scores[c] = 0.0
        for t in range(start, stop):
            feature, amount = u64(ids[u64(t)]), 1.0 if amounts is None else amounts[u64(t)]
            if width == 1:  # the commonest case, kept in a register
                first += amount * weights[feature, 0]
            else:
                for c in range(width):
                    scores[c] += np.float32(amount) * weights[feature, c]
        scores[0] += first
        slack = 0.5 / max(weight[i], 1e-30)
        for c in range(width):
            sign = 1.0 if y[i] == c else -1.0
            slope = sign * (scores[c] * factor + bias[c]) - 1 + slack * duals[i, c]
            step = max(-slope / (1 + _INTERCEPT + slack), -duals[i, c])
            if abs(step) > 1e-4:
                duals[i, c] += step
                bias[c] += sign * step * _INTERCEPT
                step *= sign * factor
                for t in range(start, stop):
                    feature, amount = u64(ids[u64(t)]), 1.0 if amounts is None else amounts[u64(t)]
                    weights[feature, c] += step * amount * squares[feature]


@kernel
def joint_cells(cells: Array, terms: Array, out: Array) -> None:
    """Each row's cell of each term, or -1. A term is (view, view, stride, first cell)."""
    for i in range(len(cells)):
        for t in range(len(terms)):
            a, b = cells[i, u64(terms[t, 0])], cells[i, u64(terms[t, 1])]
            out[i, t] = -1 if min(a, b) < 0 else terms[t, 3] + a * terms[t, 2] + b


@kernel
def softmax_pass(
    ids: Array, scores: Array, y: Array, weight: Array, rate: float, history: Array, weights: Array
) -> None:
    """One pass of Adagrad on the log loss. `scores` start as offsets, and are overwritten.

    weights : (n_cells, n_classes); `history` has its shape, and sums squared slopes
    """
    n_classes = scores.shape[1]
    for i in range(len(y)):
        for cell in ids[i]:
            for c in range(n_classes if cell >= 0 else 0):
                scores[i, c] += weights[u64(cell), c]
        top, total = -math.inf, 0.0
        for c in range(n_classes):
            top = max(top, scores[i, c])
        for c in range(n_classes):
            scores[i, c] = math.exp(scores[i, c] - top)
            total += scores[i, c]
        for c in range(n_classes):
            error = scores[i, c] / total - (c == y[i])
            if abs(error) > 2e-3:  # most classes of most rows are settled
                slope, step = np.float32(weight[i] * error), np.float32(rate * weight[i] * error)
                for cell in ids[i]:
                    if cell >= 0:
                        history[u64(cell), c] += slope * slope
                        weights[u64(cell), c] -= step / np.sqrt(history[u64(cell), c])


@kernel
def gains(
    columns: Array, pairs: Array, sizes: Array, slopes: Array, sums: Array, out: Array
) -> None:
    """What a Newton step on each pair's joint cells would gain on rows that it has not seen.

    columns : (n_views, n_rows) cells
    slopes  : (n_rows, 3 * n_classes): per class, the slope, its square and the curvature
    sums    : zeros, with a row like those of `slopes` for each cell of the largest pair
    """
    n_classes = slopes.shape[1] // 3
    for p in range(len(pairs)):
        a, b, stride = columns[pairs[p, 0]], columns[pairs[p, 1]], sizes[pairs[p, 1]]
        for i in range(len(slopes)):
            if min(a[i], b[i]) >= 0:
                cell = u64(a[i] * stride + b[i])
                for k in range(slopes.shape[1]):
                    sums[cell, k] += slopes[i, k]
        for cell in range(sizes[pairs[p, 0]] * stride):
            for c in range(0, 3 * n_classes, 3):
                # Without the squares, no row vouches for itself.
                out[p] += (sums[cell, c] ** 2 - sums[cell, c + 1]) / (sums[cell, c + 2] + _DAMPING)
            for k in range(slopes.shape[1]):
                sums[cell, k] = 0.0
