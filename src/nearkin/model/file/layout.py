"""A model as the header and the arrays of its file, and back."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import date
from typing import Any

import numpy as np

from nearkin import __version__
from nearkin._util.checks import require
from nearkin.data import Array, Column, Floats, Ints, Schema, compact
from nearkin.errors import NearkinError
from nearkin.learn.distances import find_transformer
from nearkin.learn.settings import Distance, Options, VoteParams
from nearkin.learn.voter import IndexedPoints
from nearkin.model.file.container import PLAIN_KINDS
from nearkin.model.file.validation import validate, validate_rows
from nearkin.model.model import Model
from nearkin.model.novelty import NoveltyDetector
from nearkin.model.training import Training
from nearkin.tables.kinds import KINDS
from nearkin.tables.sparse import CSR_PARTS, from_parts
from nearkin.transformer import State, Transformer, prefixed, under

TRAINING_ARRAYS = ("rows", "targets", "weights", "groups", "ids", "numbers", "times")


def to_state(model: Model) -> State:
    training, indexed, options = model.training, model.indexed, dict(vars(model.options))
    training.require_usable()
    if isinstance(options["class_weight"], Mapping):  # The keys of a JSON object are only text.
        options["class_weight"] = list(options["class_weight"].items())
    options["costs"] = [
        [*(label if isinstance(label, int | float) else str(label) for label in mistake), cost]
        for mistake, cost in (model.options.costs or {}).items()
    ]
    settings, fitted = model.transformer.state()
    columns, time = list(map(_column_fields, model.schema.columns)), model.schema.time
    header = {
        "written_by": f"nearkin {__version__}",
        "schema": vars(model.schema) | {"columns": columns, "time": time and _column_fields(time)},
        "options": options,
        "distance": asdict(model.distance),
        "vote_params": asdict(model.vote_params),
        "next_number": training.next_number,
        "next_id": training.next_id,
        "object_classes": training.classes.dtype == object,
        "transformer": {"name": model.transformer.name, **settings},
    }
    arrays = {name: getattr(training, name) for name in TRAINING_ARRAYS}
    arrays |= {"classes": _plain(training.classes), "used_in_tuning": model.used_in_tuning}
    if model.schema.sparse_columns:
        rows = arrays.pop("rows")
        arrays |= {f"rows.{part}": getattr(rows, part) for part in CSR_PARTS}
    for j, contents in model.schema.contents.items():
        arrays |= {f"contents.{j}.cells": contents.cells, f"contents.{j}.values": contents.values}
    arrays["point_of_row"] = indexed.point_of_row
    if model.transformer.worth_storing(model.schema):
        arrays["points"] = indexed.points
    arrays |= prefixed("novelty.", model.novelty._asdict()) | prefixed("transformer.", fitted)
    arrays = {name: array for name, array in arrays.items() if array is not None}
    texts = [name for name, array in arrays.items() if array.dtype.kind in "OU"]
    header["texts"] = {name: arrays.pop(name).tolist() for name in texts}
    return header, arrays


def from_state(header: dict[str, Any], arrays: dict[str, Array], threads: int | None) -> Model:
    for name, texts in header["texts"].items():
        require(set(map(type, texts)) <= {str})
        arrays[name] = np.array(texts, dtype=object)
    fields = _tupled(header["schema"])
    fields["columns"] = tuple(_column(own, arrays, j) for j, own in enumerate(fields["columns"]))
    fields["time"] = fields["time"] and _column(fields["time"], {})
    schema = Schema(**fields)
    classes = arrays["classes"]
    classes = classes.astype(object) if header["object_classes"] else compact(classes)
    held: dict[str, Any] = {name: arrays.get(name) for name in TRAINING_ARRAYS}
    if schema.sparse_columns:
        held["rows"] = from_parts(under("rows.", arrays), schema.sparse_columns)
    options, settings = header["options"], header["transformer"]
    if isinstance(options["class_weight"], list):
        options["class_weight"] = dict(options["class_weight"])
    options["costs"] = {(true, said): cost for true, said, cost in options.get("costs", ())} or None
    held |= {name: int(header[name]) for name in ("next_number", "next_id")}
    training = Training(schema, classes=classes, **held)
    fitted = settings, under("transformer.", arrays)
    transformer = find_transformer(settings.pop("name")).from_state(fitted, schema)
    point_of_row = arrays["point_of_row"]
    validate_rows(training, point_of_row)
    if (points := arrays.get("points")) is None:
        points = _points(transformer, training.rows, point_of_row, threads)
    model = Model(
        Options(**options),
        training,
        transformer,
        IndexedPoints(points, point_of_row, Distance(**header["distance"]), threads),
        VoteParams(**header["vote_params"]),
        arrays["used_in_tuning"],
    )
    vars(model)["novelty"] = NoveltyDetector(**under("novelty.", arrays))
    validate(model)
    return model


def _points(
    transformer: Transformer, rows: Array, point_of_row: Ints, threads: int | None
) -> Floats:
    """The points that a file left out. A row gives the same bits whenever it is transformed."""
    row_of_point = np.empty(point_of_row.max() + 1, np.int64)
    row_of_point[point_of_row] = np.arange(len(point_of_row))
    in_order = np.array_equal(row_of_point, np.arange(len(point_of_row)))
    return transformer.transform(rows if in_order else rows[row_of_point], threads)


def _plain(classes: Array) -> Array:
    """The classes as an array that holds no objects other than text."""
    if classes.dtype.kind in "OT" and isinstance(classes[0], str):
        return classes.astype(object)
    plain = np.array(classes.tolist()) if classes.dtype.kind in "OT" else classes
    if plain.dtype == object and isinstance(classes[0], date):
        plain = classes.astype("datetime64")
    if plain.dtype.kind not in PLAIN_KINDS or plain.ndim != 1:
        raise NearkinError(
            f"A model file cannot hold labels of type {type(classes[0]).__name__}.\n"
            "Use text, numbers or booleans as labels, or pickle the estimator."
        )
    return plain


def _column_fields(column: Column) -> dict[str, Any]:
    fields = vars(column) | {"kind": column.kind.name}
    del fields["contents"]
    return fields


def _column(fields: dict[str, Any], arrays: dict[str, Array], j: int = -1) -> Column:
    kind = KINDS[fields.pop("kind")]
    contents = kind.contents(**under(f"contents.{j}.", arrays)) if kind.contents else None
    return Column(kind=kind, contents=contents, **_tupled(fields))


def _tupled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
