"""What the library says to its user: errors and notes."""

import logging

# Warnings tell of something done to the user's data, and show by default in Python.
# Plain information shows only in the command, or where logging is turned up.
log = logging.getLogger("bayesic")


class BayesicError(ValueError):
    """Bad input. The message is one line that says where, what, and what to do."""
