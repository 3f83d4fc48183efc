import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets. Tests that need it skip without it."""
    if not os.environ.get("NEARKIN_DATA"):
        pytest.skip("NEARKIN_DATA does not name the folder of public data sets")
    return Path(os.environ["NEARKIN_DATA"]).resolve()
