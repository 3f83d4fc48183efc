"""A model as the header and the arrays of its file, and back."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import date
from typing import Any

import numpy as np

from nearkin import __version__
from nearkin.data import Array, Column, Schema
from nearkin.errors import NearkinError
from nearkin.learn.distances import find_transformer
from nearkin.learn.settings import Distance, Options, VoteParams
from nearkin.learn.voter import IndexedPoints
from nearkin.model.file.container import PLAIN_KINDS
from nearkin.model.file.validation import validate
from nearkin.model.model import Model
from nearkin.model.novelty import NoveltyDetector
from nearkin.model.training import Training
from nearkin.tables.kinds import KINDS
from nearkin.transformer import State

TRAINING_ARRAYS = ("rows", "targets", "weights", "groups", "ids", "numbers")


def to_state(model: Model) -> State:
    training, indexed, options = model.training, model.indexed, dict(vars(model.options))
    if isinstance(options["class_weight"], Mapping):  # The keys of a JSON object are only text.
        options["class_weight"] = list(options["class_weight"].items())
    settings, fitted = model.transformer.state()
    columns = [vars(column) | {"kind": column.kind.name} for column in model.schema.columns]
    header = {
        "written_by": f"nearkin {__version__}",
        "schema": vars(model.schema) | {"columns": columns},
        "options": options,
        "distance": asdict(model.distance),
        "vote_params": asdict(model.vote_params),
        "next_number": training.next_number,
        "object_classes": training.classes.dtype == object,
        "transformer": {"name": model.transformer.name, **settings},
    }
    arrays = {name: getattr(training, name) for name in TRAINING_ARRAYS}
    arrays |= {"classes": _plain(training.classes), "used_in_tuning": model.used_in_tuning}
    arrays |= {"points": indexed.points, "point_of_row": indexed.point_of_row}
    arrays |= _prefixed("novelty.", model.novelty._asdict()) | _prefixed("transformer.", fitted)
    return header, {name: array for name, array in arrays.items() if array is not None}


def from_state(header: dict[str, Any], arrays: dict[str, Array], threads: int | None) -> Model:
    fields = _tupled(header["schema"])
    fields["columns"] = tuple(map(_column, fields["columns"]))
    schema = Schema(**fields)
    classes = arrays["classes"].astype(object) if header["object_classes"] else arrays["classes"]
    held: dict[str, Any] = {name: arrays.get(name) for name in TRAINING_ARRAYS}
    options, settings = header["options"], header["transformer"]
    if isinstance(options["class_weight"], list):
        options["class_weight"] = dict(options["class_weight"])
    transformer = find_transformer(settings.pop("name"))
    distance = Distance(**header["distance"])
    model = Model(
        Options(**options),
        Training(schema, classes=classes, next_number=header["next_number"], **held),
        transformer.from_state((settings, _under("transformer.", arrays)), schema),
        IndexedPoints(arrays["points"], arrays["point_of_row"], distance, threads),
        VoteParams(**header["vote_params"]),
        arrays["used_in_tuning"],
    )
    vars(model)["novelty"] = NoveltyDetector(**_under("novelty.", arrays))
    validate(model)
    return model


def _plain(classes: Array) -> Array:
    """The classes as an array that holds no objects."""
    plain = np.array(classes.tolist()) if classes.dtype.kind in "OT" else classes
    if plain.dtype == object and isinstance(classes[0], date):
        plain = classes.astype("datetime64")
    if plain.dtype.kind not in PLAIN_KINDS or plain.ndim != 1:
        raise NearkinError(
            f"A model file cannot hold labels of type {type(classes[0]).__name__}.\n"
            "Use text, numbers or booleans as labels, or pickle the estimator."
        )
    return plain


def _column(fields: dict[str, Any]) -> Column:
    return Column(kind=KINDS[fields.pop("kind")], **_tupled(fields))


def _prefixed(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {prefix + name: array for name, array in arrays.items()}


def _under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _tupled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
