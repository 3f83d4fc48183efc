"""Checks each request before any route sees it, and adds the safety headers to each reply."""

import json
from collections.abc import Iterable, Iterator, Mapping
from ipaddress import ip_address
from tempfile import SpooledTemporaryFile

from fastapi import HTTPException, Response
from fastapi.responses import StreamingResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MB = 2**20
# The largest body that each route takes. The others take none, so theirs is never read.
BODY_LIMITS = {"/predict": 16 * MB, "/predict/image": 32 * MB, "/predict/file": 256 * MB}

_SAFETY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def to_json(content: object) -> str:
    """JSON in ASCII, which can carry any text that a request or a file held."""
    return json.dumps(content, separators=(",", ":"), allow_nan=False, default=str)


def json_response(
    content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(to_json(content), status, headers, "application/json")


def spooled_response(pieces: Iterable[str]) -> Response:
    """A reply of JSON that may be long. It waits for its reader on disk, not in memory."""
    file = SpooledTemporaryFile(8 * MB)  # noqa: SIM115
    for piece in pieces:
        file.write(piece.encode())

    def content() -> Iterator[bytes]:
        with file:
            file.seek(0)
            while piece := file.read(MB):
                yield piece

    length = {"content-length": str(file.tell())}
    return StreamingResponse(content(), headers=length, media_type="application/json")


class SecurityMiddleware:
    """Refuses a body past its limit and, if `local`, a request addressed to another name.

    A web page elsewhere can point its own name at 127.0.0.1 and so read from a local server. Its
    requests then still carry that name in their Host header.
    """

    def __init__(self, app: ASGIApp, local: bool) -> None:
        self.app, self.local = app, local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        route = scope["path"].removeprefix(scope.get("root_path", ""))
        limit, received = BODY_LIMITS.get(route, MB), 0
        length = headers.get("content-length", "")

        async def count_bytes() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, _too_large(limit))
            return message

        async def add_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SAFETY_HEADERS]
            await send(message)

        answer = self.app
        if self.local and not is_loopback(_host_name(headers.get("host", ""))):
            detail = "The Host header must be localhost or a loopback address, such as 127.0.0.1."
            answer = json_response({"detail": detail}, 400)
        elif length.isdecimal() and int(length[:30]) > limit:
            answer = json_response({"detail": _too_large(limit)}, 413)
        await answer(scope, count_bytes, add_headers)


def _host_name(header: str) -> str:
    name, colon, port = header.rpartition(":")
    return (name if colon and port.isdecimal() else header).removeprefix("[").removesuffix("]")


def _too_large(limit: int) -> str:
    return (
        f"The body is over the limit of {limit // MB} MB.\n"
        "Send less at a time, or use the command nearkin predict."
    )
