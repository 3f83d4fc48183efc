"""Turns a command's arguments into what the library takes."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

import numpy as np

from nearkin.cli.paths import STDIN, check_output, single_path
from nearkin.cli.terminal import note
from nearkin.data import Array, Dataset
from nearkin.errors import Message, NearkinError
from nearkin.io.options import ReadOptions
from nearkin.learn.settings import Options
from nearkin.model.file.container import is_model_file
from nearkin.reading import read, read_rows


def read_options(args: Namespace) -> ReadOptions:
    return ReadOptions(**_given(args, ReadOptions))


def model_options(args: Namespace) -> Options:
    return Options.given(**_given(args, Options))


def training_data(args: Namespace, output: str | None = None) -> Dataset:
    """Check that `output` can be written, then read DATA and say how it was read."""
    source, test = single_path(args.data), getattr(args, "test", None)
    if source == test == STDIN:
        raise NearkinError("Standard input can be read only once.\nPut one of the two in a file.")
    check_output(output, [source, test and single_path(test)])
    refuse_model(source)
    data = read(source, **vars(read_options(args)))
    note(*data.notes)
    return data


def split_keywords(args: Namespace, data: Dataset, classes: Array | None = None) -> dict[str, Any]:
    """Which rows to test on, as keywords of `evaluate`. `classes` default to those of `data`."""
    test = None
    if args.test is not None:
        if classes is None:
            classes = np.unique(data.labels[: 0 if data.schema.task == "regression" else None])
        test = read_rows(
            single_path(args.test), data.schema, read_options(args), labelled=True, classes=classes
        )
        note(*(Message("Test rows: ", line) for line in test.notes if line not in data.notes))
    shuffle = not args.no_shuffle
    return {"test": test, "holdout": args.holdout, "folds": args.folds, "shuffle": shuffle}


def refuse_model(source: str) -> None:
    if is_model_file(source):
        raise NearkinError(
            f"{source} is a model, and data is wanted here.\nGive a table or pictures."
        )


def _given(args: Namespace, record: Any) -> dict[str, Any]:
    """The fields of a dataclass that have options of the same name, and were given."""
    values = {field.name: getattr(args, field.name, None) for field in fields(record)}
    return {name: value for name, value in values.items() if value is not None}
