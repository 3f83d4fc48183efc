"""Serves a model: a page to try it on, and a JSON API. It needs the extra "web"."""

from __future__ import annotations

import errno
import socket
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from nearkin._util.text import printable
from nearkin.errors import Message, NearkinError, Option, missing_extra

if TYPE_CHECKING:
    from fastapi import FastAPI

    from nearkin.model.model import Model

__all__ = ["create_app", "serve"]

LOOPBACK = "127.0.0.1"
# Seconds that requests still under way get to finish after Ctrl+C.
SHUTDOWN_SECONDS = 5


def create_app(
    model: Model,
    *,
    name: str = "model",
    host: str = LOOPBACK,
    neighbours: bool | None = None,
    spell: Callable[[Option], str] = Option.as_keyword,
) -> FastAPI:
    """The ASGI application for a server that listens on `host`, with its kernels warm.

    Neighbours are training rows, so unless `neighbours` says otherwise they are served only on
    a loopback address. `spell` words these options where a message points to one.
    """
    if not all(map(find_spec, ("fastapi", "python_multipart", "uvicorn"))):
        raise missing_extra("Serving a model", "web")
    from nearkin.web.app import build

    return build(model, name, host, neighbours, spell)


def serve(
    model: Model,
    *,
    name: str = "model",
    host: str = LOOPBACK,
    port: int = 8000,
    neighbours: bool | None = None,
    spell: Callable[[Option], str] = Option.as_keyword,
) -> None:
    """Answer requests until interrupted. Port 0 takes any free port; the address is printed."""
    if not 0 <= port <= 65535:
        raise NearkinError(Option("port"), f" is a number from 0 to 65535, not {port}.")
    if not host.strip():
        raise NearkinError(
            Option("host"), f" is empty.\nGive an address, or leave it out for {LOOPBACK}."
        )
    app = create_app(model, name=name, host=host, neighbours=neighbours, spell=spell)
    import uvicorn

    from nearkin.web.middleware import is_loopback

    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    with _listen(host, port) as listener:
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        lines = [f"Serving {printable(name)} at {address}/ (Ctrl+C stops it)."]
        if not is_loopback(host):
            shown = " and read its training rows."
            switch = spell(Option("neighbours", True))
            hidden = f". Its training rows are not served; {switch} serves them."
            lines.append(
                "Anyone who can reach this address can use the model"
                + (shown if neighbours else hidden)
            )
        print(*lines, sep="\n", flush=True)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise NearkinError(
                f"Port {port} on {host} is already in use.\n"
                "Stop the program that has it, or choose another with ",
                Option("port"),
                ".",
            ) from None
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise NearkinError(
            f"Cannot listen on {printable(host)}, port {port}: {reason}.\n",
            Message("Check ", Option("host"), " and ", Option("port"), "."),
        ) from None
    # Connections inherit this. Without it, a reply's body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
