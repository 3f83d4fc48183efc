"""Puts a model's answers, and what it holds, in the shapes that the API gives."""

import math
from typing import Any

import numpy as np

from nearkin.data import Dataset
from nearkin.model import describe
from nearkin.model.explain import predict_and_explain
from nearkin.model.explanation import Explanation
from nearkin.model.model import Model
from nearkin.pictures.thumbnails import thumbnail_uri
from nearkin.web.schemas import LISTED_NEIGHBOURS

# Where training rows are withheld, a category is named only if this many of them share it.
COMMON_CATEGORY_ROWS = 5


def answers(
    model: Model, data: Dataset, explained: bool = False, coverage: float | None = None
) -> dict[str, Any]:
    """The body of a reply, as `schemas.Answers` describes it."""
    if len(data) == 0:
        return {"predictions": [], "notes": []}
    if explained:
        found, explanations = predict_and_explain(model, data, coverage)
    else:
        found = model.predict(data, coverage)
    assert found.unfamiliar is not None
    names = [str(label) for label in model.classes.tolist()]
    fields = found.values.tolist(), found.probabilities.tolist(), found.unfamiliar.tolist()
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
        for row, kept in zip(rows, found.sets, strict=True):
            row["set"] = model.classes[kept].tolist()
    if found.intervals is not None:
        for row, ends in zip(rows, found.intervals.tolist(), strict=True):
            row["interval"] = [end if math.isfinite(end) else None for end in ends]
    if explained:
        for row, explanation in zip(rows, explanations, strict=True):
            row |= _explanation_fields(model, explanation)
    return {"predictions": rows, "notes": found.novel_cells.notes() if found.novel_cells else []}


def _explanation_fields(model: Model, explanation: Explanation) -> dict[str, Any]:
    pictures = model.schema.pictures
    neighbours = [
        {"id": one.id, "label": one.label, "distance": one.distance, "share": one.share}
        | (
            {"picture": thumbnail_uri(model.training.rows[one.row])}
            if pictures
            else {"values": one.values}
        )
        for one in explanation.neighbours[:LISTED_NEIGHBOURS]
    ]
    fields: dict[str, Any] = {
        "neighbours": neighbours,
        "voters": len(explanation.neighbours) + explanation.unlisted,
    }
    if not pictures:
        fields |= {name: getattr(explanation, name) for name in ("values", "near_in", "far_in")}
    if explanation.parts:
        fields["parts"] = [
            {
                "prediction": part.prediction,
                "probabilities": {str(c): p for c, p in part.probabilities.items()},
                "unfamiliar": part.unfamiliar,
            }
            | _explanation_fields(model, part)
            for part in explanation.parts
        ]
    return fields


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
