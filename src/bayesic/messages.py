"""What the library says to its user: errors and notes."""

import logging
import math
from numbers import Integral, Real
from typing import Any

# Warnings tell of something done to the user's data, and show by default in Python.
# Plain information shows only in the command, or where logging is turned up.
log = logging.getLogger("bayesic")


class BayesicError(ValueError):
    """Bad input. The message is one line that says where, what, and what to do."""


def checked_number(
    name: str, value: Any, kind: type = int, low: float = -math.inf, high: float = math.inf
) -> Any:
    """An option's value as `kind`, int or float, if it is one and lies within the bounds."""
    fits = isinstance(value, Integral if kind is int else Real)
    if not fits or not low <= value <= high or abs(value) == math.inf:
        bounds = f" from {low}" * (low > -math.inf) + f" to {high}" * (high < math.inf)
        noun = "a whole number" if kind is int else "a number"
        raise BayesicError(f"{name} is {value!r}, but must be {noun}{bounds}.")
    return kind(value)
