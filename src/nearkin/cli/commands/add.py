"""`nearkin add`: adds labelled rows or pictures to a model file."""

from argparse import Namespace
from dataclasses import replace
from functools import reduce

import numpy as np

from nearkin._util.text import format_list
from nearkin.cli.arguments import read_options, refuse_model
from nearkin.cli.contents import classes_only_in, count_rows
from nearkin.cli.paths import expand_wildcards, named_by_path, single_path
from nearkin.cli.terminal import note, say
from nearkin.data import Array, Dataset
from nearkin.errors import NearkinError
from nearkin.io.cells import BLANKS, number
from nearkin.model import edit
from nearkin.model.file import storage
from nearkin.model.model import Model
from nearkin.pictures.pixels import stack_pictures
from nearkin.reading import read_rows
from nearkin.tables.labels import match_labels

LISTED_IDS = 10


def run(args: Namespace) -> None:
    path, sources = single_path(args.model), expand_wildcards(args.data)
    if args.given_label is not None and args.label is not None:
        raise NearkinError("--as gives the label, and --label names its column. Choose one.")
    lines: list[str] = []

    def change(old: Model) -> Model:
        model = old
        if old.schema.pictures:
            parts = [_new_rows(args, old, source, sources) for source in sources]
            if all(part.schema.picture_files for part in parts):
                parts = [_concatenate_pictures(parts)]
            model = reduce(edit.add, parts, old)
        else:
            # One by one, as each file may bring categories that the next must share.
            for source in sources:
                model = edit.add(model, _new_rows(args, model, source, sources))
        lines.extend(_what_was_added(old, model))
        return model

    model = storage.update(path, change, args.threads)
    say(*lines, f"{path} now holds {count_rows(model, len(model.training))}.")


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


def _concatenate_pictures(parts: list[Dataset]) -> Dataset:
    """Several sets of pictures as one, so that the model is rebuilt once."""
    return replace(
        parts[0],
        rows=stack_pictures([picture for part in parts for picture in part.rows]),
        y=np.concatenate([part.labels for part in parts]),
        ids=np.concatenate([part.ids for part in parts if part.ids is not None]),
    )


def _what_was_added(old: Model, new: Model) -> list[str]:
    ids = [str(one) for one in new.training.ids_of(slice(len(old.training), None)).tolist()]
    listed = format_list(ids, LISTED_IDS, show=str)
    if len(ids) > LISTED_IDS and not new.training.has_ids:
        listed = f"{ids[0]} to {ids[-1]}"
    lines = [f"Added {count_rows(new, len(ids))}, with the id{'s' * (len(ids) > 1)} {listed}."]
    if fresh := classes_only_in(new, old):
        lines.append(f"New classes: {format_list(fresh, show=str)}.")
    return lines
