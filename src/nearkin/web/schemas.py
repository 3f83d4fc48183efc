"""The shapes of the API's requests and replies, for checking and for OpenAPI."""

from typing import Annotated, Any

from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nearkin._util.text import printable
from nearkin.data import Column, Schema
from nearkin.errors import Message, NearkinError
from nearkin.tables.kinds import TEXT, VECTOR

MOST_ROWS = 100_000
# An explanation holds every cell of every neighbour, so it is far larger than an answer.
MOST_EXPLAINED_ROWS = 100
# The neighbours of an answer, and the characters of each one's text.
LISTED_NEIGHBOURS, LISTED_TEXT = 100, 2000
# Each neighbour of a digit comes with its picture, so a page lists them for its least sure digits.
PARTS_WITH_NEIGHBOURS = 20
# What-if predicts some thousands of changed rows for each.
MOST_WHAT_IF_ROWS, MOST_FIXED = 10, 10_000
# A reply has a probability for each row and class. These many make 100 to 300 MB of JSON, and
# up to 2 GB of CSV, which is never held in memory.
MOST_PROBABILITIES, MOST_CSV_PROBABILITIES = 10_000_000, 100_000_000
MOST_FILES = 5000

Label = str | int | float | bool
FileName = Annotated[str, Field(description="The file's name, if the file is the whole body.")]


class FileQuery(BaseModel):
    """The query of an upload. The fields from `sheet` on are those of `ReadOptions`."""

    name: FileName = "upload"
    summary: bool = Field(False, description="Reply in JSON, with notes.")
    row_numbers: bool = Field(False, description="Number the rows, where they have no id.")
    keep: list[str] = Field([], description="A column to copy beside the answers. Repeat it.")
    sheet: str | None = Field(None, description="The sheet of a workbook, by name or position.")
    decimal: str | None = Field(None, description='The decimal mark, "." or ",".')
    encoding: str | None = Field(None, pattern="^[ -~]*$", description="Such as utf-8 or gbk.")
    delimiter: str | None = Field(None, description="One character, tab or space.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    names: str | None = Field(None, description="Names for all the columns, as A,B,C.")


READ_OPTIONS = list(FileQuery.model_fields)[4:]


class WhatIfQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    target: Label | None = Field(None, description="The class to aim for; null for any other.")
    fixed: list[str] = Field([], max_length=MOST_FIXED, description="Columns that must not change.")


class PredictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    rows: list[dict[str, Any]] = Field(max_length=MOST_ROWS, fail_fast=True)
    explain: bool = Field(False, description="Add the neighbours behind each answer.")
    coverage: float | None = Field(
        None, gt=0, lt=1, description="Add a set or interval that holds the truth this often."
    )
    what_if: WhatIfQuery | None = Field(
        None, description="Add the fewest changes that give another answer."
    )

    @classmethod
    def read(cls, body: bytes) -> "PredictRequest":
        try:
            query = cls.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
        except ValidationError as error:
            raise NearkinError(
                f'{describe_error(error.errors()[0])}\nSend {{"rows": [{{"column": value, ...}}]}}.'
            ) from None
        for name, most in (("explain", MOST_EXPLAINED_ROWS), ("what_if", MOST_WHAT_IF_ROWS)):
            if getattr(query, name) and len(query.rows) > most:
                raise NearkinError(
                    f'With "{name}", "rows" holds up to {most} rows.\nSend fewer at a time.'
                )
        return query


class Neighbour(BaseModel):
    id: str | int
    label: Label
    distance: float
    share: float = Field(description="Its share of the vote.")
    values: dict[str, Label | None] | None = Field(None, description="Its cells, for a table.")
    words: list[str] | None = Field(None, description="Words that its text shares with the row's.")
    picture: str | None = Field(None, description="A PNG data URI, for pictures.")


class WhatIf(BaseModel):
    text: str = Field(description="All this in words. It describes the model, not causes.")
    changes: dict[str, Label | list[float]] = Field(
        description="New values; empty if none is needed or found."
    )
    before: dict[str, Label | list[float] | None] = Field(
        description="The row's own values in those columns."
    )
    prediction: Label | None = Field(description="The answer with them; null if none were found.")
    probability: float | None
    example: str | int | None = Field(description="The training row that has the new values.")
    original: Label = Field(description="The answer without them.")
    target: Label | None
    fixed: list[str]


class Size(BaseModel):
    width: int
    height: int


class Box(BaseModel):
    """A rectangle, in the pixels of `size`. The right and bottom are excluded."""

    left: int
    top: int
    right: int
    bottom: int


class Sign(BaseModel):
    text: str = Field(description="A point, a comma or a minus sign.")
    box: Box
    line: int
    confidence: float
    position: int = Field(description="How many digits are read before it.")


class Answer(BaseModel):
    prediction: Label = Field(description='A class or a quantity; "blank" for an empty picture.')
    probabilities: dict[str, float] = Field(description="By class; empty for a quantity.")
    unfamiliar: bool = Field(description="Whether the input is unlike the training rows.")
    set: list[Label] | None = Field(None, description="The classes kept, given a coverage.")
    interval: list[float | None] | None = Field(None, description="Low and high; null: no bound.")
    reason: str | None = Field(None, description="Why, in a sentence or two.")
    what_if: WhatIf | None = None
    neighbours: list[Neighbour] | None = Field(None, description="The voters, nearest first.")
    voters: int | None = Field(None, description="How many rows voted, listed or not.")
    values: dict[str, Label | None] | None = Field(None, description="The row as it was read.")
    near_in: list[str] | None = Field(None, description="Columns that make the neighbours near.")
    far_in: list[str] | None = Field(None, description="Columns in which they differ most.")
    notes: list[str] | None = Field(None, description="On doubtful cells, or on unread ink.")
    confidence: float | None = Field(None, description="That all of a picture was read rightly.")
    size: Size | None = Field(None, description="Of the picture, once a large one is reduced.")
    box: Box | None = Field(None, description="Where a digit lies.")
    line: int | None = Field(None, description="A digit's line, counted from 1.")
    signs: list[Sign] | None = None
    unread: list[Box] | None = Field(None, description="Where there is ink that was not read.")
    parts: list["Answer"] | None = Field(None, description="Each digit of a longer number.")


class Answers(BaseModel):
    predictions: list[Answer]
    notes: list[str] = Field(description="Unseen categories, and values far out of range.")


class Problem(BaseModel):
    detail: str = Field(description="What is wrong, and what to do.")
    options: list[dict[str, Label | None]] = Field(
        [], description="Query parameters that may settle it: `name` and `value`."
    )


PROBLEMS: dict[int | str, dict[str, Any]] = {
    413: {"model": Problem, "description": "The body, or the reply, is over its limit."},
    422: {"model": Problem, "description": "The input cannot be read."},
}


def check_reply_size(rows: int, classes: int, most: int) -> None:
    """Refuse rows whose answers would hold over `most` probabilities."""
    if rows * classes > most:
        raise HTTPException(
            413,
            f"The reply would be over the limit of {most:,} probabilities, as each row has "
            f"{classes:,}.\nSend up to {most // classes:,} rows at a time, or use the command "
            "nearkin predict.",
        )


def describe_error(error: Any) -> str:
    """One of Pydantic's errors as a sentence that names the field."""
    place = "".join(f"[{p}]" if isinstance(p, int) else f".{p[:60]}" for p in error["loc"])
    field = place.removeprefix(".query").removeprefix(".")
    where = f'Field "{field}"' if field else "The body"
    return printable(f"{where}: {error['msg']}.")


def read_options_in(*texts: str) -> list[dict[str, Any]]:
    """The parameters of an upload that these messages point to, each with any value they advise."""
    mentioned = dict.fromkeys(Message(*texts).options)
    return [option._asdict() for option in mentioned if option.name in READ_OPTIONS]


def _json_types(column: Column) -> list[str]:
    if column.kind.categorical:
        return ["string", "number", "boolean", "null"]
    if column.kind == VECTOR:
        return ["array", "string", "null"]
    written = column.kind.temporal or column.kind.in_seconds or column.kind == TEXT
    return ["string", "null"] if written else ["number", "string", "null"]


def rows_body(schema: Schema) -> dict[str, Any]:
    """The OpenAPI description of a request, with this model's own columns."""
    cells = {column.name: {"type": _json_types(column)} for column in schema.columns}
    shape = PredictRequest.model_json_schema()
    row = {"type": "object", "properties": cells, "required": schema.features}
    shape["properties"]["rows"]["items"] = row
    shape["properties"]["what_if"]["anyOf"][0] = shape.pop("$defs")["WhatIfQuery"]
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": shape}}}}


def file_body() -> dict[str, Any]:
    """The OpenAPI description of an upload: a form with one file, or the file as the body."""
    file = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {"file": file}, "required": ["file"]}
    content = {
        "multipart/form-data": {"schema": form},
        "application/octet-stream": {"schema": file},
    }
    return {"requestBody": {"required": True, "content": content}}
