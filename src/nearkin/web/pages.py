"""The pages and their files. All are made once, at the start, and served from memory."""

import json
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response

from nearkin._util.text import column_title
from nearkin.io.archive import natural_order
from nearkin.model.describe import settings_in_words
from nearkin.model.model import Model
from nearkin.report.jinja import TEMPLATES, environment
from nearkin.web import schemas
from nearkin.web.middleware import BODY_LIMITS, MB

HERE = Path(__file__).parent
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
# A category with more choices than the first is typed, and this many of them are suggested.
MENU_CHOICES, SUGGESTED_CHOICES = 40, 500


def add_pages(app: FastAPI, model: Model, facts: dict[str, Any]) -> None:
    """Serve the page to try the model on, the API's manual, and their styles and scripts."""
    templates, schema = environment(HERE / "templates"), model.schema
    example = {column["name"]: column["typical"] for column in facts["columns"]}
    values = {
        "title": facts["name"],
        "model": facts,
        "label": column_title(schema.label or "label"),
        "digits": all(str(label).isdecimal() for label in facts["classes"]),
        "fields": [_field(model, j, column) for j, column in enumerate(facts["columns"])],
        "settings": settings_in_words(model),
        "example": json.dumps({"rows": [example]}, ensure_ascii=False, indent=2),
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


def _add(app: FastAPI, path: str, content: bytes, media_type: str) -> None:
    async def get() -> Response:
        return Response(content, media_type=media_type)

    app.api_route(path, methods=["GET", "HEAD"], include_in_schema=False)(get)


def _field(model: Model, j: int, summary: dict[str, Any]) -> dict[str, Any]:
    """A column as the form shows it. Numbers are written with the training file's decimal mark."""
    column, choices = model.schema.columns[j], summary["choices"]

    def written(value: object) -> str:
        if value is None:
            return ""
        text = f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e5 else str(value)
        comma = not isinstance(value, str) and column.notation.startswith(",")
        return text.replace(".", ",") if comma else text

    return {
        "name": column.name,
        "title": column_title(column.name),
        "kind": column.kind,
        # A phone's decimal keypad has no minus sign.
        "keypad": isinstance(summary["low"], int | float) and summary["low"] >= 0,
        "menu": len(column.categories) == len(choices) <= MENU_CHOICES,
        "choices": sorted(choices[:SUGGESTED_CHOICES], key=natural_order),
        **{name: written(summary[name]) for name in ("low", "typical", "high")},
    }
