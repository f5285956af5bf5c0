"""The pool of threads on which kernels run."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Work is measured in cells or bytes. Less than this is done before another thread would wake.
_WORTH_A_THREAD = 1 << 17

# Held while a derived table is made, so that threads that need it do not each make their own.
# Work that its holder shares out must not ask for it.
building = threading.RLock()


def cores(n_jobs: int | None = None) -> int:
    """The number of threads to use: all cores for None or -1, all but one for -2, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (usable or 1) + 1 + (n_jobs or -1))


def spans(n_rows: int, work: int, n_jobs: int | None = None) -> list[tuple[int, int]]:
    """Cut rows into one (start, stop) for each thread that the work can keep busy."""
    if work < 2 * _WORTH_A_THREAD:
        return [(0, n_rows)]
    parts = max(1, min(cores(n_jobs), work // _WORTH_A_THREAD, n_rows))
    return list(pairwise(n_rows * part // parts for part in range(parts + 1)))


def each(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Call `function` on all items at once."""
    if len(items) < 2:
        return [function(item) for item in items]
    others = [_pool().submit(function, item) for item in items[1:]]
    try:
        found = [function(items[0])]
        # What no thread has started is done here: they may all be waiting for this one.
        for item, other in zip(items[1:], others, strict=True):
            found.append(function(item) if other.cancel() else other.result())
    finally:
        wait([other for other in others if not other.cancel()])
    return found


def deal(function: Callable[[T], R], items: Sequence[T], work: int, n_jobs: int | None) -> list[R]:
    """Call `function` on each item, with as many threads as all that `work` can keep busy."""
    parts = each(lambda s: [*map(function, items[s[0] : s[1]])], spans(len(items), work, n_jobs))
    return [result for part in parts for result in part]


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "bayesic")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads
    os.register_at_fork(  # nor a lock that one of them held
        before=building.acquire, after_in_parent=building.release, after_in_child=building.release
    )
