from types import SimpleNamespace

import pytest

from bayesic.sources import read
from bayesic.sources.contract import Request


@pytest.fixture
def collect():
    """Read a whole source into lists."""

    def collect(source, **asked):
        reading = source.open(Request(**{"labelled": not asked.get("closed")} | asked))
        chunks = list(reading.chunks)

        def joined(pick):
            return [cell for chunk in chunks for cell in pick(chunk).to_pylist()]

        return SimpleNamespace(
            types=reading.types,
            label=reading.label,
            columns={n: joined(lambda chunk, n=n: chunk.columns[n]) for n in reading.types},
            labels=joined(lambda chunk: chunk.labels) if reading.label else None,
            kept={n: joined(lambda chunk, n=n: chunk.kept[n]) for n in asked.get("keep", ())},
            chunks=chunks,
        )

    return collect


@pytest.fixture
def load(tmp_path, collect):
    """Save some text or bytes as a file, and read it."""

    def load(content, name="data.csv", options=None, **asked):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return collect(read(path, **options or {}), **asked)

    return load


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("bayesic.sources.inputs.BLOCK_BYTES", 300)
