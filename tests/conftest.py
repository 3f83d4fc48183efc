import itertools
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from nearkin.io import stream

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """In the background of a shell, Ctrl-C starts out ignored, for the tests' children too."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets. Tests that need it skip without it."""
    if not os.environ.get("NEARKIN_DATA"):
        pytest.skip("NEARKIN_DATA does not name the folder of public data sets")
    return Path(os.environ["NEARKIN_DATA"]).resolve()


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
