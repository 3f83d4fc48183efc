"""Puts a model's answers, and what it holds, in the shapes that the API gives."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin._util.text import clipped
from nearkin.data import Dataset
from nearkin.model import describe
from nearkin.model.explain import predict_and_explain
from nearkin.model.explanation import Explanation
from nearkin.model.model import Model
from nearkin.model.predictions import Predictions
from nearkin.model.what_if import what_if
from nearkin.pictures.thumbnails import thumbnail_uri
from nearkin.tables.kinds import TEXT
from nearkin.web.middleware import to_json
from nearkin.web.schemas import LISTED_NEIGHBOURS, LISTED_TEXT, PARTS_WITH_NEIGHBOURS, WhatIfQuery

# Where training rows are withheld, a category is named only if this many of them share it.
COMMON_CATEGORY_ROWS = 5
# Small batches keep memory low, and each hold on the interpreter short, so that other requests
# get their turn. A batch has at most this many rows, and this many probabilities.
BATCH_ROWS, BATCH_PROBABILITIES = 8192, 250_000


def batch_rows(model: Model) -> int:
    return min(BATCH_ROWS, 1 + BATCH_PROBABILITIES // max(1, len(model.classes)))


def answers(
    model: Model,
    data: Dataset,
    explained: bool = False,
    coverage: float | None = None,
    question: WhatIfQuery | None = None,
) -> dict[str, Any]:
    """The body of a reply, as `schemas.Answers` describes it."""
    if len(data) == 0:
        return {"predictions": [], "notes": []}
    pictures = model.schema.pictures
    if explained or pictures:
        found, explanations = predict_and_explain(model, data, coverage)
    else:
        found = model.predict(data, coverage)
    rows = _answer_fields(found, slice(None))
    if explained or pictures:
        for row, explanation in zip(rows, explanations, strict=True):
            if pictures:
                row |= _picture_fields(model, explanation, explained)
            if explained:
                row |= _explanation_fields(model, explanation)
    if question:
        results = what_if(model, data, question.target, question.fixed)
        for row, result in zip(rows, results, strict=True):
            row["what_if"] = result.to_dict()
    return {"predictions": rows, "notes": _notes(found)}


def answers_as_json(model: Model, data: Dataset, coverage: float | None) -> Iterator[str]:
    """The JSON of `answers` in pieces, as Python's objects for all rows at once can take GBs."""
    found, step = model.predict(data, coverage), batch_rows(model)
    yield '{"predictions":['
    for start in range(0, len(found), step):
        yield "," * bool(start) + to_json(_answer_fields(found, slice(start, start + step)))[1:-1]
    yield f'],"notes":{to_json(_notes(found))}}}'


def _notes(found: Predictions) -> list[str]:
    return found.novel_cells.notes() if found.novel_cells else []


def _answer_fields(found: Predictions, at: slice) -> list[dict[str, Any]]:
    assert found.unfamiliar is not None
    names = [str(label) for label in found.classes.tolist()]
    fields = [array[at].tolist() for array in (found.values, found.probabilities, found.unfamiliar)]
    rows = [
        {
            "prediction": value.item() if isinstance(value, np.generic) else value,
            # A blank picture, or one of several digits, has no probabilities.
            "probabilities": {n: p for n, p in zip(names, chances, strict=True) if p == p},
            "unfamiliar": flag,
        }
        for value, chances, flag in zip(*fields, strict=True)
    ]
    if found.sets is not None:
        for row, kept in zip(rows, found.sets[at], strict=True):
            row["set"] = found.classes[kept].tolist()
    if found.intervals is not None:
        for row, ends in zip(rows, found.intervals[at].tolist(), strict=True):
            row["interval"] = [end if math.isfinite(end) else None for end in ends]
    return rows


def _picture_fields(model: Model, whole: Explanation, explained: bool) -> dict[str, Any]:
    """What was read where. Unless `explained`, nothing in it is from a training picture."""
    plain = whole.to_dict()
    names = ["confidence", "notes", "size", "signs", "unread", *["box", "line"] * bool(whole.box)]
    fields = {name: plain[name] for name in names}
    if not whole.parts:
        return fields
    names = ["prediction", "unfamiliar", "confidence", "box", "line"]
    fields["parts"] = [
        {name: part[name] for name in names}
        | {"probabilities": {str(c): p for c, p in part["probabilities"].items()}}
        for part in plain["parts"]
    ]
    if explained:
        least_sure = np.argsort([part.confidence or 0.0 for part in whole.parts], kind="stable")
        for rank, n in enumerate(least_sure.tolist()):
            listed = LISTED_NEIGHBOURS if rank < PARTS_WITH_NEIGHBOURS else 0
            fields["parts"][n] |= _explanation_fields(model, whole.parts[n], listed)
    return fields


def _explanation_fields(
    model: Model, explanation: Explanation, listed: int = LISTED_NEIGHBOURS
) -> dict[str, Any]:
    pictures = model.schema.pictures
    texts = any(column.kind == TEXT for column in model.schema.columns)
    neighbours = [
        {"id": one.id, "label": one.label, "distance": one.distance, "share": one.share}
        | (
            {"picture": thumbnail_uri(model.training.rows[one.row])}
            if pictures
            else {"values": _excerpts(one.values)}
        )
        | ({"words": one.words} if texts else {})
        for one in explanation.neighbours[:listed]
    ]
    fields: dict[str, Any] = {
        "reason": explanation.reason,
        "neighbours": neighbours,
        "voters": len(explanation.neighbours) + explanation.unlisted,
    }
    if not pictures:
        names = "values", "near_in", "far_in", "notes"
        fields |= {name: getattr(explanation, name) for name in names}
    return fields


def _excerpts(values: dict[str, Any]) -> dict[str, Any]:
    return {n: clipped(v, LISTED_TEXT) if isinstance(v, str) else v for n, v in values.items()}


def model_info(model: Model, name: str, neighbours: bool) -> dict[str, Any]:
    """What `GET /model` says. Without `neighbours`, no cell in it singles out a row."""
    summaries = describe.column_summaries(model)
    if not neighbours:
        summaries = [_withheld(model, j, summary) for j, summary in enumerate(summaries)]
    columns = [summary._asdict() for summary in summaries]
    return {"name": name, **describe.summary(model), "columns": columns, "neighbours": neighbours}


def _withheld(model: Model, j: int, summary: describe.ColumnSummary) -> describe.ColumnSummary:
    """A summary without its percentiles and rare categories, which are single rows' cells."""
    common = set()
    if summary.choices:
        codes, counts = np.unique(model.training.rows[:, j], return_counts=True)
        common = set(map(model.schema.columns[j].value, codes[counts >= COMMON_CATEGORY_ROWS]))
    choices = [choice for choice in summary.choices if choice in common]
    return summary._replace(choices=choices, low=None, typical=None, high=None)
