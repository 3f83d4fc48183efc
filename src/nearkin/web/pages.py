"""The pages and their files. All are made once, at the start, and served from memory."""

import json
import shlex
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI, Response

from nearkin._util.text import column_title
from nearkin.data import Dataset
from nearkin.errors import Message, NearkinError, Option
from nearkin.io.archive import natural_order
from nearkin.model.describe import settings_in_words
from nearkin.model.model import Model
from nearkin.report.jinja import TEMPLATES, environment, label_decimals
from nearkin.tables.records import from_records
from nearkin.web import schemas
from nearkin.web.answers import answers
from nearkin.web.middleware import BODY_LIMITS, MB

HERE = Path(__file__).parent
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
# A category with more choices than the first is typed, and this many of them are suggested.
MENU_CHOICES, SUGGESTED_CHOICES = 40, 500


def add_pages(app: FastAPI, model: Model, facts: dict[str, Any]) -> None:
    """Serve the page to try the model on, the API's manual, and their styles and scripts."""
    templates, schema = environment(HERE / "templates"), model.schema
    example, reply = _example(model, facts)
    values = {
        "title": facts["name"],
        "model": facts,
        "label": column_title(schema.label or "label"),
        "digits": all(str(label).isdecimal() for label in facts["classes"]),
        "fields": [_field(model, j, column) for j, column in enumerate(facts["columns"])],
        "settings": [Message(line).spelled(_at_fitting) for line in settings_in_words(model)],
        "decimals": label_decimals(model.training.targets) if model.training.regression else None,
        "example": shlex.quote(json.dumps({"rows": [example]}, ensure_ascii=False)),
        "reply": json.dumps(reply, ensure_ascii=False, indent=2, default=str),
        "limits": {path: limit // MB for path, limit in BODY_LIMITS.items()},
        "schemas": schemas,
    }
    front = "pictures.html" if schema.pictures else "table.html"
    for path, template in (("/", front), ("/docs", "api.html")):
        page = templates.get_template(template).render(values)
        _add(app, path, page.encode(errors="backslashreplace"), "text/html")
    for file in (TEMPLATES / "theme.css", *(HERE / "static").iterdir()):
        if file.suffix in MEDIA_TYPES:
            _add(app, f"/static/{file.name}", file.read_bytes(), MEDIA_TYPES[file.suffix])


def _at_fitting(option: Option) -> str:
    return f"it as {option.name} when fitting"


def _example(model: Model, facts: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A row for the manual and the reply to it: of typical values, if those can be read back."""
    if model.schema.pictures:
        return {}, answers(model, stroke(model))
    row = {column["name"]: column["typical"] for column in facts["columns"]}
    try:
        data = from_records([row], model.schema)
    except NearkinError:
        row = dict.fromkeys(row)
        data = from_records([row], model.schema)
    return row, answers(model, data)


def stroke(model: Model) -> Dataset:
    """A drawing of one upright stroke, which is large enough to take the path of a photo."""
    drawing = np.full((1, 200, 200), 255, np.uint8)
    drawing[0, 40:160, 94:106] = 0
    return Dataset(model.schema, drawing)


def _add(app: FastAPI, path: str, content: bytes, media_type: str) -> None:
    async def get() -> Response:
        return Response(content, media_type=media_type)

    app.api_route(path, methods=["GET", "HEAD"], include_in_schema=False)(get)


def _field(model: Model, j: int, summary: dict[str, Any]) -> dict[str, Any]:
    """A column as the form shows it. Numbers are written with the training file's decimal mark."""
    column, choices = model.schema.columns[j], summary["choices"]
    mark = "," if column.notation.startswith(",") else "."

    def written(value: object) -> str:
        if value is None:
            return ""
        text = f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e5 else str(value)
        return text if isinstance(value, str) else text.replace(".", mark)

    return {
        "name": column.name,
        "title": column_title(column.name),
        "kind": column.kind,
        "about": summary["about"],
        "mark": mark,
        # A phone's decimal keypad has no minus sign.
        "keypad": isinstance(summary["low"], int | float) and summary["low"] >= 0,
        "menu": len(column.categories) == len(choices) <= MENU_CHOICES,
        "choices": sorted(choices[:SUGGESTED_CHOICES], key=natural_order),
        **{name: written(summary[name]) for name in ("low", "typical", "high")},
    }
