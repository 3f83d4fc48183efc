"""Writes model files: `fit` makes one, and `add` and `remove` change its rows."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from nearkin._util.text import pluralize
from nearkin.cli.given import model_options, read_options, refuse_model, training_data
from nearkin.cli.inspect import headline
from nearkin.cli.paths import check_model_output, expand, named_by_path, one
from nearkin.cli.terminal import note, say, some
from nearkin.data import Array, Dataset
from nearkin.errors import NearkinError
from nearkin.io.cells import BLANKS, number
from nearkin.model import edit
from nearkin.model.describe import settings_in_words
from nearkin.model.file import storage
from nearkin.model.model import Model
from nearkin.pictures.pixels import stack_pictures
from nearkin.reading import read_rows
from nearkin.tables.labels import match_labels

LISTED_IDS = 10


def fit(args: Namespace) -> None:
    options = model_options(args)
    check_model_output(args.output, [one(args.data)])
    data = training_data(args)
    model = Model.fit(data, options, args.threads)
    storage.save(model, args.output)
    note(*model.training.blank_notes())
    say(headline(data), *settings_in_words(model))
    say(f"Saved the model, with its training rows, as {args.output}.")


def add(args: Namespace) -> None:
    path, sources = one(args.model), expand(args.data)
    if args.given_label is not None and args.label is not None:
        raise NearkinError("--as gives the label, and --label names its column. Choose one.")
    lines: list[str] = []

    def change(old: Model) -> Model:
        model = old
        if old.schema.pictures:
            model = edit.add(old, _together([_new_rows(args, old, s, sources) for s in sources]))
        else:
            # One by one, as each file may bring categories that the next must share.
            for source in sources:
                model = edit.add(model, _new_rows(args, model, source, sources))
        lines.extend(_what_was_added(old, model))
        return model

    model = storage.update(path, change, args.threads)
    say(*lines, _size(path, model))


def remove(args: Namespace) -> None:
    path, lines = one(args.model), list[str]()

    def change(old: Model) -> Model:
        model = edit.remove(old, args.id)
        lines.append(f"Removed {_count(model, len(old.training) - len(model.training))}.")
        if gone := _classes_beyond(old, model):
            lines.append(f"Classes with no rows left: {some(gone)}.")
        return model

    model = storage.update(path, change, args.threads)
    say(*lines, _size(path, model))


def _new_rows(args: Namespace, model: Model, source: str, sources: list[str]) -> Dataset:
    refuse_model(source)
    labelled = args.given_label is None
    data = read_rows(
        source, model.schema, read_options(args), labelled=labelled, classes=model.classes
    )
    note(*data.notes)
    if not labelled:
        data = replace(data, y=_label(model, args.given_label).repeat(len(data)))
    return named_by_path(data, source, len(sources) > 1)


def _label(model: Model, text: str) -> Array:
    """The label that was typed, as a 1-array of the kind that the model's labels are."""
    if (text := text.strip()) in BLANKS:
        raise NearkinError(f'--as needs a label, and "{text}" means that there is none.')
    if model.training.regression:
        if (value := number(text, ".")) is None:
            raise NearkinError(f'This model predicts a quantity, and --as "{text}" is no number.')
        return np.array([value])
    return match_labels([text], model.classes)


def _together(parts: list[Dataset]) -> Dataset:
    """Several sets of pictures as one, so that the model is rebuilt once."""
    return replace(
        parts[0],
        rows=stack_pictures([picture for part in parts for picture in part.rows]),
        y=np.concatenate([part.labels for part in parts]),
        ids=np.concatenate([part.ids for part in parts if part.ids is not None]),
    )


def _what_was_added(old: Model, new: Model) -> list[str]:
    ids = [str(one) for one in new.training.ids_of(slice(len(old.training), None)).tolist()]
    listed = some(ids, LISTED_IDS)
    if len(ids) > LISTED_IDS and new.training.ids is None:
        listed = f"{ids[0]} to {ids[-1]}"
    lines = [f"Added {_count(new, len(ids))}, with the id{'s' * (len(ids) > 1)} {listed}."]
    if fresh := _classes_beyond(new, old):
        lines.append(f"New classes: {some(fresh)}.")
    return lines


def _classes_beyond(model: Model, other: Model) -> list[str]:
    known = set(map(str, other.classes.tolist()))
    return [name for name in map(str, model.classes.tolist()) if name not in known]


def _count(model: Model, rows: int) -> str:
    return pluralize(rows, "picture" if model.schema.pictures else "row")


def _size(path: str, model: Model) -> str:
    return f"{path} now holds {_count(model, len(model.training))}."
