"""Takes in an uploaded file, and predicts its rows as the command line would."""

import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import Request
from starlette.datastructures import UploadFile

from nearkin._util.text import printable
from nearkin.errors import Message, NearkinError
from nearkin.io.options import ReadOptions
from nearkin.io.write import table_writer
from nearkin.model.model import Model
from nearkin.model.novelty import NovelCells
from nearkin.reading import read_batches
from nearkin.web.schemas import read_options_in

PIECE_BYTES = 2**20
PREVIEW_ROWS, PREVIEW_COLUMNS = 10, 12
# Small batches keep each hold on the interpreter short, so that other requests get their turn.
BATCH_ROWS = 8192
_ENDING = re.compile(r"(\.[A-Za-z0-9]{1,8}){1,2}$")


@asynccontextmanager
async def upload(request: Request, name: str) -> AsyncIterator[tuple[str, AsyncIterator[bytes]]]:
    """The name and the bytes of the one file of a form, or else of the body itself."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        yield _last_part(name), request.stream()
        return
    async with request.form(max_files=1, max_fields=16) as form:
        files = [value for value in form.values() if isinstance(value, UploadFile)]
        if not files:
            raise NearkinError('The form holds no file.\nSend one in the field "file".')
        yield _last_part(files[0].filename or name), _pieces(files[0])


async def store(name: str, pieces: AsyncIterator[bytes], folder: Path) -> Path:
    """Write an upload into a folder. Of the sender's name for it, only a plain ending is used."""
    ending = _ENDING.search(name)
    path = folder / f"upload{ending[0] if ending else ''}"
    with path.open("wb") as file:
        async for piece in pieces:
            file.write(piece)
    return path


def predict_file(
    model: Model, source: Path, name: str, options: ReadOptions, output: Path
) -> dict[str, Any]:
    """Write the answers for a stored upload as CSV, and return a summary with the first rows."""
    count = unfamiliar = 0
    notes: list[str] = []
    novel_cells = NovelCells(Counter(), Counter())
    summary: dict[str, Any] = {"columns": [], "preview": []}

    def named(text: str) -> str:
        return text.replace(str(source), name).replace(source.name, name)

    def named_message(text: str) -> Message:
        return Message(*(named(p) if isinstance(p, str) else p for p in Message(text).parts))

    try:
        with table_writer(output) as writer:
            for data in read_batches(source, model.schema, options, batch_rows=BATCH_ROWS):
                if data.ids is not None and data.schema.pictures:
                    data = replace(data, ids=np.array([named(i) for i in data.ids.tolist()]))
                found = model.predict(data)
                frame = found.to_frame(data)
                writer.write(frame)
                if count == 0:
                    names = frame.columns
                    if len(names) > PREVIEW_COLUMNS:
                        names = [*names[: names.index("prediction") + 1], "unfamiliar"]
                    summary = {"columns": names, "preview": frame[:PREVIEW_ROWS, names].rows()}
                count, unfamiliar = count + len(data), unfamiliar + int(frame["unfamiliar"].sum())
                notes += data.notes
                if found.novel_cells:
                    novel_cells = novel_cells.plus(found.novel_cells)
    except NearkinError as error:
        raise NearkinError(named_message(error.message)) from None
    notes = [*map(named_message, dict.fromkeys(notes)), *novel_cells.notes()]
    return {
        "rows": count,
        "unfamiliar": unfamiliar,
        "notes": notes,
        "options": read_options_in(*notes),
    } | summary


async def _pieces(file: UploadFile) -> AsyncIterator[bytes]:
    while piece := await file.read(PIECE_BYTES):
        yield piece


def _last_part(name: str) -> str:
    return printable(re.split(r"[/\\]", name)[-1][-120:]) or "upload"
