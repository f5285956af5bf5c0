"""Small matrix products and systems. The threads of BLAS and LAPACK stall on a busy machine."""

import numpy as np

from bayesic.arrays import Array
from bayesic.kernels import inline, kernel, u64
from bayesic.lanes import LANES, fma, load, spread, store


def product(left: Array, right: Array) -> Array:
    out = np.empty((len(left), right.shape[1]))
    _multiply(np.ascontiguousarray(left), np.ascontiguousarray(right), out)
    return out


def solve(matrix: Array, right: Array) -> Array:
    """`inverse(matrix) @ right`, for a positive definite matrix."""
    solution = np.array(right if right.ndim == 2 else right[:, None], order="C")
    _solve(np.array(matrix, order="C"), solution)
    return solution.reshape(right.shape)


@inline
def add_scaled(total: Array, factor: float, row: Array, start: int) -> None:
    for k in range(start, len(total), LANES):
        store(total, k, fma(spread(factor), load(row, k), load(total, k)))


@kernel
def _solve(matrix: Array, x: Array) -> None:
    n = len(x)
    for i in range(n):
        pivot = matrix[i]
        pivot[i] = max(pivot[i], 1e-12)
        for j in range(i + 1, n):
            factor = -pivot[j] / pivot[i]
            add_scaled(matrix[j], factor, pivot, j)
            for k in range(x.shape[1]):
                x[j, k] += factor * x[i, k]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            for k in range(x.shape[1]):
                x[i, k] -= matrix[i, j] * x[j, k]
        for k in range(x.shape[1]):
            x[i, k] /= matrix[i, i]


@kernel
def _multiply(left: Array, right: Array, out: Array) -> None:
    """Four rows at a time; the last row stands in for those past the end."""
    last = len(left) - 1
    for first in range(0, len(left), 4):
        h, i = u64(first), u64(min(first + 1, last))
        j, k = u64(min(first + 2, last)), u64(min(first + 3, last))
        for at in range(0, right.shape[1], LANES):
            a = b = c = d = spread(0.0)
            for n in range(len(right)):
                values = load(right[n], at)
                a = fma(spread(left[h, n]), values, a)
                b = fma(spread(left[i, n]), values, b)
                c = fma(spread(left[j, n]), values, c)
                d = fma(spread(left[k, n]), values, d)
            store(out[h], at, a)
            store(out[i], at, b)
            store(out[j], at, c)
            store(out[k], at, d)
