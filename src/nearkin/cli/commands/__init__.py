"""Declares every command with its arguments. The help and docs/commands.md are made from this.

The function `run` in the module of a command's name runs it. That module is imported only then, so
that help and mistyped options are answered without importing NumPy.
"""

from argparse import BooleanOptionalAction
from collections.abc import Sequence
from typing import NamedTuple

from nearkin.cli.options import (
    DATA,
    JSON,
    MODEL,
    READING,
    READING_LABELLED,
    READING_NEW,
    SCHEDULER,
    SETTINGS,
    SEVERAL_DATA,
    SHARDED_TRAINING,
    TESTING,
    THREADS,
    WHAT_IF,
    Argument,
    Group,
    share,
    whole_number,
)


class Command(NamedTuple):
    """A command with its `own` arguments, and the groups of options that it shares with others."""

    name: str
    summary: str
    about: str
    own: Sequence[Argument]
    shared: Sequence[Group]
    example: str


_TABLE_FILES = "CSV, Excel, Parquet or JSON Lines, by its extension"

_ALL = [
    Command(
        "demo",
        "See the whole job on data that comes with nearkin",
        "It needs no download and asks no questions. The dating sample is synthetic; the digits "
        "are those that scikit-learn ships.",
        [
            Argument(
                "SAMPLE",
                "dating (the default) or digits",
                nargs="?",
                choices=("dating", "digits"),
                default="dating",
            ),
            Argument("--save MODEL", "keep the model in this file"),
            THREADS,
        ],
        [],
        "demo digits --save digits.nearkin",
    ),
    Command(
        "inspect",
        "Show how a file is read, or what a model holds",
        "It lists the label, the classes, each column with its type and range, and what is set "
        "aside.",
        [Argument("DATA", "a table, pictures or a model file"), JSON],
        [READING],
        "inspect people.csv --label liked",
    ),
    Command(
        "evaluate",
        "Measure the error on rows that the model has not seen",
        "Scaling and settings come from the training rows of each split alone.",
        [
            DATA,
            Argument(
                "--predictions OUT",
                f"write each tested row's number, true label and answer: {_TABLE_FILES}",
            ),
            JSON,
            SCHEDULER,
        ],
        [TESTING, SETTINGS, READING],
        "evaluate people.csv --holdout 0.1 --predictions answers.csv",
    ),
    Command(
        "fit",
        "Learn from labelled rows and save a model",
        "The model file holds the training rows, so share it only as you would share them.",
        [DATA, Argument("-o --output MODEL", "the model file to write", required=True)],
        [SETTINGS, READING],
        "fit people.csv -o people.nearkin",
    ),
    Command(
        "predict",
        "Answer for new rows or pictures",
        "It writes a row for each input, in order: the id or file, the prediction, each class's "
        "probability, and whether the row is unlike the training rows. CSV and Parquet of any "
        "length are read in constant memory.",
        [
            MODEL,
            SEVERAL_DATA,
            Argument("-o --output OUT", f"{_TABLE_FILES} (default: CSV on standard output)"),
            Argument(
                "--keep COL",
                "copy this column to the output; for several, repeat it or write A,B",
                action="append",
                default=[],
            ),
            Argument(
                "--explain",
                "add the reason in words, and the neighbours' ids, labels, distances, shares of "
                "the vote and values; a workbook has those on a second sheet",
            ),
            Argument(
                "--coverage SHARE",
                "add a set of classes or an interval that holds the truth this often, such as 0.9",
                type=share,
            ),
            Argument(
                "--rank CLASS",
                "put the rows that are most likely to be of this class first, each with its rank "
                "and its row number in the input",
            ),
            Argument(
                "--top N",
                "write only the first N rows of the ranking, in memory that follows N",
                type=whole_number,
            ),
            THREADS,
            SCHEDULER,
        ],
        [WHAT_IF, READING_NEW, SHARDED_TRAINING],
        "predict people.nearkin new.csv --keep name -o answers.xlsx",
    ),
    Command(
        "ask",
        "Type in a row or a picture's path, and see the answer and why",
        "It asks for each column in turn, and goes on until you type quit or the input ends. An "
        "empty answer is a value that is not known.",
        [MODEL, THREADS],
        [WHAT_IF],
        "ask people.nearkin",
    ),
    Command(
        "add",
        "Add labelled rows or pictures to a model",
        "They may bring new classes. The model keeps its settings, and its rows keep their ids.",
        [
            MODEL,
            SEVERAL_DATA,
            Argument("--as LABEL", "give every new row this label", dest="given_label"),
            THREADS,
        ],
        [READING_LABELLED],
        "add digits.nearkin mine.png --as 7",
    ),
    Command(
        "remove",
        "Remove rows from a model",
        "An id is the value in the id column, a picture's file name or else the row's number, as "
        "shown by ask and predict --explain. An unknown id removes nothing.",
        [MODEL, Argument("ID", "the ids of the rows", nargs="+"), THREADS],
        [],
        "remove people.nearkin 17 204",
    ),
    Command(
        "plot",
        "Draw the data, or how a model does on it",
        "Without --kind it draws --x against --y or else all pairs of columns, and for pictures "
        "a gallery. An option that the kind would ignore is refused.",
        [
            DATA,
            Argument("-o --output FILE", "PNG, SVG or PDF, by its extension", required=True),
            Argument(
                "--kind KIND",
                "scatter, pairs, regions, k, confusion, weights, mistakes, precision-recall, lift "
                "or calibration",
            ),
            Argument("--x COL", "the column along the bottom"),
            Argument("--y COL", "the column up the side"),
        ],
        [TESTING, SETTINGS, READING],
        "plot people.csv --x miles --y games -o people.png",
    ),
    Command(
        "report",
        "Write a one-file HTML report on a data set",
        "It shows how the file was read, the data, the settings, the error beside the baseline, "
        "the mistakes with their neighbours, and the labels that look wrong. It works offline.",
        [
            DATA,
            Argument("-o --output FILE", "the HTML file to write", required=True),
            Argument("--title TEXT", "the heading of the report (default: the name of DATA)"),
        ],
        [TESTING, SETTINGS, READING],
        "report people.csv -o report.html",
    ),
    Command(
        "serve",
        "Serve a page and a JSON API to try a model on",
        'It needs the "web" extra, and never writes the model.',
        [
            MODEL,
            Argument(
                "--host HOST",
                "the address to listen on (default: 127.0.0.1, this machine only)",
                default="127.0.0.1",
            ),
            Argument(
                "--port N",
                "the port to listen on (default: 8000)",
                type=lambda text: whole_number(text, 0, 65535),
                default=8000,
            ),
            Argument(
                "--show-neighbours",
                "whether to show the neighbours, which are training rows (default: only when "
                "serving this machine alone)",
                action=BooleanOptionalAction,
            ),
            THREADS,
        ],
        [],
        "serve people.nearkin --port 8080",
    ),
]
COMMANDS = {command.name: command for command in _ALL}
