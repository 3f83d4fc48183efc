"""Explanations as columns of a table, with a cell's neighbours in the same order throughout."""

import numpy as np
import polars as pl

from nearkin.data import Dataset
from nearkin.model.explain import predict_and_explain
from nearkin.model.explanation import Explanation, cell_text
from nearkin.model.model import Model
from nearkin.model.predictions import Predictions

# Any number of tied rows may vote, and a spreadsheet's cell holds 32,767 characters.
LISTED_NEIGHBOURS = 100
# An explanation takes far more memory than its line of text, so only so many are held at once.
ROWS_AT_ONCE = 200
BETWEEN_NEIGHBOURS, BETWEEN_DIGITS = "|", " / "

_NEIGHBOUR_COLUMNS = ["neighbours", "neighbour_labels", "distances", "shares"]
_TABLE_COLUMNS = ["near_in", "far_in", "neighbour_values"]
_PICTURE_COLUMNS = ["digit_confidences", "lines", "boxes"]


def predict_with_reasons(
    model: Model, data: Dataset, coverage: float | None
) -> tuple[Predictions, pl.DataFrame]:
    """The answers, and a row of text that explains each."""
    pictures = model.schema.pictures
    names = _NEIGHBOUR_COLUMNS + (_PICTURE_COLUMNS if pictures else _TABLE_COLUMNS)
    answers, rows = [], []
    for start in range(0, max(1, len(data)), ROWS_AT_ONCE):
        few = data.take(np.arange(start, min(start + ROWS_AT_ONCE, len(data))))
        predictions, explanations = predict_and_explain(model, few, coverage)
        answers.append(predictions)
        for whole in explanations:
            parts = [_cells(part, pictures) for part in whole.parts or [whole]]
            cells = [BETWEEN_DIGITS.join(texts) or None for texts in zip(*parts, strict=True)]
            rows.append(cells)
    reasons = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    return Predictions.concatenate(answers, model.classes), reasons


def _cells(explanation: Explanation, pictures: bool) -> list[str]:
    listed = explanation.neighbours[:LISTED_NEIGHBOURS]
    rest = explanation.neighbours[LISTED_NEIGHBOURS:]
    ids, shares = [str(one.id) for one in listed], [one.share for one in listed]
    if rest:
        ids.append(f"{len(rest) + explanation.unlisted} more")
        shares.append(sum(one.share for one in rest) + explanation.unlisted_share)
    columns = [
        ids,
        [cell_text(one.label) for one in listed],
        [f"{one.distance:.6g}" for one in listed],
        [f"{share:.6g}" for share in shares],
    ]
    if pictures:
        confidence, box = explanation.confidence, explanation.box
        columns += [
            [] if confidence is None else [f"{confidence:.6g}"],
            [] if box is None else [str(explanation.line)],
            [] if box is None else [" ".join(map(str, box))],
        ]
    else:
        shown = explanation.shown_columns()
        values = ["; ".join(f"{n}={cell_text(one.values[n])}" for n in shown) for one in listed]
        columns += [explanation.near_in, explanation.far_in, values]
    return [BETWEEN_NEIGHBOURS.join(texts) for texts in columns]
