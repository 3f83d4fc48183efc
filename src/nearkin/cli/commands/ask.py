"""`nearkin ask`: asks for a row or a picture, answers, and shows why."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from os.path import lexists
from typing import TypeVar

import numpy as np

from nearkin._util.text import format_list
from nearkin.cli.paths import single_path
from nearkin.cli.terminal import as_flags, note, say
from nearkin.data import Column, Dataset
from nearkin.errors import NearkinError
from nearkin.model.describe import ColumnSummary, column_summaries
from nearkin.model.explain import predict_and_explain
from nearkin.model.explanation import cell_text
from nearkin.model.file import storage
from nearkin.model.model import Model
from nearkin.model.what_if import check_what_if, what_if
from nearkin.pictures.read.sources import read_pictures
from nearkin.tables.kinds import TEXT
from nearkin.tables.records import from_records, parse_cell

T = TypeVar("T")
QUIT_WORDS = ("quit", "exit", "q")
LISTED_CHOICES = 12


def run(args: Namespace) -> None:
    model = storage.load(single_path(args.model), args.threads)
    target = args.what_if or None
    asks_what_if = args.what_if is not None or bool(args.fix)
    if asks_what_if:
        check_what_if(model, target, args.fix)
    model.schema.require_dense("Asking for values")
    summaries = column_summaries(model)
    if model.schema.pictures:
        note("Give the path of a picture. Type quit to stop.")
    else:
        note(
            f'Give each value to predict "{model.schema.label}". Press Enter if one is not known, '
            "or type quit to stop."
        )
    with suppress(EOFError):
        while True:
            note("")
            data = _pictures() if model.schema.pictures else _row(model, summaries)
            say("")
            show_answers(model, data)
            if asks_what_if:
                say(*map(str, what_if(model, data, target, args.fix)))


def show_answers(model: Model, data: Dataset) -> None:
    """Print the answer for each row, with the neighbours behind it."""
    predictions, explanations = predict_and_explain(model, data)
    for place, explanation in enumerate(explanations):
        if len(data) > 1 and data.ids is not None:
            say("", f"{data.ids[place]}:")
        say(*str(explanation).split("\n"))
    if predictions.novel_cells:
        note(*predictions.novel_cells.notes())


def _row(model: Model, summaries: list[ColumnSummary]) -> Dataset:
    columns = zip(model.schema.columns, summaries, strict=True)
    typed = {column.name: _cell(column, summary, model.schema.named) for column, summary in columns}
    data = from_records([typed], model.schema)
    if np.isnan(data.rows).all():
        note("No value was given, so there is nothing to answer.")
        raise EOFError
    return data


def _cell(column: Column, summary: ColumnSummary, named: bool) -> str:
    def checked(text: str) -> str:
        if column.kind == TEXT and text.lower() in QUIT_WORDS:
            raise EOFError
        parse_cell(column, text)
        return text

    hint = f"a {summary.kind}; {summary.about}" if summary.about else "always empty in training"
    if summary.choices:
        hint = format_list(summary.choices, LISTED_CHOICES, show=str)
    elif summary.low is not None:
        hint = f"usually {cell_text(summary.low)} to {cell_text(summary.high)}"
    name = column.name if named or column.contents else f"Column {column.name}"
    return _until_good(f"{name} ({hint}): ", checked)


def _pictures() -> Dataset:
    def read(text: str) -> Dataset:
        if not text:
            raise EOFError
        if not lexists(text) and not lexists(text := text.strip("\"'")):
            # A file that is dragged into a terminal comes quoted or escaped.
            with suppress(ValueError):
                text = next(filter(lexists, shlex.split(text)), text)
        return read_pictures(single_path(text), labelled=False)

    return _until_good("Picture: ", read)


def _until_good(prompt: str, parse: Callable[[str], T]) -> T:
    """Ask until `parse` accepts the answer. A word for quitting counts only if it is no value."""
    while True:
        note(prompt, end="")
        line = sys.stdin.readline()
        if not line or not sys.stdin.isatty():
            note(line.strip())
        if not line:
            raise EOFError
        try:
            return parse(line.strip())
        except NearkinError as error:
            if line.strip().lower() in QUIT_WORDS:
                raise EOFError from None
            note(*(f"  {part}" for part in as_flags(error.message).split("\n")))
