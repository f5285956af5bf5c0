"""Parse messages on all cores.

Parsing holds the interpreter's lock, so it takes processes. `multiprocessing` would either fork a
process that has threads or run the user's script again, so each worker is this module, run afresh.
"""

import contextlib
import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from queue import SimpleQueue
from typing import IO, Any, TypeVar

from bayesic.messages import BayesicError
from bayesic.sources.mail.columns import Message, parse
from bayesic.threads import cores

T = TypeVar("T")
_AHEAD = 8


def parsed(batches: Iterator[tuple[T, list[bytes]]]) -> Iterator[tuple[T, list[Message]]]:
    """Parse each batch's messages, and hand its other half through."""
    first = list(islice(batches, 2))
    batches = chain(iter(first), batches)  # which lets go of them once it is past
    if len(first) < 2 or cores() == 1:
        return ((about, [parse(raw) for raw in raws]) for about, raws in batches)
    return _by_workers(batches)


def _by_workers(batches: Iterator[tuple[T, list[bytes]]]) -> Iterator[tuple[T, list[Message]]]:
    idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
    workers = [_start() for _ in range(min(cores(), 4))]
    for worker in workers:
        idle.put(worker)

    def ask(batch: tuple[T, list[bytes]]) -> tuple[T, list[Message]]:
        worker = idle.get()
        assert worker.stdin and worker.stdout
        try:
            _send(batch[1], worker.stdin)
            return batch[0], list(map(Message._make, _receive(worker.stdout)))
        except (OSError, EOFError, pickle.UnpicklingError):
            raise BayesicError(
                "A process that parses mail stopped. If memory ran out, free some and try again."
            ) from None
        finally:
            idle.put(worker)

    # Batches are read on the caller's thread: another would wait for the interpreter's lock at
    # every file. So enough of them are sent ahead to last the workers while the caller is busy.
    pool = ThreadPoolExecutor(len(workers), "bayesic-mail")
    asked = (pool.submit(ask, batch) for batch in batches)
    try:
        waiting = deque(islice(asked, _AHEAD))
        while waiting:
            yield waiting.popleft().result()
            waiting.extend(islice(asked, 1))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            with contextlib.suppress(OSError), worker:
                worker.kill()


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # Ctrl-C is for the parent
    )


def _send(value: object, pipe: IO[bytes]) -> None:
    """In one piece, or the thread would wait for the interpreter's lock at every 64 KB."""
    data = pickle.dumps(value)
    pipe.writelines([len(data).to_bytes(8), data])
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Any:
    return pickle.loads(pipe.read(int.from_bytes(pipe.read(8))))


if __name__ == "__main__":
    gc.set_threshold(100_000)  # parsing makes many objects and next to no cycles
    with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            _send([tuple(parse(raw)) for raw in _receive(sys.stdin.buffer)], sys.stdout.buffer)
