"""Standard error: notes, and a progress bar."""

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator

from bayesic.display import safe
from bayesic.messages import log

# Work that is over sooner shows no bar.
_PATIENCE = 1.0
_CLEAR_LINE = "\r\x1b[K"
_BAR_WIDTH = 24
_bar_shown = False


def say(message: str) -> None:
    """Write one line for the user, apart from the results."""
    _write(f"{_CLEAR_LINE * _bar_shown}{safe(message)}\n")


def _write(text: str) -> None:
    with contextlib.suppress(OSError, AttributeError):  # the work goes on if nobody listens
        sys.stderr.write(text)
        sys.stderr.flush()


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextlib.contextmanager
def notes() -> Iterator[None]:
    """Show the library's notes meanwhile."""
    handler, level = _Notes(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextlib.contextmanager
def progress(doing: str, shown: bool = True) -> Iterator[Callable[[float | None], None]]:
    """A listener for `Data.progress`, which draws a bar on a terminal once the work is long."""
    global _bar_shown
    shown = shown and sys.stderr is not None and sys.stderr.isatty()
    start = time.monotonic()

    def draw(done: float | None) -> None:
        global _bar_shown
        elapsed = time.monotonic() - start
        if shown and elapsed >= _PATIENCE and (_bar_shown or done != 1):
            bar = (
                "" if done is None else f"[{'#' * int(done * _BAR_WIDTH):{_BAR_WIDTH}}] {done:.0%} "
            )
            _bar_shown = True
            _write(f"{_CLEAR_LINE}{doing} {bar}{elapsed:.0f} s")

    try:
        yield draw
    finally:
        _write(_CLEAR_LINE * _bar_shown)
        _bar_shown = False
