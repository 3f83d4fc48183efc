"""The functions of chapter 2 of Machine Learning in Action: `import nearkin.book as kNN`.

The names, the arguments and the printed lines are the book's. The work is the library's.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from xxhash import xxh3_128_digest

from nearkin._util.text import printable
from nearkin.data import Array, Column, Dataset, Floats, Schema, fold
from nearkin.errors import NearkinError
from nearkin.evaluation.evaluate import Evaluation, evaluate
from nearkin.learn.settings import Options
from nearkin.model.model import Model
from nearkin.pictures.pixels import as_grey
from nearkin.pictures.read.sources import read_pictures
from nearkin.reading import read
from nearkin.tables.kinds import NUMBER
from nearkin.tables.records import parse_cell

__all__ = [
    "autoNorm",
    "classify0",
    "classifyPerson",
    "createDataSet",
    "datingClassTest",
    "file2matrix",
    "handwritingClassTest",
    "img2vector",
]

_File: TypeAlias = str | os.PathLike[str]
_BOOK = Options(preset="book")
# In the order in which they are asked, each with its column in the file.
_QUESTIONS = {
    "percentage of time spent playing video games? ": 1,
    "frequent flier miles earned per year? ": 0,
    "liters of ice cream consumed per year? ": 2,
}
_VERDICTS = {
    **dict.fromkeys(("1", "didntlike"), "not at all"),
    **dict.fromkeys(("2", "smalldoses"), "in small doses"),
    **dict.fromkeys(("3", "largedoses"), "in large doses"),
}
# Readers call classify0 in a loop with the same rows, so their model is kept, under its content.
_last_model: dict[tuple[object, ...], Model] = {}


def createDataSet() -> tuple[Floats, list[str]]:
    """Four points, shape (4, 2), and their labels."""
    return np.array([[1.0, 1.1], [1.0, 1.0], [0.0, 0.0], [0.0, 0.1]]), ["A", "A", "B", "B"]


def classify0(inX: ArrayLike, dataSet: ArrayLike, labels: Sequence[Any] | Array, k: int) -> Any:
    """The label that the k rows nearest to `inX`, of shape (d,) or (1, d), vote for."""
    rows, point = _matrix(dataSet), _numbers(inX, "inX")
    width = rows.shape[1]
    if point.shape not in ((width,), (1, width)):
        raise NearkinError(
            f"inX must be one row of {width} numbers, like those of dataSet, but its shape is "
            f"{point.shape}."
        )
    y = np.asarray(labels).reshape(-1)
    # A k of None would otherwise mean that the library chooses.
    options = Options(k=k or 0, preset="book", scale="none")
    key = (xxh3_128_digest(rows.data), rows.shape, y.dtype, tuple(y.tolist()), k)
    if (model := _last_model.get(key)) is None:
        schema = Schema(tuple(Column(str(j + 1), NUMBER) for j in range(width)))
        model = Model.fit(Dataset(schema, rows, y), options)
        _last_model.clear()
        _last_model[key] = model
    return _answer(model, point)


def file2matrix(filename: _File) -> tuple[Floats, list[Any]]:
    """The dating rows, shape (n, 3), and their labels: ints or text, as the file has them."""
    data = _dating(filename)
    return data.rows, data.labels.tolist()


def autoNorm(dataSet: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The columns scaled to run from 0 to 1, their ranges and their minima.

    A constant column has a range of 0, and becomes all 0.
    """
    rows = _matrix(dataSet)
    minima = np.fmin.reduce(rows)
    ranges = np.fmax.reduce(rows) - minima
    return (rows - minima) / np.where(ranges > 0, ranges, 1.0), ranges, minima


def datingClassTest(filename: _File = "datingTestSet2.txt", hoRatio: float = 0.10) -> None:
    """Hold out the first `hoRatio` of the rows; print each answer, then the error rate."""
    if not 0 < hoRatio < 1:
        raise NearkinError(f"hoRatio is a share between 0 and 1, such as 0.1, not {hoRatio}.")
    evaluation = evaluate(_dating(filename), _BOOK, holdout=hoRatio, shuffle=False)
    _print_answers(evaluation)
    _print_rate(evaluation)


def classifyPerson(filename: _File = "datingTestSet2.txt") -> None:
    """Ask for a person's games, miles and ice cream, and print the verdict."""
    model = Model.fit(_dating(filename), _BOOK)
    person = np.empty(len(_QUESTIONS))
    for question, column in _QUESTIONS.items():
        person[column] = _ask(question)
    label = str(_answer(model, person))
    print("You will probably like this person:", _VERDICTS.get(fold(label), printable(label)))


def img2vector(filename: _File) -> Floats:
    """A text bitmap as one row of 0s and 1s: shape (1, 1024) for 32 lines of 32."""
    pictures = as_grey(read_pictures(filename, labelled=False).rows)
    if len(pictures) != 1:
        raise NearkinError(f"{filename} holds {len(pictures):,} pictures. Name one of its files.")
    return np.asarray(pictures.reshape(1, -1) / 255)


def handwritingClassTest(
    trainingDir: _File = "trainingDigits", testDir: _File = "testDigits"
) -> None:
    """Read the test digits by their raw pixels; print each answer, the errors and the rate.

    Each folder may be here, under `digits`, or still inside `digits.zip`.
    """
    training, test = (
        read_pictures(_digits(name), labelled=True) for name in (trainingDir, testDir)
    )
    evaluation = evaluate(training, _BOOK, test=test)
    _print_answers(evaluation)
    print(f"\nthe total number of errors is: {evaluation.scores['errors']}\n")
    _print_rate(evaluation)


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise NearkinError(f"{name} must hold only numbers, in rows of one length.") from error


def _matrix(dataSet: ArrayLike) -> Floats:
    rows = _numbers(dataSet, "dataSet")
    if rows.ndim != 2 or rows.size == 0:
        raise NearkinError(f"dataSet must have rows and columns, but its shape is {rows.shape}.")
    return rows


def _answer(model: Model, point: Floats) -> Any:
    answers = model.predict(Dataset(model.schema, point.reshape(1, -1)), flag=False)
    return answers.values.tolist()[0]


def _dating(filename: _File) -> Dataset:
    data = read(filename, numeric=(1, 2, 3), task="classification")
    if len(data.schema.columns) != len(_QUESTIONS):
        raise NearkinError(
            f"{filename} should have three numbers and a label on each line.\n"
            "Read any other table with nearkin.read."
        )
    return data


def _digits(folder: _File) -> Path:
    for place in (Path(folder), Path("digits", folder)):
        if place.exists():
            return place
    zipped = Path("digits.zip").is_file() and len(Path(folder).parts) == 1
    return Path("digits.zip", folder) if zipped else Path(folder)


def _ask(question: str) -> float:
    while True:
        try:
            if not np.isnan(value := parse_cell(Column(question, NUMBER), input(question))):
                return value
        except NearkinError:
            pass
        print("Please type a number, such as 10 or 0.5.")


def _print_answers(evaluation: Evaluation) -> None:
    answers, truths = evaluation.predictions.values.tolist(), evaluation.tested.labels.tolist()
    for answer, truth in zip(answers, truths, strict=True):
        print(printable(f"the classifier came back with: {answer}, the real answer is: {truth}"))


def _print_rate(evaluation: Evaluation) -> None:
    print(f"the total error rate is: {evaluation.scores['error_rate']:f}")
