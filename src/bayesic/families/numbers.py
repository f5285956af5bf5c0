"""What the likelihoods over numeric columns share."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from bayesic.arrays import Array, read_only
from bayesic.families.family import Family
from bayesic.kernels import kernel
from bayesic.messages import BayesicError
from bayesic.sources.table import Table

# Squares, and squares over small variances, must stay finite.
LARGEST = 1e100


class Numbers(Family):
    """A block of numeric columns. Encoded rows are a float matrix in which NaN is missing."""

    counts_only = False

    def encode(self, table: Table, grow: bool = False) -> Array:
        block = table.numbers(self.positions)
        check_numbers(block, lambda i, j: (table.where(i), self.names[j]), self.counts_only)
        return block

    @abstractmethod
    def cells(self, rows: Array) -> Array:
        """Each cell's weighted evidence, shape (n_rows, n_columns, n_classes)."""


def check_numbers(
    block: Array, place: Callable[[int, int], tuple[str, str]], counts: bool = False
) -> None:
    """Refuse infinite values, and negative counts. `place` names a cell's row and column."""
    lowest = 0.0 if counts else -LARGEST
    if not _any_outside(read_only(block.ravel("K")), lowest, LARGEST):
        return
    wide = block.astype(np.float64)
    i, j = np.argwhere((wide < lowest) | (wide > LARGEST))[0]
    (row, column), value = place(int(i), int(j)), wide[i, j]
    if abs(value) <= LARGEST:
        raise BayesicError(
            f"Negative values in data: column {column!r} holds {value:g} at {row}, but counts "
            "are zero or more. For signed measurements, use the kind gaussian."
        )
    raise BayesicError(
        f"Column {column!r} holds {value:g} at {row}, but numbers must be finite and within "
        f"{LARGEST:g} of zero. Correct the cell, or leave it empty."
    )


@kernel
def _any_outside(values: Array, low: float, high: float) -> bool:
    outside = 0
    for i in range(len(values)):
        outside += (values[i] < low) | (values[i] > high)
    return outside > 0
