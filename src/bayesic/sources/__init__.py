"""Files, folders, mail, feeds and data frames, as Arrow batches."""

from __future__ import annotations

import os

from bayesic.sources.contract import Source


def read(*paths: str | os.PathLike[str], label: str | None = None) -> Source:
    """Return a lazy, re-readable source of the rows in `paths`."""
    from bayesic.sources.files import FileSource

    return FileSource([os.fspath(path) for path in paths], label)
