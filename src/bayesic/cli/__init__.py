"""The `bayesic` command: it parses, calls the library and prints.

Modules here import the library inside their functions, so that help needs no NumPy or Numba.
"""

import contextlib
import gc
import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    """Set up the process, run the command line and exit."""
    # Kernels have their own threads, with which those of BLAS would only compete.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(200_000)
    # Unwinding removes temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # UTF-8 in any locale. Always buffered, since a raw stream may silently write only a part.
    target = sys.stdout.fileno() if sys.stdout else os.open(os.devnull, os.O_WRONLY)
    sys.stdout = os.fdopen(target, "w", 1, "utf-8", "backslashreplace", closefd=False)

    from bayesic.cli.app import run

    status = run(sys.argv[1:])
    if status:
        # Python would complain at exit of output that cannot be written.
        with contextlib.suppress(OSError):
            sys.stdout.close()
    gc.freeze()
    sys.exit(status)
