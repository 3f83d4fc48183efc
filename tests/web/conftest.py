import warnings

import pytest
from chromium import browser, page  # noqa: F401
from showcase import FIXED, digits, mixed

from nearkin.model.model import Model
from nearkin.web import create_app


@pytest.fixture(scope="session")
def table_model():
    return Model.fit(mixed(), FIXED)


@pytest.fixture(scope="session")
def digit_model():
    return Model.fit(digits(500))


@pytest.fixture(scope="session")
def connect():
    """Makes a client that calls a model's application directly, with no socket."""
    with warnings.catch_warnings(action="ignore"):  # Starlette would rather have another client.
        from fastapi.testclient import TestClient

    return lambda model, **given: TestClient(create_app(model, **given), "http://localhost")
