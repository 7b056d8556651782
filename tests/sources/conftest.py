from pathlib import Path

import pytest

from fourfold.sources import readers, streams


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file into the working folder, so that messages name it briefly."""
    monkeypatch.chdir(tmp_path)

    def write(contents, name="p.csv"):
        Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return name

    return write


@pytest.fixture
def small_parts(monkeypatch):
    """Makes a few kilobytes behave like a file of many blocks and batches."""
    monkeypatch.setattr(streams, "BLOCK_BYTES", 256)
    monkeypatch.setattr(readers, "BATCH_ROWS", 1024)
