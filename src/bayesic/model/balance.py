"""Carry tuned values from one mix of classes to another.

A small class has seen fewer of any text's words, so a text's evidence already leans to the large
classes, and the biases take that back. Left as they were, they would decide every row once the
classes' sizes have changed.
"""

import math

import numpy as np

from bayesic.arrays import Array
from bayesic.kernels import kernel
from bayesic.model.layout import Layout

# The usual bias for each unit of a class's log size, with text, and how firmly that is held.
_TEXT_LEAN, _FIRMNESS = -1.0, 0.2
_SMALLEST = -3.0  # the log of the share of an even size below which classes count alike


def moved(
    values: Array, usual: Array, layout: Layout, then: Array, now: Array
) -> tuple[Array, float]:
    """`values`, fitted at the class weights `then`, for those of `now`; and the shares' distance.

    As that distance grows, a text's weights and the biases give way to the `usual` ones.
    """
    out, sizes = values.copy(), np.empty((2, len(now)))
    return out, _move(out, usual, layout.groups, layout.biases_from, then, now, sizes)


@kernel
def _log_sizes(weights: Array, out: Array) -> float:
    """Centred logs, and 0 for an absent class. Returns the total weight."""
    total, n, mean = 0.0, 0, 0.0
    for weight in weights:
        total, n = total + weight, n + (weight > 0)
    for c in range(len(out)):
        out[c] = max(math.log(weights[c] * n / total), _SMALLEST) if weights[c] > 0 else 0.0
        mean += out[c] / max(n, 1)
    for c in range(len(out)):
        out[c] -= mean * (weights[c] > 0)
    return max(total, 1e-300)


@kernel
def _move(
    x: Array, usual: Array, groups: Array, first: int, then: Array, now: Array, sizes: Array
) -> float:
    old, new, distance = sizes[0], sizes[1], 0.0
    old_total, new_total = _log_sizes(then, old), _log_sizes(now, new)
    for c in range(len(now)):
        distance += abs(now[c] / new_total - then[c] / old_total)
    with_text = first > len(groups)
    doubt = (1 - math.exp(-(distance**2))) * with_text
    for s in range(first):
        if s >= len(groups) or groups[s] >= 0:
            x[s] += doubt * (usual[s] - x[s])
    # The biases themselves show how they follow the sizes, if those were uneven.
    crossed, squared = _FIRMNESS * _TEXT_LEAN * with_text, _FIRMNESS
    for c in range(len(x) - first):
        crossed, squared = crossed + x[first + c] * old[c], squared + old[c] * old[c]
    for c in range(len(x) - first):
        x[first + c] += crossed / squared * (new[c] - old[c])
        x[first + c] += doubt * (_TEXT_LEAN * new[c] - x[first + c])
    return distance
