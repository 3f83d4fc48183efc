import itertools

import pytest

from nearkin.io import stream


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes exactly as given, and returns the path."""
    numbers = itertools.count()

    def save(content, name="table.csv"):
        path = tmp_path / str(next(numbers)) / name
        path.parent.mkdir()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Cuts text into many blocks, as happens to a long file."""
    monkeypatch.setattr(stream, "BLOCK_BYTES", 2048)
