import socket
import threading
import warnings

import pytest
import uvicorn
from chromium import browser, page  # noqa: F401
from firefox import firefox  # noqa: F401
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


@pytest.fixture
def serve():
    """Serves a model on a free loopback port, and gives its address."""
    running = []

    def start(model, **given):
        listener = socket.create_server(("127.0.0.1", 0))
        config = uvicorn.Config(create_app(model, **given), log_config=None, ws="none")
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        running.append((server, thread))
        thread.start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}/"

    yield start
    for server, thread in running:
        server.should_exit = True
        thread.join()


@pytest.fixture
def visit(serve, page):  # noqa: F811
    """Serves a model, and opens its page in Chromium."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    yield lambda model, **given: page.goto(serve(model, **given))
    page.close()
