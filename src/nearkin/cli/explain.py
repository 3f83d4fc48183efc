"""Explanations and what-if as columns of a table, and the neighbours as a second sheet."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from nearkin._util.text import EXCERPT, clipped
from nearkin.data import Dataset, Ints
from nearkin.io.table import as_strings
from nearkin.model.explain import predict_and_explain
from nearkin.model.explanation import Explanation, cell_text
from nearkin.model.model import Model
from nearkin.model.predictions import Predictions, beside, label_series
from nearkin.model.what_if import what_if
from nearkin.tables.kinds import TEXT

# Any number of tied rows may vote, and a spreadsheet's cell holds 32,767 characters.
LISTED_NEIGHBOURS = 100
# An explanation takes far more memory than its line of text, so only so many are held at once.
ROWS_AT_ONCE = 200
# The second sheet shows the cells of so many columns, those that count most, and so much of a text.
SHEET_COLUMNS, SHEET_TEXT = 30, 2000
BETWEEN_NEIGHBOURS, BETWEEN_DIGITS = "|", " / "

_NEIGHBOUR_COLUMNS = ["neighbours", "neighbour_labels", "distances", "shares"]
_TABLE_COLUMNS = ["near_in", "far_in", "neighbour_values"]
_PICTURE_COLUMNS = ["digit_confidences", "lines", "boxes"]


def predict_with_reasons(
    model: Model, data: Dataset, coverage: float | None, workbook: bool = False
) -> tuple[Predictions, pl.DataFrame]:
    """The answers, and a row that explains each, to put `beside` them. It starts with `reason`.

    The other columns are lists as text, with a cell's neighbours in the same order throughout.
    Given `workbook=writer.workbook`, one nested column takes their place, which `split_sheets`
    makes a second sheet of.
    """
    answers, frames = [], []
    for start in range(0, max(1, len(data)), ROWS_AT_ONCE):
        few = data.take(np.arange(start, min(start + ROWS_AT_ONCE, len(data))))
        predictions, explanations = predict_and_explain(model, few, coverage)
        answers.append(predictions)
        reasons = pl.Series("reason", [one.reason for one in explanations], pl.String)
        details = (_nested if workbook else _lists)(model, explanations)
        frames.append(details.insert_column(0, reasons))
    return Predictions.concatenate(answers, model.classes), pl.concat(frames)


def split_sheets(frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """A finished frame as the arguments of its writer: `writer.write(*split_sheets(frame))`.

    The second sheet is None unless the frame has the nested column of `predict_with_reasons`. It
    repeats the frame's first column, if that is an id or another of the user's.
    """
    if frame.schema.get("neighbours") != pl.List:
        return frame, None
    counts = frame["neighbours"].list.len().fill_null(0).to_numpy()
    places = np.repeat(np.arange(len(frame)), counts)
    neighbours = frame["neighbours"].filter(counts > 0).explode().struct.unnest()
    first = frame.drop("neighbours")
    if first.columns[0] != "prediction":
        key = first[places, :1].rename(lambda name: f"answer_{name}")
        neighbours = beside(key, neighbours)
    numbered = beside(neighbours, pl.DataFrame({"sheet_row": places}))
    return first, numbered[["sheet_row", *numbered.columns[:-1]]]


def what_if_frame(
    model: Model, data: Dataset, target: str | None, fixed: Iterable[str] | None
) -> pl.DataFrame:
    """What-if for each row, to put `beside` the answers. `target` is None for any other class.

    `what_if` is the sentence. `what_if_prediction` and `what_if_example` are empty where there are
    no changes. `model.what_if.check_what_if` refuses a bad question before any row is read.
    """
    results = what_if(model, data, target, fixed)
    columns = {
        "what_if": [str(one) for one in results],
        "what_if_prediction": [str(one.prediction) if one.changes else None for one in results],
        "what_if_example": [str(one.example) if one.changes else None for one in results],
    }
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _nested(model: Model, explanations: list[Explanation]) -> pl.DataFrame:
    """A list for each answer: a line for each neighbour, and one for any voters beyond those."""
    lines: list[tuple[object, ...]] = []
    for answer, whole in enumerate(explanations):
        for character, part in enumerate(whole.parts or [whole], 1):
            lines += [
                (
                    answer,
                    character,
                    rank,
                    one.row,
                    one.distance,
                    one.share,
                    None,
                    ", ".join(one.words) or None,
                )
                for rank, one in enumerate(part.neighbours[:LISTED_NEIGHBOURS], 1)
            ]
            count, share = part.beyond(LISTED_NEIGHBOURS)
            if count:
                lines.append((answer, character, None, None, None, share, f"{count:,} more", None))
    types = dict.fromkeys(("answer", "character", "rank", "row"), pl.Int64)
    schema = {
        **types,
        "distance": pl.Float64,
        "share": pl.Float64,
        "note": pl.String,
        "shared_words": pl.String,
    }
    found = pl.DataFrame(lines, schema=pl.Schema(schema), orient="row")
    rows, training = found["row"].fill_null(0).to_numpy(), model.training
    listed = pl.when(found["row"].is_not_null())
    ours = found.select(
        *["character"] * model.schema.pictures,
        "rank",
        listed.then(label_series("neighbour", training.ids_of(rows))),
        listed.then(label_series("label", training.labels(rows))),
        "distance",
        "share",
        "note",
        *["shared_words"] * _has_text(model),
    )
    if not model.schema.pictures:
        shown = np.sort(np.argsort(-model.column_shares, kind="stable")[:SHEET_COLUMNS]).tolist()
        theirs = pl.DataFrame([_sheet_column(model, j, rows) for j in shown])
        both = beside(theirs.select(listed.then(pl.all()).name.keep()), ours).get_columns()
        ours = pl.DataFrame([*both[theirs.width :], *both[: theirs.width]])
    lists = pl.DataFrame({"answer": found["answer"], "neighbours": ours.to_struct()})
    lists = lists.group_by("answer").agg("neighbours")
    everyone = pl.DataFrame({"answer": np.arange(len(explanations))})
    return everyone.join(lists, "answer", "left", maintain_order="left").drop("answer")


def _sheet_column(model: Model, j: int, rows: Ints) -> pl.Series:
    column, cells = model.schema.columns[j], model.training.rows[rows, j]
    if column.contents is not None:
        distinct, places = np.unique(cells, return_inverse=True)
        texts = [v and clipped(str(v), SHEET_TEXT) for v in map(column.value, distinct.tolist())]
        return pl.Series(column.name, texts, pl.String).gather(places)
    series = column.kind.series(column, pl.Series(column.name, cells, nan_to_null=True))
    return as_strings(series) if series.dtype == pl.Categorical else series


def _has_text(model: Model) -> bool:
    return any(column.kind == TEXT for column in model.schema.columns)


def _lists(model: Model, explanations: list[Explanation]) -> pl.DataFrame:
    pictures = model.schema.pictures
    names = _NEIGHBOUR_COLUMNS + (_PICTURE_COLUMNS if pictures else _TABLE_COLUMNS)
    names += ["shared_words"] * (texts := _has_text(model))
    rows = []
    for whole in explanations:
        parts = [_cells(part, pictures, texts) for part in whole.parts or [whole]]
        rows.append([BETWEEN_DIGITS.join(cells) or None for cells in zip(*parts, strict=True)])
    return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")


def _listed(value: object) -> str:
    """A cell that is short enough to be listed for each neighbour, and parts no list."""
    return clipped(cell_text(value), EXCERPT // 2).replace(BETWEEN_NEIGHBOURS, "¦")


def _cells(explanation: Explanation, pictures: bool, texts: bool) -> list[str]:
    listed = explanation.neighbours[:LISTED_NEIGHBOURS]
    count, share = explanation.beyond(LISTED_NEIGHBOURS)
    ids, shares = [str(one.id) for one in listed], [one.share for one in listed]
    if count:
        ids.append(f"{count} more")
        shares.append(share)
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
        shown, show = explanation.shown_columns(), _listed if texts else cell_text
        values = ["; ".join(f"{n}={show(one.values[n])}" for n in shown) for one in listed]
        columns += [explanation.near_in, explanation.far_in, values]
        columns += [[", ".join(one.words) for one in listed]] * texts
    return [BETWEEN_NEIGHBOURS.join(items) for items in columns]
