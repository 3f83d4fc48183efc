"""Saves a model to its file, and loads it again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin import __version__
from nearkin.data import Array, Column, Schema
from nearkin.errors import NearkinError
from nearkin.model.file import container
from nearkin.model.file.container import Source
from nearkin.tables.kinds import KINDS

if TYPE_CHECKING:
    from nearkin.model.model import Model

TRAINING_ARRAYS = ("rows", "targets", "weights", "groups", "ids", "numbers")


def save(model: Model, path: Source) -> None:
    """Write the model, its training rows included, to one file."""
    training, transformer, options = model.training, model.transformer, model.options
    class_weight: object = options.class_weight
    if isinstance(class_weight, Mapping):
        class_weight = list(class_weight.items())
    settings, fitted = transformer.state()
    header = {
        "written_by": f"nearkin {__version__}",
        "schema": asdict(training.schema)
        | {"columns": [vars(c) | {"kind": c.kind.name} for c in training.schema.columns]},
        "options": asdict(replace(options, class_weight=None)) | {"class_weight": class_weight},
        "distance": asdict(model.distance),
        "vote_params": asdict(model.vote_params),
        "next_number": training.next_number,
        "object_classes": training.classes.dtype == object,
        "transformer": {"name": transformer.name, **settings},
    }
    arrays = {name: getattr(training, name) for name in TRAINING_ARRAYS}
    arrays |= {"classes": _plain(training.classes), "used_in_tuning": model.used_in_tuning}
    arrays |= {"points": model.indexed.points, "point_of_row": model.indexed.point_of_row}
    arrays |= _prefixed("novelty", model.novelty._asdict())
    arrays |= _prefixed("transformer", fitted)
    container.write(path, header, {name: a for name, a in arrays.items() if a is not None})


def load(path: Source, threads: int | None = None, mapped: bool = True) -> Model:
    """Open a model. A large one is mapped into memory, unless `mapped` is false."""
    with container.opened(path, mapped) as (version, header, arrays):
        from nearkin.model.file.migration import migrate

        migrate(version, header, arrays)
        return _restore(header, arrays, threads)


def update(path: Source, change: Callable[[Model], Model], threads: int | None = None) -> Model:
    """Replace a saved model by `change(model)`. Writers take turns, so no rows are lost."""
    from filelock import FileLock

    target = Path(path).resolve()
    if not target.is_file():
        load(path)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire()
    except OSError as error:
        raise NearkinError(f"Cannot change {path}: {error.strerror}.") from error
    try:
        model = change(load(path, threads, mapped=False))
        save(model, path)
        return model
    finally:
        lock.release()


def _restore(header: dict[str, Any], arrays: dict[str, Array], threads: int | None) -> Model:
    # Imported here, so that the checksum of a large file is verified while Numba loads.
    from nearkin.learn.distances import find_transformer
    from nearkin.learn.settings import Distance, Options, VoteParams
    from nearkin.learn.voter import IndexedPoints
    from nearkin.model.file.validation import validate
    from nearkin.model.model import Model
    from nearkin.model.novelty import NoveltyDetector
    from nearkin.model.training import Training

    fields = _tupled(header["schema"])
    fields["columns"] = tuple(map(_column, fields["columns"]))
    schema = Schema(**fields)
    classes = arrays["classes"].astype(object) if header["object_classes"] else arrays["classes"]
    held: dict[str, Any] = {name: arrays.get(name) for name in TRAINING_ARRAYS}
    training = Training(schema, classes=classes, next_number=header["next_number"], **held)
    settings = header["transformer"]
    state = {
        name.removeprefix("transformer."): a
        for name, a in arrays.items()
        if name.startswith("transformer.")
    }
    transformer = find_transformer(settings.pop("name")).from_state((settings, state), schema)
    indexed = IndexedPoints(
        arrays["points"], arrays["point_of_row"], Distance(**header["distance"]), threads
    )
    asked = header["options"]
    if isinstance(asked["class_weight"], list):
        asked["class_weight"] = dict(asked["class_weight"])
    options, vote_params = Options(**asked), VoteParams(**header["vote_params"])
    model = Model(options, training, transformer, indexed, vote_params, arrays["used_in_tuning"])
    familiar = (arrays[f"novelty.{name}"] for name in NoveltyDetector._fields)
    vars(model)["novelty"] = NoveltyDetector(*familiar)
    validate(model)
    return model


def _plain(classes: Array) -> Array:
    """The classes as an array that holds no objects."""
    plain = np.array(classes.tolist()) if classes.dtype.kind in "OT" else classes
    if plain.dtype == object and isinstance(classes[0], date):
        plain = classes.astype("datetime64")
    if plain.dtype.kind not in container.PLAIN_KINDS or plain.ndim != 1:
        raise NearkinError(
            f"A model file cannot hold labels of type {type(classes[0]).__name__}.\n"
            "Use text, numbers or booleans as labels, or pickle the estimator."
        )
    return plain


def _column(fields: dict[str, Any]) -> Column:
    kind = KINDS[fields.pop("kind")]
    return Column(kind=kind, **_tupled(fields))


def _prefixed(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _tupled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
