"""The options that several commands share, each declared once."""

import re
from argparse import Action, ArgumentError, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Sequence
from typing import Any, NamedTuple

from nearkin.learn.settings import EFFORTS, PRESETS, SCALES, VOTES
from nearkin.metrics import METRICS


class Argument:
    """An option or a positional argument. `details` are those of argparse's `add_argument`."""

    def __init__(self, usage: str, help: str, **details: Any) -> None:
        """`usage` is as in the help, such as "-o --output FILE", "--json" or "DATA"."""
        words = usage.split()
        self.flags = [word for word in words if word.startswith("-")]
        self.metavar = None if words[-1].startswith("-") else words[-1]
        self.help, self.details = help, details

    @property
    def dest(self) -> str:
        """The name under which argparse keeps an option's value."""
        return str(self.details.get("dest", self.flags[-1].lstrip("-").replace("-", "_")))


class Group(NamedTuple):
    """Options under one heading of the help."""

    title: str
    options: Sequence[Argument]
    about: str | None = None

    def only(self, *flags: str) -> "Group":
        return self._replace(options=[one for one in self.options if one.flags[0] in flags])


def whole_number(text: str, least: int = 1, most: int | None = None) -> int:
    if not text.isdecimal() or int(text) < least or (most is not None and int(text) > most):
        limit = f"of {least} or more" if most is None else f"from {least} to {most}"
        raise ArgumentTypeError(f'takes a whole number {limit}, not "{text}"')
    return int(text)


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f'takes a number, not "{text}"') from None


def share(text: str) -> float:
    """A share written as 0.1 or as 10%."""
    value = number(text[:-1]) / 100 if text.endswith("%") else number(text)
    if not 0 < value < 1:
        raise ArgumentTypeError(f'takes a share between 0 and 1, such as 0.5 or 50%, not "{text}"')
    return value


def class_weight(text: str) -> str | dict[str, float]:
    """ "balanced", or weights such as a=2,b=1. A class's name may hold "=" or "," itself."""
    if text == "balanced":
        return text
    weights, held = {}, ""
    pieces = re.split("([,，])", text + ",")
    for piece, comma in zip(pieces[::2], pieces[1::2], strict=False):
        label, equals, weight = (held + piece).rpartition("=")
        try:
            weights[label.strip()], held = float(weight if equals else ""), ""
        except ValueError:
            held += piece + comma
    if held or "" in weights:
        raise ArgumentTypeError(f'takes "balanced", or weights such as yes=2,no=1, not "{text}"')
    return weights


def cost(text: str) -> tuple[str, float]:
    """Such as yes:no=10. Where the two classes part is settled once their names are known."""
    if not (match := re.fullmatch("(.+[:：].+)[=＝](.+)", text, re.DOTALL)):
        raise ArgumentTypeError(f'takes TRUE:ANSWER=AMOUNT, such as yes:no=10, not "{text}"')
    return match[1], number(match[2])


class _IntoDict(Action):
    """Gathers the (key, value) of each use of an option."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: Any = None) -> None:
        held, (key, value) = getattr(namespace, self.dest) or {}, values
        if key in held and held[key] != value:
            raise ArgumentError(self, f'takes one amount for "{key}", not two')
        setattr(namespace, self.dest, held | {key: value})


def _one_of(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}"


def _columns(flag: str, help: str) -> Argument:
    return Argument(
        f"{flag} COL", f"{help}; for several, repeat it or write A,B", action="append", default=[]
    )


DATA = Argument("DATA", "a table, a picture, or a folder or zip of pictures; - is standard input")
SEVERAL_DATA = Argument("DATA", "tables, pictures, folders, zips or wildcards", nargs="+")
MODEL = Argument("MODEL", "a model file, as written by fit")
JSON = Argument("--json", "print the result as JSON")
THREADS = Argument("--threads N", "threads to use (default: one for each core)", type=whole_number)

READING = Group(
    "Reading the data",
    [
        Argument(
            "--label COL",
            "the column to predict (default: the one named label, class or target, else the last)",
        ),
        Argument("--id COL", "the column that names each row; it is not a feature"),
        Argument("--group COL", "rows with the same value stay together in tuning and testing"),
        Argument("--time COL", "the date or number that orders the rows in time"),
        Argument(
            "--no-time",
            "the order of the rows in time does not matter",
            action="store_const",
            const=False,
            dest="time",
        ),
        _columns("--ignore", "leave this column out"),
        _columns("--categorical", "read this column as categories"),
        _columns("--numeric", "read this column as numbers"),
        _columns("--text", "compare this column as free text"),
        Argument("--names A,B,C", "names for all the columns, in order", default=()),
        Argument("--task TASK", "classification or regression"),
        Argument("--delimiter CHAR", "what separates the cells: one character, tab or space"),
        Argument("--decimal MARK", 'the decimal mark, "." or ","'),
        Argument("--encoding NAME", "the encoding of text, or of the names in a zip, such as gbk"),
        Argument(
            "--header", "whether the first row names the columns", action=BooleanOptionalAction
        ),
        Argument("--sheet NAME", "the sheet of a workbook, by name or position"),
        Argument(
            "--pictures",
            "whether each row is a square picture, with a column for each pixel",
            action=BooleanOptionalAction,
        ),
    ],
    "What is not given is worked out from the file and printed. COL is a column's name or, "
    "if none has that name, its position counted from 1.",
)
_FORM = ("--names", "--delimiter", "--decimal", "--encoding", "--header", "--sheet")
_BY_MODEL = "The model knows its columns and finds them by name. These say how a file is written."
READING_NEW = READING.only("--id", *_FORM)._replace(about=_BY_MODEL)
READING_LABELLED = READING.only("--label", "--id", "--group", *_FORM)._replace(about=_BY_MODEL)

SETTINGS = Group(
    "Model settings",
    [
        Argument("-k N", "how many neighbours vote", type=whole_number),
        Argument("--metric NAME", _one_of(list(METRICS))),
        Argument("--p POWER", "the power of the minkowski metric (default: 2)", type=number),
        Argument(
            "--vote NAME", f"{_one_of(VOTES)} (the last two fall to zero at the next neighbour)"
        ),
        Argument("--scale NAME", _one_of(SCALES)),
        Argument(
            "--class-weight WEIGHTS",
            "balanced, or a weight for each class's votes, such as yes=2,no=1",
            type=class_weight,
        ),
        Argument(
            "--cost TRUE:ANSWER=AMOUNT",
            "what one such mistake costs, such as yes:no=10, where the others cost 1; repeat it "
            "for several. Each answer is then the one of least expected cost",
            type=cost,
            action=_IntoDict,
            dest="costs",
        ),
        Argument(
            "--effort LEVEL",
            f"{_one_of(EFFORTS)}; quick learns only a weight and a curve for each column, "
            "in about a second",
        ),
        Argument(
            "--preset NAME",
            f"{PRESETS[0]}: k = 3, equal votes, Euclidean, min-max scaling or raw pixels",
        ),
        Argument(
            "--seed N",
            "the seed of every random choice (default: 0)",
            type=lambda text: whole_number(text, 0),
            default=0,
        ),
        THREADS,
    ],
    "What is not given is chosen from the data and printed.",
)

WHAT_IF = Group(
    "What if",
    [
        Argument(
            "--what-if CLASS",
            "give the fewest changes that lead to another answer or, if CLASS follows, to that one",
            nargs="?",
            const="",
        ),
        _columns("--fix", "never change this column"),
    ],
    "The new values are those of a training row. A what-if describes the model, not causes.",
)

SCHEDULER = Argument(
    "--scheduler ADDRESS",
    "work on the Dask cluster at this address; local starts one on this machine",
)
SHARDED_TRAINING = Group(
    "Training rows in place of a model",
    [
        *READING.only(
            "--label", "--ignore", "--categorical", "--numeric", "--task", "--time", "--no-time"
        ).options,
        *(option for option in SETTINGS.options if option is not THREADS),
    ],
    "With --scheduler, MODEL may be a folder of Parquet files, which stays sharded over the "
    "workers. What is not given is chosen from a sample and printed.",
)

TESTING = Group(
    "Testing",
    [
        Argument(
            "--test DATA", "test on these labelled rows, and learn from all of the first DATA"
        ),
        Argument("--holdout SHARE", "test on this share of the rows, such as 0.1", type=share),
        Argument("--no-shuffle", "hold out the first rows, as the textbook does"),
        Argument(
            "--folds N",
            "cross-validate in this many folds",
            type=lambda text: whole_number(text, 2),
        ),
    ],
    "The default is 5 folds or, from 10,000 rows (100,000 where fitting is quick), a fifth held "
    "out. Splits are stratified and seeded. Rows that run over time are also tested on their "
    "latest fifth.",
)
