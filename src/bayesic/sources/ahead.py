"""Reading ahead: on other threads while the caller works, or to look at the first item."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

from bayesic.threads import cores

T = TypeVar("T")
R = TypeVar("R")


def put_back(first: T, rest: Iterator[T]) -> Iterator[T]:
    """All the items again. Unlike `chain([first], rest)`, this lets go of the first once past."""
    return chain(iter([first]), rest)


def mapped(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, on a few threads, holding only as many items as there are threads."""
    workers = min(cores(), 4)
    pool = ThreadPoolExecutor(workers, "bayesic-parse")
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Make each item while the caller works on the one before."""
    pool = ThreadPoolExecutor(1, "bayesic-read")
    try:
        item = next(items, None)
        while item is not None:
            following = pool.submit(lambda: next(items, None))
            yield item
            item = following.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
