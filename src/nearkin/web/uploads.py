"""Takes in uploaded files, and keeps the sender's names for them apart from the server's."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from fastapi import Request
from starlette.datastructures import UploadFile

from nearkin._util.text import printable
from nearkin.errors import Message, NearkinError

PIECE_BYTES = 2**20
LONGEST_NAME = 120
_ENDING = re.compile(r"(\.[A-Za-z0-9]{1,8}){1,2}$")


class Upload(NamedTuple):
    """A stored file, and what its sender called it."""

    path: Path
    name: str

    def named(self, text: str) -> Message:
        """The text, with the sender's name wherever it mentions the stored file."""

        def renamed(part: str) -> str:
            return part.replace(str(self.path), self.path.name).replace(self.path.name, self.name)

        return Message(*(renamed(p) if isinstance(p, str) else p for p in Message(text).parts))


@asynccontextmanager
async def received(
    request: Request, name: str, most: int
) -> AsyncIterator[list[tuple[str, AsyncIterator[bytes]]]]:
    """The name and the bytes of each of up to `most` files of a form, or of the body itself."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        yield [(_shown_name(name, folders=False), request.stream())]
        return
    async with request.form(max_files=most, max_fields=16) as form:
        files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        if not files:
            raise NearkinError('The form holds no file.\nSend one in the field "file".')
        yield [(_shown_name(f.filename or name, len(files) > 1), _pieces(f)) for f in files]


async def store(name: str, pieces: AsyncIterator[bytes], folder: Path, number: int) -> Upload:
    """Write a file into a temporary folder. Of the sender's name, only a plain ending is used."""
    ending = _ENDING.search(name)
    # The folder's name is random, so no cell or name of the sender's holds this one.
    path = folder / f"{folder.name}-{number}{ending[0] if ending else ''}"
    with path.open("wb") as file:
        async for piece in pieces:
            file.write(piece)
    return Upload(path, name)


async def _pieces(file: UploadFile) -> AsyncIterator[bytes]:
    while piece := await file.read(PIECE_BYTES):
        yield piece


def _shown_name(name: str, folders: bool) -> str:
    """A name for messages. Among several files, it may take `folders` to tell them apart."""
    shown = name if folders else re.split(r"[/\\]", name)[-1]
    return printable(shown[-LONGEST_NAME:]) or "upload"
